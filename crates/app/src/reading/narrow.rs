//! Asks btree indexes which rows can match a condition.

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use rowsmith_domain::Result;
use rowsmith_domain::expr::{Predicate, Test};
use rowsmith_domain::index::IndexFile;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_format::index::btree::lookup;
use rowsmith_format::metadata::CONCURRENT_FILES;
use rowsmith_ports::Storage;

use super::retained;

/// The index files of `column` that have its present values.
pub(crate) fn fresh_indexes<'a>(plan: &'a Plan, column: &Field) -> Result<Vec<&'a IndexFile>> {
    let own = plan.indexes.iter().filter(|index| index.column == column.id);
    retained(own.collect(), |index| index.is_fresh(&plan.groups, &plan.file_schemas))
}

/// The btree indexes of a plan.
pub(super) struct Lookup<'a> {
    pub(super) plan: &'a Plan,
    pub(super) storage: &'a dyn Storage,
    /// Whether rows that no index covers are left out.
    pub(super) is_fast: bool,
}

impl Lookup<'_> {
    /// The plan's rows that can match `filter`, if an index says anything about that.
    pub(super) async fn rows(&self, filter: &Predicate) -> Result<Option<RowIds>> {
        if self.plan.indexes.is_empty() {
            return Ok(None);
        }
        Ok(self.candidates(filter).await?.map(|rows| &rows & &self.plan.row_ids()))
    }

    fn candidates<'a>(&'a self, filter: &'a Predicate) -> BoxFuture<'a, Result<Option<RowIds>>> {
        match filter {
            Predicate::Test(column, test) => self.passing(column, test).boxed(),
            Predicate::All(parts) => self.in_all(parts).boxed(),
            Predicate::Any(parts) => self.in_any(parts).boxed(),
            _ => std::future::ready(Ok(None)).boxed(),
        }
    }

    async fn in_all(&self, parts: &[Predicate]) -> Result<Option<RowIds>> {
        let mut found: Option<RowIds> = None;
        for part in parts {
            let Some(rows) = self.candidates(part).await? else { continue };
            found = Some(match found {
                Some(earlier) => &earlier & &rows,
                None => rows,
            });
        }
        Ok(found)
    }

    async fn in_any(&self, parts: &[Predicate]) -> Result<Option<RowIds>> {
        let mut found = RowIds::default();
        for part in parts {
            let Some(rows) = self.candidates(part).await? else { return Ok(None) };
            found |= &rows;
        }
        Ok(Some(found))
    }

    async fn passing(&self, column: &Field, test: &Test) -> Result<Option<RowIds>> {
        let mut files = fresh_indexes(self.plan, column)?;
        files.retain(|index| index.index_type == "btree");
        if files.is_empty() {
            return Ok(None);
        }
        let mut rows = RowIds::default();
        if !self.is_fast {
            rows = &self.plan.row_ids() - &files.iter().map(|index| index.range).collect();
        }
        let lookups = Vec::from_iter(
            files.iter().map(|index| lookup(self.storage, index, column.kind(), test)),
        );
        let found: Vec<_> = stream::iter(lookups).buffered(CONCURRENT_FILES).try_collect().await?;
        for (index, positions) in files.iter().zip(found) {
            rows |= &match positions {
                Some(positions) => RowIds::at(index.range.first, &positions).within(index.range),
                None => RowIds::from_iter([index.range]),
            };
        }
        Ok(Some(rows))
    }
}
