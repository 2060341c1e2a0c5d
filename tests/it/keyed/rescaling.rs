//! Giving partitions another number of buckets. `verify`, which ends each test, finds a row in the
//! wrong one.

use std::collections::BTreeSet;

use arrow::array::RecordBatch;
use rowsmith::{
    Assignments, CommitKind, Compaction, Conflict, ErrorKind, Rescale, SchemaChange, Table,
    TableDefinition, sql,
};
use rowsmith_domain::manifest;
use rowsmith_testkit::{Sandbox, batch, columns, files_below, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, unreferenced_files};
use crate::support::written::{Written, latest_id};
use crate::support::{KEYED, commit, keyed_table, overtaken, sorted, stage_rows};

const APPEND: (&str, &str) = ("bucket-key", "k");

/// Keys 0 to 5 in partition `a`, and 6 to 11 in `b`. With [`APPEND`] it has no primary key.
async fn twelve_rows(sandbox: &Sandbox, options: &[(&str, &str)]) -> Table {
    let mut definition = TableDefinition::new(columns(KEYED))
        .partition_by(["v"])
        .option("bucket", "1")
        .option("commit.min-retry-wait", "1 ms");
    if !options.contains(&APPEND) {
        definition = definition.primary_key(["k", "v"]);
    }
    let table = sandbox.create(definition, options).await;
    table.append(rows(0..12, 1)).await.unwrap();
    table
}

fn rows(keys: std::ops::Range<i32>, number: i32) -> RecordBatch {
    batch(KEYED, keys.map(|key| json!([key, if key < 6 { "a" } else { "b" }, number])).collect())
}

/// The numbers of buckets in the partitions, in the order of their names.
async fn counts(table: &Table) -> Vec<i32> {
    let live = manifest::live(Patient::of(table).entries().await);
    let placed = live.into_iter().filter(|entry| entry.total_buckets > 0);
    let distinct = BTreeSet::from_iter(placed.map(|entry| (entry.partition, entry.total_buckets)));
    distinct.into_iter().map(|(_, count)| count).collect()
}

async fn option(table: &Table) -> String {
    table.schema().await.unwrap().options["bucket"].clone()
}

fn only_a(buckets: u32) -> Rescale {
    Rescale::new().buckets(buckets).partitions(sql("v = 'a'").unwrap())
}

#[test]
fn every_kind_of_table_keeps_its_rows_and_stays_writable() {
    let kinds: [&[(&str, &str)]; 6] = [
        &[],
        &[("deletion-vectors.enabled", "true")],
        &[("changelog-producer", "input")],
        &[("bucket", "-2")],
        &[APPEND],
        &[APPEND, ("deletion-vectors.enabled", "true")],
    ];
    for (number, options) in kinds.into_iter().enumerate() {
        on_executor(["native", "fallback"][number % 2], async |sandbox| {
            let table = twelve_rows(sandbox, options).await;
            let first_option = option(&table).await;
            table.delete_where(sql("k = 0").unwrap()).await.unwrap();
            let before = sorted(&table).await;
            let files = files_below(table.location());
            let dry = table.dry_run().rescale(only_a(3)).await.unwrap();
            assert_eq!(files_below(table.location()), files);

            let done = table.rescale(only_a(3)).await.unwrap();
            for outcome in [&dry.outcome, &done.outcome] {
                assert_eq!((outcome.rows, &outcome.partitions[..]), (5, &["v=a".to_owned()][..]));
            }
            let snapshot = table.history(Some(1)).await.unwrap().remove(0);
            assert_eq!(Some(snapshot.id), done.outcome.snapshot);
            assert_eq!((snapshot.changes(), snapshot.changelog_record_count), (None, None));
            assert_eq!(snapshot.commit_kind, CommitKind::Overwrite);
            assert_eq!((counts(&table).await, option(&table).await), (vec![3, 1], first_option));
            assert_eq!(sorted(&table).await, before, "{options:?}");

            table.append(rows(0..1, 1)).await.unwrap();
            let two = Assignments::new().set("n", sql("2").unwrap());
            table.update_where(sql("k >= 0").unwrap(), two).await.unwrap();
            let after = rowsmith_testkit::to_json(&[rows(0..12, 2)]);
            assert_eq!((sorted(&table).await, counts(&table).await), (after.clone(), vec![3, 1]));

            let done = table.rescale(Rescale::new().buckets(3)).await.unwrap();
            assert_eq!(done.outcome.partitions, ["v=b"]);
            let expected = if options.contains(&("bucket", "-2")) { "-2" } else { "3" };
            assert_eq!((counts(&table).await, option(&table).await), (vec![3, 3], expected.into()));
            assert_eq!(sorted(&table).await, after);
        });
    }
}

#[test]
fn no_concurrent_change_is_lost_whichever_commits_first() {
    for options in [&[][..], &[APPEND, ("deletion-vectors.enabled", "true")]] {
        on_executor("native", async |sandbox| {
            let table = twelve_rows(sandbox, options).await;
            let rival = table.clone();
            let writes = async move { rival.append(rows(12..14, 1)).await };
            let late = overtaken(sandbox, &table, writes).await;
            let done = late.rescale(Rescale::new().buckets(2)).await.unwrap();
            assert_eq!(done.outcome.partitions, ["v=a", "v=b"]);
            assert_eq!(done.outcome.rows, 14);

            let rival = table.clone();
            let deletes = async move { rival.delete_where(sql("k = 0").unwrap()).await };
            overtaken(sandbox, &table, deletes).await.rescale(only_a(3)).await.unwrap();

            let rescales = |count: u32| {
                let rival = table.clone();
                async move { rival.rescale(Rescale::new().buckets(count)).await }
            };
            overtaken(sandbox, &table, rescales(4)).await.append(rows(14..20, 1)).await.unwrap();
            let late = overtaken(sandbox, &table, rescales(5)).await;
            late.delete_where(sql("k = 1").unwrap()).await.unwrap();
            assert_eq!(sorted(&table).await, rowsmith_testkit::to_json(&[rows(2..20, 1)]));
            assert_eq!(counts(&table).await, [5, 5]);
            assert_eq!(unreferenced_files(&table).await, [""; 0]);

            let messages = stage_rows(table.write_builder(), json!([[0, "a", 1]])).await;
            table.rescale(only_a(1)).await.unwrap();
            assert!(matches!(
                commit(&table, &messages).await.unwrap_err().conflict(),
                Some(Conflict::BucketCount { planned: 5, current: 1, .. })
            ));
        });
    }
}

#[test]
fn a_changelog_that_is_owed_is_written_first() {
    for producer in ["lookup", "full-compaction"] {
        on_executor("native", async |sandbox| {
            let options =
                [("bucket", "1"), ("changelog-producer", producer), ("write-only", "true")];
            let table = keyed_table(sandbox, KEYED, &options).await;
            table.append(rows(0..1, 1)).await.unwrap();
            table.rescale(Rescale::new().buckets(2)).await.unwrap();
            table.append(rows(0..1, 2)).await.unwrap();
            table.compact(Compaction::new()).await.unwrap();
            let changelog = Value::from(Written::after(&table, 0).await.changelog().await);
            assert_eq!(changelog, json!([[0, "a", 1, 0], [0, "a", 1, 1], [0, "a", 2, 2]]));
        });
    }
}

#[test]
fn pending_rows_stay_unless_their_partition_has_no_others() {
    on_executor("native", async |sandbox| {
        let table = twelve_rows(sandbox, &[("bucket", "-2")]).await;
        let pending = json!([[0, "a", 9], [12, "c", 9]]);
        commit(&table, &stage_rows(table.write_builder(), pending).await).await.unwrap();
        let nines = || read(table.scan().columns(["k"]).filter_sql("n = 9").unwrap());
        let dry = table.dry_run().rescale(Rescale::new().buckets(2)).await.unwrap();
        assert_eq!(dry.outcome.rows, 12);
        table.rescale(Rescale::new().buckets(2)).await.unwrap();
        assert_eq!((nines().await, counts(&table).await), (json!([[12]]), vec![2, 2, 2]));
        table.compact(Compaction::new()).await.unwrap();
        assert_eq!((nines().await, counts(&table).await), (json!([[0], [12]]), vec![2, 2, 2]));
    });
}

#[test]
fn the_option_is_the_default_and_other_requests_are_refused() {
    use ErrorKind::InvalidInput;
    on_executor("native", async |sandbox| {
        let table = twelve_rows(sandbox, &[]).await;
        let set = |count: &str| [SchemaChange::SetOption("bucket".into(), count.into())];
        refused(table.alter(set("-1")).await, InvalidInput, "`bucket` cannot change");
        table.alter(set("2")).await.unwrap();
        table.rescale(Rescale::new()).await.unwrap();
        assert_eq!(counts(&table).await, [2, 2]);
        let before = latest_id(&table).await;
        assert_eq!(table.rescale(Rescale::new()).await.unwrap().outcome.snapshot, None);

        refused(table.rescale(only_a(0)).await, InvalidInput, "from 1 to");
        let by_value = Rescale::new().buckets(3).partitions(sql("n = 1").unwrap());
        refused(table.rescale(by_value).await, InvalidInput, "only name partition columns");
        assert_eq!(latest_id(&table).await, before);
        for (bucket, words) in [("-1", "only fixed and postponed"), ("-2", "say how many")] {
            let table = keyed_table(sandbox, KEYED, &[("bucket", bucket)]).await;
            refused(table.rescale(Rescale::new()).await, InvalidInput, words);
        }
    });
}
