//! `hll_sketch` and `theta_sketch`.

use rowsmith::{Compaction, ErrorKind, Table, sql};
use rowsmith_testkit::{Sandbox, batch, on_executor, refused};
use serde_json::{Value, json};

use crate::support::{keyed_table, sorted};

const SPEC: &str = "k INT, v BYTES NOT NULL";
const FUNCTIONS: [&str; 2] = ["hll_sketch", "theta_sketch"];

async fn table_with(sandbox: &Sandbox, function: &str) -> Table {
    let options = [
        ("merge-engine", "aggregation"),
        ("fields.v.aggregate-function", function),
        ("aggregation.remove-record-on-delete", "true"),
    ];
    keyed_table(sandbox, SPEC, &options).await
}

/// An older sketch, a newer one and their union, as the Python package `datasketches` 5.2 makes
/// them. They are of several precisions and forms, and most hold too many values to be exact.
/// The theta unions have been given the sampling probability that Java writes.
fn unions(function: &str) -> Vec<[String; 3]> {
    let lines = include_str!("sketches.jsonl").lines();
    let cases = lines.map(|line| serde_json::from_str::<[String; 4]>(line).unwrap());
    cases.filter(|[name, ..]| name == function).map(|[_, case @ ..]| case).collect()
}

/// A row for each of `cases`, with its sketch at `index`.
fn rows(cases: &[[String; 3]], index: usize) -> Value {
    cases.iter().enumerate().map(|(key, case)| json!([key, case[index]])).collect()
}

#[test]
fn unions_have_the_bytes_that_datasketches_gives() {
    on_executor("native", async |sandbox| {
        for function in FUNCTIONS {
            let table = table_with(sandbox, function).await;
            let cases = unions(function);
            for index in 0..2 {
                table.append(batch(SPEC, rows(&cases, index))).await.unwrap();
            }
            for _ in 0..2 {
                assert_eq!(sorted(&table).await, rows(&cases, 2));
                table.compact(Compaction::new()).await.unwrap();
            }
        }
    });
}

#[test]
fn a_deleted_key_starts_from_an_empty_sketch() {
    on_executor("fallback", async |sandbox| {
        for function in FUNCTIONS {
            let table = table_with(sandbox, function).await;
            let [_, _, union] = unions(function).remove(0);
            let [_, _, other] = unions(function).remove(2);
            table.append(batch(SPEC, json!([[1, union]]))).await.unwrap();
            table.delete_where(sql("k = 1").unwrap()).await.unwrap();
            table.append(batch(SPEC, json!([[1, other]]))).await.unwrap();
            assert_eq!(sorted(&table).await, json!([[1, other]]));
        }
    });
}

#[test]
fn a_value_that_is_no_such_sketch_is_refused_with_its_row() {
    on_executor("native", async |sandbox| {
        for (function, other) in [FUNCTIONS, [FUNCTIONS[1], FUNCTIONS[0]]].map(<(_, _)>::from) {
            let table = table_with(sandbox, function).await;
            let [good, ..] = unions(function).remove(0);
            let [foreign, ..] = unions(other).remove(0);
            for bad in ["", &good[..good.len() - 8], &foreign] {
                let written = table.append(batch(SPEC, json!([[1, good], [2, bad]]))).await;
                let error = refused(written, ErrorKind::InvalidInput, function);
                assert_eq!(error.cell().map(|cell| cell.row), Some(1));
            }
        }
    });
}

#[test]
fn a_damaged_sketch_is_refused_or_merged_without_a_panic() {
    use rowsmith_compute::keyed::{Folder, with_kinds};
    on_executor("native", async |sandbox| {
        let mut random = fastrand::Rng::with_seed(1);
        for function in FUNCTIONS {
            let schema = table_with(sandbox, function).await.schema().await.unwrap();
            let keyed = rowsmith_domain::keyed::Keyed::require(&schema).unwrap();
            let cases = unions(function).concat();
            let mut merged = 0;
            for _ in 0..2000 {
                let pair = [0, 1].map(|_| {
                    let mut bytes = hex::decode(&cases[random.usize(..cases.len())]).unwrap();
                    let place = random.usize(..bytes.len());
                    bytes[place] = random.u8(..);
                    json!([1, hex::encode(bytes), 0])
                });
                let input = batch("k INT, v BYTES, _SEQUENCE_NUMBER BIGINT", json!(pair));
                let Ok(admitted) = with_kinds(&keyed, &input, None, 0) else { continue };
                Folder::new(&keyed, &schema.fields).push(&admitted).unwrap();
                merged += 1;
            }
            assert!((1..2000).contains(&merged));
        }
    });
}
