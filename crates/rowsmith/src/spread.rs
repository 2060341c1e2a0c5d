//! The steps that Rowsmith's Ray support is made of. They may change.

use rowsmith_app::{self as app, CommitOptions, Handle};
pub use rowsmith_app::{
    BackfillShare, BucketRouter, BucketShares, Cluster, Finished, KeyRouter, Parts, Restaging,
    SourceRouter, as_one, by_row_id,
};

use crate::{Backfill, BucketPlan, Key, Outcome, Overwrite, Plan, Result, Staged, Table};

/// A table, to a driver or a worker.
pub struct Spread<'a>(pub &'a Table);

#[expect(missing_docs, reason = "each is the use case of the same name")]
impl Spread<'_> {
    /// The table for a worker that gets exactly the rows of `plan`'s groups or buckets.
    pub fn share(&self, plan: Plan) -> Result<Table> {
        Ok(Table { handle: Handle { is_share: true, ..self.0.handle.with_plan(plan)? } })
    }

    pub async fn plan_change(&self, by_row_id: bool) -> Result<Plan> {
        app::plan_change(&self.0.handle, by_row_id).await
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

    pub async fn plan_buckets(
        &self,
        keys: Vec<Key>,
        is_upsert: bool,
        shares: usize,
    ) -> Result<BucketShares> {
        app::plan_buckets(&self.0.handle, keys, is_upsert, shares).await
    }

    pub async fn source_router(
        &self,
        keys: Vec<Key>,
        is_upsert: bool,
        counts: BucketPlan,
    ) -> Result<SourceRouter> {
        SourceRouter::new(&self.0.handle, keys, is_upsert, &counts).await
    }

    pub async fn commit_shares(
        &self,
        cluster: &dyn Cluster,
        staged: Staged,
        user: String,
        overwrite: Option<Overwrite>,
    ) -> Result<Outcome> {
        let options = CommitOptions { user: Some(user), overwrite, ..CommitOptions::default() };
        app::commit_shares(&self.0.handle, cluster, staged, options).await
    }

    pub async fn run_shares(
        &self,
        cluster: &dyn Cluster,
        stage: &(dyn Fn() -> Result<Staged> + Sync),
        user: String,
    ) -> Result<Outcome> {
        let options = CommitOptions { user: Some(user), ..CommitOptions::default() };
        app::run_shares(&self.0.handle, cluster, stage, options).await
    }

    pub async fn restage_share(&self, task: &Restaging) -> Result<Staged> {
        app::restage_share(&self.0.handle, task).await
    }

    pub async fn backfill_on(&self, request: &Backfill, cluster: &dyn Cluster) -> Result<Outcome> {
        app::backfill_on(&self.0.handle, request, cluster).await
    }

    pub async fn backfill_share(
        &self,
        request: &Backfill,
        share: &BackfillShare,
    ) -> Result<Staged> {
        app::backfill_share(&self.0.handle, request, share).await
    }
}
