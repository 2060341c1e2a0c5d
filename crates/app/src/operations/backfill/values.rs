//! The values of a backfill's rows: those of an earlier attempt, those that its job has saved, and
//! new ones.

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::TryStreamExt;
use rowsmith_domain::Result;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;

use super::Backfill;
use super::meter::Meter;
use super::save::Saver;
use crate::changing::{Assigner, Collector, Mutation, NewValues, Observer, RowNames, kind_of};
use crate::reading::View;

/// Gets the values for some rows, in one attempt after another.
pub(super) struct Supplier {
    /// How many computed rows a crash may lose.
    rows_per_save: u64,
    earlier: Option<Computed>,
    /// The size of what it has saved.
    pub(super) bytes_written: u64,
}

impl Supplier {
    pub(super) fn new(rows_per_save: u64) -> Self {
        Self { rows_per_save: rows_per_save.max(1), earlier: None, bytes_written: 0 }
    }

    /// The values of the `wanted` rows of `view`. With a job they are saved too, and after a failure
    /// so are those that came before it.
    pub(super) async fn values(
        &mut self,
        request: &Backfill,
        view: &View,
        assigner: &Assigner,
        mutation: &mut dyn Mutation,
        wanted: &RowIds,
        meter: &mut Meter,
    ) -> Result<NewValues> {
        let table = &mutation.table().clone();
        let saving = request.saving(table)?;
        let mut collector = Collector::new(std::slice::from_ref(&assigner.columns), &table.room());
        let mut missing = wanted.clone();
        if let Some(earlier) = self.earlier.take() {
            missing -= &earlier.reuse(view, assigner, wanted, &mut collector).await?;
        }
        let mut saver = None;
        if let Some(saving) = &saving {
            let restored =
                Box::pin(saving.restore(table, view, assigner, &missing, &mut collector)).await?;
            missing -= &restored;
            if !table.dry_run {
                saver = Some(Saver::new(table, view.plan(), assigner, saving, self.rows_per_save));
            }
        }
        meter.start_attempt(wanted.len() - missing.len());

        let mut recorder = Recorder { saver, meter, rows_per_save: self.rows_per_save };
        let computed =
            assigner.compute_observed(mutation, &missing, &mut collector, &mut recorder).await;
        let mut saved = Ok(());
        if let Some(saver) = &mut recorder.saver {
            saved = saver.save().await;
            self.bytes_written += saver.bytes_written;
        }
        computed.and(saved)?;

        let values = collector.finish_one()?;
        self.earlier = Some(Computed { view: view.clone(), values: values.clone() });
        Ok(values)
    }
}

/// Saves and counts the values as they are computed.
struct Recorder<'a> {
    saver: Option<Saver<'a>>,
    meter: &'a mut Meter,
    rows_per_save: u64,
}

#[async_trait]
impl Observer for Recorder<'_> {
    fn most_rows(&self) -> usize {
        match self.saver {
            Some(_) => usize::try_from(self.rows_per_save).unwrap_or(usize::MAX),
            None => usize::MAX,
        }
    }

    async fn before(&mut self, rows: usize) -> Result<()> {
        match &mut self.saver {
            Some(saver) => saver.make_room(rows).await,
            None => Ok(()),
        }
    }

    async fn after(&mut self, inputs: &RecordBatch, values: &RecordBatch) -> Result<()> {
        if let Some(saver) = &mut self.saver {
            saver.take(inputs, values).await?;
        }
        self.meter.add_computed(values.num_rows() as u64);
        Ok(())
    }
}

/// Values that an attempt computed, and the rows that it computed them from.
struct Computed {
    view: View,
    values: NewValues,
}

impl Computed {
    /// Gives `collector` the values for those of `wanted` whose inputs are still the same in
    /// `view`, and returns these rows.
    async fn reuse(
        self,
        view: &View,
        assigner: &Assigner,
        wanted: &RowIds,
        collector: &mut Collector,
    ) -> Result<RowIds> {
        if self.view.plan().schema.fields != view.plan().schema.fields {
            return Ok(RowIds::default());
        }
        let mut kept = &self.values.rows & wanted;
        if kind_of(&view.plan().schema).row_names() == RowNames::Positions {
            kept = &kept & &same_rows(self.view.plan(), view.plan());
        }
        kept -= &view.changed_since(&self.view, &assigner.inputs, &kept).await?;
        let columns = [&assigner.columns[..], &[Field::row_id()]].concat();
        let mut batches = self.values.read(view.plan(), &columns, &kept)?;
        while let Some(batch) = batches.try_next().await? {
            collector.push(&batch, 0)?;
        }
        Ok(kept)
    }
}

/// The numbers that stand for the same position of the same file in both plans.
fn same_rows(one: &Plan, other: &Plan) -> RowIds {
    let pairs = one.groups.iter().zip(&other.groups);
    let same = pairs.take_while(|(one, other)| one.anchor.name == other.anchor.name);
    same.filter_map(|(group, _)| group.row_range()).collect()
}
