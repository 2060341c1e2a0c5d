//! Parquet and Arrow IPC input.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::{DataType, Schema, TimeUnit};
use arrow::ipc::reader::{FileReader, StreamReader};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as Physical;
use parquet::column::reader::ColumnReader;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader as _, SerializedFileReader};
use rowsmith::{Error, Field, Result};

use super::Batches;
use super::names::Names;
use super::source::{Kind, Source};

const BATCH_BYTES: i64 = 4 << 20;
const MAX_BATCH_ROWS: i64 = 16 << 10;

pub(super) struct Columnar {
    source: Source,
    /// The table's column for each of the file's.
    targets: Vec<Option<usize>>,
}

impl Columnar {
    pub(super) fn open(source: Source, names: &mut Names) -> Result<Self> {
        let mut targets = Vec::new();
        for field in reader(&source)?.schema().fields() {
            let target = names.resolve(field.name(), &targets)?;
            if let Some(column) = target {
                let inferred = || {
                    Ok(rowsmith::columns_for(&Schema::new([field.clone()]))?.remove(0).data_type)
                };
                names.suggest(column, inferred)?;
            }
            targets.push(target);
        }
        names.require_keys(&targets)?;
        Ok(Self { source, targets })
    }

    pub(super) fn source(&self) -> &Source {
        &self.source
    }

    pub(super) fn targets(&self) -> &[Option<usize>] {
        &self.targets
    }

    pub(super) fn batches(&self, columns: &Arc<[Field]>) -> Result<Batches> {
        let names: Vec<_> =
            self.targets.iter().map(|target| target.map(|at| columns[at].name.clone())).collect();
        let rename = move |batch: RecordBatch| {
            RecordBatch::try_from_iter(
                names
                    .iter()
                    .zip(batch.columns())
                    .filter_map(|(name, array)| Some((name.as_ref()?, array.clone()))),
            )
        };
        Ok(Box::new(
            reader(&self.source)?.map(move |batch| batch.and_then(&rename).map_err(Error::invalid)),
        ))
    }
}

fn reader(source: &Source) -> Result<Box<dyn RecordBatchReader + Send>> {
    Ok(match source.kind() {
        Kind::ArrowFile => {
            Box::new(FileReader::try_new_buffered(source.reader()?, None).map_err(Error::invalid)?)
        }
        Kind::ArrowStream => Box::new(
            StreamReader::try_new_buffered(source.reader()?, None).map_err(Error::invalid)?,
        ),
        _ => Box::new(
            parquet(source.reader()?)
                .and_then(|builder| builder.build())
                .map_err(Error::invalid)?,
        ),
    })
}

fn parquet(
    file: std::fs::File,
) -> Result<ParquetRecordBatchReaderBuilder<std::fs::File>, ParquetError> {
    let mut footer = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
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
    if fields != footer.schema().fields().to_vec() {
        footer = ArrowReaderMetadata::try_new(
            footer.metadata().clone(),
            ArrowReaderOptions::new().with_schema(Schema::new(fields).into()),
        )?;
    }
    let row_bytes = footer
        .metadata()
        .row_groups()
        .iter()
        .map(|group| group.total_byte_size() / group.num_rows().max(1));
    let batch_rows = (BATCH_BYTES / row_bytes.max().unwrap_or(1).max(1)).clamp(1, MAX_BATCH_ROWS);
    Ok(ParquetRecordBatchReaderBuilder::new_with_metadata(file, footer)
        .with_batch_size(batch_rows.try_into()?))
}

/// Whether an INT96 column, as Spark and Hive write, has a time such as 9999-12-31 that would
/// silently wrap around when read as nanoseconds.
fn needs_microseconds(file: &std::fs::File, leaf: usize) -> Result<bool, ParquetError> {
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
