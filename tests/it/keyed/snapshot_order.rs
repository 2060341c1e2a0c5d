//! Writing tables with `sequence.snapshot-ordering`.

use rowsmith::{Compaction, ErrorKind, Overwrite, Rescale, Table, TableDefinition};
use rowsmith_testkit::{Sandbox, batch, columns, on_both_executors, on_executor, refused};
use serde_json::json;

use crate::support::surgery::{Patient, live_files};
use crate::support::{KEYED, commit, keyed_table, sorted, stage_rows};

const ORDERED: [(&str, &str); 2] = [("sequence.snapshot-ordering", "true"), ("write-only", "true")];

async fn ordered_table(sandbox: &Sandbox, bucket: &str) -> Table {
    keyed_table(sandbox, KEYED, &[&ORDERED[..], &[("bucket", bucket)]].concat()).await
}

/// Key 1 has the last of many sequence numbers.
fn many_rows(text: &str) -> serde_json::Value {
    (1..30).rev().map(|key| json!([key, text, 0])).collect()
}

#[test]
fn the_later_commit_wins_without_writing_its_rows_again() {
    on_both_executors(async |sandbox| {
        let table = ordered_table(sandbox, "1").await;
        let last = stage_rows(table.write_builder(), json!([[1, "last", 0]])).await;
        table.append(batch(KEYED, many_rows("first"))).await.unwrap();
        table.append(batch(KEYED, many_rows("second"))).await.unwrap();
        table.compact(Compaction::new()).await.unwrap();
        commit(&table, &last).await.unwrap();

        let files = live_files(&table).await;
        assert_eq!(files[1].name, last[0].new_files[0].name);
        let stamps =
            Vec::from_iter(files.iter().map(|file| (file.min_sequence, file.max_sequence)));
        assert_eq!(stamps, [(2, 2), (4, 4)]);
        for _ in 0..2 {
            assert_eq!(sorted(&table).await[0], json!([1, "last", 0]));
            table.compact(Compaction::new()).await.unwrap();
        }
    });
}

#[test]
fn two_writes_in_one_commit_keep_their_order() {
    on_executor("native", async |sandbox| {
        let table = ordered_table(sandbox, "1").await;
        let first = stage_rows(table.write_builder(), json!([[1, "first", 0]])).await;
        table.append(batch(KEYED, json!([[2, "other", 0]]))).await.unwrap();
        let second = stage_rows(table.write_builder(), json!([[1, "second", 0]])).await;
        commit(&table, &[first, second].concat()).await.unwrap();
        assert_eq!(live_files(&table).await.len(), 2);
        assert_eq!(sorted(&table).await[0], json!([1, "second", 0]));
    });
}

#[test]
fn replayed_and_rescaled_rows_give_way_to_later_ones() {
    on_executor("native", async |sandbox| {
        let table = ordered_table(sandbox, "-2").await;
        commit(&table, &stage_rows(table.write_builder(), many_rows("old")).await).await.unwrap();
        table.compact(Compaction::new()).await.unwrap();
        table.append(batch(KEYED, json!([[1, "after the replay", 0]]))).await.unwrap();
        table.rescale(Rescale::new().buckets(2)).await.unwrap();
        table.append(batch(KEYED, json!([[29, "after the rescale", 0]]))).await.unwrap();
        let rows = sorted(&table).await;
        assert_eq!([&rows[0][1], &rows[28][1]], ["after the replay", "after the rescale"]);
    });
}

#[test]
fn it_is_refused_where_it_cannot_hold() {
    on_executor("native", async |sandbox| {
        let plain = || TableDefinition::new(columns(KEYED)).option(ORDERED[0].0, "true");
        let keyed = || plain().primary_key(["k"]);
        for (definition, words) in [
            (plain(), "needs a primary key"),
            (keyed(), "needs `write-only`"),
            (keyed().option("write-only", "true").option("sequence.field", "n"), "takes no"),
        ] {
            let created = sandbox.session.create(&sandbox.path("t"), definition).await;
            refused(created, ErrorKind::InvalidInput, words);
        }

        let table = ordered_table(sandbox, "1").await;
        let row = |text: &str| batch(KEYED, json!([[1, text, 0]]));
        table.append(row("old")).await.unwrap();
        let renumber = |entries: &mut Vec<rowsmith_domain::manifest::ManifestEntry>| {
            (entries[0].file.min_sequence, entries[0].file.max_sequence) = (50, 50);
        };
        Patient::of(&table).edit_entries(renumber).await;
        refused(table.append(row("new")).await, ErrorKind::Corrupt, "the number 50");
        table.overwrite(row("old"), Overwrite::Table).await.unwrap();
        table.append(row("new")).await.unwrap();
        assert_eq!(sorted(&table).await, json!([[1, "new", 0]]));
    });
}
