//! The keys of one partition with dynamic buckets, as a writer looks them up and adds to them.
//!
//! The index is never held whole. Its files pass by, one at a time, the keys that are asked about.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::Int32Type;
use rowsmith_compute::spill::{Shelf, Shelved};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::keyed::dynamic::{Assigner, HashIndex, hashes_in};
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::{Error, Result};
use rowsmith_format::index::hash::{self, Draft};
use rowsmith_ports::{Item, Job, Output};

pub(crate) struct PartitionKeys {
    pub(crate) assigner: Assigner,
    stored: Vec<HashIndex>,
    /// The new hashes that the assigner has let go of.
    added: BTreeMap<BucketId, Vec<Shelved>>,
}

impl PartitionKeys {
    pub(crate) fn new(stored: &[HashIndex]) -> Result<Self> {
        let assigner = Assigner::new(stored)?;
        Ok(Self { assigner, stored: stored.to_vec(), added: BTreeMap::new() })
    }

    /// Finds the buckets of the keys that the assigner was asked about.
    pub(crate) async fn look_up(&mut self, job: &Job) -> Result<()> {
        if self.assigner.keys() == 0 {
            return Ok(());
        }
        for index in &self.stored {
            let _reserved = job.memory.reserve(usize::try_from(index.size).unwrap_or(0));
            let content = hash::read(job.storage.as_ref(), index).await?;
            self.assigner.look_in(index.bucket, hashes_in(&content));
        }
        for (bucket, pieces) in &self.added {
            for piece in pieces {
                self.assigner.look_in(*bucket, hashes_of(piece)?.iter().copied());
            }
        }
        Ok(())
    }

    /// Empties the assigner, and keeps its new hashes on `shelf`.
    pub(crate) fn put_aside(&mut self, shelf: &mut Shelf) -> Result<()> {
        for (bucket, hashes) in self.assigner.forget() {
            let hashes: ArrayRef = Arc::new(Int32Array::from(hashes));
            let piece = RecordBatch::try_from_iter([("hash", hashes)]);
            let piece = shelf.put(piece.map_err(Error::internal_from)?)?;
            self.added.entry(bucket).or_default().push(piece);
        }
        Ok(())
    }

    /// Stages an index for each bucket of `partition` that has new hashes put aside.
    pub(crate) async fn stage(
        self,
        job: &Job,
        partitioning: &Partitioning,
        partition: &BinaryRow,
    ) -> Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for (bucket, pieces) in self.added {
            let mut draft = Draft::default();
            for index in &self.stored {
                if index.bucket == bucket {
                    draft.copy(job.storage.as_ref(), index).await?;
                }
            }
            for piece in pieces {
                draft.extend(&hashes_of(&piece)?);
            }
            let (index, content) = draft.finish(partitioning, partition, bucket, job.ids.next())?;
            job.storage.write(&index.file, content).await?;
            let place = BucketRef { partition: partition.clone(), bucket, total_buckets: -1 };
            outputs.push(Output::new(place, Item::HashIndex(index)));
        }
        Ok(outputs)
    }
}

fn hashes_of(piece: &Shelved) -> Result<ScalarBuffer<i32>> {
    Ok(piece.get()?.column(0).as_primitive::<Int32Type>().values().clone())
}
