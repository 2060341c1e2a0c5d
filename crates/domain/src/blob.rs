//! Where a blob's bytes are. Agrees with Java's `BlobDescriptor`.

use crate::{Error, Result};

const VERSION: u8 = 2;
const MAGIC: &[u8; 8] = b"CSEDBOLB";

/// Stands for a blob, in a read or in a write, without holding its bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlobDescriptor {
    /// The file.
    pub uri: String,
    /// Where in it the blob starts.
    pub offset: u64,
    /// Its size; none for the rest of the file.
    pub length: Option<u64>,
}

impl BlobDescriptor {
    /// For `length` bytes of the file `uri`, from `offset` on.
    pub fn new(uri: impl Into<String>, offset: u64, length: Option<u64>) -> Self {
        Self { uri: uri.into(), offset, length }
    }

    /// As a value of a BLOB column.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (uri, length) = (self.uri.as_bytes(), self.length.unwrap_or(u64::MAX));
        let uri_length = u32::try_from(uri.len()).unwrap_or(u32::MAX);
        [
            &[VERSION][..],
            MAGIC,
            &uri_length.to_le_bytes(),
            uri,
            &self.offset.to_le_bytes(),
            &length.to_le_bytes(),
        ]
        .concat()
    }

    /// The descriptor that `value` is, or `None` if it is a blob's own bytes.
    pub fn from_bytes(value: &[u8]) -> Result<Option<Self>> {
        let rest = value.strip_prefix(&[VERSION]).and_then(|rest| rest.strip_prefix(MAGIC));
        rest.map(Self::parse).transpose()
    }

    /// The same where `value` must be one. The first version has no mark.
    #[doc(hidden)]
    pub fn stored(value: &[u8]) -> Result<Self> {
        match value.strip_prefix(&[1]) {
            Some(rest) => Self::parse(rest),
            None => Self::from_bytes(value)?
                .ok_or_else(|| Error::invalid("the column takes only blob descriptors")),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let parsed = bytes.split_first_chunk().and_then(|(length, rest)| {
            let (uri, numbers) =
                rest.split_at_checked(u32::from_le_bytes(*length).try_into().ok()?)?;
            let ([offset, length], []) = numbers.as_chunks() else { return None };
            let (offset, length) =
                (i64::from_le_bytes(*offset).try_into().ok()?, i64::from_le_bytes(*length));
            (length >= -1).then_some(Self::new(
                str::from_utf8(uri).ok()?,
                offset,
                length.try_into().ok(),
            ))
        });
        parsed.ok_or_else(|| Error::invalid("a blob descriptor is damaged"))
    }
}
