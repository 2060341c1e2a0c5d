//! What a release has stored opens in every later one. `tests/fixtures/write.py` adds a version.

use rowsmith::{Assignments, Backfill, CommitMessage, Plan};
use rowsmith_fuzz::Fixture;
use rowsmith_testkit::{assert_clean, block_on, read};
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
