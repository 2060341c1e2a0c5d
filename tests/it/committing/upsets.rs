//! What happens to a table while a change is under way is reported as what it is.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rowsmith::ports::Progress;
use rowsmith::{
    Assignments, Backfill, Compaction, Conflict, ErrorKind, Expiry, Field, SchemaChange, Table,
    TypeKind, UpsertKey, sql,
};
use rowsmith_testkit::{Call, Fault, Sandbox, batch, on_both_executors, read, refused};
use serde_json::json;

use crate::support::surgery::{Patient, live_files, unreferenced_files};
use crate::support::*;

const QUICK: (&str, &str) = ("commit.min-retry-wait", "1 ms");

#[test]
fn a_write_of_keys_outlasts_any_number_of_schema_changes() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("bucket", "1"), QUICK]).await;
        let rival = |name: &'static str| {
            let table = table.clone();
            Fault::After(Box::pin(async move {
                table
                    .alter([SchemaChange::AddColumn(Field::new(name, TypeKind::Int))])
                    .await
                    .unwrap();
                table.append(batch("k INT, v STRING", json!([[1, name]]))).await.unwrap();
            }))
        };
        let (storage, watched) = through_faults(sandbox, &table).await;
        storage.on_publish([rival("a"), rival("b"), rival("c")]);
        watched.append(batch(KEYED, json!([[1, "last", 1]]))).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[1, "last", 1, null, null, null]]));
    });
}

/// `table`, which is compacted and loses its earlier snapshots just before the call that `is_due`.
async fn expiring(sandbox: &Sandbox, table: &Table, is_due: fn(&Call) -> bool) -> Table {
    let (storage, watched) = through_faults(sandbox, table).await;
    let rival = table.clone();
    let upset = async move {
        compact(&rival, Compaction::new()).await;
        // The latest snapshot must not be the one that removes the files.
        rival.append(batch(KEYED, json!([[9, "z", 0]]))).await.unwrap();
        rival.expire(Expiry::new().keep_at_most(1)).await.unwrap();
    };
    let mut upset = Some(Fault::After(Box::pin(upset)));
    storage.inject(move |call| if is_due(call) { upset.take() } else { None });
    watched
}

async fn two_files(sandbox: &Sandbox, has_key: bool) -> Table {
    let table = if has_key {
        keyed_table(sandbox, KEYED, &[("bucket", "1"), QUICK]).await
    } else {
        sandbox.table_with(KEYED, &[], &[QUICK]).await
    };
    for row in [json!([[1, "a", 0]]), json!([[2, "b", 0]])] {
        table.append(batch(KEYED, row)).await.unwrap();
    }
    table
}

fn reads_data(call: &Call) -> bool {
    call.is_data() && call.method != "upload"
}

#[test]
fn a_change_whose_snapshot_expires_under_it_plans_again() {
    on_both_executors(async |sandbox| {
        let add_one = || Assignments::new().set_sql("n = n + 1").unwrap();
        for has_key in [false, true] {
            let table = expiring(sandbox, &two_files(sandbox, has_key).await, reads_data).await;
            table.update_where(sql("v = 'b'").unwrap(), add_one()).await.unwrap();
            assert_eq!(sorted(&table).await, json!([[1, "a", 0], [2, "b", 1], [9, "z", 0]]));

            let table = expiring(sandbox, &two_files(sandbox, has_key).await, reads_data).await;
            table.upsert(batch(KEYED, json!([[1, "c", 5]])), UpsertKey::from(["k"])).await.unwrap();
            assert_eq!(sorted(&table).await, json!([[1, "c", 5], [2, "b", 0], [9, "z", 0]]));

            let table = expiring(sandbox, &two_files(sandbox, has_key).await, reads_data).await;
            compact(&table, Compaction::new()).await;
            assert_eq!(live_files(&table).await.len(), 1);
        }
        let table = expiring(sandbox, &two_files(sandbox, false).await, reads_data).await;
        table.backfill(Backfill::new(add_one())).await.unwrap();
        assert_eq!(read(table.scan().columns(["n"])).await, json!([[1], [1], [1]]));

        let reads_list = |call: &Call| call.path.contains("/manifest-list-");
        let table = expiring(sandbox, &two_files(sandbox, false).await, reads_list).await;
        assert_eq!(table.delete([0]).await.unwrap().rows, 1);
    });
}

#[test]
fn work_that_cannot_plan_again_meets_a_conflict_and_only_a_lost_file_is_damage() {
    on_both_executors(async |sandbox| {
        let is_expired = |error: rowsmith::Error| {
            assert!(matches!(error.conflict(), Some(Conflict::BaselineExpired { .. })), "{error}");
        };
        let table = expiring(sandbox, &two_files(sandbox, false).await, reads_data).await;
        is_expired(
            table.update(batch("_ROW_ID BIGINT, n INT", json!([[0, 1]]))).await.unwrap_err(),
        );
        let table = expiring(sandbox, &two_files(sandbox, true).await, reads_data).await;
        is_expired(table.scan().await.unwrap().into_batches().await.unwrap_err());

        let table = two_files(sandbox, false).await;
        table.create_tag("kept", None).await.unwrap();
        table.append(batch(KEYED, json!([[3, "c", 0]]))).await.unwrap();
        table.expire(Expiry::new().keep_at_most(1)).await.unwrap();
        std::fs::remove_file(Patient::of(&table).path_of(&live_files(&table).await[0].name))
            .unwrap();
        for scan in [table.scan(), table.scan().tag("kept")] {
            refused(scan.await.unwrap().into_batches().await, ErrorKind::Corrupt, "is missing");
        }
        std::fs::remove_dir_all(table.location()).unwrap();
    });
}

#[derive(Default)]
struct Switch {
    is_on: AtomicBool,
    is_on_at_the_last_moment: bool,
}

impl Progress for Switch {
    fn is_cancelled(&self) -> bool {
        self.is_on.load(Ordering::Relaxed)
    }

    fn is_cancelled_now(&self) -> bool {
        self.is_on_at_the_last_moment || self.is_cancelled()
    }
}

#[test]
fn a_cancellation_stops_a_change_up_to_its_commit_and_never_after_it() {
    on_both_executors(async |sandbox| {
        let options = [("bucket", "1"), ("deletion-vectors.enabled", "true")];
        let table = keyed_table(sandbox, KEYED, &options).await;
        let row = || batch(KEYED, json!([[1, "a", 1]]));
        let late = Arc::new(Switch { is_on_at_the_last_moment: true, ..Switch::default() });
        refused(
            table.with_progress(late).append(row()).await,
            ErrorKind::Cancelled,
            "not committed",
        );
        assert_eq!(table.history(None).await.unwrap(), []);
        assert_eq!(unreferenced_files(&table).await, [""; 0]);

        let switch = Arc::new(Switch::default());
        let (storage, watched) = through_faults(sandbox, &table).await;
        let flipped = Arc::clone(&switch);
        let flip = async move { flipped.is_on.store(true, Ordering::Relaxed) };
        storage.on_publish([Fault::After(Box::pin(flip))]);
        let outcome = watched.with_progress(switch).append(row()).await.unwrap();
        assert!(outcome.snapshot.is_some() && outcome.awaits_compaction);
        table.compact(Compaction::new()).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[1, "a", 1]]));
    });
}
