//! Holds a data file's indexes against its rows. Readers skip the rows that a wrong one leaves out.

use std::sync::Arc;

use futures::TryStreamExt;
use roaring::RoaringBitmap;
use rowsmith_domain::Result;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::location::Location;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_format::data::{OpenFile, positions};
use rowsmith_format::index::file::{IndexCheck, StoredIndexes};
use rowsmith_ports::Claim;
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_table::{Workers, read_columns};

use super::Checker;
use crate::table::check_cancelled;

impl Checker {
    /// Checks those of `data`, which is open as `file` and has `columns`.
    pub(super) async fn check_file_indexes(
        &mut self,
        data: &DataFile,
        directory: &Location,
        file: &OpenFile,
        columns: &[Field],
    ) -> Result<()> {
        let storage = Arc::clone(&self.table.files.storage);
        let Some(indexes) = StoredIndexes::open(storage.as_ref(), data, directory).await? else {
            return Ok(());
        };
        let mut all = RoaringBitmap::new();
        all.insert_range(positions(&(0..data.rows)));
        let all = Arc::new(all);
        for listed in indexes.listed() {
            let Some(Indexed { column, map_key, values }) = indexed(&listed.name, columns) else {
                continue;
            };
            let index = format!("the {} index of `{}`", listed.kind.name(), listed.name);
            let most_bytes = self.table.memory.step(Claim::Streaming).limit();
            if listed.bytes.end - listed.bytes.start > most_bytes as u64 {
                let problem = format!("{index} is too large to check within the memory limit");
                self.warn("file-indexes", indexes.location(), problem);
                continue;
            }
            let Some(loaded) = indexes.load(storage.as_ref(), listed, values).await? else {
                continue;
            };
            let mut check = IndexCheck::new(loaded, map_key);
            let pair = vec![(column.clone(), column.clone())];
            let mut batches =
                read_columns(file, pair, &all, Nanos::Wide, (Workers::Inline, &self.table.memory));
            while let Some(batch) = batches.try_next().await? {
                check_cancelled(self.table.ports.progress.as_ref())?;
                check.observe(batch.column(0))?;
            }
            if !check.is_true()? {
                let problem = format!("{index} disagrees with the rows");
                self.fault("file-indexes", indexes.location(), problem);
            }
        }
        Ok(())
    }
}

/// What an index is of.
struct Indexed<'a> {
    column: &'a Field,
    map_key: Option<&'a str>,
    values: &'a TypeKind,
}

/// Finds what an index calls `name` among `columns`.
fn indexed<'a>(name: &'a str, columns: &'a [Field]) -> Option<Indexed<'a>> {
    let named = |name: &str| columns.iter().find(|column| column.name == name);
    if let Some(column) = named(name) {
        return Some(Indexed { column, map_key: None, values: column.kind() });
    }
    let (map, map_key) = name.strip_suffix(']')?.split_once('[')?;
    let column = named(map)?;
    match column.kind() {
        TypeKind::Map { key, value } if key.kind.is_text() => {
            Some(Indexed { column, map_key: Some(map_key), values: &value.kind })
        }
        _ => None,
    }
}
