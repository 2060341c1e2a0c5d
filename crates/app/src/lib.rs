//! Rowsmith's use cases. Each follows one path:
//!
//! ```text
//! validate → authorize → capture plan → select executor → stage files → commit messages → commit
//! ```
//!
//! This crate reaches the world only through the ports. Its modules are floors, and each uses only
//! those below it:
//!
//! | Floor | Holds |
//! |---|---|
//! | `operations` | One folder for each thing that a user asks for |
//! | `commit` | The only commit loop, with its checks and rebasing |
//! | `changing` | Changes of rows, with one implementation for each kind of table |
//! | `reading` | From a snapshot to splits and batches; the choice of executor |
//! | `table` | The opened table: ports, schema, settings and grant |

mod changing;
mod commit;
mod operations;
mod reading;
mod table;

pub use changing::Input;
pub use changing::{Assignments, Outcome, Staged};
pub use commit::{CommitOptions, Restaging, abort, check, restage_share};
pub use operations::backfill::{Backfill, backfill, backfill_on, backfill_share};
pub use operations::branches::{
    Branch, branches, create_branch, delete_branch, publish, rename_branch,
};
pub use operations::change::{Changer, Operation, ShardUpdater, delete, run, stage, update};
pub use operations::clone::{Cloning, clone_table};
pub use operations::compact::{Compacted, Compaction, compact};
pub use operations::conclude::commit;
pub use operations::define::{alter, create};
pub use operations::diff::{Comparison, diff};
pub use operations::follow::{Consumer, consumers, delete_consumer, position, save_position};
pub use operations::index::{
    Index, Indexed, SCORE, Search, build_index, build_shard, drop_index, plan_index, search,
};
pub use operations::inspect::layout::{FileInfo, PartitionInfo, files, partitions};
pub use operations::inspect::{
    AddedFile, IndexInfo, Revision, TableInfo, added_files, history, info, log, own_snapshot,
    read_system_table, snapshot,
};
pub use operations::jobs::{JobInfo, delete_job, jobs};
pub use operations::maintain::{Expiry, Freed, clean, expire};
pub use operations::merge::Upsert;
pub use operations::purge::{Purged, purge};
pub use operations::rescale::{Rescale, rescale};
pub use operations::revert::revert;
pub use operations::scan::{BlobReader, count, plan, read_splits, scan, splits, take};
pub use operations::spread::{
    BackfillShare, BucketRouter, BucketShares, Cluster, Finished, KeyRouter, Parts, SourceRouter,
    as_one, by_row_id, commit_shares, plan_buckets, plan_change, plan_write, run_shares,
};
pub use operations::verify::{Finding, Report, Severity, verify};
pub use operations::versions::{Tag, create_tag, delete_tag, rename_tag, restore, tags};
pub use operations::write::{BucketPlan, BucketPlanner, Writer, WriterOptions, load, truncate};
pub use reading::{CHANGE, Query, Reading, Selection, Split};
pub use rowsmith_domain::commit::Changes;
pub use table::{Handle, Ports};
