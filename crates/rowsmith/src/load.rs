//! A write that creates its table if need be.

use futures::future::BoxFuture;

use crate::{Field, Outcome, Overwrite, Result, Rows, Rowsmith, TableDefinition};

/// A write to a table that may be missing. Await it to run it.
///
/// A new table gets its columns from the rows. It has row tracking, data evolution and deletion
/// vectors on, unless it has buckets or an option says otherwise.
/// If the write fails, no table is created, except in a REST catalog, which must give the table a
/// directory before any row is written.
#[must_use = "a write does nothing until it is awaited"]
pub struct Load {
    session: Rowsmith,
    table: String,
    rows: Rows,
    definition: TableDefinition,
    overwrite: Option<Overwrite>,
}

impl Load {
    pub(crate) fn new(session: Rowsmith, table: &str, rows: Rows) -> Self {
        Self {
            session,
            table: table.to_owned(),
            rows,
            definition: TableDefinition::default(),
            overwrite: None,
        }
    }

    /// Gives a new table these columns, in place of those that the rows' types suggest.
    pub fn columns(mut self, columns: impl IntoIterator<Item = Field>) -> Self {
        self.definition.columns = columns.into_iter().collect();
        self
    }

    /// Partitions a new table. An existing table must be partitioned so already.
    pub fn partition_by(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { definition: self.definition.partition_by(columns), ..self }
    }

    /// Gives a new table a primary key. An existing table must have this one.
    pub fn primary_key(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { definition: self.definition.primary_key(columns), ..self }
    }

    /// Stores an option in a new table. On an existing table it holds for this write alone,
    /// as does `branch`, and one that says how to reach a store.
    pub fn option(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        match key.into() {
            key if key == "branch" || crate::is_connection_option(&key) => {
                Self { session: self.session.with_option(key, value), ..self }
            }
            key => Self { definition: self.definition.option(key, value), ..self },
        }
    }

    /// Replaces rows instead of adding to them.
    pub fn overwrite(self, what: Overwrite) -> Self {
        Self { overwrite: Some(what), ..self }
    }
}

impl IntoFuture for Load {
    type Output = Result<Outcome>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let handle = self.session.handle(&self.table).await?;
            let input = self.rows.into_input();
            rowsmith_app::load(&handle, input, self.overwrite, Some(self.definition)).await
        })
    }
}
