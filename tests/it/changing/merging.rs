//! Changes by condition and by key. `tests/python/oracle` checks generated ones against DuckDB.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use rowsmith::{
    Assignments, Clause, Conflict, ErrorKind, Key, Merge, SchemaChange, Table, col, merge_sql,
    source, sql, target,
};
use rowsmith_testkit::{
    batch, columns, files_below, on_both_executors, on_executor, read, refused,
};
use serde_json::{Value, json};

use crate::support::surgery::{live_files, unreferenced_files};
use crate::support::*;

const PAIR: &str = "k INT, v STRING";

fn set(assignments: &str) -> Assignments {
    Assignments::new().set_sql(assignments).unwrap()
}

fn merge(clauses: &str) -> Merge {
    merge_sql(&format!("MERGE INTO t USING s ON t.k = s.k {clauses}")).unwrap()
}

fn reinserting(table: &Table) -> Table {
    table.with_option("rowsmith.update-strategy", "reinsert")
}

#[test]
fn an_update_takes_constants_expressions_arrays_and_callbacks() {
    on_both_executors(async |sandbox| {
        let spec = "k INT, price DECIMAL(6, 2), v STRING, n INT";
        let table = table_of(
            sandbox,
            spec,
            &[],
            json!([[[1, "105", "a", 0], [2, "200", "b", 0]], [[3, "999", "c", 0]]]),
        )
        .await;
        let each: ArrayRef = Arc::new(Int32Array::from(vec![7, 8]));
        let values = set("price = price * 1.1").set_each("n", each.clone()).compute(
            ["v"],
            ["k"],
            async |rows| Ok(vec![rows.column(1).clone()]),
        );
        assert_eq!(
            counts(&table.update_where(sql("k <> 2").unwrap(), values).await.unwrap()),
            [0, 2, 0]
        );
        assert_eq!(
            read(table.scan()).await,
            json!([[1, "116", "0", 7], [2, "200", "b", 0], [3, "1099", "2", 8]])
        );

        let before = files_below(table.location());
        for (values, words) in [
            (Assignments::new().set_each("n", each), "3 rows match, but an array has 2"),
            (
                Assignments::new()
                    .compute(["n"], ["k"], async |rows| Ok(vec![rows.column(0).slice(0, 0)])),
                "returned 0 values",
            ),
            (set("n = k / 2"), "column `n`, row id 0: \"0.5\" does not fit INT"),
            (set("price = 1.005"), "does not fit DECIMAL(6, 2) exactly"),
            (set("price = price * 1000"), "does not fit DECIMAL(6, 2)"),
            (set("n = 1, n = 2"), "two values"),
            (set("m = 1"), "no column `m`"),
            (set("n = s.k"), "no source row"),
        ] {
            refused(table.update_where(true, values).await, ErrorKind::InvalidInput, words);
        }
        refused(
            table.update_where(true, set("n = soundex(v)")).await,
            ErrorKind::Unsupported,
            "`soundex`",
        );
        assert_eq!(files_below(table.location()), before);
    });
}

#[test]
fn a_condition_on_partitions_alone_drops_files_unread() {
    on_both_executors(async |sandbox| {
        let plain = four_rows(sandbox).await;
        plain.delete([0]).await.unwrap();
        let (storage, table) = through_faults(sandbox, &plain).await;
        assert_eq!(
            counts(&table.delete_where(sql("upper(p) = 'A'").unwrap()).await.unwrap()),
            [0, 0, 1]
        );
        assert!(storage.take_calls().iter().all(|call| !call.is_data()));
        assert_eq!(
            (live_files(&plain).await.len(), plain.info().await.unwrap().deleted_rows),
            (1, 0)
        );
        assert_eq!(table.delete_where(col("p").equals("z")).await.unwrap().snapshot, None);
        refused(
            table.update_where(true, set("p = 'c'")).await,
            ErrorKind::InvalidInput,
            "row id 2 is in partition p=b",
        );
    });
}

#[test]
fn an_operation_whose_condition_no_longer_holds_plans_again_or_conflicts() {
    on_both_executors(async |sandbox| {
        let plain =
            table_of(sandbox, "state STRING, paid INT", &[], json!([[["open", 0], ["new", 0]]]))
                .await;
        let (open, pay) = (|| sql("state = 'open'").unwrap(), || set("paid = 1"));
        let staged = plain.write_builder().update_where(open(), pay()).await.unwrap().messages;
        let rival = plain.clone();
        let swap = async move {
            rival
                .update(batch("_ROW_ID BIGINT, state STRING", json!([[0, "void"], [1, "open"]])))
                .await
        };
        overtaken(sandbox, &plain, swap).await.update_where(open(), pay()).await.unwrap();
        assert_eq!(read(plain.scan()).await, json!([["void", 0], ["open", 1]]));
        assert!(
            matches!(conflict(&plain, &staged).await, Conflict::Logical { columns, .. } if columns == ["state"])
        );
    });
}

#[test]
fn two_upserts_of_one_new_key_leave_one_row() {
    on_both_executors(async |sandbox| {
        let plain = table_of(sandbox, PAIR, &[], json!([])).await;
        let rows = |key: i32, value: &str| batch(PAIR, json!([[key, value]]));
        let stage = async |key, value| {
            plain.write_builder().upsert(rows(key, value), ["k"]).await.unwrap().messages
        };
        let (same, other) = (stage(9, "staged").await, stage(8, "other").await);
        refused(
            commit(&plain, &[same.clone(), stage(9, "twin").await].concat()).await,
            ErrorKind::InvalidInput,
            "same `k`",
        );
        let rival = plain.clone();
        let table =
            overtaken(sandbox, &plain, async move { rival.upsert(rows(9, "first"), ["k"]).await })
                .await;
        assert_eq!(counts(&table.upsert(rows(9, "second"), ["k"]).await.unwrap()), [0, 1, 0]);
        assert!(
            matches!(conflict(&plain, &same).await, Conflict::Logical { row_ids, .. } if row_ids == [0])
        );
        commit(&plain, &[other, stage(7, "beside").await].concat()).await.unwrap();
        assert_eq!(read(plain.scan()).await, json!([[9, "second"], [8, "other"], [7, "beside"]]));
    });
}

#[test]
fn an_upsert_updates_every_match_and_matches_nulls() {
    on_both_executors(async |sandbox| {
        let table =
            table_of(sandbox, PAIR, &[], json!([[[1, "a"], [2, "5"]], [[1, "b"], [3, null]]]))
                .await;
        let rows = json!([[1, "y"], [2, null], [null, "n"], [3, "7"], [1, "z"]]);
        assert_eq!(counts(&table.upsert(batch(PAIR, rows), ["k"]).await.unwrap()), [1, 4, 0]);
        assert_eq!(
            counts(&table.upsert(batch(PAIR, json!([[null, "m"]])), ["k"]).await.unwrap()),
            [0, 1, 0]
        );
        assert_eq!(
            read(table.scan()).await,
            json!([[1, "z"], [2, null], [1, "z"], [3, "7"], [null, "m"]])
        );
        let in_merge = table.merge(
            batch(PAIR, json!([[null, "o"]])),
            merge("WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *"),
        );
        assert_eq!(counts(&in_merge.await.unwrap()), [1, 0, 0]);

        let error = refused(
            table.upsert(batch("k DOUBLE", json!([[1.0], [1.5]])), ["k"]).await,
            ErrorKind::InvalidInput,
            "1.5",
        );
        assert_eq!(error.cell().unwrap().row, 1);
        refused(
            table.upsert(batch("k INT, w INT", json!([])), ["k"]).await,
            ErrorKind::InvalidInput,
            "no column `w`",
        );
        refused(
            table.upsert(batch("v STRING", json!([])), ["k"]).await,
            ErrorKind::InvalidInput,
            "the source: there is no column `k`",
        );
    });
}

#[test]
fn an_upsert_works_within_partitions_and_on_some_columns() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table_with(SPEC, &["p"], &[]).await;
        table.append(batch(SPEC, json!([[1, 1, "a"]]))).await.unwrap();
        table.upsert(batch("x INT, p STRING", json!([[1, "a"], [1, "b"]])), ["x"]).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[1, 1, "a"], [1, null, "b"]]));
    });
}

#[test]
fn two_source_rows_that_act_on_one_row_are_refused_by_key() {
    on_both_executors(async |sandbox| {
        let table = table_of(sandbox, PAIR, &[], json!([[[1, "a"]]])).await;
        let rows = || {
            let batches =
                vec![batch(PAIR, json!([[2, "new"], [1, "b"]])), batch(PAIR, json!([[1, "c"]]))];
            rowsmith::Rows::from_batches(batches[0].schema(), batches)
        };
        let both = merge("WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *");
        refused(table.merge(rows(), both).await, ErrorKind::InvalidInput, "k = 1 changes row id 0");
        assert_eq!(
            (table.history(None).await.unwrap().len(), unreferenced_files(&table).await.len()),
            (1, 0)
        );
        table
            .merge(rows(), merge("WHEN MATCHED AND s.v = 'c' THEN UPDATE SET v = t.v || s.v"))
            .await
            .unwrap();
        assert_eq!(read(table.scan()).await, json!([[1, "ac"]]));
    });
}

#[test]
fn a_merge_takes_another_table_renamed_keys_and_new_columns_in_one_snapshot() {
    on_both_executors(async |sandbox| {
        let table =
            table_of(sandbox, PAIR, &[], json!([[[1, "a"], [2, "b"], [3, "c"], [4, "d"]]])).await;
        let other = table_of(
            sandbox,
            "id BIGINT, v STRING, w INT",
            &[],
            json!([[[1, "x", 10], [2, null, 20], [5, "y", 50]]]),
        )
        .await;
        let request = Merge::on([Key::new("k", "id")])
            .when_matched(Clause::delete().when(source("v").is_null()))
            .when_matched(Clause::update_all())
            .when_not_matched(Clause::insert_all())
            .when_not_matched_by_source(
                Clause::update([("w", target("k") * 2)]).when(target("k").equals(3)),
            )
            .when_not_matched_by_source(Clause::delete());
        refused(
            table.merge(other.scan().await.unwrap(), request.clone()).await,
            ErrorKind::InvalidInput,
            "no column `w`",
        );
        let outcome =
            table.merge(other.scan().await.unwrap(), request.add_columns()).await.unwrap();
        assert_eq!((counts(&outcome), outcome.snapshot.unwrap().0), ([1, 2, 2], 2));
        assert_eq!(read(table.scan()).await, json!([[1, "x", 10], [3, "c", 6], [5, "y", 50]]));

        let own = Merge::on(["_ROW_ID"]).when_matched(
            Clause::update([("w", source("w") + target("k"))]).when(col("k").at_least(3)),
        );
        table.merge_with_itself(own).await.unwrap();
        assert_eq!(read(table.scan().columns(["w"])).await, json!([[10], [9], [55]]));
    });
}

#[test]
fn a_row_that_fails_the_targets_condition_matches_nothing() {
    on_both_executors(async |sandbox| {
        let table = table_of(sandbox, PAIR, &[], json!([[[1, "open"], [2, "closed"]]])).await;
        let request = merge("WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *")
            .target_where(col("v").equals("open"));
        table.merge(batch(PAIR, json!([[1, "x"], [2, "y"]])), request).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[1, "x"], [2, "closed"], [2, "y"]]));
    });
}

#[test]
fn a_merge_that_cannot_be_meant_is_refused_by_name() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, PAIR, &[], json!([[[1, "a"]]])).await;
        for (spec, clauses, words) in [
            (
                "k INT, V STRING",
                "WHEN MATCHED THEN UPDATE SET *",
                "no column `V`, and the source has no `v`",
            ),
            (
                PAIR,
                "WHEN MATCHED THEN DELETE WHEN MATCHED THEN UPDATE SET *",
                "only the last clause",
            ),
            (PAIR, "WHEN MATCHED AND v = 'a' THEN DELETE", "both the table and the source"),
            (PAIR, "WHEN NOT MATCHED THEN INSERT (v) VALUES (t.v)", "no target row"),
            (PAIR, "WHEN NOT MATCHED THEN INSERT VALUES (1)", "the table has 2 columns"),
            (PAIR, "WHEN NOT MATCHED BY SOURCE THEN UPDATE SET v = s.v", "no source row"),
            (PAIR, "AND s.v = 'a' WHEN MATCHED THEN DELETE", "ON: there is no source row"),
        ] {
            refused(
                table.merge(batch(spec, json!([])), merge(clauses)).await,
                ErrorKind::InvalidInput,
                words,
            );
        }
        refused(
            merge_sql("MERGE INTO t USING s ON t.k > s.k WHEN MATCHED THEN DELETE"),
            ErrorKind::Unsupported,
            "equality",
        );
        refused(
            merge_sql("MERGE INTO t USING (SELECT 1) s ON t.k = s.k WHEN MATCHED THEN DELETE"),
            ErrorKind::Unsupported,
            "SELECT 1",
        );
        let doubling = format!("{}k{}", "(".repeat(25), " BETWEEN 1 AND 2)".repeat(25));
        refused(sql(&doubling), ErrorKind::InvalidInput, "written out");
        refused(sql(&["k"; 2000].join(" + ")), ErrorKind::InvalidInput, "levels deep");
    });
}

#[test]
fn cost_follows_the_change() {
    on_both_executors(async |sandbox| {
        let (spec, rows) =
            ("k INT, a INT, b INT", Value::from_iter((0..2000).map(|k| json!([k, 0, 0]))));
        let plain = table_of(sandbox, spec, &[("target-file-row-num", "20")], json!([rows])).await;
        let (storage, table) = through_faults(sandbox, &plain).await;
        let nothing = table.upsert(batch(spec, json!([])), ["k"]).await.unwrap();
        assert_eq!(nothing, table.update(batch("_ROW_ID BIGINT, a INT", json!([]))).await.unwrap());
        assert_eq!((nothing.rows, nothing.snapshot), (0, None));
        assert!(storage.take_calls().iter().all(|call| !call.is_data()));

        // The one new value comes after those that are compared first.
        let source = batch(
            spec,
            Value::from_iter((1000..1020).map(|k| json!([k, 0, i32::from(k == 1019)]))),
        );
        table.upsert(source.clone(), ["k"]).await.unwrap();
        let opened: std::collections::HashSet<_> = storage
            .take_calls()
            .into_iter()
            .filter(|c| c.is_data() && c.method != "upload")
            .map(|c| c.path)
            .collect();
        assert_eq!(opened.len(), 1);
        let files = live_files(&plain).await;
        assert_eq!((files.len(), &files[100].write_columns), (101, &Some(vec!["b".to_owned()])));
        for table in [reinserting(&plain), plain] {
            let again = table.upsert(source.clone(), ["k"]).await.unwrap();
            assert_eq!((again.rows, again.bytes_written, again.snapshot), (20, 0, None));
        }
    });
}

#[test]
fn a_reinsert_rewrites_no_column_and_collides_with_other_changes_in_either_order() {
    on_both_executors(async |sandbox| {
        let spec = "x INT, y INT, z INT";
        let table = table_of(sandbox, spec, &[], json!([[[1, 0, 5], [2, 0, 6], [3, 0, 7]]])).await;
        let stage = async |x: i32| {
            let rows = batch("x INT, y INT", json!([[x, 1]]));
            reinserting(&table).write_builder().upsert(rows, ["x"]).await.unwrap().messages
        };
        let (first, second, third) = (stage(1).await, stage(2).await, stage(3).await);
        let earlier = [stage_update(&table, "z", 0, 9).await, stage_delete(&table, 0).await];
        for (other, cause) in earlier.iter().zip(["two updates", "both reinsert row id 0"]) {
            refused(
                commit(&table, &[&first[..], other].concat()).await,
                ErrorKind::InvalidInput,
                cause,
            );
        }
        commit(&table, &first).await.unwrap();
        assert!(live_files(&table).await.iter().all(|file| file.write_columns.is_none()));
        assert_eq!(
            table.history(Some(1)).await.unwrap()[0].properties.as_ref().unwrap()["rowsmith.reinsert"],
            "true"
        );
        commit(
            &table,
            &[stage_update(&table, "z", 1, 9).await, stage_delete(&table, 2).await].concat(),
        )
        .await
        .unwrap();
        for messages in earlier.iter().chain([&second, &third]) {
            assert!(matches!(conflict(&table, messages).await, Conflict::Logical { .. }));
        }
        assert_eq!(
            read(table.scan().columns(["_ROW_ID", "x", "y", "z"])).await,
            json!([[1, 2, 0, 9], [3, 1, 1, 5]])
        );

        let before_new_column = stage(2).await;
        table.alter([SchemaChange::AddColumn(columns("e INT").remove(0))]).await.unwrap();
        assert!(matches!(
            conflict(&table, &before_new_column).await,
            Conflict::SchemaChanged { .. }
        ));
    });
}

#[test]
fn a_reinsert_keeps_every_unchanged_row_where_it_is() {
    on_both_executors(async |sandbox| {
        type IsNew = fn(i32) -> bool;
        let cases: [(i32, IsNew, usize); 5] = [
            (1000, |k| k != 1, 1),
            (2048, |k| k != 1, 1),
            (2048, |k| k % 32 == 0, 1984),
            (2048, |k| k % 8 != 1, 256),
            (2048, |_| false, 2048),
        ];
        for (count, is_new, kept) in cases {
            let rows = |is_new: IsNew| Value::from_iter((0..count).map(|k| json!([k, is_new(k)])));
            let spec = "k INT, v BOOLEAN";
            let table = table_of(sandbox, spec, &[], json!([rows(|_| false)])).await;
            reinserting(&table).upsert(batch(spec, rows(is_new)), ["k"]).await.unwrap();
            let old = table.scan().filter_sql(&format!("_ROW_ID < {count}")).unwrap();
            assert_eq!(read(old).await.as_array().unwrap().len(), kept);
            let mut all = read(table.scan()).await;
            all.as_array_mut().unwrap().sort_by_key(|row| row[0].as_i64());
            assert_eq!(all, rows(is_new));
        }
    });
}
