//! The columns of a primary-key file, and what its manifest entry says of its keys.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, SchemaRef};
use rowsmith_compute::datums::datum_at;
use rowsmith_compute::keyed::retractions;
use rowsmith_compute::{batch_of, column_of};
use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::keyed::{Keyed, sequence_column};
use rowsmith_domain::types::Field;
use rowsmith_ports::Job;
use rowsmith_ports::arrow_types::{self, Nanos};

/// Turns rows with their sequence numbers and kinds into those of a file.
pub(crate) struct KeyedFiles {
    key: Vec<Field>,
    pub(crate) columns: Vec<Field>,
    schema: SchemaRef,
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
        }
    }

    /// `rows`, of which there is at least one, as a file holds them.
    pub(crate) fn arrange(&self, rows: &RecordBatch) -> Result<(RecordBatch, Span)> {
        let source = |column: &Field| {
            let original =
                self.key.iter().find(|key| column.name.strip_prefix("_KEY_") == Some(&key.name));
            column_of(rows, original.unwrap_or(column)).cloned()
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
