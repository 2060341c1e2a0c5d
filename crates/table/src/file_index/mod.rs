//! File indexes: built for each new data file, and asked before one is opened.

mod build;
mod lookup;

pub(crate) use self::build::{attach, wanted_for};
pub(crate) use self::lookup::indexed_rows;
