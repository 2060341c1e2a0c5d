//! Steps as a user gets them: one line for a row, or two for an update.

use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::compute::interleave_record_batch;
use rowsmith_compute::filter::matches;
use rowsmith_compute::{beside, rows_where, select};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::Step;

/// The last column of a diff: `insert`, `delete`, `update_before` or `update_after`.
pub const CHANGE: &str = "_CHANGE";

pub(crate) fn change_column() -> Field {
    Field::new(CHANGE, TypeKind::STRING.not_null())
}

/// `columns` and [`CHANGE`] of the rows of `step` that match `filter` on either side. The two lines
/// of an update follow each other.
pub(crate) fn lines_of(step: &Step, columns: &[Field], filter: &Predicate) -> Result<RecordBatch> {
    let alone = |rows: &RecordBatch| rows_where(&select(rows, columns)?, &matches(filter, rows)?);
    match step {
        Step::Deleted(rows) => marked(&alone(rows)?, "delete"),
        Step::Inserted(rows) => marked(&alone(rows)?, "insert"),
        Step::Updated { before, after } => {
            let is_wanted = &matches(filter, before)? | &matches(filter, after)?;
            let picks =
                Vec::from_iter(is_wanted.set_indices().flat_map(|row| [(0, row), (1, row)]));
            let before = marked(&select(before, columns)?, "update_before")?;
            let after = marked(&select(after, columns)?, "update_after")?;
            interleave_record_batch(&[&before, &after], &picks).map_err(Error::internal_from)
        }
    }
}

fn marked(rows: &RecordBatch, change: &str) -> Result<RecordBatch> {
    let schema = arrow_types::schema(&[change_column()], Nanos::Timestamp);
    let marks = StringArray::from_iter_values(std::iter::repeat_n(change, rows.num_rows()));
    beside(
        rows,
        &RecordBatch::try_new(schema, vec![Arc::new(marks)]).map_err(Error::internal_from)?,
    )
}
