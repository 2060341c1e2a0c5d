//! The third floor: changes of rows, staged as files and messages. It does not commit.
//!
//! Operations are written against two traits. A [`TableKind`] says what a table can do and starts
//! a [`Mutation`], which finds rows and takes their changes. [`kind_of`] is the one place that
//! chooses between the implementations.

mod assign;
mod basis;
mod keys;
mod kind;
mod messages;
mod mutation;
mod new_rows;
mod outcome;
mod positions;
mod preview;
mod row_ids;
mod values;
mod whole_rows;

use std::sync::Arc;

use arrow::datatypes::Schema as ArrowSchema;
use rowsmith_ports::Batches;

pub use self::assign::Assignments;
pub(crate) use self::assign::{Assigner, Observer, beside_row_ids, value_for};
pub(crate) use self::basis::Basis;
pub(crate) use self::kind::{Intent, RowNames, TableKind, begin, kind_of, require_row_ids};
pub(crate) use self::messages::{ByBucket, add_message, messages_for};
pub(crate) use self::mutation::{Mutation, naming_the_row};
pub(crate) use self::new_rows::{NewRows, measure, write_again};
pub use self::outcome::{Outcome, Staged};
pub(crate) use self::positions::PositionMutation;
pub(crate) use self::preview::Preview;
pub(crate) use self::row_ids::RowIdMutation;
pub(crate) use self::values::{Collector, NewValues};

/// Rows that an operation is given.
pub type Input = (Arc<ArrowSchema>, Batches);
