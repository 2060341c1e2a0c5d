//! Parquet input. A file's footer is checked against its contents, as a reader would trust it.

use std::fs::File;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as Physical;
use parquet::column::reader::ColumnReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{FileReader as _, SerializedFileReader};
use rowsmith_domain::{Error, Result};
use rowsmith_format::data::parquet::check_nesting;

use super::decoded::{Decoded, as_views};
use super::{Stored, joined};
use crate::source::failure;

/// How much of a footer is searched for its schema. In a file that is cut short, it has any length.
const SCHEMA_BYTES: u64 = 16 << 20;
const BATCH_BYTES: u64 = 4 << 20;
const MAX_BATCH_ROWS: u64 = 16 << 10;

pub(super) fn open(mut file: File) -> Result<Stored> {
    // The decoder says what is wrong with a file that is too short for a footer.
    if let Ok(footer) = joined::footer_range(&mut file, "PAR1") {
        let start = footer.start..footer.end.min(footer.start + SCHEMA_BYTES);
        check_nesting(&joined::read(&mut file, start).map_err(failure)?)?;
    }
    let footer =
        ParquetMetaDataReader::new().parse_and_finish(&file).map_err(Error::invalid_from)?;
    if joined::follows_another(&mut file, "PAR1", data_end(&footer)).map_err(failure)? {
        return Err(joined::refusal());
    }
    let footer = with_true_row_count(footer)?;
    let expected = footer.file_metadata().num_rows().unsigned_abs();
    let builder = builder(file, footer).map_err(Error::invalid_from)?;
    let schema = Arc::clone(builder.schema());
    let mut reader = builder.build().map_err(Error::invalid_from)?;
    let mut seen = 0;
    let batches = std::iter::from_fn(move || match reader.next() {
        Some(Ok(batch)) => {
            seen += batch.num_rows() as u64;
            Some(Ok(batch))
        }
        Some(Err(error)) => Some(Err(Error::invalid_from(error))),
        None if seen == expected => None,
        None => Some(Err(damaged(format!("its row groups say {expected} rows, but hold {seen}")))),
    });
    Ok(Stored { schema, batches: Box::new(batches), rows: Some(expected) })
}

/// Some writers leave the file's count at 0, and the reader makes no batch larger than that.
fn with_true_row_count(footer: ParquetMetaData) -> Result<ParquetMetaData> {
    let mut rows = 0_i64;
    for group in footer.row_groups() {
        let has_values = group.columns().iter().any(|chunk| chunk.num_values() > 0);
        if group.num_rows() < 0 || (group.num_rows() == 0 && has_values) {
            return Err(damaged(format!("a row group with values says {} rows", group.num_rows())));
        }
        rows = rows.saturating_add(group.num_rows());
    }
    let said = footer.file_metadata();
    if said.num_rows() > rows {
        let said = said.num_rows();
        return Err(damaged(format!("its footer says {said} rows, but its row groups {rows}")));
    }
    let corrected = FileMetaData::new(
        said.version(),
        rows,
        said.created_by().map(str::to_owned),
        said.key_value_metadata().cloned(),
        said.schema_descr_ptr(),
        said.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(corrected, footer.into_builder().take_row_groups()))
}

/// The end of the last part of the file that its footer points to.
fn data_end(footer: &ParquetMetaData) -> i64 {
    let end_of = |offset: Option<i64>, length: Option<i32>| {
        offset.unwrap_or(0).saturating_add(length.unwrap_or(0).into())
    };
    let mut end = 0;
    for chunk in footer.row_groups().iter().flat_map(|group| group.columns()) {
        let start = chunk.dictionary_page_offset().filter(|offset| *offset > 0);
        end = end
            .max(start.unwrap_or(chunk.data_page_offset()).saturating_add(chunk.compressed_size()))
            .max(end_of(chunk.column_index_offset(), chunk.column_index_length()))
            .max(end_of(chunk.offset_index_offset(), chunk.offset_index_length()))
            .max(end_of(chunk.bloom_filter_offset(), chunk.bloom_filter_length()));
    }
    end
}

fn builder(
    file: File,
    footer: ParquetMetaData,
) -> Result<ParquetRecordBatchReaderBuilder<File>, ParquetError> {
    let mut footer = ArrowReaderMetadata::try_new(Arc::new(footer), ArrowReaderOptions::new())?;
    let mut fields = footer.schema().fields().to_vec();
    for (leaf, column) in footer.parquet_schema().columns().iter().enumerate() {
        if column.physical_type() == Physical::INT96 && needs_microseconds(&file, leaf)? {
            let root = footer.parquet_schema().get_column_root_idx(leaf);
            let DataType::Timestamp(_, zone) = fields[root].data_type().clone() else {
                return Err(out_of_range(column.name()));
            };
            fields[root] = fields[root]
                .as_ref()
                .clone()
                .with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone))
                .into();
        }
    }
    let decoded = Decoded::measure(&file, footer.metadata())?;
    for (field, needs_views) in fields.iter_mut().zip(decoded.needs_views) {
        if needs_views {
            *field = as_views(field);
        }
    }
    if fields != footer.schema().fields().to_vec() {
        let schema = Schema::new_with_metadata(fields, footer.schema().metadata().clone());
        footer = ArrowReaderMetadata::try_new(
            footer.metadata().clone(),
            ArrowReaderOptions::new().with_schema(schema.into()),
        )?;
    }
    let batch_rows = (BATCH_BYTES / decoded.row_bytes).clamp(1, MAX_BATCH_ROWS);
    Ok(ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer)
        .with_batch_size(batch_rows.try_into()?))
}

/// Whether an INT96 column, as Spark and Hive write, has a time such as 9999-12-31 that would
/// silently wrap around when read as nanoseconds.
fn needs_microseconds(file: &File, leaf: usize) -> Result<bool, ParquetError> {
    let file = SerializedFileReader::new(file.try_clone()?)?;
    let (mut is_wide, mut has_nanoseconds) = (false, false);
    for group in 0..file.num_row_groups() {
        let ColumnReader::Int96ColumnReader(mut column) =
            file.get_row_group(group)?.get_column_reader(leaf)?
        else {
            continue;
        };
        let (mut values, mut levels) = (Vec::new(), [Vec::new(), Vec::new()]);
        while let [definitions, repetitions] = &mut levels
            && column.read_records(1 << 14, Some(definitions), Some(repetitions), &mut values)?.0
                > 0
        {
            for value in values.drain(..) {
                is_wide |= value.to_micros().checked_mul(1000).is_none();
                has_nanoseconds |= value.to_nanos() != value.to_micros().wrapping_mul(1000);
            }
            levels.iter_mut().for_each(Vec::clear);
        }
    }
    match is_wide && has_nanoseconds {
        true => {
            Err(out_of_range(file.metadata().file_metadata().schema_descr().column(leaf).name()))
        }
        false => Ok(is_wide),
    }
}

fn out_of_range(column: &str) -> ParquetError {
    ParquetError::General(format!(
        "`{column}` has nanosecond timestamps outside the years 1677 to 2262"
    ))
}

fn damaged(how: String) -> Error {
    Error::invalid(format!("the file is damaged: {how}"))
}
