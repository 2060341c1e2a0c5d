//! The verbs that review, undo and publish changes.

use futures::TryStreamExt;
use indicatif::HumanBytes;
use rowsmith::{Outcome, ROW_ID, Result, Schema, SnapshotId};

use super::change::costs;
use super::maintain::gain;
use super::merge::counts;
use super::scan::export;
use super::{Context, counted};
use crate::args::{Branch, Diff, Publish, Purge, Revert};
use crate::output::{self, Tally, changed_cells, note, printable};

pub(super) async fn diff(context: &Context, args: Diff) -> Result<()> {
    let table = context.open(&args.named).await?;
    let on = args.matching.on;
    let mut diff = table.diff(args.start).to(args.end.unwrap_or_default()).on(&on);
    if let Some(condition) = &args.condition {
        diff = diff.filter(rowsmith::sql(condition)?);
    }
    let mut columns = Vec::from_iter(args.columns.iter().map(|name| name.trim().to_owned()));
    if !columns.is_empty() {
        diff = diff.columns(&columns);
    }
    if args.stat {
        let mut rows = diff.await?;
        let mut tally = Tally::new(rows.schema());
        while let Some(lines) = rows.try_next().await? {
            tally.add(&lines)?;
        }
        return context.report(&tally.words(), &tally);
    }
    if context.json || args.export.format.is_some() || args.export.output.is_some() {
        return export(context, &args.export, diff.await?).await;
    }
    let schema = table.schema().await?;
    let key = if on.is_empty() { naming_columns(&schema) } else { on };
    if columns.is_empty() {
        // An earlier version may have had other columns than the table has now.
        let shown = diff.clone().await?;
        columns.extend(shown.schema().fields().iter().map(|field| field.name().clone()));
    }
    columns.retain(|name| !key.contains(name));
    let mut rows = diff.columns([&key[..], &columns].concat()).await?;
    context.watch.clear();
    let mut is_empty = true;
    while let Some(lines) = rows.try_next().await? {
        is_empty = false;
        output::print(&changed_cells(&lines, &key)?.join("\n"))?;
    }
    if is_empty {
        note("no row differs");
    }
    Ok(())
}

/// What a person knows a row by.
fn naming_columns(schema: &Schema) -> Vec<String> {
    let tracks_rows = schema
        .options
        .get("row-tracking.enabled")
        .is_some_and(|on| on.eq_ignore_ascii_case("true"));
    if tracks_rows { vec![ROW_ID.to_owned()] } else { schema.primary_keys.clone() }
}

pub(super) async fn revert(context: &Context, args: Revert) -> Result<()> {
    let table = context.open(&args.named).await?;
    let outcome = table.revert_on(SnapshotId(args.snapshot), args.matching.on).await?;
    report(context, &format!("Reverted snapshot {}", args.snapshot), &outcome)
}

pub(super) async fn publish(context: &Context, args: Publish) -> Result<()> {
    let table = context.open(&args.named).await?;
    let outcome = table.publish_on(&args.name, args.matching.on).await?;
    report(context, &format!("Published {}", printable(&args.name)), &outcome)
}

fn report(context: &Context, deed: &str, outcome: &Outcome) -> Result<()> {
    let words = format!("{deed}: {}. That inserted {}.", costs(outcome), counts(outcome));
    context.report(&words, outcome)
}

pub(super) async fn branch(context: &Context, args: Branch) -> Result<()> {
    let table = context.open(&args.named).await?;
    let line = |branch: &rowsmith::Branch| match &branch.snapshot {
        Some(snapshot) => format!("{}: snapshot {}", printable(&branch.name), snapshot.id),
        None => format!("{}: no snapshot", printable(&branch.name)),
    };
    match &args.name {
        Some(name) if args.delete => {
            let freed = table.delete_branch(name).await?;
            context.report(&format!("Deleted the branch: {}.", gain(&freed)), &freed)
        }
        Some(name) if let Some(new_name) = &args.rename => {
            table.rename_branch(name, new_name).await?;
            let words = format!("Renamed the branch to {}.", printable(new_name));
            context.report(&words, &serde_json::json!({"name": new_name}))
        }
        Some(name) => {
            let branch = table.create_branch(name, args.from.unwrap_or_default()).await?;
            context.report(&format!("Created the branch {}.", line(&branch)), &branch)
        }
        None => {
            let branches = table.branches().await?;
            let mut words = Vec::from_iter(branches.iter().map(line)).join("\n");
            if branches.is_empty() {
                words.push_str("There is no branch but main.");
            }
            context.report(&words, &branches)
        }
    }
}

pub(super) async fn purge(context: &Context, args: Purge) -> Result<()> {
    let purged = context.open(&args.named).await?.purge(args.older_than).await?;
    let words = format!(
        "Purged: {} written again ({}); {} and {} removed, {} freed.",
        counted(purged.files_rewritten, "file"),
        HumanBytes(purged.bytes_written),
        counted(purged.snapshots, "snapshot"),
        counted(purged.files, "file"),
        HumanBytes(purged.bytes),
    );
    context.report(&words, &purged)?;
    purged.out_of_reach.iter().for_each(|place| note(place));
    Ok(())
}
