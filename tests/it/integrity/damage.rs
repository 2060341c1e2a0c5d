//! A damaged file gives an error that names it: never a panic, and never other rows.

use std::fs;

use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rowsmith::{ErrorKind, Files, Table};
use rowsmith_testkit::{Sandbox, batch, files_below, on_executor, read, refused, to_json};
use serde_json::{Value, json};

use crate::support::surgery::{Patient, foreign_parquet, live_files, page_ranges};

async fn table(sandbox: &Sandbox, format: &str) -> Table {
    let spec = "id INT, v STRING, l ARRAY<INT>";
    let table =
        sandbox.table_with(spec, &[], &[("file.format", format), ("file.block-size", "300")]).await;
    table
        .append(batch(
            spec,
            json!(Vec::from_iter((0..30).map(|n| json!([n, format!("v{n}"), [n]])))),
        ))
        .await
        .unwrap();
    table.update(batch("_ROW_ID BIGINT, v STRING", json!([[3, "new"]]))).await.unwrap();
    table.delete([5]).await.unwrap();
    table
}

async fn scan(table: &Table) -> rowsmith::Result<Value> {
    Ok(to_json(&table.scan().await?.into_batches().await?))
}

/// The files that a scan of the latest snapshot needs.
async fn needed_files(table: &Table) -> Vec<String> {
    let patient = Patient::of(table);
    let snapshot = patient.snapshot().await;
    let mut names = vec![
        "schema-0".to_owned(),
        "snapshot-3".to_owned(),
        snapshot.base_manifest_list,
        snapshot.delta_manifest_list,
    ];
    names.extend(snapshot.index_manifest);
    names.extend(patient.manifests().await.into_iter().map(|manifest| manifest.name));
    names.extend(patient.indexes().await.into_iter().map(|index| index.name));
    names.extend(live_files(table).await.into_iter().map(|file| file.name));
    names
}

#[test]
fn a_file_that_is_cut_short_or_missing_is_named() {
    on_executor("auto", async |sandbox| {
        for format in ["parquet", "orc", "avro"] {
            let table = table(sandbox, format).await;
            for name in needed_files(&table).await {
                let path = Patient::of(&table).path_of(&name);
                let whole = fs::read(&path).unwrap();
                // An Avro file repeats its last 16 bytes at the end of its header and of each block.
                let boundaries = (16..whole.len())
                    .filter(|end| whole[..*end].ends_with(&whole[whole.len() - 16..]));
                for length in boundaries.chain([0, 1, whole.len() / 2, whole.len() - 1]) {
                    fs::write(&path, &whole[..length]).unwrap();
                    refused(scan(&table).await, ErrorKind::Corrupt, &name);
                }
                if name != "schema-0" {
                    fs::remove_file(&path).unwrap();
                    refused(scan(&table).await, ErrorKind::Corrupt, &name);
                    assert!(!table.verify().await.unwrap().is_sound(), "{name}");
                }
                fs::write(&path, whole).unwrap();
            }
        }
    });
}

#[test]
fn a_flipped_byte_never_gives_a_panic_or_fewer_rows() {
    on_executor("auto", async |sandbox| {
        for format in ["parquet", "orc", "avro"] {
            let table = table(sandbox, format).await;
            let is_checked = |name: &String| {
                name.starts_with("data-")
                    || (format == "parquet"
                        && !name.contains("schema")
                        && !name.contains("snapshot"))
            };
            for name in needed_files(&table).await.into_iter().filter(is_checked) {
                let path = Patient::of(&table).path_of(&name);
                let whole = fs::read(&path).unwrap();
                for at in (0..whole.len()).step_by(whole.len() / 60 + 1) {
                    let mut damaged = whole.clone();
                    damaged[at] ^= 0x5a;
                    fs::write(&path, damaged).unwrap();
                    match scan(&table).await {
                        Ok(rows) => {
                            assert_eq!(rows.as_array().unwrap().len(), 29, "byte {at} of {name}")
                        }
                        Err(error) => assert!(
                            error.kind() == ErrorKind::Corrupt && error.to_string().contains(&name),
                            "byte {at} of {name}: {error:?}"
                        ),
                    }
                }
                fs::write(&path, whole).unwrap();
            }
        }
    });
}

#[test]
fn a_damaged_page_fails_its_checksum_in_a_scan_and_in_an_update() {
    for executor in ["native", "fallback"] {
        on_executor(executor, async |sandbox| {
            let table = sandbox
                .table_with(
                    "v BIGINT",
                    &[],
                    &[("file.compression", "none"), ("parquet.enable.dictionary", "false")],
                )
                .await;
            table.append(batch("v BIGINT", json!([[1], [2]]))).await.unwrap();
            let name = live_files(&table).await.remove(0).name;
            let path = Patient::of(&table).path_of(&name);
            let (whole, before) = (fs::read(&path).unwrap(), files_below(table.location()));
            let mut damaged = whole.clone();
            damaged[page_ranges(&whole)[0].end - 1] ^= 1;
            fs::write(&path, damaged).unwrap();
            refused(scan(&table).await, ErrorKind::Corrupt, &name);
            refused(
                table.update(batch("_ROW_ID BIGINT, v BIGINT", json!([[0, 5]]))).await,
                ErrorKind::Corrupt,
                &name,
            );
            assert_eq!(files_below(table.location()), before);
            fs::write(&path, whole).unwrap();
        });
    }
}

#[test]
fn damage_in_a_page_without_a_checksum_is_named_or_changes_no_other_value() {
    on_executor("native", async |sandbox| {
        for dictionary in [true, false] {
            let (spec, words) = ("v STRING", ["a", "bc", "", "défg"]);
            let value = |n: usize| json!([(n % 5 != 4).then_some(words[n * n / 3 % 4])]);
            let rows = batch(spec, (0..24).map(value).collect());
            let layout = WriterProperties::builder()
                .set_compression(Compression::ZSTD(Default::default()))
                .set_dictionary_enabled(dictionary);
            let whole = foreign_parquet(&rows, layout);
            for (at, bits) in (4..page_ranges(&whole)[0].end).zip([0x01, 0x80, 0xff].iter().cycle())
            {
                let table = sandbox.table(spec).await;
                table.append(rows.clone()).await.unwrap();
                let (patient, name) =
                    (Patient::of(&table), live_files(&table).await.remove(0).name);
                let mut damaged = whole.clone();
                damaged[at] ^= bits;
                patient.replace_data_file(&damaged).await;
                let (before, case) = (scan(&table).await, format!("{dictionary}, byte {at}"));
                let update = batch("_ROW_ID BIGINT, v STRING", json!([[2, "new"]]));
                match table.update(update).await {
                    // Damage that a scan refuses stays so, or was in a part that holds no value.
                    Ok(_) => {
                        let (was_readable, after) = (before.is_ok(), scan(&table).await.ok());
                        let mut wanted = before.unwrap_or(to_json(std::slice::from_ref(&rows)));
                        wanted[2] = json!(["new"]);
                        assert!(after.map_or(!was_readable, |after| after == wanted), "{case}");
                    }
                    Err(error) => assert!(
                        error.kind() == ErrorKind::Corrupt && error.to_string().contains(&name),
                        "{case}: {error:?}"
                    ),
                }
                fs::remove_dir_all(table.location()).unwrap();
            }
        }
    });
}

#[test]
fn a_stale_or_unreadable_hint_is_harmless() {
    on_executor("auto", async |sandbox| {
        let table = table(sandbox, "parquet").await;
        let rows = scan(&table).await;
        for hint in ["1", "", "soon", "0"] {
            fs::write(Patient::of(&table).path_of("LATEST"), hint).unwrap();
            assert_eq!(scan(&table).await, rows, "hint {hint:?}");
        }
    });
}

#[test]
fn nothing_is_built_on_a_snapshot_or_schema_that_was_lost() {
    on_executor("auto", async |sandbox| {
        let (table, more) = (table(sandbox, "parquet").await, batch("id INT", json!([[1]])));
        Patient::of(&table).edit_snapshot(|json| json["nextRowId"] = Value::Null).await;
        refused(table.append(more.clone()).await, ErrorKind::Corrupt, "snapshot-3");
        fs::remove_file(Patient::of(&table).path_of("schema-0")).unwrap();
        refused(
            sandbox.session.write(table.location(), more).await,
            ErrorKind::Corrupt,
            "schema-0",
        );
        fs::remove_dir_all(table.location()).unwrap();
    });
}

#[test]
fn a_wrong_offset_index_never_moves_an_update_to_another_row() {
    on_executor("native", async |sandbox| {
        let (table, rows) = (
            sandbox.table("v BIGINT").await,
            batch("v BIGINT", (0..30).map(|n| json!([n])).collect()),
        );
        table.append(rows.clone()).await.unwrap();
        let pages =
            WriterProperties::builder().set_write_batch_size(10).set_data_page_row_count_limit(10);
        // Only pages in the table's own codec are copied.
        let pages = pages.set_compression(parquet::basic::Compression::ZSTD(Default::default()));
        let mut file = foreign_parquet(&rows, pages.set_dictionary_enabled(false));
        // The second page's first row, 10, as Thrift spells it.
        let at = file.windows(3).rposition(|bytes| bytes == [0x16, 20, 0]).unwrap();
        file[at + 1] = 22;
        Patient::of(&table).replace_data_file(&file).await;
        let update = table.update(batch("_ROW_ID BIGINT, v BIGINT", json!([[15, 0]]))).await;
        refused(update, ErrorKind::Corrupt, "rows in a page");
        file[at + 1] = 20;
        Patient::of(&table).replace_data_file(&file).await;
        assert_eq!(read(table.scan()).await, to_json(&[rows]));
    });
}

#[test]
fn verify_finds_a_flipped_byte_in_a_blob() {
    on_executor("auto", async |sandbox| {
        let table = sandbox.table("id INT, b BLOB").await;
        table.append(batch("id INT, b BLOB", json!([[0, "616263"]]))).await.unwrap();
        let blobs = live_files(&table).await.into_iter().find(|file| file.is_blob()).unwrap();
        let path = Patient::of(&table).path_of(&blobs.name);
        let whole = fs::read(&path).unwrap();
        fs::write(&path, [&whole[..5], b"?", &whole[6..]].concat()).unwrap();
        assert!(
            format!("{:?}", table.verify().await.unwrap()).contains("row 0 fails its checksum")
        );
        fs::write(&path, whole).unwrap();
    });
}

#[test]
fn an_orc_type_that_contains_itself_is_refused() {
    on_executor("auto", async |sandbox| {
        let options = [("file.format", "orc"), ("file.compression", "none")];
        let table = sandbox.table_with("id INT", &[], &options).await;
        table.append(batch("id INT", json!([[1]]))).await.unwrap();
        let path = Patient::of(&table).path_of(&live_files(&table).await[0].name);
        let mut bytes = fs::read(&path).unwrap();
        // A struct, whose one child is the type with the index 1.
        let root = [0x08, 12, 0x12, 1, 1];
        let at = bytes.windows(root.len()).position(|window| window == root).unwrap();
        bytes[at + root.len() - 1] = 0;
        let whole = fs::read(&path).unwrap();
        fs::write(&path, bytes).unwrap();

        refused(scan(&table).await, ErrorKind::Corrupt, "do not form a tree");
        let loaded = table.append(Files::new([&path])).await;
        assert!(loaded.unwrap_err().to_string().contains("do not form a tree"));
        fs::write(&path, whole).unwrap();
    });
}

#[test]
fn a_parquet_schema_of_any_depth_is_refused_without_recursion() {
    on_executor("auto", async |sandbox| {
        // In Thrift: a version, a list of 16,384 nodes, and each a required group `a` of one child.
        let mut footer = vec![0x15, 2, 0x19, 0xfc, 0x80, 0x80, 0x01];
        footer.extend([0x35, 0, 0x18, 1, b'a', 0x15, 2, 0].repeat(16_384));
        let length = u32::try_from(footer.len()).unwrap().to_le_bytes();
        let path = sandbox.root.join("deep.parquet");
        fs::write(&path, [b"PAR1", &footer[..], &length, b"PAR1"].concat()).unwrap();
        let loaded = sandbox.session.write(&sandbox.path("deep"), Files::new([path])).await;
        refused(loaded, ErrorKind::InvalidInput, "types nest more than 32 levels");

        let table = sandbox.table("id INT").await;
        let ids = Value::from_iter((0..2_000).map(|n| json!([n * 7_919 % 65_521])));
        table.append(batch("id INT", ids)).await.unwrap();
        let path = Patient::of(&table).path_of(&live_files(&table).await[0].name);
        let whole = fs::read(&path).unwrap();
        // The manifest records the file's size, which has room for some hundred levels.
        let footer = &footer[..whole.len() - 12];
        let length = u32::try_from(footer.len()).unwrap().to_le_bytes();
        fs::write(&path, [b"PAR1", footer, &length, b"PAR1"].concat()).unwrap();
        refused(scan(&table).await, ErrorKind::Corrupt, "types nest more than 32 levels");
        fs::write(&path, whole).unwrap();
    });
}
