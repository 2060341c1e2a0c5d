//! Describes an upsert.

use rowsmith_app::Operation;

use crate::Rows;

/// The columns by which an upsert finds a row. A list of names converts to one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct UpsertKey {
    columns: Vec<String>,
    updated: Option<Vec<String>>,
}

impl UpsertKey {
    /// The table's primary key.
    pub fn primary() -> Self {
        Self { columns: Vec::new(), updated: None }
    }

    /// Sets just these columns of a row that is found. A new row still gets all.
    pub fn updating(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { updated: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    pub(crate) fn operation(self, rows: Rows) -> Operation {
        Operation::Upsert(rows.into_input(), self.columns, self.updated)
    }
}

impl<I: IntoIterator<Item: Into<String>>> From<I> for UpsertKey {
    fn from(columns: I) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), updated: None }
    }
}
