//! Expiry, cleaning, tags and restore.

use std::fs;
use std::time::Duration;

use rowsmith::{Compaction, Conflict, ErrorKind, Expiry, Index, SchemaChange, SnapshotId, Table};
use rowsmith_testkit::{
    Fault, Sandbox, batch, files_below, on_both_executors, on_executor, read, refused,
};
use serde_json::{Value, json};

use crate::support::surgery::unreferenced_files;
use crate::support::{
    KEYED, cells, compact, conflict, four_rows, keyed_table, overtaken, stage_update, table_of,
    through_faults,
};

fn latest_only() -> Expiry {
    Expiry::new().keep_at_most(1)
}

async fn ids(table: &Table) -> Vec<i64> {
    table.history(None).await.unwrap().iter().rev().map(|snapshot| snapshot.id.0).collect()
}

fn bytes_below(table: &Table) -> u64 {
    let files = files_below(table.location())
        .into_iter()
        .filter(|path| !path.starts_with("snapshot/") && !path.starts_with("tag/"));
    files.map(|path| fs::metadata(format!("{}/{path}", table.location())).unwrap().len()).sum()
}

/// Snapshot n has the one row n.
async fn overwritten(sandbox: &Sandbox, times: i64, options: &[(&str, &str)]) -> Table {
    let table = sandbox.table_with("n BIGINT", &[], options).await;
    for n in 1..=times {
        table.overwrite(batch("n BIGINT", json!([[n]])), rowsmith::Overwrite::Table).await.unwrap();
    }
    table
}

#[test]
fn expiry_follows_the_retention_options() {
    on_executor("auto", async |sandbox| {
        let table = overwritten(sandbox, 13, &[]).await;
        let first_after = async |table: &Table, request: Expiry| {
            table.expire(request).await.unwrap();
            ids(table).await[0]
        };
        let any_age = || Expiry::new().older_than(Duration::ZERO);
        assert_eq!(first_after(&table, Expiry::new()).await, 1);
        assert_eq!(
            table
                .with_option("snapshot.time-retained", "0 s")
                .info()
                .await
                .unwrap()
                .expirable_snapshots,
            3
        );
        assert_eq!(
            first_after(&table.with_option("snapshot.expire.limit", "2"), any_age()).await,
            3
        );
        assert_eq!(first_after(&table, any_age()).await, 4);
        assert_eq!(
            first_after(
                &table
                    .with_option("snapshot.num-retained.min", "2")
                    .with_option("snapshot.num-retained.max", "9"),
                Expiry::new()
            )
            .await,
            5
        );
        table.save_position("reader", SnapshotId(6)).await.unwrap();
        assert_eq!(first_after(&table, latest_only()).await, 7);
        assert_eq!(
            fs::read_to_string(format!("{}/snapshot/EARLIEST", table.location())).unwrap(),
            "7"
        );
        assert_eq!(read(table.scan().snapshot(SnapshotId(7))).await, json!([[7]]));
        refused(
            table.expire(Expiry::new().keep_at_most(0)).await,
            ErrorKind::InvalidInput,
            "the latest always stays",
        );
        refused(rowsmith::duration("7"), ErrorKind::InvalidInput, "not a duration");
    });
}

#[test]
fn a_missing_snapshot_does_not_expire_those_before_it() {
    on_executor("auto", async |sandbox| {
        let table = overwritten(sandbox, 5, &[]).await;
        fs::remove_file(format!("{}/snapshot/snapshot-3", table.location())).unwrap();
        assert_eq!(table.expire(Expiry::new()).await.unwrap().snapshots, 0);
        assert_eq!(read(table.scan().snapshot(SnapshotId(1))).await, json!([[1]]));
        assert_eq!(table.expire(latest_only()).await.unwrap().snapshots, 3);
    });
}

#[test]
fn retention_limits_that_contradict_each_other_are_not_stored() {
    on_executor("auto", async |sandbox| {
        let (table, most) = (overwritten(sandbox, 1, &[]).await, "snapshot.num-retained.max");
        let change = SchemaChange::SetOption(most.into(), "3".into());
        refused(
            table.alter([change]).await,
            ErrorKind::InvalidInput,
            "at least 10 snapshots and at most 3",
        );
        assert_eq!(table.with_option(most, "3").info().await.unwrap().expirable_snapshots, 0);
    });
}

#[test]
fn a_first_commit_is_not_acknowledged_under_an_id_that_has_expired() {
    on_executor("auto", async |sandbox| {
        let table = overwritten(sandbox, 0, &[]).await;
        let (rival, row) = (table.clone(), |n| batch("n BIGINT", json!([[n]])));
        let race = async move {
            rival.append(row(1)).await?;
            rival.append(row(2)).await?;
            rival.expire(latest_only()).await
        };
        let late = overtaken(sandbox, &table, race).await.append(row(3)).await;
        assert_eq!(late.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        table.append(row(4)).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[1], [2], [4]]));
    });
}

#[test]
fn tags_and_branches_keep_their_files_and_the_summary_is_true() {
    on_executor("auto", async |sandbox| {
        let table = overwritten(sandbox, 5, &[]).await;
        let root = table.location();
        table.create_tag("two", Some(SnapshotId(2))).await.unwrap();
        refused(table.create_tag("two", None).await, ErrorKind::AlreadyExists, "`two`");
        refused(table.create_tag("../x", None).await, ErrorKind::InvalidInput, "tag name");
        for (folder, name) in [("schema", "schema-0"), ("snapshot", "snapshot-3")] {
            fs::create_dir_all(format!("{root}/branch/branch-b/{folder}")).unwrap();
            fs::copy(
                format!("{root}/{folder}/{name}"),
                format!("{root}/branch/branch-b/{folder}/{name}"),
            )
            .unwrap();
        }
        let (before, files) = (bytes_below(&table), files_below(root));
        let foretold = table.dry_run().expire(latest_only()).await.unwrap();
        assert_eq!(files_below(root), files);
        let freed = table.expire(latest_only()).await.unwrap();
        assert_eq!(
            (&freed, freed.snapshots, freed.bytes),
            (&foretold, 4, before - bytes_below(&table))
        );
        assert_eq!(table.clean(Duration::ZERO).await.unwrap().files, 0);
        assert_eq!(read(table.scan().tag("two")).await, json!([[2]]));
        assert_eq!(
            read(sandbox.session.clone().with_branch("b").open(root).await.unwrap().scan()).await,
            json!([[3]])
        );

        let data_files = || files_below(format!("{root}/bucket-0")).len();
        assert_eq!((data_files(), table.tags().await.unwrap()[0].snapshot.id), (3, SnapshotId(2)));
        table.delete_tag("two").await.unwrap();
        assert_eq!((data_files(), table.tags().await.unwrap().len()), (2, 0));
        refused(table.delete_tag("two").await, ErrorKind::NotFound, "tag `two`");
    });
}

#[test]
fn a_restore_brings_back_rows_vectors_and_indexes_and_outlives_expiry() {
    on_both_executors(async |sandbox| {
        let table = four_rows(sandbox).await;
        table.delete([1]).await.unwrap();
        let good = table.build_index(Index::on("x")).await.unwrap().outcome.snapshot.unwrap();
        let (rows, staged) = (cells(&table).await, stage_update(&table, "y", 3, 9).await);
        table.update(batch("_ROW_ID BIGINT, x INT", json!([[0, 7]]))).await.unwrap();
        table.delete([2]).await.unwrap();
        table.append(batch("x INT, p STRING", json!([[5, "a"]]))).await.unwrap();
        compact(&table, Compaction::new()).await;

        assert_eq!(table.dry_run().restore(good).await.unwrap().snapshot, None);
        let restored = table.restore(good).await.unwrap().snapshot.unwrap();
        assert_eq!(
            (cells(&table).await, table.info().await.unwrap().indexes[0].uncovered_rows),
            (rows.clone(), 0)
        );
        assert!(
            matches!(conflict(&table, &staged).await, Conflict::Logical { snapshot, .. } if snapshot == restored)
        );
        let guard = table.tags().await.unwrap().remove(0);
        assert_eq!(guard.snapshot.id, good);
        refused(table.delete_tag(&guard.name).await, ErrorKind::InvalidInput, "guards");
        table.expire(Expiry::new().keep_at_most(2)).await.unwrap();
        assert_eq!(table.tags().await.unwrap(), [guard]);
        table.expire(latest_only()).await.unwrap();
        assert_eq!((cells(&table).await, table.tags().await.unwrap()), (rows, vec![]));

        table.append(batch("x INT, p STRING", json!([[6, "a"]]))).await.unwrap();
        assert_eq!(
            read(table.scan().columns(["_ROW_ID"]).filter_sql("x = 6").unwrap()).await,
            json!([[5]])
        );
        refused(table.restore(good).await, ErrorKind::NotFound, "snapshot 3");
    });
}

#[test]
fn a_keyed_table_is_restored_from_a_tag_whose_snapshot_has_expired() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("changelog-producer", "input")]).await;
        table.append(batch(KEYED, json!([[1, "good", 0]]))).await.unwrap();
        table.create_tag("good", None).await.unwrap();
        table.append(batch(KEYED, json!([[1, "bad", 0], [2, "bad", 0]]))).await.unwrap();
        table.compact(Compaction::new()).await.unwrap();
        table.expire(latest_only()).await.unwrap();
        table.restore_tag("good").await.unwrap();
        table.delete_tag("good").await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[1, "good", 0]]));
        table.append(batch(KEYED, json!([[1, "next", 0]]))).await.unwrap();
        table.expire(latest_only()).await.unwrap();
        assert_eq!(
            (read(table.scan()).await, table.clean(Duration::ZERO).await.unwrap().files),
            (json!([[1, "next", 0]]), 0)
        );
    });
}

#[test]
fn cleaning_removes_old_orphans_only_and_stops_at_anything_unreadable() {
    on_executor("auto", async |sandbox| {
        let outside = format!("file:{}/outside", sandbox.root.display());
        let options = [
            ("data-file.external-paths", outside.as_str()),
            ("data-file.external-paths.strategy", "round-robin"),
        ];
        let table = table_of(sandbox, "x INT, y INT", &options, json!([[[0, 0]], [[1, 1]]])).await;
        let root = table.location();
        stage_update(&table, "x", 0, 5).await;
        let strangers = ["notes.txt", "other/bucket-0/data-1.parquet"];
        for path in strangers.iter().chain(&["manifest/manifest-lost", "bucket-0/.draft-a1b2c3"]) {
            let path = std::path::Path::new(root).join(path);
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, "abc"))
                .unwrap();
        }
        assert_eq!(table.clean(Duration::from_secs(3_600)).await.unwrap().files, 0);

        let (storage, faulty) = through_faults(sandbox, &table).await;
        for (part, kind) in [
            ("snapshot-1", ErrorKind::Transport),
            ("/manifest/manifest-list", ErrorKind::NotFound),
            ("/tag", ErrorKind::PermissionDenied),
        ] {
            storage.inject(move |call| call.path.contains(part).then_some(Fault::Fail(kind)));
            assert!(
                faulty
                    .clean(Duration::ZERO)
                    .await
                    .unwrap_err()
                    .to_string()
                    .contains("no file was deleted")
            );
            assert!(storage.take_calls().iter().all(|call| call.method != "delete"));
        }
        assert_eq!(table.dry_run().clean(Duration::ZERO).await.unwrap().files, 3);
        assert_eq!(table.clean(Duration::ZERO).await.unwrap().files, 3);
        assert_eq!(
            (unreferenced_files(&table).await, cells(&table).await),
            (strangers.map(String::from).to_vec(), json!([[0, 0], [1, 1]]))
        );
        assert_eq!(files_below(sandbox.root.join("outside")).len(), 2);
    });
}

#[test]
fn cleaning_deletes_no_live_file_when_its_only_snapshot_expires_at_any_moment() {
    on_executor("auto", async |sandbox| {
        for moment in 0.. {
            let table = table_of(sandbox, "x INT, y INT", &[], json!([[[0, 0]]])).await;
            let ((storage, cleaner), mut calls) = (through_faults(sandbox, &table).await, 0);
            let writer = table.clone();
            let mut rival = Some(Fault::After(Box::pin(async move {
                std::thread::sleep(Duration::from_millis(20));
                writer.append(batch("x INT", json!([[1]]))).await.unwrap();
                writer.expire(latest_only()).await.unwrap();
            })));
            storage.inject(move |_| {
                calls += 1;
                rival.take_if(|_| calls > moment)
            });
            cleaner.clean(Duration::ZERO).await.unwrap();
            match cells(&table).await.as_array().unwrap().len() {
                2 => {}
                _ => return assert!(moment > 8),
            }
        }
    });
}

#[test]
fn erased_values_are_in_no_file() {
    on_both_executors(async |sandbox| {
        let (secret, spec) = ("a-secret-name", "id INT, name STRING, photo BLOB");
        let rows: Value =
            json!([[[1, "kept", "00"], [2, secret, hex::encode(secret)]], [[3, "other", null]]]);
        let table = table_of(
            sandbox,
            spec,
            &[("file.compression", "none"), ("manifest.compression", "null")],
            rows,
        )
        .await;
        table.build_index(Index::on("name")).await.unwrap();
        let holders = || {
            let holds = |path: &String| {
                fs::read(format!("{}/{path}", table.location()))
                    .unwrap()
                    .windows(secret.len())
                    .any(|bytes| bytes == secret.as_bytes())
            };
            Vec::from_iter(files_below(table.location()).into_iter().filter(holds))
        };
        assert!(holders().len() >= 4, "data, blob, index and manifest: {:?}", holders());
        table.delete_where(rowsmith::col("id").equals(2)).await.unwrap();
        table.compact(Compaction::new().materialize_deletions()).await.unwrap();
        table.expire(latest_only()).await.unwrap();
        assert_eq!(holders(), [""; 0]);
        assert_eq!(read(table.scan()).await, json!([[1, "kept", "00"], [3, "other", null]]));
    });
}
