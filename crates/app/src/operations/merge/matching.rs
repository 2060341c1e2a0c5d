//! Pairs the source's rows with the table's, and brings each pair to the clauses.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use futures::TryStreamExt;
use rowsmith_compute::datums::spell_row;
use rowsmith_compute::join::{Join, Matches};
use rowsmith_compute::key_bounds::KeyBounds;
use rowsmith_compute::sizing::{BATCH_BYTES, gather_within};
use rowsmith_compute::sort::{Sorted, Sorter};
use rowsmith_compute::{beside, column_of, convert, last_numbers, numbered, rows_where, select};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};

use super::Source;
use super::bound::{Bound, Lookup};
use super::clauses::{Clauses, at_source_row, source_columns, target_columns};
use crate::changing::Mutation;
use crate::table::Opened;

/// The values of the column `source` in a `batch` of the source, as `target` would hold them.
pub(super) fn in_type_of(
    target: &Field,
    source: &Field,
    batch: &RecordBatch,
    zone: &Zone,
) -> Result<ArrayRef> {
    let mut nullable = target.clone();
    nullable.data_type.nullable = true;
    convert::input(column_of(batch, source)?, &nullable, zone, 0)
        .map_err(|error| at_source_row(error, batch))
}

impl Bound {
    /// A join that has the source's keys, and a condition that every row with one of them meets.
    pub(super) fn source_keys(&self, table: &Opened, source: &Source) -> Result<(Join, Predicate)> {
        let zone = table.ports.clock.zone();
        let mut join = Join::new(self.matching.clone(), &table.room());
        let mut bounds = Vec::from_iter(self.keys.iter().map(|_| KeyBounds::default()));
        join.expect_source(source.rows);
        for batch in source.batches(&self.source_schema) {
            let batch = self.without_outdated(batch?)?;
            let mut keys = Vec::new();
            table.advance(0)?;
            for ((target, source), bounds) in self.keys.iter().zip(&mut bounds) {
                let values = in_type_of(target, source, &batch, &zone)?;
                bounds.add(&values)?;
                keys.push(("key", values));
            }
            keys.push(("number", batch.column(batch.num_columns() - 1).clone()));
            join.add_source(&RecordBatch::try_from_iter(keys).map_err(Error::internal_from)?)?;
        }
        let keys = self.keys.iter().zip(&self.matching.nulls_match).zip(bounds);
        let tests =
            keys.map(|(((target, _), nulls_match), bounds)| bounds.condition(target, *nulls_match));
        Ok((join, Predicate::All(tests.chain([self.target_condition.clone()]).collect())))
    }

    fn without_outdated(&self, batch: RecordBatch) -> Result<RecordBatch> {
        if self.outdated.is_empty() {
            return Ok(batch);
        }
        let numbers = last_numbers(&batch);
        let counts = |row: usize| !self.outdated.contains(numbers[row]);
        rows_where(&batch, &BooleanBuffer::collect_bool(numbers.len(), counts))
    }

    /// Streams the table's keys past the source's.
    pub(super) async fn find(
        &self,
        mutation: &mut dyn Mutation,
        mut join: Join,
        hint: Predicate,
    ) -> Result<Matches> {
        if self.lookup == Lookup::None {
            return join.finish();
        }
        let mut keys = mutation.keys(&self.target_key(), &self.target_condition, hint).await?;
        while let Some(batch) = keys.try_next().await? {
            mutation.table().advance(0)?;
            join.add_target(&batch)?;
        }
        join.finish()
    }

    /// Applies the clauses to every source row, and returns the table's rows that one matched.
    ///
    /// Matched rows take their turn in the order of their ids, in which sets of ids grow cheaply.
    pub(super) async fn apply(
        &self,
        clauses: &mut Clauses<'_>,
        source: &Source,
        matches: Matches,
    ) -> Result<RowIds> {
        let paired = self.apply_to_unpaired(clauses, source, matches).await?;
        let needed = target_columns(&self.matched);
        let mut matched = RowIds::default();
        if needed.is_empty() {
            let mut runs = paired.finish_runs()?;
            while let Some(batches) = runs.next_in_order(BATCH_BYTES)? {
                for pairs in batches {
                    matched.extend(last_numbers(&pairs))?;
                    clauses.apply(&self.matched, &pairs).await?;
                }
            }
        } else {
            let paired = paired.finish()?;
            for pairs in paired.clone().all() {
                matched.extend(last_numbers(&pairs?))?;
            }
            self.apply_beside_target(clauses, paired, &needed, &matched).await?;
        }
        Ok(matched)
    }

    /// Applies the clauses to the source rows that match nothing. Returns what the clauses need of
    /// the others, once for each `_ROW_ID` that they match.
    async fn apply_to_unpaired(
        &self,
        clauses: &mut Clauses<'_>,
        source: &Source,
        matches: Matches,
    ) -> Result<Sorter> {
        let carried = source_columns(&self.matched, self.source_key());
        let mut paired = Sorter::new(&clauses.mutation.table().room());
        let mut passed_over = matches.superseded;
        passed_over |= &self.outdated;
        let mut strays = 0;
        let mut first_stray = None;
        for batch in source.batches(&self.source_schema) {
            let batch = batch?;
            let row_numbers = last_numbers(&batch);
            let values = [select(&batch, &carried)?];
            let first = row_numbers[0];
            let mut is_paired = vec![false; batch.num_rows()];
            for pairs in matches.pairs.range(first..row_numbers[row_numbers.len() - 1] + 1) {
                let pairs = pairs?;
                let row_of = |number: &i64| usize::try_from(number - first).ok();
                let rows = last_numbers(&pairs).iter().filter_map(row_of);
                rows.clone().for_each(|row| is_paired[row] = true);
                let row_ids = pairs.column(0);
                let mut done = 0;
                for rows in gather_within(&values, rows, BATCH_BYTES) {
                    let rows = rows?;
                    paired.push(numbered(&rows, ROW_ID, row_ids.slice(done, rows.num_rows()))?)?;
                    done += rows.num_rows();
                }
            }
            let is_new = |row: usize| !is_paired[row] && !passed_over.contains(row_numbers[row]);
            let unmatched =
                rows_where(&batch, &BooleanBuffer::collect_bool(batch.num_rows(), is_new))?;
            strays += unmatched.num_rows();
            if self.expects_matches && strays > 0 && first_stray.is_none() {
                let zone = clauses.mutation.table().ports.clock.zone();
                first_stray = Some(spell_row(&unmatched, 0, &self.source_key(), &zone)?);
            }
            clauses.apply(&self.not_matched, &unmatched).await?;
        }
        if let Some(key) = first_stray {
            tracing::warn!(
                "rows that match none of the table's change nothing: {strays}, the first with {key}"
            );
        }
        Ok(paired)
    }

    /// Reads `columns` of the `matched` rows, and applies the clauses to them and their `pairs`.
    async fn apply_beside_target(
        &self,
        clauses: &mut Clauses<'_>,
        pairs: Sorted,
        columns: &[Field],
        matched: &RowIds,
    ) -> Result<()> {
        let mut targets = clauses.mutation.read(columns, matched).await?;
        while let Some(target) = targets.try_next().await? {
            let row_ids = last_numbers(&target);
            let values = [select(&target, columns)?];
            let Some((first, last)) = row_ids.first().zip(row_ids.last()) else { continue };
            for pairs in pairs.range(*first..last + 1) {
                let pairs = pairs?;
                let mut done = 0;
                let rows = last_numbers(&pairs)
                    .iter()
                    .map(|id| row_ids.partition_point(|other| other < id));
                for target in gather_within(&values, Vec::from_iter(rows).into_iter(), BATCH_BYTES)
                {
                    let target = target?;
                    clauses
                        .apply(
                            &self.matched,
                            &beside(&target, &pairs.slice(done, target.num_rows()))?,
                        )
                        .await?;
                    done += target.num_rows();
                }
            }
        }
        Ok(())
    }
}
