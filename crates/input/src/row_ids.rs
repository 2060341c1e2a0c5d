//! The row ids that files list.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use rowsmith_domain::types::ROW_ID;
use rowsmith_domain::{Error, Result};

use crate::Batches;

/// The values of the batches' only column.
pub(crate) fn listed(batches: Batches) -> Result<Vec<i64>> {
    let mut row_ids = Vec::new();
    for batch in batches {
        // By way of text, so that 3.5 is refused where a cast would cut it to 3.
        let texts = cast(batch?.column(0), &DataType::Utf8).map_err(Error::invalid_from)?;
        let numbers = cast(&texts, &DataType::Int64).map_err(Error::invalid_from)?;
        for (row, number) in numbers.as_primitive::<Int64Type>().iter().enumerate() {
            let text = if texts.is_null(row) { "" } else { texts.as_string::<i32>().value(row) };
            let id = number.or_else(|| text.strip_suffix(".0")?.parse().ok());
            row_ids.push(id.ok_or_else(|| {
                Error::invalid(format!("{text:?} is not a row id"))
                    .at_cell(ROW_ID, row_ids.len() as u64)
            })?);
        }
    }
    Ok(row_ids)
}
