//! Finding a source's rows in a table, however its keys lie and however many there are.

use rowsmith::{ErrorKind, Rows, merge_sql};
use rowsmith_testkit::{batch, files_below, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::disk::Disk;
use crate::support::{cells, counts, table_of};

#[test]
fn integer_keys_match_in_any_order_and_however_far_apart() {
    on_executor("auto", async |sandbox| {
        for (of, min, max) in
            [("INT", i32::MIN.into(), i32::MAX.into()), ("BIGINT", i64::MIN, i64::MAX)]
        {
            let spec = format!("k {of}, v INT");
            let keys = [min, min + 1, -65, -64, -63, -1, 0, 1, 63, 64, 5000, max - 1, max];
            let keys = Vec::from_iter(keys.map(Value::from).into_iter().chain([Value::Null]));
            let rows =
                |keys: &[Value], v: i32| Value::from_iter(keys.iter().map(|k| json!([k, v])));
            for batches in [
                json!([[5000], [64, 63], [0], [-1, -64], [-65]]),
                json!([[-64], [null], [1, 63], [5000]]),
                json!([[null]]),
                json!([[max], [max - 1]]),
                json!([[min + 1], [min]]),
                json!([[0, 1], [max], [null, min], [-63]]),
            ] {
                let batches: Vec<Vec<Value>> = serde_json::from_value(batches).unwrap();
                let table = table_of(sandbox, &spec, &[], json!([rows(&keys, 0)])).await;
                let source = Vec::from_iter(batches.iter().map(|keys| batch(&spec, rows(keys, 1))));
                let source = Rows::from_batches(source[0].schema(), source);
                table.upsert(source, ["k"]).await.unwrap();
                let given = batches.concat();
                let wanted = keys.iter().map(|k| json!([k, i32::from(given.contains(k))]));
                assert_eq!(read(table.scan()).await, Value::from_iter(wanted), "{of} {batches:?}");
            }
        }
    });
}

#[test]
fn a_large_upsert_on_three_columns_spills_and_a_full_disk_changes_nothing() {
    on_executor("native", async |sandbox| {
        let spec = "a INT, b STRING, c BIGINT, v INT";
        let row = |n: i32, v: i32| json!([n % 7, (n / 7 % 100).to_string(), n / 700, v]);
        let plain = table_of(
            sandbox,
            spec,
            &[],
            json!([Value::from_iter((0..100_000).map(|n| row(n, 0)))]),
        )
        .await;
        let shuffled =
            (0..100_000_i64).map(|n| i32::try_from(n * 7919 % 100_000).unwrap() + 50_000);
        let source = batch(spec, shuffled.map(|n| row(n, n)).collect());
        let before = files_below(plain.location());
        for bytes in [0, 4 << 20, usize::MAX] {
            let disk = Disk::with_room_for(bytes);
            let outcome = (disk.serving(sandbox, &plain).await)
                .with_option("rowsmith.memory-limit", "4 mb")
                .upsert(source.clone(), ["a", "b", "c"])
                .await;
            assert_eq!(disk.open_files(), 0);
            if bytes < usize::MAX {
                refused(outcome, ErrorKind::Transport, "cannot be kept in the test's disk");
                assert_eq!(files_below(plain.location()), before);
            } else {
                assert_eq!(counts(&outcome.unwrap()), [50_000, 50_000, 0]);
            }
        }
        let wrong =
            "v <> CASE WHEN _ROW_ID < 50000 THEN 0 ELSE c * 700 + CAST(b AS INT) * 7 + a END";
        assert_eq!(read(plain.scan().filter_sql(wrong).unwrap()).await, json!([]));
    });
}

#[test]
fn a_source_that_spills_does_not_take_the_table_s_other_keys_to_disk() {
    on_executor("native", async |sandbox| {
        // Keys that lie close together, and keys that do not.
        for gap in [1, 10_000] {
            let rows = |step: usize, v: i32| {
                let keys = (0..200_000).step_by(step);
                batch("k INT, v INT", keys.map(|k| json!([k * gap, v])).collect())
            };
            let plain = sandbox.table("k INT, v INT").await;
            plain.append(rows(1, 0)).await.unwrap();
            // The table's keys alone would take 5 MB there.
            let table = Disk::with_room_for(4 << 20).serving(sandbox, &plain).await;
            let table = table.with_option("rowsmith.memory-limit", "3 mb");
            assert_eq!(counts(&table.upsert(rows(10, 1), ["k"]).await.unwrap()), [0, 20_000, 0]);
            let wrong = format!("(v = 1) <> (k % {} = 0)", 10 * gap);
            assert_eq!(read(plain.scan().filter_sql(&wrong).unwrap()).await, json!([]));
        }
    });
}

#[test]
fn one_key_with_more_source_rows_than_memory_holds_still_pairs_each() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, "x INT, y INT", &[], json!([[[1, 0]]])).await;
        let rows = batch("x INT, y INT", (1..=100_000).map(|y| json!([1, y])).collect());
        let request = merge_sql("MERGE INTO t USING s ON t.x = s.x WHEN MATCHED AND s.y = 7 THEN UPDATE SET y = s.y WHEN NOT MATCHED THEN INSERT *").unwrap();
        table.with_option("rowsmith.memory-limit", "4 mb").merge(rows, request).await.unwrap();
        assert_eq!(cells(&table).await, json!([[1, 7]]));
    });
}
