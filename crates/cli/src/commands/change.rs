//! The verbs that change rows.

use std::collections::BTreeMap;

use indicatif::{HumanBytes, HumanCount};
use rowsmith::{Error, Literal, Outcome, Overwrite, PartitionSpec, Result};

use super::define::column_lines;
use super::{Context, counted};
use crate::args::{Delete, Truncate, Update, Write};
use crate::output::printable;

pub(super) async fn write(context: &Context, args: Write) -> Result<()> {
    let load = context.session.write(&args.named.table, args.text.files(args.files, args.types));
    let mut load = context.options.iter().fold(
        load.partition_by(&args.partition_by).primary_key(&args.primary_key),
        |load, (key, value)| load.option(key, value),
    );
    if args.add_columns {
        load = load.add_columns();
    }
    if args.overwrite {
        load = load
            .overwrite(partitions(args.partition).map_or(Overwrite::Auto, Overwrite::Partitions));
    }
    let (outcome, mut columns) = load.with_new_columns().await?;
    let mut words = summary("Wrote", &outcome);
    if outcome.changes.deleted > 0 {
        words = format!("{words} They replace {}.", removed(&outcome));
    }
    let mut json = serde_json::to_value(&outcome).map_err(Error::internal)?;
    if outcome.created {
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
    let files = args.text.files(args.from, Vec::new());
    let outcome = if args.on.is_empty() {
        table.update(files).await?
    } else {
        table.update_by_key(files, args.on.iter().map(|name| name.trim())).await?
    };
    context.report(&summary("Updated", &outcome), &outcome)
}

pub(super) async fn delete(context: &Context, args: Delete) -> Result<()> {
    let (table, mut row_ids) = (context.open_at(&args.named, &args.captured).await?, args.row_ids);
    if !args.from.is_empty() {
        let files = args.text.files(args.from, Vec::new());
        let key = if args.on.is_empty() { table.schema().await?.primary_keys } else { args.on };
        if !key.is_empty() && row_ids.is_empty() {
            let outcome = table.delete_keys(files.keys(key)).await?;
            return context.report(&summary("Deleted", &outcome), &outcome);
        }
        row_ids.extend(table.row_ids_in(files).await?);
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
    context.report(
        &format!("Truncated {}{snapshot}: {} removed.", args.named.table, removed(&outcome)),
        &outcome,
    )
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

pub(super) fn summary(verb: &str, outcome: &Outcome) -> String {
    format!("{verb} {}{}: {}.", counted(outcome.rows, "row"), unchanged(outcome), costs(outcome))
}

/// What to say after a number of updated rows.
pub(super) fn unchanged(outcome: &Outcome) -> String {
    match outcome.changes.unchanged {
        0 => String::new(),
        rows => format!(" ({} unchanged)", HumanCount(rows)),
    }
}

/// The rows that went, and the first few of their partitions.
fn removed(outcome: &Outcome) -> String {
    const MOST_NAMED: usize = 5;
    let rows = counted(outcome.changes.deleted, "row");
    let all = &outcome.partitions;
    if all.is_empty() {
        return rows;
    }
    let named = printable(&all[..all.len().min(MOST_NAMED)].join(", ")).into_owned();
    let more = if all.len() > MOST_NAMED { ", …" } else { "" };
    format!("{rows} of {} ({named}{more})", counted(all.len() as u64, "partition"))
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
