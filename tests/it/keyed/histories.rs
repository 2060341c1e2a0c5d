//! Seeded properties: any history of changes by key gives the model's rows, on both executors.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use rowsmith::adapters::{NativeExecutor, ObjectStorage};
use rowsmith::{Assignments, Compaction, ErrorKind, Outcome, Rowsmith, Table, TableDefinition};
use rowsmith_testkit::generate::seeded;
use rowsmith_testkit::keyed_model::{COLUMNS, Engine, KeyedModel, Row};
use rowsmith_testkit::{assert_clean, batch, block_on, columns, read, refused};
use serde_json::{Value, json};

type TableOptions = Vec<(&'static str, &'static str)>;

#[derive(Debug, Clone)]
enum Step {
    /// Rows, each with whether it is a retraction.
    Write(Vec<(Row, bool)>),
    Upsert(Vec<Row>),
    /// An upsert whose source lacks `v`.
    UpsertNumbers(Vec<Row>),
    /// Adds 1 to `n`, and `,c` to `v`, or makes a null `v` that.
    Update(Condition),
    Delete(Condition),
    DeleteKeys(Vec<Row>),
    /// Deletes the matched rows that meet the first condition, adds the source's `n` to the other
    /// matched rows, inserts the new keys, and deletes the unmatched rows that meet the second.
    Merge(Vec<Row>, Condition, Condition),
    Compact,
}

#[derive(Debug, Clone, Copy)]
enum Condition {
    NumberBelow(i64),
    NumberAbove(i64),
    TextIs(&'static str),
    TextIsNull,
    KeyIs(i64),
}

impl Condition {
    /// With `table` in front of the column's name.
    fn sql(self, table: &str) -> String {
        match self {
            Self::NumberBelow(bound) => format!("{table}n < {bound}"),
            Self::NumberAbove(bound) => format!("{table}n > {bound}"),
            Self::TextIs(text) => format!("{table}v = '{text}'"),
            Self::TextIsNull => format!("{table}v IS NULL"),
            Self::KeyIs(key) => format!("{table}k = {key}"),
        }
    }

    fn holds(self, row: &Row) -> bool {
        match self {
            Self::NumberBelow(bound) => row.n.is_some_and(|n| n < bound),
            Self::NumberAbove(bound) => row.n.is_some_and(|n| n > bound),
            Self::TextIs(text) => row.v.as_deref() == Some(text),
            Self::TextIsNull => row.v.is_none(),
            Self::KeyIs(key) => row.key.1 == key,
        }
    }
}

/// Few keys and few values, so that most rows meet an earlier version and most conditions match.
fn row() -> impl Strategy<Value = Row> {
    let values = (weighted(0.8, 0..6_i64), weighted(0.7, "[ab]"), weighted(0.9, 0..4_i64));
    ((0..2_i64, 0..4_i64), values).prop_map(|(key, (n, v, s))| Row { key, n, v, s })
}

fn condition() -> impl Strategy<Value = Condition> {
    prop_oneof![
        (1..7_i64).prop_map(Condition::NumberBelow),
        (1..7_i64).prop_map(Condition::NumberAbove),
        select(&["a", "b"]).prop_map(Condition::TextIs),
        Just(Condition::TextIsNull),
        (0..4_i64).prop_map(Condition::KeyIs),
    ]
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let rows = || vec(row(), 1..7);
    let step = prop_oneof![
        4 => vec((row(), prop::bool::weighted(0.25)), 1..9).prop_map(Step::Write),
        2 => rows().prop_map(Step::Upsert),
        2 => rows().prop_map(Step::UpsertNumbers),
        2 => condition().prop_map(Step::Update),
        2 => condition().prop_map(Step::Delete),
        1 => rows().prop_map(Step::DeleteKeys),
        3 => (rows(), condition(), condition()).prop_map(|(rows, a, b)| Step::Merge(rows, a, b)),
        1 => Just(Step::Compact),
    ];
    (vec(row(), 6..12), vec(step, 3..9))
        .prop_map(|(first, rest)| [vec![Step::Upsert(first)], rest].concat())
}

fn formats() -> impl Strategy<Value = (&'static str, &'static str)> {
    select(&["parquet", "parquet", "orc", "avro"]).prop_map(|format| ("file.format", format))
}

fn layouts() -> impl Strategy<Value = TableOptions> {
    let buckets = select(vec![
        vec![("bucket", "1")],
        vec![("bucket", "3")],
        vec![("bucket", "-1"), ("dynamic-bucket.target-row-num", "2")],
        vec![("bucket", "-2"), ("postpone.default-bucket-num", "2")],
    ]);
    let extras = select(vec![
        vec![],
        vec![("changelog-producer", "input")],
        vec![("deletion-vectors.enabled", "true")],
        vec![("target-file-row-num", "2")],
    ]);
    (buckets, extras, formats())
        .prop_map(|(buckets, extras, format)| [buckets, extras, vec![format]].concat())
}

fn source(rows: &[Row]) -> RecordBatch {
    batch(COLUMNS, rows.iter().map(Row::cells).collect())
}

fn last_of_each_key(rows: &[Row]) -> Vec<Row> {
    BTreeMap::from_iter(rows.iter().map(|row| (row.key, row.clone()))).into_values().collect()
}

/// A table and its model, which take the same steps as far as the engine allows them.
struct Twins {
    table: Table,
    model: KeyedModel,
    engine: Engine,
}

impl Twins {
    async fn create(definition: TableDefinition, options: &TableOptions, engine: Engine) -> Self {
        let session = Rowsmith::new()
            .with_storage(Arc::new(ObjectStorage::memory()))
            .with_native_executor(Arc::new(NativeExecutor::with_cores(3)));
        let mut definition = definition.partition_by(["p"]);
        for (key, value) in options.iter().chain(&engine.options()) {
            definition = definition.option(*key, *value);
        }
        let table = session.create("/db.db/t", definition).await.unwrap();
        Self { table, model: KeyedModel::new(engine), engine }
    }

    async fn run(mut self, executor: &str, steps: &[Step]) {
        self.table = self.table.with_option("rowsmith.executor", executor);
        for step in steps {
            Box::pin(self.take(step)).await;
            let context = format!("{:?} on {executor}, after {step:?}", self.engine);
            self.assert_rows("true", self.model.rows(), &context).await;
        }
        for filter in [Condition::NumberBelow(3), Condition::TextIs("a"), Condition::KeyIs(1)] {
            self.assert_rows(&filter.sql(""), self.matching(filter), executor).await;
        }
        assert_clean(&self.table).await;
    }

    async fn assert_rows(&self, filter: &str, expected: Vec<Row>, context: &str) {
        let mut found = read(self.table.scan().filter_sql(filter).unwrap()).await;
        found.as_array_mut().unwrap().sort_by_key(|row| (row[0].as_i64(), row[1].as_i64()));
        let expected = Value::from_iter(expected.iter().map(Row::cells));
        assert_eq!(found.to_string(), expected.to_string(), "where {filter}, {context}");
    }

    fn matching(&self, condition: Condition) -> Vec<Row> {
        self.model.rows().into_iter().filter(|row| condition.holds(row)).collect()
    }

    fn writable(&self, rows: &[Row]) -> Vec<Row> {
        rows.iter().filter(|row| self.model.can_write(row)).cloned().collect()
    }

    async fn take(&mut self, step: &Step) {
        match step {
            Step::Write(rows) => self.write(rows).await,
            Step::Upsert(rows) => self.upsert(rows, true).await,
            Step::UpsertNumbers(rows) => self.upsert(rows, false).await,
            Step::Update(condition) => self.update(*condition).await,
            Step::Delete(condition) if self.engine.deletes() => self.delete(*condition).await,
            Step::DeleteKeys(rows) if self.engine.deletes() => self.delete_keys(rows).await,
            Step::Merge(rows, matched, unmatched) => self.merge(rows, *matched, *unmatched).await,
            Step::Compact => drop(self.table.compact(Compaction::new()).await.unwrap()),
            Step::Delete(_) | Step::DeleteKeys(_) => {}
        }
    }

    async fn write(&mut self, rows: &[(Row, bool)]) {
        let mut written: Vec<Value> = Vec::new();
        let mut give = |row: &Row, kind: &str| {
            written.push(row.cells().into_iter().chain([json!(kind)]).collect());
        };
        // An engine that merges columns takes a delete as the start of the key's next row, so the
        // result is certain only for a delete that has no values and is the last of its commit.
        let mut last_deletes = Vec::new();
        for (row, is_retraction) in rows {
            if *is_retraction && self.engine.replaces_rows() {
                self.model.retract(row);
                give(row, "-D");
            } else if *is_retraction && self.engine.deletes() {
                last_deletes.push(Row { key: row.key, ..Row::default() });
            } else if *is_retraction && self.can_subtract(row) {
                self.model.retract(row);
                give(row, "-U");
            } else if self.model.can_write(row) {
                self.model.write(row.clone());
                give(row, "+I");
            }
        }
        for row in &last_deletes {
            self.model.retract(row);
            give(row, "-D");
        }
        let rows = batch(&format!("{COLUMNS}, _VALUE_KIND STRING"), written.into());
        self.table.append(rows).await.unwrap();
    }

    fn can_subtract(&self, row: &Row) -> bool {
        self.engine == Engine::Subtraction && self.model.get(row.key).is_some()
    }

    async fn upsert(&mut self, rows: &[Row], has_text: bool) {
        let mut rows = self.writable(rows);
        let mut given = source(&rows);
        if !has_text {
            given.remove_column(3);
        }
        if self.engine == Engine::FirstRow {
            // It refuses an upsert that would change a row.
            self.table.append(given).await.unwrap();
        } else {
            self.table.upsert(given, ["p", "k"]).await.unwrap();
        }

        if self.engine.replaces_rows() {
            rows = last_of_each_key(&rows);
        }
        for mut row in rows {
            if !has_text {
                let kept = self.model.get(row.key).and_then(|old| old.v.clone());
                row.v = if self.engine.replaces_rows() { kept } else { None };
            }
            self.model.write(row);
        }
    }

    async fn update(&mut self, condition: Condition) {
        let values = Assignments::new().set_sql("n = n + 1, v = COALESCE(v || ',c', 'c')").unwrap();
        let outcome = self.table.update_where(rowsmith::sql(&condition.sql("")).unwrap(), values);
        let outcome = outcome.await;
        let updated = |old: Row| Row {
            n: old.n.map(|n| n + 1),
            v: Some(old.v.map_or("c".to_owned(), |v| format!("{v},c"))),
            ..old
        };
        self.set_all(self.matching(condition).into_iter().map(updated).collect(), outcome);
    }

    /// Gives the model the `updated` rows and returns true, unless the engine cannot bring one of
    /// them about. The table's `outcome` must say the same.
    fn set_all(&mut self, updated: Vec<Row>, outcome: rowsmith::Result<Outcome>) -> bool {
        if updated.iter().any(|new| !self.engine.can_set(self.model.get(new.key).unwrap(), new)) {
            refused(outcome, ErrorKind::InvalidInput, "`, the row with p = ");
            return false;
        }
        assert_eq!(outcome.unwrap().changes.updated, updated.len() as u64);
        updated.into_iter().for_each(|row| self.model.set(row));
        true
    }

    async fn delete(&mut self, condition: Condition) {
        let doomed = self.matching(condition);
        let outcome = self.table.delete_where(rowsmith::sql(&condition.sql("")).unwrap()).await;
        assert_eq!(outcome.unwrap().changes.deleted, doomed.len() as u64, "{condition:?}");
        doomed.iter().for_each(|row| self.model.retract(row));
    }

    async fn delete_keys(&mut self, rows: &[Row]) {
        self.table.delete_keys(source(rows).project(&[0, 1]).unwrap()).await.unwrap();
        for row in rows {
            if let Some(old) = self.model.get(row.key).cloned() {
                self.model.retract(&old);
            }
        }
    }

    async fn merge(&mut self, rows: &[Row], matched: Condition, unmatched: Condition) {
        let rows = last_of_each_key(&self.writable(rows));
        let mut statement = "MERGE INTO t USING u ON t.p = u.p AND t.k = u.k".to_owned();
        if self.engine.deletes() {
            statement += &format!(" WHEN MATCHED AND {} THEN DELETE", matched.sql("t."));
        }
        // No clause that changes a row could ever succeed under `first-row`.
        let updates = self.engine != Engine::FirstRow;
        if updates {
            statement += " WHEN MATCHED THEN UPDATE SET n = t.n + u.n";
        }
        statement += " WHEN NOT MATCHED THEN INSERT *";
        if self.engine.deletes() {
            let condition = unmatched.sql("t.");
            statement += &format!(" WHEN NOT MATCHED BY SOURCE AND {condition} THEN DELETE");
        }
        let outcome =
            self.table.merge(source(&rows), rowsmith::merge_sql(&statement).unwrap()).await;

        let mut updated = Vec::new();
        let mut deleted = Vec::new();
        let mut inserted = Vec::new();
        for row in &rows {
            match self.model.get(row.key).cloned() {
                None => inserted.push(row.clone()),
                Some(old) if self.engine.deletes() && matched.holds(&old) => deleted.push(old),
                Some(old) if updates => {
                    updated.push(Row { n: old.n.zip(row.n).map(|(a, b)| a + b), ..old });
                }
                Some(_) => {}
            }
        }
        for old in self.matching(unmatched) {
            if self.engine.deletes() && rows.iter().all(|row| row.key != old.key) {
                deleted.push(old);
            }
        }
        if self.set_all(updated, outcome) {
            deleted.iter().for_each(|row| self.model.retract(row));
            inserted.into_iter().for_each(|row| self.model.write(row));
        }
    }
}

fn check_engine(engine: Engine, options: &TableOptions, steps: &[Step]) {
    for executor in ["native", "fallback"] {
        let definition = TableDefinition::new(columns(COLUMNS)).primary_key(["p", "k"]);
        block_on(async {
            Twins::create(definition, options, engine).await.run(executor, steps).await;
        });
    }
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn deduplicate_gives_the_models_rows(options in layouts(), steps in steps()) {
        check_engine(Engine::Deduplicate, &options, &steps);
    }

    #[test]
    fn a_sequence_field_gives_the_models_rows(options in layouts(), steps in steps()) {
        check_engine(Engine::Sequenced, &options, &steps);
    }

    #[test]
    fn first_row_gives_the_models_rows(mut options in layouts(), steps in steps()) {
        // Paimon allows neither with this engine.
        options.retain(|(key, _)| !["changelog-producer", "deletion-vectors.enabled"].contains(key));
        check_engine(Engine::FirstRow, &options, &steps);
    }

    #[test]
    fn partial_update_gives_the_models_rows(options in layouts(), steps in steps()) {
        check_engine(Engine::PartialUpdate, &options, &steps);
    }

    #[test]
    fn a_sequence_group_gives_the_models_rows(options in layouts(), steps in steps()) {
        check_engine(Engine::SequenceGroup, &options, &steps);
    }

    #[test]
    fn aggregation_gives_the_models_rows(options in layouts(), steps in steps()) {
        check_engine(Engine::Aggregation, &options, &steps);
    }

    #[test]
    fn subtracted_retractions_give_the_models_rows(options in layouts(), steps in steps()) {
        check_engine(Engine::Subtraction, &options, &steps);
    }

    #[test]
    fn an_append_table_gives_the_rows_of_deduplicate(
        format in formats(),
        vectors in select(&["false", "true"]),
        buckets in select(vec![vec![], vec![("bucket", "2"), ("bucket-key", "k")]]),
        executor in select(&["native", "fallback"]),
        mut steps in steps(),
    ) {
        steps.retain(|step| !matches!(step, Step::Write(_)));
        let mut options = buckets;
        options.extend([format, ("deletion-vectors.enabled", vectors), ("compaction.min.file-num", "2")]);
        block_on(async {
            let definition = TableDefinition::new(columns(COLUMNS));
            Twins::create(definition, &options, Engine::Deduplicate).await.run(executor, &steps).await;
        });
    }

    #[test]
    fn a_table_with_row_ids_gives_the_rows_of_deduplicate(
        format in formats(),
        strategy in select(&["rewrite", "reinsert"]),
        mut steps in steps(),
    ) {
        steps.retain(|step| !matches!(step, Step::Write(_) | Step::DeleteKeys(_)));
        let options = vec![format, ("compaction.min.file-num", "2")];
        for executor in ["native", "fallback"] {
            block_on(async {
                let definition = TableDefinition::new(columns(COLUMNS)).with_row_changes();
                let mut twins = Twins::create(definition, &options, Engine::Deduplicate).await;
                twins.table = twins.table.with_option("rowsmith.update-strategy", strategy);
                twins.run(executor, &steps).await;
            });
        }
    }
}
