//! The commit loop. An attempt is won, lost, or of unknown outcome; only the history settles it.

mod attempt;
mod history;
mod messages;
mod vectors;

use std::collections::BTreeMap;
use std::time::Duration;

use rowsmith_domain::commit::{Authorship, CommitMessage, Conflict, Overwrite, Replaced, rules};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::schema::Schemas;
use rowsmith_domain::snapshot::BATCH_IDENTIFIER;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::Publish;

use self::attempt::Attempt;
use self::history::History;
use self::messages::{check_staged, staged_files};
pub(crate) use self::messages::{marker, messages_for};
use crate::handle::{Handle, Opened};
use crate::staging::{check_cancelled, remove};
use crate::{Outcome, Staged};

/// How often one attempt is sent while its outcome stays unknown.
const SENDS: u32 = 3;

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
    mut messages: Vec<CommitMessage>,
    options: CommitOptions,
) -> Result<Outcome> {
    let table = handle.open().await?;
    table.require_latest()?;
    table.schema.check_writable(&[])?;
    messages::check_table(&table, &messages)?;
    let mut seen = std::collections::HashSet::new();
    messages.retain(|message| seen.insert(message.id));
    let history = History::since_staging(&messages);
    let markers = messages.iter().filter_map(marker).collect();
    let outcome = Commit::new(&table, messages, options, history, true)?.run().await?;
    if !table.dry_run {
        remove(table.files.storage.as_ref(), markers).await;
    }
    Ok(outcome)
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
    let Staged { messages, rows, bytes_written, executor } = staged;
    let files = staged_files(table, &messages)?;
    // Nobody else has these messages, so only a change to existing rows needs the history.
    let changes_rows = messages.iter().any(|message| message.changed_ranges().next().is_some());
    let history = if changes_rows { History::since_staging(&messages) } else { History::default() };
    let options = CommitOptions { overwrite, ..CommitOptions::default() };
    match async { Commit::new(table, messages, options, history, false)?.run().await }.await {
        Ok(outcome) => Ok(Outcome {
            rows,
            bytes_written: bytes_written + outcome.bytes_written,
            executor,
            ..outcome
        }),
        Err(error) => {
            if error.kind() != ErrorKind::OutcomeUnknown && !table.dry_run {
                remove(table.files.storage.as_ref(), files).await;
            }
            Err(error)
        }
    }
}

struct Commit<'a> {
    table: &'a Opened,
    messages: Vec<CommitMessage>,
    author: Authorship,
    replaced: Option<Replaced>,
    history: History,
    schemas: Schemas,
    /// Whether the messages were out of our hands, and may have been aborted.
    handed_back: bool,
    /// The attempt that was sent, until the history shows who got its id.
    unsettled: Option<Attempt>,
}

impl<'a> Commit<'a> {
    fn new(
        table: &'a Opened,
        messages: Vec<CommitMessage>,
        options: CommitOptions,
        history: History,
        handed_back: bool,
    ) -> Result<Self> {
        let CommitOptions { user, identifier, properties, overwrite } = options;
        if overwrite.is_some()
            && messages.iter().any(|message| message.changed_ranges().next().is_some())
        {
            return Err(Error::invalid("an overwrite cannot also update or delete rows by row id"));
        }
        let bind = |o: Overwrite| {
            o.bind(&messages, &table.partitioning, &table.settings, &table.ports.clock.zone())
        };
        let replaced = overwrite.map(bind).transpose()?.flatten();
        let author = Authorship {
            uuid: table.ports.ids.next(),
            user: user.unwrap_or_else(|| table.settings.commit_user(table.ports.ids.next())),
            identifier: identifier.unwrap_or(BATCH_IDENTIFIER),
            properties,
            overwrites: replaced.is_some(),
        };
        let mut schemas = Schemas::default();
        schemas.insert(table.schema.clone());
        Ok(Self {
            table,
            messages,
            author,
            replaced,
            history,
            schemas,
            handed_back,
            unsettled: None,
        })
    }

    async fn run(mut self) -> Result<Outcome> {
        let is_empty = self.messages.is_empty() && self.replaced.is_none();
        if self.table.dry_run || (is_empty && self.table.settings.ignore_empty_commit) {
            return Ok(Outcome::default());
        }
        let ids =
            self.messages.iter().flat_map(|m| &m.new_files).map(|file| file.schema_id).collect();
        self.table.files.load_schemas(&mut self.schemas, ids).await?;
        rules::check_together(&self.messages, &self.schemas)?;
        match (self.retry().await, self.unsettled) {
            (Ok(snapshot), attempt) => {
                let bytes_written = attempt.map_or(0, |attempt| attempt.bytes);
                Ok(Outcome { snapshot: Some(snapshot), bytes_written, ..Outcome::default() })
            }
            (Err(error), None) => Err(error),
            (Err(error), Some(attempt)) => Err(Error::new(
                ErrorKind::OutcomeUnknown,
                format!(
                    "snapshot {} may or may not be this commit (its uuid would be {}); \
                     check the history before trying again: {error}",
                    attempt.snapshot.id, self.author.uuid
                ),
            )),
        }
    }

    async fn retry(&mut self) -> Result<SnapshotId> {
        let (table, clock) = (self.table, &self.table.ports.clock);
        let timeout = i64::try_from(table.settings.commit_timeout.as_millis()).unwrap_or(i64::MAX);
        let deadline = clock.now_millis().saturating_add(timeout);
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
                    let has_retries =
                        table.settings.commit_retries.is_none_or(|retries| attempts <= retries);
                    if attempts > 0 && (!has_retries || clock.now_millis() > deadline) {
                        return Err(Conflict::contended(attempts).into());
                    }
                    if std::mem::take(&mut self.handed_back) {
                        check_staged(table, &self.messages).await?;
                    }
                    attempts += 1;
                    doubts.clear();
                    let attempt = self.attempt(latest).await?;
                    self.history.include(attempt.snapshot.id);
                    self.unsettled.insert(attempt)
                }
            };
            let id = attempt.snapshot.id;
            match table
                .ports
                .catalog
                .publish_snapshot(&table.files.storage, table.table(), &attempt.snapshot)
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
            if doubts.len() > SENDS as usize {
                return Err(doubts.swap_remove(0));
            }
            clock
                .sleep(self.backoff(attempts + u32::try_from(doubts.len()).unwrap_or(0) - 2))
                .await;
        }
    }

    async fn discard_attempt(&mut self) {
        if let Some(attempt) = self.unsettled.take() {
            remove(self.table.files.storage.as_ref(), attempt.files).await;
        }
    }

    /// A random wait below a ceiling that doubles, so that racing writers spread out.
    fn backoff(&self, earlier_waits: u32) -> Duration {
        let settings = &self.table.settings;
        let ceiling = settings.commit_min_wait.saturating_mul(2_u32.saturating_pow(earlier_waits));
        let random = u32::from(self.table.ports.ids.next().as_bytes()[15]);
        ceiling.min(settings.commit_max_wait) / 256 * (random + 1)
    }

    fn check_cancelled(&self) -> Result<()> {
        check_cancelled(self.table.ports.progress.as_ref())
    }
}
