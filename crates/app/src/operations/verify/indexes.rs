//! Whether index files are whole, and whether a hash index lists its bucket's keys.

use rowsmith_domain::Result;
use rowsmith_domain::bucket::BucketMode;
use rowsmith_domain::index::{IndexFile, IndexKind};
use rowsmith_domain::keyed::dynamic::HashIndex;
use rowsmith_domain::manifest::{IndexEntry, ManifestEntry};
use rowsmith_format::index::{btree, check_sealed, hash};

use super::Checker;

impl Checker {
    /// The hashes that `indexes` list for the bucket of `entry`, ascending. `None` if the table
    /// keeps no such index, or if this one cannot be read.
    pub(super) async fn listed_hashes(
        &mut self,
        indexes: &[HashIndex],
        entry: &ManifestEntry,
    ) -> Result<Option<Vec<i32>>> {
        let schema = &self.table.schema;
        // Where keys may move between partitions, Java keeps no index in the table.
        let has_index = self.table.settings.bucket_mode == BucketMode::Unfixed
            && !schema.primary_keys.is_empty()
            && !schema.keys_cross_partitions();
        if !has_index {
            return Ok(None);
        }
        let mut hashes = Vec::new();
        for index in indexes {
            if index.partition == entry.partition && index.bucket == entry.bucket {
                let content = hash::read(self.table.files.storage.as_ref(), index).await;
                let Some(content) = self.readable(content)? else { return Ok(None) };
                hashes.extend(content.as_chunks().0.iter().copied().map(i32::from_be_bytes));
            }
        }
        hashes.sort_unstable();
        Ok(Some(hashes))
    }

    /// Checks the size of a global index file, and every checksum in it.
    pub(super) async fn check_global_index(&mut self, entry: &IndexEntry) -> Result<()> {
        let Some(index) = IndexFile::of(entry, &self.table.partitioning)? else { return Ok(()) };
        let storage = self.table.files.storage.clone();
        let size = storage.size(&index.file).await?;
        if size != index.size {
            let problem = format!("it has {size} bytes, but {} are recorded", index.size);
            self.fault("readable", &index.file, problem);
            return Ok(());
        }
        match IndexKind::of(&index.index_type) {
            Ok(IndexKind::Btree) => btree::check(storage.as_ref(), &index).await,
            _ => check_sealed(storage.as_ref(), &index).await,
        }
    }
}
