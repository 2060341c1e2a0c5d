//! Cuts the rows that an index lacks into tasks.

use serde::{Deserialize, Serialize};

use super::{IndexFile, overlapping};
use crate::ids::RowRange;
use crate::location::Location;
use crate::options::Options;
use crate::plan::Plan;
use crate::rows::RowIds;
use crate::types::Field;
use crate::{Result, versioned};

const FORMAT_VERSION: u64 = 1;

/// The task of building one index file. It holds no handle or secret, so it can cross processes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IndexShard {
    version: u64,
    /// The groups of its rows, all of one partition.
    pub plan: Plan,
    /// The column.
    pub column: Field,
    /// Such as `btree` or `ivf-flat`.
    pub index_type: String,
    /// The options of that type.
    pub options: Options,
    /// The rows.
    pub range: RowRange,
    /// The outdated files that it takes the place of.
    pub replaces: Vec<String>,
}

impl IndexShard {
    /// The task as JSON, for another process.
    pub fn to_json(&self) -> Result<String> {
        versioned::to_json(self)
    }

    /// Reads what [`to_json`](Self::to_json) wrote, in this release or an earlier one.
    pub fn from_json(json: &str) -> Result<Self> {
        versioned::from_json("index shard", FORMAT_VERSION, json.as_bytes())
    }

    /// Describes its `file`, which was given `rows` rows.
    pub fn built(&self, file: Location, size: u64, rows: u64, meta: Vec<u8>) -> IndexFile {
        let source = self.plan.baseline.as_ref().map(|baseline| baseline.id);
        IndexFile {
            index_type: self.index_type.clone(),
            column: self.column.id,
            range: self.range,
            file,
            size,
            rows,
            meta,
            source,
        }
    }
}

/// Tasks for the rows of `plan` that no fresh index of `column` covers. As in Java, they end at
/// multiples of `size`, at gaps, and where the partition changes.
pub fn shards(
    plan: &Plan,
    column: &Field,
    (index_type, options): (&str, &Options),
    size: u64,
) -> Result<Vec<IndexShard>> {
    let (mut open, mut stale) = (plan.row_ids(), Vec::new());
    for index in plan.indexes.iter().filter(|index| index.column == column.id) {
        match index.is_fresh(&plan.groups, &plan.file_schemas)? {
            true => open -= &RowIds::from_iter([index.range]),
            false => stale.push(index),
        }
    }
    let (mut shards, mut next, mut bare) = (Vec::new(), open.first_from(0), plan.clone());
    bare.indexes.clear();
    while let Some(run) = next.and_then(|first| open.runs_from(first).next()) {
        let range =
            RowRange { count: run.count.min(size - run.first.cast_unsigned() % size), ..run };
        let groups = overlapping(&plan.groups, range)
            .chunk_by(|a, b| a.partition == b.partition)
            .next()
            .unwrap_or_default();
        let end = groups
            .last()
            .map_or(Ok(range), |last| last.require_row_range())?
            .end()
            .min(range.end());
        let range = RowRange { count: end.abs_diff(range.first), ..range };
        let replaces = stale
            .iter()
            .filter(|index| index.range.overlaps(range))
            .map(|index| index.file.name().to_owned())
            .collect();
        let (plan, column, index_type, options) = (
            bare.of_groups(groups.to_vec()),
            column.clone(),
            index_type.to_owned(),
            options.clone(),
        );
        shards.push(IndexShard {
            version: FORMAT_VERSION,
            plan,
            column,
            index_type,
            options,
            range,
            replaces,
        });
        next = open.first_from(end);
    }
    Ok(shards)
}
