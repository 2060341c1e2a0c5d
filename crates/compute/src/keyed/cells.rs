//! The engines that merge a key's rows column by column: `partial-update` and `aggregation`.

use std::cmp::Ordering;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int8Array, RecordBatch, UInt64Array};
use arrow::compute::take;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::keyed::{ColumnRule, Engine, Keyed, RowKind, SequenceGroup, compare_keys};
use rowsmith_domain::schema::find_column;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use super::column::{Cell, Column};
use super::{kinds, name_of_row};

/// The rule for `_ROW_ID`, which the table's options know nothing of.
static LATEST: ColumnRule = ColumnRule { name: String::new(), group: None, aggregate: None };

/// What a merge knows of a key's rows so far, besides their merged values.
#[derive(Default)]
pub(super) struct Progress {
    /// By column, whether `first_value` or `first_non_null_value` has found its value.
    has_first: Vec<bool>,
    /// Whether one of the rows was no retraction.
    has_insert: bool,
}

/// The rows of one key, as one.
pub(super) struct Merged {
    cells: Vec<Cell>,
    last_row: usize,
    kind: i8,
    pub(super) progress: Progress,
}

/// A sequence group among the columns of a batch.
struct Group {
    /// The indexes of the columns that order it.
    ordering: Vec<usize>,
    removes_on_delete: bool,
}

/// Merges rows of one batch.
pub(super) struct Merger<'a> {
    keyed: &'a Keyed,
    batch: &'a RecordBatch,
    columns: Vec<Column<'a>>,
    groups: Vec<Group>,
    kinds: &'a [i8],
    aggregates: bool,
    removes_on_delete: bool,
}

impl<'a> Merger<'a> {
    /// For a `batch` that starts with `columns`.
    pub(super) fn new(keyed: &'a Keyed, columns: &[Field], batch: &'a RecordBatch) -> Result<Self> {
        let Engine::ByColumn { rules, groups, aggregates, removes_on_delete } = &keyed.engine
        else {
            return Err(Error::internal("this engine merges whole rows"));
        };
        let group = |group: &SequenceGroup| {
            let ordering = group.ordering.iter().map(|column| find_column(columns, &column.name));
            let ordering = ordering.collect::<Result<_>>()?;
            Ok(Group { ordering, removes_on_delete: group.removes_on_delete })
        };
        let column = |(column, values): (&Field, &'a ArrayRef)| {
            Column::new(column.kind(), values, rules.get(&column.id).unwrap_or(&LATEST))
        };
        Ok(Self {
            keyed,
            batch,
            columns: columns.iter().zip(batch.columns()).map(column).collect::<Result<_>>()?,
            groups: groups.iter().map(group).collect::<Result<_>>()?,
            kinds: kinds(batch),
            aggregates: *aggregates,
            removes_on_delete: *removes_on_delete,
        })
    }

    /// Merges all the `rows` of one key. As in Java, only a lookup merges a key's only row.
    pub(super) fn key(&self, rows: Range<usize>) -> Result<Merged> {
        let mut merged = self.row(rows.start, Progress::default());
        if rows.len() == 1 && !self.keyed.merges_lone_rows {
            return Ok(merged);
        }
        // Under `partial-update`, a retraction that comes first supplies the values to start from.
        if self.aggregates || !RowKind::retracts(merged.kind) {
            merged.cells.fill(Cell::Null);
        }
        merged.progress.has_first = vec![false; self.columns.len()];
        self.extended(merged, rows)
    }

    /// Merges the whole batch, whose first row is what a merge had made when it was cut short.
    pub(super) fn resume(&self, progress: Progress) -> Result<Merged> {
        self.extended(self.row(0, progress), 1..self.batch.num_rows())
    }

    /// The columns of a batch with a row for each of `keys`.
    pub(super) fn assemble(&self, keys: &[Merged]) -> Result<Vec<ArrayRef>> {
        let mut arrays = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            arrays.push(column.assemble(keys.iter().map(|key| &key.cells[index]))?);
        }
        let last_rows = UInt64Array::from_iter_values(keys.iter().map(|key| key.last_row as u64));
        let sequences = take(self.batch.column(self.columns.len()), &last_rows, None);
        arrays.push(sequences.map_err(Error::internal_from)?);
        arrays.push(Arc::new(Int8Array::from_iter_values(keys.iter().map(|key| key.kind))));
        Ok(arrays)
    }

    fn row(&self, row: usize, progress: Progress) -> Merged {
        Merged { cells: self.cells_of(row), last_row: row, kind: self.kinds[row], progress }
    }

    fn cells_of(&self, row: usize) -> Vec<Cell> {
        self.columns.iter().map(|column| column.at(row)).collect()
    }

    fn extended(&self, mut merged: Merged, rows: Range<usize>) -> Result<Merged> {
        for row in rows {
            if let Err(error) = self.add(&mut merged, row) {
                return Err(error.within(name_of_row(self.keyed, self.batch, row)?));
            }
        }
        Ok(merged)
    }

    fn add(&self, merged: &mut Merged, row: usize) -> Result<()> {
        let retracts = RowKind::retracts(self.kinds[row]);
        let is_ignored = retracts && !self.aggregates && self.keyed.ignores_deletes;
        let standings = self.groups.iter().map(|group| self.standing(group, &merged.cells, row));
        let standings = standings.collect::<Result<Vec<_>>>()?;
        let removes = !is_ignored && self.removes(row, &standings);
        if removes {
            merged.cells = self.cells_of(row);
        } else if !is_ignored {
            self.absorb(merged, row, &standings)?;
        }
        merged.last_row = row;
        merged.progress.has_insert |= !retracts;
        let is_present = !removes && (self.aggregates || merged.progress.has_insert);
        merged.kind = if is_present { RowKind::Insert } else { RowKind::Delete } as i8;
        Ok(())
    }

    /// Whether `row` removes its key.
    fn removes(&self, row: usize, standings: &[Option<Ordering>]) -> bool {
        let removes = |(group, standing): (&Group, &Option<Ordering>)| {
            group.removes_on_delete && standing.is_some_and(Ordering::is_ge)
        };
        self.kinds[row] == RowKind::Delete as i8
            && (self.removes_on_delete || self.groups.iter().zip(standings).any(removes))
    }

    fn absorb(
        &self,
        merged: &mut Merged,
        row: usize,
        standings: &[Option<Ordering>],
    ) -> Result<()> {
        let retracts = RowKind::retracts(self.kinds[row]);
        for (index, column) in self.columns.iter().enumerate() {
            let group = column.rule.group;
            let is_late = match group.map(|group| standings[group]) {
                Some(Some(standing)) => standing.is_lt(),
                Some(None) => continue,
                None if retracts && !self.aggregates => continue,
                None => false,
            };
            let orders = group.is_some_and(|group| self.groups[group].ordering.contains(&index));
            let has_first = &mut merged.progress.has_first[index];
            let old = mem::replace(&mut merged.cells[index], Cell::Null);
            let new = column.at(row);
            merged.cells[index] = match (&column.rule.aggregate, group) {
                (Some(aggregate), _) if retracts => column.retract(aggregate, old, &new)?,
                (Some(aggregate), _) if is_late && aggregate.puts_late_values_first() => {
                    column.combine(&aggregate.function, new, old, has_first)?
                }
                (Some(aggregate), _) => column.combine(&aggregate.function, old, new, has_first)?,
                (None, Some(_)) if is_late => old,
                (None, Some(_)) if retracts && !orders => Cell::Null,
                (None, None) if new == Cell::Null => old,
                (None, _) => new,
            };
        }
        Ok(())
    }

    /// How `row` compares with what is merged so far in a sequence group, if it has a say in it.
    fn standing(&self, group: &Group, cells: &[Cell], row: usize) -> Result<Option<Ordering>> {
        let mut given = Vec::new();
        let mut merged = Vec::new();
        for index in &group.ordering {
            let column = &self.columns[*index];
            given.push(column.value(&column.at(row))?);
            merged.push(column.value(&cells[*index])?);
        }
        Ok(given.iter().any(|value| *value != Datum::Null).then(|| compare_keys(&given, &merged)))
    }
}
