//! What a release has stored opens in every later one. `tests/fixtures/write.py` adds a version.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use futures::TryStreamExt;
use rowsmith::{Assignments, Backfill, CommitMessage, Plan, Split};
use rowsmith_fuzz::Fixture;
use rowsmith_testkit::{assert_clean, block_on, read, to_json};
use serde_json::json;

const VERSIONS: [&str; 1] = ["1"];

#[test]
fn stored_tables_plans_messages_and_jobs_still_work() {
    for fixture in VERSIONS.map(Fixture::of_version) {
        block_on(async {
            let table = Fixture::open(&fixture.storage().await).await.unwrap();
            let some = || table.scan().filter_sql("id IN (1, 3, 39)").unwrap();
            let stored = json!([[3, "pet 3", "03", 3], [39, "pet 39", "27", null]]);
            assert_eq!(read(some()).await, stored);

            let message = CommitMessage::from_json(&fixture.message).unwrap();
            table.write_builder().committer().commit(&[message]).await.unwrap();
            let job = Backfill::new(Assignments::new().set_sql("n = -id").unwrap()).job("copy");
            assert_eq!(table.backfill(job).await.unwrap().rows, 20);
            assert_eq!(read(some()).await, json!([[3, "dog", "03", 3], [39, "pet 39", "27", -39]]));

            let plan = Plan::from_json(&fixture.plan).unwrap();
            assert_eq!(read(some().with_plan(plan).unwrap()).await, stored);
            assert_clean(&table).await;
        });
    }
}

#[test]
fn a_stored_split_and_change_of_an_append_table_still_work() {
    let fixture = Fixture::of_version("2");
    block_on(async {
        let table = Fixture::open(&fixture.storage().await).await.unwrap();
        let message = CommitMessage::from_json(&fixture.message).unwrap();
        table.write_builder().committer().commit(&[message]).await.unwrap();
        assert_eq!(read(table.scan()).await, json!([[1, "cat"], [3, "dog"]]));

        let planned = table.scan().with_plan(Plan::from_json(&fixture.plan).unwrap()).unwrap();
        assert_eq!(read(planned).await, json!([[1, "cat"], [3, "dgo"]]));
        let split = Split::from_json(include_str!("../../fixtures/2/split.json")).unwrap();
        let batches = table.read_splits(&[split]).await.unwrap().try_collect::<Vec<_>>().await;
        assert_eq!(to_json(&batches.unwrap()), json!([[3, "dgo"]]));
        assert_clean(&table).await;
    });
}

#[test]
fn stored_values_of_a_job_are_used_where_their_inputs_are_unchanged() {
    let fixture = Fixture::of_version("3");
    block_on(async {
        let table = Fixture::open(&fixture.storage().await).await.unwrap();
        let message = CommitMessage::from_json(&fixture.message).unwrap();
        table.write_builder().committer().commit(&[message]).await.unwrap();

        // The stored run copied the labels of the first four rows.
        let anew = |rows: RecordBatch| {
            let names: ArrayRef = Arc::new(StringArray::from(vec!["new"; rows.num_rows()]));
            std::future::ready(Ok(vec![names]))
        };
        let values = Assignments::new().compute(["name"], ["id", "label"], anew);
        table.backfill(Backfill::new(values).job("copy")).await.unwrap();
        let names = json!([["pet 0"], ["pet 1"], ["pet 2"], ["new"], ["new"], ["new"]]);
        assert_eq!(read(table.scan().columns(["name"])).await, names);
        assert_clean(&table).await;
    });
}
