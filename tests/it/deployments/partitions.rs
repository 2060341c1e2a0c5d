//! What a REST catalog comes to know of a table's partitions.

use rowsmith::{Compaction, SnapshotId, TableDefinition, sql};
use rowsmith_testkit::{batch, columns, on_executor};
use serde_json::{Value, json};

use super::rest::served;
use crate::support::compact;

#[test]
fn the_commits_alone_keep_the_servers_partitions_right() {
    on_executor("auto", async |sandbox| {
        let (server, session) = served(sandbox).await;
        session.catalog().create_database("db").await.unwrap();
        let spec = "x INT, p STRING";
        let definition = TableDefinition::new(columns(spec))
            .partition_by(["p"])
            .option("metastore.partitioned-table", "true");
        let table = session.create("db.t", definition).await.unwrap();
        let known = || {
            let brief = |p: &Value| json!([p["spec"]["p"], p["recordCount"], p["fileCount"]]);
            Value::from_iter(server.partitions(&table).iter().map(brief))
        };

        table.append(batch(spec, json!([[1, "a/b"], [2, null]]))).await.unwrap();
        table.append(batch(spec, json!([[3, "a/b"]]))).await.unwrap();
        let written = json!([["__DEFAULT_PARTITION__", 1, 1], ["a/b", 2, 2]]);
        assert_eq!(known(), written);
        table.delete_where(sql("p IS NULL").unwrap()).await.unwrap();
        compact(&table, Compaction::new()).await;
        assert_eq!(known(), json!([["a/b", 2, 1]]));
        table.delete_where(sql("x = 1").unwrap()).await.unwrap();
        assert_eq!(known(), json!([["a/b", 1, 1]]));
        table.restore(SnapshotId(2)).await.unwrap();
        assert_eq!(known(), written);
        // Java keeps the calls that add and drop partitions for format tables.
        assert!(server.take_log().iter().all(|request| !request.target.contains("/partitions")));
    });
}
