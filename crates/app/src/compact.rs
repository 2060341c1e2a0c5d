//! Joining small files and column updates into whole files.

use rowsmith_domain::commit::{CommitMessage, Conflict, Pack};
use rowsmith_domain::compaction::packs;
use rowsmith_domain::expr::Expr;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;
use serde::Serialize;

use crate::basis::Basis;
use crate::commit::{commit_keeping_files, discard};
use crate::handle::{Handle, Opened};

use crate::Outcome;
use crate::planner::Scope;
use crate::predicate::{in_partitions, is_of_partitions};
use crate::select::{Chooser, Selected};

/// How often packs that others changed meanwhile are staged again.
const ROUNDS: u32 = 3;

/// What to compact, and how.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Compaction {
    filter: Option<Expr>,
    materializes: bool,
}

impl Compaction {
    /// Every run of small groups, and every group of many files. Row ids stay as they are.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the partitions that match a condition on the partition columns.
    pub fn partitions(self, condition: Expr) -> Self {
        Self { filter: Some(condition), ..self }
    }

    /// Also rewrites the groups that have deleted rows, without those. Their other rows, and those
    /// of the groups joined with them, get new row ids, and their partitions lose their global
    /// indexes.
    pub fn materialize_deletions(self) -> Self {
        Self { materializes: true, ..self }
    }
}

/// What a compaction did.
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
    /// How many deleted rows it left out.
    pub rows_removed: u64,
}

/// Compacts, and commits. A pack that another writer changed meanwhile is redone alone.
pub async fn compact(handle: &Handle, request: &Compaction) -> Result<Compacted> {
    let (mut chooser, mut total, mut round) = (Chooser::default(), Compacted::default(), 1);
    loop {
        let basis = Basis::open(handle).await?;
        let (table, (plan, planned)) = (&basis.table, plan(&basis, request).await?);
        let view = chooser.choose(table, Work::Compact, plan).await?;
        let mut messages = chooser.settle(stage(table, &view, planned).await).await?;
        let mut overtaken = None;
        let outcome = loop {
            match commit_keeping_files(table, messages.clone()).await {
                Ok(outcome) => break outcome,
                Err(error) => overtaken = Some(drop_overtaken(table, &mut messages, error).await?),
            }
        };
        total.count(&messages, Outcome { executor: Some(view.selection), ..outcome });
        match overtaken {
            None => return Ok(total),
            Some(conflict) if round == ROUNDS => return Err(conflict),
            Some(_) => round += 1,
        }
    }
}

async fn plan(basis: &Basis, request: &Compaction) -> Result<(Plan, Vec<Pack>)> {
    let table = &basis.table;
    basis.require_whole("a compaction")?;
    table.schema.check_writable(&table.schema.fields)?;
    if table.settings.row_tracking && !table.settings.data_evolution {
        return Err(Error::unsupported(
            "compacting a table that has row tracking but no data evolution is not supported",
        ));
    }
    let filter = table.condition(request.filter.as_ref())?;
    if !is_of_partitions(table, &filter) {
        return Err(Error::invalid("a compaction's condition may only name partition columns"));
    }
    let mut plan = basis.plan(Scope::Matching(&filter)).await?;
    let packs =
        packs(&in_partitions(table, plan.groups, &filter)?, &table.settings, request.materializes);
    plan.groups = packs.iter().flat_map(|pack| pack.groups.clone()).collect();
    Ok((plan, packs))
}

async fn stage(table: &Opened, view: &Selected, packs: Vec<Pack>) -> Result<Vec<CommitMessage>> {
    let mut messages = Vec::new();
    for pack in packs {
        let mut message = view.message(pack.groups[0].partition.clone());
        message.new_files.extend(view.executor.compact(&view.job, &pack).await?);
        message.new_files.iter_mut().for_each(|file| pack.inherit(file));
        table.ports.progress.rows(pack.groups.iter().map(FileGroup::rows).sum());
        message.pack = Some(pack);
        messages.push(message);
    }
    Ok(messages)
}

/// Takes the pack that `error` is about out of `messages`, and returns the error. Any other
/// failure ends the compaction.
async fn drop_overtaken(
    table: &Opened,
    messages: &mut Vec<CommitMessage>,
    error: Error,
) -> Result<Error> {
    let named = match error.conflict() {
        Some(Conflict::OutcomeUnknown { .. }) => return Err(error),
        Some(Conflict::Layout { file, .. }) => file.as_ref(),
        _ => None,
    };
    let holds = |message: &CommitMessage| {
        message.pack.iter().flat_map(Pack::files).any(|file| Some(&file.name) == named)
    };
    match messages.iter().position(holds) {
        Some(index) => discard(table, &[messages.remove(index)]).await.map(|()| error),
        None => discard(table, messages).await.and(Err(error)),
    }
}

impl Compacted {
    fn count(&mut self, messages: &[CommitMessage], mut outcome: Outcome) {
        for (message, pack) in
            messages.iter().filter_map(|message| Some((message, message.pack.as_ref()?)))
        {
            self.files_removed += pack.files().count() as u64;
            self.files_added += message.new_files.len() as u64;
            let rows: u64 = message.new_files.iter().map(|file| file.rows).sum();
            self.rows_removed += pack.groups.iter().map(FileGroup::rows).sum::<u64>() - rows;
            outcome.rows += rows;
            outcome.bytes_written += message.new_files.iter().map(|file| file.size).sum::<u64>();
        }
        self.outcome.absorb(outcome);
    }
}
