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
mod index;
mod inspect;
mod maintain;
mod merge;
mod mutation;
mod operation;
mod outcome;
mod planner;
mod predicate;
mod read;
mod select;
mod shard;
mod spread;
mod staging;
mod verify;
mod view;
mod write;

pub use assign::Assignments;
pub use backfill::{Backfill, BackfillShare, backfill, backfill_share, plan_backfill};

pub use change::{Changer, delete, update};
pub use commit::{CommitOptions, Restaging, abort, check, commit, plan_restaging, restage_share};
pub use compact::{Compacted, Compaction, compact};
pub use define::{alter, create};
pub use follow::{position, save_position};
pub use handle::{Handle, Ports};
pub use index::{
    Index, Indexed, SCORE, Search, build_index, build_shard, drop_index, plan_index, search,
};
pub use inspect::{IndexInfo, TableInfo, history, info, snapshot};
pub use maintain::{Expiry, Freed, Tag, clean, create_tag, delete_tag, expire, restore, tags};
pub use operation::{Input, Operation, run, stage};
pub use outcome::{Changes, Outcome, Staged};
pub use read::{Query, Reading, plan, scan, take};
pub use select::Selection;
pub use shard::ShardUpdater;
pub use spread::{BucketRouter, KeyRouter, Parts, as_one, by_row_id, plan_change, plan_write};
pub use verify::{Finding, Report, Severity, verify};
pub use write::{BucketPlan, BucketPlanner, Writer, WriterOptions, load, truncate};
