//! One flipped bit in a file that we wrote gives an error that names it, or changes nothing.

use std::fs;

use rowsmith::{ErrorKind, Index, Overwrite, Result, Search, Table, TableDefinition};
use rowsmith_testkit::{Sandbox, batch, columns, on_executor, read, refused, to_json};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, live_files};

/// Flips one bit after another, all over the file `name`, and holds `look` to its first result.
async fn flip_bits(table: &Table, name: &str, look: impl AsyncFn() -> Result<Value>) {
    let path = Patient::of(table).path_of(name);
    let whole = fs::read(&path).unwrap();
    let right = look().await.unwrap();
    for (count, at) in (0..whole.len()).step_by(whole.len() / 150 + 1).enumerate() {
        let mut damaged = whole.clone();
        damaged[at] ^= 1 << (count % 8);
        fs::write(&path, damaged).unwrap();
        match look().await {
            Ok(found) => assert_eq!(found, right, "byte {at} of {name}"),
            Err(error) => drop(refused(Err::<(), _>(error), ErrorKind::Corrupt, name)),
        }
    }
    let mut damaged = whole.clone();
    damaged[whole.len() / 2] ^= 1;
    fs::write(&path, damaged).unwrap();
    assert!(!table.verify().await.unwrap().is_sound(), "{name}");
    fs::write(&path, whole).unwrap();
}

#[test]
fn orc_and_avro_files_are_checked_even_where_they_do_not_compress() {
    on_executor("auto", async |sandbox| {
        let spec = "n BIGINT, x BIGINT";
        let mut random = fastrand::Rng::with_seed(1);
        let rows =
            Value::from_iter((0..40).map(|n| json!([(n % 3 > 0).then_some(n), random.i64(..)])));
        for format in ["orc", "avro"] {
            let table = sandbox.table_with(spec, &[], &[("file.format", format)]).await;
            table.append(batch(spec, rows.clone())).await.unwrap();
            let name = live_files(&table).await.remove(0).name;
            let scan = async || Ok(to_json(&table.scan().await?.into_batches().await?));
            flip_bits(&table, &name, scan).await;
        }
    });
}

#[test]
fn global_indexes_are_checked() {
    on_executor("auto", async |sandbox| {
        let spec = "n INT, v VECTOR<FLOAT, 32>, words STRING";
        let row =
            |n: i32| json!([n, Vec::from_iter((0..32).map(|at| n * at % 97)), format!("w{n} a")]);
        let table = sandbox.table(spec).await;
        table.append(batch(spec, (0..300).map(row).collect())).await.unwrap();
        for column in ["n", "v", "words"] {
            let index = Index::on(column);
            let index = if column == "words" { index.of_type("full-text") } else { index };
            table.build_index(index.clone()).await.unwrap();
            let name = Patient::of(&table).indexes().await.remove(0).name;
            let look = async || {
                let search = match column {
                    "v" => Search::nearest("v", [5.0; 32]).width(300).limit(300),
                    "words" => Search::text("words", "w7"),
                    _ => {
                        let scan = table.scan().filter_sql("n = 7")?;
                        return Ok(to_json(&scan.await?.into_batches().await?));
                    }
                };
                Ok(to_json(&table.search(search).await?.into_batches().await?))
            };
            flip_bits(&table, &name, look).await;
            table.drop_index(index).await.unwrap();
        }
    });
}

const KEYED: &str = "k BIGINT NOT NULL, v INT";

/// A table with two full dynamic buckets, and the name of one's hash index.
async fn dynamic(sandbox: &Sandbox) -> (Table, String) {
    let definition = TableDefinition::new(columns(KEYED)).primary_key(["k"]);
    let options = [("bucket", "-1"), ("dynamic-bucket.target-row-num", "2")];
    let table = sandbox.create(definition, &options).await;
    table.append(keys(0)).await.unwrap();
    let name = Patient::of(&table).indexes().await.remove(0).name;
    (table, name)
}

fn keys(value: i32) -> arrow::array::RecordBatch {
    batch(KEYED, (0..4).map(|key| json!([key, value])).collect())
}

fn flip_first_bit(path: &str) {
    let mut content = fs::read(path).unwrap();
    content[0] ^= 1;
    fs::write(path, content).unwrap();
}

#[test]
fn a_write_refuses_a_damaged_hash_index_and_an_overwrite_replaces_it() {
    on_executor("auto", async |sandbox| {
        let (table, name) = dynamic(sandbox).await;
        flip_first_bit(&Patient::of(&table).path_of(&name));
        refused(table.append(keys(1)).await, ErrorKind::Corrupt, &name);
        assert!(!table.verify().await.unwrap().is_sound());
        table.overwrite(keys(2), Overwrite::Table).await.unwrap();
        table.append(keys(3)).await.unwrap();
        assert_eq!(read(table.scan().columns(["v"])).await, json!([[3], [3], [3], [3]]));
    });
}

#[test]
fn verify_holds_another_writers_hash_index_against_its_keys() {
    on_executor("auto", async |sandbox| {
        let (table, name) = dynamic(sandbox).await;
        let patient = Patient::of(&table);
        let ours = patient.path_of(&name);
        let theirs = ours.replace(&name, "index-java-0");
        fs::rename(ours, &theirs).unwrap();
        patient.edit_indexes(|indexes| indexes[0].name = "index-java-0".into()).await;
        flip_first_bit(&theirs);
        let findings = table.verify().await.unwrap().findings;
        assert_eq!(Vec::from_iter(findings.iter().map(|found| found.check)), ["hash-index"]);
        flip_first_bit(&theirs);
    });
}
