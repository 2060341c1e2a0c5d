//! A seeded property of ordinary append tables: what a staged change makes of any commit that
//! overtakes it.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::btree_set;
use proptest::prelude::*;
use rowsmith::{Assignments, CommitMessage, Compaction, Conflict, Table, TableDefinition, sql};
use rowsmith_testkit::generate::seeded;
use rowsmith_testkit::{batch, columns, on_executor};
use serde_json::{Value, json};

use crate::support::surgery::live_files;
use crate::support::{commit, compact, conflict, sorted};

const COLUMNS: &str = "k INT, n INT";
const KEYS: i64 = 6;

/// `n` by `k`.
type Model = BTreeMap<i64, i64>;

#[derive(Debug, Clone)]
struct Change {
    keys: BTreeSet<i64>,
    /// Otherwise it adds 1 to `n`.
    deletes: bool,
}

#[derive(Debug, Clone)]
enum Rival {
    Change(Change),
    Append,
    Compact,
}

impl Change {
    async fn stage(&self, table: &Table) -> Vec<CommitMessage> {
        let keys = Vec::from_iter(self.keys.iter().map(i64::to_string));
        let condition = sql(&format!("k IN ({})", keys.join(", "))).unwrap();
        let builder = table.write_builder();
        let staged = if self.deletes {
            builder.delete_where(condition).await
        } else {
            builder.update_where(condition, Assignments::new().set_sql("n = n + 1").unwrap()).await
        };
        staged.unwrap().messages
    }

    fn apply(&self, model: &mut Model) {
        model.retain(|key, n| {
            *n += i64::from(self.keys.contains(key));
            !(self.deletes && self.keys.contains(key))
        });
    }
}

fn change() -> impl Strategy<Value = Change> {
    (btree_set(0..KEYS, 1..3), any::<bool>()).prop_map(|(keys, deletes)| Change { keys, deletes })
}

fn rival() -> impl Strategy<Value = Rival> {
    prop_oneof![2 => change().prop_map(Rival::Change), 1 => Just(Rival::Append), 1 => Just(Rival::Compact)]
}

fn files_changed_by(messages: &[CommitMessage]) -> BTreeSet<String> {
    let changes = messages.iter().filter_map(CommitMessage::file_changes);
    changes.flat_map(|all| &all.files).map(|group| group.anchor.name.clone()).collect()
}

async fn file_names(table: &Table) -> BTreeSet<String> {
    live_files(table).await.into_iter().map(|file| file.name).collect()
}

/// Lets `rival` happen, and returns the files whose rows it took from their positions.
async fn overtake(table: &Table, rival: &Rival, model: &mut Model) -> BTreeSet<String> {
    let before = file_names(table).await;
    match rival {
        Rival::Change(change) => {
            commit(table, &change.stage(table).await).await.unwrap();
            change.apply(model);
            if !change.deletes {
                return BTreeSet::new();
            }
        }
        Rival::Append => {
            table.append(batch(COLUMNS, json!([[KEYS, 0]]))).await.unwrap();
            model.insert(KEYS, 0);
        }
        Rival::Compact => drop(compact(table, Compaction::new()).await),
    }
    &before - &file_names(table).await
}

async fn race(table: &Table, ours: &Change, rival: &Rival) {
    let mut model = Model::from_iter((0..KEYS).map(|key| (key, 0)));
    for first in (0..KEYS).step_by(2) {
        table.append(batch(COLUMNS, json!([[first, 0], [first + 1, 0]]))).await.unwrap();
    }
    let mut staged = ours.stage(table).await;
    let theirs = Box::pin(overtake(table, rival, &mut model)).await;
    let shares_a_row = matches!(rival, Rival::Change(other) if !other.keys.is_disjoint(&ours.keys));
    if shares_a_row || !theirs.is_disjoint(&files_changed_by(&staged)) {
        assert!(matches!(conflict(table, &staged).await, Conflict::Layout { .. }));
        staged = ours.stage(table).await;
    }
    commit(table, &staged).await.unwrap();
    ours.apply(&mut model);
    assert_eq!(sorted(table).await, Value::from_iter(model.iter().map(|(k, n)| json!([k, n]))));
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn a_staged_change_conflicts_just_if_another_commit_changed_or_moved_one_of_its_rows(
        has_vectors: bool,
        has_buckets: bool,
        ours in change(),
        rival in rival(),
    ) {
        let mut definition = TableDefinition::new(columns(COLUMNS))
            .option("deletion-vectors.enabled", has_vectors.to_string());
        if has_buckets {
            definition = definition.option("bucket", "2").option("bucket-key", "k");
        }
        on_executor("auto", async |sandbox| {
            let table = sandbox.session.create(&sandbox.path("t"), definition).await.unwrap();
            Box::pin(race(&table, &ours, &rival)).await;
        });
    }
}
