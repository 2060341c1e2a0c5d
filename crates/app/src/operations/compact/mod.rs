//! Joining small files and column updates into whole files, and sorted runs into one.

mod pending;
mod upkeep;

use std::collections::HashSet;

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::BucketMode;
use rowsmith_domain::commit::{CommitMessage, Conflict, Pack};
use rowsmith_domain::compaction::{Live, current_groups, interleaved_files, packs};
use rowsmith_domain::expr::{Expr, Predicate};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::expiry::RecordExpiry;
use rowsmith_domain::keyed::levels;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::snapshot::MESSAGE;
use rowsmith_domain::{Error, ErrorKind, Result, erasure, tracking};
use rowsmith_ports::Work;
use serde::Serialize;

pub(super) use self::upkeep::{Buckets, Upkeep};
use crate::changing::{Basis, Outcome, messages_for};
use crate::commit::{commit_keeping_files, commit_live_manifests, discard};
use crate::reading::{Chooser, Extent, View, in_partitions, latest_groups};
use crate::table::{Handle, Opened};

/// How often packs that others changed meanwhile are staged again.
const ROUNDS: u32 = 3;

/// What to compact, and how.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Compaction {
    filter: Option<Expr>,
    /// If given, no partition but these.
    among: Option<HashSet<BinaryRow>>,
    materializes: bool,
}

impl Compaction {
    /// Every run of small groups, and every group of many files. Row ids stay as they are. On a
    /// primary-key table, pending rows get their buckets, and each bucket becomes one sorted run.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the partitions that match a condition on the partition columns.
    pub fn partitions(self, condition: Expr) -> Self {
        Self { filter: Some(condition), ..self }
    }

    /// Also rewrites the groups that have deleted rows, without those, and joins small files whose
    /// row ids are not adjacent. With data evolution, the rows of all those files get new row ids,
    /// and their partitions lose their global indexes. A last snapshot then drops the statistics of
    /// removed files from the manifests.
    pub fn materialize_deletions(self) -> Self {
        Self { materializes: true, ..self }
    }
}

/// What a compaction or a rescale did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Compacted {
    /// The rows and bytes that it wrote, and its last snapshot.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// How many data files it replaced.
    pub files_removed: u64,
    /// How many it put in their place.
    pub files_added: u64,
    /// How many deleted rows and old versions of rows it left out.
    pub rows_removed: u64,
    /// How many small files stay apart because other rows have the ids between theirs.
    /// [`Compaction::materialize_deletions`] joins them.
    pub interleaved_files: u64,
}

/// Which files a compaction is after.
enum Goal<'a> {
    Asked(&'a Compaction),
    /// The pending files among those.
    Pending(&'a Compaction),
    /// Those that a write has made due.
    Due(&'a Upkeep),
    /// Those with values that no row has any more.
    Dead,
}

/// Compacts, and commits. A pack that another writer changed meanwhile is redone alone.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn compact(handle: &Handle, request: &Compaction) -> Result<Compacted> {
    let mut chooser = Chooser::default();
    let mut total = Compacted::default();
    let mut basis = Basis::open(handle).await?;
    basis.require_whole("a compaction")?;
    basis.table.schema.check_compactable()?;
    if basis.table.settings.bucket_mode == BucketMode::Postpone {
        run(&basis, &Goal::Pending(request), &mut chooser, &mut total).await?;
        basis = Basis::open(handle).await?;
    }
    run(&basis, &Goal::Asked(request), &mut chooser, &mut total).await?;
    if request.materializes {
        let tidied = commit_live_manifests(&handle.open().await?).await;
        total.outcome.absorb(tidied.map_err(|error| total.outcome.before(error))?);
    }
    Ok(total)
}

/// Writes the files again that have values which no row has any more.
pub(super) async fn erase(handle: &Handle) -> Result<Compacted> {
    let mut chooser = Chooser::default();
    let mut total = Compacted::default();
    let mut basis = Basis::open(handle).await?;
    basis.table.schema.check_compactable()?;
    if basis.table.settings.bucket_mode == BucketMode::Postpone {
        run(&basis, &Goal::Pending(&Compaction::new()), &mut chooser, &mut total).await?;
        basis = Basis::open(handle).await?;
    }
    run(&basis, &Goal::Dead, &mut chooser, &mut total).await?;
    Ok(total)
}

/// Compacts just `partitions`.
pub(super) async fn compact_partitions(
    handle: &Handle,
    partitions: Vec<BinaryRow>,
) -> Result<Compacted> {
    let among = Some(HashSet::from_iter(partitions));
    compact(handle, &Compaction { among, ..Compaction::new() }).await
}

/// Compacts after a write, and adds what it did to `total` also if it then fails.
pub(super) async fn keep_up(
    table: &Opened,
    upkeep: &Upkeep,
    mut chooser: Chooser,
    total: &mut Compacted,
) -> Result<()> {
    let mut handle = table.handle();
    handle.overrides.remove(MESSAGE);
    let basis = Basis::open_for_write(&handle).await?;
    let goal = Goal::Due(upkeep);
    match run(&basis, &goal, &mut chooser, total).await {
        // Others won a bucket in every round. A Java writer takes only its own files along.
        Err(error) if matches!(error.conflict(), Some(Conflict::Layout { .. })) => {
            let written = unmerged_files(&basis, &goal).await?;
            let left = unmerged_files(&basis.renewed().await?, &goal).await?;
            if written.is_disjoint(&left) { Ok(()) } else { Err(error) }
        }
        result => result,
    }
}

/// The names of the files at level 0 that `goal` is after.
async fn unmerged_files(basis: &Basis, goal: &Goal<'_>) -> Result<HashSet<String>> {
    let plan = plan(basis, goal).await?.plan;
    let files = plan.groups.into_iter().map(|group| group.anchor);
    Ok(files.filter(|file| file.level == 0).map(|file| file.name).collect())
}

async fn run(
    basis: &Basis,
    goal: &Goal<'_>,
    chooser: &mut Chooser,
    total: &mut Compacted,
) -> Result<()> {
    let mut result = Box::pin(run_round(basis, goal, chooser, total)).await;
    for _ in 1..ROUNDS {
        if !result.as_ref().is_err_and(is_overtaken) {
            break;
        }
        result = Box::pin(run_round(&basis.renewed().await?, goal, chooser, total)).await;
    }
    result
}

fn is_overtaken(error: &Error) -> bool {
    error.kind() == ErrorKind::Conflict
        && !matches!(error.conflict(), Some(Conflict::Contended { .. }))
}

/// Stages all packs, and commits those that nobody else has changed. If there are others, the
/// result is their conflict.
async fn run_round(
    basis: &Basis,
    goal: &Goal<'_>,
    chooser: &mut Chooser,
    total: &mut Compacted,
) -> Result<()> {
    let table = &basis.table;
    let Planned { plan, packs: planned, interleaved_files } = plan(basis, goal).await?;
    total.interleaved_files = interleaved_files;
    let view = chooser.choose(table, Work::Compact, plan).await?;
    let staged = match goal {
        Goal::Pending(_) => {
            let pending = planned.into_iter().flat_map(|pack| pack.groups).collect();
            pending::replay(table, &view, pending).await
        }
        _ => stage(table, &view, planned).await,
    };
    let mut messages = chooser.settle(staged).await?;
    let mut overtaken = None;
    let outcome = loop {
        match commit_keeping_files(table, messages.clone()).await {
            Ok(outcome) => break outcome,
            // The new files of pending rows belong to no one pack.
            Err(error)
                if matches!(goal, Goal::Pending(_)) && error.kind() == ErrorKind::Conflict =>
            {
                discard(table, &std::mem::take(&mut messages)).await?;
                overtaken = Some(error);
            }
            Err(error) => overtaken = Some(drop_overtaken(table, &mut messages, error).await?),
        }
    };
    total.count(&messages, Outcome { executor: Some(view.selection), ..outcome });
    overtaken.map_or(Ok(()), Err)
}

/// How many files of `groups` a compaction would replace.
pub(super) fn compactable(table: &Opened, groups: &[FileGroup]) -> u64 {
    let (pending, placed): (Vec<_>, Vec<_>) =
        groups.iter().cloned().partition(|group| group.bucket == BucketId::POSTPONE);
    let packs = match &table.keyed {
        _ if table.schema.check_compactable().is_err() => return 0,
        Some(_) => levels::full_packs(&placed, &table.settings, |_| false),
        None => packs(&placed, &table.settings, false),
    };
    (pending.len() + packs.iter().flat_map(Pack::files).count()) as u64
}

/// What one round sets out to do.
struct Planned {
    plan: Plan,
    packs: Vec<Pack>,
    /// The small files that it must leave apart.
    interleaved_files: u64,
}

async fn plan(basis: &Basis, goal: &Goal<'_>) -> Result<Planned> {
    let table = &basis.table;
    let settings = &basis.table.settings;
    let filter = match goal {
        Goal::Asked(request) | Goal::Pending(request) => {
            table.partition_condition(request.filter.as_ref())?
        }
        Goal::Due(_) | Goal::Dead => Predicate::ALWAYS,
    };
    let mut plan = basis.plan(Extent::Matching(&filter)).await?;
    plan.groups = in_partitions(table, plan.groups, &filter)?;
    if let Goal::Asked(request) | Goal::Pending(request) = goal
        && let Some(among) = &request.among
    {
        plan.groups.retain(|group| among.contains(&group.partition));
    }
    let (pending, groups): (Vec<_>, Vec<_>) =
        plan.groups.iter().cloned().partition(|group| group.bucket == BucketId::POSTPONE);
    let interleaved_files = match goal {
        Goal::Asked(request) if !request.materializes => interleaved_files(&groups, settings),
        _ => 0,
    };
    let packs = match goal {
        Goal::Pending(_) => {
            return Ok(Planned { plan, packs: vec![Pack::new(pending, true)], interleaved_files });
        }
        Goal::Due(upkeep) => upkeep.packs(&plan, groups, settings)?,
        Goal::Dead => erasure::packs(&plan, &groups, settings)?,
        Goal::Asked(_) if table.keyed.is_some() => {
            let expiry = RecordExpiry::at(&table.schema, table.ports.clock.now_millis())?;
            levels::full_packs(&groups, settings, |group| {
                expiry.as_ref().is_some_and(|expiry| expiry.may_reach(&plan, group) != Ok(false))
            })
        }
        Goal::Asked(request) => packs(&groups, settings, request.materializes),
    };
    plan.groups = packs.iter().flat_map(|pack| [&pack.groups[..], &pack.above].concat()).collect();
    Ok(Planned { plan, packs, interleaved_files })
}

async fn stage(table: &Opened, view: &View, packs: Vec<Pack>) -> Result<Vec<CommitMessage>> {
    let mut messages = Vec::new();
    for pack in packs {
        let mut staged =
            messages_for(view, view.executor.compact(&view.job, &pack).await?)?.messages;
        let mut message = staged.pop().unwrap_or_else(|| view.message(pack.groups[0].place()));
        for file in &message.new_files {
            tracking::check_ids_kept(file, &table.settings)?;
        }
        table.ports.progress.rows(pack.groups.iter().map(FileGroup::rows).sum());
        message.pack = Some(pack);
        messages.push(message);
    }
    Ok(messages)
}

/// Takes all packs that others have changed out of `messages`, and returns the `error` that one of
/// them met. Any other failure ends the compaction.
async fn drop_overtaken(
    table: &Opened,
    messages: &mut Vec<CommitMessage>,
    error: Error,
) -> Result<Error> {
    let (named, latest) = match error.conflict() {
        Some(Conflict::OutcomeUnknown { .. }) => return Err(error),
        Some(Conflict::Layout { file, .. }) => (file.as_ref(), latest_groups(table).await),
        _ => (None, Err(error.clone())),
    };
    let latest = match latest {
        Ok(groups) => groups,
        Err(failure) => return discard(table, messages).await.and(Err(failure)),
    };
    let live = Live::new(&latest);
    let is_overtaken = |message: &mut CommitMessage| {
        message.pack.as_ref().is_some_and(|pack| {
            pack.groups.iter().chain(&pack.above).any(|group| Some(&group.anchor.name) == named)
                || current_groups(message, pack, &live, &table.partitioning).is_err()
        })
    };
    let overtaken = Vec::from_iter(messages.extract_if(.., is_overtaken));
    if overtaken.is_empty() {
        return discard(table, messages).await.and(Err(error));
    }
    discard(table, &overtaken).await.map(|()| error)
}

impl Compacted {
    fn count(&mut self, messages: &[CommitMessage], mut outcome: Outcome) {
        let packs = || messages.iter().flat_map(|message| &message.pack);
        let files = || messages.iter().flat_map(|message| &message.new_files);
        self.files_removed += packs().flat_map(Pack::files).count() as u64;
        self.files_added += files().count() as u64;
        outcome.rows = files().filter(|file| !file.is_dedicated()).map(|file| file.rows).sum();
        self.rows_removed += packs()
            .flat_map(|pack| &pack.groups)
            .map(FileGroup::rows)
            .sum::<u64>()
            .saturating_sub(outcome.rows);
        outcome.bytes_written += messages.iter().map(CommitMessage::bytes).sum::<u64>();
        self.outcome.absorb(outcome);
    }
}
