//! The commit loop. An attempt is won, lost, or of unknown outcome; only the history settles it.

pub(crate) mod jobs;

mod attempt;
mod buckets;
mod examine;
mod history;
mod indexes;
mod manifests;
mod messages;
mod new_files;
mod rebase;
mod restage;
mod restore;
mod vectors;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rowsmith_domain::commit::{
    Authorship, CommitMessage, Conflict, Interim, Overwrite, Replaced, rules,
};
use rowsmith_domain::ids::{RowRange, SnapshotId};
use rowsmith_domain::location::Location;
use rowsmith_domain::schema::{Schema, Schemas};
use rowsmith_domain::snapshot::{BATCH_IDENTIFIER, Snapshot};
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::Publish;

use self::attempt::Attempt;
use self::history::History;
pub(crate) use self::manifests::commit_live_manifests;
pub(crate) use self::messages::{add_message, discard, hand_over, message_for, messages_for};
use self::messages::{check_staged, marker, staged_files};
use self::rebase::Standing;
pub use self::restage::{Restaging, plan_restaging, restage_share};
pub(crate) use self::restore::commit_restore;
use crate::compact::HiddenRows;
use crate::handle::{Handle, Opened};
use crate::index::remember_indexes;
use crate::planner::State;
use crate::staging::remove;
use crate::{Outcome, Staged};

/// How often an attempt is sent again while its outcome stays unknown.
const RESENDS: u32 = 3;

/// Who commits, and how.
#[derive(Debug, Clone, Default)]
pub struct CommitOptions {
    /// The commit user; a new one by default.
    pub user: Option<String>,
    /// A stream's checkpoint number; none for a batch.
    pub identifier: Option<i64>,
    /// Notes to store in the snapshot.
    pub properties: BTreeMap<String, String>,
    /// What the messages' rows replace.
    pub overwrite: Option<Overwrite>,
}

/// Commits `messages` as one snapshot. Those that were committed before are left out.
///
/// Their files stay whatever happens; [`abort`] removes them.
pub async fn commit(
    handle: &Handle,
    messages: Vec<CommitMessage>,
    options: CommitOptions,
) -> Result<Outcome> {
    let table = handle.open().await?;
    let markers = messages.iter().filter_map(marker).collect();
    let hidden = HiddenRows::of(&table, &messages);
    let outcome = Commit::handed(&table, messages, options)?.run().await?;
    if !table.dry_run {
        remove(table.files.storage.as_ref(), markers).await;
    }
    Ok(hidden.reveal(&table, outcome).await)
}

/// Checks `messages` against the commits since they were staged, and stores nothing. Returns the
/// row ids of the groups whose updates a commit would now stage anew.
pub async fn check(handle: &Handle, messages: Vec<CommitMessage>) -> Result<Vec<RowRange>> {
    let table = handle.open().await?;
    let (.., Standing { stale, .. }) = Commit::examined(&table, messages).await?;
    Ok(Vec::from_iter(stale.into_iter().map(|(_, range)| range).collect::<BTreeSet<_>>()))
}

/// Removes the files of `messages`, unless a snapshot may hold them.
pub async fn abort(handle: &Handle, messages: &[CommitMessage]) -> Result<()> {
    let table = handle.open().await?;
    messages::check_table(&table, messages)?;
    if let Some(snapshot) = History::since_staging(messages).find_any(&table, messages).await? {
        return Err(Error::invalid(format!(
            "these messages cannot be aborted: snapshot {snapshot} committed them"
        )));
    }
    if !table.dry_run {
        for file in staged_files(&table, messages)? {
            table.files.storage.delete(&file).await?;
        }
    }
    Ok(())
}

/// Commits what this very operation staged, and removes it if the commit certainly failed.
pub(crate) async fn commit_fresh(
    table: &Opened,
    staged: Staged,
    overwrite: Option<Overwrite>,
) -> Result<Outcome> {
    let Staged { messages, rows, changes, bytes_written, executor } = staged;
    let (files, hidden) =
        (messages::data_files(table, &messages)?, HiddenRows::of(table, &messages));
    let mut commit =
        Commit::new(table, messages, CommitOptions { overwrite, ..CommitOptions::default() });
    commit.owned = files;
    commit.may_reroute = !commit.messages.iter().any(CommitMessage::depends_on_rows);
    let outcome = hidden.reveal(table, commit.run().await?).await;
    Ok(Outcome {
        rows,
        changes,
        bytes_written: bytes_written + outcome.bytes_written,
        executor,
        ..outcome
    })
}

/// Commits what this very operation staged, and leaves its files to it if that fails.
pub(crate) async fn commit_keeping_files(
    table: &Opened,
    messages: Vec<CommitMessage>,
) -> Result<Outcome> {
    Commit::new(table, messages, CommitOptions::default()).run().await
}

/// What a commit publishes.
enum Subject {
    Messages,
    /// The files of an earlier snapshot.
    Restored(Box<Snapshot>),
    /// The same files, in new manifests.
    Manifests,
}

struct Commit<'a> {
    table: &'a Opened,
    /// As last rebased.
    messages: Vec<CommitMessage>,
    author: Authorship,
    overwrite: Option<Overwrite>,
    replaced: Option<Replaced>,
    subject: Subject,
    history: History,
    /// The commits that the messages have not been checked against yet.
    interim: Vec<Interim>,
    schemas: Schemas,
    /// Whether the messages were out of our hands, and may have been aborted.
    handed_back: bool,
    /// Whether no executor has been prepared for them in this operation.
    needs_executor: bool,
    /// Whether rows may go to another number of buckets than they were staged for.
    may_reroute: bool,
    /// The data files that nobody else knows of.
    owned: Vec<Location>,
    /// The size of the files that rebasing wrote.
    bytes_written: u64,
    /// How many index files the last attempt dropped because it changed their column.
    stale_indexes: usize,
    /// The attempt that was sent, until the history shows who got its id.
    unsettled: Option<Attempt>,
}

impl<'a> Commit<'a> {
    /// For messages that nobody else has, so that only a change of existing rows needs the history.
    fn new(table: &'a Opened, messages: Vec<CommitMessage>, options: CommitOptions) -> Self {
        let CommitOptions { user, identifier, properties, overwrite } = options;
        let author = Authorship {
            uuid: table.ports.ids.next(),
            user: user.unwrap_or_else(|| table.settings.commit_user(table.ports.ids.next())),
            identifier: identifier.unwrap_or(BATCH_IDENTIFIER),
            properties,
            overwrites: false,
        };
        let mut schemas = Schemas::default();
        schemas.insert(table.schema.clone());
        let changes_rows = messages.iter().any(CommitMessage::depends_on_history);
        Self {
            table,
            history: if changes_rows {
                History::since_staging(&messages)
            } else {
                History::default()
            },
            messages,
            author,
            overwrite,
            replaced: None,
            subject: Subject::Messages,
            interim: Vec::new(),
            schemas,
            handed_back: false,
            needs_executor: false,
            may_reroute: false,
            owned: Vec::new(),
            bytes_written: 0,
            stale_indexes: 0,
            unsettled: None,
        }
    }

    /// For messages from a caller, which may have been committed or aborted since.
    fn handed(
        table: &'a Opened,
        mut messages: Vec<CommitMessage>,
        options: CommitOptions,
    ) -> Result<Self> {
        table.require_latest()?;
        table.schema.check_writable(&[])?;
        messages::check_table(table, &messages)?;
        let mut seen = HashSet::new();
        messages.retain(|message| seen.insert(message.id));
        let history = History::since_staging(&messages);
        Ok(Self {
            history,
            handed_back: true,
            needs_executor: true,
            ..Self::new(table, messages, options)
        })
    }

    /// How messages from a caller stand towards the latest snapshot and schema.
    async fn examined(
        table: &'a Opened,
        messages: Vec<CommitMessage>,
    ) -> Result<(Self, State, Schema, Standing)> {
        let mut commit = Self::handed(table, messages, CommitOptions::default())?;
        commit.check_together().await?;
        let latest = table.latest_snapshot().await?;
        commit.catch_up(latest.as_ref()).await?;
        let (state, schema) = commit.look_at(latest).await?;
        let standing = Box::pin(commit.review(&state, &schema, false)).await?;
        Ok((commit, state, schema, standing))
    }

    async fn run(mut self) -> Result<Outcome> {
        let snapshot = match (Box::pin(self.publish()).await, &self.unsettled) {
            (Err(error), Some(sent)) => {
                return Err(Conflict::outcome_unknown(&sent.commit.snapshot, error).into());
            }
            (snapshot, _) => snapshot,
        };
        if let Some(won) = &self.unsettled {
            let published = HashSet::<_>::from_iter(staged_files(self.table, &self.messages)?);
            self.owned.retain(|file| !published.contains(file));
            self.bytes_written += won.bytes;
            Box::pin(remember_indexes(self.table, &self.messages)).await;
            if let files @ 1.. = self.stale_indexes {
                tracing::info!("{files} of the index files had old values, and went; build again");
            }
        }
        if !self.table.dry_run {
            remove(self.table.files.storage.as_ref(), self.owned).await;
        }
        Ok(Outcome { snapshot: snapshot?, bytes_written: self.bytes_written, ..Outcome::default() })
    }

    async fn publish(&mut self) -> Result<Option<SnapshotId>> {
        let table = self.table;
        self.check_together().await?;
        if let Some(overwrite) = &self.overwrite {
            self.replaced = overwrite.bind(
                &self.messages,
                &table.partitioning,
                &table.settings,
                &table.ports.clock.zone(),
            )?;
            self.author.overwrites = self.replaced.is_some();
        }
        let is_empty = matches!(self.subject, Subject::Messages)
            && self.messages.is_empty()
            && !self.author.overwrites;
        // An operation that found nothing to change leaves no snapshot, whatever the option says.
        let is_wanted = !table.settings.ignore_empty_commit && self.handed_back;
        if table.dry_run || (is_empty && !is_wanted) {
            return Ok(None);
        }
        self.retry().await.map(Some)
    }

    async fn check_together(&mut self) -> Result<()> {
        let ids =
            self.messages.iter().flat_map(|m| &m.new_files).map(|file| file.schema_id).collect();
        self.table.files.load_schemas(&mut self.schemas, ids).await?;
        rules::check_together(&self.messages, self.overwrite.is_some(), &self.schemas)
    }

    async fn retry(&mut self) -> Result<SnapshotId> {
        let (table, started_millis) = (self.table, self.table.ports.clock.now_millis());
        if let Some(snapshot) = self.earlier_checkpoint().await? {
            return Ok(snapshot);
        }
        let (mut attempts, mut doubts) = (0, Vec::new());
        loop {
            let latest = table.latest_snapshot().await?;
            if let Some(snapshot) = self.catch_up(latest.as_ref()).await? {
                return Ok(snapshot);
            }
            let attempt = match &self.unsettled {
                // Its id is still free, and sending the same snapshot again cannot apply it twice.
                Some(attempt) => attempt,
                None => {
                    if attempts > 0 && !table.may_retry(attempts, started_millis) {
                        return Err(Conflict::contended(attempts).into());
                    }
                    if std::mem::take(&mut self.handed_back) {
                        check_staged(table, &self.messages).await?;
                    }
                    attempts += 1;
                    doubts.clear();
                    let attempt = match self.attempt(latest.clone()).await {
                        Err(error)
                            if error.kind() == ErrorKind::Corrupt
                                && let Some(base) = latest
                                && table.files.snapshot(base.id).await?.is_none() =>
                        {
                            return Err(Conflict::baseline_expired(base.id).into());
                        }
                        attempt => attempt?,
                    };
                    self.history.include(attempt.commit.snapshot.id);
                    self.unsettled.insert(attempt)
                }
            };
            let id = attempt.commit.snapshot.id;
            match table
                .ports
                .catalog
                .publish_snapshot(&table.files.storage, table.table(), &attempt.commit)
                .await
            {
                Ok(Publish::Won) => return Ok(id),
                Ok(Publish::Lost) => doubts.push(Error::internal(format!(
                    "snapshot {id} exists but is not the latest or before it"
                ))),
                Ok(Publish::Unknown(cause)) => doubts.push(cause),
                Err(refusal) if doubts.is_empty() => {
                    self.discard_attempt().await;
                    return Err(refusal);
                }
                Err(refusal) => return Err(refusal),
            }
            let resends = u32::try_from(doubts.len() - 1).unwrap_or(u32::MAX);
            if resends >= RESENDS {
                return Err(doubts.swap_remove(0));
            }
            table.back_off(attempts - 1 + resends).await;
        }
    }

    async fn discard_attempt(&mut self) {
        if let Some(attempt) = self.unsettled.take() {
            remove(self.table.files.storage.as_ref(), attempt.files).await;
        }
    }
}
