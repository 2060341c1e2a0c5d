//! The expiry of changelogs, partitions, tags and consumers.

use std::fs;
use std::time::Duration;

use rowsmith::adapters::SystemClock;
use rowsmith::{
    CommitKind, Compaction, ErrorKind, Expiry, Freed, Overwrite, SnapshotId, Table, TableDefinition,
};
use rowsmith_ports::Clock;
use rowsmith_testkit::{Sandbox, batch, columns, files_below, on_executor, read, refused};
use serde_json::{Value, json};

use crate::support::zones::at_time;
use crate::support::{KEYED, keyed_table, overtaken, sorted, table_of};

const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;
/// 2024-05-10 00:00 UTC.
const MAY_10: i64 = 19_853 * DAY;
const DAYS: &str = "n INT, day STRING";

fn now() -> i64 {
    SystemClock::default().now_millis()
}

/// Expires all snapshots but the latest. The dry run must foretell that, and no orphan be left.
async fn expire(table: &Table) -> Freed {
    let request = || Expiry::new().keep_at_most(1);
    let files = files_below(table.location());
    let foretold = table.dry_run().expire(request()).await.unwrap();
    assert_eq!(files_below(table.location()), files);
    let freed = table.expire(request()).await.unwrap();
    assert_eq!(freed, foretold);
    let in_real_time = rowsmith::open(table.location()).await.unwrap();
    assert_eq!(in_real_time.clean(Duration::ZERO).await.unwrap().files, 0);
    freed
}

fn changelog_folder(table: &Table) -> Vec<String> {
    files_below(format!("{}/changelog", table.location()))
}

async fn changes(table: &Table, after: i64) -> Value {
    read(table.scan().columns(["n"]).after(SnapshotId(after))).await
}

/// Three writes of one key, and a compaction that removes their files.
async fn rewritten(sandbox: &Sandbox, options: &[(&str, &str)]) -> Table {
    let table = keyed_table(sandbox, KEYED, &[&[("bucket", "1")], options].concat()).await;
    for n in 1..=3 {
        table.append(batch(KEYED, json!([[1, "", n]]))).await.unwrap();
    }
    table.compact(Compaction::new()).await.unwrap();
    table
}

#[test]
fn a_changelog_outlives_its_snapshot_until_its_own_retention_ends() {
    on_executor("auto", async |sandbox| {
        for producer in ["none", "input"] {
            let options = [
                ("changelog-producer", producer),
                ("changelog.time-retained", "7 d"),
                ("changelog.num-retained.min", "1"),
            ];
            let table = rewritten(sandbox, &options).await;
            assert_eq!(expire(&table).await.snapshots, 3);
            assert_eq!(
                changelog_folder(&table),
                ["LATEST", "changelog-1", "changelog-2", "changelog-3"]
            );
            assert_eq!(changes(&table, 0).await, json!([[1, "+I"], [2, "+I"], [3, "+I"]]));
            assert_eq!(files_below(format!("{}/bucket-0", table.location())).len(), 4);

            assert_eq!(
                expire(&table.with_option("changelog.num-retained.max", "3")).await.changelogs,
                1
            );
            let gone = table.scan().after(SnapshotId(0)).await.map(drop);
            refused(gone, ErrorKind::NotFound, "snapshot 1 has expired");

            let next_week = at_time(&sandbox.session, &table, "UTC", now() + 8 * DAY).await;
            table.save_position("job", SnapshotId(2)).await.unwrap();
            assert_eq!(expire(&next_week).await.changelogs, 1);
            assert_eq!(changes(&table, 2).await, json!([[3, "+I"]]));
            let earliest = fs::read_to_string(format!("{}/changelog/EARLIEST", table.location()));
            assert_eq!(earliest.unwrap(), "3");

            table.delete_consumer("job").await.unwrap();
            assert_eq!(expire(&next_week).await.changelogs, 1);
            assert_eq!(changelog_folder(&table), [""; 0]);
            assert_eq!(files_below(format!("{}/bucket-0", table.location())).len(), 1);
        }
    });
}

#[test]
fn an_append_table_is_read_on_from_an_expired_snapshot_that_a_consumer_needs() {
    on_executor("auto", async |sandbox| {
        let options = [
            ("changelog.num-retained.min", "1"),
            ("changelog.time-retained", "0 s"),
            ("consumer.changelog-only", "true"),
        ];
        let table = table_of(sandbox, "n INT", &options, json!([[[1]], [[2]]])).await;
        table.overwrite(batch("n INT", json!([[3]])), Overwrite::Table).await.unwrap();
        table.save_position("job", SnapshotId(1)).await.unwrap();
        assert_eq!(expire(&table).await.snapshots, 2);
        assert_eq!(changelog_folder(&table), ["LATEST", "changelog-2"]);
        assert_eq!(changes(&table, 1).await, json!([[2], [3]]));
    });
}

#[test]
fn main_and_a_branch_keep_the_files_of_each_others_changelogs() {
    on_executor("auto", async |sandbox| {
        let options = [("changelog.time-retained", "7 d"), ("changelog.num-retained.min", "1")];
        for is_branch_first in [true, false] {
            let main = rewritten(sandbox, &options).await;
            let root = std::path::Path::new(main.location());
            for file in files_below(root).iter().filter(|file| file.starts_with('s')) {
                let copy = root.join("branch/branch-b").join(file);
                fs::create_dir_all(copy.parent().unwrap()).unwrap();
                fs::copy(root.join(file), copy).unwrap();
            }
            let session = sandbox.session.clone().with_branch("b");
            let branch = session.open(main.location()).await.unwrap();
            let (keeper, other) = if is_branch_first { (&branch, &main) } else { (&main, &branch) };
            expire(keeper).await;
            expire(&other.with_option("changelog.time-retained", "0 s")).await;
            assert_eq!(changes(keeper, 0).await, json!([[1, "+I"], [2, "+I"], [3, "+I"]]));
        }
    });
}

#[test]
fn what_java_leaves_of_a_tag_blocks_no_expiry() {
    on_executor("auto", async |sandbox| {
        let table = rewritten(sandbox, &[("changelog-producer", "input")]).await;
        let tag = table.create_tag("first", Some(SnapshotId(1))).await.unwrap();
        expire(&table).await;
        let list = tag.snapshot.changelog_manifest_list.unwrap();
        fs::remove_file(format!("{}/manifest/{list}", table.location())).unwrap();
        fs::create_dir(format!("{}/tag/tag-success-file", table.location())).unwrap();
        table.clean(Duration::ZERO).await.unwrap();
        table.append(batch(KEYED, json!([[2, "", 4]]))).await.unwrap();
        assert_eq!(expire(&table).await.snapshots, 1);
        assert_eq!(read(table.scan().tag("first")).await, json!([[1, "", 1]]));
        assert_eq!(table.tags().await.unwrap().len(), 1);
    });
}

#[test]
fn partitions_expire_by_the_local_time_in_their_values() {
    on_executor("auto", async |sandbox| {
        let options = [
            ("partition.expiration-time", "2 d"),
            ("partition.timestamp-formatter", "yyyyMMdd"),
            ("bucket", "-1"),
        ];
        for key in [&[][..], &["n", "day"]] {
            let definition = TableDefinition::new(columns(DAYS)).partition_by(["day"]);
            let table = sandbox.create(definition.primary_key(key.iter().copied()), &options).await;
            let rows = json!([[1, "20240506"], [2, "20240507"], [3, "20240508"], [4, "other"]]);
            table.append(batch(DAYS, rows)).await.unwrap();

            let in_utc = at_time(&sandbox.session, &table, "UTC", MAY_10).await;
            let unclear = in_utc.with_option("partition.timestamp-formatter", "YYYYMMdd");
            refused(unclear.expire(Expiry::new()).await, ErrorKind::Unsupported, "`YYYY`");
            let called_back = in_utc.with_option("commit.callbacks", "a.B");
            refused(called_back.expire(Expiry::new()).await, ErrorKind::Unsupported, "committing");

            let freed = expire(&in_utc.with_option("partition.expiration-max-num", "1")).await;
            assert_eq!((freed.partitions, freed.snapshots), (vec!["day=20240506".to_owned()], 1));
            let unwritable = in_utc.with_option("data-evolution.row-sidecar.enabled", "true");
            assert_eq!(expire(&unwritable).await.partitions, ["day=20240507"]);
            assert_eq!(expire(&in_utc).await, Freed::default());
            let further_east = at_time(&sandbox.session, &table, "Asia/Shanghai", MAY_10).await;
            assert_eq!(expire(&further_east).await.partitions, ["day=20240508"]);

            assert_eq!(sorted(&table).await, json!([[4, "other"]]));
            assert_eq!(table.history(None).await.unwrap()[0].commit_kind, CommitKind::Overwrite);
            assert_eq!(files_below(format!("{}/day=20240508", table.location())), [""; 0]);
        }
    });
}

#[test]
fn partitions_expire_by_their_last_write_and_a_write_saves_one_until_the_last_moment() {
    on_executor("auto", async |sandbox| {
        let options = [
            ("partition.expiration-time", "3 h"),
            ("partition.expiration-strategy", "update-time"),
        ];
        let table = sandbox.table_with(DAYS, &["day"], &options).await;
        let earlier = at_time(&sandbox.session, &table, "UTC", MAY_10).await;
        earlier.append(batch(DAYS, json!([[1, "a"], [2, "b"], [3, null]]))).await.unwrap();
        let soon = at_time(&sandbox.session, &table, "Asia/Shanghai", MAY_10 + HOUR).await;
        assert_eq!(soon.expire(Expiry::new()).await.unwrap(), Freed::default());

        let writer = table.clone();
        let write = async move { writer.append(batch(DAYS, json!([[4, "b"]]))).await };
        let freed = overtaken(sandbox, &table, write).await.expire(Expiry::new()).await.unwrap();
        assert_eq!(freed.partitions.len(), 2);
        assert_eq!(sorted(&table).await, json!([[2, "b"], [4, "b"]]));
    });
}

#[test]
fn automatic_tags_are_made_before_their_snapshots_expire_and_go_by_count_and_age() {
    on_executor("auto", async |sandbox| {
        let options = [
            ("tag.automatic-creation", "process-time"),
            ("tag.num-retained-max", "2"),
            ("tag.default-time-retained", "7 d"),
        ];
        let table = sandbox.table_with("n INT", &[], &options).await;
        let on_day = |day: i64| at_time(&sandbox.session, &table, "UTC", MAY_10 + day * DAY);
        let write = async |day: i64| {
            let rows = batch("n INT", json!([[day]]));
            on_day(day).await.overwrite(rows, Overwrite::Table).await.unwrap();
        };
        write(0).await;
        write(1).await;
        assert_eq!(expire(&on_day(1).await).await.created_tags, ["2024-05-09", "2024-05-10"]);
        assert_eq!(read(table.scan().tag("2024-05-09")).await, json!([[0]]));
        let stored = fs::read(format!("{}/tag/tag-2024-05-10", table.location())).unwrap();
        let stored: Value = serde_json::from_slice(&stored).unwrap();
        assert_eq!(stored["tagCreateTime"], json!([2024, 5, 11, 0, 0, 0, 0]));
        assert_eq!(stored["tagTimeRetained"], json!(604_800.0));

        write(2).await;
        let brief = on_day(2).await.with_option("tag.default-time-retained", "1 h");
        brief.create_tag("brief", None).await.unwrap();
        let freed = expire(&on_day(2).await).await;
        assert_eq!([freed.created_tags, freed.tags], [["2024-05-11"], ["2024-05-09"]]);

        let later = on_day(9).await;
        assert_eq!(
            expire(&later.with_option("tag.time-expire-enabled", "false")).await,
            Freed::default()
        );
        assert_eq!(expire(&later).await.tags, ["2024-05-10", "brief"]);
        assert_eq!(files_below(format!("{}/bucket-0", table.location())).len(), 1);
    });
}

#[test]
fn consumers_are_listed_and_removed_by_hand_or_when_idle() {
    on_executor("auto", async |sandbox| {
        let options = [("consumer.expiration-time", "1 d")];
        let table = table_of(sandbox, "n INT", &options, json!([[[1]], [[2]], [[3]]])).await;
        table.save_position("slow", SnapshotId(0)).await.unwrap();
        table.save_position("fast", SnapshotId(1)).await.unwrap();
        table.dry_run().delete_consumer("slow").await.unwrap();
        assert_eq!(
            json!(table.consumers().await.unwrap()),
            json!([{"name": "fast", "position": 1}, {"name": "slow", "position": 0}])
        );
        assert_eq!(expire(&table).await.snapshots, 0);
        table.delete_consumer("slow").await.unwrap();
        refused(table.delete_consumer("slow").await, ErrorKind::NotFound, "consumer `slow`");
        assert_eq!(expire(&table).await.snapshots, 1);

        let freed = expire(&at_time(&sandbox.session, &table, "UTC", now() + 2 * DAY).await).await;
        assert_eq!((freed.consumers, freed.snapshots), (vec!["fast".to_owned()], 1));
        assert_eq!(table.consumers().await.unwrap(), []);
    });
}
