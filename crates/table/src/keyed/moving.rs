//! Writes a table whose keys move between partitions.
//!
//! Such a table has no index of its keys. So the rows wait, on disk if need be, until the key
//! columns of the plan's files have shown where their keys are.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::TryStreamExt;
use rowsmith_compute::datums::spell_row;
use rowsmith_compute::keyed::{Delivered, Mover};
use rowsmith_compute::numbers;
use rowsmith_compute::spill::{Room, Shelf, Shelved};
use rowsmith_domain::keyed::{Keyed, levels};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Job, Output, ReadRequest, RowWriter, WriteRequest};

use super::KeyedWriter;
use crate::Workers;

pub(crate) struct MovingWriter {
    job: Job,
    workers: Workers,
    ignores_deletes: bool,
    /// `None` once it has finished.
    mover: Option<Mover>,
    shelf: Shelf,
    waiting: Vec<Shelved>,
    /// All buckets are numbered from here on, so that a commit can replay the rows in their order.
    first_sequence: i64,
    files: KeyedWriter,
}

impl MovingWriter {
    pub(crate) fn new(
        job: &Job,
        keyed: Keyed,
        request: &WriteRequest,
        workers: Workers,
    ) -> Result<Self> {
        let last_sequence = job.plan.groups.iter().map(|group| group.anchor.max_sequence).max();
        let next_sequence = last_sequence.map_or(0, |last| last.saturating_add(1));
        Ok(Self {
            job: job.clone(),
            workers,
            ignores_deletes: keyed.ignores_deletes,
            mover: Some(Mover::new(&job.plan, &keyed, &job.settings, &Room::of(job))?),
            shelf: Shelf::new(&Room::of(job)),
            waiting: Vec::new(),
            first_sequence: next_sequence.saturating_add(request.sequence_gap),
            files: KeyedWriter::new(job, keyed, request, workers)?,
        })
    }

    /// Refuses to move a key out of a partition that would ignore its delete and keep it.
    fn check_leaving(&self, delivered: &Delivered, key: &[Field]) -> Result<()> {
        match delivered.first_vacating {
            Some(row) if self.ignores_deletes => Err(Error::invalid(format!(
                "the row with {} cannot leave its partition, because the table has `ignore-delete` on",
                spell_row(&delivered.rows, row, key, &self.job.clock.zone())?
            ))),
            _ => Ok(()),
        }
    }
}

/// Shows `mover` the live keys of `job` that its new rows may have. Level 0 counts also where
/// readers skip it.
async fn look_up(job: &Job, mover: &mut Mover, workers: Workers) -> Result<()> {
    let wanted = mover.end_new();
    for members in levels::by_bucket(&job.plan.groups) {
        let mut groups = Vec::new();
        for group in members.into_iter().map(|index| &job.plan.groups[index]) {
            if job.plan.may_match(group, &wanted)? {
                groups.push(group.clone());
            }
        }
        let Some(place) = groups.first().map(|group| group.place()) else { continue };
        let mut bucket = job.clone();
        bucket.plan = Arc::new(job.plan.of_groups(groups));
        let mut request = ReadRequest::default();
        request.columns = mover.key().to_vec();
        request.filter = Some(wanted.clone());
        let mut batches = crate::read(&bucket, request, workers)?;
        while let Some(keys) = batches.try_next().await? {
            mover.add_stored(&place, &keys)?;
        }
    }
    Ok(())
}

fn used_up() -> Error {
    Error::internal("a writer was used after it finished")
}

#[async_trait]
impl RowWriter for MovingWriter {
    async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.mover.as_mut().ok_or_else(used_up)?.add_new(&batch)?;
        self.waiting.push(self.shelf.put(batch)?);
        Ok(())
    }

    async fn finish(&mut self) -> Result<Vec<Output>> {
        let mut mover = self.mover.take().ok_or_else(used_up)?;
        look_up(&self.job, &mut mover, self.workers).await?;
        let key = mover.key().to_vec();
        let mut routes = self.workers.start(move || mover.finish()).await?;
        self.files.set_places(routes.places().to_vec());
        let first = self.first_sequence;
        for rows in std::mem::take(&mut self.waiting) {
            for delivered in routes.deliver(&rows.get()?)? {
                self.check_leaving(&delivered, &key)?;
                let sequences =
                    numbers(delivered.sequences.iter().map(|number| first.saturating_add(*number)));
                self.files.write_placed(&delivered.rows, sequences, &delivered.places).await?;
            }
        }
        self.files.finish().await
    }
}
