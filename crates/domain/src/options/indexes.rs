//! The options of global indexes.

use super::value::{Flag, Reader};
use crate::index::IndexKind;
use crate::location::Location;
use crate::{Error, Result};

pub(super) const DROP_STALE: &str = "rowsmith.drop-stale-indexes";
const SEARCH_MODES: [(IndexKind, &str); 3] = [
    (IndexKind::Btree, "scalar"),
    (IndexKind::Vector, "vector"),
    (IndexKind::FullText, "full-text"),
];

/// What an update does to the indexes of its columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnUpdate {
    /// It is refused.
    Refuse,
    /// Those of its partitions are dropped.
    DropPartition,
    /// Those that cover a row which it sets are dropped.
    DropTouched,
    /// They stay until the next build replaces them.
    Ignore,
}

/// How indexes are built, kept and searched.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexSettings {
    /// `global-index.column-update-action`, or else `rowsmith.drop-stale-indexes`.
    pub on_update: OnUpdate,
    /// `global-index.row-count-per-shard`.
    pub shard_rows: u64,
    /// `sorted-index.records-per-range`.
    pub sorted_rows: u64,
    /// `global-index.external-path`.
    pub external_path: Option<Location>,
    /// The kinds whose search mode is set to `fast`.
    pub fast: Vec<IndexKind>,
}

impl IndexSettings {
    pub(super) fn parse(read: &Reader<'_>) -> Result<Self> {
        let key = "global-index.column-update-action";
        let on_update = match read.text(key).as_deref() {
            None if read.is_on(DROP_STALE)? && all_find_uncovered_rows(read) => {
                OnUpdate::DropTouched
            }
            None | Some("throw_error") => OnUpdate::Refuse,
            Some("drop_partition_index") => OnUpdate::DropPartition,
            Some("ignore") => OnUpdate::Ignore,
            Some(_) => {
                return Err(Error::invalid(format!(
                    "option `{key}` must be THROW_ERROR, DROP_PARTITION_INDEX or IGNORE"
                )));
            }
        };
        // Without it Java's scans leave the btrees aside, and so find the rows that those do not cover.
        let scans_use_indexes = read.get("global-index.enabled")?.is_none_or(|Flag(on)| on);
        Ok(Self {
            on_update,
            shard_rows: read.get("global-index.row-count-per-shard")?.unwrap_or(100_000).max(1),
            sorted_rows: read.get("sorted-index.records-per-range")?.unwrap_or(1_000_000).max(1),
            external_path: read.0.get("global-index.external-path").map(|path| Location::new(path)),
            fast: SEARCH_MODES
                .iter()
                .filter(|(_, name)| search_mode(read, name).is_some_and(|mode| mode == "fast"))
                .map(|(kind, _)| *kind)
                .filter(|kind| scans_use_indexes || *kind != IndexKind::Btree)
                .collect(),
        })
    }
}

fn search_mode(read: &Reader<'_>, name: &str) -> Option<String> {
    read.text(&format!("{name}-index.search-mode")).or(read.text("global-index.search-mode"))
}

/// Whether Java and PyPaimon, whose default is `fast`, search the rows that no index covers.
pub(super) fn all_find_uncovered_rows(read: &Reader<'_>) -> bool {
    SEARCH_MODES.iter().all(|(_, name)| search_mode(read, name).is_some_and(|mode| mode != "fast"))
}

/// Refuses to store options under which other readers would miss updated rows.
pub(crate) fn check_stale_indexes(read: &Reader<'_>) -> Result<()> {
    if read.is_on(DROP_STALE)? && !all_find_uncovered_rows(read) {
        return Err(Error::invalid(format!(
            "`{DROP_STALE}` needs `global-index.search-mode` = full: in `fast` mode, the default, other readers miss the rows of a dropped index"
        )));
    }
    Ok(())
}
