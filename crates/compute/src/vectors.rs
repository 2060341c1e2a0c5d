//! The vectors of a column, as an index or a search takes them.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Float32Type;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::last_numbers;

/// Where a row's elements start, and how many there are.
type Span<'a> = Box<dyn Fn(usize) -> (usize, usize) + 'a>;

/// Calls `visit` with the row id and vector of each row of `batch`, which has `column` and
/// `_ROW_ID`, whose vector is not null. All must have `dimension` elements, or as many as the first.
pub fn each_vector(
    batch: &RecordBatch,
    column: &Field,
    dimension: &mut Option<usize>,
    mut visit: impl FnMut(i64, &[f32]),
) -> Result<()> {
    let array = batch.column(0);
    let (elements, span): (&ArrayRef, Span<'_>) = match array.as_fixed_size_list_opt() {
        Some(list) => (
            list.values(),
            Box::new(|row| {
                (
                    row * list.value_length().cast_unsigned() as usize,
                    list.value_length().cast_unsigned() as usize,
                )
            }),
        ),
        None => {
            let list = array.as_list::<i32>();
            (
                list.values(),
                Box::new(|row| {
                    (
                        list.offsets()[row].cast_unsigned() as usize,
                        list.value_length(row).cast_unsigned() as usize,
                    )
                }),
            )
        }
    };
    for (row, row_id) in
        last_numbers(batch).iter().enumerate().filter(|(row, _)| array.is_valid(*row))
    {
        let ((start, length), refused) = (span(row), |why: String| {
            Err(Error::invalid(format!("column `{}`, row id {row_id}: {why}", column.name)))
        });
        let (vector, wanted) = (
            &elements.as_primitive::<Float32Type>().values()[start..start + length],
            *dimension.get_or_insert(length),
        );
        if length != wanted || length == 0 {
            return refused(format!("the vector has {length} elements, not {}", wanted.max(1)));
        }
        let has_null =
            elements.nulls().is_some_and(|nulls| nulls.slice(start, length).null_count() > 0);
        if has_null || !vector.iter().fold(true, |all, element| all & element.is_finite()) {
            return refused("an element of the vector is null or not finite".to_owned());
        }
        visit(*row_id, vector);
    }
    Ok(())
}
