//! A write that creates its table if need be.

use futures::future::BoxFuture;
use rowsmith_domain::snapshot::MESSAGE;
use rowsmith_input::Purpose;

use crate::files;
use crate::{Field, Outcome, Overwrite, Result, Rows, Rowsmith, TableDefinition};

/// A write to a table that may be missing. Await it to run it.
///
/// A new table gets its columns from the rows. It has row tracking, data evolution and deletion
/// vectors on, unless it has buckets or an option says otherwise.
/// If the write fails, no table is created, except in a REST catalog, which must give the table a
/// directory before any row is written.
///
/// ```no_run
/// # async fn example() -> rowsmith::Result<()> {
/// let files = rowsmith::Files::new(["flights/*.csv.gz"]).null("NA");
/// rowsmith::write("wh/db.db/flights", files).partition_by(["month"]).add_columns().await?;
/// # Ok(())
/// # }
/// ```
#[must_use = "a write does nothing until it is awaited"]
pub struct Load {
    session: Rowsmith,
    table: String,
    rows: Rows,
    definition: TableDefinition,
    overwrite: Option<Overwrite>,
    adds_columns: bool,
}

impl Load {
    pub(crate) fn new(session: Rowsmith, table: &str, rows: Rows) -> Self {
        Self {
            session,
            table: table.to_owned(),
            rows,
            definition: TableDefinition::default(),
            overwrite: None,
            adds_columns: false,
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
    /// as do `branch`, `rowsmith.message`, and one that says how to reach a store.
    pub fn option(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        match key.into() {
            key if key == "branch" || key == MESSAGE || crate::is_connection_option(&key) => {
                Self { session: self.session.with_option(key, value), ..self }
            }
            key => Self { definition: self.definition.option(key, value), ..self },
        }
    }

    /// Replaces rows instead of adding to them.
    pub fn overwrite(self, what: Overwrite) -> Self {
        Self { overwrite: Some(what), ..self }
    }

    /// Gives an existing table the columns that only the rows have, as nullable ones.
    pub fn add_columns(self) -> Self {
        Self { adds_columns: true, ..self }
    }

    /// Runs it, and also returns the columns that were given or inferred from files for a new
    /// table. After a dry run there is no table to ask.
    #[doc(hidden)]
    pub async fn with_new_columns(self) -> Result<(Outcome, Vec<Field>)> {
        let session = self.session.clone();
        let table = self.table.clone();
        let (outcome, columns) = Box::pin(self.run()).await?;
        if outcome.created {
            session.note_new_folder(&table);
        }
        Ok((outcome, columns))
    }

    async fn run(self) -> Result<(Outcome, Vec<Field>)> {
        let Self { session, table, mut rows, mut definition, overwrite, adds_columns } = self;
        let handle = session.handle(&table).await?;
        let load = |rows: Rows, definition| {
            rowsmith_app::load(
                &handle,
                rows.into_input(),
                overwrite,
                Some(definition),
                adds_columns,
            )
        };
        let is_new = rows.files.is_some() && handle.find_schema().await?.is_none();
        let Some(files) = rows.files.take_if(|_| is_new) else {
            let columns = definition.columns.clone();
            let purpose = if adds_columns { Purpose::WiderAppend } else { Purpose::Append };
            let outcome = rows.feed(&handle, purpose, |rows| load(rows, definition)).await?;
            return Ok((outcome, columns));
        };
        let purpose = if definition.columns.is_empty() { Purpose::Create } else { Purpose::Append };
        let input = files::open(&handle, *files, purpose, definition.columns).await?;
        let columns = input.columns().to_vec();
        definition.columns = columns.clone();
        Ok((files::feed_from(input, |rows| load(rows, definition)).await?, columns))
    }
}

impl IntoFuture for Load {
    type Output = Result<Outcome>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { Ok(self.with_new_columns().await?.0) })
    }
}
