//! The verb that reads rows.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use clap::ValueEnum;
use futures::TryStreamExt;
use rowsmith::{Error, Result, Rows, SnapshotId, Split, Table};

use super::{Context, counted};
use crate::args::{Count, Export, Format, Scan};
use crate::output::{self, Printer};

pub(super) async fn scan(context: &Context, mut args: Scan) -> Result<()> {
    let table = context.open_at(&args.named, &args.captured).await?;
    if let Some(consumer) = &args.consumer {
        args.after = table.position(consumer).await?.map(|id| id.0);
    }
    if let Some(at_least) = args.splits {
        let splits = describe(&table, &args)?.splits(at_least).await?;
        return splits.iter().try_for_each(|split| output::print(&split.to_json()?));
    }
    let rows = read(&table, &args).await?;
    let position = rows.snapshot().unwrap_or_default();
    export(context, &args.export, rows).await?;
    match &args.consumer {
        // Only now, so that a failure gives the rows again rather than never.
        Some(consumer) => table.save_position(consumer, position).await?,
        None if args.after.is_some() || args.changelog => {
            output::note(&format!("go on with --after {position}"));
        }
        None => {}
    }
    Ok(())
}

pub(super) async fn count(context: &Context, args: Count) -> Result<()> {
    let mut scan = context.open(&args.named).await?.scan();
    if let Some(condition) = &args.condition {
        scan = scan.filter_sql(condition)?;
    }
    if let Some(id) = args.snapshot {
        scan = scan.snapshot(SnapshotId(id));
    }
    if let Some(tag) = args.tag {
        scan = scan.tag(tag);
    }
    let rows = scan.count().await?;
    context.report(&rows.to_string(), &serde_json::json!({"rows": rows}))
}

pub(super) async fn export(context: &Context, args: &Export, rows: Rows) -> Result<()> {
    let format = match (args.format, &args.output) {
        (Some(format), _) => format,
        (None, Some(file)) => format_of(file)?,
        (None, None) if context.json => Format::Jsonl,
        (None, None) => Format::Table,
    };
    let Some(path) = &args.output else {
        context.watch.clear();
        return copy(rows, format, args.escape_formulas, std::io::stdout()).await.map(drop);
    };
    let named = |error: std::io::Error| output::failure(&error).within(path.display());
    let write = async |file: &File| {
        let copied = copy(rows, format, args.escape_formulas, file).await;
        copied.map_err(|error| error.within(format!("while writing {}", path.display())))
    };
    // A link is followed, and a pipe or device is written to, where a rename would replace them.
    let target = path.canonicalize().unwrap_or_else(|_| path.clone());
    let count = if target.exists() && !target.is_file() && !context.dry_run {
        write(&File::create(&target).map_err(named)?).await?
    } else {
        // The file appears only when it is whole.
        let folder = target.parent().filter(|parent| !parent.as_os_str().is_empty());
        let draft = tempfile::Builder::new()
            .prefix(".rowsmith-")
            .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))
            .map_err(named)?;
        let count = write(draft.as_file()).await?;
        if !context.dry_run {
            draft.persist(&target).map_err(|failed| named(failed.error))?;
        }
        count
    };
    context.report(
        &format!("Wrote {} to {}.", counted(count, "row"), path.display()),
        &serde_json::json!({"rows": count}),
    )
}

async fn read(table: &Table, args: &Scan) -> Result<Rows> {
    if let Some(file) = &args.from_splits {
        return table
            .read_splits(&splits_in(file).map_err(|error| error.within(file.display()))?)
            .await;
    }
    let scan = describe(table, args)?;
    if args.row_ids.is_empty() { scan.await } else { scan.take(args.row_ids.clone()).await }
}

fn splits_in(file: &Path) -> Result<Vec<Split>> {
    let text = std::fs::read_to_string(file).map_err(|error| output::failure(&error))?;
    text.lines().filter(|line| !line.trim().is_empty()).map(Split::from_json).collect()
}

fn describe(table: &Table, args: &Scan) -> Result<rowsmith::Scan> {
    let mut scan = args.after.map(SnapshotId).into_iter().fold(table.scan(), rowsmith::Scan::after);
    if let Some(name) = &args.system {
        scan = scan.system_table(name);
    }
    if !args.columns.is_empty() {
        scan = scan.columns(args.columns.iter().map(|name| name.trim()));
    }
    if let Some(condition) = &args.condition {
        scan = scan.filter_sql(condition)?;
    }
    if let Some(limit) = args.limit {
        scan = scan.limit(limit);
    }
    if let Some(id) = args.snapshot {
        scan = scan.snapshot(SnapshotId(id));
    }
    if let Some(tag) = &args.tag {
        scan = scan.tag(tag);
    }
    if args.changelog || args.consumer.is_some() {
        scan = scan.changelog();
    }
    if let Some(moment) = &args.as_of {
        scan = scan.as_of(moment);
    }
    if args.wide_timestamps {
        scan = scan.wide_timestamps();
    }
    Ok(scan)
}

async fn copy(
    mut rows: Rows,
    format: Format,
    escape_formulas: bool,
    out: impl Write + Send,
) -> Result<u64> {
    let (mut printer, mut count) = (Printer::new(format, rows.schema(), escape_formulas, out)?, 0);
    while let Some(batch) = rows.try_next().await? {
        printer.write(&batch)?;
        count += batch.num_rows() as u64;
    }
    printer.finish().map(|()| count)
}

fn format_of(file: &Path) -> Result<Format> {
    let extension = file.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    Format::from_str(extension, true).map_err(|_| {
        Error::invalid(format!(
            "{} has no extension that names a format; give --format",
            file.display()
        ))
    })
}
