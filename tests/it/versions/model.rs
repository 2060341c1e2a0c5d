//! Tables of every kind beside a model of their rows, and random changes of both.

use std::collections::{BTreeMap, BTreeSet};

use rowsmith::{Assignments, Compaction, Diff, Overwrite, SnapshotId, Table, TableDefinition, sql};
use rowsmith_testkit::{Sandbox, batch, columns, read, to_json};
use serde_json::{Value, json};

use crate::support::compact;

const SPEC: &str = "k INT, a INT, b INT, p INT";

/// `a` and `b` by `k`. The partition `p` is the key's parity.
pub(super) type Rows = BTreeMap<i64, [i64; 2]>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    RowIds,
    Keys,
    KeysWithVectors,
    Append,
    AppendWithVectors,
    RowTracking,
}

impl Kind {
    pub(super) const ALL: [Self; 6] = [
        Self::RowIds,
        Self::Keys,
        Self::KeysWithVectors,
        Self::Append,
        Self::AppendWithVectors,
        Self::RowTracking,
    ];

    /// A table of this kind, keyed by `key` if it has a primary key.
    pub(super) async fn create(
        self,
        sandbox: &Sandbox,
        mut definition: TableDefinition,
        key: &[&str],
    ) -> Table {
        definition = definition.option("commit.min-retry-wait", "1 ms");
        let vectors =
            |definition: TableDefinition| definition.option("deletion-vectors.enabled", "true");
        let key = key.iter().copied();
        let definition = match self {
            Self::RowIds => definition.with_row_changes(),
            Self::Keys => definition.primary_key(key).option("bucket", "2"),
            Self::KeysWithVectors => vectors(definition.primary_key(key)),
            Self::Append => definition,
            Self::RowTracking => definition.option("row-tracking.enabled", "true"),
            Self::AppendWithVectors => vectors(definition),
        };
        let mut paths = (0..).map(|number| sandbox.path(&format!("v{number}")));
        let path = paths.find(|path| !std::path::Path::new(path).exists()).unwrap();
        sandbox.session.create(&path, definition).await.unwrap()
    }

    /// Whether a revert or a publication finds a row without being given a key.
    pub(super) fn names_its_rows(self) -> bool {
        matches!(self, Self::RowIds | Self::Keys | Self::KeysWithVectors)
    }
}

/// A table, or one of its branches, with the rows that it should have.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) table: Table,
    pub(super) rows: Rows,
    /// The next key that it adds.
    pub(super) next_key: i64,
    /// Whether its changes may give rows other ids.
    pub(super) renumbers: bool,
}

impl Subject {
    /// With ten rows in four files.
    pub(super) async fn new(sandbox: &Sandbox, kind: Kind) -> Self {
        let definition = TableDefinition::new(columns(SPEC)).partition_by(["p"]);
        let table = kind.create(sandbox, definition, &["k", "p"]).await;
        let mut subject = Self { table, rows: Rows::new(), next_key: 0, renumbers: false };
        subject.add(5).await;
        subject.add(5).await;
        subject
    }

    pub(super) async fn add(&mut self, count: i64) {
        let new = Rows::from_iter((self.next_key..self.next_key + count).map(|k| (k, [0, 0])));
        self.next_key += count;
        self.table.append(batch(SPEC, listed(&new))).await.unwrap();
        self.rows.extend(new);
    }

    pub(super) async fn set(&mut self, k: i64, column: usize, value: i64) -> Option<SnapshotId> {
        self.rows.entry(k).and_modify(|row| row[column] = value);
        let values = Assignments::new().set_sql(&format!("{} = {value}", ["a", "b"][column]));
        let condition = sql(&format!("k = {k}")).unwrap();
        self.table.update_where(condition, values.unwrap()).await.unwrap().snapshot
    }

    pub(super) async fn delete(&mut self, k: i64) -> Option<SnapshotId> {
        self.rows.remove(&k);
        self.table.delete_where(sql(&format!("k = {k}")).unwrap()).await.unwrap().snapshot
    }

    pub(super) async fn change_at_random(&mut self, random: &mut fastrand::Rng) {
        let k = random.choice(self.rows.keys().copied().take(6)).unwrap_or(0);
        match random.u8(..if self.renumbers { 11 } else { 9 }) {
            0 | 1 => self.add(random.i64(1..3)).await,
            2..=5 => drop(self.set(k, random.usize(..2), random.i64(0..3)).await),
            6 | 7 => drop(self.delete(k).await),
            8 => drop(compact(&self.table, Compaction::new()).await),
            9 => drop(compact(&self.table, Compaction::new().materialize_deletions()).await),
            _ => {
                let again = batch(SPEC, listed(&self.rows));
                self.table.overwrite(again, Overwrite::Table).await.unwrap();
            }
        }
    }

    pub(super) async fn latest(&self) -> SnapshotId {
        self.table.history(Some(1)).await.unwrap()[0].id
    }

    pub(super) async fn assert_has(&self, rows: &Rows, context: &str) {
        let mut found = read(self.table.scan()).await;
        found.as_array_mut().unwrap().sort_by_key(|row| row[0].as_i64());
        assert_eq!(found, listed(rows), "{context}");
    }
}

pub(super) fn listed(rows: &Rows) -> Value {
    rows.iter().map(|(k, [a, b])| json!([k, a, b, k % 2])).collect()
}

/// The lines of `diff`, as it gives them.
pub(super) async fn lines(diff: Diff) -> Vec<Value> {
    let batches = diff.await.unwrap().into_batches().await.unwrap();
    to_json(&batches).as_array().unwrap().clone()
}

/// The lines of `diff` by their first column. An update's two stay in their order.
pub(super) async fn sorted_lines(diff: Diff) -> Value {
    let mut lines = lines(diff).await;
    lines.sort_by_key(|line| line[0].as_i64());
    lines.into()
}

/// What a diff by key should give, in the order of the keys.
pub(super) fn expected_lines(before: &Rows, after: &Rows) -> Value {
    let mut lines = Vec::new();
    for k in BTreeSet::from_iter(before.keys().chain(after.keys())) {
        let line = |[a, b]: &[i64; 2], change: &str| json!([k, a, b, k % 2, change]);
        match (before.get(k), after.get(k)) {
            (Some(old), None) => lines.push(line(old, "delete")),
            (None, Some(new)) => lines.push(line(new, "insert")),
            (Some(old), Some(new)) if old != new => {
                lines.extend([line(old, "update_before"), line(new, "update_after")]);
            }
            _ => {}
        }
    }
    lines.into()
}
