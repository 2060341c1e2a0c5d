//! New rows: appending, overwriting, and creating a table for them.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema as ArrowSchema;
use futures::TryStreamExt;
use rowsmith_compute::conform::{Conformer, named_in};
use rowsmith_domain::commit::Overwrite;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::{Schema, TableDefinition};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Batches, RowWriter, Work, arrow_types};

use crate::commit::{commit_fresh, messages_for};
use crate::handle::{Handle, Opened};
use crate::select::{Selected, Selection, select};

use crate::{Outcome, Staged, define};

/// Stages new rows, batch by batch.
pub struct Writer {
    table: Opened,
    selected: Selected,
    columns: Vec<Field>,
    conformer: Conformer,
    rows: Option<Box<dyn RowWriter>>,
    /// Why it lost rows that it had accepted, after which it stages nothing more.
    failure: Option<Error>,
}

impl Writer {
    /// A writer of all columns.
    pub async fn new(handle: &Handle) -> Result<Self> {
        Self::start(handle.open().await?).await
    }

    async fn start(table: Opened) -> Result<Self> {
        table.require_latest()?;
        let columns = table.schema.fields.clone();
        table.schema.check_writable(&columns)?;
        let selected =
            select(&table, Work::Write, Plan::new(table.table().clone(), table.schema.clone()))
                .await?;
        let conformer = Conformer::new(columns.clone(), table.ports.clock.zone());
        Ok(Self { table, selected, columns, conformer, rows: None, failure: None })
    }

    /// The executor that it runs on.
    pub fn executor(&self) -> &Selection {
        &self.selected.selection
    }

    /// Makes it store just the columns `names`.
    pub fn set_columns(&mut self, names: &[String]) -> Result<()> {
        if self.rows.is_some() {
            return Err(Error::invalid("a writer's columns cannot change while it holds rows"));
        }
        self.columns = written_columns(&self.table, names)?;
        self.conformer = Conformer::new(self.columns.clone(), self.table.ports.clock.zone());
        Ok(())
    }

    /// Takes more rows. If it refuses a batch after taking part of it, all staged rows are dropped.
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.check_usable()?;
        for (index, piece) in self.conformer.pieces(batch)?.iter().enumerate() {
            let written = match self.conformer.conform_new(piece) {
                Err(error) if index == 0 => return Err(error),
                Err(error) => Err(error),
                Ok(rows) => self.begin().pass_on(rows).await,
            };
            self.end(written).await?;
        }
        Ok(())
    }

    /// Completes the files of the rows since the last call, and hands them over.
    pub async fn prepare(&mut self) -> Result<Staged> {
        self.check_usable()?;
        let staged = self.begin().finish().await;
        let staged = self.end(staged).await?;
        self.selected.staging.release();
        Ok(staged)
    }

    /// Drops the rows since the last [`prepare`](Self::prepare), and removes their files.
    pub async fn abort(&mut self) {
        self.rows = None;
        self.conformer.restart();
        self.selected.staging.discard().await;
    }

    async fn pass_on(&mut self, batch: RecordBatch) -> Result<()> {
        self.table.advance(batch.num_rows())?;
        let Selected { executor, job, .. } = &self.selected;
        match &mut self.rows {
            Some(rows) => rows,
            None => self.rows.insert(executor.writer(job, &self.columns).await?),
        }
        .write(batch)
        .await
    }

    async fn finish(&mut self) -> Result<Staged> {
        let outputs = match self.rows.take() {
            Some(mut rows) => rows.finish().await?,
            None => Vec::new(),
        };
        let mut staged =
            messages_for(&self.selected, outputs).counting(self.conformer.restart(), 0, 0);
        // New rows depend on no snapshot. The latest is where a search for this commit starts.
        let baseline = self.table.latest_snapshot().await?.map(|snapshot| snapshot.baseline());
        staged.messages.iter_mut().for_each(|message| message.baseline.clone_from(&baseline));
        Ok(staged)
    }

    /// Counts as failed until [`end`](Self::end): a future that is dropped midway loses rows.
    fn begin(&mut self) -> &mut Self {
        self.failure = Some(Error::new(ErrorKind::Cancelled, "a call was interrupted"));
        self
    }

    async fn end<T>(&mut self, result: Result<T>) -> Result<T> {
        self.failure = result.as_ref().err().cloned();
        if result.is_err() {
            self.abort().await;
        }
        result
    }

    fn check_usable(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), |error| Err(error.within("the writer failed earlier")))
    }

    async fn write_all(&mut self, mut batches: Batches) -> Result<()> {
        while let Some(batch) = batches.try_next().await? {
            self.write(&batch).await?;
        }
        Ok(())
    }
}

fn written_columns(table: &Opened, names: &[String]) -> Result<Vec<Field>> {
    names.iter().try_for_each(|name| table.schema.column(name).map(drop))?;
    let (written, omitted): (Vec<Field>, Vec<Field>) =
        table.schema.fields.iter().cloned().partition(|c| names.contains(&c.name));
    for column in omitted {
        table.settings.require_data_evolution("writing only some columns")?;
        if !column.data_type.nullable
            || table.schema.partition_keys.contains(&column.name)
            || written.is_empty()
        {
            return Err(Error::invalid(format!("column `{}` cannot be left out", column.name)));
        }
    }
    Ok(written)
}

/// Writes `batches` and commits them. A missing table is created from `definition`, if given.
pub async fn load(
    handle: &Handle,
    (input, batches): (&ArrowSchema, Batches),
    overwrite: Option<Overwrite>,
    definition: Option<TableDefinition>,
) -> Result<Outcome> {
    let (schema, is_new) = match (definition, handle.find_schema().await?) {
        (Some(mut definition), None) => {
            if definition.columns.is_empty() {
                definition.columns = arrow_types::columns_for(input)?;
            }
            (define::first_schema(handle, definition.with_row_changes())?, true)
        }
        (Some(definition), Some(schema)) => (adjusted(schema, &definition)?, false),
        (None, found) => (found.ok_or_else(|| handle.missing())?, false),
    };
    named_in(input, &schema.fields)?;
    let mut writer = Writer::start(handle.open_as(schema.clone()).await?).await?;
    let written = writer.write_all(batches).await;
    writer.end(written).await?;
    let staged = writer.finish().await;
    let staged = writer.end(staged).await?;
    // The table appears only now, so that bad input leaves none behind with guessed types.
    let created =
        if is_new { define::publish_first(&writer.table, &schema).await } else { Ok(false) };
    let created = writer.end(created).await?;
    Ok(Outcome { created, ..commit_fresh(&writer.table, staged, overwrite).await? })
}

/// An existing table's `schema` for a write that would have created it from `definition`.
fn adjusted(schema: Schema, definition: &TableDefinition) -> Result<Schema> {
    if !definition.partition_keys.is_empty() && definition.partition_keys != schema.partition_keys {
        return Err(Error::invalid(format!(
            "the table exists, and is partitioned by [{}], not [{}]",
            schema.partition_keys.join(", "),
            definition.partition_keys.join(", ")
        )));
    }
    schema.with_overrides(&definition.options)
}

/// Removes all rows that `what` covers.
pub async fn truncate(handle: &Handle, what: Overwrite) -> Result<Outcome> {
    let table = handle.open().await?;
    table.require_latest()?;
    table.schema.check_writable(&[])?;
    commit_fresh(&table, Staged::default(), Some(what)).await
}
