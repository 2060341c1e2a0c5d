//! Applies a restricted grant to stored rows.

use arrow::array::RecordBatch;
use rowsmith_domain::Result;
use rowsmith_domain::grant::Lens;
use rowsmith_domain::types::Field;
use rowsmith_ports::arrow_types::{self, Nanos};

use crate::evaluate::evaluate;
use crate::{batch_of, column_of, convert, filter, rows_where};

/// `columns` of the visible rows of `stored`, which also has the lens's inputs, as they are shown.
pub fn look_through(
    lens: &Lens,
    stored: &RecordBatch,
    columns: &[Field],
    nanos: Nanos,
) -> Result<RecordBatch> {
    let rows =
        rows_where(stored, &filter::matches(&lens.filter, stored).map_err(|_| Lens::failure())?)?;
    let value = |column: &Field| match lens.masks.iter().find(|(masked, _)| masked.id == column.id)
    {
        Some((masked, formula)) => {
            let values = evaluate(formula, &rows);
            values
                .and_then(|values| {
                    convert::stored(&values, &formula.kind.clone().into(), masked, nanos)
                })
                .map_err(|_| Lens::failure())
        }
        None => column_of(&rows, column).cloned(),
    };
    let schema = arrow_types::schema(
        &Vec::from_iter(columns.iter().map(|column| lens.shown(column))),
        nanos,
    );
    batch_of(&schema, columns.iter().map(value).collect::<Result<_>>()?, rows.num_rows())
}
