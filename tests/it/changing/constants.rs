//! Constants and keys meet a column in its own representation, or are refused.

use rowsmith::{Assignments, ErrorKind, Table, col, sql};
use rowsmith_testkit::{Sandbox, batch, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::{counts, table_of};

const FIRST: &str = "0f8fad5b-d9cb-469f-a165-70867728950e";
const SECOND: &str = "00000000-0000-0000-0000-000000000002";

fn hex(uuid: &str) -> String {
    uuid.replace('-', "")
}

/// Each row is in a file of its own, so that statistics decide too.
async fn two_uuids(sandbox: &Sandbox, of: &str) -> Table {
    let files = json!([[[1, hex(FIRST)]], [[2, hex(SECOND)]]]);
    table_of(sandbox, &format!("id INT, k {of}"), &[], files).await
}

async fn ids(table: &Table, condition: &str) -> Value {
    read(table.scan().columns(["id"]).filter_sql(condition).unwrap()).await
}

async fn set(table: &Table, values: &str) -> rowsmith::Result<rowsmith::Outcome> {
    table.update_where(sql("true")?, Assignments::new().set_sql(values)?).await
}

#[test]
fn a_uuid_and_its_text_agree_in_conditions() {
    on_executor("auto", async |sandbox| {
        let table = two_uuids(sandbox, "BINARY(16)").await;
        for (condition, id) in [
            (format!("k = '{FIRST}'"), 1),
            (format!("k <> '{FIRST}'"), 2),
            (format!("k = '{}'", FIRST.to_uppercase()), 1),
            (format!("k = '{}'", hex(FIRST)), 1),
            (format!("k NOT IN ('{FIRST}')"), 2),
            (format!("k > '{SECOND}'"), 1),
            (format!("k IS DISTINCT FROM '{FIRST}'"), 2),
            (format!("CASE k WHEN '{SECOND}' THEN true END"), 2),
            (format!("k = CAST('{SECOND}' AS BINARY(16))"), 2),
        ] {
            assert_eq!(ids(&table, &condition).await, json!([[id]]), "{condition}");
        }
        table.delete_where(!col("k").equals(FIRST)).await.unwrap();
        assert_eq!(ids(&table, "true").await, json!([[1]]));
    });
}

#[test]
fn a_uuid_and_its_text_agree_in_keys_and_values() {
    on_executor("auto", async |sandbox| {
        let table = two_uuids(sandbox, "BINARY(16)").await;
        let texts = batch("id INT, k STRING", json!([[7, FIRST]]));
        assert_eq!(counts(&table.upsert(texts, ["k"]).await.unwrap()), [0, 1, 0]);
        set(&table, &format!("k = if(id = 7, '{SECOND}', '{FIRST}')")).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[7, hex(SECOND)], [2, hex(FIRST)]]));

        let table = table_of(sandbox, "k STRING", &[], json!([[[SECOND]]])).await;
        let bytes = batch("k BINARY(16)", json!([[hex(SECOND)]]));
        refused(table.upsert(bytes, ["k"]).await, ErrorKind::InvalidInput, "does not fit STRING");
    });
}

#[test]
fn text_that_may_spell_other_bytes_is_not_compared() {
    on_executor("auto", async |sandbox| {
        for (of, condition) in [
            ("BYTES", format!("k <> '{FIRST}'")),
            ("BYTES", format!("k NOT IN ('{}')", hex(FIRST))),
            ("BINARY(16)", format!("k <> '{}'", &FIRST[1..])),
            ("BINARY(16)", format!("coalesce(k, X'00') <> '{FIRST}'")),
        ] {
            let table = two_uuids(sandbox, of).await;
            let deleted = table.delete_where(sql(&condition).unwrap()).await;
            refused(deleted, ErrorKind::InvalidInput, "write X'…'");
        }
        let table = two_uuids(sandbox, "BYTES").await;
        assert_eq!(ids(&table, &format!("k = X'{}'", hex(FIRST))).await, json!([[1]]));
        assert_eq!(ids(&table, &format!("k = CAST('{FIRST}' AS BYTES)")).await, json!([]));
        assert_eq!(ids(&table, "k < 'abc'").await, json!([[1], [2]]));
    });
}

#[test]
fn a_constant_is_rounded_like_the_floats_that_it_meets() {
    on_executor("auto", async |sandbox| {
        let files = json!([[[1, 0.1, 0.1], [2, null, 0.5]]]);
        let table = table_of(sandbox, "id INT, f FLOAT, d DOUBLE", &[], files).await;
        for (condition, expected) in [
            ("coalesce(f, 0) = 0.1", json!([[1]])),
            ("coalesce(f, 0.1) <> 0.1", json!([])),
            ("abs(-f) IN (0.1, 7)", json!([[1]])),
            ("CASE WHEN id > 0 THEN f END <= 0.1", json!([[1]])),
            ("f IS NOT DISTINCT FROM '0.1'", json!([[1]])),
            ("CAST(d AS FLOAT) = 0.1", json!([[1]])),
            ("coalesce(d, f) = 0.1", json!([[1]])),
        ] {
            assert_eq!(ids(&table, condition).await, expected, "{condition}");
        }
    });
}

#[test]
fn a_constant_keeps_all_its_digits() {
    on_executor("auto", async |sandbox| {
        let spec = "id INT, n BIGINT, f FLOAT, d DOUBLE, at TIMESTAMP(6)";
        let table = table_of(sandbox, spec, &[], json!([[[1, 1_i64 << 60, 0, 0, 0]]])).await;
        for values in [
            "d = 9007199254740993",
            "f = 16777217",
            "at = '1970-01-01 00:00:00.0000005'",
            "n = (n + 1) / 1",
        ] {
            refused(set(&table, values).await, ErrorKind::InvalidInput, "does not fit");
        }
        let finer = "coalesce(at, NULL) < '1970-01-01 00:00:00.0000005'";
        assert_eq!(ids(&table, finer).await, json!([[1]]));
        let large = table.scan().columns(["id"]).filter(col("n").equals(2_f64.powi(60)));
        assert_eq!(read(large).await, json!([[1]]));

        set(&table, "d = 9007199254740992, f = 16777217.0").await.unwrap();
        let floats = read(table.scan().columns(["d", "f"])).await;
        assert_eq!(floats, json!([[2_f64.powi(53), 2_f64.powi(24)]]));
    });
}

#[test]
fn a_timestamp_literal_keeps_its_nanoseconds() {
    on_executor("auto", async |sandbox| {
        let files = json!([[[1, "1000000000"]], [[2, "1000000007"]]]);
        let table = table_of(sandbox, "id INT, at TIMESTAMP(9)", &[], files).await;
        let condition = "at = TIMESTAMP '1970-01-01 00:00:01.000000007'";
        assert_eq!(ids(&table, condition).await, json!([[2]]));
    });
}
