//! The table that a seed races on.

use rowsmith::TableDefinition;

use super::deeds::{COLUMNS, FIRST_ROWS, Rows, partition_of};
use super::world::World;
use crate::columns;

/// How a table names its rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// It has data evolution.
    RowIds,
    /// It has a primary key.
    Keyed,
    /// It is an ordinary append table.
    Append,
}

impl Kind {
    /// The kind that `seed` gets. Primary keys have the most variants, and so get every second seed.
    pub fn of(seed: u64) -> Self {
        match seed % 4 {
            0 => Self::RowIds,
            2 => Self::Append,
            _ => Self::Keyed,
        }
    }
}

#[derive(Debug)]
pub(super) struct Design {
    pub(super) kind: Kind,
    pub(super) has_vectors: bool,
    /// The option `bucket`.
    bucket: i32,
    /// The option `changelog-producer`.
    pub(super) changelog: &'static str,
    /// Whether the merge engine sums `a`. A row that is merged twice shows only there.
    pub(super) sums: bool,
    is_write_only: bool,
    /// Whether maintainers also revert snapshots and publish branches.
    pub(super) merges_versions: bool,
}

impl Design {
    pub(super) fn of(seed: u64, world: &World) -> Self {
        let plain = Self {
            kind: Kind::of(seed),
            has_vectors: world.below(2) == 0,
            bucket: -1,
            changelog: "none",
            sums: false,
            is_write_only: false,
            merges_versions: seed / 4 % 4 == 3,
        };
        match plain.kind {
            Kind::RowIds => Self { has_vectors: world.below(4) > 0, ..plain },
            Kind::Append => Self { bucket: [-1, 2][world.below(2)], ..plain },
            Kind::Keyed => Self {
                bucket: [2, -1, -2][world.below(3)],
                changelog: ["none", "none", "input", "lookup", "full-compaction"][world.below(5)],
                sums: world.below(2) == 0,
                is_write_only: world.below(4) == 0,
                ..plain
            },
        }
    }

    pub(super) fn definition(&self) -> TableDefinition {
        let table = TableDefinition::new(columns(COLUMNS))
            .partition_by(["p"])
            .option("bucket", self.bucket.to_string())
            .option("deletion-vectors.enabled", self.has_vectors.to_string())
            .option("compaction.min.file-num", "2")
            .option("manifest.merge-min-count", "6");
        match self.kind {
            Kind::RowIds => table.with_row_changes(),
            Kind::Append if self.bucket > 0 => table.option("bucket-key", "key"),
            Kind::Append => table,
            Kind::Keyed => self.with_key(table),
        }
    }

    fn with_key(&self, table: TableDefinition) -> TableDefinition {
        let table = table
            .primary_key(["p", "key"])
            .option("changelog-producer", self.changelog)
            .option("delete.force-produce-changelog", self.has_changelog().to_string())
            .option("write-only", self.is_write_only.to_string())
            .option("dynamic-bucket.target-row-num", "5")
            // A partition that was dropped then comes back with one bucket or two.
            .option("postpone.target-row-num-per-bucket", "1")
            .option("postpone.batch-write-fixed-bucket.max-parallelism", "2")
            // Writers compact soon, and often leave the older runs alone.
            .option("num-sorted-run.compaction-trigger", "3")
            .option("num-levels", "5")
            .option("compaction.max-size-amplification-percent", "400")
            .option("compaction.size-ratio", "0");
        if !self.sums {
            return table;
        }
        table
            .option("merge-engine", "aggregation")
            .option("fields.a.aggregate-function", "sum")
            .option("aggregation.remove-record-on-delete", "true")
    }

    /// The rows of each commit that fills the table. Buckets spread them over files by themselves.
    pub(super) fn first_commits(&self) -> Vec<Rows> {
        let rows = Vec::from_iter((0..FIRST_ROWS).map(|uid| (uid, [uid, 0, 0, partition_of(uid)])));
        let size = if self.kind == Kind::Keyed || self.bucket > 0 { rows.len() } else { 3 };
        rows.chunks(size).map(|some| some.iter().copied().collect()).collect()
    }

    pub(super) fn can_delete(&self) -> bool {
        self.has_vectors || self.kind != Kind::RowIds
    }

    pub(super) fn has_changelog(&self) -> bool {
        self.changelog != "none"
    }

    /// Whether its changelog is complete only after a compaction.
    pub(super) fn compactions_write_changelog(&self) -> bool {
        matches!(self.changelog, "lookup" | "full-compaction")
    }

    pub(super) fn is_postponed(&self) -> bool {
        self.bucket == -2
    }

    /// Whether a scan misses the rows that no compaction has lifted.
    pub(super) fn hides_new_rows(&self) -> bool {
        self.kind == Kind::Keyed && self.has_vectors
    }
}
