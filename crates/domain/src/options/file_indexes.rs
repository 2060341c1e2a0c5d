//! The file indexes that a table's options ask for. Agrees with Java's `FileIndexOptions`.

use std::f64::consts::LN_2;

use super::value::{Bytes, Probability, Reader};
use crate::schema::Schema;
use crate::types::{Field, TypeKind};
use crate::{Error, Result};

const PREFIX: &str = "file-index.";
const BLOCK_BYTES: u64 = 16 << 10;

/// An index that each new data file gets.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct FileIndex {
    /// Its column.
    pub column: Field,
    /// If the column is a map, the key whose values are indexed.
    pub map_key: Option<String>,
    /// The type of the indexed values.
    pub values: TypeKind,
    /// Its kind and sizes.
    pub shape: IndexShape,
}

/// The kinds of file index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileIndexKind {
    /// Rules a file out for a value that it lacks.
    Bloom,
    /// Has the rows of each value.
    Bitmap,
    /// Has the distinct values in order, and each row's rank among them.
    RangeBitmap,
    /// Has the rows in which each bit of a number is set.
    BitSlices,
}

/// A kind of file index, with the options of that kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexShape {
    /// See [`FileIndexKind::Bloom`].
    Bloom {
        /// Its size.
        bits: u32,
        /// How many bits a value sets.
        hashes: u32,
    },
    /// See [`FileIndexKind::Bitmap`].
    Bitmap {
        /// The size of the blocks that its values are listed in. Version 1 has no blocks.
        block_bytes: Option<u64>,
    },
    /// See [`FileIndexKind::RangeBitmap`].
    RangeBitmap {
        /// The size of the chunks that its values are listed in.
        chunk_bytes: u64,
    },
    /// See [`FileIndexKind::BitSlices`].
    BitSlices,
}

impl FileIndexKind {
    /// The kind that options and index files call `name`.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Bloom, Self::Bitmap, Self::RangeBitmap, Self::BitSlices];
        all.into_iter().find(|kind| kind.name() == name)
    }

    /// Its name in options and index files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bloom => "bloom-filter",
            Self::Bitmap => "bitmap",
            Self::RangeBitmap => "range-bitmap",
            Self::BitSlices => "bsi",
        }
    }

    /// Whether Java has such an index for values of the type `of`.
    pub fn takes(self, of: &TypeKind) -> bool {
        use TypeKind::*;
        match of {
            TinyInt | SmallInt | Int | BigInt | Date | Time(_) => true,
            Timestamp(digits) | TimestampLtz(digits) => self != Self::RangeBitmap || *digits <= 6,
            Float | Double | Char(_) | VarChar(_) => self != Self::BitSlices,
            Boolean => matches!(self, Self::Bitmap | Self::RangeBitmap),
            Binary(_) | VarBinary(_) => self == Self::Bloom,
            Decimal { precision, .. } => {
                self == Self::BitSlices || (self == Self::RangeBitmap && *precision <= 18)
            }
            _ => false,
        }
    }

    fn settings(self) -> &'static [&'static str] {
        match self {
            Self::Bloom => &["items", "fpp"],
            Self::Bitmap => &["version", "index-block-size"],
            Self::RangeBitmap => &["chunk-size"],
            Self::BitSlices => &[],
        }
    }
}

impl FileIndex {
    /// All that the options of `schema` ask for. It refuses those that cannot be written.
    pub fn all_of(schema: &Schema) -> Result<Vec<Self>> {
        let read = Reader(&schema.options);
        let mut indexes = Vec::new();
        for (key, names) in &schema.options {
            let listed = key.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(".columns"));
            let Some(kind) = listed.filter(|_| !names.trim().is_empty()) else { continue };
            let kind = FileIndexKind::named(kind).ok_or_else(|| {
                Error::unsupported(format!(
                    "option `{key}` is not supported: the kinds of file index are bloom-filter, \
                     bitmap, range-bitmap and bsi"
                ))
            })?;
            for name in names.split(',') {
                let index = Self::new(schema, &read, kind, name.trim())
                    .map_err(|error| error.within(format!("option `{key}`")))?;
                if !indexes.contains(&index) {
                    indexes.push(index);
                }
            }
        }
        schema.options.keys().try_for_each(|key| check_setting(key, &indexes))?;
        Ok(indexes)
    }

    /// The name that options and index files give its values.
    pub fn name(&self) -> String {
        match &self.map_key {
            Some(key) => format!("{}[{key}]", self.column.name),
            None => self.column.name.clone(),
        }
    }

    /// Its kind.
    pub fn kind(&self) -> FileIndexKind {
        match self.shape {
            IndexShape::Bloom { .. } => FileIndexKind::Bloom,
            IndexShape::Bitmap { .. } => FileIndexKind::Bitmap,
            IndexShape::RangeBitmap { .. } => FileIndexKind::RangeBitmap,
            IndexShape::BitSlices => FileIndexKind::BitSlices,
        }
    }

    fn new(schema: &Schema, read: &Reader<'_>, kind: FileIndexKind, name: &str) -> Result<Self> {
        let (column, map_key) = match name.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            Some((column, key)) => (schema.column(column)?, Some(key.to_owned())),
            None => (schema.column(name)?, None),
        };
        let values = match (column.kind(), &map_key) {
            (values, None) => values.clone(),
            (TypeKind::Map { key, value }, Some(_)) if key.kind.is_text() => value.kind.clone(),
            (_, Some(_)) => {
                return Err(Error::invalid(format!("`{name}` needs a map whose keys are text")));
            }
        };
        if !kind.takes(&values) {
            return Err(Error::unsupported(format!(
                "`{name}` is {values}, which a {} index does not take",
                kind.name()
            )));
        }
        // A key of a map has the settings of its column, unless it has its own.
        let key_of = |setting: &str| {
            let [own, shared] =
                [name, &column.name].map(|of| format!("{PREFIX}{}.{of}.{setting}", kind.name()));
            if read.0.contains_key(&own) { own } else { shared }
        };
        let shape = shape(read, kind, &values, &key_of)?;
        Ok(Self { column: column.clone(), map_key, values, shape })
    }
}

fn shape(
    read: &Reader<'_>,
    kind: FileIndexKind,
    values: &TypeKind,
    key_of: &dyn Fn(&str) -> String,
) -> Result<IndexShape> {
    let size = |setting| Ok::<_, Error>(read.get(&key_of(setting))?.map(|Bytes(bytes)| bytes));
    Ok(match kind {
        FileIndexKind::Bloom => {
            let items = read.get(&key_of("items"))?.unwrap_or(1_000_000);
            let rate = read.get(&key_of("fpp"))?.map_or(0.1, |Probability(rate)| rate);
            bloom(items, rate).ok_or_else(|| {
                Error::invalid(format!("no bloom filter has {items} `items` and the `fpp` {rate}"))
            })?
        }
        FileIndexKind::Bitmap => match read.get::<i32>(&key_of("version"))?.unwrap_or(2) {
            1 => IndexShape::Bitmap { block_bytes: None },
            2 => IndexShape::Bitmap {
                block_bytes: Some(size("index-block-size")?.unwrap_or(BLOCK_BYTES)),
            },
            other => {
                return Err(Error::unsupported(format!(
                    "`{}` = {other} is not supported",
                    key_of("version")
                )));
            }
        },
        FileIndexKind::RangeBitmap => {
            let is_narrow =
                matches!(values, TypeKind::Boolean | TypeKind::TinyInt | TypeKind::SmallInt);
            let default = if is_narrow { 0 } else { BLOCK_BYTES };
            IndexShape::RangeBitmap { chunk_bytes: size("chunk-size")?.unwrap_or(default) }
        }
        FileIndexKind::BitSlices => IndexShape::BitSlices,
    })
}

/// The filter for so many `items`, if Java can read one of that size.
#[expect(clippy::cast_possible_truncation, reason = "both are whole, and checked to be in range")]
fn bloom(items: u32, false_positives: f64) -> Option<IndexShape> {
    let items = f64::from(items);
    let needed = -items * false_positives.ln() / (LN_2 * LN_2);
    let bits = ((needed / 8.0).floor() + 1.0) * 8.0;
    let hashes = (bits / items * LN_2).round().max(1.0);
    // Java reads the count of hashes as signed bytes.
    let is_readable = bits <= f64::from(i32::MAX) && hashes <= f64::from(i8::MAX);
    is_readable.then_some(IndexShape::Bloom { bits: bits as u32, hashes: hashes as u32 })
}

/// Refuses a key `file-index.<kind>.<column>.<setting>` that none of the `indexes` follows.
fn check_setting(key: &str, indexes: &[FileIndex]) -> Result<()> {
    let Some(rest) = key.strip_prefix(PREFIX) else { return Ok(()) };
    let [kind, name, setting] = Vec::from_iter(rest.split('.'))[..] else { return Ok(()) };
    let mut of_kind = indexes.iter().filter(|index| index.kind().name() == kind);
    match of_kind.find(|index| index.name() == name || index.column.name == name) {
        Some(index) if index.kind().settings().contains(&setting) => Ok(()),
        Some(_) => Err(Error::unsupported(format!("option `{key}` is not supported"))),
        None => Err(Error::invalid(format!(
            "option `{key}` needs `{name}` in `{PREFIX}{kind}.columns`"
        ))),
    }
}
