//! Writes changelog files.

use arrow::array::RecordBatch;
use rowsmith_domain::Result;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::keyed::Keyed;
use rowsmith_ports::{Item, Job, Output};

use crate::{RollingWriter, Workers};

/// A writer of files with the changelog's own names, format and codec.
pub(super) struct ChangelogWriter {
    files: RollingWriter,
    level: i32,
}

impl ChangelogWriter {
    /// For a write or compaction into `level`.
    pub(super) fn new(job: &Job, keyed: &Keyed, level: i32, workers: Workers) -> Result<Self> {
        Ok(Self { files: RollingWriter::for_changelog(job, keyed, level, workers)?, level })
    }

    pub(super) async fn write_to(&mut self, place: &BucketRef, rows: &RecordBatch) -> Result<()> {
        self.files.write_to(place, rows).await
    }

    pub(super) async fn finish(&mut self) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for output in self.files.finish().await? {
            if let Item::File(mut file) = output.item {
                file.level = self.level;
                outputs.push(Output::new(output.place, Item::Changelog(file)));
            }
        }
        Ok(outputs)
    }
}
