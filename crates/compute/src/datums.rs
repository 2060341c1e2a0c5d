//! Between Arrow arrays and the domain's single values.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryArray, BooleanArray, PrimitiveArray,
    StringArray, UInt32Array, make_array, make_comparator, new_null_array,
};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::*;
use rowsmith_domain::datum::{Datum, narrow};
use rowsmith_domain::expr::cast::spell;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::Field;
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::digits;

/// The nanoseconds in one `unit`.
pub fn nanos_per(unit: TimeUnit) -> i128 {
    10_i128.pow(9 - u32::from(digits(unit)))
}

/// The value in `row` of an array of an ordered type.
pub fn datum_at(array: &dyn Array, row: usize) -> Result<Datum> {
    fn int<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array, row: usize) -> i64 {
        array.as_primitive::<T>().value(row).into()
    }
    Ok(match array.data_type() {
        _ if array.is_null(row) => Datum::Null,
        DataType::Boolean => Datum::Bool(array.as_boolean().value(row)),
        DataType::Int8 => Datum::Int(int::<Int8Type>(array, row)),
        DataType::Int16 => Datum::Int(int::<Int16Type>(array, row)),
        DataType::Int32 => Datum::Int(int::<Int32Type>(array, row)),
        DataType::Int64 => Datum::Int(int::<Int64Type>(array, row)),
        DataType::Date32 => Datum::Int(int::<Date32Type>(array, row)),
        DataType::Time32(TimeUnit::Millisecond) => {
            Datum::Int(int::<Time32MillisecondType>(array, row))
        }
        DataType::Float32 => Datum::Float(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Datum::Float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(..) => {
            Datum::Decimal(array.as_primitive::<Decimal128Type>().value(row))
        }
        DataType::Timestamp(unit, _) => {
            let ticks = match unit {
                TimeUnit::Second => int::<TimestampSecondType>(array, row),
                TimeUnit::Millisecond => int::<TimestampMillisecondType>(array, row),
                TimeUnit::Microsecond => int::<TimestampMicrosecondType>(array, row),
                TimeUnit::Nanosecond => int::<TimestampNanosecondType>(array, row),
            };
            Datum::Timestamp(i128::from(ticks) * nanos_per(*unit))
        }
        DataType::Utf8 => Datum::Text(array.as_string::<i32>().value(row).to_owned()),
        DataType::Binary => Datum::Bytes(array.as_binary::<i32>().value(row).to_vec()),
        other => return Err(Error::internal(format!("{other} has no single-value form"))),
    })
}

/// An array of `data_type` with `values`. A timestamp is cut to the array's unit.
pub fn array_of(data_type: &DataType, values: &[Datum]) -> Result<ArrayRef> {
    fn collect<'a, T, A: FromIterator<Option<T>>>(
        values: &'a [Datum],
        convert: impl Fn(&'a Datum) -> Option<T>,
    ) -> Result<A, &'a Datum> {
        let one = |value: &'a Datum| match value {
            Datum::Null => Ok(None),
            _ => convert(value).map(Some).ok_or(value),
        };
        values.iter().map(one).collect()
    }

    fn numbers<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
        values: &[Datum],
        unit: i128,
    ) -> Result<ArrayRef, &Datum> {
        let convert = |value: &Datum| T::Native::try_from(value.number()?.div_euclid(unit)).ok();
        Ok(Arc::new(collect::<_, PrimitiveArray<T>>(values, convert)?))
    }

    fn shared(array: impl Array + 'static) -> ArrayRef {
        Arc::new(array)
    }
    let float = |value: &Datum| if let Datum::Float(x) = value { Some(*x) } else { None };
    let array = match data_type {
        DataType::Int8 => numbers::<Int8Type>(values, 1),
        DataType::Int16 => numbers::<Int16Type>(values, 1),
        DataType::Int32 | DataType::Date32 | DataType::Time32(_) => numbers::<Int32Type>(values, 1),
        DataType::Int64 => numbers::<Int64Type>(values, 1),
        DataType::Timestamp(unit, _) => numbers::<Int64Type>(values, nanos_per(*unit)),
        DataType::Decimal128(..) => numbers::<Decimal128Type>(values, 1),
        DataType::Float32 => {
            collect::<_, PrimitiveArray<Float32Type>>(values, |v| float(v).map(narrow)).map(shared)
        }
        DataType::Float64 => collect::<_, PrimitiveArray<Float64Type>>(values, float).map(shared),
        DataType::Boolean => collect::<_, BooleanArray>(values, |value| match value {
            Datum::Bool(truth) => Some(*truth),
            _ => None,
        })
        .map(shared),
        DataType::Utf8 => collect::<_, StringArray>(values, |value| match value {
            Datum::Text(text) => Some(text),
            _ => None,
        })
        .map(shared),
        DataType::Binary => collect::<_, BinaryArray>(values, |value| match value {
            Datum::Bytes(bytes) => Some(bytes),
            _ => None,
        })
        .map(shared),
        other => return Err(Error::internal(format!("{other} has no single-value form"))),
    };
    let array =
        array.map_err(|v| Error::invalid(format!("{v:?} is out of range for {data_type}")))?;
    retype(&array, data_type)
}

/// The same buffers under another type of the same layout.
pub fn retype(array: &dyn Array, data_type: &DataType) -> Result<ArrayRef> {
    let data = array.to_data().into_builder().data_type(data_type.clone()).build();
    data.map(make_array).map_err(Error::internal_from)
}

/// `rows` copies of `value`.
pub fn repeated(data_type: &DataType, value: &Datum, rows: usize) -> Result<ArrayRef> {
    if *value == Datum::Null {
        return Ok(new_null_array(data_type, rows));
    }
    let one = array_of(data_type, std::slice::from_ref(value))?;
    take(&one, &UInt32Array::from_value(0, rows), None).map_err(Error::internal_from)
}

/// The exact bounds and null count of an array of an ordered type. NaN is the greatest float.
pub fn observe(array: &ArrayRef) -> Result<ColumnStats> {
    let array = crate::filter::comparable(array);
    let order =
        make_comparator(&array, &array, SortOptions::default()).map_err(Error::internal_from)?;
    let valid = || (0..array.len()).filter(|row| array.is_valid(*row));
    let value = |row: Option<usize>| row.map(|row| datum_at(&array, row)).transpose();
    Ok(ColumnStats {
        min: value(valid().min_by(|a, b| order(*a, *b)))?,
        max: value(valid().max_by(|a, b| order(*a, *b)))?,
        nulls: Some(array.null_count() as u64),
    })
}

/// The values of `columns` in one `row` of `batch`, for a message: `a = 1, b = x`.
pub fn spell_row(
    batch: &RecordBatch,
    row: usize,
    columns: &[Field],
    zone: &Zone,
) -> Result<String> {
    let mut words = Vec::new();
    for column in columns {
        let value = datum_at(crate::column_of(batch, column)?, row)?;
        let spelled = spell(&value, column.kind(), zone).unwrap_or_else(|_| "…".to_owned());
        words.push(format!("{} = {spelled}", column.name));
    }
    Ok(words.join(", "))
}
