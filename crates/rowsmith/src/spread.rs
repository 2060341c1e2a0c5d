//! The steps that Rowsmith's Ray support is made of. They may change.

use rowsmith_app::{self as app, Handle};
pub use rowsmith_app::{
    BackfillShare, BucketRouter, KeyRouter, Parts, Restaging, as_one, by_row_id,
};

use crate::ports::RowIds;
use crate::{Backfill, BucketPlan, CommitMessage, Key, Plan, Result, Staged, Table};

/// A table, to a driver or a worker.
pub struct Spread<'a>(pub &'a Table);

#[expect(missing_docs, reason = "each is the use case of the same name")]
impl Spread<'_> {
    /// The table for a worker that gets exactly the rows of `plan`'s groups or buckets.
    pub fn share(&self, plan: Plan) -> Result<Table> {
        Ok(Table { handle: Handle { is_share: true, ..self.0.handle.with_plan(plan)? } })
    }

    pub async fn plan_change(&self) -> Result<Plan> {
        app::plan_change(&self.0.handle).await
    }

    pub async fn plan_write(&self, overwrites: bool, shares: usize) -> Result<Vec<Plan>> {
        app::plan_write(&self.0.handle, overwrites, shares).await
    }

    pub async fn bucket_router(&self, plan: Option<BucketPlan>) -> Result<BucketRouter> {
        BucketRouter::new(&self.0.handle, plan).await
    }

    pub async fn key_router(&self, keys: Vec<Key>, is_upsert: bool) -> Result<KeyRouter> {
        KeyRouter::new(&self.0.handle, keys, is_upsert).await
    }

    pub async fn plan_restaging(
        &self,
        messages: Vec<CommitMessage>,
        tasks: usize,
    ) -> Result<(Vec<CommitMessage>, Vec<Restaging>)> {
        app::plan_restaging(&self.0.handle, messages, tasks).await
    }

    pub async fn restage_share(&self, task: &Restaging) -> Result<Staged> {
        app::restage_share(&self.0.handle, task).await
    }

    pub async fn plan_backfill(
        &self,
        request: &Backfill,
        done: RowIds,
        tasks: usize,
    ) -> Result<Vec<(BackfillShare, u64)>> {
        app::plan_backfill(&self.0.handle, request, done, tasks).await
    }

    pub async fn backfill_share(
        &self,
        request: &Backfill,
        share: &BackfillShare,
    ) -> Result<Staged> {
        app::backfill_share(&self.0.handle, request, share).await
    }
}
