//! Instants in ORC tables with Java's legacy setting, under which they move by the writer's zone.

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

#[test]
fn they_are_stored_as_java_stores_them_and_read_rightly_in_any_zone() {
    on_executor("auto", async |sandbox| {
        for (zone, offset) in [("Asia/Shanghai", 8), ("America/New_York", -4), ("UTC", 0)] {
            let table = legacy_table(sandbox, &[], zone).await;
            table.append(batch(SPEC, row(SUMMER))).await.unwrap();
            let elsewhere = opened_in(sandbox, &table, "Europe/Oslo").await;
            assert_eq!(read(elsewhere.scan()).await, row(SUMMER), "{zone}");
            let as_stored = read(table.with_option(LEGACY, "false").scan()).await;
            assert_eq!(as_stored, row(SUMMER - offset * HOUR), "{zone}");
        }
    });
}

#[test]
fn a_file_that_was_written_unmoved_stays_so() {
    on_executor("auto", async |sandbox| {
        let table = legacy_table(sandbox, &[], "Asia/Shanghai").await;
        table.with_option(LEGACY, "false").append(batch(SPEC, row(SUMMER))).await.unwrap();
        assert_eq!(read(table.scan()).await, row(SUMMER));
    });
}

#[test]
fn an_instant_that_the_zones_clocks_skip_is_refused() {
    on_executor("auto", async |sandbox| {
        let table = legacy_table(sandbox, &[], "Europe/Oslo").await;
        let skipped = 1_711_852_200_000_000_000;
        let written = table.append(batch(SPEC, row(skipped))).await;
        refused(written, ErrorKind::Unsupported, "2024-03-31 02:30:00 UTC");
        let repeated = 1_729_996_200_000_000_000;
        table.append(batch(SPEC, row(repeated))).await.unwrap();
        assert_eq!(read(table.scan()).await, row(repeated));
    });
}

#[test]
fn a_writers_zone_that_is_not_ianas_is_named() {
    on_executor("auto", async |sandbox| {
        let table = legacy_table(sandbox, &[("file.compression", "none")], "UTC").await;
        table.append(batch(SPEC, row(SUMMER))).await.unwrap();
        let path = Patient::of(&table).path_of(&live_files(&table).await[0].name);
        let sound = std::fs::read(&path).unwrap();
        let mut edited = sound.clone();
        // Like one of Java's, the file then has no checksums.
        for (old, new) in [(&b"UTC"[..], &b"CTT"[..]), (b"crc32", b"other")] {
            let start = sound.windows(old.len()).position(|window| window == old).unwrap();
            edited[start..start + old.len()].copy_from_slice(new);
        }
        std::fs::write(&path, edited).unwrap();
        let everything = async { table.scan().await?.into_batches().await };
        refused(everything.await, ErrorKind::Unsupported, "time zone `CTT`");
        std::fs::write(&path, sound).unwrap();
    });
}
