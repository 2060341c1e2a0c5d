//! Removes the saved values that a job has no more use for.
//!
//! The rows are committed whatever happens here, so a failure is only a warning. The next run of the
//! job removes what stays.

use std::collections::HashSet;

use rowsmith_domain::Result;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::rows::RowIds;
use rowsmith_format::saved::digest;
use rowsmith_ports::Work;

use super::origins::Origins;
use super::{Run, progress};
use crate::changing::Basis;
use crate::operations::jobs::SavedFiles;
use crate::reading::Extent;

impl Run<'_> {
    /// Removes the values that were saved for the groups of these `committed` messages.
    pub(super) async fn discard_committed(&self, committed: &[CommitMessage]) {
        let Some(files) = &self.saved_files else { return };
        if let Err(error) = discard_committed(files, committed).await {
            tracing::warn!("the saved values of committed rows stay behind: {error}");
        }
    }

    /// Removes the values of rows that are gone, or that a run committed just before it crashed.
    pub(super) async fn discard_leftovers(&mut self) {
        let Some(files) = self.saved_files.take() else { return };
        if let Err(error) = Box::pin(self.sweep(&files)).await {
            tracing::warn!("saved values that are of no more use may stay behind: {error}");
        }
    }

    async fn sweep(&mut self, files: &SavedFiles) -> Result<()> {
        // The plan is made after the listing, and so knows the rows of every file in that.
        let names = files.list().await?;
        if names.is_empty() {
            return Ok(());
        }
        let basis = Basis::open_with(self.handle, &self.columns).await?;
        let mut plan = basis.plan(Extent::Everything).await?;
        // Rows that this run's filter left out are still open for the job.
        let fresh = progress::starting_at(self.request, &basis.table, &mut plan)?;
        let view = self.chooser.choose(&basis.table, Work::Update, plan).await?;
        let stored = progress::load(self.request, &basis, &view).await?;
        let open = view.live(&fresh.open_in(view.plan(), &stored)?).await?;
        let origins = Origins::of(view.plan())?;
        let mut spent = Vec::new();
        for name in names {
            if let Some(span) = origins.span_of(&name)
                && open.overlaps(span)
                && let Some(saved) = files.read(&name).await?
                && !(&saved.rows(span.first) & &open).is_empty()
            {
                continue;
            }
            spent.push(name);
        }
        files.discard(&spent).await;
        Ok(())
    }
}

async fn discard_committed(files: &SavedFiles, committed: &[CommitMessage]) -> Result<()> {
    if committed.is_empty() {
        return Ok(());
    }
    let mut ids = RowIds::default();
    let mut data_files = HashSet::new();
    for job in committed.iter().filter_map(|message| message.progress.as_ref()) {
        ids |= &job.done;
        data_files.extend(job.by_file.files().map(|name| digest(name)));
    }
    let mut names = files.list().await?;
    names.retain(|name| match name.data_file {
        Some(data_file) => data_files.contains(&data_file),
        None => ids.overlaps(name.span),
    });
    files.discard(&names).await;
    Ok(())
}
