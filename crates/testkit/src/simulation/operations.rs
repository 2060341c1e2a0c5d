//! What the simulated users do, and what each deed means for the table's rows.

use std::collections::BTreeMap;
use std::time::Duration;

use rowsmith::{
    Assignments, CommitMessage, Compaction, ErrorKind, Expiry, Result, SnapshotId, Table,
    UpsertKey, col, sql,
};
use serde_json::{Value, json};

use super::Checks;
use super::world::{World, pause};
use crate::{batch, to_json};

/// `uid` names a row for good, while its row id may change and its `key` may come back.
pub(super) const COLUMNS: &str = "uid BIGINT, key BIGINT, a BIGINT, b BIGINT, p BIGINT";
/// The first rows have uids below this. Conditions keep to them, since a row that is appended
/// during an operation counts as coming after it.
const FIRST_ROWS: i64 = 12;
const COUNTERS: [&str; 2] = ["a", "b"];

/// `key`, `a`, `b` and `p` by `uid`.
pub(super) type Rows = BTreeMap<i64, [i64; 4]>;

/// One change, as it must appear at its place in the history.
#[derive(Debug, Clone)]
pub(super) enum Deed {
    Append(Rows),
    /// Reads a counter of these rows, and writes it back one higher.
    Increment(usize, Vec<i64>),
    Delete(Vec<i64>),
    /// `a = a + b + 1` where `a % 3` is this.
    UpdateWhere(i64),
    /// Where `b % 4` is this and `a` is odd.
    DeleteWhere(i64),
    /// Sets `b`, or inserts the row.
    Upsert(Rows),
    DropPartition(i64),
    Compact,
    Restore(SnapshotId),
    /// The tag has the operation's number for its name.
    Tag(SnapshotId),
}

pub(super) fn first_rows() -> Vec<Rows> {
    let rows = Vec::from_iter((0..FIRST_ROWS).map(|uid| (uid, [uid, 0, 0, i64::from(uid >= 9)])));
    rows.chunks(3).map(|some| some.iter().copied().collect()).collect()
}

impl Deed {
    pub(super) fn apply(&self, rows: &mut Rows, earlier: &BTreeMap<SnapshotId, Rows>) {
        match self {
            Self::Append(new) => rows.extend(new),
            Self::Increment(counter, uids) => {
                rows.iter_mut()
                    .filter(|(uid, _)| uids.contains(uid))
                    .for_each(|(_, row)| row[1 + counter] += 1);
            }
            Self::Delete(uids) => rows.retain(|uid, _| !uids.contains(uid)),
            Self::UpdateWhere(rest) => {
                let matching = rows.range_mut(..FIRST_ROWS).filter(|(_, row)| row[1] % 3 == *rest);
                matching.for_each(|(_, row)| row[1] += row[2] + 1);
            }
            Self::DeleteWhere(rest) => {
                rows.retain(|uid, row| *uid >= FIRST_ROWS || row[2] % 4 != *rest || row[1] % 2 == 0)
            }
            Self::Upsert(given) => {
                for (uid, new) in given {
                    match rows.values_mut().find(|row| row[0] == new[0]) {
                        Some(row) => row[2] = new[2],
                        None => drop(rows.insert(*uid, *new)),
                    }
                }
            }
            Self::DropPartition(p) => rows.retain(|_, row| row[3] != *p),
            Self::Restore(id) => rows.clone_from(&earlier[id]),
            Self::Compact | Self::Tag(_) => {}
        }
    }
}

/// One operation of one user.
pub(super) struct User<'a> {
    pub(super) world: &'a World,
    pub(super) table: Table,
    /// Its commit user starts with this, and its new rows' uids follow from it.
    pub(super) number: i64,
    pub(super) checks: Checks,
    pub(super) can_delete: bool,
    /// Set before anything can be committed.
    pub(super) deed: &'a mut Option<Deed>,
}

impl User<'_> {
    pub(super) async fn act(mut self, is_compactor: bool) -> Result<Option<SnapshotId>> {
        let (table, uid) = (self.table.clone(), self.number * 100);
        let outcome = match self.pick(if self.can_delete { 20 } else { 16 }) {
            _ if is_compactor => {
                *self.deed = Some(Deed::Compact);
                let plain = Compaction::new();
                let request = if self.pick(5) == 0 { plain.materialize_deletions() } else { plain };
                table.compact(request).await?.outcome
            }
            0..=7 => return self.increment().await,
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
                    (uid..).zip(keys.map(|key| [key, 0, self.pick(3), i64::from(key >= 9)])),
                );
                *self.deed = Some(Deed::Upsert(rows.clone()));
                let strategy =
                    if self.can_delete && self.pick(2) == 0 { "reinsert" } else { "rewrite" };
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

    pub(super) async fn maintain(self) -> Result<Option<SnapshotId>> {
        // Without a wait it would be done before the others have committed anything.
        pause(self.world.below(600)).await;
        let (table, history) = (&self.table, self.world.history());
        let complete = &history[first_rows().len() - 1..];
        let recent = complete[complete.len() - 1 - self.world.below(complete.len().min(3))].id;
        match self.pick(8) {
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

    async fn increment(&mut self) -> Result<Option<SnapshotId>> {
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
            let latest = self.table.plan().await?.baseline;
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

pub(super) fn to_batch(rows: &Rows) -> arrow::array::RecordBatch {
    batch(COLUMNS, rows.iter().map(|(uid, [key, a, b, p])| json!([uid, key, a, b, p])).collect())
}
