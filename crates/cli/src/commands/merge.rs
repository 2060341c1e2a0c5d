//! The verbs that combine a source with a table, or compute its columns.

use std::path::Path;

use rowsmith::{Assignments, Backfill, Error, Outcome, ROW_ID, Result, UpsertKey};

use super::change::{costs, summary, unchanged};
use super::{Context, counted};
use crate::args::{self, Named};
use crate::output::note;

pub(super) async fn upsert(context: &Context, args: args::Upsert) -> Result<()> {
    let table = context.open_at(&args.named, &args.captured).await?;
    let files = args.text.files(args.files, args.types);
    let mut key = UpsertKey::from(args.on.iter().map(|name| name.trim()));
    if !args.columns.is_empty() {
        key = key.updating(args.columns.iter().map(|name| name.trim()));
    }
    key = key.latest_by(args.latest_by.iter().map(|name| name.trim()));
    if let Some(condition) = &args.delete_when {
        key = key.delete_when(rowsmith::sql(condition)?);
    }
    if args.across_partitions {
        key = key.across_partitions();
    }
    if args.add_columns {
        key = key.add_columns();
    }
    report(context, &table.upsert(files, key).await?)
}

pub(super) async fn merge(context: &Context, args: args::Merge) -> Result<()> {
    if Path::new(&args.statement).is_file() {
        return Err(Error::invalid(format!(
            "a MERGE statement comes before the file {}; `upsert` needs none",
            args.statement
        )));
    }
    let table = context.open_at(&args.named, &args.captured).await?;
    let mut merge = rowsmith::merge_sql(&args.statement)?;
    merge.adds_columns = args.add_columns;
    let Some(name) = args.source_table else {
        let files = args.text.files(args.files, args.types);
        return report(context, &table.merge(files, merge).await?);
    };
    let source = context.open(&Named { table: name }).await?;
    let needs_row_ids = merge.keys.iter().any(|key| key.source == ROW_ID);
    if needs_row_ids && source.location() == table.location() {
        return report(context, &table.merge_with_itself(merge).await?);
    }
    let columns = source.schema().await?.fields.into_iter().map(|column| column.name);
    let rows =
        source.scan().columns(columns.chain(needs_row_ids.then(|| ROW_ID.to_owned()))).await?;
    report(context, &table.merge(rows, merge).await?)
}

pub(super) async fn backfill(context: &Context, args: args::Backfill) -> Result<()> {
    let mut request = Backfill::new(assignments(&args.set)?).rows_per_commit(args.rows_per_commit);
    request = args
        .types
        .into_iter()
        .fold(request, |request, (column, of)| request.column_type(column, of));
    request = args.job.iter().fold(request, Backfill::job);
    if let Some(condition) = &args.condition {
        request = request.filter(rowsmith::sql(condition)?);
    }
    let table = context.open(&args.named).await?;
    let before = table.schema().await?;
    let outcome = table.backfill(request).await?;
    context.watch.clear();
    // The rows are committed, so a failure here must not seem to undo them.
    for column in table.schema().await.map(|now| now.fields).unwrap_or_default() {
        if before.column(&column.name).is_err() {
            note(&format!(
                "the column `{}` is new, with the type {}",
                column.name, column.data_type
            ));
        }
    }
    if let Some(job) = args.job.filter(|_| outcome.rows == 0) {
        note(&format!("the job `{job}` has no rows left; under another name it starts over"));
    }
    context.report(&summary("Computed", &outcome), &outcome)
}

pub(super) fn assignments(texts: &[String]) -> Result<Assignments, Error> {
    texts.iter().try_fold(Assignments::new(), |all, text| all.set_sql(text))
}

fn report(context: &Context, outcome: &Outcome) -> Result<()> {
    context.report(&format!("Inserted {}: {}.", counts(outcome), costs(outcome)), outcome)
}

/// The rows of each kind, to follow the word "inserted".
pub(super) fn counts(outcome: &Outcome) -> String {
    let changes = outcome.changes;
    let [inserted, updated, deleted] =
        [changes.inserted, changes.updated, changes.deleted].map(|count| counted(count, "row"));
    format!("{inserted}, updated {updated}{}, deleted {deleted}", unchanged(outcome))
}
