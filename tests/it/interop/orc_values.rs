//! Values that Java reads otherwise than an ORC file holds them: padded text, and instants under
//! the legacy setting, which it moves by its zone.

use std::collections::BTreeSet;

use rowsmith::{ErrorKind, Table};
use rowsmith_testkit::{Sandbox, batch, on_executor, read, refused};
use serde_json::json;

use crate::support::surgery::{Patient, live_files};
use crate::support::zones::in_zone;

const SPEC: &str =
    "at TIMESTAMP_LTZ(3), wall TIMESTAMP(3), nested MAP<INT, ARRAY<ROW<at TIMESTAMP_LTZ(3)>>>";
const LEGACY: &str = "orc.timestamp-ltz.legacy.type";
const HOUR: i64 = 3_600_000_000_000;
/// 2024-07-01 00:00 UTC.
const SUMMER: i64 = 1_719_792_000_000_000_000;

async fn legacy_table(sandbox: &Sandbox, options: &[(&str, &str)], zone: &str) -> Table {
    let options = [options, &[("file.format", "orc"), (LEGACY, "true")]].concat();
    opened_in(sandbox, &sandbox.table_with(SPEC, &[], &options).await, zone).await
}

async fn opened_in(sandbox: &Sandbox, table: &Table, zone: &str) -> Table {
    in_zone(&sandbox.session, zone).open(table.location()).await.unwrap()
}

fn row(instant: i64) -> serde_json::Value {
    json!([[instant.to_string(), SUMMER.to_string(), [[1, [[instant.to_string()], [null]]]]]])
}

/// Makes the only file of `table` name the three-letter `zone` as its writer's. Like one of Java's,
/// it then has no checksums.
async fn set_writers_zone(table: &Table, zone: &str) {
    let path = Patient::of(table).path_of(&live_files(table).await[0].name);
    let mut file = std::fs::read(&path).unwrap();
    for (old, new) in [("UTC", zone), ("crc32", "other")] {
        let start = file.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        file[start..start + old.len()].copy_from_slice(new.as_bytes());
    }
    std::fs::write(path, file).unwrap();
}

#[test]
fn ours_are_the_same_bytes_and_read_the_same_in_every_zone() {
    on_executor("auto", async |sandbox| {
        let mut files = BTreeSet::new();
        for zone in ["Asia/Shanghai", "America/New_York", "UTC"] {
            let table = legacy_table(sandbox, &[], zone).await;
            table.append(batch(SPEC, row(SUMMER))).await.unwrap();
            let elsewhere = opened_in(sandbox, &table, "Europe/Oslo").await;
            assert_eq!(read(elsewhere.scan()).await, row(SUMMER), "{zone}");
            let path = Patient::of(&table).path_of(&live_files(&table).await[0].name);
            files.insert(std::fs::read(path).unwrap());
        }
        assert_eq!(files.len(), 1);
    });
}

#[test]
fn stored_instants_move_back_by_the_zone_that_their_file_names() {
    on_executor("auto", async |sandbox| {
        let options = [("file.compression", "none"), ("metadata.stats-mode", "none")];
        let table = legacy_table(sandbox, &options, "America/New_York").await;
        table.with_option(LEGACY, "false").append(batch(SPEC, row(SUMMER))).await.unwrap();
        assert_eq!(read(table.scan()).await, row(SUMMER));

        set_writers_zone(&table, "PRC").await;
        assert_eq!(read(table.scan()).await, row(SUMMER + 8 * HOUR));
        assert_eq!(read(table.with_option(LEGACY, "false").scan()).await, row(SUMMER));
    });
}

#[test]
fn a_writers_zone_that_is_not_ianas_is_named() {
    on_executor("auto", async |sandbox| {
        let table = legacy_table(sandbox, &[("file.compression", "none")], "UTC").await;
        table.append(batch(SPEC, row(SUMMER))).await.unwrap();
        set_writers_zone(&table, "CTT").await;
        let everything = async { table.scan().await?.into_batches().await };
        refused(everything.await, ErrorKind::Unsupported, "time zone `CTT`");
        std::fs::remove_dir_all(table.location()).unwrap();
    });
}

#[test]
fn a_nested_char_loses_its_padding_as_in_java() {
    on_executor("auto", async |sandbox| {
        let spec = "codes MAP<CHAR(3), ARRAY<CHAR(3)>>, note ROW<text STRING>";
        let table = sandbox.table_with(spec, &[], &[("file.format", "orc")]).await;
        table.append(batch(spec, json!([[[["a  ", ["b  ", null]]], ["c  "]]]))).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[[["a", ["b", null]]], ["c  "]]]));
    });
}
