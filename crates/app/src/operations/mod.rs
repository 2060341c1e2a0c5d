//! The top floor: one folder for each thing that a user asks for.
//!
//! An operation may call another through what that one's `mod.rs` offers, but never in a circle.

pub(crate) mod backfill;
pub(crate) mod branches;
pub(crate) mod change;
pub(crate) mod clone;
pub(crate) mod compact;
pub(crate) mod conclude;
pub(crate) mod define;
pub(crate) mod diff;
pub(crate) mod follow;
pub(crate) mod index;
pub(crate) mod inspect;
pub(crate) mod jobs;
pub(crate) mod maintain;
pub(crate) mod merge;
pub(crate) mod purge;
pub(crate) mod rescale;
pub(crate) mod revert;
pub(crate) mod scan;
pub(crate) mod spread;
mod transplant;
pub(crate) mod verify;
pub(crate) mod versions;
pub(crate) mod write;
