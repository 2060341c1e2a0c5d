//! The verbs that describe a table.

use std::collections::HashMap;

use chrono::DateTime;
use indicatif::{HumanBytes, HumanCount};
use rowsmith::{
    Changes, Error, Result, Revision, Severity, Snapshot, SnapshotId, Table, TableInfo,
};

use super::define::column_lines;
use super::{Context, counted};
use crate::args::{History, Named};
use crate::output::{Grid, note, printable};

pub(super) async fn info(context: &Context, named: &Named) -> Result<()> {
    let info = context.open(named).await?.info().await?;
    let snapshot =
        info.snapshot.as_ref().map_or("none".to_owned(), |s| format!("{}, {}", s.id, time(s)));
    let facts = [
        ("Table", info.location.clone()),
        ("Branch", info.branch.clone()),
        ("Snapshot", snapshot),
        (
            "Rows",
            format!(
                "{}{} ({} more are deleted)",
                if info.schema.primary_keys.is_empty() { "" } else { "at most " },
                HumanCount(info.rows),
                HumanCount(info.deleted_rows)
            ),
        ),
        (
            "Waiting",
            if info.hidden_rows == 0 {
                String::new()
            } else {
                format!("{} that a compaction would show", counted(info.hidden_rows, "row"))
            },
        ),
        ("Files", format!("{}, {}", HumanCount(info.files), HumanBytes(info.bytes))),
        (
            "Partitions",
            if info.schema.partition_keys.is_empty() {
                String::new()
            } else {
                info.partitions.to_string()
            },
        ),
        (
            "Indexes",
            Vec::from_iter(
                info.indexes.iter().map(|index| format!("{} ({})", index.column, index.index_type)),
            )
            .join(", "),
        ),
        ("Tags", info.tags.join(", ")),
        ("Branches", info.branches.join(", ")),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    let mut lines: Vec<_> =
        facts.map(|(name, value)| format!("{name:11} {}", printable(value))).collect();
    lines.push(format!(
        "Columns\n{}",
        column_lines(&info.schema.fields, &info.schema.partition_keys, &info.schema.primary_keys)
    ));
    lines.extend((!info.schema.options.is_empty()).then(|| "Options".to_owned()));
    lines.extend(
        info.schema
            .options
            .iter()
            .map(|(key, value)| printable(&format!("  {key} = {value}")).into_owned()),
    );
    let advice = advice(&info);
    lines.extend((!advice.is_empty()).then(|| "Upkeep".to_owned()).into_iter().chain(advice));
    context.report(&lines.join("\n"), &info)
}

fn advice(info: &TableInfo) -> Vec<String> {
    let mostly_deleted = info.deleted_rows > info.rows / 4 && info.schema.primary_keys.is_empty();
    let gains = [
        (info.compactable_files, "`compact` would join", "file"),
        (info.interleaved_files, "`compact --materialize-deletions` would join", "file"),
        (
            if mostly_deleted { info.deleted_rows } else { 0 },
            "`compact --materialize-deletions` would drop",
            "deleted row",
        ),
        (info.expirable_snapshots, "`expire` would remove", "snapshot"),
    ]
    .map(|(count, verb, noun)| (count, verb.to_owned(), noun));
    let indexes = info.indexes.iter().map(|index| {
        (
            index.uncovered_rows,
            format!("`index` of `{}` would take in", printable(&index.column)),
            "row",
        )
    });
    gains
        .into_iter()
        .chain(indexes)
        .filter(|(count, ..)| *count > 0)
        .map(|(count, verb, noun)| format!("  {verb} {}", counted(count, noun)))
        .collect()
}

pub(super) async fn history(context: &Context, args: History) -> Result<()> {
    let table = context.open(&args.named).await?;
    let revisions = table.log(args.limit).await?;
    let tags = if context.json { HashMap::new() } else { tag_names(&table).await };
    let header = [
        "snapshot",
        "time",
        "operation",
        "kind",
        "inserted",
        "updated",
        "unchanged",
        "deleted",
        "live rows",
        "rows in files",
        "schema",
        "tags",
        "user",
        "message",
    ]
    .map(str::to_owned);
    let cells = |revision: &Revision| {
        let snapshot = &revision.snapshot;
        let count = |of: fn(Changes) -> u64| {
            snapshot.changes().map(|changes| of(changes).to_string()).unwrap_or_default()
        };
        vec![
            snapshot.id.to_string(),
            time(snapshot),
            revision.operation.clone(),
            snapshot.commit_kind.to_string(),
            count(|changes| changes.inserted),
            count(|changes| changes.updated),
            count(|changes| changes.unchanged),
            count(|changes| changes.deleted),
            revision.live_rows.map(|rows| rows.to_string()).unwrap_or_default(),
            snapshot.delta_record_count.map(|rows| format!("{rows:+}")).unwrap_or_default(),
            snapshot.schema_id.to_string(),
            tags.get(&snapshot.id).map(|names| names.join(", ")).unwrap_or_default(),
            snapshot.commit_user.clone(),
            snapshot.message().unwrap_or_default().to_owned(),
        ]
    };
    let rows: Vec<_> = revisions.iter().map(cells).collect();
    let grid = Grid::fitting(&header, &rows);
    let lines: Vec<_> =
        [grid.heading(&header)].into_iter().chain(rows.iter().map(|row| grid.line(row))).collect();
    let entries = revisions.iter().map(|Revision { snapshot, live_rows, .. }| Entry {
        snapshot,
        changes: snapshot.changes(),
        live_rows: *live_rows,
        message: snapshot.message(),
    });
    context.report(&lines.join("\n"), &Vec::from_iter(entries))
}

/// A snapshot as its file holds it, and the rows that it changed.
#[derive(serde::Serialize)]
struct Entry<'a> {
    #[serde(flatten)]
    snapshot: &'a Snapshot,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Changes>,
    #[serde(rename = "liveRows", skip_serializing_if = "Option::is_none")]
    live_rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
}

/// A damaged tag must not hide the history, which is what one looks at to repair a table.
async fn tag_names(table: &Table) -> HashMap<SnapshotId, Vec<String>> {
    let mut names = HashMap::<_, Vec<_>>::new();
    let tags = table.tags().await.inspect_err(|error| note(&format!("no tag is shown: {error}")));
    for tag in tags.unwrap_or_default() {
        names.entry(tag.snapshot.id).or_default().push(tag.name);
    }
    names
}

pub(super) async fn verify(context: &Context, named: &Named) -> Result<()> {
    let report = context.open(named).await?.verify().await?;
    let line = |finding: &rowsmith::Finding| {
        let severity = if finding.severity == Severity::Fault { "fault" } else { "warning" };
        format!("{severity} [{}] {}\n", finding.check, printable(&finding.detail))
    };
    let words = format!(
        "{}Checked {} and {}: {}.",
        report.findings.iter().map(line).collect::<String>(),
        counted(report.snapshots, "snapshot"),
        counted(report.files, "data file"),
        counted(report.findings.len() as u64, "finding"),
    );
    context.report(&words, &report)?;
    if report.is_sound() {
        Ok(())
    } else {
        Err(Error::corrupt(format!("{} has faults", named.table)))
    }
}

fn time(snapshot: &Snapshot) -> String {
    let time = DateTime::from_timestamp_millis(snapshot.time_millis);
    time.map(|time| time.format("%Y-%m-%d %H:%M:%S UTC").to_string()).unwrap_or_default()
}
