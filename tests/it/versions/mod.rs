//! Comparing, reverting, publishing and purging.

mod branches;
mod diffs;
mod histories;
mod model;
mod purging;
mod reverts;
