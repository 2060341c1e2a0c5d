//! What the simulated users do.

use std::time::Duration;

use rowsmith::{
    Assignments, CommitMessage, Compaction, ErrorKind, Expiry, Expr, Result, Snapshot, SnapshotId,
    Table, UpsertKey, col, sql,
};
use serde_json::{Value, json};

use super::Checks;
use super::deeds::{Deed, FIRST_ROWS, Rows, partition_of, to_batch};
use super::design::{Design, Kind};
use super::world::{World, pause};
use crate::{batch, to_json};

const COUNTERS: [&str; 2] = ["a", "b"];

/// One operation of one user.
pub(super) struct User<'a> {
    pub(super) world: &'a World,
    pub(super) table: Table,
    /// Its commit user starts with this, and its new rows' uids follow from it.
    pub(super) number: i64,
    pub(super) checks: Checks,
    pub(super) design: &'a Design,
    /// Set before anything can be committed.
    pub(super) deed: &'a mut Option<Deed>,
}

impl User<'_> {
    pub(super) async fn act(mut self, is_compactor: bool) -> Result<Option<SnapshotId>> {
        let (table, uid) = (self.table.clone(), self.number * 100);
        let kind = self.design.kind;
        let outcome = match self.pick(if self.design.can_delete() { 20 } else { 16 }) {
            _ if is_compactor => {
                *self.deed = Some(Deed::Compact);
                let plain = Compaction::new();
                let request = if self.pick(5) == 0 { plain.materialize_deletions() } else { plain };
                table.compact(request).await?.outcome
            }
            4..=8 if kind == Kind::Keyed => return self.write_version().await,
            0..=7 if kind == Kind::RowIds => return self.increment_by_id().await,
            0..=7 => return self.increment_by_key().await,
            8 | 9 => {
                let rows = Rows::from([(uid, [uid, 0, 0, self.pick(2)])]);
                *self.deed = Some(Deed::Append(rows.clone()));
                table.append(to_batch(&rows)).await?
            }
            10 | 11 => {
                let rest = self.pick(3);
                *self.deed = Some(Deed::UpdateWhere(rest));
                let condition = sql(&format!("uid < {FIRST_ROWS} AND a % 3 = {rest}"))?;
                table.update_where(condition, Assignments::new().set_sql("a = a + b + 1")?).await?
            }
            15 if self.pick(3) == 0 => {
                *self.deed = Some(Deed::DropPartition(1));
                table.delete_where(col("p").equals(1)).await?
            }
            12..=15 => {
                let keys = [self.pick(FIRST_ROWS), FIRST_ROWS + self.pick(2)];
                let rows = Rows::from_iter(
                    (uid..).zip(keys.map(|key| [key, 0, self.pick(3), partition_of(key)])),
                );
                *self.deed = Some(Deed::Upsert(rows.clone()));
                let can_reinsert = kind == Kind::RowIds && self.design.has_vectors;
                let strategy =
                    if can_reinsert && self.pick(2) == 0 { "reinsert" } else { "rewrite" };
                let table = table.with_option("rowsmith.update-strategy", strategy);
                table.upsert(to_batch(&rows), UpsertKey::from(["key"]).updating(["b"])).await?
            }
            16 => {
                let rest = self.pick(4);
                *self.deed = Some(Deed::DeleteWhere(rest));
                table
                    .delete_where(sql(&format!(
                        "uid < {FIRST_ROWS} AND b % 4 = {rest} AND a % 2 = 1"
                    ))?)
                    .await?
            }
            _ if kind != Kind::RowIds => {
                let (uids, condition) = self.some_first_rows()?;
                *self.deed = Some(Deed::Delete(uids));
                let staged = table.write_builder().delete_where(condition).await?;
                return self.commit(staged.messages).await;
            }
            _ => {
                let (planned, rows) = self.look_at_some("a").await?;
                *self.deed = Some(Deed::Delete(rows.iter().map(|row| row[1]).collect()));
                let staged = planned
                    .write_builder()
                    .deleter()
                    .await?
                    .delete(rows.iter().map(|row| row[0]))
                    .await?;
                return self.commit(staged.messages).await;
            }
        };
        Ok(outcome.snapshot)
    }

    /// The table had its first rows from the snapshot `filled` on.
    pub(super) async fn maintain(self, filled: SnapshotId) -> Result<Option<SnapshotId>> {
        // Without a wait it would be done before the others have committed anything.
        pause(self.world.below(600)).await;
        let (table, history) = (&self.table, self.world.history());
        let complete = &history[history.partition_point(|snapshot| snapshot.id < filled)..];
        let recent = complete[complete.len() - 1 - self.world.below(complete.len().min(3))].id;
        let can_merge =
            self.design.merges_versions && self.design.can_delete() && !self.design.sums;
        match if can_merge { self.pick(4) } else { -1 } {
            0 | 1 if recent > filled => {
                *self.deed = Some(Deed::Revert(recent));
                return Ok(table.revert_on(recent, ["key"]).await?.snapshot);
            }
            2 => return self.publish_from(recent).await,
            _ => {}
        }
        // A restore writes no changelog.
        match self.pick(if self.design.has_changelog() { 6 } else { 8 }) {
            0..=3 => {
                _ = table.expire(Expiry::new().keep_at_most(1 + self.world.below(3) as u64)).await?
            }
            4 => _ = table.clean(Duration::ZERO).await?,
            5 => {
                *self.deed = Some(Deed::Tag(recent));
                table.create_tag(&self.number.to_string(), Some(recent)).await?;
            }
            _ => {
                *self.deed = Some(Deed::Restore(recent));
                return Ok(table.restore(recent).await?.snapshot);
            }
        }
        Ok(None)
    }

    /// Changes and adds rows on a branch from `fork`, and publishes it.
    async fn publish_from(self, fork: SnapshotId) -> Result<Option<SnapshotId>> {
        let name = format!("b{}", self.number);
        let (uids, condition) = self.some_first_rows()?;
        let uid = self.number * 100;
        let rows = Rows::from([(uid, [uid, 0, 0, self.pick(2)])]);
        let deeds = vec![Deed::Increment(0, uids), Deed::Append(rows.clone())];
        *self.deed = Some(Deed::Publish(fork, deeds));
        self.table.create_branch(&name, fork).await?;
        let branch = self.table.on_branch(&name).await?;
        branch.update_where(condition, Assignments::new().set_sql("a = a + 1")?).await?;
        branch.append(to_batch(&rows)).await?;
        Ok(self.table.publish_on(&name, ["key"]).await?.snapshot)
    }

    /// Writes a row for a key that most likely has one, without reading it.
    async fn write_version(&mut self) -> Result<Option<SnapshotId>> {
        // Few keys, so that writers meet: two that the table has, and two that are new.
        let key = [0, 9, FIRST_ROWS, FIRST_ROWS + 1][self.world.below(4)];
        let row = [key, 1 + self.pick(3), self.pick(3), partition_of(key)];
        let rows = Rows::from([(self.number * 100, row)]);
        if self.pick(2) == 0 {
            *self.deed = Some(Deed::Write(rows.clone()));
            return Ok(self.table.append(to_batch(&rows)).await?.snapshot);
        }
        let deed = if self.design.is_postponed() { Deed::Postpone } else { Deed::Write };
        *self.deed = Some(deed(rows.clone()));
        let mut writer = self.table.write_builder().writer().await?;
        writer.write(&to_batch(&rows)).await?;
        self.commit(writer.prepare().await?.messages).await
    }

    async fn increment_by_key(&mut self) -> Result<Option<SnapshotId>> {
        let counter = self.world.below(2);
        let (uids, condition) = self.some_first_rows()?;
        *self.deed = Some(Deed::Increment(counter, uids));
        let values = Assignments::new().set_sql(&format!("{0} = {0} + 1", COUNTERS[counter]))?;
        if self.checks == Checks::All && self.pick(2) == 0 {
            return Ok(self.table.update_where(condition, values).await?.snapshot);
        }
        let staged = self.table.write_builder().update_where(condition, values).await?;
        self.commit(staged.messages).await
    }

    /// The uids of one or two of the first rows, and a condition that finds those.
    fn some_first_rows(&self) -> Result<(Vec<i64>, Expr)> {
        let uids = vec![self.pick(FIRST_ROWS), self.pick(FIRST_ROWS)];
        let listed = format!("({}, {})", uids[0], uids[1]);
        Ok((uids, sql(&format!("key IN {listed} AND uid IN {listed}"))?))
    }

    async fn increment_by_id(&mut self) -> Result<Option<SnapshotId>> {
        let counter = self.world.below(2);
        let (planned, rows) = self.look_at_some(COUNTERS[counter]).await?;
        *self.deed = Some(Deed::Increment(counter, rows.iter().map(|row| row[1]).collect()));
        let values = Value::from_iter(rows.iter().map(|row| json!([row[0], row[2] + 1])));
        let values = batch(&format!("_ROW_ID BIGINT, {} BIGINT", COUNTERS[counter]), values);
        if self.checks == Checks::All && self.pick(2) == 0 {
            return Ok(planned.update(values).await?.snapshot);
        }
        self.commit(planned.write_builder().updater().await?.update(values).await?.messages).await
    }

    /// The table as of now, and the row id, `uid` and `column` of up to two of its rows.
    async fn look_at_some(&self, column: &str) -> Result<(Table, Vec<Vec<i64>>)> {
        let planned = self
            .table
            .with_plan(rowsmith::Plan::from_json(&self.table.plan().await?.to_json()?)?)?;
        let batches =
            planned.scan().columns(["_ROW_ID", "uid", column]).await?.into_batches().await?;
        let mut rows: Vec<Vec<i64>> = serde_json::from_value(to_json(&batches)).unwrap();
        while rows.len() > 2 {
            rows.remove(self.world.below(rows.len()));
        }
        Ok((planned, rows))
    }

    /// Commits messages that went through JSON, and again while the outcome is unknown.
    async fn commit(&self, staged: Vec<CommitMessage>) -> Result<Option<SnapshotId>> {
        let shipped = staged.iter().map(|message| CommitMessage::from_json(&message.to_json()?));
        let mut messages = shipped.collect::<Result<Vec<_>>>()?;
        if self.checks == Checks::WithoutHistory {
            let latest = self.world.history().last().map(Snapshot::baseline);
            messages.iter_mut().for_each(|message| message.baseline.clone_from(&latest));
        }
        let committer = self.table.write_builder().committer();
        match committer.commit(&messages).await {
            Err(doubt) if doubt.kind() == ErrorKind::OutcomeUnknown => {
                committer.commit(&messages).await.map_err(|_| doubt)
            }
            outcome => outcome,
        }
        .map(|outcome| outcome.snapshot)
    }

    fn pick(&self, bound: i64) -> i64 {
        self.world.below(bound.try_into().unwrap()).try_into().unwrap()
    }
}
