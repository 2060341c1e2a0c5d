//! Describes an upsert.

use rowsmith_app::{Operation, Upsert};
use rowsmith_input::Purpose;

use crate::{Expr, Rows, col};

/// The columns by which an upsert finds a row, and how it reads its changes. A list of names
/// converts to one.
///
/// ```
/// use rowsmith::{UpsertKey, col};
///
/// let feed = UpsertKey::from(["id"]).latest_by(["seq"]).delete_when(col("op").equals("D"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct UpsertKey(Upsert);

impl UpsertKey {
    /// The table's primary key.
    pub fn primary() -> Self {
        Self(Upsert::default())
    }

    /// Sets just these columns of a row that is found. A new row still gets all.
    pub fn updating(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Upsert { updated: Some(names(columns)), ..self.0 })
    }

    /// Of several changes of one key, takes the one with the greatest values in these columns. If
    /// the table has them, a change that is older than its row does nothing. If not, they are not
    /// stored.
    pub fn latest_by(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(Upsert { latest_by: names(columns), ..self.0 })
    }

    /// Deletes the key of a change that meets `condition`. Its names are the source's columns,
    /// which the table need not have.
    pub fn delete_when(self, condition: Expr) -> Self {
        Self(Upsert { delete_when: Some(condition), ..self.0 })
    }

    /// Looks for each key in all partitions, and moves a row that gets another partition.
    pub fn across_partitions(self) -> Self {
        Self(Upsert { across_partitions: true, ..self.0 })
    }

    /// Adds the source's columns that the table lacks, as nullable ones.
    pub fn add_columns(self) -> Self {
        Self(Upsert { adds_columns: true, ..self.0 })
    }

    /// What files are read for. Like a merge's source, a feed has columns of its own, and a change
    /// that deletes has few values.
    pub(crate) fn purpose(&self) -> Purpose {
        match &self.0 {
            Upsert { delete_when: Some(_), .. } => Purpose::Merge(Vec::new()),
            request if request.adds_columns || !request.latest_by.is_empty() => {
                Purpose::WiderUpsert
            }
            _ => Purpose::Upsert,
        }
    }

    /// Tells the files of `rows` which of their columns count, besides the table's.
    pub(crate) fn steering(&self, mut rows: Rows) -> Rows {
        let used = self.0.latest_by.iter().map(col).chain(self.0.delete_when.clone());
        if self.0.delete_when.is_some() {
            let needed = used.clone().chain(self.0.keys.iter().map(col)).collect();
            rows.files = rows.files.map(|files| Box::new(files.with_deletes_by(needed)));
        }
        if !self.0.adds_columns {
            rows.files = rows.files.map(|files| Box::new(files.steered_by(used.collect())));
        }
        rows
    }

    pub(crate) fn operation(self, rows: Rows) -> Operation {
        Operation::Upsert(rows.into_input(), self.0)
    }
}

impl<I: IntoIterator<Item: Into<String>>> From<I> for UpsertKey {
    fn from(columns: I) -> Self {
        Self(Upsert { keys: names(columns), ..Upsert::default() })
    }
}

pub(crate) fn names(columns: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    columns.into_iter().map(Into::into).collect()
}
