//! Reading a primary-key table's changelog.

use std::sync::Arc;

use rowsmith::ports::{Authorizer, Grant, TableRef, async_trait};
use rowsmith::{
    Compaction, ErrorKind, Overwrite, Result, Scan, Schema, SnapshotId, Split, Table, sql,
};
use rowsmith_testkit::{Sandbox, batch, on_both_executors, on_executor, read, refused, to_json};
use serde_json::{Value, json};

use crate::support::{KEYED, keyed_table, sorted};

const KINDS: &str = "k INT, v STRING, n INT, _VALUE_KIND STRING";

/// Two commits: the second updates key 1 twice, and deletes key 2.
async fn changed(sandbox: &Sandbox, options: &[(&str, &str)]) -> Table {
    let table = keyed_table(sandbox, KEYED, &[&[("bucket", "1")], options].concat()).await;
    table.append(batch(KEYED, json!([[1, "a", 1], [2, "b", 2]]))).await.unwrap();
    let changes = json!([[1, "x", 3, "+I"], [1, "y", 4, "+U"], [2, "b", 2, "-D"]]);
    table.append(batch(KINDS, changes)).await.unwrap();
    table
}

fn everything(table: &Table) -> Scan {
    table.scan().after(SnapshotId(0))
}

/// The rows of `scan`, from splits that have been in another process.
async fn read_in_parts(table: &Table, scan: Scan) -> Value {
    let mut batches = Vec::new();
    for split in scan.splits(4).await.unwrap() {
        let split = Split::from_json(&split.to_json().unwrap()).unwrap();
        batches.extend(table.read_splits(&[split]).await.unwrap().into_batches().await.unwrap());
    }
    to_json(&batches)
}

#[test]
fn each_producer_gives_the_changes_that_a_flink_job_gets() {
    on_both_executors(async |sandbox| {
        let compared = json!([["a", "+I"], ["b", "+I"], ["a", "-U"], ["y", "+U"], ["b", "-D"]]);
        for (producer, expected) in [
            ("none", json!([["a", "+I"], ["b", "+I"], ["y", "+U"], ["b", "-D"]])),
            ("input", json!([["a", "+I"], ["b", "+I"], ["x", "+I"], ["y", "+U"], ["b", "-D"]])),
            ("lookup", compared.clone()),
            ("full-compaction", compared),
        ] {
            let options =
                [("changelog-producer", producer), ("full-compaction.delta-commits", "1")];
            let table = changed(sandbox, &options).await;
            assert_eq!(read(everything(&table).columns(["v"])).await, expected, "{producer}");
            assert_eq!(read_in_parts(&table, everything(&table).columns(["v"])).await, expected);

            let copy = keyed_table(sandbox, KEYED, &[]).await;
            let changes = everything(&table).await.unwrap();
            let position = changes.snapshot().unwrap();
            copy.append(changes).await.unwrap();
            assert_eq!(sorted(&copy).await, json!([[1, "y", 4]]));
            assert_eq!(read(table.scan().after(position)).await, json!([]));
        }
    });
}

#[test]
fn columns_and_a_filter_apply_to_each_change() {
    on_executor("auto", async |sandbox| {
        let table = changed(sandbox, &[("changelog-producer", "lookup")]).await;
        let scan = everything(&table).columns(["_VALUE_KIND", "k"]).filter_sql("n < 2").unwrap();
        assert_eq!(read(scan).await, json!([["+I", 1], ["-U", 1]]));
        let kinds = |scan: Scan| read(scan.columns(["_VALUE_KIND"]).limit(1));
        assert_eq!(kinds(everything(&table)).await, json!([["+I"]]));
        assert_eq!(kinds(table.scan().changelog()).await, json!([["+I"]]));
        refused(
            table.scan().after(SnapshotId(9)).await.map(drop),
            ErrorKind::NotFound,
            "snapshot 9",
        );
    });
}

#[test]
fn the_start_of_a_changelog_leaves_out_what_a_compaction_will_report() {
    on_executor("auto", async |sandbox| {
        for producer in ["lookup", "full-compaction"] {
            let table =
                changed(sandbox, &[("changelog-producer", producer), ("write-only", "true")]).await;
            let position =
                table.compact(Compaction::new()).await.unwrap().outcome.snapshot.unwrap();
            table.append(batch(KEYED, json!([[1, "z", 5]]))).await.unwrap();
            assert_eq!(read(table.scan().changelog()).await, json!([[1, "y", 4, "+I"]]));
            table.compact(Compaction::new()).await.unwrap();
            let changes = read(table.scan().after(position.next())).await;
            assert_eq!(changes, json!([[1, "y", 4, "-U"], [1, "z", 5, "+U"]]));
        }
    });
}

#[test]
fn pending_rows_are_changes_and_come_in_order_with_those_of_real_buckets() {
    on_executor("auto", async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("bucket", "-2")]).await;
        let pending = table.with_option("postpone.batch-write-fixed-bucket", "false");
        table.append(batch(KEYED, json!([[1, "real", 0]]))).await.unwrap();
        pending
            .append(batch(KEYED, json!([[5, "", 0], [1, "pending", 0], [7, "", 0]])))
            .await
            .unwrap();
        let scan = everything(&table).columns(["v"]).filter_sql("k = 1").unwrap();
        assert_eq!(read_in_parts(&table, scan).await, json!([["real", "+I"], ["pending", "+I"]]));
    });
}

#[test]
fn an_overwrite_is_passed_over_unless_the_table_wants_it_read() {
    on_executor("auto", async |sandbox| {
        let table = changed(sandbox, &[]).await;
        table.overwrite(batch(KEYED, json!([[3, "c", 3]])), Overwrite::Table).await.unwrap();
        assert_eq!(read(table.scan().after(SnapshotId(2))).await, json!([]));
        let wanting = table.with_option("streaming-read-overwrite", "true");
        refused(everything(&wanting).await.map(drop), ErrorKind::Unsupported, "snapshot 3");
    });
}

struct Restricted;

#[async_trait]
impl Authorizer for Restricted {
    async fn grant(&self, _: &TableRef, _: &Schema, _: &[String]) -> Result<Grant> {
        let masks = [("v".to_owned(), sql("'*'")?)].into();
        Ok(Grant::Restricted { filters: vec![sql("n <> 2 AND n <> 4")?], masks })
    }
}

#[test]
fn a_grant_filters_and_masks_each_change() {
    on_both_executors(async |sandbox| {
        let whole = changed(sandbox, &[("changelog-producer", "lookup")]).await;
        let session = sandbox.session.clone().with_authorizer(Arc::new(Restricted));
        let table = session.open(whole.location()).await.unwrap();
        let visible = json!([["*", "+I"], ["*", "-U"]]);
        assert_eq!(read(everything(&table).columns(["v"])).await, visible);
        assert_eq!(read_in_parts(&whole, everything(&table).columns(["v"])).await, visible);
        assert_eq!(read(everything(&table).filter_sql("v = 'a'").unwrap()).await, json!([]));
        assert_eq!(read(table.scan().changelog()).await, json!([]));

        table.save_position("job", SnapshotId(2)).await.unwrap();
        refused(table.delete_consumer("job").await, ErrorKind::PermissionDenied, "permission");
    });
}
