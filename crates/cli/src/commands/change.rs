//! The verbs that change rows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use indicatif::HumanBytes;
use rowsmith::{
    Error, ErrorKind, Field, Literal, Outcome, Overwrite, PartitionSpec, ROW_ID, Result, TypeKind,
};

use super::define::column_lines;
use super::{Context, counted};
use crate::args::{Delete, TextOptions, Truncate, Update, Write};
use crate::input::{Input, Purpose};

pub(super) async fn write(context: &Context, args: Write) -> Result<()> {
    let purpose = match context.session.open(&args.named.table).await {
        Ok(_) if !args.types.is_empty() => {
            return Err(Error::invalid("--type is for a new table, and this one exists"));
        }
        Ok(table) => {
            let schema = table.schema().await?;
            let kinds = (!schema.primary_keys.is_empty())
                .then(|| Field::new(rowsmith::VALUE_KIND, TypeKind::STRING));
            Purpose::Append(schema.fields.into_iter().chain(kinds).collect())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Purpose::Create(args.types),
        Err(error) => return Err(error),
    };
    let input = open(context, args.files, args.text, purpose).await?;
    let load =
        context.session.write(&args.named.table, input.rows()).columns(input.columns().to_vec());
    let mut load = context.options.iter().fold(
        load.partition_by(&args.partition_by).primary_key(&args.primary_key),
        |load, (key, value)| load.option(key, value),
    );
    if args.overwrite {
        load = load
            .overwrite(partitions(args.partition).map_or(Overwrite::Auto, Overwrite::Partitions));
    }
    let outcome = load.await.map_err(|error| input.locate(error))?;
    let mut words = summary("Wrote", &outcome);
    let mut json = serde_json::to_value(&outcome).map_err(Error::internal)?;
    if outcome.created {
        let mut columns = input.columns().to_vec();
        columns.retain(|column| column.name != rowsmith::VALUE_KIND);
        words = format!(
            "Created {}:\n{}\n{words}",
            args.named.table,
            column_lines(&columns, &args.partition_by, &args.primary_key)
        );
        let described = columns
            .iter()
            .map(|c| serde_json::json!({"name": c.name, "type": c.data_type.to_string()}));
        json["columns"] = described.collect();
    }
    context.report(&words, &json)
}

pub(super) async fn update(context: &Context, args: Update) -> Result<()> {
    let table = context.open_at(&args.named, &args.captured).await?;
    if !args.set.is_empty() {
        let condition = args.condition.as_deref().map_or(Ok(true.into()), rowsmith::sql)?;
        let outcome = table.update_where(condition, super::merge::assignments(&args.set)?).await?;
        return context.report(&summary("Updated", &outcome), &outcome);
    }
    let columns = [vec![Field::row_id()], table.schema().await?.fields].concat();
    let input = open(context, args.from, args.text, Purpose::Update(columns)).await?;
    let outcome = table.update(input.rows()).await.map_err(|error| input.locate(error))?;
    context.report(&summary("Updated", &outcome), &outcome)
}

pub(super) async fn delete(context: &Context, args: Delete) -> Result<()> {
    let (table, mut row_ids) = (context.open_at(&args.named, &args.captured).await?, args.row_ids);
    let schema = table.schema().await?;
    let key = if args.on.is_empty() { schema.primary_keys.clone() } else { args.on };
    if !args.from.is_empty() && !key.is_empty() && row_ids.is_empty() {
        let columns =
            key.iter().map(|name| schema.column(name.trim()).cloned()).collect::<Result<_>>()?;
        let input = open(context, args.from, args.text, Purpose::DeleteKeys(columns)).await?;
        let outcome = table.delete_keys(input.rows()).await.map_err(|error| input.locate(error))?;
        return context.report(&summary("Deleted", &outcome), &outcome);
    }
    if !args.from.is_empty() {
        let input = open(context, args.from, args.text, Purpose::Delete).await?;
        let listed = input.rows().into_batches().await.and_then(|batches| listed_ids(&batches));
        row_ids.extend(listed.map_err(|error| input.locate(error))?);
    }
    let outcome = match &args.condition {
        Some(condition) => table.delete_where(rowsmith::sql(condition)?).await?,
        None => table.delete(row_ids).await?,
    };
    context.report(&summary("Deleted", &outcome), &outcome)
}

pub(super) async fn truncate(context: &Context, args: Truncate) -> Result<()> {
    let table = context.open(&args.named).await?;
    let outcome = match partitions(args.partition) {
        Some(partitions) => table.truncate_partitions(partitions).await?,
        None => table.truncate().await?,
    };
    let snapshot = outcome.snapshot.map(|id| format!(" in snapshot {id}")).unwrap_or_default();
    context.report(&format!("Truncated {}{snapshot}.", args.named.table), &outcome)
}

pub(super) async fn open(
    context: &Context,
    files: Vec<PathBuf>,
    text: TextOptions,
    purpose: Purpose,
) -> Result<Input> {
    context.watch.abandonable(move || Input::open(files, &text, purpose)).await
}

/// The partitions that have one of the given values in each given column.
fn partitions(values: Vec<(String, String)>) -> Option<Vec<PartitionSpec>> {
    let mut by_column = BTreeMap::<String, Vec<Literal>>::new();
    values
        .into_iter()
        .for_each(|(column, value)| by_column.entry(column).or_default().push(value.into()));
    let extend = |specs: Vec<PartitionSpec>, (column, values): (&String, &Vec<Literal>)| {
        let with = |spec: &PartitionSpec, value: &Literal| {
            spec.clone().into_iter().chain([(column.clone(), value.clone())]).collect()
        };
        specs.iter().flat_map(|spec| values.iter().map(move |value| with(spec, value))).collect()
    };
    (!by_column.is_empty()).then(|| by_column.iter().fold(vec![PartitionSpec::new()], extend))
}

fn listed_ids(batches: &[RecordBatch]) -> Result<Vec<i64>> {
    let mut row_ids = Vec::new();
    for given in batches.iter().map(|batch| batch.column(0)) {
        // By way of text, so that 3.5 is refused where a cast would cut it to 3.
        let texts = cast(given, &DataType::Utf8).map_err(Error::invalid)?;
        let numbers = cast(&texts, &DataType::Int64).map_err(Error::invalid)?;
        for (row, number) in numbers.as_primitive::<Int64Type>().iter().enumerate() {
            let text = if texts.is_null(row) { "" } else { texts.as_string::<i32>().value(row) };
            let id = number.or_else(|| text.strip_suffix(".0")?.parse().ok());
            row_ids.push(id.ok_or_else(|| {
                Error::invalid(format!("{text:?} is not a row id"))
                    .at_cell(ROW_ID, row_ids.len() as u64)
            })?);
        }
    }
    Ok(row_ids)
}

pub(super) fn summary(verb: &str, outcome: &Outcome) -> String {
    format!("{verb} {}: {}.", counted(outcome.rows, "row"), costs(outcome))
}

/// The bytes, the snapshot and the executor.
pub(super) fn costs(outcome: &Outcome) -> String {
    let mut facts = vec![format!("{} written", HumanBytes(outcome.bytes_written))];
    facts
        .push(outcome.snapshot.map_or("no new snapshot".to_owned(), |id| format!("snapshot {id}")));
    facts.extend(outcome.executor.as_ref().map(|executor| match executor.name.as_str() {
        "native" => "native executor".to_owned(),
        name => format!("{name} executor ({})", executor.reason),
    }));
    facts.extend(
        outcome.awaits_compaction.then(|| "not visible until the table is compacted".to_owned()),
    );
    facts.join(", ")
}
