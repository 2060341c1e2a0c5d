//! Finds the values of an array that are in a list, without making a `Datum` of each.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{max, min};
use arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type};
use rowsmith_domain::datum::Datum;

/// Which `values` are among the ascending `members`, whatever that gives for a null. `None` for a
/// type that has no quick way.
pub(crate) fn quickly_among(values: &ArrayRef, members: &[Datum]) -> Option<BooleanBuffer> {
    match values.data_type() {
        DataType::Int32 => numbers_among(values.as_primitive::<Int32Type>(), members),
        DataType::Int64 => numbers_among(values.as_primitive::<Int64Type>(), members),
        DataType::Date32 => numbers_among(values.as_primitive::<Date32Type>(), members),
        DataType::Utf8 if matches!(members.first(), Some(Datum::Text(_))) => {
            let texts = values.as_string::<i32>();
            Some(BooleanBuffer::collect_bool(texts.len(), |row| {
                let text = Some(texts.value(row));
                members.binary_search_by(|member| text_of(member).cmp(&text)).is_ok()
            }))
        }
        _ => None,
    }
}

fn text_of(member: &Datum) -> Option<&str> {
    if let Datum::Text(text) = member { Some(text) } else { None }
}

fn numbers_among<T: ArrowPrimitiveType<Native: Into<i64>>>(
    values: &PrimitiveArray<T>,
    members: &[Datum],
) -> Option<BooleanBuffer> {
    let least = i128::from(min(values)?.into());
    let greatest = i128::from(max(values)?.into());
    // Where the values ascend, as keys do, few members lie between their bounds.
    let start = members.partition_point(|member| member.number() < Some(least));
    let end = members.partition_point(|member| member.number() <= Some(greatest));
    let near = members.get(start..end)?.iter().map(|member| i64::try_from(member.number()?).ok());
    let near = near.collect::<Option<Vec<_>>>()?;
    let numbers = values.values();
    Some(BooleanBuffer::collect_bool(numbers.len(), |row| {
        near.binary_search(&numbers[row].into()).is_ok()
    }))
}
