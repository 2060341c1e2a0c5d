//! Takes the steps of one twin, and compares each result with Java's.

use std::collections::BTreeSet;
use std::path::Path;

use rowsmith::{
    Compaction, Expiry, Field, Literal, Overwrite, PartitionSpec, Result, Rowsmith, SchemaChange,
    SnapshotId, Table,
};
use rowsmith_domain::keyed::{RowKind, kind_column};
use rowsmith_testkit::{Sandbox, batch_of, to_json};
use serde_json::Value;

use super::values;
use crate::interop::java::copy_folder;
use crate::support::written::{Written, latest_id};
use crate::support::zones::in_zone;

/// A copy of a twin's table, and what has been found out about it.
pub(super) struct Twin {
    session: Rowsmith,
    path: String,
    case: Value,
    /// Each result that differs from Java's.
    pub(super) faults: Vec<String>,
}

impl Twin {
    pub(super) fn copy(sandbox: &Sandbox, folder: &Path) -> Self {
        let case: Value =
            serde_json::from_slice(&std::fs::read(folder.join("case.json")).unwrap()).unwrap();
        let path = sandbox.root.join(folder.file_name().unwrap());
        copy_folder(&folder.join("start"), &path);
        Self {
            session: in_zone(&sandbox.session, case["zone"].as_str().unwrap_or("UTC")),
            path: path.to_str().unwrap().to_owned(),
            case,
            faults: Vec::new(),
        }
    }

    /// Takes the steps up to the first that fails, and verifies the table that they leave.
    pub(super) async fn run(&mut self) -> Result<()> {
        let case = self.case.clone();
        let main = self.session.open(&self.path).await?;
        let mut shown = case["rows"].clone();
        self.check_rows("start", &main, &Value::Null, &shown).await?;
        let mut ending = Ok(());
        for (number, step) in case["steps"].as_array().unwrap().iter().enumerate() {
            let place = format!("step {} ({})", number + 1, step["op"]);
            ending = self.take(&place, step, &mut shown).await;
            if ending.is_err() {
                self.check_rows(&format!("after {place}"), &main, &Value::Null, &shown).await?;
                break;
            }
        }
        let findings = main.verify().await?.findings;
        self.faults.extend(findings.iter().map(|finding| format!("verify: {finding:?}")));
        ending
    }

    /// Takes `step`. `shown` holds the rows that a scan of the main branch must give.
    async fn take(&mut self, place: &str, step: &Value, shown: &mut Value) -> Result<()> {
        let branch = step["branch"].as_str().unwrap_or("main");
        let table = self.session.clone().with_branch(branch).open(&self.path).await?;
        let before = latest_id(&table).await;
        let awaits_compaction = Box::pin(apply(&table, step)).await?;
        self.compare(place, "awaiting a compaction", awaits_compaction, false);
        self.check_rows(place, &table, step, &step["rows"]).await?;
        if branch == "main" && step["op"] != "read" {
            shown.clone_from(&step["rows"]);
        }
        if let Some(java) = step.get("changelog") {
            let ours = changelog_after(&table, before).await?;
            self.check_changelog(place, &table, ours, java).await?;
        }
        if let Some(java) = step.get("whole_changelog") {
            let ours = changelog_after(&table, 0).await?;
            self.check_changelog(place, &table, ours, java).await?;
        }
        if let Some(java) = step.get("stored") {
            let java: BTreeSet<String> = serde_json::from_value(java.clone()).unwrap();
            self.compare(place, "files", Written::after(&table, before).await.data_kinds(), java);
        }
        if self.case["iceberg"] == true {
            let name = format!("metadata/v{}.metadata.json", latest_id(&table).await);
            self.compare(place, &name, Path::new(&self.path).join(&name).exists(), true);
        }
        Ok(())
    }

    /// Scans `table` with the tag and filter of `step`.
    async fn check_rows(
        &mut self,
        place: &str,
        table: &Table,
        step: &Value,
        java: &Value,
    ) -> Result<()> {
        let mut columns = table.schema().await?.fields;
        if self.case["row_ids"] == true {
            columns.push(Field::row_id());
        }
        let mut scan = table.scan().columns(columns.iter().map(|column| &column.name));
        if let Some(tag) = step["tag"].as_str() {
            scan = scan.tag(tag);
        }
        if let Some(filter) = step["filter"].as_str() {
            scan = scan.filter_sql(filter)?;
        }
        let ours = to_json(&scan.await?.into_batches().await?).as_array().unwrap().clone();
        let java = values::rows(java, &columns);
        self.compare(place, "rows", self.sorted(ours, &columns), self.sorted(java, &columns));
        Ok(())
    }

    /// Only the order within one key matters.
    async fn check_changelog(
        &mut self,
        place: &str,
        table: &Table,
        ours: Vec<Value>,
        java: &Value,
    ) -> Result<()> {
        let schema = table.schema().await?;
        let by_key = |mut rows: Vec<Value>| {
            rows.sort_by_key(|row| {
                let cells = schema.fields.iter().zip(row.as_array().unwrap());
                let key = cells.filter(|(column, _)| schema.primary_keys.contains(&column.name));
                Vec::from_iter(key.map(|(_, cell)| cell.to_string()))
            });
            Value::from(rows).to_string()
        };
        let java = values::rows_with_kinds(java, &schema.fields);
        self.compare(place, "changelog", by_key(ours), by_key(java));
        Ok(())
    }

    /// `rows` in an order of their own, as are the arrays that Java keeps in none.
    fn sorted(&self, mut rows: Vec<Value>, columns: &[Field]) -> String {
        values::decode_variants(&mut rows, columns);
        for name in self.case["unordered"].as_array().into_iter().flatten() {
            let index = columns.iter().position(|column| *name == column.name).unwrap();
            for items in rows.iter_mut().filter_map(|row| row[index].as_array_mut()) {
                items.sort_by_key(Value::to_string);
            }
        }
        rows.sort_by_key(Value::to_string);
        Value::from(rows).to_string()
    }

    fn compare<T: PartialEq + std::fmt::Debug>(
        &mut self,
        place: &str,
        what: &str,
        ours: T,
        java: T,
    ) {
        if ours != java {
            self.faults.push(format!("{place}: {what}\n  ours {ours:?}\n  Java {java:?}"));
        }
    }
}

/// The changes after a snapshot, each ending with the number of its kind.
async fn changelog_after(table: &Table, snapshot: i64) -> Result<Vec<Value>> {
    let batches = table.scan().after(SnapshotId(snapshot)).await?.into_batches().await?;
    let mut rows = to_json(&batches).as_array().unwrap().clone();
    for row in &mut rows {
        let kind = row.as_array_mut().unwrap().last_mut().unwrap();
        *kind = Value::from(RowKind::named(kind.as_str().unwrap()).unwrap() as i8);
    }
    Ok(rows)
}

/// Does to `table` what `step` says, and tells whether its rows await a compaction.
async fn apply(table: &Table, step: &Value) -> Result<bool> {
    let text = |field: &str| step[field].as_str().unwrap().to_owned();
    match text("op").as_str() {
        "write" => return write(table, step).await,
        "compact" => {
            table.with_option("compaction.min.file-num", "2").compact(Compaction::new()).await?;
        }
        "delete" => {
            table.delete_where(rowsmith::sql(&text("where"))?).await?;
        }
        "expire" => {
            table.expire(Expiry::new().keep_at_most(step["keep"].as_u64().unwrap())).await?;
        }
        "set_option" => {
            table.alter([SchemaChange::SetOption(text("key"), text("value"))]).await?;
        }
        "read" => {}
        other => panic!("there is no step `{other}`"),
    }
    Ok(false)
}

async fn write(table: &Table, step: &Value) -> Result<bool> {
    let schema = table.schema().await?;
    let input = if schema.primary_keys.is_empty() {
        batch_of(&schema.fields, &values::rows(&step["input"], &schema.fields))
    } else {
        let columns = [schema.fields.clone(), vec![kind_column()]].concat();
        batch_of(&columns, &values::rows_with_kinds(&step["input"], &schema.fields))
    };
    let outcome = match step["overwrite"].as_object() {
        Some(partition) => {
            let value = |(name, value): (&String, &Value)| {
                (name.clone(), Literal::Text(value.as_str().unwrap().to_owned()))
            };
            let spec = PartitionSpec::from_iter(partition.iter().map(value));
            table.overwrite(input, Overwrite::Partitions(vec![spec])).await?
        }
        None => table.append(input).await?,
    };
    Ok(outcome.awaits_compaction)
}
