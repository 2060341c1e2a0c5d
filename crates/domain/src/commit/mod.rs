//! From staged changes to the next snapshot: messages, conflict rules and row ids.
//!
//! The loop that reads the table, applies these rules and publishes lives in `rowsmith-app`.

mod buckets;
mod changes;
mod conflict;
mod files;
mod message;
mod next;
mod origin;
mod overwrite;
mod premises;
pub mod restore;
mod review;
pub mod rules;
mod statistics;

pub use buckets::{
    Assignment, Buckets, check_table_read, versions_since_read, writes_by_partition,
};
pub use changes::{Changes, Tally};
pub use conflict::Conflict;
pub use files::{FileChanges, Heir, Rewrite, rewrites_since};
pub use message::{CommitMessage, Pack, RowDeletion, Update};
pub use next::{
    Authorship, applied_messages, assign_row_ids, next_snapshot, order_by_snapshot, reinserted_rows,
};
pub use origin::{PUBLISHED_STATE, PUBLISHES, REVERTS, is_revert, revert_of, reverted_by};
pub use overwrite::{Overwrite, PartitionSpec, Replaced};
pub use premises::{KeyColumn, Premises, ReadCells};
pub use review::{CellSets, Interim, Review, Stale, footprint};
pub use statistics::PartitionChange;
