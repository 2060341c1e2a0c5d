//! Rows as JSON, so that a test can write and compare any type in one line.
//!
//! A row is an array. Floats that JSON lacks are `"NaN"`, `"inf"`, `"-inf"` and `"-0.0"`; decimals
//! and timestamps are their underlying integer (unscaled, or nanoseconds) as text; bytes are
//! hexadecimal; a map is a sorted array of pairs; a `ROW` is an array.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeListArray, ListArray, MapArray, RecordBatch, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType as Arrow, Fields};
use rowsmith::{DataType, Field, TypeKind};
use rowsmith_compute::datums::{array_of, datum_at};
use rowsmith_domain::datum::Datum;
use serde_json::{Value, json};

/// The columns of `spec`, such as `id INT NOT NULL, label STRING`.
pub fn columns(spec: &str) -> Vec<Field> {
    match format!("ROW<{spec}>").parse::<DataType>().unwrap().kind {
        TypeKind::Row(fields) => fields,
        other => panic!("{other} is no row"),
    }
}

/// A batch of `rows` with the columns of `spec`.
pub fn batch(spec: &str, rows: Value) -> RecordBatch {
    batch_of(&columns(spec), rows.as_array().unwrap())
}

/// A batch of `rows` with these columns.
pub fn batch_of(columns: &[Field], rows: &[Value]) -> RecordBatch {
    let schema = rowsmith::arrow_schema(columns);
    RecordBatch::try_new(schema.clone(), children(schema.fields(), &Vec::from_iter(rows))).unwrap()
}

fn children(fields: &Fields, rows: &[&Value]) -> Vec<ArrayRef> {
    let child =
        |at: usize| array(fields[at].data_type(), &Vec::from_iter(rows.iter().map(|row| &row[at])));
    (0..fields.len()).map(child).collect()
}

fn array(of: &Arrow, values: &[&Value]) -> ArrayRef {
    let nulls = Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
    let lists = || values.iter().map(|value| value.as_array().map_or(&[][..], Vec::as_slice));
    let offsets = || OffsetBuffer::from_lengths(lists().map(<[Value]>::len));
    let items = |of: &Arrow| array(of, &Vec::from_iter(lists().flatten()));
    match of {
        Arrow::Struct(fields) => {
            Arc::new(StructArray::new(fields.clone(), children(fields, values), nulls))
        }
        Arrow::List(item) => {
            Arc::new(ListArray::new(item.clone(), offsets(), items(item.data_type()), nulls))
        }
        Arrow::Map(entry, _) => Arc::new(MapArray::new(
            entry.clone(),
            offsets(),
            items(entry.data_type()).as_struct().clone(),
            nulls,
            false,
        )),
        Arrow::FixedSizeList(item, length) => {
            let elements = values
                .iter()
                .flat_map(|vector| (0..length.cast_unsigned() as usize).map(|at| &vector[at]));
            Arc::new(FixedSizeListArray::new(
                item.clone(),
                *length,
                array(item.data_type(), &Vec::from_iter(elements)),
                nulls,
            ))
        }
        _ => array_of(of, &Vec::from_iter(values.iter().map(|value| datum(of, value)))).unwrap(),
    }
}

fn datum(of: &Arrow, value: &Value) -> Datum {
    match (of, value) {
        (_, Value::Null) => Datum::Null,
        (_, Value::Bool(truth)) => Datum::Bool(*truth),
        (Arrow::Utf8, Value::String(text)) => Datum::Text(text.clone()),
        (Arrow::Binary, Value::String(digits)) => Datum::Bytes(hex::decode(digits).unwrap()),
        (Arrow::Float32 | Arrow::Float64, Value::String(word)) => {
            Datum::Float(word.parse().unwrap())
        }
        (Arrow::Float32 | Arrow::Float64, _) => Datum::Float(value.as_f64().unwrap()),
        (_, Value::String(digits)) => Datum::Decimal(digits.parse().unwrap()),
        _ => Datum::Int(value.as_i64().unwrap()),
    }
}

/// The rows of `batches`.
pub fn to_json(batches: &[RecordBatch]) -> Value {
    batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(|row| cells(batch.columns(), row)))
        .collect()
}

fn cells(columns: &[ArrayRef], row: usize) -> Value {
    columns.iter().map(|column| cell(column, row)).collect()
}

fn cell(array: &dyn Array, row: usize) -> Value {
    let all = |items: &dyn Array| Vec::from_iter((0..items.len()).map(|item| cell(items, item)));
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        Arrow::Struct(_) => cells(array.as_struct().columns(), row),
        Arrow::List(_) => all(&array.as_list::<i32>().value(row)).into(),
        Arrow::FixedSizeList(..) => all(&array.as_fixed_size_list().value(row)).into(),
        Arrow::Map(..) => {
            let mut entries = all(&array.as_map().value(row));
            entries.sort_by_key(|entry| entry[0].to_string());
            entries.into()
        }
        _ => match datum_at(array, row).unwrap() {
            Datum::Bool(truth) => json!(truth),
            Datum::Int(number) => json!(number),
            Datum::Float(x) if x.is_finite() && x.to_bits() != (-0.0_f64).to_bits() => json!(x),
            Datum::Float(x) => json!(format!("{x:?}")),
            Datum::Text(text) => json!(text),
            Datum::Bytes(bytes) => json!(hex::encode(bytes)),
            other => json!(other.number().unwrap().to_string()),
        },
    }
}
