//! The verbs that keep a table in shape.

use indicatif::HumanBytes;
use rowsmith::{Compaction, Expiry, Freed, Result, SnapshotId};

use super::change::costs;
use super::{Context, counted};
use crate::args::{Clean, Compact, Consumer, Expire, Restore, Tag};
use crate::output::{note, printable};

pub(super) async fn compact(context: &Context, args: Compact) -> Result<()> {
    let (mut table, mut request) = (context.open(&args.named).await?, Compaction::new());
    if let Some(files) = args.min_files {
        table = table.with_option("compaction.min.file-num", files.to_string());
    }
    if let Some(condition) = &args.condition {
        request = request.partitions(rowsmith::sql(condition)?);
    }
    if args.materialize_deletions {
        request = request.materialize_deletions();
    }
    let done = table.compact(request).await?;
    let mut words = match (done.files_removed, done.rows_removed) {
        (0, _) if done.interleaved_files > 0 => "Nothing was compacted.".to_owned(),
        (0, _) => "Nothing needs compacting; --min-files lowers the threshold.".to_owned(),
        (files, rows) => format!(
            "Compacted {} into {}{}: {}.",
            counted(files, "file"),
            done.files_added,
            if rows > 0 {
                format!(", without {}", counted(rows, "obsolete row"))
            } else {
                String::new()
            },
            costs(&done.outcome)
        ),
    };
    if done.interleaved_files > 0 {
        words += &format!(
            " The row ids of {} are not adjacent; --materialize-deletions joins them under new ids.",
            counted(done.interleaved_files, "small file")
        );
    }
    if args.materialize_deletions
        && done.files_added > 0
        && table.schema().await?.has_data_evolution()
    {
        note(
            "rows that were beside deleted ones, or in files with ids apart, have new row ids, and `index` must build their partitions' indexes again",
        );
    }
    context.report(&words, &done)
}

pub(super) async fn expire(context: &Context, args: Expire) -> Result<()> {
    let mut request = args.older_than.into_iter().fold(Expiry::new(), Expiry::older_than);
    request = args.keep_at_least.into_iter().fold(request, Expiry::keep_at_least);
    request = args.keep_at_most.into_iter().fold(request, Expiry::keep_at_most);
    let freed = context.open(&args.named).await?.expire(request).await?;
    context.report(&expired(&freed), &freed)
}

/// What an expiry did, with a line for each kind of thing.
fn expired(freed: &Freed) -> String {
    let mut lines = Vec::new();
    for (verb, noun, names) in [
        ("Created", "automatic tag", &freed.created_tags),
        ("Dropped", "partition", &freed.partitions),
        ("Removed", "idle consumer", &freed.consumers),
        ("Removed", "tag", &freed.tags),
    ] {
        if !names.is_empty() {
            let count = counted(names.len() as u64, noun);
            lines.push(format!("{verb} {count}: {}.", printable(&names.join(", "))));
        }
    }
    if freed.changelogs > 0 {
        lines.push(format!("Removed {}.", counted(freed.changelogs, "changelog")));
    }
    lines.push(match (freed.snapshots, freed.files) {
        (0, 0) => {
            "No snapshot is due; see --older-than, --keep-at-least and --keep-at-most.".to_owned()
        }
        (count, _) => format!("Expired {}: {}.", counted(count, "snapshot"), gain(freed)),
    });
    lines.join("\n")
}

pub(super) async fn clean(context: &Context, args: Clean) -> Result<()> {
    let freed = context.open(&args.named).await?.clean(args.older_than).await?;
    context.report(&format!("Cleaned: {}.", gain(&freed)), &freed)
}

pub(super) async fn tag(context: &Context, args: Tag) -> Result<()> {
    let table = context.open(&args.named).await?;
    let line =
        |tag: &rowsmith::Tag| format!("{}: snapshot {}", printable(&tag.name), tag.snapshot.id);
    match &args.name {
        Some(name) if args.delete => {
            let freed = table.delete_tag(name).await?;
            context.report(&format!("Deleted the tag: {}.", gain(&freed)), &freed)
        }
        Some(name) if let Some(new_name) = &args.rename => {
            table.rename_tag(name, new_name).await?;
            let words = format!("Renamed the tag to {}.", printable(new_name));
            context.report(&words, &serde_json::json!({"name": new_name}))
        }
        Some(name) => {
            let tag = table.create_tag(name, args.snapshot.map(SnapshotId)).await?;
            context.report(&format!("Created the tag {}.", line(&tag)), &tag)
        }
        None => {
            let tags = table.tags().await?;
            context.report(
                &if tags.is_empty() {
                    "There is no tag.".to_owned()
                } else {
                    Vec::from_iter(tags.iter().map(line)).join("\n")
                },
                &tags,
            )
        }
    }
}

pub(super) async fn consumer(context: &Context, args: Consumer) -> Result<()> {
    let table = context.open(&args.named).await?;
    if let Some(name) = &args.delete {
        table.delete_consumer(name).await?;
        let words = format!("Deleted the consumer {}.", printable(name));
        return context.report(&words, &serde_json::json!({"name": name}));
    }
    let consumers = table.consumers().await?;
    if consumers.is_empty() {
        return context.report("There is no consumer.", &consumers);
    }
    let line = |consumer: &rowsmith::Consumer| {
        format!("{}: has read snapshot {}", printable(&consumer.name), consumer.position)
    };
    context.report(&Vec::from_iter(consumers.iter().map(line)).join("\n"), &consumers)
}

pub(super) async fn restore(context: &Context, args: Restore) -> Result<()> {
    let table = context.open(&args.named).await?;
    let tag = args.tag.unwrap_or_default();
    let (outcome, source) = match args.snapshot {
        Some(id) => (table.restore(SnapshotId(id)).await?, format!("snapshot {id}")),
        None => (table.restore_tag(&tag).await?, format!("the tag {}", printable(&tag))),
    };
    let counts = super::merge::counts(&outcome);
    let words =
        format!("Restored the rows of {source}: {}. That inserted {counts}.", costs(&outcome));
    context.report(&words, &outcome)
}

pub(super) fn gain(freed: &Freed) -> String {
    format!("{} removed, {} freed", counted(freed.files, "file"), HumanBytes(freed.bytes))
}
