//! Rowsmith's use cases. Each follows one path:
//!
//! ```text
//! validate → authorize → capture plan → select executor → stage files → commit messages → commit
//! ```
//!
//! This crate reaches the world only through the ports, and holds the only commit loop.

mod assign;
mod backfill;
mod basis;
mod change;
mod commit;
mod compact;
mod define;
mod follow;
mod handle;
mod inspect;
mod merge;
mod mutation;
mod operation;
mod outcome;
mod planner;
mod predicate;
mod read;
mod select;
mod shard;
mod staging;
mod verify;
mod view;
mod write;

pub use assign::Assignments;
pub use backfill::{Backfill, backfill};

pub use change::{Changer, delete, update};
pub use commit::{CommitOptions, abort, check, commit};
pub use compact::{Compacted, Compaction, compact};
pub use define::{alter, create};
pub use follow::{position, save_position};
pub use handle::{Handle, Ports};
pub use inspect::{TableInfo, history, info, snapshot};
pub use operation::{Input, Operation, run, stage};
pub use outcome::{Changes, Outcome, Staged};
pub use read::{Query, Reading, plan, scan, take};
pub use select::Selection;
pub use shard::ShardUpdater;
pub use verify::{Finding, Report, Severity, verify};
pub use write::{BucketPlan, BucketPlanner, Writer, WriterOptions, load, truncate};
