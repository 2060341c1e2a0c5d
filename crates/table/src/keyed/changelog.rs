//! Writes changelog files.

use std::sync::Arc;

use arrow::array::RecordBatch;
use rowsmith_domain::Result;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::keyed::Keyed;
use rowsmith_ports::{Item, Job, Output};

use crate::{RollingWriter, Workers};

/// A writer of files with the changelog's own names, format and codec.
pub(super) struct ChangelogWriter(RollingWriter);

impl ChangelogWriter {
    pub(super) fn new(job: &Job, keyed: &Keyed, workers: Workers) -> Result<Self> {
        let mut job = job.clone();
        job.settings = Arc::new(job.settings.for_changelog());
        RollingWriter::keyed(&job, keyed, workers).map(Self)
    }

    pub(super) async fn write_to(&mut self, place: &BucketRef, rows: &RecordBatch) -> Result<()> {
        self.0.write_to(place, rows).await
    }

    /// Completes the files, as those of a write or compaction into `level`.
    pub(super) async fn finish(&mut self, level: i32) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for output in self.0.finish().await? {
            if let Item::File(mut file) = output.item {
                file.level = level;
                outputs.push(Output::new(output.place, Item::Changelog(file)));
            }
        }
        Ok(outputs)
    }
}
