//! The engines that merge a key's rows column by column: `partial-update` and `aggregation`.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int8Array, RecordBatch, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::DataType;
use rowsmith_domain::datum::{Datum, narrow};
use rowsmith_domain::keyed::{
    Aggregate, ColumnRule, Engine, Function, Keyed, RowKind, compare_keys,
};
use rowsmith_domain::schema::find_column;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, ErrorKind, Result};

use super::kinds;
use crate::batch_of;
use crate::datums::{array_of, datum_at};

/// The rule for `_ROW_ID`, which the table's options know nothing of.
static LATEST: ColumnRule = ColumnRule { name: String::new(), group: None, aggregate: None };

/// One column's merged value so far.
#[derive(Debug, Clone, PartialEq)]
enum Cell {
    /// Null, because no row has given a value yet.
    Unset,
    Null,
    /// That of this row, which is not null.
    Row(usize),
    Computed(Datum),
}

struct Column<'a> {
    values: &'a ArrayRef,
    rule: &'a ColumnRule,
}

struct Merger<'a> {
    columns: Vec<Column<'a>>,
    /// The indexes of the columns that order each sequence group.
    groups: Vec<Vec<usize>>,
    kinds: &'a [i8],
    keyed: &'a Keyed,
    aggregates: bool,
    removes_on_delete: bool,
}

/// One row for each of the `keys` of `batch`, which starts with `columns`.
pub(super) fn merge(
    keyed: &Keyed,
    columns: &[Field],
    batch: &RecordBatch,
    keys: &[Range<usize>],
) -> Result<RecordBatch> {
    let Engine::ByColumn { rules, groups, aggregates, removes_on_delete } = &keyed.engine else {
        return Err(Error::internal("this engine merges whole rows"));
    };
    let indexes = |group: &Vec<Field>| {
        group.iter().map(|column| find_column(columns, &column.name)).collect()
    };
    let merger = Merger {
        columns: columns
            .iter()
            .zip(batch.columns())
            .map(|(column, values)| Column {
                values,
                rule: rules.get(&column.id).unwrap_or(&LATEST),
            })
            .collect(),
        groups: groups.iter().map(indexes).collect::<Result<_>>()?,
        kinds: kinds(batch),
        keyed,
        aggregates: *aggregates,
        removes_on_delete: *removes_on_delete,
    };
    let merged = keys.iter().map(|rows| merger.key(rows.clone())).collect::<Result<Vec<_>>>()?;
    let column =
        |index: usize| assemble(batch.column(index), merged.iter().map(|(cells, _)| &cells[index]));
    let mut arrays = (0..columns.len()).map(column).collect::<Result<Vec<_>>>()?;
    arrays.push(assemble(
        batch.column(columns.len()),
        Vec::from_iter(keys.iter().map(|rows| Cell::Row(rows.end - 1))).iter(),
    )?);
    arrays.push(Arc::new(Int8Array::from_iter_values(merged.iter().map(|(_, kind)| *kind))));
    batch_of(batch.schema_ref(), arrays, keys.len()).map_err(|error| {
        error.restated(ErrorKind::InvalidInput, error.reason()).within("merging the rows of a key")
    })
}

fn assemble<'a>(values: &ArrayRef, cells: impl Iterator<Item = &'a Cell>) -> Result<ArrayRef> {
    let mut computed = Vec::new();
    let pick = |cell: &Cell| match cell {
        Cell::Row(row) => (0, *row),
        Cell::Unset | Cell::Null => (1, 0),
        Cell::Computed(value) => {
            computed.push(value.clone());
            (2, computed.len() - 1)
        }
    };
    let (picks, null) = (Vec::from_iter(cells.map(pick)), new_null_array(values.data_type(), 1));
    let computed = if computed.is_empty() {
        Arc::clone(&null)
    } else {
        array_of(values.data_type(), &computed)?
    };
    interleave(&[values, &null, &computed], &picks).map_err(Error::internal_from)
}

impl Merger<'_> {
    /// The merged cells of one key's `rows`, and the kind of the result.
    fn key(&self, rows: Range<usize>) -> Result<(Vec<Cell>, i8)> {
        let whole = |row: usize| Vec::from_iter(self.columns.iter().map(|column| column.at(row)));
        if rows.len() == 1 {
            return Ok((whole(rows.start), self.kinds[rows.start]));
        }
        let (mut cells, mut is_present) = (vec![Cell::Unset; self.columns.len()], self.aggregates);
        for row in rows.clone() {
            let (kind, retracts) = (self.kinds[row], RowKind::retracts(self.kinds[row]));
            let removes =
                self.removes_on_delete && self.groups.is_empty() && kind == RowKind::Delete as i8;
            // A retraction that comes first supplies the columns that must not be null.
            if retracts && !self.aggregates && row == rows.start {
                cells = whole(row);
            }
            if retracts && !self.aggregates && self.keyed.ignores_deletes {
                continue;
            }
            if removes {
                (cells, is_present) = (whole(row), false);
            } else {
                self.absorb(&mut cells, row, retracts)?;
                is_present |= self.aggregates || !retracts;
            }
        }
        Ok((cells, if is_present { RowKind::Insert } else { RowKind::Delete } as i8))
    }

    fn absorb(&self, cells: &mut [Cell], row: usize, retracts: bool) -> Result<()> {
        let standing = self
            .groups
            .iter()
            .map(|group| self.standing(group, cells, row))
            .collect::<Result<Vec<_>>>()?;
        for (index, (column, cell)) in self.columns.iter().zip(cells).enumerate() {
            let (input, group) = (column.at(row), column.rule.group);
            let is_newer = match group.map(|group| standing[group]) {
                Some(None) => continue,
                None if retracts && !self.aggregates && column.rule.aggregate.is_some() => continue,
                order => order.flatten().is_none_or(Ordering::is_ge),
            };
            let orders = group.is_some_and(|group| self.groups[group].contains(&index));
            *cell = match (&column.rule.aggregate, group) {
                (Some(aggregate), _) if retracts => column.retract(aggregate, cell, &input)?,
                (Some(aggregate), _) if is_newer => {
                    column.combine(&aggregate.function, cell, &input)?
                }
                (Some(aggregate), _) => column.combine(&aggregate.function, &input, cell)?,
                (None, Some(_)) if !is_newer => continue,
                (None, Some(_)) if retracts && !orders => Cell::Null,
                (None, None) if input == Cell::Null || (retracts && !self.aggregates) => continue,
                (None, _) => input,
            };
        }
        Ok(())
    }

    /// How `row` compares with what is merged so far in a sequence group, if it has a say in it.
    fn standing(&self, group: &[usize], cells: &[Cell], row: usize) -> Result<Option<Ordering>> {
        let values = |cell: &dyn Fn(usize) -> Cell| {
            group
                .iter()
                .map(|index| self.columns[*index].value(&cell(*index)))
                .collect::<Result<Vec<_>>>()
        };
        let (given, merged) =
            (values(&|index| self.columns[index].at(row))?, values(&|index| cells[index].clone())?);
        Ok(given.iter().any(|value| *value != Datum::Null).then(|| compare_keys(&given, &merged)))
    }
}

impl Column<'_> {
    fn at(&self, row: usize) -> Cell {
        if self.values.is_null(row) { Cell::Null } else { Cell::Row(row) }
    }

    fn value(&self, cell: &Cell) -> Result<Datum> {
        match cell {
            Cell::Unset | Cell::Null => Ok(Datum::Null),
            Cell::Row(row) => datum_at(self.values, *row),
            Cell::Computed(value) => Ok(value.clone()),
        }
    }

    fn combine(&self, function: &Function, old: &Cell, new: &Cell) -> Result<Cell> {
        let is_null = |cell: &Cell| matches!(cell, Cell::Unset | Cell::Null);
        let takes_new = match function {
            Function::FirstValue => *old == Cell::Unset,
            Function::LastValue => true,
            Function::Listagg(delimiter) => return self.join(old, new, delimiter),
            _ if is_null(old) || is_null(new) => is_null(old),
            Function::FirstNonNullValue => false,
            Function::LastNonNullValue => true,
            Function::Sum => return self.add(&self.value(old)?, &self.value(new)?, 1),
            Function::Min | Function::BoolAnd => {
                compare_keys(&[self.value(new)?], &[self.value(old)?]).is_lt()
            }
            Function::Max | Function::BoolOr => {
                compare_keys(&[self.value(new)?], &[self.value(old)?]).is_gt()
            }
        };
        Ok(if takes_new { new } else { old }.clone())
    }

    fn retract(&self, aggregate: &Aggregate, old: &Cell, taken: &Cell) -> Result<Cell> {
        match (&aggregate.function, taken) {
            _ if aggregate.ignores_retractions => Ok(old.clone()),
            (Function::Sum | Function::LastNonNullValue, Cell::Null) => Ok(old.clone()),
            (Function::LastValue | Function::LastNonNullValue, _) => Ok(Cell::Null),
            (Function::Sum, _) => self.add(&self.value(old)?, &self.value(taken)?, -1),
            _ => Err(Error::invalid(format!(
                "the aggregate function of `{}` cannot take a row back",
                self.rule.name
            ))),
        }
    }

    /// `old + sign * new`, where a null `old` counts as zero.
    fn add(&self, old: &Datum, new: &Datum, sign: i8) -> Result<Cell> {
        let exact = || old.number().unwrap_or(0).checked_add(new.number()? * i128::from(sign));
        let sum = match (new, self.values.data_type()) {
            (Datum::Float(new), width) => {
                let sum =
                    if let Datum::Float(old) = old { *old } else { 0.0 } + new * f64::from(sign);
                Some(Datum::Float(if *width == DataType::Float32 {
                    narrow(sum).into()
                } else {
                    sum
                }))
            }
            // Java adds short decimals as `long`s, whatever their precision. Any other sum that
            // outgrows its precision becomes null.
            (_, DataType::Decimal128(digits, _)) => {
                let fits = |sum: &i128| match digits {
                    ..=18 => i64::try_from(*sum).is_ok(),
                    _ => sum.unsigned_abs() < 10_u128.pow((*digits).into()),
                };
                let sum = exact().filter(fits).map(Datum::Decimal);
                return Ok(sum.map_or(Cell::Null, Cell::Computed));
            }
            _ => exact().and_then(|sum| sum.try_into().ok()).map(Datum::Int),
        };
        sum.map(Cell::Computed).ok_or_else(|| {
            Error::invalid(format!("the sum of `{}` is out of its type's range", self.rule.name))
        })
    }

    /// Blank text counts as none.
    fn join(&self, old: &Cell, new: &Cell, delimiter: &str) -> Result<Cell> {
        let text = |cell| {
            Ok::<_, Error>(if let Datum::Text(text) = self.value(cell)? {
                Some(text).filter(|text| !text.trim().is_empty())
            } else {
                None
            })
        };
        Ok(match (text(old)?, text(new)?) {
            (_, None) => old.clone(),
            (None, _) => new.clone(),
            (Some(old), Some(new)) => Cell::Computed(Datum::Text(old + delimiter + &new)),
        })
    }
}
