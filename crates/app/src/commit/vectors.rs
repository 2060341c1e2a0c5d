//! Changes the latest deletion vectors. Agrees with `AppendDeleteFileMaintainer`.

use std::collections::{BTreeMap, HashSet};

use roaring::RoaringBitmap;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::{BucketId, RowRange};
use rowsmith_domain::manifest::{DELETION_VECTORS, IndexEntry};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::{Error, Result};
use rowsmith_format::deletion::{VectorFile, deleted_rows, read_file};
use rowsmith_ports::Storage;

use super::new_files::NewFiles;

/// Deleted positions by the name of their group's anchor.
type Vectors = BTreeMap<String, RoaringBitmap>;

/// What one commit does to the vectors.
#[derive(Default)]
pub(super) struct VectorChanges {
    added: BTreeMap<(BinaryRow, BucketId), Vectors>,
    /// The data files that leave the table.
    dropped: HashSet<String>,
}

impl VectorChanges {
    /// Adds the deletions of `messages` to the `groups` that hold their rows now.
    pub(super) fn delete(
        &mut self,
        messages: &[CommitMessage],
        groups: &[FileGroup],
    ) -> Result<()> {
        let mut rows = RowIds::default();
        for deletion in messages.iter().flat_map(|message| &message.deletions) {
            if deletion.rows.within(deletion.range) != deletion.rows {
                return Err(Error::invalid(format!(
                    "a deletion lies outside row ids {}",
                    deletion.range
                )));
            }
            rows |= &deletion.rows;
        }
        for group in groups {
            self.add(
                (&group.partition, group.bucket),
                &group.anchor.name,
                rows.positions_in(group.require_row_range()?),
            );
        }
        Ok(())
    }

    /// Deletes the rows at `positions` of the file of `group`.
    pub(super) fn delete_positions(&mut self, group: &FileGroup, positions: &RowIds) {
        let positions = positions.positions_in(RowRange { first: 0, count: group.rows() });
        self.add((&group.partition, group.bucket), &group.anchor.name, positions);
    }

    /// Deletes the rows that the compaction `message` has taken out of higher levels.
    pub(super) fn supersede(&mut self, message: &CommitMessage) -> Result<()> {
        for (file, rows) in &message.superseded {
            let above = message
                .pack
                .iter()
                .flat_map(|pack| &pack.above)
                .find(|group| group.anchor.name == *file);
            let count = above
                .ok_or_else(|| Error::invalid(format!("{file} is not part of its compaction")))?
                .rows();
            self.add(
                (&message.partition, message.bucket),
                file,
                rows.positions_in(RowRange { first: 0, count }),
            );
        }
        Ok(())
    }

    /// Drops the vectors of `groups`, and moves their rows to the file `heir` that joins them.
    pub(super) async fn replace(
        &mut self,
        storage: &dyn Storage,
        groups: &[&FileGroup],
        heir: Option<&String>,
    ) -> Result<()> {
        let mut start = 0_u32;
        for group in groups {
            self.dropped.insert(group.anchor.name.clone());
            if let Some(heir) = heir {
                let deleted = deleted_rows(storage, group).await?;
                self.add(
                    (&group.partition, group.bucket),
                    heir,
                    deleted.iter().map(|position| start + position).collect(),
                );
                start += u32::try_from(group.rows()).map_err(Error::internal_from)?;
            }
        }
        Ok(())
    }

    /// Replaces, in `indexes`, the files that hold a vector which changes.
    pub(super) async fn apply(
        mut self,
        indexes: &mut Vec<IndexEntry>,
        files: &mut NewFiles<'_>,
    ) -> Result<()> {
        // Java keeps only one file of vectors for a real bucket.
        let one_file = files.table.is_bucketed();
        let holds_changed = |index: &mut IndexEntry| {
            let added = self.added.get(&(index.partition.clone(), index.bucket));
            // That file may be empty, as Java leaves it after a full compaction.
            if one_file && added.is_some() && index.index_type == DELETION_VECTORS {
                return true;
            }
            let mut names = index.slots().iter().map(|slot| &slot.data_file);
            names.any(|name| {
                self.dropped.contains(name) || added.is_some_and(|added| added.contains_key(name))
            })
        };
        // A data file has one vector, so an index file is rewritten with all its other vectors too.
        for index in indexes.extract_if(.., holds_changed).collect::<Vec<_>>() {
            let storage = files.table.files.storage.as_ref();
            let location = files.table.partitioning.index_file(&index)?;
            let old = read_file(storage, &location, index.size, index.slots()).await?;
            for (slot, deleted) in index.slots().iter().zip(old) {
                if !self.dropped.contains(&slot.data_file) {
                    self.add((&index.partition, index.bucket), &slot.data_file, deleted);
                }
            }
        }
        for (place, vectors) in self.added {
            indexes.extend(write(&place, vectors, files)?);
        }
        Ok(())
    }

    fn add(
        &mut self,
        (partition, bucket): (&BinaryRow, BucketId),
        anchor: &str,
        positions: RoaringBitmap,
    ) {
        if !positions.is_empty() {
            *self
                .added
                .entry((partition.clone(), bucket))
                .or_default()
                .entry(anchor.to_owned())
                .or_default() |= positions;
        }
    }
}

/// Index files of about the target size that hold `vectors`.
fn write(
    (partition, bucket): &(BinaryRow, BucketId),
    mut vectors: Vectors,
    files: &mut NewFiles<'_>,
) -> Result<Vec<IndexEntry>> {
    let table = files.table;
    let mut entries = Vec::new();
    while !vectors.is_empty() {
        let mut file = VectorFile::new(table.settings.wide_deletion_vectors);
        while let Some((anchor, deleted)) = vectors.pop_first() {
            file.push(anchor, deleted)?;
            if file.size() >= table.settings.deletion_file_bytes && !table.is_bucketed() {
                break;
            }
        }
        let (content, slots) = file.finish();
        let mut entry =
            IndexEntry::new(partition.clone(), *bucket, DELETION_VECTORS, files.name("index"));
        entry.size = content.len() as u64;
        entry.rows = slots.len() as u64;
        entry.vectors = Some(slots);
        files.push(table.partitioning.index_file(&entry)?, content);
        entries.push(entry);
    }
    Ok(entries)
}
