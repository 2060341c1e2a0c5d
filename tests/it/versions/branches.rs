//! Branches: their life, their files, and publishing them.

use std::time::Duration;

use rowsmith::{
    Assignments, Backfill, Compaction, ErrorKind, Expiry, SchemaChange, SnapshotId, Table, Version,
};
use rowsmith_testkit::{Fault, batch, files_below, on_executor, read, refused};
use serde_json::json;

use super::model::{Kind, Subject};
use crate::deployments::rest::served;
use crate::support::{KEYED, compact, counts, overtaken, sorted, table_of, through_faults};

async fn branched(main: &Subject) -> Subject {
    main.table.create_branch("work", Version::Latest).await.unwrap();
    Subject { table: main.table.on_branch("work").await.unwrap(), next_key: 100, ..main.clone() }
}

async fn names(table: &Table) -> Vec<String> {
    table.branches().await.unwrap().into_iter().map(|branch| branch.name).collect()
}

#[test]
fn a_branch_lives_and_goes_through_either_catalog() {
    on_executor("auto", async |sandbox| {
        let (_server, rest) = served(sandbox).await;
        let on_files = sandbox.session.clone().with_warehouse(sandbox.root.to_str().unwrap());
        for (session, name) in [(on_files.unwrap(), "db.plain"), (rest, "db.served")] {
            session.write(name, batch(KEYED, json!([[1, "a", 0]]))).await.unwrap();
            let table = session.open(name).await.unwrap();
            table.append(batch(KEYED, json!([[2, "b", 0]]))).await.unwrap();
            let files = files_below(table.location());

            table.create_branch("old work", SnapshotId(1)).await.unwrap();
            let again = table.create_branch("old work", Version::Latest).await;
            refused(again, ErrorKind::AlreadyExists, "branch `old work` exists");
            assert_eq!(names(&table).await, ["old work"]);
            let branch = table.on_branch("old work").await.unwrap();
            branch.append(batch(KEYED, json!([[3, "c", 0]]))).await.unwrap();
            assert_eq!(sorted(&branch).await, json!([[1, "a", 0], [3, "c", 0]]));
            assert!(table.dry_run().delete_branch("old work").await.unwrap().files > 0);
            table.delete_branch("old work").await.unwrap();
            assert_eq!(files_below(table.location()), files);

            table.create_branch("work", Version::Latest).await.unwrap();
            table.on_branch("work").await.unwrap().delete([0]).await.unwrap();
            assert_eq!(counts(&table.publish("work").await.unwrap()), [0, 0, 1]);
            table.revert(SnapshotId(3)).await.unwrap();
            assert_eq!(sorted(&table).await, json!([[1, "a", 0], [2, "b", 0]]));
            refused(table.publish("other").await, ErrorKind::NotFound, "no branch `other`");
            refused(table.delete_branch("main").await, ErrorKind::NotFound, "no branch `main`");
            for name in ["MAIN", "12", "a$b", "../x", " "] {
                let created = table.create_branch(name, Version::Latest).await;
                assert_eq!(created.unwrap_err().kind(), ErrorKind::InvalidInput, "{name}");
            }
        }
    });
}

#[test]
fn neither_side_removes_a_file_that_the_other_needs() {
    on_executor("auto", async |sandbox| {
        for kind in [Kind::RowIds, Kind::Keys, Kind::Append] {
            let mut main = Subject::new(sandbox, kind).await;
            let mut branch = branched(&main).await;
            main.set(1, 0, 1).await;
            branch.set(2, 1, 2).await;
            for side in [&main, &branch] {
                compact(&side.table, Compaction::new()).await;
                side.table.expire(Expiry::new().keep_at_most(1)).await.unwrap();
                side.table.clean(Duration::ZERO).await.unwrap();
            }
            branch.assert_has(&branch.rows, "the branch").await;
            main.table.publish_on("work", ["k"]).await.unwrap();
            main.table.delete_branch("work").await.unwrap();
            main.rows.insert(2, [0, 2]);
            main.assert_has(&main.rows, "main").await;
            assert_eq!(main.table.dry_run().clean(Duration::ZERO).await.unwrap().files, 0);
        }
    });
}

#[test]
fn a_branch_is_published_again_from_where_it_was_published() {
    on_executor("auto", async |sandbox| {
        for kind in [Kind::RowIds, Kind::Keys, Kind::Append] {
            let mut main = Subject::new(sandbox, kind).await;
            let mut branch = branched(&main).await;
            // The first new row of each side has the same id.
            main.add(1).await;
            branch.add(1).await;
            assert_eq!(counts(&main.table.publish("work").await.unwrap()), [1, 0, 0]);
            main.table.expire(Expiry::new().keep_at_most(1)).await.unwrap();
            assert_eq!(main.table.publish("work").await.unwrap().snapshot, None);
            branch.set(100, 0, 4).await;
            main.table.publish("work").await.unwrap();
            main.rows.insert(100, [4, 0]);
            main.assert_has(&main.rows, &format!("{kind:?}")).await;
        }
    });
}

#[test]
fn a_race_or_a_lost_reply_publishes_no_row_twice() {
    on_executor("auto", async |sandbox| {
        let mut main = Subject::new(sandbox, Kind::RowIds).await;
        let mut branch = branched(&main).await;
        branch.add(1).await;
        let rival = main.table.clone();
        let racing = overtaken(sandbox, &main.table, async move { rival.publish("work").await });
        assert_eq!(racing.await.publish("work").await.unwrap().snapshot, None);

        branch.add(1).await;
        let (storage, failing) = through_faults(sandbox, &main.table).await;
        storage.inject(|call| {
            call.path.contains("tag-published-4").then_some(Fault::Fail(ErrorKind::Transport))
        });
        assert_eq!(counts(&failing.publish("work").await.unwrap()), [1, 0, 0]);
        assert_eq!(main.table.publish("work").await.unwrap().snapshot, None);
        main.rows.extend(branch.rows);
        main.assert_has(&main.rows, "").await;
    });
}

#[test]
fn new_columns_are_published_and_other_changes_of_columns_refused() {
    on_executor("auto", async |sandbox| {
        let table = table_of(sandbox, "k INT", &[], json!([[[1], [2]]])).await;
        table.create_branch("work", Version::Latest).await.unwrap();
        let branch = table.on_branch("work").await.unwrap();
        // Both new columns get the same id.
        for (side, column) in [(&table, "ours = k + 10"), (&branch, "theirs = k + 20")] {
            side.backfill(Backfill::new(Assignments::new().set_sql(column).unwrap()))
                .await
                .unwrap();
        }
        branch.alter([SchemaChange::RenameColumn("k".into(), "id".into())]).await.unwrap();
        refused(table.publish("work").await, ErrorKind::Unsupported, "column `k`; do the same");
        table.alter([SchemaChange::RenameColumn("k".into(), "id".into())]).await.unwrap();
        table.publish("work").await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[1, 11, 21], [2, 12, 22]]));
    });
}

#[test]
fn a_branch_of_an_empty_table_is_published_whole() {
    on_executor("auto", async |sandbox| {
        let table = sandbox.table(KEYED).await;
        assert_eq!(table.create_branch("work", Version::Latest).await.unwrap().snapshot, None);
        let branch = table.on_branch("work").await.unwrap();
        table.append(batch(KEYED, json!([[1, "main", 0]]))).await.unwrap();
        branch.append(batch(KEYED, json!([[2, "work", 0]]))).await.unwrap();
        table.publish("work").await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, "main", 0], [2, "work", 0]]));
    });
}
