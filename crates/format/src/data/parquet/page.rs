//! One page, and the little of its Thrift header that moving it requires.

use bytes::Bytes;
use parquet::basic::{Encoding, PageType};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Pieces, StoredRange};

use super::bounds::Bounds;
use super::thrift::{I32, STRUCT, walk};
use crate::damage::has_checksum;
use crate::varint;

const DATA_PAGE: i64 = 0;
const DICTIONARY_PAGE: i64 = 2;
const DATA_PAGE_V2: i64 = 3;

/// A compressed page with its header.
#[derive(Debug, Clone)]
pub struct Page {
    /// Header and body, in one piece or two. An unread page has neither.
    pub(super) bytes: [Bytes; 2],
    /// Where it is, if it has not been read.
    pub(super) unread: Option<Box<StoredRange>>,
    pub(super) header: Header,
    pub(super) rows: u64,
    pub(super) nulls: Option<u64>,
    pub(super) bounds: Option<Bounds>,
    /// The total length of its text or binary values.
    pub(super) value_bytes: Option<i64>,
}

impl Page {
    /// Takes the first page off `chunk`.
    pub(super) fn take(chunk: &mut Bytes) -> Result<Self> {
        let header = Header::parse(chunk)?;
        let size = header.length.checked_add(header.body).filter(|size| *size <= chunk.len());
        let size = size.ok_or_else(|| Error::corrupt("a page runs past the end of its column"))?;
        Ok(Self::new([chunk.split_to(size), Bytes::new()], header))
    }

    /// A page just encoded. It gains a checksum, by which a reader notices damage.
    pub(super) fn sealed(header: &[u8], body: Bytes) -> Result<Self> {
        let (sizes, rest) = header.split_at(Header::parse(header)?.sizes_end);
        let mut sealed = sizes.to_vec();
        // The checksum is the next field, so the one after it is one step nearer than before.
        sealed.push(1 << 4 | I32);
        varint::put_signed(&mut sealed, crc32fast::hash(&body).cast_signed().into());
        sealed.push(rest[0] - (1 << 4));
        sealed.extend_from_slice(&rest[1..]);
        let header = Header::parse(&sealed)?;
        Ok(Self::new([sealed.into(), body], header))
    }

    /// A data page of a flat column, whose compressed `body` had `size` bytes.
    pub(super) fn of_data(
        rows: u64,
        encoding: Encoding,
        size: usize,
        body: Vec<u8>,
    ) -> Result<Self> {
        let fields = [rows.into(), encoding as i128, Encoding::RLE as i128, Encoding::RLE as i128];
        Self::sealed(&header((DATA_PAGE, 5), [size, body.len()], &fields), body.into())
    }

    /// The same for a dictionary of `count` values.
    pub(super) fn of_dictionary(count: u64, size: usize, body: Vec<u8>) -> Result<Self> {
        let fields = [count.into(), Encoding::PLAIN as i128];
        Self::sealed(&header((DICTIONARY_PAGE, 7), [size, body.len()], &fields), body.into())
    }

    fn new(bytes: [Bytes; 2], header: Header) -> Self {
        let rows = header.values;
        Self { bytes, unread: None, header, rows, nulls: None, bounds: None, value_bytes: None }
    }

    /// A page that can only be copied as it is.
    pub(super) fn left_unread(stored: StoredRange, header: Header) -> Self {
        Self { unread: Some(Box::new(stored)), ..Self::new(Default::default(), header) }
    }

    pub(super) fn is_unread(&self) -> bool {
        self.unread.is_some()
    }

    pub(super) fn append_to(self, pieces: &mut Pieces) {
        match self.unread {
            Some(stored) => pieces.push_stored(*stored),
            None => self.bytes.into_iter().for_each(|bytes| pieces.push_held(bytes)),
        }
    }

    /// How many rows it holds.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Its size in the file.
    pub fn size(&self) -> usize {
        self.header.length + self.header.body
    }

    /// Whether its values are indexes into the chunk's dictionary.
    pub fn uses_dictionary(&self) -> bool {
        self.header.uses_dictionary()
    }

    pub(super) fn body(&self) -> &[u8] {
        let [first, second] = &self.bytes;
        if second.is_empty() { &first[self.header.length..] } else { second }
    }

    /// False if it has a checksum that its body does not give.
    pub(super) fn matches_checksum(&self) -> bool {
        self.header.checksum.is_none_or(|stored| {
            i32::try_from(stored).is_ok_and(|sum| has_checksum(self.body(), sum.cast_unsigned()))
        })
    }

    pub(super) fn is_dictionary(&self) -> bool {
        self.header.page_type == DICTIONARY_PAGE
    }

    pub(super) fn is_version_2(&self) -> bool {
        self.header.page_type == DATA_PAGE_V2
    }

    /// Whether it is of the kinds we write ourselves, and so can stand beside our pages.
    pub(super) fn is_familiar(&self) -> bool {
        let plain = self.header.encodings[0] == Some(Encoding::PLAIN);
        [DICTIONARY_PAGE, DATA_PAGE, DATA_PAGE_V2].contains(&self.header.page_type)
            && (plain || self.uses_dictionary())
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Header {
    pub(super) length: usize,
    pub(super) uncompressed_body: usize,
    pub(super) values: u64,
    /// Of the values, the definition levels and the repetition levels.
    pub(super) encodings: [Option<Encoding>; 3],
    page_type: i64,
    body: usize,
    checksum: Option<i64>,
    /// Where the fields in front of the checksum end.
    sizes_end: usize,
}

impl Header {
    /// Stands for the header of a page that takes `size` bytes in its file, header included.
    pub(super) fn of_unread(page_type: PageType, size: usize) -> Self {
        Self { page_type: page_type as i64, body: size, ..Self::default() }
    }

    pub(super) fn uses_dictionary(&self) -> bool {
        matches!(self.encodings[0], Some(Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY))
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let mut header = Self::default();
        let mut rest = bytes;
        let parsed = walk(&mut rest, &mut Vec::new(), &mut |path, value, left| {
            match path {
                [1] => header.page_type = value,
                [2] => header.uncompressed_body = value.try_into().ok()?,
                [3] => {
                    (header.body, header.sizes_end) = (value.try_into().ok()?, bytes.len() - left)
                }
                [4] => header.checksum = Some(value),
                [5 | 7 | 8, 1] => header.values = value.try_into().ok()?,
                [5 | 7, 2] => header.encodings[0] = encoding(value),
                // The levels of a version 2 page have only one encoding.
                [8, 4] => header.encodings = [encoding(value), Some(Encoding::RLE), None],
                [5, 3] => header.encodings[1] = encoding(value),
                [5, 4] => header.encodings[2] = encoding(value),
                _ => {}
            }
            Some(())
        });
        header.length = bytes.len() - rest.len();
        parsed.map(|()| header).ok_or_else(|| Error::corrupt("a page header is unreadable"))
    }
}

/// The header of a page of `page_type`, whose own `fields` are in the struct with the id `field`.
fn header((page_type, field): (i64, u8), sizes: [usize; 2], fields: &[i128]) -> Vec<u8> {
    fn put(header: &mut Vec<u8>, consecutive: &[i128]) {
        for value in consecutive {
            header.push(1 << 4 | I32);
            varint::put_signed(header, *value);
        }
    }
    let mut header = Vec::new();
    put(&mut header, &[page_type.into(), sizes[0] as i128, sizes[1] as i128]);
    header.push((field - 3) << 4 | STRUCT);
    put(&mut header, fields);
    header.extend([0, 0]);
    header
}

fn encoding(number: i64) -> Option<Encoding> {
    Encoding::VARIANTS.iter().copied().find(|encoding| *encoding as i64 == number)
}
