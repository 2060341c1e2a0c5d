//! The options of Iceberg metadata. Agrees with Java's `IcebergOptions`.

use super::value::{Flag, Reader, Value};
use crate::Result;

const STORAGE: &str = "metadata.iceberg.storage";

/// Whether and how a table describes itself to Iceberg's readers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct IcebergSettings {
    /// Whether `metadata.iceberg.storage` asks for metadata that needs no catalog service.
    pub is_on: bool,
    /// `metadata.iceberg.storage-location`.
    pub(crate) folder: Folder,
    /// How many earlier metadata files stay, unless all do.
    pub earlier_versions: Option<u32>,
    /// `metadata.iceberg.manifest-legacy-version`.
    pub has_legacy_names: bool,
}

/// Where the metadata is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folder {
    Table,
    /// In the warehouse's `iceberg`, which is a Hadoop catalog of Iceberg's.
    Catalog,
}

impl IcebergSettings {
    pub(super) fn parse(read: &Reader<'_>) -> Result<Self> {
        let usual = folder_by_storage(read);
        let deletes =
            read.get("metadata.iceberg.delete-after-commit.enabled")?.is_none_or(|Flag(on)| on);
        let earlier_versions = read.get("metadata.iceberg.previous-versions-max")?.unwrap_or(0);
        Ok(Self {
            is_on: usual.is_some(),
            folder: read
                .get("metadata.iceberg.storage-location")?
                .or(usual)
                .unwrap_or(Folder::Table),
            earlier_versions: deletes.then_some(earlier_versions),
            has_legacy_names: read.is_on("metadata.iceberg.manifest-legacy-version")?,
        })
    }
}

/// The folder that `metadata.iceberg.storage` stands for, if it is one that Rowsmith writes.
pub(super) fn folder_by_storage(read: &Reader<'_>) -> Option<Folder> {
    match read.text(STORAGE)?.as_str() {
        "table-location" => Some(Folder::Table),
        "hadoop-catalog" => Some(Folder::Catalog),
        _ => None,
    }
}

impl Value for Folder {
    const EXPECTED: &str = "table-location or catalog-location";

    fn parse(text: &str) -> Option<Self> {
        match text {
            "table-location" => Some(Self::Table),
            "catalog-location" => Some(Self::Catalog),
            _ => None,
        }
    }
}
