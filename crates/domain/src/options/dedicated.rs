//! The options of columns that have files of their own: blobs, and vectors if the table says so.

use super::value::{Bytes, Reader};
use crate::Result;
use crate::types::{Field, TypeKind};

/// Which columns have files of their own.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DedicatedSettings {
    /// `blob-descriptor-field`: the blob columns whose descriptors lie in ordinary files.
    pub inline: Vec<String>,
    /// `blob-as-descriptor`.
    pub reads_descriptors: bool,
    /// `blob.target-file-size`.
    pub blob_file_bytes: Option<u64>,
    /// `vector.file.format`.
    pub vector_format: Option<String>,
}

impl DedicatedSettings {
    pub(super) fn parse(read: &Reader<'_>) -> Result<Self> {
        Ok(Self {
            inline: read
                .names("blob-descriptor-field")
                .iter()
                .map(|name| name.trim().to_owned())
                .collect(),
            reads_descriptors: read.is_on("blob-as-descriptor")?,
            blob_file_bytes: read.get("blob.target-file-size")?.map(|Bytes(bytes)| bytes),
            vector_format: read.text("vector.file.format"),
        })
    }

    /// Whether `column` is kept in blob files.
    pub fn is_blob(&self, column: &Field) -> bool {
        column.kind().holds_blobs() && !self.inline.contains(&column.name)
    }

    /// Whether new rows keep `column` in vector files.
    pub fn is_vector(&self, column: &Field) -> bool {
        self.vector_format.is_some() && matches!(column.kind(), TypeKind::Vector { .. })
    }
}
