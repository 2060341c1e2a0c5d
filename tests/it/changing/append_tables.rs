//! Changing the rows of tables that have neither data evolution nor a primary key.

use rowsmith::{
    Assignments, CommitMessage, Compaction, Conflict, ErrorKind, SnapshotId, Table,
    TableDefinition, merge_sql, sql,
};
use rowsmith_testkit::{Sandbox, batch, columns, on_both_executors, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, live_files, page_ranges, unreferenced_files};
use crate::support::*;

pub(super) type Options<'a> = &'a [(&'a str, &'a str)];

const ROWS: &str = "k INT, v STRING, n INT, p STRING, tags ARRAY<STRING>";
pub(super) const TRACKING: (&str, &str) = ("row-tracking.enabled", "true");
pub(super) const VECTORS: (&str, &str) = ("deletion-vectors.enabled", "true");
pub(super) const BUCKETS: [(&str, &str); 2] = [("bucket", "3"), ("bucket-key", "k")];
const WAYS: [Options<'static>; 3] = [&[], &[VECTORS], &[TRACKING]];

pub(super) async fn append_table(
    sandbox: &Sandbox,
    definition: TableDefinition,
    options: Options<'_>,
) -> Table {
    let mut definition = definition.option("commit.min-retry-wait", "1 ms");
    for (key, value) in options {
        definition = definition.option(*key, *value);
    }
    let mut paths = (0..).map(|number| sandbox.path(&format!("a{number}")));
    let path = paths.find(|path| !std::path::Path::new(path).exists()).unwrap();
    sandbox.session.create(&path, definition).await.unwrap()
}

/// Keys 1 and 2 in one file, and 3 and 4 in another.
pub(super) async fn two_files(sandbox: &Sandbox, options: Options<'_>) -> Table {
    let table = append_table(sandbox, TableDefinition::new(columns(KEYED)), options).await;
    for rows in [json!([[1, "a", 0], [2, "b", 0]]), json!([[3, "c", 0], [4, "d", 0]])] {
        table.append(batch(KEYED, rows)).await.unwrap();
    }
    table
}

async fn stage_increment(table: &Table, condition: &str) -> Vec<CommitMessage> {
    let add_one = Assignments::new().set_sql("n = n + 1").unwrap();
    table.write_builder().update_where(sql(condition).unwrap(), add_one).await.unwrap().messages
}

/// A table as a list of rows, each with the columns of [`ROWS`].
#[derive(Default)]
struct Model(Vec<Value>);

impl Model {
    fn key(row: &Value) -> i64 {
        row[0].as_i64().unwrap()
    }

    fn random_rows(random: &mut fastrand::Rng, keys: impl Iterator<Item = i64>) -> Vec<Value> {
        let row = |k: i64| {
            let v = random.bool().then(|| format!("v{}", random.u8(..3)));
            let tags = random.bool().then(|| vec!["t"; random.usize(..3)]);
            json!([k, v, random.i32(0..3), if k % 2 == 0 { "even" } else { "odd" }, tags])
        };
        keys.map(row).collect()
    }

    /// Makes one random change of `table` and of itself. Returns the rows that it should count as
    /// inserted, updated and deleted, and the table's own counts.
    async fn step(&mut self, table: &Table, random: &mut fastrand::Rng) -> ([u64; 3], [u64; 3]) {
        let (first, stride) = (random.i64(0..60), random.usize(1..6));
        let last = first + random.i64(0..40);
        let condition =
            sql(&format!("k BETWEEN {first} AND {last} AND (k - {first}) % {stride} = 0")).unwrap();
        let keys = Vec::from_iter((first..=last).step_by(stride));
        let source = Self::random_rows(random, keys.iter().copied());
        let rows = || batch(ROWS, source.clone().into());
        let source_of = |row: &Value| source.iter().find(|new| new[0] == row[0]).cloned();
        let matched = self.0.iter().filter(|row| source_of(row).is_some()).count() as u64;
        let mut unmatched = source.clone();
        unmatched.retain(|new| self.0.iter().all(|row| row[0] != new[0]));
        let new = unmatched.len() as u64;
        let (expected, outcome) = match random.u8(..7) {
            0 => {
                self.0.extend(source.clone());
                ([source.len() as u64, 0, 0], table.append(rows()).await)
            }
            1 => {
                self.0.retain(|row| source_of(row).is_none());
                ([0, 0, matched], table.delete_where(condition).await)
            }
            2 => {
                for row in self.0.iter_mut().filter(|row| keys.contains(&Self::key(row))) {
                    row[0] = json!(Self::key(row) + 2);
                    row[1] = json!("moved");
                }
                let set = Assignments::new().set_sql("k = k + 2, v = 'moved'").unwrap();
                ([0, matched, 0], table.update_where(condition, set).await)
            }
            3 => {
                self.0.iter_mut().for_each(|row| *row = source_of(row).unwrap_or(row.clone()));
                self.0.extend(unmatched);
                ([new, matched, 0], table.upsert(rows(), ["k"]).await)
            }
            4 | 5 => {
                let before = self.0.len();
                self.0.retain(|row| source_of(row).is_none() || row[2] != 0);
                let deleted = (before - self.0.len()) as u64;
                for row in &mut self.0 {
                    let Some(new) = source_of(row) else { continue };
                    let set: &[usize] = if new[2] == 1 { &[1, 2] } else { &[2, 4] };
                    set.iter().for_each(|column| row[*column] = new[*column].clone());
                }
                self.0.extend(unmatched);
                let statement = "MERGE INTO t USING s ON t.k = s.k \
                    WHEN MATCHED AND t.n = 0 THEN DELETE \
                    WHEN MATCHED AND s.n = 1 THEN UPDATE SET v = s.v, n = s.n \
                    WHEN MATCHED THEN UPDATE SET n = s.n, tags = s.tags \
                    WHEN NOT MATCHED THEN INSERT *";
                let merge = table.merge(rows(), merge_sql(statement).unwrap());
                ([new, matched - deleted, deleted], Box::pin(merge).await)
            }
            _ => ([0; 3], Ok(compact(table, Compaction::new()).await.outcome)),
        };
        (expected, counts(&outcome.unwrap()))
    }
}

fn in_any_order(rows: &[Value]) -> Vec<String> {
    let mut rows = Vec::from_iter(rows.iter().map(Value::to_string));
    rows.sort();
    rows
}

#[test]
fn any_history_gives_the_models_rows() {
    const SMALL_PAGES: [(&str, &str); 2] =
        [("parquet.page.row.count.limit", "3"), ("parquet.block.size", "300")];
    let kinds: [Options<'_>; 8] = [
        &SMALL_PAGES,
        &[SMALL_PAGES[0], ("parquet.enable.dictionary", "false")],
        &[VECTORS],
        &BUCKETS,
        &[VECTORS, BUCKETS[0], BUCKETS[1]],
        &[("file.format", "orc")],
        &[TRACKING, SMALL_PAGES[0], SMALL_PAGES[1]],
        &[TRACKING, VECTORS],
    ];
    on_both_executors(async |sandbox| {
        for (options, seed) in kinds.into_iter().zip(0..) {
            let definition = TableDefinition::new(columns(ROWS)).partition_by(["p"]);
            let table = append_table(sandbox, definition, options).await;
            let mut random = fastrand::Rng::with_seed(seed);
            let mut model = Model(Model::random_rows(&mut random, 0..80));
            table.append(batch(ROWS, model.0.clone().into())).await.unwrap();
            for step in 0..10 {
                let (expected, counted) = Box::pin(model.step(&table, &mut random)).await;
                assert_eq!(counted, expected, "step {step} with {options:?}");
                let rows = read(table.scan()).await;
                assert_eq!(in_any_order(rows.as_array().unwrap()), in_any_order(&model.0));
            }
            // A row in the wrong bucket would be missed here.
            for key in model.0.iter().map(Model::key).step_by(9) {
                assert_ne!(
                    read(table.scan().filter_sql(&format!("k = {key}")).unwrap()).await,
                    json!([])
                );
            }
            assert_eq!(unreferenced_files(&table).await, [""; 0]);
        }
    });
}

#[test]
fn only_the_touched_file_is_written_again_and_its_bucket_keeps_its_order() {
    on_both_executors(async |sandbox| {
        let table = two_files(sandbox, &[("bucket", "1"), ("bucket-key", "k")]).await;
        let untouched = live_files(&table).await.remove(1);
        table.update_where(sql("k = 2").unwrap(), Assignments::new().set("v", "x")).await.unwrap();
        table.delete_where(sql("k = 1").unwrap()).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[2, "x", 0], [3, "c", 0], [4, "d", 0]]));
        assert!(live_files(&table).await.contains(&untouched));
        assert_eq!(read(table.scan().after(SnapshotId(2))).await, json!([]));

        table.delete_where(sql("k = 2").unwrap()).await.unwrap();
        assert_eq!(live_files(&table).await, [untouched]);
        let history = table.history(Some(3)).await.unwrap();
        let operations = Vec::from_iter(history.iter().flat_map(|each| each.operation.as_deref()));
        assert_eq!(operations, ["DELETE", "DELETE", "UPDATE"]);
        let same = table.update_where(true, Assignments::new().set("n", 0)).await.unwrap();
        assert_eq!((same.snapshot, same.changes.unchanged), (None, 2));
    });
}

#[test]
fn native_encodes_only_the_pages_that_change_or_lose_a_row() {
    on_executor("native", async |sandbox| {
        let spec = "v STRING, k INT";
        let options =
            [("parquet.page.row.count.limit", "100"), ("parquet.enable.dictionary", "false")];
        let table = append_table(sandbox, TableDefinition::new(columns(spec)), &options).await;
        table
            .append(batch(spec, (0..1000).map(|k| json!([format!("{k}"), k])).collect()))
            .await
            .unwrap();
        let pages = async || {
            let file =
                std::fs::read(Patient::of(&table).path_of(&live_files(&table).await[0].name))
                    .unwrap();
            Vec::from_iter(page_ranges(&file).into_iter().map(|range| file[range].to_vec()))
        };
        let mut before = pages().await;
        let mut new_pages = |after: Vec<Vec<u8>>| {
            let count = after.iter().filter(|page| !before.contains(page)).count();
            before = after;
            (count, before.len())
        };
        table
            .update_where(sql("k = 150").unwrap(), Assignments::new().set("v", "x"))
            .await
            .unwrap();
        assert_eq!(new_pages(pages().await), (1, 10));
        table.delete_where(sql("k = 450 OR k BETWEEN 700 AND 799").unwrap()).await.unwrap();
        assert_eq!(new_pages(pages().await), (1, 9));
        assert_eq!(
            read(table.scan().filter_sql("k IN (150, 450, 451, 799, 800)").unwrap()).await,
            json!([["x", 150], ["451", 451], ["800", 800]])
        );
    });
}

#[test]
fn two_changes_of_one_file_never_both_commit_as_staged() {
    on_both_executors(async |sandbox| {
        for options in WAYS {
            let table = two_files(sandbox, options).await;
            let first = stage_increment(&table, "k = 1").await;
            let second = stage_increment(&table, "k <= 2").await;
            let elsewhere = stage_increment(&table, "k = 3").await;
            let both = [&first[..], &second].concat();
            refused(
                commit(&table, &both).await,
                ErrorKind::InvalidInput,
                "two changes of the file",
            );

            table.append(batch(KEYED, json!([[5, "e", 0]]))).await.unwrap();
            let sent = CommitMessage::from_json(&first[0].to_json().unwrap()).unwrap();
            assert!(sent.to_json().unwrap().starts_with(r#"{"version":2,"#));
            commit(&table, &[sent]).await.unwrap();
            assert!(matches!(conflict(&table, &second).await, Conflict::Layout { .. }));
            commit(&table, &elsewhere).await.unwrap();

            let aborted = stage_increment(&table, "k = 5").await;
            table.write_builder().committer().abort(&aborted).await.unwrap();
            refused(commit(&table, &aborted).await, ErrorKind::InvalidInput, "aborted");
            let rows = json!([[1, "a", 1], [2, "b", 0], [3, "c", 1], [4, "d", 0], [5, "e", 0]]);
            assert_eq!(sorted(&table).await, rows);
        }
    });
}

#[test]
fn a_race_loses_no_change_brings_back_no_row_and_doubles_no_key() {
    on_both_executors(async |sandbox| {
        let add_one = || Assignments::new().set_sql("n = n + 1").unwrap();
        for options in WAYS {
            let table = two_files(sandbox, options).await;
            let rival = table.clone();
            let update = async move { rival.update_where(sql("k = 1")?, add_one()).await };
            overtaken(sandbox, &table, update).await.update_where(true, add_one()).await.unwrap();

            let rival = table.with_option("compaction.min.file-num", "2");
            let compaction = async move { rival.compact(Compaction::new()).await };
            overtaken(sandbox, &table, compaction)
                .await
                .delete_where(sql("k = 2").unwrap())
                .await
                .unwrap();

            let rival = table.clone();
            let append = async move { rival.append(batch(KEYED, json!([[5, "theirs", 0]]))).await };
            let ours = batch(KEYED, json!([[5, "ours", 0]]));
            let outcome = overtaken(sandbox, &table, append).await.upsert(ours, ["k"]).await;
            assert_eq!(counts(&outcome.unwrap()), [0, 1, 0]);

            let rival = table.clone();
            let delete = async move { rival.delete_where(sql("k = 3")?).await };
            compact(&overtaken(sandbox, &table, delete).await, Compaction::new()).await;
            assert_eq!(sorted(&table).await, json!([[1, "a", 2], [4, "d", 1], [5, "ours", 0]]));
            assert_eq!(unreferenced_files(&table).await, [""; 0]);
        }
    });
}

#[test]
fn what_an_append_table_cannot_store_is_refused() {
    on_both_executors(async |sandbox| {
        let definition = TableDefinition::new(columns(KEYED)).partition_by(["v"]);
        let table = append_table(sandbox, definition, &[]).await;
        table.append(batch(KEYED, json!([[1, "a", 0]]))).await.unwrap();
        let elsewhere = table.update_where(true, Assignments::new().set("v", "b")).await;
        refused(elsewhere, ErrorKind::InvalidInput, "partition v=a, so `v` cannot be changed");
    });
}

#[test]
fn buckets_without_a_key_keep_their_order() {
    on_both_executors(async |sandbox| {
        for vectors in [false, true] {
            let flag = vectors.to_string();
            let options = [("bucket", "1"), ("bucket-key", "k"), (VECTORS.0, flag.as_str())];
            let table = two_files(sandbox, &options).await;
            // Java 0.7 made such a table when it was given no `bucket`.
            let file = format!("{}/schema/schema-0", table.location());
            let mut schema: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
            let stored = schema["options"].as_object_mut().unwrap();
            stored.retain(|key, _| !key.starts_with("bucket"));
            stored.insert("file.format".to_owned(), json!("parquet"));
            schema["version"] = json!(1);
            std::fs::write(&file, schema.to_string()).unwrap();

            table.upsert(batch(KEYED, json!([[1, "x", 0], [5, "e", 0]])), ["k"]).await.unwrap();
            table.delete_where(sql("k = 3").unwrap()).await.unwrap();
            let order = match vectors {
                true => json!([[2], [4], [5], [1]]),
                false => json!([[1], [2], [4], [5]]),
            };
            assert_eq!(read(table.scan().columns(["k"])).await, order);
            compact(&table, Compaction::new()).await;
            assert_eq!(read(table.scan().columns(["k"])).await, order);
        }
        let keyless = TableDefinition::new(columns(KEYED)).option("bucket", "2");
        let created = sandbox.session.create(&sandbox.path("new"), keyless).await;
        refused(created, ErrorKind::InvalidInput, "needs a primary key or `bucket-key`");
    });
}
