//! One commit, from its first attempt to its outcome.

use std::collections::HashSet;

use rowsmith_domain::commit::{
    Authorship, Changes, CommitMessage, Conflict, Interim, Overwrite, Replaced, Rewrite, Tally,
    rules,
};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::job::JobProgress;
use rowsmith_domain::keyed::universal::RunCounts;
use rowsmith_domain::location::Location;
use rowsmith_domain::schema::{Schema, Schemas};
use rowsmith_domain::snapshot::{BATCH_IDENTIFIER, MESSAGE, Snapshot};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Publish;

use super::CommitOptions;
use super::attempt::Attempt;
use super::effect::{Counter, Effect};
use super::files::change_files;
use super::hash_indexes::NewHashes;
use super::history::History;
use super::iceberg::refresh_iceberg;
use super::messages::{check_staged, check_table, staged_files};
use super::rebase::Standing;
use super::vectors::VectorChanges;
use crate::changing::Outcome;
use crate::reading::{Chooser, State};
use crate::table::{Opened, cancelled, remove, unless_expired};

/// How often an attempt is sent again while its outcome stays unknown.
const RESENDS: u32 = 3;

/// What a commit publishes.
pub(super) enum Subject {
    Messages,
    /// The files of an earlier snapshot.
    Restored(Box<Snapshot>),
    /// The same files, in new manifests.
    Manifests,
    /// The same files, in new manifests and without the table's statistics.
    BareManifests,
    /// Messages with the very rows of these groups, which are whole partitions.
    Rescaled(Vec<FileGroup>),
    /// The same files, without the progress of this job.
    WithoutJob(Box<JobProgress>),
}

/// Where a commit's messages come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// This operation staged them, and has no more use for them.
    Own,
    /// This operation staged them, and may try again with some.
    Lent,
    /// A caller held them, and may have committed or aborted them before.
    Handed,
}

pub(super) struct Commit<'a> {
    pub(super) table: &'a Opened,
    /// As last rebased.
    pub(super) messages: Vec<CommitMessage>,
    pub(super) origin: Origin,
    pub(super) subject: Subject,
    pub(super) author: Authorship,
    overwrite: Option<Overwrite>,
    only_after: Option<SnapshotId>,
    pub(super) sole_property: Option<&'static str>,
    pub(super) replaced: Option<Replaced>,
    /// What the messages change, if that is known.
    pub(super) changes: Option<Changes>,
    /// Whether another commit has come since one of the messages was planned.
    pub(super) is_overtaken: bool,
    pub(super) counter: Counter,
    pub(super) history: History,
    /// The commits that the messages have not been checked against yet.
    pub(super) interim: Vec<Interim>,
    /// The checked commits that may have deleted rows by id, and so won over the messages.
    pub(super) passed_deletes: HashSet<SnapshotId>,
    pub(super) schemas: Schemas,
    /// Gives the executor that staged the messages, if rows must be read or staged anew.
    pub(super) chooser: Chooser,
    /// The data files that nobody else knows of.
    pub(super) owned: Vec<Location>,
    /// The size of the files that rebasing wrote.
    pub(super) bytes_written: u64,
    /// How often it has written rows of a primary-key table again.
    pub(super) rewrites: u32,
    pub(super) new_hashes: NewHashes,
    /// The runs that the written buckets of a primary-key table had at the last attempt.
    pub(super) runs: RunCounts,
    /// The attempt that was sent, until the history shows who got its id.
    pub(super) unsettled: Option<Attempt>,
}

/// How messages stand towards the latest snapshot and schema.
pub(super) struct Examined {
    pub(super) state: State,
    pub(super) schema: Schema,
    pub(super) standing: Standing,
}

impl<'a> Commit<'a> {
    pub(super) fn new(
        table: &'a Opened,
        messages: Vec<CommitMessage>,
        origin: Origin,
        options: CommitOptions,
    ) -> Self {
        let CommitOptions {
            user,
            identifier,
            mut properties,
            overwrite,
            only_after,
            sole_property,
        } = options;
        properties.extend(table.message().map(|text| (MESSAGE.to_owned(), text.to_owned())));
        let author = Authorship {
            uuid: table.ports.ids.next(),
            user: user.unwrap_or_else(|| table.settings.commit_user(table.ports.ids.next())),
            identifier: identifier.unwrap_or(BATCH_IDENTIFIER),
            properties,
            overwrites: false,
        };
        let mut schemas = Schemas::default();
        schemas.insert(table.schema.clone());
        // New rows that nobody else has need no look at the history.
        let mut history = History::default();
        if origin == Origin::Handed
            || sole_property.is_some()
            || messages.iter().any(CommitMessage::depends_on_history)
        {
            history = History::since_staging(&messages);
        }
        let chooser = match (messages.first(), origin) {
            (None, _) => Chooser::Open,
            (Some(first), Origin::Handed) => Chooser::Named(first.executor.clone()),
            (Some(first), _) => Chooser::Prepared(first.executor.clone()),
        };
        Self {
            table,
            changes: Tally::sum(&messages),
            is_overtaken: false,
            messages,
            origin,
            subject: Subject::Messages,
            author,
            overwrite,
            only_after,
            sole_property,
            replaced: None,
            counter: Counter::default(),
            history,
            interim: Vec::new(),
            passed_deletes: HashSet::new(),
            schemas,
            chooser,
            owned: Vec::new(),
            bytes_written: 0,
            rewrites: 0,
            new_hashes: NewHashes::default(),
            runs: RunCounts::default(),
            unsettled: None,
        }
    }

    /// For messages from a caller, whose grant may be another than that of their staging.
    pub(super) async fn handed(
        table: &'a Opened,
        mut messages: Vec<CommitMessage>,
        options: CommitOptions,
    ) -> Result<Self> {
        table.require_latest()?;
        table.schema.check_writable(&[])?;
        check_table(table, &messages)?;
        if messages.iter().any(|message| message.depends_on_rows() || message.drops_partition) {
            table.authorize().await?;
        }
        let mut seen = HashSet::new();
        messages.retain(|message| seen.insert(message.id));
        Ok(Self::new(table, messages, Origin::Handed, options))
    }

    /// Checks the messages as an attempt would, and stores nothing.
    pub(super) async fn examine(&mut self) -> Result<Examined> {
        self.check_together().await?;
        let latest = self.table.latest_snapshot().await?;
        self.catch_up(latest.as_ref()).await?;
        let (state, schema) = self.look_at(latest).await?;
        let standing = Box::pin(self.review(&state, &schema, false)).await?;
        let mut messages = self.messages.clone();
        Rewrite::apply(&standing.rewrites, &mut messages);
        change_files(self.table, &messages, &state, &mut VectorChanges::default()).await?;
        Ok(Examined { state, schema, standing })
    }

    #[tracing::instrument(name = "commit", level = "debug", skip_all)]
    pub(super) async fn run(&mut self) -> Result<Outcome> {
        let outcome = match (Box::pin(self.publish()).await, &self.unsettled) {
            (Err(error), Some(sent)) => {
                return Err(Conflict::outcome_unknown(&sent.commit.snapshot, error).into());
            }
            (outcome, _) => outcome,
        };
        if let Some(won) = &self.unsettled {
            let published = HashSet::<_>::from_iter(staged_files(self.table, &self.messages)?);
            self.owned.retain(|file| !published.contains(file));
            self.bytes_written += won.bytes;
            if let files @ 1.. = won.stale_indexes {
                tracing::info!("{files} of the index files had old values, and went; build again");
            }
        }
        if !self.table.dry_run {
            remove(self.table.files.storage.as_ref(), std::mem::take(&mut self.owned)).await;
        }
        let outcome = outcome?;
        if outcome.snapshot.is_some() {
            let won = self.unsettled.as_ref().map(|won| won.commit.snapshot.schema_id);
            refresh_iceberg(self.table, won.unwrap_or_default()).await;
        }
        Ok(Outcome { bytes_written: self.bytes_written, ..outcome })
    }

    async fn publish(&mut self) -> Result<Outcome> {
        let table = self.table;
        self.check_together().await?;
        if let Some(overwrite) = &self.overwrite {
            let zone = table.ports.clock.zone();
            self.replaced =
                overwrite.bind(&self.messages, &table.partitioning, &table.settings, &zone)?;
            self.author.overwrites = self.replaced.is_some();
        }
        if table.dry_run {
            let effect = self.foresee().await?;
            return Ok(self.outcome(None, effect));
        }
        let is_empty = matches!(self.subject, Subject::Messages)
            && self.messages.is_empty()
            && !self.author.overwrites;
        // An operation that found nothing to change leaves no snapshot, whatever the option says.
        let is_wanted = !table.settings.ignore_empty_commit && self.origin == Origin::Handed;
        if is_empty && !is_wanted {
            return Ok(self.outcome(None, Effect::default()));
        }
        let snapshot = Some(self.retry().await?);
        Ok(match &self.unsettled {
            Some(won) => self.outcome(snapshot, won.effect.clone()),
            // An earlier call has applied it all.
            None => Outcome { snapshot, ..Outcome::default() },
        })
    }

    fn outcome(&self, snapshot: Option<SnapshotId>, effect: Effect) -> Outcome {
        let staged = self.changes.unwrap_or_default();
        let changes = effect.added_to(staged);
        let rows = if self.overwrite.is_some() { staged.rows() } else { changes.rows() };
        Outcome { rows, changes, partitions: effect.partitions, snapshot, ..Outcome::default() }
    }

    async fn check_together(&mut self) -> Result<()> {
        self.load_schemas().await?;
        rules::check_together(&self.messages, self.overwrite.is_some(), &self.schemas)
    }

    /// Loads the schemas of the staged files. A rebase writes some anew under a later one.
    pub(super) async fn load_schemas(&mut self) -> Result<()> {
        let files = self.messages.iter().flat_map(|message| &message.new_files);
        let ids = files.map(|file| file.schema_id).collect();
        self.table.files.load_schemas(&mut self.schemas, ids).await
    }

    async fn retry(&mut self) -> Result<SnapshotId> {
        let table = self.table;
        let started_millis = table.ports.clock.now_millis();
        if let Some(snapshot) = self.earlier_checkpoint().await? {
            return Ok(snapshot);
        }
        let mut attempts = 0;
        let mut waits = 0;
        let mut doubts = Vec::new();
        loop {
            let written_before = self.bytes_written;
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
                    if attempts == 0 && self.origin == Origin::Handed {
                        check_staged(table, &self.messages).await?;
                    }
                    attempts += 1;
                    doubts.clear();
                    let attempt = self.prepare_attempt(latest).await?;
                    self.unsettled.insert(attempt)
                }
            };
            let id = attempt.commit.snapshot.id;
            let storage = &table.files.storage;
            match table
                .ports
                .catalog
                .publish_snapshot(storage, table.table(), &attempt.commit)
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
            // After a rebase, each moment of waiting only adds to the next one.
            if self.bytes_written > written_before {
                self.remove_replaced().await?;
                waits = 0;
            }
            table.back_off(waits).await;
            waits += 1;
        }
    }

    /// Removes its files that a rebase has replaced. Only attempts that are known to be lost named
    /// them.
    async fn remove_replaced(&mut self) -> Result<()> {
        let named = HashSet::<_>::from_iter(staged_files(self.table, &self.messages)?);
        let replaced = self.owned.extract_if(.., |file| !named.contains(file)).collect();
        remove(self.table.files.storage.as_ref(), replaced).await;
        Ok(())
    }

    /// The attempt that follows `latest`, unless the user calls the commit off at this last moment.
    async fn prepare_attempt(&mut self, latest: Option<Snapshot>) -> Result<Attempt> {
        let table = self.table;
        let baseline = latest.as_ref().map(Snapshot::baseline);
        let base = latest.as_ref().map(|latest| latest.id);
        if self.only_after.is_some_and(|wanted| base != Some(wanted)) {
            return Err(Conflict::contended(1).into());
        }
        let attempt = Box::pin(self.attempt(latest)).await;
        let attempt = unless_expired(&table.files, base, attempt).await?;
        if table.ports.progress.is_cancelled_now() {
            remove(table.files.storage.as_ref(), attempt.files).await;
            return Err(cancelled());
        }
        self.history.include_after(baseline);
        Ok(attempt)
    }

    pub(super) async fn discard_attempt(&mut self) {
        if let Some(attempt) = self.unsettled.take() {
            remove(self.table.files.storage.as_ref(), attempt.files).await;
        }
    }
}
