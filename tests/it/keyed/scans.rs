//! Seeded tables of many overlapping runs give the model's rows under any condition, whether their
//! runs are streamed, held in memory or sorted on disk.

use std::sync::Arc;

use fastrand::Rng;
use rowsmith::adapters::{NativeExecutor, ObjectStorage};
use rowsmith::{Rowsmith, Table, TableDefinition};
use rowsmith_testkit::keyed_model::{COLUMNS, Engine, KeyedModel, Row};
use rowsmith_testkit::{batch, block_on, columns, read};
use serde_json::{Value, json};

const KEYS: i64 = 900;
const COMMITS: usize = 7;

struct Case {
    table: Table,
    model: KeyedModel,
    engine: Engine,
    random: Rng,
}

impl Case {
    /// `p` is the first column of the key here, and no partition.
    async fn new(seed: u64, engine: Engine, options: &[(&str, &str)]) -> Self {
        let session = Rowsmith::new()
            .with_storage(Arc::new(ObjectStorage::memory()))
            .with_native_executor(Arc::new(NativeExecutor::with_cores(3)));
        let mut definition = TableDefinition::new(columns(COLUMNS))
            .primary_key(["p", "k"])
            .option("parquet.page.row.count.limit", "32");
        for (key, value) in options.iter().chain(&engine.options()) {
            definition = definition.option(*key, *value);
        }
        let table = session.create("/db.db/t", definition).await.unwrap();
        Self { table, model: KeyedModel::new(engine), engine, random: Rng::with_seed(seed) }
    }

    /// Writes every key of a range or some of them, so that runs overlap in full, in part or not.
    async fn commit(&mut self) {
        let first = self.random.i64(0..KEYS);
        let keys = first..KEYS.min(first + self.random.i64(1..KEYS / 2));
        let step = self.random.choice([1, 1, 3, 17]).unwrap();
        let deletes = self.engine.deletes() && self.random.u8(0..4) == 0;
        let mut written: Vec<Value> = Vec::new();
        for number in keys.step_by(step) {
            let mut row = Row { key: (number / 300, number % 300), ..Row::default() };
            if deletes {
                row.s = self.model.get(row.key).and_then(|old| old.s);
                row.s.take_if(|_| !self.engine.replaces_rows());
                self.model.retract(&row);
            } else {
                row.n = self.random.bool().then(|| self.random.i64(0..5) + number / 30);
                row.v = self.random.bool().then(|| self.random.lowercase().to_string());
                row.s = Some(self.random.i64(0..4));
                if !self.model.can_write(&row) {
                    continue;
                }
                self.model.write(row.clone());
            }
            let kind = if deletes { "-D" } else { "+I" };
            written.push(row.cells().into_iter().chain([json!(kind)]).collect());
        }
        let rows = batch(&format!("{COLUMNS}, _VALUE_KIND STRING"), written.into());
        self.table.append(rows).await.unwrap();
    }

    async fn check(&self, table: &Table, condition: &str, holds: impl Fn(&Row) -> bool) {
        let mut found = read(table.scan().filter_sql(condition).unwrap()).await;
        found.as_array_mut().unwrap().sort_by_key(|row| (row[0].as_i64(), row[1].as_i64()));
        let rows = self.model.rows();
        let expected = Value::from_iter(rows.iter().filter(|row| holds(row)).map(Row::cells));
        assert!(found == expected, "{:?} where {condition}:\n{found}\n{expected}", self.engine);
    }

    async fn check_conditions(&mut self, table: &Table) {
        let p = self.random.i64(0..3);
        let k = self.random.i64(0..300);
        let n = self.random.i64(0..30);
        let some = Vec::from_iter((0..40).map(|_| self.random.i64(0..300)));
        let list = Vec::from_iter(some.iter().map(i64::to_string)).join(", ");
        self.check(table, "true", |_| true).await;
        self.check(table, &format!("p = {p} AND k = {k}"), |row| row.key == (p, k)).await;
        let listed = format!("p IN (0, 2) AND k IN ({list}) AND v IS NULL");
        let is_listed = |row: &Row| row.key.0 != 1 && some.contains(&row.key.1) && row.v.is_none();
        self.check(table, &listed, is_listed).await;
        let range = format!("p = {p} AND k > {k}");
        self.check(table, &range, |row| row.key.0 == p && row.key.1 > k).await;
        self.check(table, &format!("n = {n}"), |row| row.n == Some(n)).await;
        let either = format!("k = {k} OR n = {n}");
        self.check(table, &either, |row| row.key.1 == k || row.n == Some(n)).await;
    }
}

fn check(seed: u64, engine: Engine, options: &[(&str, &str)]) {
    block_on(async {
        let mut case = Case::new(seed, engine, options).await;
        for _ in 0..COMMITS {
            case.commit().await;
        }
        let table = case.table.clone();
        case.check_conditions(&table).await;
        let fallback = table.with_option("rowsmith.executor", "fallback");
        case.check_conditions(&fallback.with_option("rowsmith.memory-limit", "64 kb")).await;
    });
}

#[test]
fn overlapping_runs_give_the_models_rows() {
    let engines = [
        Engine::Deduplicate,
        Engine::Sequenced,
        Engine::PartialUpdate,
        Engine::SequenceGroup,
        Engine::Aggregation,
    ];
    for (seed, engine) in (0..).zip(engines) {
        let buckets = if seed % 2 == 0 { "3" } else { "1" };
        let options = [("bucket", buckets), ("write-only", "true"), ("target-file-row-num", "150")];
        check(seed, engine, &options);
    }
}

#[test]
fn levels_that_lookups_have_filled_give_the_models_rows() {
    check(5, Engine::Deduplicate, &[("bucket", "1"), ("deletion-vectors.enabled", "true")]);
    check(6, Engine::Aggregation, &[("bucket", "1"), ("force-lookup", "true")]);
    check(7, Engine::FirstRow, &[("bucket", "2")]);
}

#[test]
fn large_runs_are_streamed_beside_small_ones_in_the_order_of_their_keys() {
    const SPEC: &str = "k BIGINT, n INT, v STRING";
    const ROWS: i64 = 4000;
    block_on(async {
        let session = Rowsmith::new()
            .with_storage(Arc::new(ObjectStorage::memory()))
            .with_native_executor(Arc::new(NativeExecutor::with_cores(3)));
        let definition = TableDefinition::new(columns(SPEC))
            .primary_key(["k"])
            .option("bucket", "1")
            .option("write-only", "true")
            .option("file.compression", "none")
            .option("parquet.enable.dictionary", "false")
            .option("parquet.block.size", "300 kb");
        let table = session.create("/db.db/t", definition).await.unwrap();
        let text = |key: i64, step: usize| format!("{key:0>1800} from every {step}");
        let steps = [1, 2, 3, 500, 11];
        for step in steps {
            let rows = (0..ROWS).step_by(step).map(|key| json!([key, step, text(key, step)]));
            table.append(batch(SPEC, rows.collect())).await.unwrap();
        }
        let latest = |key: i64| {
            let step = steps.into_iter().rfind(|step| key % *step as i64 == 0).unwrap();
            json!([key, step, text(key, step)])
        };
        let expected = Value::from_iter((0..ROWS).map(latest));
        for limit in ["256 mb", "64 mb", "8 mb"] {
            let found = read(table.with_option("rowsmith.memory-limit", limit).scan()).await;
            assert!(found == expected, "within {limit}");
        }
    });
}
