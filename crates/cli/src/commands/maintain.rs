//! The verbs that keep a table in shape, and change none of its values.

use rowsmith::{Compaction, Result};

use super::change::costs;
use super::{Context, counted};
use crate::args::Compact;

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
    let words = match (done.files_removed, done.rows_removed) {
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
    context.report(&words, &done)
}
