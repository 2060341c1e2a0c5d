//! Moves the pending rows of a postpone table to real buckets.

use rowsmith_domain::Result;
use rowsmith_domain::commit::{CommitMessage, Pack};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::keyed::postpone::replay_order;
use rowsmith_ports::WriteRequest;

use crate::changing::{ByBucket, messages_for, write_again};
use crate::reading::View;
use crate::table::Opened;

/// Stages writing the rows of `pending` to the buckets of `view`, and removing their files.
pub(super) async fn replay(
    table: &Opened,
    view: &View,
    pending: Vec<FileGroup>,
) -> Result<Vec<CommitMessage>> {
    let mut request = WriteRequest::new(&table.schema.fields);
    request.bucket_counts = Some(
        view.executor.bucket_metadata(&view.job).await?.plan_for_pending(&table.settings.buckets),
    );
    let files = view.on(table, view.job.plan.of_groups(replay_order(pending.clone())));
    let mut messages =
        messages_for(view, write_again(table, &files, view, request).await?)?.messages;
    messages.iter_mut().for_each(|message| message.pack = Some(Pack::new(Vec::new(), true)));
    let mut by_bucket = ByBucket::of(view, &mut messages);
    for group in pending {
        let message = by_bucket.message_for(group.place());
        message.pack.get_or_insert_with(|| Pack::new(Vec::new(), true)).groups.push(group);
    }
    Ok(messages)
}
