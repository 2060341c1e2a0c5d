//! Staging and committing as separate steps.

use std::sync::Arc;

use arrow::array::RecordBatch;
use rowsmith_app::{self as app, CommitOptions, Handle, Operation, WriterOptions};
use rowsmith_input::Purpose;
use rowsmith_ports::{BlobConsumer, BlobSource, Work};

use crate::{
    Assignments, BucketPlan, BucketPlanner, CommitMessage, Expr, IndexShard, Merge, Outcome,
    Overwrite, Plan, Result, RowRange, Rows, Selection, SnapshotId, Staged, UpsertKey,
};

/// Makes writers, updaters and deleters, and the committer for their messages.
///
/// Each keeps the settings that the builder had when it was made. Staging writes files that no
/// reader sees yet, and describes them in messages. This makes one snapshot of two changes:
///
/// ```no_run
/// use rowsmith::arrow::array::RecordBatch;
///
/// # async fn example(table: rowsmith::Table, batch: RecordBatch) -> rowsmith::Result<()> {
/// let builder = table.write_builder();
/// let mut writer = builder.writer().await?;
/// writer.write(&batch).await?;
/// let mut messages = writer.prepare().await?.messages;
/// messages.extend(builder.deleter().await?.delete([3, 17]).await?.messages);
/// builder.committer().commit(&messages).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct WriteBuilder {
    handle: Handle,
    options: CommitOptions,
    writing: WriterOptions,
}

impl WriteBuilder {
    pub(crate) fn new(handle: Handle) -> Self {
        Self { handle, options: CommitOptions::default(), writing: WriterOptions::default() }
    }

    /// Commits under this name instead of a new one each time.
    pub fn with_commit_user(mut self, user: impl Into<String>) -> Self {
        self.options.user = Some(user.into());
        self
    }

    /// Makes the commit replace `what`.
    pub fn with_overwrite(mut self, what: Overwrite) -> Self {
        self.options.overwrite = Some(what);
        self
    }

    /// Stages from a captured plan. See [`Table::with_plan`](crate::Table::with_plan).
    pub fn with_plan(self, plan: Plan) -> Result<Self> {
        Ok(Self { handle: self.handle.with_plan(plan)?, ..self })
    }

    /// On a table with `bucket` = -2, makes writers write real buckets and not pending files. A
    /// partition that has none yet gets as many as its input needs.
    pub fn with_real_buckets(mut self) -> Self {
        self.writing.real_buckets = true;
        self
    }

    /// The same, with the counts of `plan`, so that several writers agree. It must have every
    /// partition that is written, unless `postpone.default-bucket-num` is set.
    pub fn with_bucket_plan(mut self, plan: BucketPlan) -> Self {
        self.writing.bucket_plan = Some(plan);
        self.with_real_buckets()
    }

    /// On a table with dynamic buckets, makes writers start from this snapshot's; from none if 0.
    pub fn with_restore_snapshot(mut self, id: SnapshotId) -> Self {
        self.writing.restore = Some(id);
        self
    }

    /// Gets the blobs that descriptors name outside the table from `source`.
    pub fn with_blob_source(mut self, source: Arc<dyn BlobSource>) -> Self {
        self.handle.ports.blobs.source = Some(source);
        self
    }

    /// Stages the index file of `shard`. It reads no snapshot or manifest.
    pub async fn build_shard(&self, shard: &IndexShard) -> Result<Staged> {
        app::build_shard(&self.handle, shard).await
    }

    /// A planner of bucket counts. Its executor is selected now. It asks for no grant.
    pub async fn bucket_planner(&self) -> Result<BucketPlanner> {
        BucketPlanner::new(&self.handle, self.options.overwrite.is_some()).await
    }

    /// The counts that a writer would start from: those given, or else those that partitions have.
    pub async fn resolve_bucket_plan(&self) -> Result<BucketPlan> {
        match &self.writing.bucket_plan {
            Some(given) => Ok(given.clone()),
            None => self.bucket_planner().await?.current_plan(),
        }
    }

    /// A writer of new rows. Its executor is selected now.
    pub async fn writer(&self) -> Result<Writer> {
        let (user, overwrites) = (self.options.user.clone(), self.options.overwrite.is_some());
        app::Writer::new(&self.handle, WriterOptions { user, overwrites, ..self.writing.clone() })
            .await
            .map(Writer)
    }

    /// An updater of the rows that the table has now. Its executor is selected now.
    pub async fn updater(&self) -> Result<Updater> {
        let changer = app::Changer::new(&self.handle, Work::Update).await?;
        Ok(Updater(changer, self.handle.clone()))
    }

    /// A deleter of the rows that the table has now. Its executor is selected now.
    pub async fn deleter(&self) -> Result<Deleter> {
        app::Changer::new(&self.handle, Work::Delete).await.map(Deleter)
    }

    /// An updater of shard `number`, from 0, of `count` near-equal runs of file groups. It reads
    /// `inputs`, or all columns, and sets `columns`.
    pub async fn shard_updater(
        &self,
        number: usize,
        count: usize,
        inputs: Option<&[String]>,
        columns: &[String],
    ) -> Result<ShardUpdater> {
        app::ShardUpdater::new(&self.handle, (number, count), inputs, columns)
            .await
            .map(ShardUpdater)
    }

    /// Stages what [`Table::update_where`](crate::Table::update_where) would commit. If another
    /// commit changes what it read, committing it is a conflict; so too for the next five.
    pub async fn update_where(
        &self,
        condition: impl Into<Expr>,
        values: Assignments,
    ) -> Result<Staged> {
        app::stage(&self.handle, Operation::Update(condition.into(), values)).await
    }

    /// Stages what [`Table::delete_where`](crate::Table::delete_where) would commit.
    pub async fn delete_where(&self, condition: impl Into<Expr>) -> Result<Staged> {
        app::stage(&self.handle, Operation::Delete(condition.into())).await
    }

    /// Stages what [`Table::delete_keys`](crate::Table::delete_keys) would commit.
    pub async fn delete_keys(&self, keys: impl Into<Rows>) -> Result<Staged> {
        let delete =
            |keys: Rows| app::stage(&self.handle, Operation::DeleteKeys(keys.into_input()));
        keys.into().feed(&self.handle, Purpose::DeleteKeys, delete).await
    }

    /// Stages what [`Table::upsert`](crate::Table::upsert) would commit.
    pub async fn upsert(&self, rows: impl Into<Rows>, key: impl Into<UpsertKey>) -> Result<Staged> {
        let key = key.into();
        let purpose = key.purpose();
        let rows = key.steering(rows.into());
        let upsert = |rows| app::stage(&self.handle, key.operation(rows));
        rows.feed(&self.handle, purpose, upsert).await
    }

    /// Stages what [`Table::merge`](crate::Table::merge) would commit. Columns that it adds are
    /// added now.
    pub async fn merge(&self, source: impl Into<Rows>, merge: Merge) -> Result<Staged> {
        let purpose = Purpose::Merge(merge.keys.clone());
        let stage =
            |rows: Rows| app::stage(&self.handle, Operation::Merge(Some(rows.into_input()), merge));
        source.into().feed(&self.handle, purpose, stage).await
    }

    /// Stages what [`Table::merge_with_itself`](crate::Table::merge_with_itself) would commit.
    pub async fn merge_with_itself(&self, merge: Merge) -> Result<Staged> {
        app::stage(&self.handle, Operation::Merge(None, merge)).await
    }

    /// Fails with the conflict that committing `messages` would meet now, and stores nothing.
    /// Otherwise it returns the row ids of the groups whose updates a commit would stage anew.
    pub async fn check(&self, messages: &[CommitMessage]) -> Result<Vec<RowRange>> {
        app::check(&self.handle, messages.to_vec()).await
    }

    /// A committer.
    pub fn committer(&self) -> Committer {
        Committer { handle: self.handle.clone(), options: self.options.clone() }
    }
}

/// Stages new rows. Call [`abort`](Self::abort) rather than drop it with rows unprepared.
pub struct Writer(app::Writer);

impl Writer {
    /// The executor that it runs on.
    pub fn executor(&self) -> &Selection {
        self.0.executor()
    }

    /// Moves it to the fallback executor, with the buckets that it has planned on. It must have no
    /// unprepared rows.
    pub async fn use_fallback(&mut self) -> Result<()> {
        self.0.use_fallback().await
    }

    /// Makes it store just these columns, from now on. The table needs data evolution or buckets,
    /// and the writer must have no unprepared rows. The input must still have the bucket key.
    pub fn set_columns(
        &mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<()> {
        self.0.set_columns(&Vec::from_iter(names.into_iter().map(Into::into)))
    }

    /// Replaces its source of blobs. It must have no unprepared rows.
    pub fn set_blob_source(&mut self, source: Option<Arc<dyn BlobSource>>) -> Result<()> {
        self.0.set_blobs(|blobs| blobs.source = source)
    }

    /// Replaces who hears of each blob that it writes. With a consumer, [`abort`](Self::abort) keeps the
    /// blob files. It must have no unprepared rows.
    pub fn set_blob_consumer(&mut self, consumer: Option<Arc<dyn BlobConsumer>>) -> Result<()> {
        self.0.set_blobs(|blobs| blobs.consumer = consumer)
    }

    /// Takes more rows.
    ///
    /// A failure after part of `batch` was taken drops all unprepared rows and ends the writer.
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.write(batch).await
    }

    /// Completes the files of the rows since the last call. They now belong to the caller.
    pub async fn prepare(&mut self) -> Result<Staged> {
        self.0.prepare().await
    }

    /// Drops the unprepared rows and removes their files.
    pub async fn abort(&mut self) {
        self.0.abort().await;
    }
}

/// Stages updates against one snapshot.
pub struct Updater(app::Changer, Handle);

impl Updater {
    /// The executor that it runs on.
    pub fn executor(&self) -> &Selection {
        self.0.executor()
    }

    /// Stages what [`Table::update`](crate::Table::update) would commit.
    ///
    /// Several updates combine in one commit, unless two of them set one cell.
    pub async fn update(&mut self, rows: impl Into<Rows>) -> Result<Staged> {
        let Self(changer, handle) = self;
        let update = |rows: Rows| async move { changer.update(&rows.schema, rows.batches).await };
        rows.into().feed(handle, Purpose::Update, update).await
    }
}

/// Stages deletes against one snapshot.
pub struct Deleter(app::Changer);

impl Deleter {
    /// The executor that it runs on.
    pub fn executor(&self) -> &Selection {
        self.0.executor()
    }

    /// Stages what [`Table::delete`](crate::Table::delete) would commit.
    pub async fn delete(&mut self, row_ids: impl IntoIterator<Item = i64>) -> Result<Staged> {
        self.0.delete(Vec::from_iter(row_ids)).await
    }
}

/// Reads the live rows of one shard, and takes one row of new values for each, in that order.
pub struct ShardUpdater(app::ShardUpdater);

impl ShardUpdater {
    /// The executor that it runs on.
    pub fn executor(&self) -> &Selection {
        self.0.executor()
    }

    /// Streams the shard's rows.
    pub async fn read(&mut self) -> Result<Rows> {
        self.0.read().await.map(Rows::read)
    }

    /// Takes the new values of the next rows.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.write(batch)
    }

    /// Stages the values. It is an error if a row has got none.
    pub async fn prepare(&mut self) -> Result<Staged> {
        self.0.prepare().await
    }
}

/// Commits or aborts messages, which may come from other processes.
#[derive(Clone)]
#[must_use]
pub struct Committer {
    handle: Handle,
    options: CommitOptions,
}

impl Committer {
    /// Commits as a stream's checkpoint. Identifiers must rise: if the commit user has a snapshot
    /// with this one or a higher one, a commit returns that snapshot and changes nothing.
    pub fn with_identifier(mut self, identifier: i64) -> Self {
        self.options.identifier = Some(identifier);
        self
    }

    /// Records a note in the snapshot.
    pub fn with_property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.properties.insert(key.into(), value.into());
        self
    }

    /// Commits `messages` as one snapshot. A message that was committed before is left out, so
    /// after an unknown outcome it is safe to call this again. Their files stay whatever happens.
    pub async fn commit(&self, messages: &[CommitMessage]) -> Result<Outcome> {
        app::commit(&self.handle, messages.to_vec(), self.options.clone()).await
    }

    /// The snapshot `id`. Unless its commit user made it, this takes a grant, as any history does.
    #[doc(hidden)]
    pub async fn snapshot(&self, id: SnapshotId) -> Result<Option<crate::Snapshot>> {
        app::own_snapshot(&self.handle, id, self.options.user.as_deref()).await
    }

    /// The data files that the commit of snapshot `id` added, with the row ids that they got.
    #[doc(hidden)]
    pub async fn added_files(&self, id: SnapshotId) -> Result<Vec<crate::AddedFile>> {
        app::added_files(&self.handle, id, self.options.user.as_deref()).await
    }

    /// Removes the files of `messages`. It refuses if they were committed, or may have been.
    pub async fn abort(&self, messages: &[CommitMessage]) -> Result<()> {
        app::abort(&self.handle, messages).await
    }
}
