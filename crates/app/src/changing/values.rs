//! New values for existing rows, put in row id order within the memory limit.

use std::collections::{BTreeMap, HashSet};

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::compute::interleave;
use futures::{StreamExt, stream};
use roaring::RoaringBitmap;
use rowsmith_compute::sort::{Sorted, Sorter};
use rowsmith_compute::spill::Room;
use rowsmith_compute::{batch_of, column_of, last_numbers, rows_where, select};
use rowsmith_domain::plan::{Plan, Routed};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, Cells, Values};

use crate::reading::{View, differences};

/// Takes new values in any order. Columns that are always set together share a lane.
pub(crate) struct Collector(Vec<Lane>);

struct Lane {
    columns: Vec<Field>,
    rows: RowIds,
    sorter: Sorter,
}

/// One value for each of `columns` in each of `rows`.
#[derive(Clone)]
pub(crate) struct NewValues {
    pub(crate) columns: Vec<Field>,
    pub(crate) rows: RowIds,
    sorted: Sorted,
}

impl Collector {
    /// For batches that each have one of these `sets` of columns.
    pub(crate) fn new(sets: &[Vec<Field>], room: &Room) -> Self {
        let mut lanes = BTreeMap::<Vec<bool>, Vec<Field>>::new();
        let ids_of = |set: &Vec<Field>| HashSet::<_>::from_iter(set.iter().map(|column| column.id));
        let ids = Vec::from_iter(sets.iter().map(ids_of));
        let mut seen = HashSet::new();
        for column in sets.iter().flatten().filter(|column| seen.insert(column.id)) {
            let membership = ids.iter().map(|set| set.contains(&column.id)).collect();
            lanes.entry(membership).or_default().push(column.clone());
        }
        let room = room.shared_by(lanes.len());
        let lane = |columns| Lane { columns, rows: RowIds::default(), sorter: Sorter::new(&room) };
        Self(lanes.into_values().map(lane).collect())
    }

    /// Takes rows in the columns' own types, with `_ROW_ID` last. A cell that is set twice is an
    /// error at the row of `batch`, counted from `first_row`.
    pub(crate) fn push(&mut self, batch: &RecordBatch, first_row: u64) -> Result<()> {
        let is_set = |lane: &&mut Lane| batch.column_by_name(&lane.columns[0].name).is_some();
        for lane in self.0.iter_mut().filter(is_set) {
            if let Some(row) = lane.rows.extend(last_numbers(batch))? {
                let twice =
                    Error::invalid(format!("row id {} is given twice", last_numbers(batch)[row]));
                return Err(twice.at_cell(ROW_ID, first_row + row as u64));
            }
            lane.sorter.push(select(batch, &[&lane.columns[..], &[Field::row_id()]].concat())?)?;
        }
        Ok(())
    }

    /// The values of a collector for one set of columns.
    pub(crate) fn finish_one(self) -> Result<NewValues> {
        self.finish()?.pop().ok_or_else(|| Error::internal("an update has no column"))
    }

    pub(crate) fn finish(self) -> Result<Vec<NewValues>> {
        let finish = |Lane { columns, rows, sorter }| {
            Ok(NewValues { columns, rows, sorted: sorter.finish()? })
        };
        self.0.into_iter().map(finish).collect()
    }
}

impl NewValues {
    /// `columns`, among which may be `_ROW_ID`, for `rows`, which it must have.
    pub(crate) fn read(&self, plan: &Plan, columns: &[Field], rows: &RowIds) -> Result<Batches> {
        let cells = plan.route(rows)?.into_iter().map(|rows| self.cells(plan, columns, rows));
        let cells = cells.collect::<Result<Vec<_>>>()?;
        Ok(stream::iter(cells.into_iter().flat_map(|cells| cells.values())).boxed())
    }

    /// `rows`, which end in ascending numbers, with its values in place of theirs.
    pub(super) fn laid_over(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let numbers = last_numbers(rows);
        let Some((first, last)) = numbers.first().zip(numbers.last()) else {
            return Ok(rows.clone());
        };
        let mut sources = vec![rows.clone()];
        let mut picks = Vec::from_iter((0..rows.num_rows()).map(|row| (0, row)));
        for new in self.sorted.range(*first..last + 1) {
            let new = new?;
            for (at, number) in last_numbers(&new).iter().enumerate() {
                if let Ok(row) = numbers.binary_search(number) {
                    picks[row] = (sources.len(), at);
                }
            }
            sources.push(new);
        }
        let mut arrays = rows.columns().to_vec();
        for column in &self.columns {
            let index = rows.schema_ref().index_of(&column.name).map_err(Error::internal_from)?;
            let values = sources.iter().map(|source| Ok(column_of(source, column)?.as_ref()));
            let values = values.collect::<Result<Vec<_>>>()?;
            arrays[index] = interleave(&values, &picks).map_err(Error::internal_from)?;
        }
        batch_of(rows.schema_ref(), arrays, rows.num_rows())
    }

    /// Its columns in the rounds in which to compare them. A row that differs in a cheap one is
    /// settled, and its costly ones are never read. The rounds double, so a wide table takes few.
    pub(super) fn rounds_of_comparing(&self) -> Vec<Vec<Field>> {
        let mut columns = self.columns.clone();
        columns.sort_by_key(|column| {
            let kind = column.kind();
            (!kind.is_ordered(), kind.is_text() || kind.is_binary())
        });
        let mut rounds = Vec::new();
        while !columns.is_empty() {
            let count = columns.len().min(1 << rounds.len());
            rounds.push(columns.drain(..count).collect());
        }
        rounds
    }

    /// Those of `rows` in which its value for `column` is not the one that `view` has.
    pub(super) async fn new_in(
        &self,
        view: &View,
        column: &Field,
        rows: &RowIds,
    ) -> Result<RowIds> {
        let column = std::slice::from_ref(column);
        Ok(self.new_in_each(view, column, rows).await?.swap_remove(0))
    }

    /// For each of `columns`, those of `rows` in which its value is not the one that `view` has.
    pub(super) async fn new_in_each(
        &self,
        view: &View,
        columns: &[Field],
        rows: &RowIds,
    ) -> Result<Vec<RowIds>> {
        if rows.is_empty() || columns.is_empty() {
            return Ok(vec![RowIds::default(); columns.len()]);
        }
        let old = view.cells(columns, rows).await?;
        let new = self.read(view.plan(), columns, rows)?;
        differences(old, new, columns.len(), rows.len()).await
    }

    /// `columns` for `rows` of one group, as an executor takes them.
    pub(super) fn cells(&self, plan: &Plan, columns: &[Field], rows: Routed) -> Result<Cells> {
        let first = plan.groups[rows.group].require_row_range()?.first;
        let sorted = self.sorted.clone();
        let columns = columns.to_vec();
        let positions = rows.positions.clone();
        Ok(Cells::new(rows, move || values_at(&sorted, columns.clone(), first, positions.clone())))
    }
}

fn values_at(sorted: &Sorted, columns: Vec<Field>, first: i64, positions: RoaringBitmap) -> Values {
    let row_id = |position: Option<u32>| first + i64::from(position.unwrap_or(0));
    let span = row_id(positions.min())..row_id(positions.max()) + 1;
    Box::new(sorted.range(span).map(move |batch| {
        let batch = batch?;
        let row_ids = last_numbers(&batch);
        let wanted = select(&batch, &columns)?;
        let position = |row: usize| u32::try_from(row_ids[row] - first).unwrap_or(u32::MAX);
        if positions.range_cardinality(position(0)..=position(row_ids.len() - 1))
            == row_ids.len() as u64
        {
            return Ok(wanted);
        }
        rows_where(
            &wanted,
            &BooleanBuffer::collect_bool(row_ids.len(), |row| positions.contains(position(row))),
        )
    }))
}
