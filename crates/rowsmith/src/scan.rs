//! Describes a read.

use arrow::array::RecordBatch;
use futures::future::BoxFuture;
use rowsmith_app::{Handle, Query};
use rowsmith_domain::snapshot::Version;

use crate::{Error, Expr, Plan, Result, Rows, SnapshotId, Split};

/// A read of a table. Await it to stream the rows; where rows are tracked, in row id order.
///
/// ```no_run
/// # async fn example(table: rowsmith::Table) -> rowsmith::Result<()> {
/// let doubtful = table.scan().columns(["_ROW_ID", "label"]).filter_sql("score < 0.5")?;
/// println!("{} rows", doubtful.clone().count().await?);
/// let batches = doubtful.limit(100).await?.into_batches().await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use = "a scan does nothing until it is awaited"]
pub struct Scan {
    handle: Handle,
    query: Query,
    system_table: Option<String>,
}

impl Scan {
    pub(crate) fn new(handle: Handle) -> Self {
        Self { handle, query: Query::default(), system_table: None }
    }

    /// Reads the table's metadata instead of its rows: `snapshots`, `tags`, `branches`, `consumers`,
    /// `schemas` or `options`; or of one version, `files`, `partitions`, `buckets` or `manifests`.
    ///
    /// ```no_run
    /// # async fn example(table: rowsmith::Table) -> rowsmith::Result<()> {
    /// let small = table.scan().system_table("files").filter_sql("file_size_in_bytes < 1000000")?;
    /// println!("{} small files", small.count().await?);
    /// # Ok(())
    /// # }
    /// ```
    pub fn system_table(mut self, name: impl Into<String>) -> Self {
        self.system_table = Some(name.into());
        self
    }

    /// Reads just these columns, in this order. `_ROW_ID` may be one.
    pub fn columns(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.query.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Keeps the rows that match this and every earlier filter.
    pub fn filter(mut self, condition: Expr) -> Self {
        self.query.filter = Some(match self.query.filter.take() {
            Some(earlier) => earlier.and(condition),
            None => condition,
        });
        self
    }

    /// The same, for a SQL condition such as `score > 0.5 AND label IN ('cat', 'dog')`.
    pub fn filter_sql(self, condition: &str) -> Result<Self> {
        Ok(self.filter(rowsmith_compute::sql::parse(condition)?))
    }

    /// Stops after this many rows.
    pub fn limit(mut self, rows: u64) -> Self {
        self.query.limit = Some(rows);
        self
    }

    /// Reads the table as it was at a snapshot, with the columns it had then.
    pub fn snapshot(mut self, id: SnapshotId) -> Self {
        self.query.version = Version::Snapshot(id);
        self
    }

    /// Reads the table as it was at a tag, with the columns it had then.
    pub fn tag(mut self, name: impl Into<String>) -> Self {
        self.query.version = Version::Tag(name.into());
        self
    }

    /// Reads the table as it was at `version`, with the columns it had then.
    pub fn at(mut self, version: impl Into<Version>) -> Self {
        self.query.version = version.into();
        self
    }

    /// Reads the table as it was at a moment. See [`Version::AsOf`].
    pub fn as_of(self, moment: impl Into<String>) -> Self {
        self.at(Version::AsOf(moment.into()))
    }

    /// Reads just the rows that commits after this snapshot added, as they were written; after
    /// snapshot 0, all that were ever added. There may be none. Deletes and compactions give
    /// no rows, and nor do updates, unless they reinsert theirs.
    ///
    /// On a primary-key table it reads the changelog of those commits instead. Each row then has a
    /// [`VALUE_KIND`](crate::VALUE_KIND) of `+I`, `-U`, `+U` or `-D`, which is the last column
    /// unless [`columns`](Self::columns) puts it elsewhere.
    ///
    /// [`Rows::snapshot`] is the position for the next call.
    pub fn after(mut self, position: SnapshotId) -> Self {
        self.query.after = Some(position);
        self
    }

    /// Reads a primary-key table as the start of its changelog: the rows that [`after`](Self::after)
    /// goes on from, each of the kind `+I`. Those that a later compaction will report are left out.
    /// It makes no difference together with `after`, or on another table.
    pub fn changelog(mut self) -> Self {
        self.query.changelog = true;
        self
    }

    /// Makes [`after`](Self::after) give the rows that those commits wrote to a primary-key table,
    /// merged by key among themselves, as PyPaimon's incremental read does.
    #[doc(hidden)]
    pub fn merge_added(mut self) -> Self {
        self.query.merges_added = true;
        self
    }

    /// Reads from a captured plan. See [`Table::with_plan`](crate::Table::with_plan).
    pub fn with_plan(mut self, plan: Plan) -> Result<Self> {
        self.handle = self.handle.with_plan(plan)?;
        Ok(self)
    }

    /// Reads a snapshot or tag with the columns that the table has now.
    pub fn latest_schema(mut self) -> Self {
        self.query.latest_schema = true;
        self
    }

    /// Returns timestamps of a precision above 6 as `Decimal128(38, 9)` seconds since 1970.
    ///
    /// Without this, a value outside the years 1677 to 2262 is an error: Arrow cannot hold it.
    pub fn wide_timestamps(mut self) -> Self {
        self.query.wide_timestamps = true;
        self
    }

    /// Counts the rows. Files are read only where their metadata leaves the number open: some of
    /// their rows may not match, or a key may have several versions.
    pub async fn count(self) -> Result<u64> {
        if let Some(name) = &self.system_table {
            return Ok(self.read_system_table(name).await?.num_rows() as u64);
        }
        rowsmith_app::count(&self.handle, &self.query).await
    }

    /// Plans the scan as parts that other threads or processes read with
    /// [`Table::read_splits`](crate::Table::read_splits). Together and in order, they give its rows.
    ///
    /// A split has about `source.split.target-size` bytes of one bucket, or fewer to make `at_least`
    /// so many. Files that the filter rules out are in none. A limit applies to each reading.
    pub async fn splits(self, at_least: usize) -> Result<Vec<Split>> {
        self.require_own_rows("in splits")?;
        rowsmith_app::splits(&self.handle, &self.query, at_least).await
    }

    /// Reads from the files of `splits` alone, with its own columns and filter.
    #[doc(hidden)]
    pub async fn within(self, splits: &[Split]) -> Result<Rows> {
        self.require_own_rows("in splits")?;
        rowsmith_app::read_splits(&self.handle, splits, Some(&self.query)).await.map(Rows::read)
    }

    /// Reads the rows with these ids, in this order. An unknown or deleted id is an error.
    pub async fn take(self, row_ids: impl IntoIterator<Item = i64>) -> Result<Rows> {
        self.require_own_rows("by row id")?;
        let row_ids = Vec::from_iter(row_ids);
        rowsmith_app::take(&self.handle, &self.query, &row_ids).await.map(Rows::read)
    }

    async fn read_system_table(&self, name: &str) -> Result<RecordBatch> {
        Box::pin(rowsmith_app::read_system_table(&self.handle, name, &self.query)).await
    }

    fn require_own_rows(&self, how: &str) -> Result<()> {
        match &self.system_table {
            Some(name) => {
                Err(Error::invalid(format!("the system table `{name}` is not read {how}")))
            }
            None => Ok(()),
        }
    }
}

impl IntoFuture for Scan {
    type Output = Result<Rows>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            match &self.system_table {
                Some(name) => self.read_system_table(name).await.map(Rows::from),
                None => rowsmith_app::scan(&self.handle, &self.query).await.map(Rows::read),
            }
        })
    }
}
