//! An upsert that is staged bucket by bucket, as Ray's workers do it.

use rowsmith::arrow::compute::concat_batches;
use rowsmith::spread::{Spread, as_one};
use rowsmith::{CommitMessage, Conflict, Staged, Table, UpsertKey};
use rowsmith_testkit::{batch, on_executor};
use serde_json::{Value, json};

use crate::support::{KEYED, commit, conflict, keyed_table, sorted};

const SHARES: usize = 3;
const KEYS: i64 = 12;

fn rows(text: &str) -> Value {
    (0..KEYS).map(|k| json!([k, text, k])).collect()
}

async fn stage_in_shares(table: &Table, rows: Value) -> Vec<CommitMessage> {
    let spread = Spread(table);
    let planned = spread.plan_buckets(Vec::new(), true, SHARES).await.unwrap();
    let router = spread.source_router(Vec::new(), true, planned.counts).await.unwrap();
    let source = batch(KEYED, rows);
    let mut staged = Staged::default();
    for (plan, part) in planned.plans.iter().zip(router.route(&source, SHARES).unwrap()) {
        assert!(!part.is_empty(), "a share got no rows");
        let part = concat_batches(source.schema_ref(), &part).unwrap();
        let builder = spread.share(plan.clone()).unwrap().write_builder();
        staged.absorb(builder.upsert(part, UpsertKey::primary()).await.unwrap());
    }
    as_one(staged, &planned.plans[0]).messages
}

#[test]
fn a_write_to_the_bucket_of_any_share_is_a_conflict() {
    on_executor("auto", async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("bucket", "3")]).await;
        let staged = stage_in_shares(&table, rows("ours")).await;
        for bucket in 0..SHARES {
            let ours = stage_in_shares(&table, rows("later")).await;
            assert_eq!(ours.len(), SHARES);
            commit(&table, &staged[bucket..=bucket]).await.unwrap();
            assert!(matches!(conflict(&table, &ours).await, Conflict::Logical { .. }));
        }
        assert_eq!(sorted(&table).await, rows("ours"));
    });
}

#[test]
fn a_share_with_empty_buckets_keeps_its_partitions_count() {
    on_executor("auto", async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("bucket", "-2")]).await;
        let first = table.with_option("postpone.default-bucket-num", "3");
        first.append(batch(KEYED, json!([[0, "old", 0]]))).await.unwrap();
        let staged = stage_in_shares(&table, rows("new")).await;
        assert_eq!(Vec::from_iter(staged.iter().map(|message| message.total_buckets)), [3; SHARES]);
        commit(&table, &staged).await.unwrap();
        assert_eq!(sorted(&table).await, rows("new"));
    });
}

async fn write_in_shares(table: &Table, rows: Value) {
    let spread = Spread(table);
    let plans = spread.plan_write(false, SHARES).await.unwrap();
    let router = spread.bucket_router(None).await.unwrap();
    let mut staged = Staged::default();
    for (plan, part) in plans.iter().zip(router.route(&batch(KEYED, rows), SHARES).unwrap()) {
        let mut writer =
            spread.share(plan.clone()).unwrap().write_builder().writer().await.unwrap();
        for rows in &part {
            writer.write(rows).await.unwrap();
        }
        staged.absorb(writer.prepare().await.unwrap());
    }
    commit(table, &staged.messages).await.unwrap();
}

#[test]
fn shares_follow_a_count_that_is_not_the_tables() {
    on_executor("auto", async |sandbox| {
        let table = keyed_table(sandbox, KEYED, &[("bucket", "3")]).await;
        table.append(batch(KEYED, json!([[0, "old", 0]]))).await.unwrap();
        table
            .alter([rowsmith::SchemaChange::SetOption("bucket".into(), "5".into())])
            .await
            .unwrap();
        write_in_shares(&table, rows("written")).await;
        assert_eq!(sorted(&table).await, rows("written"));
        commit(&table, &stage_in_shares(&table, rows("upserted")).await).await.unwrap();
        assert_eq!(sorted(&table).await, rows("upserted"));
    });
}

#[test]
fn shares_leave_a_moving_key_in_one_partition() {
    on_executor("auto", async |sandbox| {
        let definition = rowsmith::TableDefinition::new(rowsmith_testkit::columns(KEYED));
        let table = sandbox.create(definition.primary_key(["k"]).partition_by(["v"]), &[]).await;
        write_in_shares(&table, rows("a")).await;
        let through = ["b", "c", "d", "e"].map(|name| rows(name).as_array().unwrap().clone());
        write_in_shares(&table, json!(through.concat())).await;
        assert_eq!(sorted(&table).await, rows("e"));
    });
}
