//! Parquet, ORC and Arrow IPC input.

mod arrow_ipc;
mod decoded;
mod joined;
mod orc;
mod pandas;
mod parquet;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use rowsmith_domain::Result;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_ports::arrow_types::columns_for;

pub(crate) use self::orc::has_orc_end;
use self::pandas::RangeIndex;
use crate::Batches;
use crate::file::batch_of;
use crate::source::{Kind, Source};
use crate::survey::Survey;

pub(crate) struct Columnar {
    /// The table's column for each of the file's.
    targets: Vec<Option<usize>>,
    /// A pandas index that is only in the file's metadata, with the table's column for it.
    index: Option<(RangeIndex, usize)>,
}

/// A file's batches, as it stores them.
struct Stored {
    schema: SchemaRef,
    batches: Batches,
    /// How many rows there are, if the format says so beforehand.
    rows: Option<u64>,
}

impl Columnar {
    pub(crate) fn survey(source: &Source, survey: &mut Survey<'_>) -> Result<Self> {
        let stored = open(source)?;
        let names = &mut survey.names;
        let mut targets = Vec::new();
        for field in stored.schema.fields() {
            if pandas::holds_positions(field) && !names.is_wanted(field.name()) {
                targets.push(None);
                continue;
            }
            let target = names
                .resolve(field.name(), &targets)
                .map_err(|error| pandas::explained(error, field.name()))?;
            if let Some(column) = target {
                let inferred =
                    || Ok(columns_for(&Schema::new([field.clone()]))?.remove(0).data_type);
                names.suggest(column, inferred)?;
            }
            targets.push(target);
        }
        let mut file = Self { targets, index: None };
        if let Some(index) = RangeIndex::of(&stored.schema) {
            file.take_index(index, stored, source, survey)?;
        }
        Ok(file)
    }

    fn take_index(
        &mut self,
        index: RangeIndex,
        stored: Stored,
        source: &Source,
        survey: &mut Survey<'_>,
    ) -> Result<()> {
        let rows = match stored.rows {
            Some(rows) => rows,
            None => stored.batches.map(|batch| Ok(batch?.num_rows() as u64)).sum::<Result<_>>()?,
        };
        // A program that filters or splits a file copies its metadata unchanged.
        if !index.has_length(rows) {
            survey.notes.add(format!(
                "{source}: its pandas index `{}` is of other rows than it has, and is not loaded",
                index.name
            ));
            return Ok(());
        }
        let target = survey.names.resolve(&index.name, &self.targets);
        if let Some(column) = target.map_err(|error| error.within("its pandas index"))? {
            survey.names.suggest(column, || Ok(TypeKind::BigInt.into()))?;
            self.index = Some((index, column));
        }
        Ok(())
    }

    /// The table's columns that it has.
    pub(crate) fn held(&self) -> Vec<usize> {
        self.targets_with_index().into_iter().flatten().collect()
    }

    fn targets_with_index(&self) -> Vec<Option<usize>> {
        let index = self.index.as_ref().map(|(_, column)| Some(*column));
        self.targets.iter().copied().chain(index).collect()
    }

    pub(crate) fn batches(&self, source: &Source, columns: &[Field]) -> Result<Batches> {
        let name = |target: Option<usize>| target.map(|at| columns[at].name.clone());
        let names = Vec::from_iter(self.targets_with_index().into_iter().map(name));
        let mut index = self.index.as_ref().map(|(index, _)| index.clone());
        let mut rename = move |batch: RecordBatch| {
            let mut stored = batch.columns().to_vec();
            stored.extend(index.as_mut().map(|index| index.take(batch.num_rows())));
            let named = names.iter().zip(stored);
            let arrays = named.filter_map(|(name, array)| Some((name.as_deref()?, array)));
            batch_of(arrays.collect(), batch.num_rows())
        };
        Ok(Box::new(open(source)?.batches.map(move |batch| rename(batch?))))
    }

    /// Counts its rows, but stops once it has seen the row `row`.
    pub(crate) fn count_past(&self, row: u64, source: &Source, columns: &[Field]) -> u64 {
        let mut seen = 0;
        for batch in self.batches(source, columns).into_iter().flatten().map_while(Result::ok) {
            seen += batch.num_rows() as u64;
            if seen > row {
                break;
            }
        }
        seen
    }
}

fn open(source: &Source) -> Result<Stored> {
    let file = source.reader()?;
    match source.kind() {
        Kind::Orc => orc::open(file),
        Kind::ArrowFile => arrow_ipc::open_file(file),
        Kind::ArrowStream => arrow_ipc::open_stream(file),
        _ => parquet::open(file),
    }
}
