//! The table as it is now decides who may see what, whatever a plan or a snapshot remembers.

use std::sync::{Arc, Mutex};

use rowsmith::ports::{Authorizer, Grant, TableRef, async_trait};
use rowsmith::{ErrorKind, Result, Schema, SchemaChange, SnapshotId, Table, sql};
use rowsmith_testkit::{Sandbox, batch, on_executor, read, refused, to_json};
use serde_json::json;

use crate::support::*;

const ROWS: &str = "id INT, secret STRING";

/// Gives one grant on a guarded table, and denies whoever asks for the column `secret` if told to.
struct Guard {
    grant: Grant,
    hidden_column: Mutex<Option<&'static str>>,
}

#[async_trait]
impl Authorizer for Guard {
    async fn grant(&self, _: &TableRef, schema: &Schema, columns: &[String]) -> Result<Grant> {
        let hidden = *self.hidden_column.lock().unwrap();
        Ok(match schema.options.get("query-auth.enabled") {
            None => Grant::Unrestricted,
            Some(_) if columns.iter().any(|name| Some(name.as_str()) == hidden) => Grant::Denied,
            Some(_) => self.grant.clone(),
        })
    }
}

/// A table that is not guarded yet, for a caller who will have `grant`.
async fn table_for(sandbox: &Sandbox, grant: Grant) -> (Arc<Guard>, Table) {
    let guard = Arc::new(Guard { grant, hidden_column: Mutex::default() });
    let session = sandbox.session.clone().with_authorizer(guard.clone());
    // Outside `db.db`, since nobody may verify it in the end.
    let path = sandbox.root.join("guarded.db/t").to_str().unwrap().to_owned();
    session.write(&path, batch(ROWS, json!([[0, "hidden"], [1, "shown"]]))).await.unwrap();
    (guard, session.open(&path).await.unwrap())
}

async fn start_guarding(table: &Table) {
    table
        .alter([SchemaChange::SetOption("query-auth.enabled".into(), "true".into())])
        .await
        .unwrap();
}

#[track_caller]
fn denied<T>(result: Result<T>) {
    refused(result.map(drop), ErrorKind::PermissionDenied, "no permission");
}

#[test]
fn a_plan_a_split_a_message_or_a_branch_from_before_the_guard_does_not_get_round_it() {
    on_executor("auto", async |sandbox| {
        let filters = vec![sql("id > 0").unwrap()];
        let (guard, table) =
            table_for(sandbox, Grant::Restricted { filters, masks: [].into() }).await;
        let earlier_plan = table.plan().await.unwrap();
        let splits = table.scan().splits(1).await.unwrap();
        let deletion = stage_delete(&table, 0).await;
        let root = std::path::Path::new(table.location());
        for file in ["schema/schema-0", "snapshot/snapshot-1"] {
            let copy = root.join("branch/branch-old").join(file);
            std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
            std::fs::copy(root.join(file), copy).unwrap();
        }
        start_guarding(&table).await;

        let visible = json!([[1, "shown"]]);
        let plan_of_earlier = table.with_option("scan.snapshot-id", "1").plan().await.unwrap();
        for plan in [earlier_plan, plan_of_earlier] {
            let planned = table.with_plan(plan).unwrap();
            assert_eq!(read(planned.scan()).await, visible);
            refused(planned.take([0]).await.map(drop), ErrorKind::InvalidInput, "row id 0");
            denied(planned.delete([0]).await);
            denied(planned.delete_where(sql("id = 0").unwrap()).await);
            denied(planned.write_builder().updater().await);
        }
        let rows = table.read_splits(&splits).await.unwrap().into_batches().await.unwrap();
        assert_eq!(to_json(&rows), visible);
        denied(commit(&table, &deletion).await);
        denied(table.dry_run().truncate().await);

        let session = sandbox.session.clone().with_authorizer(guard).with_branch("old");
        assert_eq!(read(session.open(table.location()).await.unwrap().scan()).await, visible);
    });
}

#[test]
fn a_read_of_any_version_asks_only_for_its_columns_by_their_present_names() {
    on_executor("auto", async |sandbox| {
        let (guard, table) = table_for(sandbox, Grant::Unrestricted).await;
        table.create_tag("first", None).await.unwrap();
        let plan = table.plan().await.unwrap();
        start_guarding(&table).await;
        let versions = || {
            [
                table.scan(),
                table.scan().snapshot(SnapshotId(1)),
                table.scan().tag("first"),
                table.with_option("scan.tag-name", "first").scan(),
                table.scan().with_plan(plan.clone()).unwrap(),
            ]
        };
        *guard.hidden_column.lock().unwrap() = Some("secret");
        for scan in versions() {
            assert_eq!(read(scan.clone().columns(["id"])).await, json!([[0], [1]]));
            let splits = scan.clone().columns(["id"]).splits(1).await.unwrap();
            assert!(!splits[0].to_json().unwrap().contains(&hex::encode("hidden")));
            assert_eq!(table.read_splits(&splits).await.unwrap().schema().fields().len(), 1);
            denied(scan.clone().columns(["id"]).filter_sql("secret = 'hidden'").unwrap().await);
            denied(scan.await);
        }
        assert_eq!(table.history(None).await.unwrap().len(), 1);

        // The old name now belongs to another column, which anyone may read.
        let rename = |old: &str, new: &str| SchemaChange::RenameColumn(old.into(), new.into());
        table.alter([rename("secret", "moved"), rename("id", "secret")]).await.unwrap();
        *guard.hidden_column.lock().unwrap() = Some("moved");
        for scan in versions().into_iter().skip(1) {
            denied(scan.clone().columns(["secret"]).await);
            assert_eq!(read(scan.columns(["id"])).await, json!([[0], [1]]));
        }
    });
}

#[test]
fn a_denied_caller_sees_no_history_and_holds_back_no_expiry() {
    on_executor("auto", async |sandbox| {
        let (_, table) = table_for(sandbox, Grant::Denied).await;
        start_guarding(&table).await;
        denied(table.history(None).await);
        denied(table.snapshot(SnapshotId(1)).await);
        denied(table.tags().await);
        denied(table.position("reader").await);
        denied(table.save_position("reader", SnapshotId(0)).await);
        denied(table.scan().after(SnapshotId(0)).await);
        denied(table.scan().splits(1).await);

        // A writer's commit callback gets its own snapshot.
        let builder = table.write_builder().with_commit_user("writer");
        let mut writer = builder.writer().await.unwrap();
        writer.write(&batch(ROWS, json!([[2, "new"]]))).await.unwrap();
        builder.committer().commit(&writer.prepare().await.unwrap().messages).await.unwrap();
        assert!(builder.committer().snapshot(SnapshotId(2)).await.unwrap().is_some());
        denied(builder.committer().snapshot(SnapshotId(1)).await);
    });
}
