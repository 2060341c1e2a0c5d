//! Keeps each key in one partition, where keys move between them.
//!
//! A writer placed its rows by where their keys were in some snapshot. If a later commit has one of
//! those keys, the rows are written again, as if they had come after it.

use futures::TryStreamExt;
use rowsmith_compute::datums::spell_row;
use rowsmith_compute::join::{Join, Matching};
use rowsmith_compute::key_bounds::KeyBounds;
use rowsmith_compute::sort::Sorter;
use rowsmith_domain::commit::{Buckets, CommitMessage};
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::file::{DataFile, SOURCE_COMPACTION};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::keyed::universal::RunCounts;
use rowsmith_domain::keyed::{kind_column, sequence_column};
use rowsmith_domain::manifest::{EntryKind, ManifestEntry};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::{Baseline, CommitKind, Snapshot};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Output, ReadRequest, Work, WriteRequest};

use super::Commit;
use super::buckets::written_rows;
use super::shared_keys::{Key, Rows};
use crate::changing::{NewRows, messages_for};
use crate::reading::{Extent, State, View, retained};
use crate::table::Opened;

impl Commit<'_> {
    /// Makes the new rows fit the places that their keys have in `state`.
    pub(super) async fn fit_moving_keys(&mut self, state: &State, latest: &Schema) -> Result<()> {
        let Some(first) = self.writes().next() else { return Ok(()) };
        let is_one_operation = self.writes().all(|message| message.operation == first.operation);
        let keys_as_of = first.keys_as_of.clone();
        if self.changes.is_none() {
            return Err(Error::invalid(
                "keys move between the partitions of this table, so all messages of a write must be committed together",
            ));
        }
        let table = &self.table.reopen(latest).await?;
        let removed = self.removed();
        let live = state.live(table, Extent::Everything).await?;
        let staying = retained(live, |entry| Ok(!removed(&entry.partition)?))?;
        self.runs = RunCounts::of(&staying);
        if self.replaced.is_some() {
            return self.fit_overwrite(table, state, is_one_operation, staying).await;
        }

        let buckets = Buckets::new(&staying).for_settings(&table.settings);
        buckets.check_ordered_up_to(state.id())?;
        let follows = buckets.misnumbered(&self.messages).is_empty();
        if is_one_operation && follows && self.keys_stayed(table, state, keys_as_of).await? {
            let now = state.snapshot.as_ref().map(Snapshot::baseline);
            self.messages.iter_mut().for_each(|message| message.keys_as_of.clone_from(&now));
            return Ok(());
        }
        self.replay(table, state, staying).await
    }

    /// The messages that have new rows.
    fn writes(&self) -> impl Iterator<Item = &CommitMessage> {
        self.messages.iter().filter(|message| message.inserts().next().is_some())
    }

    /// An overwrite changes no other partitions than its own, so it cannot take a key from them.
    async fn fit_overwrite(
        &mut self,
        table: &Opened,
        state: &State,
        is_one_operation: bool,
        staying: Vec<ManifestEntry>,
    ) -> Result<()> {
        if self.writes().any(|message| message.keys_as_of.is_some()) {
            return Err(Error::invalid(
                "these rows were placed among the table's keys; to overwrite, stage them with a builder that overwrites",
            ));
        }
        if !is_one_operation {
            self.replay(table, state, Vec::new()).await?;
        }
        let theirs = state.group(table, staying)?;
        match self.shared_key(table, state, theirs).await? {
            Some(row) => Err(Error::invalid(format!(
                "the row with {row} is in a partition that is not overwritten, and the input has its key too; delete it first, or write without overwriting"
            ))),
            None => Ok(()),
        }
    }

    /// Whether it is certain that no commit after `seen` has moved or added one of our keys.
    async fn keys_stayed(
        &mut self,
        table: &Opened,
        state: &State,
        seen: Option<Baseline>,
    ) -> Result<bool> {
        if state.snapshot.as_ref().map(Snapshot::baseline) == seen {
            return Ok(true);
        }
        let Some(added) = added_since(table, seen, state.id()).await? else { return Ok(false) };
        let theirs = Rows::all_of(self.numbered(table, state, added).await?);
        let ours =
            Rows::added_by(table, &theirs.view, &self.schemas, &Vec::from_iter(self.writes()))?;
        Ok(Key::primary(table)?.shared(&ours, &theirs).await?.is_empty())
    }

    /// Spells the key and partition of a live row of `theirs` whose key is live in our new files too.
    async fn shared_key(
        &mut self,
        table: &Opened,
        state: &State,
        theirs: Vec<FileGroup>,
    ) -> Result<Option<String>> {
        if theirs.is_empty() {
            return Ok(None);
        }
        let mut ours = Vec::new();
        for message in self.writes() {
            ours.extend(groups_of(table, message, &message.new_files)?);
        }
        let ours = self.numbered(table, state, ours).await?;
        let theirs = self.numbered(table, state, theirs).await?;

        let schema = &table.schema;
        let key = schema.columns_named(&schema.primary_keys)?;
        let nulls_match = vec![true; key.len()];
        let matching = Matching { nulls_match, last_wins: true, zeros_differ: true };
        let mut join = Join::new(matching, &table.room());
        let mut bounds = Vec::from_iter(key.iter().map(|_| KeyBounds::default()));
        let mut batches = ours.scan(&key, &Predicate::ALWAYS, None).await?;
        while let Some(batch) = batches.try_next().await? {
            for (bounds, values) in bounds.iter_mut().zip(batch.columns()) {
                bounds.add(values)?;
            }
            join.add_source(&batch)?;
        }
        let tests = bounds.into_iter().zip(&key);
        let hint = tests.map(|(bounds, column)| bounds.condition(column, true)).collect();
        let mut batches = theirs.scan(&key, &Predicate::ALWAYS, Some(Predicate::All(hint))).await?;
        while let Some(batch) = batches.try_next().await? {
            join.add_target(&batch)?;
        }
        let Some(pairs) = join.finish()?.pairs.all().next().transpose()? else { return Ok(None) };

        let numbers = pairs.project(&[0]).map_err(Error::internal_from)?;
        let example = RowIds::given(&rowsmith_compute::last_numbers(&numbers)[..1])?;
        let named = [schema.sort_key()?, table.partitioning.columns().to_vec()].concat();
        let row = theirs.rows(&named, &example).await?.try_next().await?;
        let row = row.ok_or_else(|| Error::internal("a row that was found is gone"))?;
        spell_row(&row, 0, &named, &table.ports.clock.zone()).map(Some)
    }

    async fn numbered(
        &mut self,
        table: &Opened,
        state: &State,
        groups: Vec<FileGroup>,
    ) -> Result<View> {
        let mut plan = state.plan_without_indexes(table, groups).await?;
        plan.number_rows();
        self.chooser.choose(table, Work::Update, plan).await
    }

    /// Writes all new rows again, on top of the files `live`.
    async fn replay(
        &mut self,
        table: &Opened,
        state: &State,
        live: Vec<ManifestEntry>,
    ) -> Result<()> {
        let mut stale = Vec::new();
        let mut operations = Vec::<(_, Vec<FileGroup>)>::new();
        for (index, message) in self.messages.iter().enumerate() {
            if message.inserts().next().is_none() {
                continue;
            }
            stale.push(index);
            let groups = groups_of(table, message, written_rows(message))?;
            match operations.iter_mut().rfind(|(id, _)| *id == message.operation) {
                Some((_, known)) => known.extend(groups),
                None => operations.push((message.operation, groups)),
            }
        }
        let plan = state.plan_without_indexes(table, state.group(table, live)?).await?;
        let view = self.chooser.choose(table, Work::Update, plan).await?;
        let mut files = Vec::new();
        for (_, mut groups) in operations {
            // Else `sequence.snapshot-ordering` would hide the numbers that the rows were given.
            groups.iter_mut().for_each(|group| group.anchor.source = Some(SOURCE_COMPACTION));
            files.push(view.on(table, state.plan_without_indexes(table, groups).await?));
        }
        let gap = self.next_gap(&stale);
        let outputs = Box::pin(write_in_order(table, &files, &view, gap)).await;
        let staged = messages_for(&view, view.staging.settle(outputs).await?)?;
        self.replace(table, &stale, staged)
    }
}

/// Writes the rows of each of `operations` in the order in which they were first given, and
/// numbers them after a `gap`.
async fn write_in_order(
    table: &Opened,
    operations: &[View],
    view: &View,
    gap: i64,
) -> Result<Vec<Output>> {
    let fields = &table.schema.fields;
    let mut request = WriteRequest::new(fields);
    request.sequence_gap = gap;
    let mut rows = NewRows::new(table, view, request);
    for files in operations {
        let mut reading = ReadRequest::default();
        reading.columns = [&fields[..], &[kind_column(), sequence_column()]].concat();
        reading.unmerged = true;
        let mut batches = files.executor.read(&files.job, reading).await?;
        let mut sorter = Sorter::new(&table.room());
        while let Some(batch) = batches.try_next().await? {
            sorter.push(batch)?;
        }
        for batch in sorter.finish()?.all() {
            let mut batch = batch?;
            batch.remove_column(batch.num_columns() - 1);
            rows.write(batch).await?;
        }
    }
    rows.finish().await
}

/// The files that writes added after `seen`, up to `latest`. `None` if those do not tell all: some
/// of that history is gone, or a commit removed files, which can bring a deleted key back.
async fn added_since(
    table: &Opened,
    seen: Option<Baseline>,
    latest: Option<SnapshotId>,
) -> Result<Option<Vec<FileGroup>>> {
    let mut next = seen.as_ref().map_or(SnapshotId::FIRST, |seen| seen.id.next());
    let mut added = Vec::new();
    while Some(next) <= latest {
        let Some(snapshot) = table.files.snapshot(next).await? else { return Ok(None) };
        next = next.next();
        if snapshot.commit_kind == CommitKind::Compact {
            continue;
        }
        let entries = table.files.delta_entries(&snapshot).await?;
        if entries.iter().any(|entry| entry.kind == EntryKind::Delete) {
            return Ok(None);
        }
        added.extend(entries);
    }
    // Looking at it last also shows that no later one was a stray.
    if let Some(seen) = seen
        && table.files.snapshot(seen.id).await?.map(|found| found.baseline()) != Some(seen)
    {
        return Ok(None);
    }
    State::default().group(table, added).map(Some)
}

fn groups_of(
    table: &Opened,
    message: &CommitMessage,
    files: &[DataFile],
) -> Result<Vec<FileGroup>> {
    let group =
        |file: &DataFile| FileGroup::of_file(message.place(), file.clone(), &table.partitioning);
    files.iter().map(group).collect()
}
