//! Rowsmith's use cases. Each follows one path:
//!
//! ```text
//! validate → authorize → capture plan → select executor → stage files → commit messages → commit
//! ```
//!
//! This crate reaches the world only through the ports, and holds the only commit loop.

mod change;
mod commit;
mod define;
mod handle;
mod inspect;
mod outcome;
mod planner;
mod read;
mod select;
mod staging;
mod verify;
mod write;

pub use change::{Changer, delete, update};
pub use commit::{CommitOptions, abort, commit};
pub use define::{alter, create};
pub use handle::{Handle, Ports};
pub use inspect::{TableInfo, history, info, snapshot};
pub use outcome::{Outcome, Staged};
pub use read::{Query, Reading, scan, take};
pub use select::Selection;
pub use verify::{Finding, Report, Severity, verify};
pub use write::{Writer, load, truncate};
