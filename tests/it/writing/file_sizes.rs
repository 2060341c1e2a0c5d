//! The sizes that tables get when they are created.

use rowsmith::{Cloning, Compaction, Table};
use rowsmith_testkit::{batch, on_executor};
use serde_json::json;

/// The stored sizes of a file, of opening one, and of a blob file. One that is not stored is empty.
async fn sizes(table: Table) -> [String; 3] {
    let mut options = table.schema().await.unwrap().options;
    ["target-file-size", "source.split.open-file-cost", "blob.target-file-size"]
        .map(|key| options.remove(key).unwrap_or_default())
}

#[test]
fn only_a_table_without_a_key_or_a_size_that_a_write_creates_gets_small_files() {
    on_executor("auto", async |sandbox| {
        let session = &sandbox.session;
        let row = || batch("x INT NOT NULL", json!([[1]]));
        let stored =
            async |name: &str| sizes(session.open(&sandbox.path(name)).await.unwrap()).await;

        session.write(&sandbox.path("new"), row()).await.unwrap();
        assert_eq!(stored("new").await, ["16 mb", "1 mb", ""]);
        let with_blob = batch("x INT, b BYTES", json!([[1, null]]));
        session.write(&sandbox.path("blobs"), with_blob).option("blob-field", "b").await.unwrap();
        assert_eq!(stored("blobs").await, ["16 mb", "1 mb", "256 mb"]);

        session
            .write(&sandbox.path("own"), row())
            .option("target-file-size", "1 gb")
            .await
            .unwrap();
        assert_eq!(stored("own").await, ["1 gb", "", ""]);
        let default = [("table-default.target-file-size", "2 gb")];
        let with_default = session.clone().with_catalog_options(default).unwrap();
        with_default.write(&sandbox.path("default"), row()).await.unwrap();
        assert_eq!(stored("default").await, ["2 gb", "", ""]);
        session.write(&sandbox.path("keyed"), row()).primary_key(["x"]).await.unwrap();
        assert_eq!(stored("keyed").await, ["", "", ""]);

        let existing = sandbox.table("x INT").await;
        session.write(existing.location(), row()).await.unwrap();
        session.clone_table(&existing, &sandbox.path("copy"), Cloning::new()).await.unwrap();
        assert_eq!(sizes(existing).await, ["", "", ""]);
        assert_eq!(stored("copy").await, ["", "", ""]);
    });
}

#[test]
fn a_compaction_of_such_a_table_joins_more_than_five_small_files() {
    on_executor("auto", async |sandbox| {
        let path = sandbox.path("t");
        let rows = batch("x INT", json!(Vec::from_iter((0..12).map(|x| [x]))));
        sandbox.session.write(&path, rows).option("target-file-row-num", "1").await.unwrap();
        let table = sandbox.session.open(&path).await.unwrap();
        let compacted =
            table.with_option("target-file-row-num", "99").compact(Compaction::new()).await;
        assert_eq!(compacted.unwrap().files_removed, 12);
        assert_eq!(crate::support::surgery::live_files(&table).await.len(), 1);
    });
}
