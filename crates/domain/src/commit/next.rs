//! The snapshot that follows another. Agrees with `FileStoreCommitImpl`, `RowTrackingCommitUtils`.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::CommitMessage;
use crate::file::SOURCE_COMPACTION;
use crate::ids::{SchemaId, SnapshotId};
use crate::manifest::{EntryKind, ManifestEntry};
use crate::snapshot::{BATCH_IDENTIFIER, CommitKind, Snapshot};
use crate::tracking;

const FORMAT_VERSION: u32 = 3;
const REINSERT_PROPERTY: &str = "rowsmith.reinsert";
const MESSAGES_PROPERTY: &str = "rowsmith.messages";

/// Who makes a commit, and why. It stays the same over all attempts.
#[derive(Debug, Clone)]
pub struct Authorship {
    /// The snapshot's identity, by which an attempt of unknown outcome is recognised.
    pub uuid: Uuid,
    /// The commit user.
    pub user: String,
    /// The user's checkpoint number.
    pub identifier: i64,
    /// The caller's own snapshot properties.
    pub properties: BTreeMap<String, String>,
    /// Whether it replaces partitions.
    pub overwrites: bool,
}

impl Authorship {
    /// Whether this is a stream's checkpoint, and `snapshot` a checkpoint of the same stream.
    pub fn shares_stream_with(&self, snapshot: &Snapshot) -> bool {
        self.user == snapshot.commit_user
            && ![self.identifier, snapshot.commit_identifier].contains(&BATCH_IDENTIFIER)
    }

    /// Whether `snapshot` shows that this checkpoint was committed. A stream's identifiers rise.
    pub fn is_covered_by(&self, snapshot: &Snapshot) -> bool {
        self.shares_stream_with(snapshot) && snapshot.commit_identifier >= self.identifier
    }
}

/// The snapshot after `previous` that applies `messages` through `entries`.
///
/// It carries forward all that must survive a commit. The caller names its manifest lists.
pub fn next_snapshot(
    previous: Option<&Snapshot>,
    schema_id: SchemaId,
    author: &Authorship,
    messages: &[CommitMessage],
    entries: &[ManifestEntry],
) -> Snapshot {
    let signed_rows = |entry: &ManifestEntry| match entry.kind {
        EntryKind::Add => entry.file.rows.cast_signed(),
        EntryKind::Delete => -entry.file.rows.cast_signed(),
    };
    let delta: i64 = entries.iter().map(signed_rows).sum();
    let deletes = messages.iter().any(CommitMessage::removes_rows);
    let changelog: u64 =
        messages.iter().flat_map(|m| &m.changelog_files).map(|file| file.rows).sum();
    let compacts = messages.iter().any(|message| message.pack.is_some());
    let mut properties = author.properties.clone();
    if !messages.is_empty() {
        let ids: Vec<_> = messages.iter().map(|message| message.id.to_string()).collect();
        properties.insert(MESSAGES_PROPERTY.to_owned(), ids.join(","));
    }
    if messages.iter().any(|message| message.premises.reinserts) {
        properties.insert(REINSERT_PROPERTY.to_owned(), true.to_string());
    }
    let previous = previous.cloned().unwrap_or_default();
    Snapshot {
        version: FORMAT_VERSION,
        id: previous.id.next(),
        uuid: Some(author.uuid.to_string()),
        schema_id,
        commit_user: author.user.clone(),
        writer_version: Some(concat!("rowsmith-", env!("CARGO_PKG_VERSION")).to_owned()),
        commit_identifier: author.identifier,
        commit_kind: match author.overwrites || deletes {
            _ if compacts => CommitKind::Compact,
            true => CommitKind::Overwrite,
            false => CommitKind::Append,
        },
        total_record_count: Some(previous.total_record_count.unwrap_or(0).saturating_add(delta)),
        delta_record_count: Some(delta),
        changelog_record_count: (changelog > 0).then_some(changelog.cast_signed()),
        properties: (!properties.is_empty()).then_some(properties),
        operation: (!compacts).then(|| operation(author, messages, deletes).to_owned()),
        index_manifest: previous.index_manifest,
        watermark: previous.watermark,
        statistics: previous.statistics.filter(|_| previous.schema_id == schema_id),
        next_row_id: previous.next_row_id.or(Some(0)),
        ..Snapshot::default()
    }
}

fn operation<'a>(author: &Authorship, messages: &'a [CommitMessage], deletes: bool) -> &'a str {
    // Files that are written again do not show what was done to their rows.
    let mut stated = messages.iter().filter_map(CommitMessage::file_changes);
    if let Some(first) = stated.next() {
        let is_only = stated.all(|other| other.operation == first.operation);
        return if is_only { &first.operation } else { "MERGE" };
    }
    let updates = messages.iter().any(|m| m.progress.is_some() || m.updates().next().is_some());
    let inserts = messages.iter().any(|message| message.inserts().next().is_some());
    match (author.overwrites, inserts, updates, deletes) {
        (true, false, ..) => "TRUNCATE",
        (true, ..) => "OVERWRITE",
        (_, _, false, false) => "WRITE",
        (_, false, true, false) => "UPDATE",
        (_, false, false, true) => "DELETE",
        _ => "MERGE",
    }
}

/// The ids of the commit messages that `snapshot` applied.
pub fn applied_messages(snapshot: &Snapshot) -> impl Iterator<Item = Uuid> {
    let ids = snapshot.properties.as_ref().and_then(|all| all.get(MESSAGES_PROPERTY));
    ids.into_iter().flat_map(|ids| ids.split(',')).filter_map(|id| id.parse().ok())
}

/// Whether rows that `snapshot` deleted live on among those that it added.
pub fn reinserted_rows(snapshot: &Snapshot) -> bool {
    snapshot.properties.as_ref().is_some_and(|all| all.contains_key(REINSERT_PROPERTY))
}

/// Stamps the new rows among `entries` with the id of their `snapshot`, as
/// `sequence.snapshot-ordering` asks. The rows that a compaction merged or moved up have theirs.
pub fn order_by_snapshot(entries: &mut [ManifestEntry], snapshot: &Snapshot) {
    let compacts = snapshot.commit_kind == CommitKind::Compact;
    for ManifestEntry { kind, file, .. } in entries {
        // A compaction adds to level 0 only when it gives pending rows their buckets.
        if *kind == EntryKind::Add && (!compacts || file.level == 0) {
            (file.min_sequence, file.max_sequence) = (snapshot.id.0, snapshot.id.0);
        }
    }
}

/// Stamps the added files with `snapshot`, gives new rows their ids from `next_row_id` on, and
/// returns the first id left. It must run on fresh entries in every attempt.
pub fn assign_row_ids(
    entries: &mut [ManifestEntry],
    snapshot: SnapshotId,
    next_row_id: i64,
) -> i64 {
    let added = entries.iter_mut().filter(|entry| entry.kind == EntryKind::Add);
    let (rewritten, mut added): (Vec<_>, Vec<_>) =
        added.partition(|entry| tracking::has_ids(&entry.file));
    // Zero marks the sequence number of a row that this commit changes.
    for ManifestEntry { file, .. } in rewritten {
        for sequence in [&mut file.min_sequence, &mut file.max_sequence] {
            if *sequence == 0 {
                *sequence = snapshot.0;
            }
        }
    }
    added.retain(|entry| entry.file.source != Some(SOURCE_COMPACTION));
    // Each partition gets one run of ids, in the order in which partitions first appear.
    let mut ranks = std::collections::HashMap::new();
    added.sort_by_cached_key(|entry| {
        let next_rank = ranks.len();
        *ranks.entry(entry.partition.clone()).or_insert(next_rank)
    });
    // Blob and vector files follow the ordinary file of their rows, each column's in order.
    let (mut next, mut group_start, mut filled) =
        (next_row_id, next_row_id, std::collections::HashMap::new());
    for ManifestEntry { file, .. } in added {
        (file.min_sequence, file.max_sequence) = (snapshot.0, snapshot.0);
        let cursor = match file.first_row_id {
            Some(_) => continue,
            None if file.is_dedicated() => {
                filled.entry(file.write_columns.clone()).or_insert(group_start)
            }
            None => {
                filled.clear();
                group_start = next;
                &mut next
            }
        };
        file.first_row_id = Some(*cursor);
        *cursor = cursor.saturating_add_unsigned(file.rows);
    }
    next
}
