//! Giving partitions another number of buckets.

mod stage;

use std::collections::BTreeMap;

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::{BucketCount, BucketMode};
use rowsmith_domain::commit::Conflict;
use rowsmith_domain::expr::Expr;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::options::Changelog;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::schema::SchemaChange;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::Work;

use self::stage::{Rewritten, stage};
use crate::changing::{Basis, Outcome};
use crate::commit::{Replanning, commit_rescaled, discard};
use crate::operations::compact::{Compacted, compact_partitions};
use crate::operations::define::alter;
use crate::reading::{Chooser, Extent, in_partitions, latest_groups};
use crate::table::{Handle, Opened};

/// Which partitions get how many buckets.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Rescale {
    buckets: Option<u32>,
    filter: Option<Expr>,
}

impl Rescale {
    /// Every partition gets as many buckets as the table's option `bucket` says.
    pub fn new() -> Self {
        Self::default()
    }

    /// So many buckets instead. If all partitions of a table with fixed buckets get them, that
    /// also becomes its option `bucket`.
    pub fn buckets(self, count: u32) -> Self {
        Self { buckets: Some(count), ..self }
    }

    /// Only the partitions that match a condition on the partition columns.
    pub fn partitions(self, condition: Expr) -> Self {
        Self { filter: Some(condition), ..self }
    }

    fn count_for(&self, table: &Opened) -> Result<BucketCount> {
        match (table.settings.bucket_mode, self.buckets) {
            (BucketMode::Unfixed, _) => Err(Error::invalid(
                "only fixed and postponed buckets can be rescaled, but the table has `bucket` = -1",
            )),
            (_, Some(count)) => i32::try_from(count)
                .ok()
                .and_then(BucketCount::new)
                .ok_or_else(|| Error::invalid("the number of buckets must be from 1 to 2^31-1")),
            (BucketMode::Fixed(count), None) => Ok(count),
            (_, None) => {
                Err(Error::invalid("say how many buckets to make; the table has `bucket` = -2"))
            }
        }
    }
}

/// The files of some partitions, without the pending ones, which stay as they are.
type Partitions = BTreeMap<BinaryRow, Vec<FileGroup>>;

/// Rewrites the partitions that have another number of buckets. One that another writer changed
/// meanwhile is redone alone.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn rescale(handle: &Handle, request: &Rescale) -> Result<Compacted> {
    let basis = Basis::open(handle).await?;
    basis.require_whole("a rescale")?;
    let table = &basis.table;
    let count = request.count_for(table)?;
    table.schema.check_writable(&table.schema.fields)?;
    if table.settings.row_tracking {
        return Err(Error::unsupported("rescaling a table that has row tracking is not supported"));
    }
    let sets_option = request.filter.is_none()
        && matches!(table.settings.bucket_mode, BucketMode::Fixed(old) if old != count);

    let mut run =
        Run { handle, request, count, chooser: Chooser::Open, total: Compacted::default() };
    match Box::pin(run.all(sets_option)).await {
        Ok(()) => Ok(run.total),
        Err(error) => Err(run.total.outcome.before(error)),
    }
}

/// One rescale, and what it has committed so far.
struct Run<'a> {
    handle: &'a Handle,
    request: &'a Rescale,
    count: BucketCount,
    chooser: Chooser,
    total: Compacted,
}

impl Run<'_> {
    /// The option changes last, so that a failure leaves a table that Java can write.
    async fn all(&mut self, sets_option: bool) -> Result<()> {
        self.partitions().await?;
        if sets_option && !self.handle.dry_run {
            let change = SchemaChange::SetOption("bucket".to_owned(), self.count.get().to_string());
            alter(self.handle, &[change]).await?;
            // Until now, a writer could start a partition with the old number.
            self.partitions().await?;
        }
        Ok(())
    }

    async fn partitions(&mut self) -> Result<()> {
        let mut replanning = Replanning::new(self.handle);
        loop {
            let basis = Basis::open(self.handle).await?;
            match Box::pin(self.round(&basis)).await {
                Err(error) => replanning.after(error, &basis.table).await?,
                Ok(()) => return Ok(()),
            }
        }
    }

    /// Stages all partitions that are due, and commits those that nobody else has changed. If
    /// there are others, the result is their conflict.
    async fn round(&mut self, basis: &Basis) -> Result<()> {
        let table = &basis.table;
        let (mut plan, mut due) = self.due(basis).await?;
        let mut overtaken = None;
        let unsettled = due.iter().filter(|(_, groups)| !is_settled(table, groups));
        let unsettled = Vec::from_iter(unsettled.map(|(partition, _)| partition.clone()));
        if !unsettled.is_empty() && !table.dry_run {
            let compacted = Box::pin(compact_partitions(self.handle, unsettled)).await?;
            self.total.outcome.bytes_written += compacted.outcome.bytes_written;
            self.total.outcome.snapshot =
                compacted.outcome.snapshot.or(self.total.outcome.snapshot);
            (plan, due) = self.due(&basis.renewed().await?).await?;
            if due.extract_if(.., |_, groups| !is_settled(table, groups)).count() > 0 {
                overtaken = Some(Conflict::contended(1).into());
            }
        }
        due.retain(|_, groups| !groups.is_empty());
        if due.is_empty() {
            return overtaken.map_or(Ok(()), Err);
        }
        // The plan may have a later schema than `basis`, whose files would lose its new columns.
        let table = &table.reopen(&plan.schema).await?;
        let view = self.chooser.choose(table, Work::Compact, plan).await?;
        let staged = stage(table, &view, due, self.count).await;
        let mut staged = self.chooser.settle(staged).await?;
        self.total.outcome.executor = Some(view.selection);

        while !staged.is_empty() {
            let messages = staged.iter().flat_map(|each| each.messages.clone()).collect();
            let before = staged.iter().flat_map(|each| each.before.clone()).collect();
            match commit_rescaled(table, messages, before).await {
                Ok(outcome) => self.count_in(table, &std::mem::take(&mut staged), outcome)?,
                Err(error) => overtaken = Some(drop_overtaken(table, &mut staged, error).await?),
            }
        }
        overtaken.map_or(Ok(()), Err)
    }

    /// The partitions that are asked for and have another number of buckets, or none yet.
    async fn due(&self, basis: &Basis) -> Result<(Plan, Partitions)> {
        let table = &basis.table;
        let filter = table.partition_condition(self.request.filter.as_ref())?;
        let plan = basis.plan(Extent::Matching(&filter)).await?;
        let mut due = Partitions::new();
        for group in in_partitions(table, plan.groups.clone(), &filter)? {
            let placed = due.entry(group.partition.clone()).or_default();
            if group.bucket != BucketId::POSTPONE {
                placed.push(group);
            }
        }
        let differs = |group: &FileGroup| group.total_buckets != self.count.get();
        due.retain(|_, placed| placed.is_empty() || placed.iter().any(differs));
        Ok((plan, due))
    }

    fn count_in(&mut self, table: &Opened, done: &[Rewritten], mut outcome: Outcome) -> Result<()> {
        let total = &mut self.total;
        for Rewritten { partition, before, messages } in done {
            let files = || messages.iter().flat_map(|message| &message.new_files);
            let rows: u64 = files().map(|file| file.rows).sum();
            outcome.rows += rows;
            outcome.bytes_written += files().map(|file| file.size).sum::<u64>();
            total.files_added += files().count() as u64;
            total.files_removed += before.len() as u64;
            total.rows_removed +=
                before.iter().map(FileGroup::rows).sum::<u64>().saturating_sub(rows);
            let name = table.partitioning.describe(partition)?;
            if !name.is_empty() {
                total.outcome.partitions.push(name);
            }
        }
        total.outcome.absorb(outcome);
        Ok(())
    }
}

/// Whether a partition owes nothing that only a compaction gives: its first buckets, the lookup of
/// its newest rows, or a changelog.
fn is_settled(table: &Opened, groups: &[FileGroup]) -> bool {
    let Some(keyed) = &table.keyed else { return true };
    let settings = &table.settings;
    let lowest_level = match settings.buckets.changelog {
        Changelog::FullCompaction => settings.buckets.top_level,
        _ => i32::from(keyed.looks_up(settings)),
    };
    !groups.is_empty() && groups.iter().all(|group| group.anchor.level >= lowest_level)
}

/// Takes all partitions that others have changed out of `staged`, and returns the `error` that one
/// of them met. Any other failure ends the round.
async fn drop_overtaken(
    table: &Opened,
    staged: &mut Vec<Rewritten>,
    error: Error,
) -> Result<Error> {
    if error.kind() == ErrorKind::OutcomeUnknown {
        return Err(error);
    }
    if let Some(Conflict::Layout { partition, .. }) = error.conflict()
        && let Ok(latest) = latest_groups(table).await
    {
        let mut now = BTreeMap::<_, BTreeMap<_, _>>::new();
        for group in latest.iter().filter(|group| group.bucket != BucketId::POSTPONE) {
            now.entry(&group.partition).or_default().insert(&group.anchor.name, group);
        }
        let is_overtaken = |each: &mut Rewritten| {
            let before = each.before.iter().map(|group| (&group.anchor.name, group));
            now.get(&each.partition) != Some(&BTreeMap::from_iter(before))
                || table.partitioning.path(&each.partition).is_ok_and(|path| path == *partition)
        };
        let overtaken = Vec::from_iter(staged.extract_if(.., is_overtaken));
        if !overtaken.is_empty() {
            let messages = Vec::from_iter(overtaken.into_iter().flat_map(|each| each.messages));
            return discard(table, &messages).await.map(|()| error);
        }
    }
    for each in staged {
        discard(table, &each.messages).await?;
    }
    Err(error)
}
