//! Asks btree indexes which rows can match a condition.

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use rowsmith_domain::Result;
use rowsmith_domain::expr::{Predicate, Test};
use rowsmith_domain::index::IndexFile;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_format::index::btree::lookup;
use rowsmith_format::metadata::CONCURRENT_FILES;

use crate::select::Selected;

impl Selected {
    /// The rows that can match all `filters`, if an index says anything about that. Rows that no
    /// index covers are among them, unless the search `is_fast`.
    pub(crate) async fn narrowed(
        &self,
        filters: impl Iterator<Item = &Predicate>,
        is_fast: bool,
    ) -> Result<Option<Vec<Routed>>> {
        let plan = &self.job.plan;
        if plan.indexes.is_empty() {
            return Ok(None);
        }
        let filter = Predicate::All(filters.cloned().collect());
        let candidates = self.candidates(&filter, is_fast).await?;
        candidates.map(|rows| plan.route(&(&rows & &plan.row_ids()))).transpose()
    }

    /// The files of `column` that have its present values.
    pub(super) fn fresh_indexes(&self, column: &Field) -> Result<Vec<&IndexFile>> {
        let plan = &self.job.plan;
        crate::planner::retained(
            plan.indexes.iter().filter(|index| index.column == column.id).collect(),
            |index| index.is_fresh(&plan.groups, &plan.file_schemas),
        )
    }

    fn candidates<'a>(
        &'a self,
        filter: &'a Predicate,
        is_fast: bool,
    ) -> BoxFuture<'a, Result<Option<RowIds>>> {
        async move {
            let (parts, mut found) = match filter {
                Predicate::Test(column, test) => return self.passing(column, test, is_fast).await,
                Predicate::All(parts) => (parts, None),
                Predicate::Any(parts) => (parts, Some(RowIds::default())),
                _ => return Ok(None),
            };
            for part in parts {
                match (filter, self.candidates(part, is_fast).await?, &mut found) {
                    (Predicate::Any(_), Some(rows), Some(found)) => *found |= &rows,
                    (Predicate::Any(_), ..) => return Ok(None),
                    (_, Some(rows), _) => {
                        found = Some(found.map_or(rows.clone(), |found| &found & &rows))
                    }
                    _ => {}
                }
            }
            Ok(found)
        }
        .boxed()
    }

    async fn passing(&self, column: &Field, test: &Test, is_fast: bool) -> Result<Option<RowIds>> {
        let mut files = self.fresh_indexes(column)?;
        files.retain(|index| index.index_type == "btree");
        if files.is_empty() {
            return Ok(None);
        }
        let mut rows = if is_fast {
            RowIds::default()
        } else {
            &self.job.plan.row_ids() - &files.iter().map(|index| index.range).collect()
        };
        let lookups = Vec::from_iter(
            files.iter().map(|index| lookup(self.job.storage.as_ref(), index, column.kind(), test)),
        );
        let found: Vec<_> = stream::iter(lookups).buffered(CONCURRENT_FILES).try_collect().await?;
        for (index, positions) in files.iter().zip(found) {
            rows |= &positions.map_or(RowIds::from_iter([index.range]), |positions| {
                RowIds::at(index.range.first, &positions).within(index.range)
            });
        }
        Ok(Some(rows))
    }
}
