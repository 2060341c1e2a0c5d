//! Adds deleted rows to the latest deletion vectors. Agrees with `AppendDeleteFileMaintainer`.

use std::collections::{BTreeMap, HashMap};

use roaring::RoaringBitmap;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::manifest::{DELETION_VECTORS, IndexEntry};
use rowsmith_domain::{Error, Result};
use rowsmith_format::deletion::{VectorFile, read_file};

use super::attempt::NewFiles;

/// Deleted positions by the name of their group's anchor.
type Vectors = BTreeMap<String, RoaringBitmap>;

/// Replaces, in `indexes`, the files that hold a vector which `messages` add to.
pub(super) async fn add_deletions(
    messages: &[CommitMessage],
    groups: &[FileGroup],
    indexes: &mut Vec<IndexEntry>,
    files: &mut NewFiles<'_>,
) -> Result<()> {
    let mut changed = new_deletions(messages, groups)?;
    let holds_changed = |index: &mut IndexEntry| {
        let vectors = changed.get(&index.partition);
        vectors.is_some_and(|vectors| {
            index.slots().iter().any(|slot| vectors.contains_key(&slot.data_file))
        })
    };
    // A data file has one vector, so an index file is rewritten with all its other vectors too.
    for index in indexes.extract_if(.., holds_changed).collect::<Vec<_>>() {
        let (storage, location) =
            (files.table.files.storage.as_ref(), files.table.partitioning.index_file(&index)?);
        let old = read_file(storage, &location, index.size, index.slots()).await?;
        let vectors = changed.entry(index.partition.clone()).or_default();
        for (slot, deleted) in index.slots().iter().zip(old) {
            *vectors.entry(slot.data_file.clone()).or_default() |= deleted;
        }
    }
    for (partition, vectors) in changed {
        indexes.extend(write(&partition, vectors, files)?);
    }
    Ok(())
}

fn new_deletions(
    messages: &[CommitMessage],
    groups: &[FileGroup],
) -> Result<BTreeMap<BinaryRow, Vectors>> {
    let anchors: HashMap<_, _> =
        groups.iter().map(|group| (group.row_range(), &group.anchor.name)).collect();
    let mut changed = BTreeMap::<_, Vectors>::new();
    for message in messages {
        for deletion in &message.deletions {
            let in_range =
                deletion.positions.iter().all(|row| u64::from(*row) < deletion.range.count);
            let anchor = anchors.get(&Some(deletion.range)).filter(|_| in_range);
            let anchor = anchor.ok_or_else(|| {
                Error::invalid(format!("a deletion lies outside row ids {}", deletion.range))
            })?;
            let vectors = changed.entry(message.partition.clone()).or_default();
            vectors.entry((*anchor).clone()).or_default().extend(&deletion.positions);
        }
    }
    Ok(changed)
}

/// Index files of about the target size that hold `vectors`.
fn write(
    partition: &BinaryRow,
    mut vectors: Vectors,
    files: &mut NewFiles<'_>,
) -> Result<Vec<IndexEntry>> {
    let (table, mut entries) = (files.table, Vec::new());
    while !vectors.is_empty() {
        let mut file = VectorFile::new(table.settings.wide_deletion_vectors);
        while let Some((anchor, deleted)) = vectors.pop_first() {
            file.push(anchor, deleted)?;
            if file.size() >= table.settings.deletion_file_bytes {
                break;
            }
        }
        let (content, slots) = file.finish();
        let entry = IndexEntry {
            partition: partition.clone(),
            bucket: BucketId(0),
            index_type: DELETION_VECTORS.to_owned(),
            name: files.name("index"),
            size: content.len() as u64,
            rows: slots.len() as u64,
            vectors: Some(slots),
            external_path: None,
            global: None,
        };
        files.push(table.partitioning.index_file(&entry)?, content);
        entries.push(entry);
    }
    Ok(entries)
}
