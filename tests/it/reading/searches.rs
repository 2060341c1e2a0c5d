//! Vector and full-text searches.

use rowsmith::{Assignments, Backfill, ErrorKind, Index, Search, Table, sql};
use rowsmith_testkit::{batch, files_below, on_both_executors, on_executor, refused, to_json};
use serde_json::{Value, json};

use crate::reading::indexes::ranges;
use crate::support::disk::Disk;
use crate::support::table_of;

async fn hits(table: &Table, search: Search) -> Vec<(i64, f64)> {
    let rows =
        table.search(search.columns(["_ROW_ID"])).await.unwrap().into_batches().await.unwrap();
    serde_json::from_value(to_json(&rows)).unwrap()
}

async fn ids(table: &Table, search: Search) -> Vec<i64> {
    hits(table, search).await.into_iter().map(|(id, _)| id).collect()
}

fn vector(row: u16) -> Vec<f32> {
    (1..=8_u32)
        .map(|at| {
            f32::from(u16::try_from((u32::from(row) * at * 7_919 + at * at * 131) % 1_009).unwrap())
                / 500.0
                - 1.0
        })
        .collect()
}

#[test]
fn every_type_and_metric_skips_null_vectors_and_names_the_right_rows() {
    on_executor("native", async |sandbox| {
        let rows =
            Value::from_iter((0..1_000).map(|row| json!([(row % 10 >= 7).then(|| vector(row))])));
        for spec in ["v VECTOR<FLOAT, 8>", "v ARRAY<FLOAT>"] {
            let table = table_of(sandbox, spec, &[], json!([rows])).await;
            let types: &[_] = if spec.contains("ARRAY") {
                &["ivf-flat"]
            } else {
                &["ivf-flat", "ivf-pq", "ivf-sq", "ivf-rq", "diskann"]
            };
            for (index_type, metric) in types
                .iter()
                .flat_map(|of| ["l2", "cosine", "inner_product"].map(|metric| (*of, metric)))
            {
                let search = || Search::nearest("v", vector(537)).metric(metric).width(300);
                let exact = hits(&table, search()).await;
                let mut index = Index::on("v").of_type(index_type).option("metric", metric);
                index = if ["ivf-pq", "diskann"].contains(&index_type) {
                    index
                        .option("pq.m", "4")
                        .option(if index_type == "diskann" { "max-degree" } else { "nlist" }, "16")
                } else {
                    index
                };
                assert_eq!(table.build_index(index).await.unwrap().outcome.rows, 1_000);
                let found = hits(&table, search()).await;
                let shared = found
                    .iter()
                    .filter(|(id, _)| exact.iter().any(|(other, _)| other == id))
                    .count();
                assert!(
                    found.len() == 10 && shared >= 6 && found.iter().all(|(id, _)| id % 10 >= 7),
                    "{index_type} {metric}: {found:?}"
                );
                assert!(
                    index_type != "ivf-flat"
                        || found
                            .iter()
                            .zip(&exact)
                            .all(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() < 1e-4),
                    "{metric}: {found:?} {exact:?}"
                );
                table.drop_index(Index::on("v")).await.unwrap();
            }
        }
    });
}

#[test]
fn a_search_filters_leaves_out_deleted_rows_and_covers_unindexed_ones() {
    on_both_executors(async |sandbox| {
        let table = table_of(sandbox, "n INT", &[], json!([[[0], [1], [2]], [[3], [4]]])).await;
        let embed = Assignments::new().compute(["v"], ["n"], async |rows| {
            let vectors = to_json(&[rows])
                .as_array()
                .unwrap()
                .iter()
                .map(|row| json!([[row[0], 0]]))
                .collect();
            Ok(batch("v VECTOR<FLOAT, 2>", vectors).columns().to_vec())
        });
        table.backfill(Backfill::new(embed)).await.unwrap();
        table.build_index(Index::on("v").option("metric", "l2")).await.unwrap();
        table.delete([2]).await.unwrap();
        table
            .append(batch("n INT, v VECTOR<FLOAT, 2>", json!([[5, [2.5, 0]], [6, null]])))
            .await
            .unwrap();
        let near = || Search::nearest("v", [2.0, 0.0]).limit(3);
        assert_eq!(
            (ranges(&table).await, ids(&table, near()).await),
            (vec![(0, 4)], vec![5, 1, 3])
        );
        assert_eq!(hits(&table, near().filter(sql("n % 2 = 0").unwrap())).await.len(), 2);
        let rows = table.search(near().limit(2)).await.unwrap();
        assert_eq!(rows.schema().field(2).name(), rowsmith::SCORE);
        assert_eq!(to_json(&rows.into_batches().await.unwrap())[1], json!([1, [1.0, 0.0], 0.5]));
        assert_eq!(
            ids(&table.with_option("vector-index.search-mode", "fast"), near()).await,
            [1, 3, 0]
        );
        assert_eq!(ids(&table, near().filter(sql("n > 9").unwrap())).await, [0; 0]);

        // Later rows get the metric that the index has.
        table.build_index(Index::on("v")).await.unwrap();
        assert_eq!(ids(&table, near()).await, [5, 1, 3]);
        let fails = async |search| table.search(search).await.map(drop);
        refused(fails(near().metric("cosine")).await, ErrorKind::InvalidInput, "metric l2");
        refused(fails(Search::nearest("v", [1.0])).await, ErrorKind::InvalidInput, "1 elements");
        refused(
            fails(Search::nearest("v", [1.0, f32::NAN])).await,
            ErrorKind::InvalidInput,
            "not finite",
        );
    });
}

#[test]
fn shards_are_cut_to_the_memory_limit_whether_or_not_the_length_is_declared() {
    on_executor("auto", async |sandbox| {
        let rows = Value::from_iter((0..4_000).map(|row| {
            json!([Vec::from_iter((0..256).map(|at| f64::from(row * 256 + at).sin()))])
        }));
        for spec in ["v VECTOR<FLOAT, 256>", "v ARRAY<FLOAT>"] {
            let table = table_of(sandbox, spec, &[], json!([rows])).await;
            let limited = table.with_option("rowsmith.memory-limit", "8 mb");
            assert_eq!(limited.plan_index(Index::on("v")).await.unwrap().len(), 2, "{spec}");
        }
    });
}

#[test]
fn a_build_spills_its_vectors_and_its_file_and_a_full_disk_changes_nothing() {
    on_both_executors(async |sandbox| {
        let wide = |row: u16| vector(row).repeat(32);
        let rows = Value::from_iter((0..1_000).map(|row| json!([wide(row)])));
        let table = table_of(sandbox, "v VECTOR<FLOAT, 256>", &[], json!([rows])).await;
        let before = files_below(table.location());
        // The vectors take a megabyte, and their index another.
        for bytes in [0, 3 << 19, usize::MAX] {
            let disk = Disk::with_room_for(bytes);
            let built = (disk.serving(sandbox, &table).await)
                .with_option("rowsmith.memory-limit", "4 mb")
                .build_index(Index::on("v").option("metric", "l2").option("nlist", "2"))
                .await;
            assert_eq!(disk.open_files(), 0);
            if bytes < usize::MAX {
                refused(built, ErrorKind::Transport, "cannot be kept in the test's disk");
                assert_eq!(files_below(table.location()), before);
            } else {
                assert_eq!(built.unwrap().files, 1);
            }
        }
        for row in [0, 537, 999] {
            assert_eq!(
                ids(&table, Search::nearest("v", wide(row)).limit(1)).await,
                [i64::from(row)]
            );
        }
    });
}

#[test]
fn a_bad_vector_is_named_by_its_row_id() {
    on_both_executors(async |sandbox| {
        for (bad, words) in [
            (json!([1]), "row id 2: the vector has 1 elements, not 2"),
            (json!([1, "NaN"]), "row id 2: an element"),
            (json!([1, null]), "row id 2: an element"),
        ] {
            let table =
                table_of(sandbox, "v ARRAY<FLOAT>", &[], json!([[[[1, 2]], [null], [bad]]])).await;
            refused(table.build_index(Index::on("v")).await, ErrorKind::InvalidInput, words);
        }
        let nulls = table_of(sandbox, "v ARRAY<FLOAT>", &[], json!([[[null]]])).await;
        assert_eq!(nulls.build_index(Index::on("v")).await.unwrap().outcome.snapshot, None);
    });
}

#[test]
fn a_query_of_another_length_is_not_put_down_to_an_index_file() {
    on_both_executors(async |sandbox| {
        let table = table_of(sandbox, "v ARRAY<FLOAT>", &[], json!([[[[1, 2]], [[3, 4]]]])).await;
        table.build_index(Index::on("v")).await.unwrap();
        let error =
            table.search(Search::nearest("v", [1.0, 2.0, 3.0])).await.map(drop).unwrap_err();
        assert_eq!(error.to_string(), "the query has 3 elements, and the indexed vectors 2");
    });
}

#[test]
fn words_are_found_in_indexed_and_later_rows() {
    on_both_executors(async |sandbox| {
        let texts =
            json!([[["a dog runs", 0], [null, 1], ["running dogs and cats", 2], ["the cat", 3]]]);
        let table = table_of(sandbox, "t STRING, n INT", &[], texts).await;
        table.build_index(Index::on("t").of_type("full-text")).await.unwrap();
        assert_eq!(ids(&table, Search::text("t", "Dog")).await, [0, 2]);
        assert_eq!(ids(&table, Search::text("t", "dog").filter(sql("n > 0").unwrap())).await, [2]);
        table.delete([0]).await.unwrap();
        table.append(batch("t STRING", json!([["one \"dog\""]]))).await.unwrap();
        let mut found = ids(&table, Search::text("t", "\"dog")).await;
        found.sort_unstable();
        assert_eq!(found, [2, 4]);
        assert_eq!(
            ids(
                &table,
                Search::text_query("t", r#"{"match": {"query": "cat dog", "operator": "And"}}"#)
            )
            .await,
            [2]
        );
        refused(
            table.search(Search::text_query("t", "{")).await.map(drop),
            ErrorKind::InvalidInput,
            "the query",
        );
    });
}

#[test]
fn a_misspelled_field_of_a_query_or_option_of_a_text_index_is_refused() {
    on_both_executors(async |sandbox| {
        let table = table_of(sandbox, "t STRING", &[], json!([[["a dog"], ["a cat"]]])).await;
        let index = || Index::on("t").of_type("full-text");
        let built = table.build_index(index().option("stemm", "false")).await;
        refused(built, ErrorKind::InvalidInput, "no option `stemm`; there are: tokenizer");
        table.build_index(index().option("full-text.stem", "false")).await.unwrap();

        let misspelled = json!({"match": {"query": "cat dog", "operater": "and"}});
        for query in [
            json!({"boolean": {"must": [misspelled]}}),
            json!({"boolean": {"queries": [["must", misspelled]]}}),
            json!({"boost": {"positive": misspelled, "negative": misspelled}}),
            misspelled,
        ] {
            let found = table.search(Search::text_query("t", query.to_string())).await;
            refused(found.map(drop), ErrorKind::InvalidInput, "`match` has no field `operater`");
        }
        let as_java = json!({"match": {"terms": "cat", "maxExpansions": 5, "prefixLength": 0}});
        assert_eq!(ids(&table, Search::text_query("t", as_java.to_string())).await, [1]);
    });
}

#[test]
fn a_fast_search_of_a_captured_plan_finds_its_rows() {
    on_executor("auto", async |sandbox| {
        let fast = [("global-index.search-mode", "fast")];
        let rows = json!([[[[0.0, 1.0]], [[1.0, 0.0]]]]);
        let table = table_of(sandbox, "v VECTOR<FLOAT, 2>", &fast, rows).await;
        table.build_index(Index::on("v")).await.unwrap();
        let planned = table.with_plan(table.plan().await.unwrap()).unwrap();
        assert_eq!(ids(&planned, Search::nearest("v", vec![1.0, 0.0])).await, [1, 0]);
    });
}
