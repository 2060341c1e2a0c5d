//! Of two pending rows with one key, the later wins.

use rowsmith::{Compaction, ErrorKind, SnapshotId, Table};
use rowsmith_testkit::{on_both_executors, read, refused};
use serde_json::json;

use crate::support::*;

async fn postpone(table: Table, value: &str) -> rowsmith::Result<Option<SnapshotId>> {
    commit(&table, &stage_rows(table.write_builder(), json!([[1, value, 0]])).await).await
}

#[test]
fn a_restore_that_would_reorder_them_waits_for_a_compaction() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("bucket", "-2")]).await;
        postpone(table.clone(), "earlier").await.unwrap();
        // This compaction places only the earlier row.
        let raced = overtaken(sandbox, &table, postpone(table.clone(), "later")).await;
        compact(&raced, Compaction::new()).await;
        let both_pending = SnapshotId(2);
        refused(
            table.restore(both_pending).await,
            ErrorKind::InvalidInput,
            "compact the table first",
        );

        compact(&table, Compaction::new()).await;
        table.restore(both_pending).await.unwrap();
        compact(&table, Compaction::new()).await;
        assert_eq!(read(table.scan()).await, json!([[1, "later", 0]]));
    });
}
