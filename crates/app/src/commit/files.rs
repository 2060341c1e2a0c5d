//! Changes of an append table's files, beside other commits that changed other rows of them.

use std::collections::HashSet;

use futures::TryStreamExt;
use roaring::RoaringBitmap;
use rowsmith_compute::select;
use rowsmith_compute::spill::{Shelf, Shelved};
use rowsmith_domain::commit::{CommitMessage, Pack, Rewrite, rewrites_since};
use rowsmith_domain::compaction::{Live, current_groups};
use rowsmith_domain::file::DataFile;
use rowsmith_domain::file_progress::closed_up;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::manifest::ManifestEntry;
use rowsmith_domain::plan::{Plan, Routed};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::deletion::deleted_rows;
use rowsmith_ports::{Cells, FileEdit, Work};

use super::Commit;
use super::attempt::removal;
use super::messages::locations_of;
use super::vectors::VectorChanges;
use crate::reading::{Extent, State, View, differences, in_any};
use crate::table::Opened;

/// The entries that remove the files which `messages` wrote again or emptied. It refuses if a file
/// that they change is gone, or if one of their rows in it is.
pub(super) async fn change_files(
    table: &Opened,
    messages: &[CommitMessage],
    state: &State,
    vectors: &mut VectorChanges,
) -> Result<Vec<ManifestEntry>> {
    if messages.iter().all(|message| message.file_changes().is_none()) {
        return Ok(Vec::new());
    }
    let mut live = state.live(table, Extent::Everything).await?;
    let groups = state.group(table, live.clone())?;
    let by_file = Live::new(&groups);
    let may_combine = !records_progress(messages);
    let mut removed = HashSet::new();
    for message in messages {
        let Some(changes) = message.file_changes() else { continue };
        let mut planned = Pack::new(changes.files.clone(), true);
        for group in &mut planned.groups {
            if may_combine
                && let Some(rows) = changes.deleted.get(&group.anchor.name)
                && let Some(now) = by_file.with_file(&group.anchor.name)
                && !now.has_deletions_of(group)
            {
                let gone = deleted_rows(table.files.storage.as_ref(), now).await?;
                if (rows & &RowIds::at(0, &gone)).is_empty() {
                    group.deletions.clone_from(&now.deletions);
                }
            }
        }
        for group in current_groups(message, &planned, &by_file, &table.partitioning)? {
            if let Some(rows) = changes.deleted.get(&group.anchor.name) {
                vectors.delete_positions(group, rows);
            }
        }
        removed.extend(changes.removed().map(|group| &group.anchor.name));
    }
    live.retain(|entry| removed.contains(&entry.file.name));
    Ok(live.into_iter().map(removal).collect())
}

/// A job names its finished rows by the files that it saw, also those that it left unchanged.
fn records_progress(messages: &[CommitMessage]) -> bool {
    messages.iter().any(|message| message.progress.is_some())
}

impl Commit<'_> {
    /// The files that the messages and other commits have both written again, each with other rows
    /// changed. If it `stages`, they come with a file that has both changes.
    ///
    /// It gives none if some change the same row. The planned files are then missed.
    pub(super) async fn follow_rewrites(
        &mut self,
        table: &Opened,
        stages: bool,
    ) -> Result<Vec<Rewrite>> {
        let mut rewrites = rewrites_since(&self.messages, &self.interim);
        // Under row tracking, a file does not store the sequence numbers of its changed rows.
        if rewrites.is_empty() || table.settings.row_tracking || records_progress(&self.messages) {
            return Ok(Vec::new());
        }
        let mut plan = Plan::new(table.table().clone(), table.schema.clone());
        plan.baseline =
            self.messages.iter().filter_map(|m| m.baseline.clone()).min_by_key(|b| b.id);
        let files = rewrites.iter().map(|rewrite| rewrite.planned.anchor.schema_id);
        table.files.load_schemas(&mut self.schemas, files.collect()).await?;
        plan.file_schemas = self.schemas.clone();
        let view = self.chooser.choose(table, Work::Update, plan).await?;
        let files = Files { table, view: &view };
        let mut patches = Vec::new();
        for rewrite in &rewrites {
            let Some(patch) = files.compare(rewrite).await? else { return Ok(Vec::new()) };
            patches.push(patch);
        }
        for (rewrite, patch) in rewrites.iter_mut().zip(patches) {
            if stages && !patch.rows.is_empty() {
                let file = view.staging.settle(files.combine(rewrite, patch).await).await?;
                self.owned.extend(locations_of(&file, &rewrite.ours.directory));
                self.bytes_written += file.size;
                rewrite.combined = Some(file);
            }
        }
        Ok(rewrites)
    }
}

/// What others have changed in a file.
struct Patch {
    columns: Vec<Field>,
    /// The positions in the planned file and in theirs.
    rows: RowIds,
    /// The positions of those rows in ours.
    in_ours: RoaringBitmap,
}

/// Reads and writes single files.
struct Files<'a> {
    table: &'a Opened,
    view: &'a View,
}

impl Files<'_> {
    /// What the others have changed, unless we have changed or removed one of those rows.
    async fn compare(&self, rewrite: &Rewrite) -> Result<Option<Patch>> {
        let all = &self.table.schema.fields;
        let planned = self.by_position(&rewrite.planned);
        let theirs = self.by_position(&rewrite.theirs);
        let changed = theirs.changed_by_column(&planned, all, &planned.plan().row_ids()).await?;
        let rows = in_any(&changed);
        if !(&rows & &rewrite.left_out).is_empty() {
            return Ok(None);
        }
        let range = planned.plan().groups[0].require_row_range()?;
        let in_ours = closed_up(&rows.positions_in(range), &rewrite.left_out.positions_in(range));
        let old = planned.cells(all, &rows).await?;
        let new = self.by_position(&rewrite.ours).cells(all, &RowIds::at(0, &in_ours)).await?;
        if !in_any(&differences(old, new, all.len(), rows.len()).await?).is_empty() {
            return Ok(None);
        }
        let changed = all.iter().zip(changed).filter(|(_, rows)| !rows.is_empty());
        let columns = changed.map(|(column, _)| column.clone()).collect();
        Ok(Some(Patch { columns, rows, in_ours }))
    }

    /// Stages our file with their values in it.
    async fn combine(&self, rewrite: &Rewrite, patch: Patch) -> Result<DataFile> {
        let mut shelf = Shelf::new(&self.table.room());
        let mut values = Vec::new();
        let mut batches =
            self.by_position(&rewrite.theirs).cells(&patch.columns, &patch.rows).await?;
        while let Some(batch) = batches.try_next().await? {
            values.push(shelf.put(select(&batch, &patch.columns)?)?);
        }
        let whole = Routed::whole(0, &rewrite.ours);
        let cells = Cells::new(whole.narrowed(patch.in_ours), move || {
            Box::new(values.clone().into_iter().map(|batch: Shelved| batch.get()))
        });
        let edit = FileEdit::new(patch.columns, cells, whole.narrowed(RoaringBitmap::new()));
        let ours = self.view.on(self.table, self.plan_of(&rewrite.ours));
        let mut file = ours.executor.rewrite(&ours.job, edit).await?;
        let old = &rewrite.ours.anchor;
        if file.rows != old.rows {
            return Err(Error::internal(format!("{} has not the rows of {}", file.name, old.name)));
        }
        file.min_sequence = old.min_sequence;
        file.max_sequence = old.max_sequence;
        file.source = old.source;
        Ok(file)
    }

    /// A view of `file` in which each row's number is its position.
    fn by_position(&self, file: &FileGroup) -> View {
        let mut plan = self.plan_of(file);
        plan.number_rows();
        self.view.on(self.table, plan)
    }

    fn plan_of(&self, file: &FileGroup) -> Plan {
        self.view.plan().of_groups(vec![file.clone()])
    }
}
