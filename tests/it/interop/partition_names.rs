//! How values are spelled in the names of directories and in messages.

use std::path::Path;

use rowsmith::{Compaction, ErrorKind, Expiry, Literal, Overwrite, PartitionSpec};
use rowsmith_testkit::{batch, files_below, on_both_executors, on_executor, read, refused};
use serde_json::json;

use crate::support::surgery::Patient;
use crate::support::{compact, table_of};

#[test]
fn a_float_partition_keeps_the_directory_that_its_jdk_gave_it() {
    on_both_executors(async |sandbox| {
        let spec = "v INT, f FLOAT, d DOUBLE";
        let row = |v: i32| batch(spec, json!([[v, 123_456_792.0, 2e23]]));
        let before_19 = "f=1.23456792E8/d=1.9999999999999998E23";
        for directory in [before_19, "f=1.2345679E8/d=2.0E23"] {
            let options = [("index-file-in-data-file-dir", "true")];
            let table = sandbox.table_with(spec, &["f", "d"], &options).await;
            table.append(row(1)).await.unwrap();
            let root = Path::new(table.location());
            std::fs::create_dir_all(root.join(directory).parent().unwrap()).unwrap();
            std::fs::rename(root.join(before_19), root.join(directory)).unwrap();

            table.append(row(2)).await.unwrap();
            table.append(row(3)).await.unwrap();
            table.update(batch("_ROW_ID BIGINT, v INT", json!([[0, 7]]))).await.unwrap();
            table.delete([1]).await.unwrap();
            compact(&table, Compaction::new()).await;
            table.expire(Expiry::new().keep_at_most(1)).await.unwrap();
            assert_eq!(read(table.scan().columns(["v"])).await, json!([[7], [3]]));
            let mut files = files_below(root);
            files.retain(|file| file.starts_with("f="));
            assert_eq!(files.len(), 2, "one file of rows and one of deletions: {files:?}");
            assert!(files.iter().all(|file| file.starts_with(directory)), "{files:?}");
        }
    });
}

#[test]
fn messages_give_a_partition_as_a_user_writes_it() {
    on_executor("auto", async |sandbox| {
        let spec = "v INT, day DATE, at TIMESTAMP(0), clock TIME(0)";
        let row = || batch(spec, json!([[1, 15_706, "60000000000", 3_723_000]]));
        let words = "partition day=2013-01-01/at=1970-01-01 00:01:00/clock=01:02:03,";
        let table = sandbox.table_with(spec, &["day", "at", "clock"], &[]).await;
        table.append(row()).await.unwrap();

        let other = PartitionSpec::from([("day".into(), Literal::Text("2013-01-02".into()))]);
        let overwritten = table.overwrite(row(), Overwrite::Partitions(vec![other])).await;
        refused(overwritten, ErrorKind::InvalidInput, words);
        let moved = table.update(batch("_ROW_ID BIGINT, day DATE", json!([[0, 15_707]]))).await;
        refused(moved, ErrorKind::InvalidInput, words);
    });
}

#[test]
fn verify_gives_the_bounds_of_dates_as_dates() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, "day DATE", &[], json!([[[15_706], [15_707]]])).await;
        let patient = Patient::of(&table);
        patient
            .edit_entries(|entries| {
                let stats = &mut entries[0].file.value_stats;
                stats.max = stats.min.clone();
            })
            .await;
        let findings = format!("{:?}", table.verify().await.unwrap().findings);
        let words = "2013-01-01 to 2013-01-01, but the values span 2013-01-01 to 2013-01-02";
        assert!(findings.contains(words), "{findings}");
        std::fs::remove_dir_all(table.location()).unwrap();
    });
}
