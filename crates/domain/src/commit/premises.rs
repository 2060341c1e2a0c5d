//! What an operation took for granted about the rows, besides the cells that it wrote.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::expr::Predicate;
use crate::ids::FieldId;
use crate::rows::RowIds;
use crate::types::Field;

/// Facts of the baseline that must still hold when a change commits.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Premises {
    /// Cells that it read, or set to the values they had. In a live row they must keep them.
    pub cells: Vec<ReadCells>,
    /// Rows that must not have been deleted: their keys would then have been inserted.
    pub live: RowIds,
    /// The key that its new rows must not share with a row added meanwhile.
    pub new_key: Vec<KeyColumn>,
    /// Whether its rows follow from those that its bucket of a primary-key table had.
    pub reads_bucket: bool,
    /// Whether rows that it deletes live on among its new rows.
    pub reinserts: bool,
}

/// Some columns of some rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ReadCells {
    /// The columns, with the names they had.
    pub columns: Vec<(FieldId, String)>,
    /// The rows.
    pub rows: RowIds,
    /// Whether they were only searched for keys. Then a row may move without harm, since new rows
    /// are checked against [`Premises::new_key`].
    pub are_keys: bool,
    /// If they only decided which rows match a condition, they may change as long as the same rows
    /// match. A message for another process cannot say so.
    #[serde(skip)]
    condition: Option<Condition>,
}

#[derive(Debug, Clone)]
struct Condition(Arc<Predicate>);

/// A condition may hold a NaN, which would not even equal itself.
impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Condition {}

impl ReadCells {
    pub(super) fn condition(&self) -> Option<&Predicate> {
        self.condition.as_ref().map(|condition| &*condition.0)
    }
}

/// One column of a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyColumn {
    /// The column.
    pub id: FieldId,
    /// Whether a null equals a null.
    pub nulls_match: bool,
}

impl Premises {
    /// Notes that `columns` of `rows` were read.
    pub fn read(&mut self, columns: &[Field], rows: &RowIds) {
        self.note(columns, rows, false, None);
    }

    /// Notes that `columns` of `rows` were searched for keys.
    pub fn searched(&mut self, columns: &[Field], rows: &RowIds) {
        self.note(columns, rows, true, None);
    }

    /// Notes that `rows` were tested for `condition`.
    #[doc(hidden)]
    pub fn tested(&mut self, condition: &Predicate, rows: &RowIds) {
        self.note(&condition.columns(), rows, false, Some(Condition(Arc::new(condition.clone()))));
    }

    /// Leaves just what JSON keeps, so that a message means the same in every process.
    #[doc(hidden)]
    pub fn forget_conditions(&mut self) {
        for cells in std::mem::take(&mut self.cells) {
            self.add(ReadCells { condition: None, ..cells });
        }
    }

    /// Takes in what another share of the same operation took for granted.
    pub fn absorb(&mut self, other: Self) {
        other.cells.into_iter().for_each(|cells| self.add(cells));
        self.live |= &other.live;
        self.new_key =
            std::cmp::max_by_key(std::mem::take(&mut self.new_key), other.new_key, Vec::len);
        self.reads_bucket |= other.reads_bucket;
        self.reinserts |= other.reinserts;
    }

    /// The rows that must stay under their ids, or a later change to them would go unseen.
    pub(super) fn pinned_rows(&self) -> RowIds {
        let mut rows = self.live.clone();
        self.cells.iter().filter(|cells| !cells.are_keys).for_each(|cells| rows |= &cells.rows);
        rows
    }

    fn note(
        &mut self,
        columns: &[Field],
        rows: &RowIds,
        are_keys: bool,
        condition: Option<Condition>,
    ) {
        let stored = columns.iter().filter(|column| !column.is_row_id());
        let columns = stored.map(|column| (column.id, column.name.clone())).collect();
        self.add(ReadCells { columns, rows: rows.clone(), are_keys, condition });
    }

    fn add(&mut self, new: ReadCells) {
        let is_alike = |cells: &&mut ReadCells| {
            cells.columns == new.columns
                && cells.are_keys == new.are_keys
                && cells.condition == new.condition
        };
        match self.cells.iter_mut().find(is_alike) {
            _ if new.columns.is_empty() || new.rows.is_empty() => {}
            Some(cells) => cells.rows |= &new.rows,
            None => self.cells.push(new),
        }
    }
}
