//! From staged changes to the next snapshot: messages, conflict rules and row ids.
//!
//! The loop that reads the table, applies these rules and publishes lives in `rowsmith-app`.

mod conflict;
mod message;
mod next;
mod overwrite;
pub mod rules;

pub use conflict::Conflict;
pub use message::{CommitMessage, RowDeletion};
pub use next::{Authorship, applied_messages, assign_row_ids, next_snapshot};
pub use overwrite::{Overwrite, PartitionSpec, Replaced};
