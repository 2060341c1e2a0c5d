//! Partitions as the rows of a batch have them.

use std::collections::HashMap;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use arrow::row::{RowConverter, SortField};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use crate::datums::{array_of, datum_at};
use crate::{batch_of, convert};

/// The rows of each partition, in order of first appearance. `batch` has the columns `keys`.
pub fn members(batch: &RecordBatch, keys: &[Field]) -> Result<Vec<(BinaryRow, Vec<usize>)>> {
    if keys.is_empty() {
        return Ok(vec![(BinaryRow::default(), (0..batch.num_rows()).collect())]);
    }
    let column = |key: &Field| {
        let missing = || Error::invalid(format!("partition column `{}` is missing", key.name));
        batch.column_by_name(&key.name).cloned().ok_or_else(missing)
    };
    let columns = keys.iter().map(column).collect::<Result<Vec<ArrayRef>>>()?;
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
    let encoded = RowConverter::new(fields).and_then(|encoder| encoder.convert_columns(&columns));
    let encoded = encoded.map_err(Error::internal_from)?;

    let mut numbers = HashMap::new();
    let mut members: Vec<Vec<usize>> = Vec::new();
    for (row, key) in encoded.iter().enumerate() {
        let number = *numbers.entry(key).or_insert(members.len());
        members.resize_with(members.len().max(number + 1), Vec::new);
        members[number].push(row);
    }
    let kinds: Vec<_> = keys.iter().map(Field::kind).collect();
    let part = |rows: Vec<usize>| {
        let values = columns.iter().map(|column| datum_at(column, rows[0]));
        Ok((BinaryRow::encode(&kinds, &values.collect::<Result<Vec<_>>>()?)?, rows))
    };
    members.into_iter().map(part).collect()
}

/// A row for each partition: its values of `keys`, and then its `N` numbers as `columns`.
pub fn partitions_with<'a, const N: usize>(
    keys: &[Field],
    columns: [Field; N],
    rows: impl Iterator<Item = (&'a BinaryRow, [i64; N])>,
) -> Result<RecordBatch> {
    let kinds = Vec::from_iter(keys.iter().map(Field::kind));
    let rows = rows
        .map(|(partition, numbers)| {
            Ok([partition.decode(&kinds)?, numbers.map(Datum::Int).into()].concat())
        })
        .collect::<Result<Vec<_>>>()?;
    let schema = arrow_types::schema(&[keys, &columns].concat(), Nanos::Timestamp);
    let arrays = schema.fields().iter().enumerate().map(|(at, field)| {
        array_of(field.data_type(), &Vec::from_iter(rows.iter().map(|row| row[at].clone())))
    });
    batch_of(&schema, arrays.collect::<Result<_>>()?, rows.len())
}

/// Reads such rows by position: a partition column may have any name, even that of a number's.
pub fn numbers_by_partition<const N: usize>(
    batch: &RecordBatch,
    keys: &[Field],
    zone: &Zone,
) -> Result<Vec<(BinaryRow, [i64; N])>> {
    if batch.num_columns() != keys.len() + N {
        return Err(Error::invalid(format!(
            "it needs {} partition columns and {N} more, but has {} in all",
            keys.len(),
            batch.num_columns()
        )));
    }
    let numbers = batch.schema_ref().fields()[keys.len()..]
        .iter()
        .map(|field| Field::new(field.name(), TypeKind::BigInt.not_null()));
    let arrays = keys
        .iter()
        .cloned()
        .chain(numbers)
        .zip(batch.columns())
        .map(|(column, array)| convert::input(array, &column, zone, 0));
    let (arrays, kinds) =
        (arrays.collect::<Result<Vec<_>>>()?, Vec::from_iter(keys.iter().map(Field::kind)));
    let (values, numbers) = arrays.split_at(keys.len());
    let row = |row: usize| {
        let values = values.iter().map(|array| datum_at(array, row)).collect::<Result<Vec<_>>>()?;
        Ok((
            BinaryRow::encode(&kinds, &values)?,
            std::array::from_fn(|at| numbers[at].as_primitive::<Int64Type>().value(row)),
        ))
    };
    (0..batch.num_rows()).map(row).collect()
}
