//! Primary-key tables: merge engines, changes by key and condition, and levels.

use rowsmith::{Assignments, CommitKind, Compaction, Conflict, ErrorKind, Table, UpsertKey};
use rowsmith_testkit::{Sandbox, batch, files_below, on_both_executors, on_executor, refused};
use serde_json::{Value, json};

use crate::support::{KEYED, commit, conflict, keyed_table, overtaken, sorted, stage_rows};

const KINDS: &str = "k INT, v STRING, n INT, _VALUE_KIND STRING";

/// Writes each of `rows` in a commit of its own to one table, and all in one commit to another.
/// Both must give `expected`, also after a compaction.
async fn check(
    sandbox: &Sandbox,
    spec: &str,
    options: &[(&str, &str)],
    rows: Value,
    expected: Value,
) {
    let (input, all) = (format!("{spec}, _VALUE_KIND STRING"), rows.as_array().unwrap());
    for size in [1, 2, all.len()] {
        let table = keyed_table(sandbox, spec, options).await;
        for rows in all.chunks(size) {
            table.append(batch(&input, json!(rows))).await.unwrap();
        }
        assert_eq!(sorted(&table).await, expected, "{options:?} in commits of {size}");
        table.compact(Compaction::new()).await.unwrap();
        assert_eq!(sorted(&table).await, expected, "{options:?} compacted");
    }
}

#[test]
fn each_engine_merges_a_keys_rows_however_they_are_spread_over_files() {
    on_both_executors(async |sandbox| {
        let rows = json!([
            [1, "a", 5, "+I"],
            [2, "b", 1, "+I"],
            [1, null, 3, "+U"],
            [3, "c", null, "+I"],
            [3, "d", 2, "+I"]
        ]);
        let engine = |name| ("merge-engine", name);
        let cases = [
            (vec![], json!([[1, null, 3], [2, "b", 1], [3, "d", 2]])),
            (vec![("sequence.field", "n")], json!([[1, "a", 5], [2, "b", 1], [3, "d", 2]])),
            (vec![engine("first-row")], json!([[1, "a", 5], [2, "b", 1], [3, "c", null]])),
            (vec![engine("partial-update")], json!([[1, "a", 3], [2, "b", 1], [3, "d", 2]])),
            (
                vec![engine("partial-update"), ("fields.n.sequence-group", "v")],
                json!([[1, "a", 5], [2, "b", 1], [3, "d", 2]]),
            ),
            (
                vec![
                    engine("aggregation"),
                    ("fields.n.aggregate-function", "sum"),
                    ("fields.v.aggregate-function", "listagg"),
                ],
                json!([[1, "a", 8], [2, "b", 1], [3, "c,d", 2]]),
            ),
            (
                vec![
                    engine("aggregation"),
                    ("fields.n.aggregate-function", "min"),
                    ("fields.v.aggregate-function", "first_value"),
                    ("deletion-vectors.enabled", "true"),
                ],
                json!([[1, "a", 3], [2, "b", 1], [3, "c", 2]]),
            ),
        ];
        for (options, expected) in cases {
            check(sandbox, KEYED, &options, rows.clone(), expected).await;
        }
    });
}

#[test]
fn retractions_follow_the_engine() {
    on_both_executors(async |sandbox| {
        let rows = json!([
            [1, "a", 5, "+I"],
            [2, "b", 1, "+I"],
            [1, "a", 2, "-D"],
            [2, "b", 1, "-U"],
            [2, "c", 4, "+U"]
        ]);
        let cases = [
            (vec![], json!([[2, "c", 4]])),
            (vec![("deletion-vectors.enabled", "true")], json!([[2, "c", 4]])),
            (vec![("ignore-delete", "true")], json!([[1, "a", 5], [2, "c", 4]])),
            (
                vec![
                    ("merge-engine", "aggregation"),
                    ("fields.n.aggregate-function", "sum"),
                    ("fields.v.ignore-retract", "true"),
                ],
                json!([[1, "a", 3], [2, "c", 4]]),
            ),
        ];
        for (options, expected) in cases {
            let table = keyed_table(sandbox, KEYED, &options).await;
            for row in rows.as_array().unwrap() {
                table.append(batch(KINDS, json!([row]))).await.unwrap();
            }
            assert_eq!(sorted(&table).await, expected, "{options:?}");
        }
    });
}

#[test]
fn a_delete_that_the_engine_cannot_take_is_refused_before_commit() {
    on_executor("auto", async |sandbox| {
        for engine in ["first-row", "partial-update", "aggregation"] {
            let options = [
                ("merge-engine", engine),
                (
                    "fields.n.aggregate-function",
                    if engine == "aggregation" { "max" } else { "last_non_null_value" },
                ),
            ];
            let table = keyed_table(sandbox, KEYED, &options).await;
            table.append(batch(KEYED, json!([[1, "a", 1]]))).await.unwrap();
            let before = files_below(table.location());
            refused(
                table.delete_where(rowsmith::sql("k = 1").unwrap()).await,
                ErrorKind::InvalidInput,
                engine,
            );
            refused(
                table.delete_keys(batch("k INT", json!([[1]]))).await,
                ErrorKind::InvalidInput,
                engine,
            );
            refused(
                table.append(batch(KINDS, json!([[1, "a", 1, "-D"]]))).await,
                ErrorKind::InvalidInput,
                "_VALUE_KIND",
            );
            assert_eq!(files_below(table.location()), before);
        }
        let removing = [
            ("merge-engine", "partial-update"),
            ("partial-update.remove-record-on-delete", "true"),
        ];
        let table = keyed_table(sandbox, KEYED, &removing).await;
        table
            .upsert(batch("k INT, v STRING", json!([[1, "a"], [2, "b"]])), UpsertKey::primary())
            .await
            .unwrap();
        table
            .upsert(batch("k INT, n INT", json!([[1, 7], [2, 8]])), UpsertKey::primary())
            .await
            .unwrap();
        assert_eq!(
            table.delete_where(rowsmith::sql("v = 'a' AND n = 7").unwrap()).await.unwrap().rows,
            1
        );
        assert_eq!(sorted(&table).await, json!([[2, "b", 8]]));
    });
}

#[test]
fn what_a_table_cannot_be_is_refused_by_name() {
    on_executor("auto", async |sandbox| {
        let create = async |partition: &[&str], options: &[(&str, &str)]| {
            let definition = rowsmith::TableDefinition::new(rowsmith_testkit::columns(KEYED))
                .primary_key(["k"])
                .partition_by(partition.iter().copied());
            sandbox
                .session
                .create(
                    &sandbox.path("t"),
                    options.iter().fold(definition, |all, (key, value)| all.option(*key, *value)),
                )
                .await
        };
        refused(
            create(&["v"], &[("sequence.field", "n")]).await,
            ErrorKind::InvalidInput,
            "needs a primary key that has all partition columns",
        );
        refused(
            create(
                &[],
                &[("merge-engine", "aggregation"), ("fields.n.aggregate-function", "hll_sketch")],
            )
            .await,
            ErrorKind::Unsupported,
            "`hll_sketch`",
        );
        refused(
            create(&[], &[("bucket", "2"), ("bucket-key", "v")]).await,
            ErrorKind::InvalidInput,
            "part of the primary key",
        );
        let table = create(&[], &[]).await.unwrap();
        refused(
            table.append(batch("v STRING", json!([["a"]]))).await,
            ErrorKind::InvalidInput,
            "`k`",
        );
        refused(
            table.append(batch(KINDS, json!([[1, "a", 1, "?"]]))).await,
            ErrorKind::InvalidInput,
            "+I, -U, +U or -D",
        );
    });
}

#[test]
fn rows_are_changed_by_key_and_by_condition_in_every_bucket_mode() {
    on_both_executors(async |sandbox| {
        for bucket in ["3", "-1", "-2"] {
            for extra in [
                ("dynamic-bucket.target-row-num", "2"),
                ("deletion-vectors.enabled", "true"),
                ("sequence.field", "n"),
                ("changelog-producer", "input"),
            ] {
                let table = keyed_table(sandbox, KEYED, &[("bucket", bucket), extra]).await;
                table
                    .append(batch(
                        KEYED,
                        json!([[1, "old", 1], [2, "b", 2], [3, "c", 3], [4, "d", 4]]),
                    ))
                    .await
                    .unwrap();
                let partial = || batch("k INT, v STRING", json!([[1, "x"], [5, "e"], [1, "a"]]));
                let changes = table.upsert(partial(), UpsertKey::primary()).await.unwrap().changes;
                assert_eq!((changes.inserted, changes.updated), (1, 1));
                assert_eq!(table.upsert(partial(), ["k"]).await.unwrap().snapshot, None);
                // The version that it replaced must not match.
                assert_eq!(
                    table.delete_where(rowsmith::sql("v = 'old'").unwrap()).await.unwrap().rows,
                    0
                );
                assert_eq!(sorted_where(&table, "v = 'old'").await, json!([]));
                assert_eq!(
                    table.delete_keys(batch("k INT", json!([[2], [2], [9]]))).await.unwrap().rows,
                    1
                );
                assert_eq!(
                    table.delete_where(rowsmith::sql("v = 'c'").unwrap()).await.unwrap().rows,
                    1
                );
                table
                    .update_where(
                        rowsmith::sql("k = 4").unwrap(),
                        Assignments::new().set_sql("n = n * 10").unwrap(),
                    )
                    .await
                    .unwrap();
                assert_eq!(
                    sorted(&table).await,
                    json!([[1, "a", 1], [4, "d", 40], [5, "e", null]]),
                    "{bucket} {extra:?}"
                );
                refused(
                    table.update_where(true, Assignments::new().set("k", 7)).await,
                    ErrorKind::InvalidInput,
                    "`k` is part of the primary key",
                );

                let merge = "MERGE INTO t USING s ON t.k = s.k WHEN MATCHED THEN UPDATE SET n = t.n + s.n \
                    WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE AND v = 'e' THEN DELETE";
                table
                    .merge(
                        batch(KEYED, json!([[4, "z", 2], [6, "f", 6]])),
                        rowsmith::merge_sql(merge).unwrap(),
                    )
                    .await
                    .unwrap();
                assert_eq!(
                    sorted(&table).await,
                    json!([[1, "a", 1], [4, "d", 42], [6, "f", 6]]),
                    "{bucket} {extra:?}"
                );
            }
        }
    });
}

async fn sorted_where(table: &Table, condition: &str) -> Value {
    rowsmith_testkit::read(table.scan().filter_sql(condition).unwrap()).await
}

#[test]
fn the_later_commit_wins_a_key_whatever_was_staged_first() {
    on_both_executors(async |sandbox| {
        for options in [
            &[("bucket", "1")][..],
            &[("bucket", "1"), ("changelog-producer", "input")],
            &[("bucket", "-1")],
        ] {
            let table = keyed_table(sandbox, KEYED, options).await;
            let early = stage_rows(table.write_builder(), json!([[1, "later", 0]])).await;
            let beside = stage_rows(table.write_builder(), json!([[2, "later", 0]])).await;
            table
                .append(batch(
                    KEYED,
                    json!([[3, "x", 0], [2, "x", 0], [2, "y", 0], [1, "earlier", 0]]),
                ))
                .await
                .unwrap();
            let both = [early, beside].concat();
            let snapshot = commit(&table, &both).await.unwrap();
            assert_eq!(commit(&table, &both).await.unwrap(), snapshot);
            let expected = json!([[1, "later", 0], [2, "later", 0], [3, "x", 0]]);
            assert_eq!(sorted(&table).await, expected);
            table.compact(Compaction::new()).await.unwrap();
            assert_eq!(sorted(&table).await, expected);
        }
    });
}

#[test]
fn a_change_that_read_a_bucket_conflicts_or_starts_over() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("bucket", "1")]).await;
        table.append(batch(KEYED, json!([[1, "a", 1]]))).await.unwrap();
        let add_one = || Assignments::new().set_sql("n = n + 1").unwrap();
        let stage =
            async || table.write_builder().update_where(true, add_one()).await.unwrap().messages;
        let (first, second) = (stage().await, stage().await);
        refused(
            commit(&table, &[first.clone(), second.clone()].concat()).await,
            ErrorKind::InvalidInput,
            "one commit cannot",
        );
        table.compact(Compaction::new()).await.unwrap();
        commit(&table, &first).await.unwrap();
        assert!(matches!(conflict(&table, &second).await, Conflict::Logical { .. }));

        let rival = table.clone();
        let raced =
            overtaken(sandbox, &table, async move { rival.update_where(true, add_one()).await })
                .await;
        raced.update_where(true, add_one()).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, "a", 4]]));
    });
}

#[test]
fn rows_that_readers_would_skip_are_lifted_or_said_to_wait() {
    on_both_executors(async |sandbox| {
        let vectors = ("deletion-vectors.enabled", "true");
        let table = keyed_table(sandbox, KEYED, &[("bucket", "1"), vectors]).await;
        table
            .append(batch(
                KEYED,
                json!(Vec::from_iter((0..500).map(|k| json!([k, format!("old {k}"), k])))),
            ))
            .await
            .unwrap();
        for k in [7, 8, 7] {
            assert!(
                !table
                    .append(batch(KEYED, json!([[k, "new", 0]])))
                    .await
                    .unwrap()
                    .awaits_compaction
            );
        }
        let (info, history) = (table.info().await.unwrap(), table.history(Some(2)).await.unwrap());
        assert_eq!((info.rows, info.deleted_rows, info.hidden_rows), (500, 3, 0));
        assert_eq!(
            [&history[0].commit_kind, &history[1].commit_kind],
            [&CommitKind::Compact, &CommitKind::Append]
        );
        assert_eq!(
            sorted_where(&table, "v = 'new' OR k = 9").await,
            json!([[7, "new", 0], [8, "new", 0], [9, "old 9", 9]])
        );

        let table = keyed_table(sandbox, KEYED, &[vectors, ("write-only", "true")]).await;
        assert!(table.append(batch(KEYED, json!([[1, "a", 1]]))).await.unwrap().awaits_compaction);
        assert_eq!((sorted(&table).await, table.info().await.unwrap().hidden_rows), (json!([]), 1));
        table.compact(Compaction::new()).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, "a", 1]]));
    });
}

#[test]
fn the_input_changelog_keeps_every_row() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("changelog-producer", "input")]).await;
        table
            .append(batch(KINDS, json!([[1, "a", 1, "+I"], [1, "a", 1, "-U"], [1, "b", 1, "+U"]])))
            .await
            .unwrap();
        let snapshot = table.history(None).await.unwrap().remove(0);
        assert_eq!(
            (snapshot.changelog_record_count, snapshot.delta_record_count),
            (Some(3), Some(1))
        );
        assert_eq!(
            files_below(table.location())
                .iter()
                .filter(|file| file.starts_with("bucket-0/changelog-"))
                .count(),
            1
        );
    });
}
