//! Tables whose scans take some partitions from another branch.

use std::path::Path;

use rowsmith::{Assignments, ErrorKind, Scan, SchemaChange, SnapshotId, Split, Table, sql};
use rowsmith_testkit::{Sandbox, batch, on_executor, read, refused, to_json};
use serde_json::{Value, json};

use crate::interop::java::copy_folder;

const ROWS: &str = "k INT, p STRING";
const FALLBACK: &str = "scan.fallback-branch";

/// A table with 1 in partition `a` and 2 in `b`, and its branch with 3 in `b` and 4 in `c`.
async fn two_branches(sandbox: &Sandbox) -> (Table, Table) {
    let main = sandbox.table_with(ROWS, &["p"], &[]).await;
    let root = Path::new(main.location());
    copy_folder(&root.join("schema"), &root.join("branch/branch-old/schema"));
    let old = sandbox.session.clone().with_branch("old").open(main.location()).await.unwrap();
    old.append(batch(ROWS, json!([[3, "b"], [4, "c"]]))).await.unwrap();
    main.alter([SchemaChange::SetOption(FALLBACK.into(), "old".into())]).await.unwrap();
    main.append(batch(ROWS, json!([[1, "a"], [2, "b"]]))).await.unwrap();
    (main, old)
}

async fn keys(scan: Scan) -> Vec<i64> {
    let rows = read(scan).await;
    let mut keys =
        Vec::from_iter(rows.as_array().unwrap().iter().map(|row| row[0].as_i64().unwrap()));
    keys.sort_unstable();
    keys
}

#[test]
fn each_partition_is_read_from_one_branch_whatever_the_filter() {
    on_executor("auto", async |sandbox| {
        let (main, old) = two_branches(sandbox).await;
        assert_eq!(keys(main.scan()).await, [1, 2, 4]);
        // No file of `b` in the table itself can match, but `b` is still its partition.
        assert_eq!(keys(main.scan().filter_sql("k >= 3").unwrap()).await, [4]);
        assert_eq!(keys(main.scan().limit(2)).await, [1, 2]);
        assert_eq!(keys(old.scan()).await, [3, 4]);
        let own = main.with_option(FALLBACK, "");
        assert_eq!(keys(own.scan()).await, [1, 2]);
        assert_eq!(keys(own.with_option("scan.primary-branch", "old").scan()).await, [1, 3, 4]);
        assert_eq!(keys(main.scan().after(SnapshotId(0))).await, [1, 2]);
    });
}

#[test]
fn the_splits_of_both_branches_are_read_alone_or_together() {
    on_executor("auto", async |sandbox| {
        let (main, _) = two_branches(sandbox).await;
        let rows_of = async |splits: &[Split]| {
            to_json(&main.read_splits(splits).await.unwrap().into_batches().await.unwrap())
        };
        let splits = main.scan().splits(1).await.unwrap();
        let mut alone = Vec::new();
        for split in &splits {
            let sent = Split::from_json(&split.to_json().unwrap()).unwrap();
            alone.extend(rows_of(&[sent]).await.as_array().unwrap().clone());
        }
        let whole = read(main.scan()).await;
        assert_eq!(Value::from(alone), whole);
        assert_eq!(rows_of(&splits).await, whole);
        let limited = main.scan().limit(2).splits(1).await.unwrap();
        assert_eq!(rows_of(&limited).await.as_array().unwrap().len(), 2);
    });
}

#[test]
fn an_earlier_snapshot_goes_with_the_branch_as_it_was_then() {
    on_executor("auto", async |sandbox| {
        let (main, old) = two_branches(sandbox).await;
        old.append(batch(ROWS, json!([[5, "d"]]))).await.unwrap();
        // Two commits may fall into one millisecond.
        let file = format!("{}/branch/branch-old/snapshot/snapshot-2", main.location());
        let mut later: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        later["timeMillis"] = json!(later["timeMillis"].as_i64().unwrap() + 1);
        std::fs::write(file, later.to_string()).unwrap();
        assert_eq!(keys(main.scan()).await, [1, 2, 4, 5]);
        assert_eq!(keys(main.scan().snapshot(SnapshotId(1))).await, [1, 2, 4]);
        assert_eq!(keys(main.with_option("scan.snapshot-id", "1").scan()).await, [1, 2, 4]);
    });
}

#[test]
fn a_change_is_refused_where_it_would_miss_rows_that_a_scan_shows() {
    on_executor("auto", async |sandbox| {
        let (main, _) = two_branches(sandbox).await;
        let missed = "the branch `old` has rows of p=c, and this operation would miss them";
        let add_ten = || Assignments::new().set_sql("k = k + 10").unwrap();
        let invalid = ErrorKind::InvalidInput;
        refused(main.update_where(sql("k > 0").unwrap(), add_ten()).await, invalid, missed);
        refused(main.delete_where(sql("k = 4").unwrap()).await, invalid, missed);
        refused(main.upsert(batch(ROWS, json!([[4, "c"]])), ["k"]).await, invalid, missed);
        refused(main.delete_where(sql("p = 'b'").unwrap()).await, invalid, "would return them");
        refused(main.scan().columns(["_ROW_ID"]).await.map(drop), invalid, "mean other rows");

        main.update_where(sql("p = 'b'").unwrap(), add_ten()).await.unwrap();
        main.upsert(batch(ROWS, json!([[6, "b"]])), ["k"]).await.unwrap();
        main.delete_where(sql("p = 'a'").unwrap()).await.unwrap();
        main.with_option(FALLBACK, "").delete_where(sql("k = 6").unwrap()).await.unwrap();
        assert_eq!(keys(main.scan()).await, [4, 12]);
    });
}

#[test]
fn a_branch_that_is_missing_or_has_other_columns_is_named() {
    on_executor("auto", async |sandbox| {
        let (main, _) = two_branches(sandbox).await;
        let lost = main.alter([SchemaChange::SetOption(FALLBACK.into(), "lost".into())]).await;
        refused(lost, ErrorKind::NotFound, "the branch `lost`, which does not exist");
        main.alter([SchemaChange::RenameColumn("k".into(), "n".into())]).await.unwrap();
        refused(
            main.scan().await.map(drop),
            ErrorKind::InvalidInput,
            "`old` has (k INT, p STRING)",
        );
    });
}
