//! What an operation works on, captured once.

use serde::{Deserialize, Serialize};

use crate::expr::Predicate;
use crate::grant::Grant;
use crate::group::{ColumnSource, FileGroup};
use crate::location::TableRef;
use crate::schema::{Schema, Schemas};
use crate::snapshot::Baseline;
use crate::types::Field;
use crate::{Error, Result};

/// A snapshot's complete file groups that an operation may need. It holds no handle or secret.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plan {
    /// The table.
    pub table: TableRef,
    /// The schema to read and write with, under the caller's option overrides.
    pub schema: Schema,
    /// The snapshot, unless the table has none.
    pub baseline: Option<Baseline>,
    /// The groups; in row id order where rows are tracked.
    pub groups: Vec<FileGroup>,
    /// The schemas that the groups' files were written with.
    pub file_schemas: Schemas,
    /// What the caller may see. An append needs no grant.
    pub grant: Option<Grant>,
}

/// The wanted rows that one group holds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Routed {
    /// The group's index in the plan.
    pub group: usize,
    /// The rows' positions in the group, ascending.
    pub positions: Vec<u32>,
}

impl Plan {
    /// A plan that reads nothing.
    pub fn new(table: TableRef, schema: Schema) -> Self {
        let file_schemas = Schemas::default();
        Self { table, schema, baseline: None, groups: Vec::new(), file_schemas, grant: None }
    }

    /// Where `group` keeps each of `columns`.
    pub fn sources<'a>(
        &self,
        group: &'a FileGroup,
        columns: &[Field],
    ) -> Result<Vec<ColumnSource<'a>>> {
        group.sources(columns, &self.schema, &self.file_schemas)
    }

    /// Drops the groups whose partition or statistics rule out every row.
    pub fn prune(&mut self, filter: &Predicate) -> Result<()> {
        let columns = filter.columns();
        let mut kept = Vec::new();
        for group in std::mem::take(&mut self.groups) {
            let stats = (columns.iter().zip(self.sources(&group, &columns)?))
                .map(|(c, source)| Ok((c.id, group.stats(c, &source, &self.file_schemas)?)))
                .collect::<Result<_>>()?;
            if filter.may_match(&stats, group.rows()) {
                kept.push(group);
            }
        }
        self.groups = kept;
        Ok(())
    }

    /// Finds the groups of `row_ids`, which ascend. An id that no group holds is an error.
    pub fn route(&self, row_ids: &[i64]) -> Result<Vec<Routed>> {
        let mut routed = Vec::new();
        let mut rest = row_ids;
        while let Some(&row_id) = rest.first() {
            let group = self.groups.partition_point(|group| {
                group.row_range().is_none_or(|range| range.end() <= row_id)
            });
            let range = self.groups.get(group).and_then(FileGroup::row_range);
            let positions: Vec<u32> = rest.iter().map_while(|id| range?.position_of(*id)).collect();
            if positions.is_empty() {
                return Err(Error::invalid(format!("row id {row_id} does not exist")));
            }
            rest = &rest[positions.len()..];
            routed.push(Routed { group, positions });
        }
        Ok(routed)
    }
}
