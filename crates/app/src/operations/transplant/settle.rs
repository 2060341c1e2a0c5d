//! Decides each edit by what its row holds now, and hands the result to the mutation.
//!
//! A cell that has its value from before the change takes the new one. A cell that has the new one
//! already stays. Any other value is a conflict.

use std::collections::BTreeSet;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::Int64Type;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::conform::Conformer;
use rowsmith_compute::datums::spell_row;
use rowsmith_compute::filter::differing;
use rowsmith_compute::{column_of, last_numbers, rows_where, select};
use rowsmith_domain::commit::Conflict;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};

use super::edits::{Edits, Effect, after};
use super::locate::Located;
use crate::changing::{Collector, Mutation, beside_row_ids};

/// How many rows a conflict names, and by how many columns if nothing else names them.
const EXAMPLES: usize = 5;
const NAMING_COLUMNS: usize = 3;

/// Stages all edits, or none if one of them meets a conflict.
pub(super) async fn settle(
    mutation: &mut dyn Mutation,
    edits: &Edits<'_>,
    located: Located,
) -> Result<()> {
    let Located { rows, found, missing, are_missing_deleted } = located;
    let table = mutation.table().clone();
    let mut verdicts = Verdicts {
        edits,
        collector: Collector::new(std::slice::from_ref(&edits.changed), &table.room()),
        updated: RowIds::default(),
        deleted: RowIds::default(),
        clashes: Clashes::new(edits, table.ports.clock.zone()),
    };
    let stored = mutation.read(&edits.columns, &rows).await?;
    let streams = vec![stream::iter(found.all()).boxed(), stored];
    let mut pairs = rowsmith_table::zip(streams, rows.len(), usize::MAX).boxed();
    while let Some((count, pair)) = pairs.try_next().await? {
        table.advance(count)?;
        verdicts.judge(&pair[0], &pair[1])?;
    }
    for batch in &missing {
        verdicts.judge_missing(&batch.get()?, are_missing_deleted)?;
    }
    let Verdicts { collector, updated, deleted, clashes, .. } = verdicts;
    clashes.check()?;

    let mut conformer = Conformer::new(table.schema.fields.clone(), table.ports.clock.zone());
    for batch in missing {
        let batch = batch.get()?;
        let new = rows_where(&select(&batch, &edits.columns)?, &Effect::Insert.among(&batch)?)?;
        for piece in conformer.pieces(&new)? {
            table.advance(piece.num_rows())?;
            mutation.insert(conformer.conform(&piece)?).await?;
        }
    }
    if !updated.is_empty() {
        mutation.update(&updated, &collector.finish()?).await?;
    }
    mutation.delete(&deleted);
    Ok(())
}

struct Verdicts<'a> {
    edits: &'a Edits<'a>,
    collector: Collector,
    updated: RowIds,
    deleted: RowIds,
    clashes: Clashes,
}

impl Verdicts<'_> {
    /// Judges `edits` by their `stored` rows.
    fn judge(&mut self, edits: &RecordBatch, stored: &RecordBatch) -> Result<()> {
        let nothing = BooleanBuffer::new_unset(edits.num_rows());
        let is_update = Effect::Update.among(edits)?;
        let mut clashing = nothing.clone();
        let mut takes_values = nothing;
        let mut values = Vec::new();
        for column in &self.edits.columns {
            let before = column_of(edits, column)?;
            let now = column_of(stored, column)?;
            let has_moved_on = differing(before, now)?;
            // A row that is deleted or inserted is changed in all its cells.
            let mut clashes = &has_moved_on & &!&is_update;
            if self.edits.changed.contains(column) {
                let after = after(edits, column)?;
                let is_due = &differing(before, after)? & &differing(after, now)?;
                clashes = &clashes | &(&is_due & &has_moved_on);
                takes_values = &takes_values | &is_due;
                let merged = zip(&BooleanArray::from(is_due), after, now);
                values.push(merged.map_err(Error::internal_from)?);
            }
            self.clashes.note_column(column, &clashes);
            clashing = &clashing | &clashes;
        }
        self.clashes.note_rows(edits, &clashing)?;
        self.deleted.extend(last_numbers(&rows_where(stored, &Effect::Delete.among(edits)?)?))?;
        if takes_values.count_set_bits() > 0 {
            let merged = beside_row_ids(&self.edits.changed, values, stored)?;
            let merged = rows_where(&merged, &takes_values)?;
            self.updated.extend(last_numbers(&merged))?;
            self.collector.push(&merged, 0)?;
        }
        Ok(())
    }

    /// Judges `edits` whose rows the table does not have.
    fn judge_missing(&mut self, edits: &RecordBatch, are_deleted: bool) -> Result<()> {
        let mut clashing = Effect::Update.among(edits)?;
        for column in &self.edits.changed {
            let is_set = differing(column_of(edits, column)?, after(edits, column)?)?;
            self.clashes.note_column(column, &is_set);
        }
        if !are_deleted {
            clashing = &clashing | &Effect::Delete.among(edits)?;
        }
        self.clashes.note_rows(edits, &clashing)
    }
}

/// The conflicts so far.
struct Clashes {
    /// What a row is named by.
    naming: Vec<Field>,
    zone: Zone,
    count: u64,
    columns: BTreeSet<String>,
    rows: Vec<String>,
    row_ids: Vec<i64>,
}

impl Clashes {
    fn new(edits: &Edits<'_>, zone: Zone) -> Self {
        let plain = edits.columns.iter().filter(|column| column.kind().is_ordered());
        let first_columns = plain.take(NAMING_COLUMNS).cloned().collect();
        let keys = [&edits.on, &edits.identity].into_iter().find(|key| !key.is_empty());
        Self {
            naming: keys.cloned().unwrap_or(first_columns),
            zone,
            count: 0,
            columns: BTreeSet::new(),
            rows: Vec::new(),
            row_ids: Vec::new(),
        }
    }

    fn note_column(&mut self, column: &Field, clashes: &BooleanBuffer) {
        if clashes.count_set_bits() > 0 {
            self.columns.insert(column.name.clone());
        }
    }

    fn note_rows(&mut self, edits: &RecordBatch, clashing: &BooleanBuffer) -> Result<()> {
        self.count += clashing.count_set_bits() as u64;
        for row in clashing.set_indices().take(EXAMPLES - self.rows.len()) {
            self.rows.push(spell_row(edits, row, &self.naming, &self.zone)?);
            let ids = edits.column_by_name(ROW_ID);
            self.row_ids.extend(ids.map(|ids| ids.as_primitive::<Int64Type>().value(row)));
        }
        Ok(())
    }

    fn check(self) -> Result<()> {
        if self.count == 0 {
            return Ok(());
        }
        let columns = self.columns.into_iter().collect();
        Err(Conflict::diverged(self.count, columns, self.rows, self.row_ids).into())
    }
}
