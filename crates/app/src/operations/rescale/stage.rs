//! Writes the rows of partitions to new buckets.

use std::sync::Arc;

use futures::TryStreamExt;
use rowsmith_compute::keyed::all_of_kind;
use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::BucketCount;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::keyed::RowKind;
use rowsmith_domain::keyed::postpone::BucketCounts;
use rowsmith_domain::options::Changelog;
use rowsmith_ports::{ReadRequest, WriteRequest};

use super::Partitions;
use crate::changing::{NewRows, messages_for};
use crate::reading::View;
use crate::table::Opened;

/// One partition's files, and the messages with those that take their place.
pub(super) struct Rewritten {
    pub(super) partition: BinaryRow,
    pub(super) before: Vec<FileGroup>,
    pub(super) messages: Vec<CommitMessage>,
}

/// Stages each of the partitions that are `due` with `count` buckets.
pub(super) async fn stage(
    table: &Opened,
    view: &View,
    due: Partitions,
    count: BucketCount,
) -> Result<Vec<Rewritten>> {
    let mut settings = (*table.settings).clone();
    // No row changes, so a stream must hear of none.
    settings.buckets.changelog = Changelog::None;
    let mut table = table.clone();
    table.settings = Arc::new(settings);

    let mut staged = Vec::new();
    for (partition, before) in due {
        let stored = view.on(&table, view.plan().of_groups(before.clone()));
        let counts = BucketCounts::from([(partition.clone(), count)]);
        let messages = Box::pin(write_again(&table, &stored, counts)).await?;
        staged.push(Rewritten { partition, before, messages });
    }
    Ok(staged)
}

async fn write_again(
    table: &Opened,
    stored: &View,
    counts: BucketCounts,
) -> Result<Vec<CommitMessage>> {
    let mut request = WriteRequest::new(&table.schema.fields);
    request.bucket_counts = Some(counts);
    let empty = stored.on(table, stored.plan().of_groups(Vec::new()));
    let mut rows = NewRows::new(table, &empty, request);

    let mut reading = ReadRequest::default();
    reading.columns.clone_from(&table.schema.fields);
    let mut batches = stored.executor.read(&stored.job, reading).await?;
    while let Some(mut batch) = batches.try_next().await? {
        table.advance(batch.num_rows())?;
        if table.keyed.is_some() {
            batch = all_of_kind(&batch, RowKind::Insert)?;
        }
        rows.write(batch).await?;
    }
    let mut messages = messages_for(&empty, rows.finish().await?)?.messages;
    if table.keyed.is_some() {
        // Each bucket is one run with no retraction, which readers that skip level 0 must see at once.
        for file in messages.iter_mut().flat_map(|message| &mut message.new_files) {
            file.level = table.settings.buckets.top_level;
        }
    }
    Ok(messages)
}
