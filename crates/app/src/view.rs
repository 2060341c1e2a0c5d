//! Reading a plan's rows by id, on the operation's executor.

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::filter::differing;
use rowsmith_compute::last_numbers;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::keyed::kind_column;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::deletion::deleted_rows;
use rowsmith_format::metadata::CONCURRENT_FILES;
use rowsmith_ports::{Batches, Output, ReadRequest, WriteRequest};

use crate::handle::Opened;
use crate::planner::prune;
use crate::select::Selected;
use crate::write::NewRows;

impl Selected {
    /// Those of `rows` that the plan holds and that are not deleted.
    pub(crate) async fn live(&self, rows: &RowIds) -> Result<RowIds> {
        let (plan, storage) = (&self.job.plan, self.job.storage.as_ref());
        let mut live = rows & &plan.row_ids();
        let with_vectors = plan.groups.iter().filter(|group| group.deletions.is_some());
        let wanted = with_vectors
            .filter_map(|group| Some((group, group.row_range().filter(|r| rows.overlaps(*r))?)));
        let reads: Vec<_> = wanted
            .map(|(group, range)| async move {
                Ok::<_, Error>(RowIds::at(range.first, &deleted_rows(storage, group).await?))
            })
            .collect();
        let mut deleted = stream::iter(reads).buffered(CONCURRENT_FILES);
        while let Some(rows) = deleted.try_next().await? {
            live -= &rows;
        }
        Ok(live)
    }

    /// `columns` and then `_ROW_ID` of the live ones among `rows`, in order.
    pub(crate) async fn rows(&self, columns: &[Field], rows: &RowIds) -> Result<Batches> {
        self.routed(columns, self.job.plan.route(rows)?, false).await
    }

    /// The same with descriptors in place of blobs, to compare or to write again.
    pub(crate) async fn cells(&self, columns: &[Field], rows: &RowIds) -> Result<Batches> {
        self.routed(columns, self.job.plan.route(rows)?, true).await
    }

    pub(crate) async fn routed(
        &self,
        columns: &[Field],
        rows: Vec<Routed>,
        descriptors: bool,
    ) -> Result<Batches> {
        let mut request = with_row_id(columns);
        (request.rows, request.unmerged, request.descriptors) = (Some(rows), true, descriptors);
        self.executor.read(&self.job, request).await
    }

    /// `columns` and then `_ROW_ID` of the rows that match `filter`. Where statistics show that
    /// they do not match `hint`, they are left out.
    pub(crate) async fn scan(
        &self,
        columns: &[Field],
        filter: &Predicate,
        hint: Option<Predicate>,
    ) -> Result<Batches> {
        let (mut request, mut view) = (with_row_id(columns), self.clone());
        view.job.plan = prune(&self.job.plan, std::iter::once(filter).chain(&hint))?.into();
        request.rows = view.narrowed(std::iter::once(filter).chain(&hint), false).await?;
        (request.filter, request.hint) =
            ((*filter != Predicate::ALWAYS).then(|| filter.clone()), hint);
        self.executor.read(&view.job, request).await
    }

    /// The live rows that match `filter`.
    pub(crate) async fn matching(&self, filter: &Predicate) -> Result<RowIds> {
        if *filter == Predicate::ALWAYS && self.job.plan.schema.primary_keys.is_empty() {
            return self.live(&self.job.plan.row_ids()).await;
        }
        let (mut batches, mut rows) = (self.scan(&[], filter, None).await?, RowIds::default());
        while let Some(batch) = batches.try_next().await? {
            rows.extend(last_numbers(&batch))?;
        }
        Ok(rows)
    }

    /// Writes the rows of the primary-key `files` once more, in their order, to this plan's buckets.
    pub(crate) async fn rewrite(
        &self,
        table: &Opened,
        files: &Self,
        request: WriteRequest,
    ) -> Result<Vec<Output>> {
        let mut reading = ReadRequest::default();
        (reading.columns, reading.unmerged) =
            ([&request.columns[..], &[kind_column()]].concat(), true);
        let (mut batches, mut rows) =
            (files.executor.read(&files.job, reading).await?, NewRows::new(table, self, request));
        while let Some(batch) = batches.try_next().await? {
            rows.write(batch).await?;
        }
        rows.finish().await
    }

    /// Those of `rows`, live both here and in `before`, in which one of `columns` differs.
    pub(crate) async fn changed_since(
        &self,
        before: &Self,
        columns: &[Field],
        rows: &RowIds,
    ) -> Result<RowIds> {
        let rows = before.live(&self.live(rows).await?).await?;
        let (old, new) = (before.cells(columns, &rows).await?, self.cells(columns, &rows).await?);
        let mut changed = RowIds::default();
        differences(old, new, columns.len(), rows.len())
            .await?
            .iter()
            .for_each(|rows| changed |= rows);
        Ok(changed)
    }
}

fn with_row_id(columns: &[Field]) -> ReadRequest {
    let mut request = ReadRequest::default();
    request.columns = [columns, &[Field::row_id()]].concat();
    request
}

/// For each of `width` columns, the rows in which two streams of the same `count` rows differ, bit
/// for bit. The last column of `old` is `_ROW_ID`.
pub(crate) async fn differences(
    old: Batches,
    new: Batches,
    width: usize,
    count: u64,
) -> Result<Vec<RowIds>> {
    let mut changed = vec![RowIds::default(); width];
    let mut pairs = rowsmith_table::zip(vec![old, new], count, usize::MAX).boxed();
    while let Some((_, pair)) = pairs.try_next().await? {
        let row_ids = last_numbers(&pair[0]);
        for (column, rows) in changed.iter_mut().enumerate() {
            let differs = differing(pair[0].column(column), pair[1].column(column))?;
            rows.extend(&Vec::from_iter(differs.set_indices().map(|row| row_ids[row])))?;
        }
    }
    Ok(changed)
}
