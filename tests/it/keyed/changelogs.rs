//! The changelogs that compactions write: replaying one gives the table.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use rowsmith::{Compaction, Overwrite, Table};
use rowsmith_testkit::generate::seeded;
use rowsmith_testkit::{Fault, Sandbox, batch, on_both_executors, on_executor};
use serde_json::{Value, json};

use crate::support::surgery::live_files;
use crate::support::written::{Written, latest_id};
use crate::support::{KEYED, keyed_table, sorted, through_faults};

type Options = &'static [(&'static str, &'static str)];

const KINDS: &str = "k INT, v STRING, n INT, _VALUE_KIND STRING";
const LOOKUP: (&str, &str) = ("changelog-producer", "lookup");
const FULL: (&str, &str) = ("changelog-producer", "full-compaction");
const VECTORS: (&str, &str) = ("deletion-vectors.enabled", "true");
const ONE_BUCKET: (&str, &str) = ("bucket", "1");
const FIRST: Options = &[("merge-engine", "first-row")];
const SUM: Options = &[("merge-engine", "aggregation"), ("fields.n.aggregate-function", "sum")];
const SEQUENCED: Options = &[("sequence.field", "n")];
const PARTIAL: Options =
    &[("merge-engine", "partial-update"), ("partial-update.remove-record-on-delete", "true")];

#[derive(Debug, Clone)]
struct Step {
    /// Each with whether it is a delete.
    rows: Vec<(Value, bool)>,
    /// The row of another writer, which commits while this one's compaction is staged.
    rival: Option<Value>,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let row = || (0..5, weighted(0.7, "[ab]"), 0..3).prop_map(|(k, v, n)| json!([k, v, n]));
    let rows = move || vec((row(), prop::bool::weighted(0.25)), 1..5);
    let alone = rows().prop_map(|rows| Step { rows, rival: None });
    let raced = (rows(), row()).prop_map(|(rows, rival)| Step { rows, rival: Some(rival) });
    vec((raced, alone), 3).prop_map(|pairs| pairs.into_iter().flat_map(<[_; 2]>::from).collect())
}

/// Some of the keys that steps write, and a row so large that those go to levels below its own.
fn ballast() -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(0);
    let filler = String::from_iter((0..16_000).map(|_| random.alphanumeric()));
    vec![json!([2, "c", 1]), json!([3, "d", 1]), json!([4, "e", 1]), json!([5, filler, 1])]
}

/// Merges `new` into the `rows` that a table with `engine` should have.
fn merge_into(rows: &mut BTreeMap<i64, Value>, new: &Value, engine: Options) {
    let key = new[0].as_i64().unwrap();
    let Some(old) = rows.get(&key) else { return drop(rows.insert(key, new.clone())) };
    let text = if new[1].is_null() { &old[1] } else { &new[1] };
    let numbers = [old, new].map(|row| row[2].as_i64().unwrap());
    let merged = match engine {
        FIRST => old.clone(),
        SEQUENCED if numbers[1] < numbers[0] => old.clone(),
        SUM => json!([key, text, numbers[0] + numbers[1]]),
        PARTIAL => json!([key, text, numbers[1]]),
        _ => new.clone(),
    };
    rows.insert(key, merged);
}

/// What a reader holds who has followed the changelog. Each row must fit what it held before.
async fn replayed(table: &Table) -> Value {
    let mut rows = BTreeMap::new();
    for mut row in Written::after(table, 0).await.changelog().await {
        let kind = row.as_array_mut().unwrap().pop().unwrap();
        let key = row[0].as_i64();
        if kind == 0 || kind == 2 {
            assert_eq!(rows.insert(key, row), None);
        } else {
            assert_eq!(rows.remove(&key), Some(row));
        }
    }
    rows.into_values().collect()
}

/// Takes `steps` on a table with `producer`, and on a model.
async fn check(sandbox: &Sandbox, producer: Options, engine: Options, steps: &[Step]) {
    let tuning = [ONE_BUCKET, ("num-sorted-run.compaction-trigger", "3"), ("num-levels", "5")];
    let waits = [("commit.min-retry-wait", "1 ms")];
    let table =
        keyed_table(sandbox, KEYED, &[&tuning[..], &waits, producer, engine].concat()).await;
    // Only these engines have the same rows whenever a key's delete is compacted.
    let deletes = engine.is_empty() || engine == PARTIAL;
    let mut model = BTreeMap::new();
    let ballast = ballast();
    ballast.iter().for_each(|row| merge_into(&mut model, row, engine));
    table.append(batch(KEYED, ballast.into())).await.unwrap();
    table.compact(Compaction::new()).await.unwrap();
    let (storage, writer) = through_faults(sandbox, &table).await;
    let mut has_kept_a_level = false;
    for step in steps {
        // A writer merges its rows of one key, so a delete counts only as the last of those.
        let mut last_deletes = BTreeSet::new();
        let mut rows = Vec::new();
        for (row, is_delete) in &step.rows {
            let key = row[0].as_i64().unwrap();
            if *is_delete && deletes {
                last_deletes.insert(key);
            } else {
                merge_into(&mut model, row, engine);
                rows.push(json!([key, row[1], row[2], "+I"]));
            }
        }
        model.retain(|key, _| !last_deletes.contains(key));
        rows.extend(last_deletes.iter().map(|key| json!([key, null, null, "-D"])));
        if let Some(row) = step.rival.as_ref().filter(|_| producer.contains(&LOOKUP)) {
            merge_into(&mut model, row, engine);
            let row = batch(KEYED, json!([row]));
            let rival = table.clone();
            let race = async move { drop(rival.append(row).await.unwrap()) };
            storage.on_publish([Fault::After(Box::pin(async {})), Fault::After(Box::pin(race))]);
        }
        assert!(!writer.append(batch(KINDS, rows.into())).await.unwrap().awaits_compaction);
        has_kept_a_level = has_kept_a_level || live_files(&table).await.len() > 1;
        if step.rival.is_some() && producer.contains(&FULL) {
            table.compact(Compaction::new()).await.unwrap();
        }
    }
    if producer.contains(&FULL) {
        table.compact(Compaction::new()).await.unwrap();
    }
    assert!(has_kept_a_level, "the ballast is too small for a key to be looked up");
    let expected = Value::from_iter(model.into_values());
    assert_eq!(sorted(&table).await, expected, "{producer:?} {engine:?}");
    assert_eq!(replayed(&table).await, expected, "{producer:?} {engine:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 10, ..seeded(1) })]

    #[test]
    fn replaying_a_lookup_changelog_gives_the_table_also_when_writers_race(steps in steps()) {
        on_executor("auto", async |sandbox| {
            for engine in [&[], SEQUENCED, SUM, PARTIAL] as [Options; 4] {
                Box::pin(check(sandbox, &[LOOKUP], engine, &steps)).await;
                Box::pin(check(sandbox, &[LOOKUP, VECTORS], engine, &steps)).await;
            }
            Box::pin(check(sandbox, &[LOOKUP], FIRST, &steps)).await;
        });
    }

    #[test]
    fn replaying_a_full_compaction_changelog_gives_the_table(steps in steps()) {
        on_executor("auto", async |sandbox| {
            let producer = &[FULL, ("changelog-producer.row-deduplicate", "true")];
            for engine in [&[], SEQUENCED, SUM, PARTIAL] as [Options; 4] {
                Box::pin(check(sandbox, producer, engine, &steps)).await;
            }
        });
    }
}

/// Appends `rows`, and returns the changelog that this leaves.
async fn changelog_of(table: &Table, rows: Value) -> Value {
    let before = latest_id(table).await;
    table.append(batch(KINDS, rows)).await.unwrap();
    Written::after(table, before).await.changelog().await.into()
}

#[test]
fn a_compactions_changelog_has_its_own_format_and_leaves_out_unchanged_rows() {
    on_both_executors(async |sandbox| {
        let options = [
            ("changelog-file.format", "avro"),
            ("changelog-file.compression", "snappy"),
            ("changelog-producer.row-deduplicate", "true"),
            ("changelog-producer.row-deduplicate-ignore-fields", "n"),
        ];
        for producer in [&[LOOKUP][..], &[FULL, ("full-compaction.delta-commits", "3")]] {
            let table = keyed_table(sandbox, KEYED, &[producer, &options].concat()).await;
            let first = json!([[1, "a", 1, "+I"], [2, "b", 1, "+I"], [3, "c", 1, "+I"]]);
            table.append(batch(KINDS, first)).await.unwrap();
            let next = json!([[1, "a", 2, "+I"], [2, "x", 2, "+I"], [3, null, null, "-D"]]);
            assert_eq!(
                changelog_of(&table, next).await,
                json!([[2, "b", 1, 1], [2, "x", 2, 2], [3, "c", 1, 3]])
            );
            let kinds = Written::after(&table, 0).await.changelog_kinds();
            assert_eq!(kinds, BTreeSet::from(["avro snappy".to_owned()]));
        }
    });
}

#[test]
fn a_write_only_writer_leaves_the_changelog_to_the_next_compaction() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[LOOKUP, ("write-only", "true")]).await;
        assert_eq!(changelog_of(&table, json!([[1, "a", 1, "+I"]])).await, json!([]));
        table.compact(Compaction::new()).await.unwrap();
        assert_eq!(replayed(&table).await, json!([[1, "a", 1]]));
    });
}

#[test]
fn an_overwrite_has_no_changelog() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[LOOKUP]).await;
        table.overwrite(batch(KEYED, json!([[1, "a", 1]])), Overwrite::Table).await.unwrap();
        table.append(batch(KEYED, json!([[1, "b", 2]]))).await.unwrap();
        let changelog = Written::after(&table, 0).await.changelog().await;
        assert_eq!(changelog, [json!([1, "a", 1, 1]), json!([1, "b", 2, 2])]);
    });
}

#[test]
fn a_lookup_subtracts_a_retraction_that_comes_before_its_row() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[SUM, &[LOOKUP]].concat()).await;
        let changelog = changelog_of(&table, json!([[1, null, 5, "-U"]])).await;
        assert_eq!(changelog, json!([[1, null, -5, 0]]));
        table.append(batch(KEYED, json!([[1, "a", 7]]))).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, "a", 2]]));
    });
}
