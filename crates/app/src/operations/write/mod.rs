//! New rows. Writing them reveals no row, so it asks for no grant.

mod input;
mod load;

mod postpone;

use arrow::array::RecordBatch;
use rowsmith_domain::bucket::BucketMode;
use rowsmith_domain::commit::Changes;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::keyed::postpone::PendingWriter;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{BlobAccess, Work, WriteRequest};

use self::input::Intake;
pub use self::load::{load, truncate};

pub use self::postpone::{BucketPlan, BucketPlanner};
use crate::changing::{NewRows, Staged, kind_of, messages_for};
use crate::commit::hand_over;
use crate::reading::{Extent, Selection, State, View, select};
use crate::table::{Handle, Opened};

/// What a writer must know of its commit, and of the buckets that it writes.
#[derive(Debug, Clone, Default)]
pub struct WriterOptions {
    /// The commit user, which the names of pending files hold.
    pub user: Option<String>,
    /// Whether its rows will replace their partitions.
    pub overwrites: bool,
    /// Whether a postpone table gets real buckets, and not pending files.
    pub real_buckets: bool,
    /// How many; else they are planned from the input.
    pub bucket_plan: Option<BucketPlan>,
    /// The snapshot that dynamic buckets start from, if not the latest.
    pub restore: Option<SnapshotId>,
}

/// Stages new rows, batch by batch.
pub struct Writer {
    table: Opened,
    view: View,
    overwrites: bool,
    /// Whether it writes one share of a distributed write, and so reads no snapshot.
    is_share: bool,
    /// Whether rows were prepared since the plan was captured.
    is_behind: bool,
    request: WriteRequest,
    intake: Intake,
    rows: Option<NewRows>,
    /// Why it lost rows that it had accepted, after which it stages nothing more.
    failure: Option<Error>,
}

/// What a writer builds on: for a table with buckets its files and hash indexes, else nothing.
pub(super) async fn capture(
    table: &Opened,
    overwrites: bool,
    restore: Option<SnapshotId>,
) -> Result<Plan> {
    let writes_versions = kind_of(&table.schema).writes_versions();
    let state = match restore {
        Some(_) if !writes_versions || table.settings.bucket_mode != BucketMode::Unfixed => {
            return Err(Error::invalid(
                "a restore snapshot applies only to tables with dynamic buckets",
            ));
        }
        _ if overwrites || !table.is_bucketed() => State::default(),
        Some(SnapshotId(0)) => State::default(),
        Some(id) => {
            let missing = || Error::not_found(format!("{} has no snapshot {id}", table.table()));
            State::of(table, Some(table.files.snapshot(id).await?.ok_or_else(missing)?)).await?
        }
        None => State::latest(table).await?,
    };
    state.plan(table, Extent::Everything, None).await
}

impl Writer {
    /// A writer of all columns.
    pub async fn new(handle: &Handle, options: WriterOptions) -> Result<Self> {
        Self::start(handle.open().await?, options, handle.share()).await
    }

    async fn start(table: Opened, options: WriterOptions, share: Option<&Plan>) -> Result<Self> {
        table.require_latest()?;
        table.schema.check_writable(&table.schema.fields)?;
        let intake = Intake::new(&table, None)?;
        let mut request = WriteRequest::default();
        let ids = &table.ports.ids;
        if options.real_buckets {
            postpone::require_postponed(&table)?;
            request.bucket_counts =
                options.bucket_plan.map(|plan| plan.counts(&table)).transpose()?;
        } else if table.settings.bucket_mode == BucketMode::Postpone {
            let user = options.user.unwrap_or_else(|| table.settings.commit_user(ids.next()));
            request.pending =
                Some(PendingWriter::new(&table.settings.file_prefix, &user, ids.next())?);
        }
        let plan = match share {
            Some(share) => table.adopt(share),
            None => {
                capture(&table, options.overwrites || request.pending.is_some(), options.restore)
                    .await?
            }
        };
        let view = select(&table, Work::Write, plan).await?;
        Ok(Self {
            table,
            view,
            overwrites: options.overwrites,
            is_share: share.is_some(),
            is_behind: false,
            request,
            intake,
            rows: None,
            failure: None,
        })
    }

    /// The executor that it runs on.
    pub fn executor(&self) -> &Selection {
        &self.view.selection
    }

    /// Moves to the fallback executor, with the plan that it has captured.
    pub async fn use_fallback(&mut self) -> Result<()> {
        self.require_no_rows("executor")?;
        self.view = self.view.on_fallback(&self.table).await?;
        Ok(())
    }

    /// Lets `change` replace its source or consumer of blobs.
    pub fn set_blobs(&mut self, change: impl FnOnce(&mut BlobAccess)) -> Result<()> {
        self.require_no_rows("blob source or consumer")?;
        change(&mut self.table.ports.blobs);
        self.view = self.view.with_ports_of(&self.table);
        Ok(())
    }

    /// Makes it store just the columns `names`.
    pub fn set_columns(&mut self, names: &[String]) -> Result<()> {
        self.require_no_rows("columns")?;
        self.intake = Intake::new(&self.table, Some(names))?;
        Ok(())
    }

    /// Takes more rows. If it refuses a batch after taking part of it, all staged rows are dropped.
    pub async fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.check_usable()?;
        for (index, piece) in self.intake.pieces(batch)?.iter().enumerate() {
            let written = match self.intake.conform(&self.table, piece) {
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
        self.view.staging.release();
        hand_over(&self.table, staged).await
    }

    /// Drops the rows since the last [`prepare`](Self::prepare), and removes their files.
    pub async fn abort(&mut self) {
        // A consumer's descriptors are good only once their files are complete.
        if let Some(rows) = self.rows.take()
            && self.table.ports.blobs.consumer.is_some()
            && self.failure.is_none()
            && let Err(error) = rows.finish().await
        {
            tracing::warn!("some blobs that the consumer was told of are lost: {error}");
        }
        self.intake.restart();
        self.view.staging.discard().await;
    }

    async fn pass_on(&mut self, batch: RecordBatch) -> Result<()> {
        self.table.advance(batch.num_rows())?;
        if std::mem::take(&mut self.is_behind) {
            self.view =
                self.view.on(&self.table, capture(&self.table, self.overwrites, None).await?);
        }
        let start = || {
            let mut request = self.request.clone();
            request.columns.clone_from(&self.intake.stored);
            NewRows::new(&self.table, &self.view, request)
        };
        self.rows.get_or_insert_with(start).write(batch).await
    }

    async fn finish(&mut self) -> Result<Staged> {
        let outputs = match self.rows.take() {
            Some(rows) => rows.finish().await?,
            None => Vec::new(),
        };
        let mut changes = Changes::default();
        changes.inserted = self.intake.restart();
        let mut staged = messages_for(&self.view, outputs)?.counting(changes);
        match &mut self.request.pending {
            Some(pending) => pending.put_in_order(
                staged.messages.iter_mut().flat_map(|message| &mut message.new_files),
            ),
            None => self.is_behind = true,
        }
        // New rows depend on no snapshot. The latest is where a search for this commit starts.
        if !self.is_share {
            let baseline = self.table.latest_snapshot().await?.map(|snapshot| snapshot.baseline());
            staged.messages.iter_mut().for_each(|message| message.baseline.clone_from(&baseline));
        }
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

    fn require_no_rows(&self, setting: &str) -> Result<()> {
        match self.rows {
            Some(_) => Err(Error::invalid(format!(
                "a writer's {setting} cannot change while it holds rows"
            ))),
            None => Ok(()),
        }
    }
}
