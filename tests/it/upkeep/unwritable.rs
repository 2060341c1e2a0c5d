//! The upkeep of tables whose rows Rowsmith cannot write.

use std::time::Duration;

use rowsmith::{ErrorKind, Expiry, Field, SchemaChange, SnapshotId, Table, TypeKind};
use rowsmith_testkit::{Sandbox, batch, on_executor, read, refused};
use serde_json::json;

use crate::support::surgery::Patient;
use crate::support::table_of;

const SPEC: &str = "x INT, y INT";

/// A table of two commits that another engine has given an option.
async fn table_with(sandbox: &Sandbox, key: &str, value: &str) -> Table {
    let table = table_of(sandbox, SPEC, &[], json!([[[1, 1]], [[2, 2]]])).await;
    Patient::of(&table).edit_json("schema-0", |schema| schema["options"][key] = json!(value));
    table
}

fn set(key: &str, value: &str) -> [SchemaChange; 1] {
    [SchemaChange::SetOption(key.into(), value.into())]
}

#[test]
fn an_option_of_data_files_blocks_no_upkeep() {
    on_executor("auto", async |sandbox| {
        for (key, value) in [
            ("data-evolution.row-sidecar.enabled", "true"),
            ("file.format", "lance"),
            ("file.compression", "lzo"),
        ] {
            let table = table_with(sandbox, key, value).await;
            table.append(batch(SPEC, json!([[3, 3]]))).await.unwrap_err();
            table.create_tag("first", Some(SnapshotId(1))).await.unwrap();
            table.alter([SchemaChange::AddColumn(Field::new("z", TypeKind::Int))]).await.unwrap();
            table.alter(set("snapshot.time-retained", "2 h")).await.unwrap();
            table.restore_tag("first").await.unwrap();
            table.delete_tag("first").await.unwrap();
            assert_eq!(table.expire(Expiry::new().keep_at_most(1)).await.unwrap().snapshots, 2);
            assert_eq!(table.clean(Duration::ZERO).await.unwrap().files, 0);
            assert_eq!(read(table.scan()).await, json!([[1, 1, null]]));

            let worse = table.alter(set("commit.callbacks", "a.B")).await;
            refused(worse, ErrorKind::Unsupported, "commit.callbacks");
            let contradiction = table.alter(set("changelog.num-retained.max", "3")).await;
            refused(contradiction, ErrorKind::InvalidInput, "changelog.num-retained.max");
            table.alter([SchemaChange::RemoveOption(key.into())]).await.unwrap();
        }
    });
}

#[test]
fn an_option_blocks_the_upkeep_that_it_bears_on() {
    on_executor("auto", async |sandbox| {
        let unsupported = ErrorKind::Unsupported;
        let encrypted = table_with(sandbox, "parquet.encryption.footer.key", "k").await;
        refused(encrypted.clean(Duration::ZERO).await, unsupported, "for cleaning");

        let called_back = table_with(sandbox, "commit.callbacks", "a.B").await;
        refused(called_back.restore(SnapshotId(1)).await, unsupported, "for committing");

        let listing = table_with(sandbox, "vector-field", "y").await;
        let rename = |name: &str| [SchemaChange::RenameColumn(name.into(), format!("{name}2"))];
        refused(listing.alter(rename("y")).await, unsupported, "`vector-field` names it");
        listing.alter(rename("x")).await.unwrap();
    });
}
