//! Takes back the values that a job has saved, for the rows whose inputs are still the same.

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use futures::TryStreamExt;
use futures::future::try_join_all;
use rowsmith_compute::sort::{Sorted, Sorter};
use rowsmith_compute::{last_numbers, rows_where};
use rowsmith_domain::Result;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{DataType, Field};
use rowsmith_format::saved::{fingerprints, saved_fingerprints};

use super::origins::Origins;
use super::save::Saving;
use crate::changing::{Assigner, Collector, beside_row_ids};
use crate::reading::View;
use crate::table::Opened;

/// How many files are read at once. Each is held whole.
const FILES_AT_ONCE: usize = 4;

/// Saved values in the order of their rows. A row may come several times, from different inputs.
struct Candidates {
    rows: RowIds,
    values: Sorted,
}

impl Saving {
    /// Gives `collector` the saved values that are still right for the `wanted` rows of `view`, and
    /// returns those rows.
    pub(super) async fn restore(
        &self,
        table: &Opened,
        view: &View,
        assigner: &Assigner,
        wanted: &RowIds,
        collector: &mut Collector,
    ) -> Result<RowIds> {
        let mut restored = RowIds::default();
        if wanted.is_empty() {
            return Ok(restored);
        }
        let candidates = self.candidates(table, view.plan(), &assigner.columns, wanted).await?;
        if candidates.rows.is_empty() {
            return Ok(restored);
        }
        let mut batches = view.rows(&assigner.inputs, &candidates.rows).await?;
        while let Some(inputs) = batches.try_next().await? {
            candidates.pass_on(&inputs, assigner, collector, &mut restored)?;
        }
        Ok(restored)
    }

    /// The type that the saved values of the column `name` have, if there are any.
    pub(super) async fn type_of(&self, name: &str) -> Result<Option<DataType>> {
        for file in self.files.list().await? {
            if file.formula == self.formula
                && let Some(values) = self.files.read(&file).await?
            {
                let column = values.columns.into_iter().find(|column| column.name == name);
                return Ok(column.map(|column| column.data_type));
            }
        }
        Ok(None)
    }

    async fn candidates(
        &self,
        table: &Opened,
        plan: &Plan,
        columns: &[Field],
        wanted: &RowIds,
    ) -> Result<Candidates> {
        let origins = Origins::of(plan)?;
        let mut files = Vec::new();
        for name in self.files.list().await? {
            if name.formula == self.formula
                && let Some(span) = origins.span_of(&name)
                && wanted.overlaps(span)
            {
                files.push((span.first, name));
            }
        }
        files.sort_by_key(|(first, _)| *first);
        let mut rows = RowIds::default();
        let mut sorter = Sorter::new(&table.room());
        for some in files.chunks(FILES_AT_ONCE) {
            table.advance(0)?;
            let reads = Vec::from_iter(some.iter().map(|(_, name)| self.files.read(name)));
            let contents = try_join_all(reads).await?;
            for ((first, _), content) in some.iter().zip(contents) {
                if let Some(saved) = content
                    && spelled(&saved.columns) == spelled(columns)
                {
                    rows |= &saved.rows(*first);
                    sorter.push(saved.batch(*first)?)?;
                }
            }
        }
        Ok(Candidates { rows: &rows & wanted, values: sorter.finish()? })
    }
}

impl Candidates {
    /// Gives `collector` one value for each row of `inputs` that has one from those very inputs, and
    /// adds these rows to `restored`.
    fn pass_on(
        &self,
        inputs: &RecordBatch,
        assigner: &Assigner,
        collector: &mut Collector,
        restored: &mut RowIds,
    ) -> Result<()> {
        let numbers = last_numbers(inputs);
        let Some((first, last)) = numbers.first().zip(numbers.last()) else { return Ok(()) };
        // A row's fingerprint is taken out once it has a value.
        let mut awaited =
            Vec::from_iter(fingerprints(inputs, &assigner.inputs)?.into_iter().map(Some));
        for saved in self.values.range(*first..last + 1) {
            let saved = saved?;
            let mut is_right = Vec::new();
            for (number, then) in last_numbers(&saved).iter().zip(saved_fingerprints(&saved)) {
                let row = numbers.binary_search(number);
                is_right
                    .push(row.is_ok_and(|row| awaited[row].take_if(|now| *now == *then).is_some()));
            }
            let right = rows_where(&saved, &BooleanBuffer::from(is_right))?;
            if right.num_rows() > 0 {
                let arrays = right.columns()[..assigner.columns.len()].to_vec();
                collector.push(&beside_row_ids(&assigner.columns, arrays, &right)?, 0)?;
                restored.extend(last_numbers(&right))?;
            }
        }
        Ok(())
    }
}

/// Names and types without ids, which a column that is not stored yet may get anew.
fn spelled(columns: &[Field]) -> Vec<(&str, String)> {
    columns.iter().map(|column| (column.name.as_str(), column.data_type.to_string())).collect()
}
