//! Global indexes through a purge. They hold values too, and rewritten rows lose theirs.

use std::collections::{BTreeMap, BTreeSet};

use rowsmith_domain::Result;
use rowsmith_domain::plan::Plan;

use crate::operations::index::{Index, build_index, drop_index};
use crate::table::Handle;

/// A table's indexes before the purge.
pub(super) struct Indexes {
    /// The type of each, by its column.
    types: BTreeMap<String, String>,
    /// The columns whose index has values that their rows no longer have.
    outdated: BTreeSet<String>,
}

impl Indexes {
    pub(super) fn of(plan: &Plan) -> Result<Self> {
        let mut indexes = Self { types: BTreeMap::new(), outdated: BTreeSet::new() };
        for file in &plan.indexes {
            let Some(column) = plan.schema.column_with(file.column) else { continue };
            indexes.types.insert(column.name.clone(), file.index_type.clone());
            if !file.is_fresh(&plan.groups, &plan.file_schemas)? {
                indexes.outdated.insert(column.name.clone());
            }
        }
        Ok(indexes)
    }

    pub(super) async fn drop_outdated(&self, handle: &Handle) -> Result<()> {
        for column in &self.outdated {
            drop_index(handle, &Index::on(column)).await?;
        }
        Ok(())
    }

    /// Indexes the rows that have lost their index. Returns the bytes written.
    pub(super) async fn build_again(&self, handle: &Handle) -> Result<u64> {
        let mut bytes = 0;
        for (column, index_type) in &self.types {
            let built = build_index(handle, &Index::on(column).of_type(index_type)).await?;
            bytes += built.outcome.bytes_written;
        }
        Ok(bytes)
    }
}
