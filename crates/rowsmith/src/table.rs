//! One-call operations.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rowsmith_app::{self as app, Operation};
use rowsmith_domain::snapshot::Version;
use rowsmith_input::Purpose;
use rowsmith_ports::{BlobSource, Progress};

use crate::{
    Assignments, Backfill, Compacted, Compaction, Consumer, Expiry, Expr, Freed, Index, IndexShard,
    Indexed, Merge, Outcome, Overwrite, PartitionSpec, Plan, Report, Result, Rows, Scan, Schema,
    SchemaChange, Search, Snapshot, SnapshotId, Split, TableInfo, Tag, UpsertKey, WriteBuilder,
};

/// One branch of a table. It is cheap to clone, and every call works on the latest state.
///
/// A change is one snapshot, applied whole or not at all, and is retried when another commit comes
/// first. After an error its files are removed, unless the error is
/// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown).
///
/// ```no_run
/// use rowsmith::{Assignments, col, sql};
///
/// # async fn example() -> rowsmith::Result<()> {
/// let table = rowsmith::open("wh/db.db/shop").await?;
/// let raise = Assignments::new().set_sql("price = price * 1.1")?;
/// table.update_where(col("name").equals("tea"), raise).await?;
/// table.delete_where(sql("sold < current_date - 365")?).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Table {
    pub(crate) handle: app::Handle,
}

impl Table {
    /// Its directory or URL.
    pub fn location(&self) -> &str {
        self.handle.table.root().as_str()
    }

    /// What opens it again: `database.table` if a server lists it, and else its location.
    pub fn name(&self) -> String {
        self.handle.table.listing().map_or(self.location().to_owned(), |listed| {
            format!("{}.{}", listed.database, listed.name)
        })
    }

    /// The name of its branch.
    pub fn branch(&self) -> &str {
        self.handle.table.branch()
    }

    /// The same table, with an option overridden for calls through the result.
    #[must_use]
    pub fn with_option(&self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let mut table = self.clone();
        table.handle.overrides.insert(key.into(), value.into());
        table
    }

    /// The same table, whose changes do all their checks and encoding, but store and commit nothing.
    #[must_use]
    pub fn dry_run(&self) -> Self {
        Self { handle: app::Handle { dry_run: true, ..self.handle.clone() } }
    }

    /// The same table, with `progress` watching calls through the result.
    #[must_use]
    pub fn with_progress(&self, progress: Arc<dyn Progress>) -> Self {
        let mut table = self.clone();
        table.handle.ports.progress = progress;
        table
    }

    /// The same table, getting the blobs that descriptors name outside it from `source`.
    #[must_use]
    pub fn with_blob_source(&self, source: Arc<dyn BlobSource>) -> Self {
        let mut table = self.clone();
        table.handle.ports.blobs.source = Some(source);
        table
    }

    /// The latest schema.
    pub async fn schema(&self) -> Result<Schema> {
        self.handle.schema().await
    }

    /// Adds `rows`. Columns are matched by name and cast exactly; a missing one is null.
    ///
    /// On a primary-key table, the merge engine joins each with its key's earlier rows. A column
    /// `_VALUE_KIND` may give each a kind: `+I`, `-U`, `+U` or `-D`.
    pub async fn append(&self, rows: impl Into<Rows>) -> Result<Outcome> {
        let load = |rows: Rows| app::load(&self.handle, rows.into_input(), None, None, false);
        rows.into().feed(&self.handle, Purpose::Append, load).await
    }

    /// Replaces `what` with `rows`.
    ///
    /// ```no_run
    /// use rowsmith::{Files, Overwrite};
    ///
    /// # async fn example(table: rowsmith::Table) -> rowsmith::Result<()> {
    /// // Only the partitions that the new rows fall in are replaced.
    /// let outcome = table.overwrite(Files::new(["export/day=2026-03-01"]), Overwrite::Auto).await?;
    /// println!("{} rows replaced in {:?}", outcome.changes.deleted, outcome.partitions);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn overwrite(&self, rows: impl Into<Rows>, what: Overwrite) -> Result<Outcome> {
        let load = |rows: Rows| app::load(&self.handle, rows.into_input(), Some(what), None, false);
        rows.into().feed(&self.handle, Purpose::Append, load).await
    }

    /// Appends or overwrites as a write with [`Load::add_columns`](crate::Load::add_columns) does.
    #[doc(hidden)]
    pub async fn load_adding_columns(
        &self,
        rows: Rows,
        what: Option<Overwrite>,
    ) -> Result<Outcome> {
        let load = |rows: Rows| app::load(&self.handle, rows.into_input(), what, None, true);
        rows.feed(&self.handle, Purpose::WiderAppend, load).await
    }

    /// Removes all rows.
    pub async fn truncate(&self) -> Result<Outcome> {
        app::truncate(&self.handle, Overwrite::Table).await
    }

    /// Removes the partitions that match any of `partitions`.
    pub async fn truncate_partitions(&self, partitions: Vec<PartitionSpec>) -> Result<Outcome> {
        app::truncate(&self.handle, Overwrite::Partitions(partitions)).await
    }

    /// Sets the columns of `rows` in the rows that their `_ROW_ID` column names.
    ///
    /// An unknown, deleted, null or repeated id is an error. So is a cell that another
    /// commit changed meanwhile: that is a [`Conflict`](crate::Conflict).
    pub async fn update(&self, rows: impl Into<Rows>) -> Result<Outcome> {
        let update =
            |rows: Rows| async move { app::update(&self.handle, &rows.schema, rows.batches).await };
        rows.into().feed(&self.handle, Purpose::Update, update).await
    }

    /// Sets the other columns of `rows` in the rows that have their `key`, in any partition.
    ///
    /// A null key matches nothing, and two of `rows` that change one row are an error. Those that
    /// match none change nothing, and a warning counts them.
    ///
    /// ```no_run
    /// # async fn example(table: rowsmith::Table) -> rowsmith::Result<()> {
    /// let checked = rowsmith::Files::new(["checked.xlsx"]).sheet("Labels").ignore_surplus(true);
    /// table.update_by_key(checked, ["id"]).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn update_by_key(
        &self,
        rows: impl Into<Rows>,
        key: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Outcome> {
        let key = crate::upsert::names(key);
        let update =
            |rows: Rows| app::run(&self.handle, Operation::UpdateKeys(rows.into_input(), key));
        rows.into().feed(&self.handle, Purpose::Upsert, update).await
    }

    /// Deletes the rows with these ids. An unknown id is an error; a deleted one is no change.
    pub async fn delete(&self, row_ids: impl IntoIterator<Item = i64>) -> Result<Outcome> {
        app::delete(&self.handle, Vec::from_iter(row_ids)).await
    }

    /// Sets columns of the rows that match `condition`; `true` matches all.
    ///
    /// Like the other changes that find their own rows, it writes only columns in which a value
    /// is new, and starts over if another commit changed what it read.
    pub async fn update_where(
        &self,
        condition: impl Into<Expr>,
        values: Assignments,
    ) -> Result<Outcome> {
        app::run(&self.handle, Operation::Update(condition.into(), values)).await
    }

    /// Deletes the rows that match `condition`. If that names only partition columns, whole
    /// files are dropped, and read at most for their primary keys, to count the rows.
    pub async fn delete_where(&self, condition: impl Into<Expr>) -> Result<Outcome> {
        app::run(&self.handle, Operation::Delete(condition.into())).await
    }

    /// Deletes the rows that equal one of `keys` in all its columns. A null equals a null.
    pub async fn delete_keys(&self, keys: impl Into<Rows>) -> Result<Outcome> {
        let delete = |keys: Rows| app::run(&self.handle, Operation::DeleteKeys(keys.into_input()));
        keys.into().feed(&self.handle, Purpose::DeleteKeys, delete).await
    }

    /// Updates every row that has the key of one of `rows`, and inserts the others.
    ///
    /// Keys are compared within a partition, a null equals a null, and of `rows` with one key the
    /// last counts. A column that `rows` lack is kept, or in a new row has its default. See also
    /// [`UpsertKey::primary`].
    pub async fn upsert(
        &self,
        rows: impl Into<Rows>,
        key: impl Into<UpsertKey>,
    ) -> Result<Outcome> {
        let key = key.into();
        let purpose = key.purpose();
        let rows = key.steering(rows.into());
        let upsert = |rows| app::run(&self.handle, key.operation(rows));
        rows.feed(&self.handle, purpose, upsert).await
    }

    /// Merges `source`, which may be another table's scan, in one snapshot.
    ///
    /// ```no_run
    /// use rowsmith::{Clause, Merge, source, target};
    ///
    /// # async fn example(table: rowsmith::Table, staging: rowsmith::Table) -> rowsmith::Result<()> {
    /// let is_newer = source("version").greater_than(target("version"));
    /// let merge = Merge::on(["id"])
    ///     .when_matched(Clause::update_all().when(is_newer))
    ///     .when_not_matched(Clause::insert_all());
    /// table.merge(staging.scan().await?, merge).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn merge(&self, source: impl Into<Rows>, merge: Merge) -> Result<Outcome> {
        let purpose = Purpose::Merge(merge.keys.clone());
        let run =
            |rows: Rows| app::run(&self.handle, Operation::Merge(Some(rows.into_input()), merge));
        source.into().feed(&self.handle, purpose, run).await
    }

    /// Merges the table with itself on `_ROW_ID`, which needs no join.
    pub async fn merge_with_itself(&self, merge: Merge) -> Result<Outcome> {
        app::run(&self.handle, Operation::Merge(None, merge)).await
    }

    /// Computes columns for all rows, in as many commits as it takes. Those made before a
    /// failure stay.
    ///
    /// ```no_run
    /// use rowsmith::{Assignments, Backfill};
    ///
    /// # async fn example(table: rowsmith::Table) -> rowsmith::Result<()> {
    /// let lengths = Assignments::new().set_sql("letters = length(caption)")?;
    /// // Under the same job name, a later call computes only the rows that are left.
    /// table.backfill(Backfill::new(lengths).job("letters")).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn backfill(&self, request: Backfill) -> Result<Outcome> {
        app::backfill(&self.handle, &request).await
    }

    /// The [jobs](Backfill::job) that have committed or saved a row, by name.
    pub async fn jobs(&self) -> Result<Vec<crate::JobInfo>> {
        Box::pin(app::jobs(&self.handle)).await
    }

    /// Forgets which rows the job `name` has finished, and removes its saved values, so that the name
    /// starts over. No row changes.
    pub async fn delete_job(&self, name: &str) -> Result<()> {
        Box::pin(app::delete_job(&self.handle, name)).await
    }

    /// Joins small files and column updates into whole files. No value changes.
    pub async fn compact(&self, request: Compaction) -> Result<Compacted> {
        app::compact(&self.handle, &request).await
    }

    /// Gives partitions another number of buckets. No value changes, and a partition that another
    /// writer changes meanwhile is written again.
    pub async fn rescale(&self, request: crate::Rescale) -> Result<Compacted> {
        app::rescale(&self.handle, &request).await
    }

    /// Removes old snapshots, and the files that no other snapshot, tag or branch names. The snapshots
    /// that a consumer has yet to read stay.
    ///
    /// Where the table's options ask for it, this also makes the automatic tags that are due, and
    /// removes the partitions, tags, consumers and changelogs that have expired.
    ///
    /// ```no_run
    /// use rowsmith::{Compaction, Expiry, duration};
    ///
    /// # async fn example(table: rowsmith::Table) -> rowsmith::Result<()> {
    /// table.compact(Compaction::new()).await?;
    /// let freed = table.expire(Expiry::new().older_than(duration("7 d")?)).await?;
    /// println!("{} bytes freed", freed.bytes);
    /// # Ok(())
    /// # }
    /// ```
    pub async fn expire(&self, request: Expiry) -> Result<Freed> {
        Box::pin(app::expire(&self.handle, &request)).await
    }

    /// Removes the files that nothing names and that were written at least `age` ago. A staged file
    /// has no other protection, so that must be longer than any write takes to commit; a day is usual.
    pub async fn clean(&self, age: Duration) -> Result<Freed> {
        app::clean(&self.handle, age).await
    }

    /// The tags, by name.
    pub async fn tags(&self) -> Result<Vec<Tag>> {
        app::tags(&self.handle).await
    }

    /// Keeps the rows of `snapshot`, or of the latest, under `name`. With the option
    /// `tag.default-time-retained`, an expiry after that time removes the tag.
    pub async fn create_tag(&self, name: &str, snapshot: Option<SnapshotId>) -> Result<Tag> {
        app::create_tag(&self.handle, name, snapshot).await
    }

    /// Removes a tag, and the files that only it names.
    pub async fn delete_tag(&self, name: &str) -> Result<Freed> {
        app::delete_tag(&self.handle, name).await
    }

    /// Gives a tag a name that is free. Its snapshot and its lifetime stay.
    pub async fn rename_tag(&self, name: &str, new_name: &str) -> Result<()> {
        app::rename_tag(&self.handle, name, new_name).await
    }

    /// Commits the rows and indexes that the table had at `snapshot`. Its columns stay as they are now.
    pub async fn restore(&self, snapshot: SnapshotId) -> Result<Outcome> {
        app::restore(&self.handle, &Version::Snapshot(snapshot)).await
    }

    /// The same for the snapshot of a tag.
    pub async fn restore_tag(&self, name: &str) -> Result<Outcome> {
        app::restore(&self.handle, &Version::Tag(name.to_owned())).await
    }

    /// Indexes the rows that `index` lacks or has old values of. If there are none, nothing is committed.
    pub async fn build_index(&self, index: Index) -> Result<Indexed> {
        app::build_index(&self.handle, &index).await
    }

    /// The same work as tasks for [`WriteBuilder::build_shard`], whose messages are committed in this order.
    pub async fn plan_index(&self, index: Index) -> Result<Vec<IndexShard>> {
        app::plan_index(&self.handle, &index).await
    }

    /// Drops the files of `index`, if there are any.
    pub async fn drop_index(&self, index: Index) -> Result<Indexed> {
        app::drop_index(&self.handle, &index).await
    }

    /// The best rows for `search`, best first, with [`SCORE`](crate::SCORE) after their columns.
    /// Rows that no index covers are searched too.
    ///
    /// ```no_run
    /// use rowsmith::{Index, Search, col};
    ///
    /// # async fn example(table: rowsmith::Table) -> rowsmith::Result<()> {
    /// table.build_index(Index::on("caption").of_type("full-text")).await?;
    /// let cats = Search::text("caption", "black cat").filter(col("split").equals("train"));
    /// let best = table.search(cats.limit(5)).await?.into_batches().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn search(&self, search: Search) -> Result<Rows> {
        app::search(&self.handle, &search).await.map(Rows::read)
    }

    /// Captures the latest snapshot with all its file groups.
    pub async fn plan(&self) -> Result<Plan> {
        app::plan(&self.handle).await
    }

    /// The same table as `plan` saw it. Reads, updates and deletes through the result work on the
    /// plan's groups, and read no snapshot or manifest until they commit. A commit is checked
    /// against everything since the plan's snapshot, and never starts over.
    ///
    /// A change that finds rows by key needs a whole plan, and reads its snapshot's manifests.
    pub fn with_plan(&self, plan: Plan) -> Result<Self> {
        Ok(Self { handle: self.handle.with_plan(plan)? })
    }

    /// The last snapshot that the consumer of this name has read, if it has saved one.
    pub async fn position(&self, consumer: &str) -> Result<Option<SnapshotId>> {
        app::position(&self.handle, consumer).await
    }

    /// Saves a consumer's position in the table, where Java's expiry respects it.
    pub async fn save_position(&self, consumer: &str, snapshot: SnapshotId) -> Result<()> {
        app::save_position(&self.handle, consumer, snapshot).await
    }

    /// The consumers that have saved a position, by name.
    pub async fn consumers(&self) -> Result<Vec<Consumer>> {
        app::consumers(&self.handle).await
    }

    /// Forgets a consumer's position, so that it holds back no expiry.
    pub async fn delete_consumer(&self, consumer: &str) -> Result<()> {
        app::delete_consumer(&self.handle, consumer).await
    }

    /// Starts a read.
    pub fn scan(&self) -> Scan {
        Scan::new(self.handle.clone())
    }

    /// Reads one or more splits of one [`Scan::splits`], in this order, and no snapshot or manifest.
    /// The caller is held to the grant of whoever planned them, and to its own.
    pub async fn read_splits(&self, splits: &[Split]) -> Result<Rows> {
        app::read_splits(&self.handle, splits, None).await.map(Rows::read)
    }

    /// Reads all columns of the rows with these ids. See [`Scan::take`].
    pub async fn take(&self, row_ids: impl IntoIterator<Item = i64>) -> Result<Rows> {
        self.scan().take(row_ids).await
    }

    /// Reads parts of the blobs that a scan gave as descriptors.
    #[doc(hidden)]
    pub async fn blob_reader(&self) -> Result<crate::BlobReader> {
        app::BlobReader::new(&self.handle).await
    }

    /// Applies `changes`, in order, as one new version of the schema. No data file is rewritten.
    ///
    /// ```no_run
    /// use rowsmith::{Field, SchemaChange, TypeKind};
    ///
    /// # async fn example(table: rowsmith::Table) -> rowsmith::Result<()> {
    /// let add = SchemaChange::AddColumn(Field::new("score", TypeKind::Double));
    /// let rename = SchemaChange::RenameColumn("text".into(), "caption".into());
    /// table.alter([add, rename]).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn alter(&self, changes: impl IntoIterator<Item = SchemaChange>) -> Result<Schema> {
        app::alter(&self.handle, &Vec::from_iter(changes)).await
    }

    /// Summarises the table from its metadata.
    pub async fn info(&self) -> Result<TableInfo> {
        app::info(&self.handle).await
    }

    /// The partitions that have files, from the metadata.
    pub async fn partitions(&self) -> Result<Vec<crate::PartitionInfo>> {
        app::partitions(&self.handle).await
    }

    /// The live data files, from the metadata.
    pub async fn files(&self) -> Result<Vec<crate::FileInfo>> {
        app::files(&self.handle).await
    }

    /// The snapshots that have not expired, newest first, up to `limit`.
    pub async fn history(&self, limit: Option<usize>) -> Result<Vec<Snapshot>> {
        app::history(&self.handle, limit).await
    }

    /// The snapshot `id`, unless it has expired or does not exist.
    pub async fn snapshot(&self, id: SnapshotId) -> Result<Option<Snapshot>> {
        app::snapshot(&self.handle, id).await
    }

    /// Checks the table against everything that Java Paimon is known to reject or misread.
    pub async fn verify(&self) -> Result<Report> {
        app::verify(&self.handle).await
    }

    /// Starts a change that is staged and committed in separate steps.
    pub fn write_builder(&self) -> WriteBuilder {
        WriteBuilder::new(self.handle.clone())
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({})", self.handle.table)
    }
}
