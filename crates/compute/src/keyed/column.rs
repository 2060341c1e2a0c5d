//! Applies an aggregate function to the values of one column. Agrees with Java's `FieldAggregator`
//! implementations.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::interleave;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::keyed::{Aggregate, ColumnRule, Function, compare_keys};
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::{Error, Result};

use super::collections::Collections;
use super::{arithmetic, bitmaps, sketches};
use crate::datums::{array_of, datum_at};

/// One column's merged value so far.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Cell {
    Null,
    /// That of this row, which is not null.
    Row(usize),
    /// A single value, which is not null.
    Computed(Datum),
    /// An array or map of these items of the column's [`Collections`].
    Items(Vec<usize>),
}

/// One column of a batch.
pub(super) struct Column<'a> {
    kind: TypeKind,
    values: &'a ArrayRef,
    pub(super) rule: &'a ColumnRule,
    /// The same values, if its function merges arrays or maps.
    collections: Option<Collections<'a>>,
}

impl<'a> Column<'a> {
    pub(super) fn new(kind: &TypeKind, values: &'a ArrayRef, rule: &'a ColumnRule) -> Result<Self> {
        let collections = match &rule.aggregate {
            Some(Aggregate { function: Function::Collection(function), .. }) => {
                Some(Collections::new(function, values)?)
            }
            _ => None,
        };
        Ok(Self { kind: kind.clone(), values, rule, collections })
    }

    pub(super) fn at(&self, row: usize) -> Cell {
        if self.values.is_null(row) { Cell::Null } else { Cell::Row(row) }
    }

    pub(super) fn value(&self, cell: &Cell) -> Result<Datum> {
        match cell {
            Cell::Null => Ok(Datum::Null),
            Cell::Row(row) => datum_at(self.values, *row),
            Cell::Computed(value) => Ok(value.clone()),
            Cell::Items(_) => Err(Error::internal("a collection has no single-value form")),
        }
    }

    /// What `function` makes of `old` and then `new`. `has_first` notes that a function that wants
    /// the first value has found it.
    pub(super) fn combine(
        &self,
        function: &Function,
        old: Cell,
        new: Cell,
        has_first: &mut bool,
    ) -> Result<Cell> {
        let takes_new = match function {
            Function::Refused(refusal) => return Err(refusal.clone()),
            Function::Collection(_) => return self.named(self.collections()?.combine(old, new)),
            Function::Listagg { delimiter, distinct } => {
                return self.join(old, new, delimiter, *distinct);
            }
            Function::FirstNonNullValue if new == Cell::Null => false,
            Function::FirstValue | Function::FirstNonNullValue => {
                !std::mem::replace(has_first, true)
            }
            Function::LastValue => true,
            _ if old == Cell::Null || new == Cell::Null => old == Cell::Null,
            Function::LastNonNullValue => true,
            Function::Min | Function::BoolAnd => {
                compare_keys(&[self.value(&new)?], &[self.value(&old)?]).is_lt()
            }
            Function::Max | Function::BoolOr => {
                compare_keys(&[self.value(&new)?], &[self.value(&old)?]).is_gt()
            }
            Function::Sum => return self.add(&old, &new, 1),
            Function::Product => return self.calculate(arithmetic::multiply, &old, &new),
            Function::Rbm32 => return self.unite(bitmaps::union_32, &old, &new),
            Function::Rbm64 => return self.unite(bitmaps::union_64, &old, &new),
            Function::HllSketch => return self.unite(sketches::union_hll, &old, &new),
            Function::ThetaSketch => return self.unite(sketches::union_theta, &old, &new),
        };
        Ok(if takes_new { new } else { old })
    }

    /// What is left of `old` when `taken` is taken back.
    pub(super) fn retract(&self, aggregate: &Aggregate, old: Cell, taken: &Cell) -> Result<Cell> {
        match &aggregate.function {
            _ if aggregate.ignores_retractions => Ok(old),
            _ if !aggregate.takes_retractions() => Err(Error::invalid(format!(
                "the aggregate function of `{}` cannot take a row back",
                self.rule.name
            ))),
            Function::LastValue => Ok(Cell::Null),
            _ if *taken == Cell::Null => Ok(old),
            Function::Sum => self.add(&old, taken, -1),
            _ if old == Cell::Null => Ok(old),
            Function::Product => self.calculate(arithmetic::divide, &old, taken),
            Function::Collection(_) => self.named(self.collections()?.retract(old, taken.clone())),
            _ => Ok(Cell::Null),
        }
    }

    /// An array with the values of `cells`.
    pub(super) fn assemble<'c>(&self, cells: impl Iterator<Item = &'c Cell>) -> Result<ArrayRef> {
        let mut computed = Vec::new();
        let mut collected = Vec::new();
        let pick = |cell: &'c Cell| match cell {
            Cell::Row(row) => (0, *row),
            Cell::Null => (1, 0),
            Cell::Computed(value) => {
                computed.push(value.clone());
                (2, computed.len() - 1)
            }
            Cell::Items(items) => {
                collected.push(&items[..]);
                (2, collected.len() - 1)
            }
        };
        let picks = Vec::from_iter(cells.map(pick));
        let null = new_null_array(self.values.data_type(), 1);
        let made = if !collected.is_empty() {
            self.collections()?.build(&collected)?
        } else if !computed.is_empty() {
            self.named(array_of(self.values.data_type(), &computed))?
        } else {
            Arc::clone(&null)
        };
        interleave(&[self.values, &null, &made], &picks).map_err(Error::internal_from)
    }

    fn collections(&self) -> Result<&Collections<'a>> {
        self.collections.as_ref().ok_or_else(|| Error::internal("the column holds no collections"))
    }

    fn named<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.within(format!("merging `{}`", self.rule.name)))
    }

    fn add(&self, old: &Cell, new: &Cell, sign: i8) -> Result<Cell> {
        let sum = arithmetic::add(&self.kind, &self.value(old)?, &self.value(new)?, sign);
        sum.map(computed).ok_or_else(|| {
            Error::invalid(format!("the sum of `{}` is out of its type's range", self.rule.name))
        })
    }

    fn calculate(
        &self,
        operation: fn(&TypeKind, &Datum, &Datum) -> Result<Datum>,
        old: &Cell,
        new: &Cell,
    ) -> Result<Cell> {
        self.named(operation(&self.kind, &self.value(old)?, &self.value(new)?)).map(computed)
    }

    fn unite(
        &self,
        union: fn(&[u8], &[u8]) -> Result<Vec<u8>>,
        old: &Cell,
        new: &Cell,
    ) -> Result<Cell> {
        let (Datum::Bytes(old), Datum::Bytes(new)) = (self.value(old)?, self.value(new)?) else {
            return Err(Error::internal("a bitmap or sketch is not held as bytes"));
        };
        Ok(Cell::Computed(Datum::Bytes(self.named(union(&old, &new))?)))
    }

    /// `listagg`, to which blank text counts as none.
    fn join(&self, old: Cell, new: Cell, delimiter: &str, distinct: bool) -> Result<Cell> {
        let text = |cell: &Cell| match self.value(cell)? {
            Datum::Text(text) if !text.trim().is_empty() => Ok::<_, Error>(Some(text)),
            _ => Ok(None),
        };
        let Some(added) = text(&new)? else { return Ok(old) };
        let Some(list) = text(&old)? else { return Ok(new) };
        let mut parts = vec![list.as_str()];
        if distinct {
            let separator = if delimiter.is_empty() { " " } else { delimiter };
            let mut seen: HashSet<&str> = list.split(separator).collect();
            let words = added.split(separator);
            parts.extend(words.filter(|word| !word.trim().is_empty() && seen.insert(word)));
        } else {
            parts.push(&added);
        }
        Ok(Cell::Computed(Datum::Text(parts.join(delimiter))))
    }
}

fn computed(value: Datum) -> Cell {
    if value == Datum::Null { Cell::Null } else { Cell::Computed(value) }
}
