//! Codecs and formats that Java writes and Rowsmith lacks, and those that Java takes by another name.

use rowsmith::{ErrorKind, SchemaChange, Table, TableDefinition};
use rowsmith_testkit::{batch, columns, on_executor, read, refused};
use serde_json::json;

use crate::deployments::rest::served;
use crate::support::surgery::{Patient, live_files};
use crate::support::table_of;

/// Expects a scan to be refused with `words` while `file` has `new` in place of the last `old`.
async fn assert_named(table: &Table, file: &str, [old, new]: [&[u8]; 2], words: &str) {
    let path = Patient::of(table).path_of(file);
    let sound = std::fs::read(&path).unwrap();
    let start = sound.windows(old.len()).rposition(|window| window == old).unwrap();
    std::fs::write(&path, [&sound[..start], new, &sound[start + old.len()..]].concat()).unwrap();
    let everything = async { table.scan().await?.into_batches().await };
    let error = refused(everything.await, ErrorKind::Unsupported, words);
    assert!(!error.to_string().contains("damaged"), "{error}");
    std::fs::write(&path, sound).unwrap();
}

#[test]
fn a_data_file_that_rowsmith_cannot_decode_is_not_called_damaged() {
    on_executor("auto", async |sandbox| {
        // Each edit keeps the file's size.
        let cases: [(_, _, [&[u8]; 2], _); 3] = [
            (
                "orc",
                "zstd",
                [b"\x10\x05\x18", b"\x10\x06\x18"],
                "`brotli` is not supported for ORC",
            ),
            ("parquet", "snappy", [b"\x01v\x15\x02", b"\x01v\x15\x06"], "`lzo` is not supported"),
            ("parquet", "zstd", [b"PAR1", b"PARE"], "encrypted Parquet files are not supported"),
        ];
        for (format, codec, edit, words) in cases {
            let options = [("file.format", format), ("file.compression", codec)];
            let table = table_of(sandbox, "v INT", &options, json!([[[1]]])).await;
            assert_named(&table, &live_files(&table).await[0].name, edit, words).await;
        }
    });
}

#[test]
fn nor_is_such_a_manifest() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, "v INT", &[], json!([[[1]]])).await;
        let list = Patient::of(&table).snapshot().await.delta_manifest_list;
        assert_named(&table, &list, [b"Obj\x01", b"ORC\n"], "manifests in orc").await;
    });
}

#[test]
fn no_codec_is_stored_as_avros_null_by_both_catalogs() {
    on_executor("auto", async |sandbox| {
        let (_server, rest) = served(sandbox).await;
        rest.catalog().create_database("db").await.unwrap();
        for (session, name) in [(&rest, "db.t".to_owned()), (&sandbox.session, sandbox.path("u"))] {
            let definition =
                TableDefinition::new(columns("v INT")).option("file.compression", "none");
            let table = session.create(&name, definition).await.unwrap();
            let set = |key: &str, value: &str| SchemaChange::SetOption(key.into(), value.into());
            table
                .alter([set("file.format", "avro"), set("manifest.compression", "none")])
                .await
                .unwrap();
            let options = table.schema().await.unwrap().options;
            assert_eq!(
                [&options["file.compression"], &options["manifest.compression"]],
                ["null"; 2]
            );
            table.append(batch("v INT", json!([[1]]))).await.unwrap();
            assert_eq!(read(table.scan()).await, json!([[1]]));
        }
    });
}
