//! Iceberg metadata through races, faults and long histories. PyIceberg reads it in the Python tests.

use std::collections::BTreeSet;
use std::path::Path;

use rowsmith::{ErrorKind, Expiry, SchemaChange, SnapshotId, Table, TableDefinition, sql};
use rowsmith_testkit::{Fault, Sandbox, batch, columns, files_below, on_executor, refused};
use serde_json::{Value, json};

use super::java::copy_folder;
use crate::support::iceberg::Iceberg;
use crate::support::surgery::{Patient, live_files};
use crate::support::{table_of, through_faults};

const STORAGE: (&str, &str) = ("metadata.iceberg.storage", "table-location");

async fn append(table: &Table, k: i32) {
    table.append(batch("k INT", json!([[k]]))).await.unwrap();
}

async fn with_one_row(sandbox: &Sandbox, options: &[(&str, &str)]) -> Table {
    table_of(sandbox, "k INT", &[&[STORAGE][..], options].concat(), json!([[[0]]])).await
}

/// Fails unless the metadata lists the table's files, each once. Gives the ids of its snapshots.
async fn assert_in_step(table: &Table) -> Vec<i64> {
    let iceberg = Iceberg::of(table.location());
    let mut entries = iceberg.entries(iceberg.snapshots().last().unwrap());
    entries.retain(|entry| entry["status"] != 2);
    let path = |entry: &Value| entry["data_file"]["file_path"].as_str().unwrap().to_owned();
    let mut listed = Vec::from_iter(entries.iter().map(path));
    let files = live_files(table).await.into_iter();
    let mut live =
        Vec::from_iter(files.map(|file| format!("{}/bucket-0/{}", table.location(), file.name)));
    listed.sort();
    live.sort();
    assert_eq!(listed, live);
    iceberg.snapshots().iter().map(|snapshot| snapshot["snapshot-id"].as_i64().unwrap()).collect()
}

/// Fails unless the directory has the hint, one version, and just the files that this names.
fn assert_tidy(table: &Table) {
    let iceberg = Iceberg::of(table.location());
    let name = |path: &Value| path.as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    let version = format!("v{}.metadata.json", iceberg.metadata["current-snapshot-id"]);
    let mut named = BTreeSet::from([version, "version-hint.text".to_owned()]);
    for list in iceberg.snapshots().iter().map(|snapshot| &snapshot["manifest-list"]) {
        named.insert(name(list));
        named.extend(iceberg.records(list).iter().map(|manifest| name(&manifest["manifest_path"])));
    }
    assert_eq!(files_below(Path::new(table.location()).join("metadata")), Vec::from_iter(named));
}

#[test]
fn a_long_history_merges_its_manifests_and_leaves_nothing_behind() {
    on_executor("auto", async |sandbox| {
        let options = [("snapshot.num-retained.min", "1"), ("snapshot.num-retained.max", "3")];
        let table = with_one_row(sandbox, &options).await;
        for k in 1..52 {
            append(&table, k).await;
        }
        table.delete_where(sql("k = 51").unwrap()).await.unwrap();
        assert_eq!(assert_in_step(&table).await, [51, 52, 53]);
        let iceberg = Iceberg::of(table.location());
        assert_eq!(iceberg.records(&iceberg.snapshots()[1]["manifest-list"]).len(), 2);
        assert_tidy(&table);
        table.expire(Expiry::new().keep_at_most(1)).await.unwrap();
        assert_eq!(assert_in_step(&table).await, [53]);
        assert_tidy(&table);
    });
}

#[test]
fn an_append_reads_none_of_the_earlier_manifests() {
    on_executor("auto", async |sandbox| {
        let (storage, table) = through_faults(sandbox, &with_one_row(sandbox, &[]).await).await;
        append(&table, 1).await;
        let mut calls = storage.take_calls();
        calls.retain(|call| call.path.ends_with("-m1.avro"));
        assert_eq!(Vec::from_iter(calls.iter().map(|call| call.method)), ["write"]);
    });
}

#[test]
fn the_next_commit_makes_up_for_whichever_step_failed() {
    on_executor("auto", async |sandbox| {
        let table = with_one_row(sandbox, &[]).await;
        let (storage, faulty) = through_faults(sandbox, &table).await;
        for (k, file) in (1..).zip(["-m1.avro", "/snap-1-", ".metadata.json", "version-hint"]) {
            storage.inject(move |call| {
                let is_hit = call.method != "read" && call.path.contains(file);
                is_hit.then_some(Fault::Fail(ErrorKind::PermissionDenied))
            });
            append(&faulty, k).await;
            assert_eq!(Iceberg::of(table.location()).metadata["current-snapshot-id"], 2 * k - 1);
            append(&table, -k).await;
            assert_in_step(&table).await;
            assert_tidy(&table);
        }
    });
}

#[test]
fn a_commit_in_the_middle_of_anothers_metadata_has_the_last_word() {
    on_executor("auto", async |sandbox| {
        let table = with_one_row(sandbox, &[]).await;
        let (storage, slow) = through_faults(sandbox, &table).await;
        for (k, file) in (1..).zip(["-m1.avro", ".metadata.json", "version-hint"]) {
            let mut rival = Some(table.clone());
            storage.inject(move |call| {
                let rival = rival.take_if(|_| call.method != "read" && call.path.contains(file))?;
                Some(Fault::After(Box::pin(async move { append(&rival, -k).await })))
            });
            append(&slow, k).await;
            assert_eq!(assert_in_step(&table).await.last(), Some(&i64::from(2 * k + 1)));
        }
        append(&table, 9).await;
        assert_in_step(&table).await;
        assert_tidy(&table);
    });
}

#[test]
fn metadata_that_is_damaged_rolled_back_or_copied_is_made_anew() {
    on_executor("auto", async |sandbox| {
        let table = with_one_row(sandbox, &[]).await;
        let root = Path::new(table.location());
        let first = Iceberg::of(root);
        std::fs::write(first.snapshots()[0]["manifest-list"].as_str().unwrap(), "damage").unwrap();
        for k in 1..4 {
            append(&table, k).await;
        }
        assert_eq!(assert_in_step(&table).await, [2, 3, 4]);

        for name in ["snapshot-3", "snapshot-4", "LATEST"] {
            std::fs::remove_file(root.join("snapshot").join(name)).unwrap();
        }
        append(&table, 4).await;
        assert_eq!(assert_in_step(&table).await, [3]);
        assert_eq!(Iceberg::of(root).metadata["table-uuid"], first.metadata["table-uuid"]);
        assert!(!root.join("metadata/v4.metadata.json").exists());

        copy_folder(root, Path::new(&sandbox.path("copy")));
        let copy = sandbox.session.open(&sandbox.path("copy")).await.unwrap();
        append(&copy, 5).await;
        assert_eq!(assert_in_step(&copy).await, [4]);
        assert_eq!(assert_in_step(&table).await, [3]);
    });
}

#[test]
fn the_options_choose_the_folder_the_versions_and_the_names() {
    on_executor("auto", async |sandbox| {
        let options = [
            ("metadata.iceberg.storage", "hadoop-catalog"),
            ("metadata.iceberg.previous-versions-max", "1"),
            ("metadata.iceberg.manifest-legacy-version", "true"),
        ];
        table_of(sandbox, "k INT", &options, json!([[[1]], [[2]], [[3]]])).await;
        let folder = sandbox.root.join("iceberg/db/t0");
        let mut versions = files_below(folder.join("metadata"));
        versions.retain(|name| name.ends_with(".json"));
        assert_eq!(versions, ["v2.metadata.json", "v3.metadata.json"]);
        let iceberg = Iceberg::of(folder);
        let list = iceberg.records(&iceberg.snapshots()[2]["manifest-list"]);
        assert_eq!(
            Value::from_iter(list.iter().map(|m| m["added_data_files_count"].clone())),
            json!([1, 1, 1])
        );
    });
}

#[test]
fn a_table_that_icebergs_readers_would_misread_is_refused() {
    on_executor("auto", async |sandbox| {
        let plain = |spec: &str| TableDefinition::new(columns(spec)).option(STORAGE.0, STORAGE.1);
        let tracked = plain("k INT").option("row-tracking.enabled", "true");
        let cases = [
            (tracked.option("data-evolution.enabled", "true"), "`data-evolution.enabled`"),
            (
                plain("k INT").option("deletion-vectors.enabled", "true"),
                "`deletion-vectors.enabled`",
            ),
            (plain("v ARRAY<TIMESTAMP(9)>"), "no type for the TIMESTAMP(9) of `v`"),
            (plain("k INT, p DOUBLE").partition_by(["p"]), "`p` makes partitions of DOUBLE"),
            (plain("k INT").option(STORAGE.0, "hive-catalog"), "Iceberg's catalog services"),
            (plain("k INT").option("metadata.iceberg.format-version", "3"), "later versions"),
        ];
        for (definition, words) in cases {
            let created = sandbox.session.create(&sandbox.path("refused"), definition).await;
            refused(created, ErrorKind::Unsupported, words);
        }
        let table = with_one_row(sandbox, &[]).await;
        let to_text = SchemaChange::ChangeType("k".into(), "STRING".parse().unwrap());
        refused(table.alter([to_text]).await, ErrorKind::Unsupported, "do not cast to STRING");
    });
}

#[test]
fn metadata_that_only_java_can_keep_is_left_alone() {
    on_executor("auto", async |sandbox| {
        for (key, value) in
            [("metadata.iceberg.format-version", "3"), ("deletion-vectors.enabled", "true")]
        {
            let table = with_one_row(sandbox, &[]).await;
            append(&table, 1).await;
            let before = Iceberg::of(table.location()).metadata;
            Patient::of(&table)
                .edit_json("schema-0", |schema| schema["options"][key] = json!(value));
            refused(table.restore(SnapshotId(1)).await, ErrorKind::Unsupported, key);
            table.expire(Expiry::new().keep_at_most(1)).await.unwrap();
            assert_eq!(Iceberg::of(table.location()).metadata, before);
        }
    });
}
