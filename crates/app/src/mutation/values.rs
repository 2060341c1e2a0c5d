//! New values for existing rows, put in row id order within the memory limit.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use futures::{StreamExt, stream};
use roaring::RoaringBitmap;
use rowsmith_compute::sort::{Sorted, Sorter};
use rowsmith_compute::spill::Room;
use rowsmith_compute::{last_numbers, rows_where, select};
use rowsmith_domain::plan::{Plan, Routed};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, Cells, Values};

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
        for column in sets.iter().flatten() {
            let lane =
                lanes.entry(sets.iter().map(|set| set.contains(column)).collect()).or_default();
            lane.extend((!lane.contains(column)).then(|| column.clone()));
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
    pub(crate) fn read(
        &self,
        plan: &Plan,
        columns: &[Field],
        rows: Vec<Routed>,
    ) -> Result<Batches> {
        let cells = rows.into_iter().map(|rows| self.cells(plan, columns, rows));
        let cells = cells.collect::<Result<Vec<_>>>()?;
        Ok(stream::iter(cells.into_iter().flat_map(|cells| cells.values())).boxed())
    }

    /// The same for one group, as an executor takes it.
    pub(crate) fn cells(&self, plan: &Plan, columns: &[Field], rows: Routed) -> Result<Cells> {
        let first = plan.groups[rows.group].require_row_range()?.first;
        let (sorted, columns, positions) =
            (self.sorted.clone(), columns.to_vec(), rows.positions.clone());
        Ok(Cells::new(rows, move || values_at(&sorted, columns.clone(), first, positions.clone())))
    }
}

fn values_at(sorted: &Sorted, columns: Vec<Field>, first: i64, positions: RoaringBitmap) -> Values {
    let row_id = |position: Option<u32>| first + i64::from(position.unwrap_or(0));
    let span = row_id(positions.min())..row_id(positions.max()) + 1;
    Box::new(sorted.range(span).map(move |batch| {
        let batch = batch?;
        let (row_ids, wanted) = (last_numbers(&batch), select(&batch, &columns)?);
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
