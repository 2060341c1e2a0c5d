//! Filters, and what they spare.

use rowsmith::{ErrorKind, Expr, Table, col};
use rowsmith_testkit::{FaultyStorage, batch, on_both_executors, on_executor, read, refused};
use serde_json::{Value, json};

async fn ids_where(table: &Table, condition: &str) -> Vec<i64> {
    let rows = read(table.scan().columns(["_ROW_ID"]).filter_sql(condition).unwrap()).await;
    rows.as_array().unwrap().iter().map(|row| row[0].as_i64().unwrap()).collect()
}

#[test]
fn conditions_have_sqls_meaning() {
    let spec =
        "n TINYINT, big BIGINT, x DOUBLE, s STRING, ok BOOLEAN, day DATE, at TIMESTAMP(9), b BYTES";
    let rows = json!([
        [1, 1, "-0.0", "cat", true, 0, "1", "00"],
        [2, 5, "NaN", "c%t", false, 1, "2", "ff"],
        [null, null, null, null, null, null, null, null],
        [127, 3, 2.5, "it's", true, 2, "3", ""],
    ]);
    let cases: [(&str, &[i64]); 27] = [
        ("n > 1", &[1, 3]),
        ("NOT n > 1", &[0]),
        ("1.5 > n", &[0]),
        ("n = 1.5", &[]),
        ("n <> 1.5", &[0, 1, 3]),
        ("n < 1000 AND n >= -1e30", &[0, 1, 3]),
        ("n NOT BETWEEN 2 AND 100", &[0, 3]),
        ("n IN (1, 127, 500, NULL)", &[0, 3]),
        ("n NOT IN (1, 500)", &[1, 3]),
        ("n NOT IN (1, NULL)", &[]),
        ("n = NULL OR s IS NULL", &[2]),
        ("NOT (n = 1 AND ok)", &[1, 3]),
        ("n < big", &[1]),
        ("x = 0", &[0]),
        ("x > 1e300", &[1]),
        ("x IN ('NaN', 0)", &[0, 1]),
        ("s LIKE 'c_t'", &[0, 1]),
        (r"s LIKE 'c\%%'", &[1]),
        ("\"s\" = 'it''s'", &[3]),
        ("NOT ok", &[1]),
        ("day > DATE '1970-01-01' AND day < '1970-01-02 12:00'", &[1]),
        ("at < '9999-12-31' AND at > '1970-01-01 00:00:00.000000002'", &[3]),
        ("at > CAST('1970-01-01 00:00:00.000000002' AS TIMESTAMP(3))", &[0, 1, 3]),
        ("day = CAST('1970-01-02 00:00:00.5' AS TIMESTAMP(0))", &[1]),
        ("CAST('1970-01-02 12:00' AS DATE) = day", &[1]),
        ("b > X'00'", &[1]),
        ("_ROW_ID >= 3 OR _ROW_ID IN (0, 99)", &[0, 3]),
    ];
    on_both_executors(async |sandbox| {
        // With a file or a page per row, every condition also passes through the statistics.
        for options in
            [&[][..], &[("target-file-row-num", "1")], &[("parquet.page.row.count.limit", "1")]]
        {
            let table = sandbox.table_with(spec, &[], options).await;
            table.append(batch(spec, rows.clone())).await.unwrap();
            for (condition, expected) in cases {
                assert_eq!(
                    ids_where(&table, condition).await,
                    expected,
                    "{condition} with {options:?}"
                );
            }
        }
    });
}

#[test]
fn constants_and_local_times_are_read_as_the_column_beside_them() {
    on_both_executors(async |sandbox| {
        let spec = "score FLOAT, at TIMESTAMP(3)";
        let table = sandbox.table_with(spec, &[], &[]).await;
        table.append(batch(spec, json!([[0.1, "0"]]))).await.unwrap();
        for condition in [
            "score = 0.1",
            "score <= 0.1 AND 0.1 >= score",
            "score IN (0.1, 0.2)",
            "coalesce(score = 0.1 AND score < 1e300, false)",
            "date_diff('hour', at, CAST(at AS TIMESTAMP WITH TIME ZONE)) = 0",
        ] {
            assert_eq!(ids_where(&table, condition).await, [0], "{condition}");
        }
    });
}

#[test]
fn bad_conditions_name_the_cause() {
    on_executor("auto", async |sandbox| {
        let table = sandbox.table("n INT, s STRING, l ARRAY<INT>").await;
        let (deep, long) = (
            format!("{}n = 1{}", "(".repeat(200), ")".repeat(200)),
            vec!["n = 1"; 100_000].join(" OR "),
        );
        let cases = [
            ("m = 1", ErrorKind::InvalidInput, "no column `m`; there are: n, s, l"),
            ("n = 'x'", ErrorKind::InvalidInput, "column `n`: \"x\" is not a valid INT"),
            ("s = 7", ErrorKind::InvalidInput, "put it in quotes"),
            ("l = 1", ErrorKind::InvalidInput, "cannot compare `l`"),
            ("n = 1; DROP", ErrorKind::InvalidInput, "Column: 8"),
            ("soundex(s) = 'A'", ErrorKind::Unsupported, "`soundex`"),
            (&deep, ErrorKind::InvalidInput, "more than 64 levels"),
            (&long, ErrorKind::InvalidInput, "use IN"),
        ];
        for (condition, kind, cause) in cases {
            refused(
                async { table.scan().filter_sql(condition)?.await.map(drop) }.await,
                kind,
                cause,
            );
        }
        let nested = (0..100).fold(col("n").equals(1), |inner: Expr, _| !inner);
        refused(table.scan().filter(nested).await.map(drop), ErrorKind::InvalidInput, "64 levels");

        table.append(batch("n INT", json!([[-5], [5]]))).await.unwrap();
        let many = Vec::from_iter((1..50_000).map(|n| format!("-{n}"))).join(", ");
        assert_eq!(ids_where(&table, &format!("n IN ({many})")).await, [0]);
        assert_eq!(ids_where(&table, &vec!["n = 5"; 1500].join(" OR ")).await, [1]);
    });
}

#[test]
fn a_filter_reads_only_the_manifests_files_and_pages_that_may_match() {
    on_both_executors(async |sandbox| {
        let spec = "id INT, p INT, noise STRING";
        let plain = sandbox
            .table_with(
                spec,
                &["p"],
                &[("parquet.page.size", "4 kb"), ("file.compression", "none")],
            )
            .await;
        for (p, ids) in [(0, 0..10), (1, 10..20), (1, 20..30_000)] {
            let rows: Vec<Value> = ids.map(|id| json!([id, p, format!("{id:0100}")])).collect();
            plain.append(batch(spec, json!(rows))).await.unwrap();
        }
        let storage = FaultyStorage::new();
        let table = sandbox
            .session
            .clone()
            .with_storage(storage.clone())
            .open(plain.location())
            .await
            .unwrap();
        let file_bytes = table.info().await.unwrap().bytes;
        storage.take_calls();

        let rows =
            read(table.scan().filter(col("p").equals(1).and(col("id").equals(20_000)))).await;
        assert_eq!(rows, json!([[20_000, 1, format!("{:0100}", 20_000)]]));
        let calls = storage.take_calls();
        assert_eq!(
            calls
                .iter()
                .filter(|call| call.path.contains("/manifest-") && !call.path.contains("-list-"))
                .count(),
            2
        );
        assert_eq!(calls.iter().filter(|call| call.is_data() && call.method == "size").count(), 1);
        assert!(calls.iter().map(|call| call.bytes).sum::<u64>() < file_bytes / 4);

        assert_eq!(
            read(table.scan().columns(["p", "_ROW_ID"]).limit(2)).await,
            json!([[0, 0], [0, 1]])
        );
        assert!(!storage.take_calls().iter().any(|call| call.is_data()));
    });
}

#[test]
fn a_filter_goes_by_the_newest_file_of_a_column() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table("a INT, b INT").await;
        table.append(batch("a INT, b INT", json!([[1, 1], [2, 2]]))).await.unwrap();
        table.update(batch("_ROW_ID BIGINT, a INT", json!([[0, 100]]))).await.unwrap();
        assert_eq!(ids_where(&table, "a = 100 AND b = 1").await, [0]);
        assert_eq!(ids_where(&table, "a = 1").await, [0; 0]);
    });
}

#[test]
fn constants_in_a_list_do_not_count_as_terms() {
    for constant in ["DATE '2026-01-01'", "X'00'", "NULL", "TRUE", "-1"] {
        assert!(
            rowsmith::sql(&format!("c IN ({})", [constant; 6_000].join(", "))).is_ok(),
            "{constant}"
        );
    }
}
