//! Splits a batch by partition.

use std::collections::HashMap;

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use arrow::row::{RowConverter, SortField};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::datums::datum_at;

/// The rows of each partition, in order of first appearance. `batch` has the columns `keys`.
pub fn split(batch: RecordBatch, keys: &[Field]) -> Result<Vec<(BinaryRow, RecordBatch)>> {
    if keys.is_empty() {
        return Ok(vec![(BinaryRow::default(), batch)]);
    }
    let column = |key: &Field| {
        let missing = || Error::invalid(format!("partition column `{}` is missing", key.name));
        batch.column_by_name(&key.name).cloned().ok_or_else(missing)
    };
    let columns = keys.iter().map(column).collect::<Result<Vec<ArrayRef>>>()?;
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
    let encoded = RowConverter::new(fields).and_then(|encoder| encoder.convert_columns(&columns));
    let encoded = encoded.map_err(Error::internal)?;

    let mut numbers = HashMap::new();
    let mut members: Vec<(usize, Vec<u64>)> = Vec::new();
    for (row, key) in encoded.iter().enumerate() {
        let number = *numbers.entry(key).or_insert(members.len());
        if number == members.len() {
            members.push((row, Vec::new()));
        }
        members[number].1.push(row as u64);
    }
    let kinds: Vec<_> = keys.iter().map(Field::kind).collect();
    let part = |(first, rows): (usize, Vec<u64>)| {
        let values = columns.iter().map(|column| datum_at(column, first));
        let partition = BinaryRow::encode(&kinds, &values.collect::<Result<Vec<_>>>()?)?;
        if rows.len() == batch.num_rows() {
            return Ok((partition, batch.clone()));
        }
        Ok((
            partition,
            take_record_batch(&batch, &UInt64Array::from(rows)).map_err(Error::internal)?,
        ))
    };
    members.into_iter().map(part).collect()
}
