//! File indexes: what Java keeps of one data file's values, in its manifest entry or beside it.
//!
//! One run of bytes holds all indexes of a data file: a [`head`] that lists them, and then each.

mod bitmap;
mod bloom;
mod bsi;
mod check;
mod dictionary;
mod head;
mod key;
mod range;
mod slices;
mod stored;
mod values;
mod wanted;
mod wire;

use std::io::Write;

use bytes::Bytes;
use roaring::RoaringBitmap;
use rowsmith_domain::Result;
use rowsmith_domain::options::{FileIndex, FileIndexKind, IndexShape};

pub use self::check::IndexCheck;
pub use self::head::{Listed, head};
use self::key::{Key, KeyType};
pub use self::stored::{LoadedIndex, StoredIndexes};
pub use self::values::{EntryBatches, Values, entries, is_built_in_order};
use self::wanted::Wanted;
use self::wire::Out;

/// What the name of an index file adds to that of its data file.
pub const SUFFIX: &str = ".index";

/// Writes `index` of `values`, and returns its size. Where Java could not read an index of these
/// values, it writes nothing and returns `None`.
pub fn write(index: &FileIndex, values: &Values<'_>, sink: &mut dyn Write) -> Result<Option<u64>> {
    let of = KeyType::of(&index.values);
    let mut out = Out::new(sink);
    match index.shape {
        IndexShape::Bloom { bits, hashes } => bloom::write(values, of, bits, hashes, &mut out),
        IndexShape::Bitmap { block_bytes } => bitmap::write(values, of, block_bytes, &mut out),
        IndexShape::RangeBitmap { chunk_bytes } => range::write(values, of, chunk_bytes, &mut out),
        IndexShape::BitSlices => bsi::write(values, &mut out),
    }?;
    Ok((out.written() > 0).then(|| out.written()))
}

/// An index that knows the value of each row. `None` from any method means that it is damaged.
trait RowIndex: Send + Sync {
    /// The rows whose values are `wanted`, and perhaps others.
    fn rows(&self, wanted: &Wanted<'_>) -> Option<RoaringBitmap>;

    /// Shows each row with its value, in any order.
    fn each_row(&self, visit: &mut dyn FnMut(u32, Option<Key<'_>>)) -> Option<()>;
}

enum Parsed {
    Bloom(bloom::Bloom),
    Rows(Box<dyn RowIndex>),
}

impl Parsed {
    /// Whether `bytes` start as an index of `kind` in a version that Rowsmith reads.
    fn is_known(kind: FileIndexKind, bytes: &[u8]) -> bool {
        match kind {
            FileIndexKind::Bloom => true,
            FileIndexKind::Bitmap => matches!(bytes, [1 | 2, ..]),
            FileIndexKind::RangeBitmap => matches!(bytes, [_, _, _, _, 1, ..]),
            FileIndexKind::BitSlices => matches!(bytes, [1, ..]),
        }
    }

    /// `None` if `bytes` are no index of `kind` for a file of so many `rows`.
    fn new(kind: FileIndexKind, bytes: Bytes, of: KeyType, rows: u32) -> Option<Self> {
        Some(Self::Rows(match kind {
            FileIndexKind::Bloom => return bloom::Bloom::parse(&bytes, of).map(Self::Bloom),
            FileIndexKind::Bitmap => Box::new(bitmap::Bitmaps::parse(bytes, of, rows)?),
            FileIndexKind::RangeBitmap => Box::new(range::RangeBitmap::parse(bytes, of, rows)?),
            FileIndexKind::BitSlices => Box::new(bsi::SignedSlices::parse(&bytes, rows)?),
        }))
    }
}

fn all_rows(rows: u32) -> RoaringBitmap {
    let mut all = RoaringBitmap::new();
    all.insert_range(0..rows);
    all
}
