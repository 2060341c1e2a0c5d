//! The columns of a primary-key file, and what its manifest entry says of its keys.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Decimal128Type, Int64Type, SchemaRef};
use rowsmith_compute::datums::datum_at;
use rowsmith_compute::keyed::retractions;
use rowsmith_compute::{ArraysByName, batch_of, column_of};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::file::{DataFile, FileFormat};
use rowsmith_domain::keyed::{Keyed, sequence_column};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Job;
use rowsmith_ports::arrow_types::{self, Nanos};

/// Turns rows with their sequence numbers and kinds into those of a file.
pub(crate) struct KeyedFiles {
    key: Vec<Field>,
    pub(crate) columns: Vec<Field>,
    schema: SchemaRef,
    is_parquet: bool,
}

/// What some consecutive rows of a file add to its entry.
pub(crate) struct Span {
    first_key: BinaryRow,
    last_key: BinaryRow,
    sequences: (i64, i64),
    retractions: u64,
}

impl KeyedFiles {
    pub(crate) fn new(job: &Job, keyed: &Keyed) -> Self {
        let columns = keyed.file_columns(&job.plan.schema.fields, &job.settings);
        Self {
            key: keyed.key.clone(),
            schema: arrow_types::schema(&columns, Nanos::Timestamp),
            columns,
            is_parquet: FileFormat::named(&job.settings.file_format) == Ok(FileFormat::Parquet),
        }
    }

    /// `rows`, of which there is at least one, as a file holds them.
    pub(crate) fn arrange(&self, rows: &RecordBatch) -> Result<(RecordBatch, Span)> {
        self.check_decimals(rows)?;
        let arrays = ArraysByName::new(rows);
        let source = |column: &Field| {
            let original =
                self.key.iter().find(|key| column.name.strip_prefix("_KEY_") == Some(&key.name));
            arrays.column(original.unwrap_or(column)).cloned()
        };
        let key_at = |row: usize| {
            let values = self.key.iter().map(|column| datum_at(column_of(rows, column)?, row));
            BinaryRow::encode(
                &Vec::from_iter(self.key.iter().map(Field::kind)),
                &values.collect::<Result<Vec<_>>>()?,
            )
        };
        let numbers = column_of(rows, &sequence_column())?.as_primitive::<Int64Type>().values();
        let span = Span {
            first_key: key_at(0)?,
            last_key: key_at(rows.num_rows() - 1)?,
            sequences: numbers
                .iter()
                .fold((i64::MAX, i64::MIN), |(low, high), n| (low.min(*n), high.max(*n))),
            retractions: retractions(rows).count_set_bits() as u64,
        };
        Ok((
            batch_of(
                &self.schema,
                self.columns.iter().map(source).collect::<Result<_>>()?,
                rows.num_rows(),
            )?,
            span,
        ))
    }

    /// Refuses a sum that has outgrown its precision by more than Java reads back from the file.
    fn check_decimals(&self, rows: &RecordBatch) -> Result<()> {
        for (field, values) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            let Some(decimals) = values.as_primitive_opt::<Decimal128Type>() else { continue };
            let most = match decimals.precision() {
                // Parquet has these as plain integers.
                ..=9 if self.is_parquet => i32::MAX.unsigned_abs().into(),
                10..=18 if self.is_parquet => i64::MAX.unsigned_abs().into(),
                digits => 10_u128.pow(digits.into()) - 1,
            };
            if decimals.iter().flatten().any(|value| value.unsigned_abs() > most) {
                return Err(Error::invalid(format!(
                    "the sum of `{}` is out of its type's range",
                    field.name()
                )));
            }
        }
        Ok(())
    }
}

impl Span {
    /// `earlier` and the rows after it.
    pub(crate) fn join(earlier: Option<Self>, later: Option<Self>) -> Option<Self> {
        match (earlier, later) {
            (Some(a), Some(b)) => Some(Self {
                first_key: a.first_key,
                last_key: b.last_key,
                sequences: (a.sequences.0.min(b.sequences.0), a.sequences.1.max(b.sequences.1)),
                retractions: a.retractions + b.retractions,
            }),
            (a, b) => a.or(b),
        }
    }

    pub(crate) fn describe(self, file: &mut DataFile) {
        (file.min_key, file.max_key) = (self.first_key, self.last_key);
        (file.min_sequence, file.max_sequence) = self.sequences;
        file.retractions = Some(self.retractions.cast_signed());
    }
}
