//! Batches that wait for a later step: in memory up to a budget, and in a scratch file beyond it.

use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt8Array};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::UInt8Type;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Claim, Job, Memory, Reservation, Scratch, ScratchFile};

use crate::sizing::held_bytes;

/// Where a step that holds rows gets its memory, and where the rest goes.
#[derive(Clone)]
pub struct Room {
    /// Where the rest goes.
    pub scratch: Arc<dyn Scratch>,
    /// The most that the step may hold. It gets less while other steps hold much.
    pub bytes: usize,
    pool: Memory,
    claim: Claim,
}

impl Room {
    /// For rows that wait in `pool` for a later step.
    pub fn new(pool: &Memory, scratch: &Arc<dyn Scratch>) -> Self {
        let claim = Claim::Waiting;
        let bytes = pool.step(claim).limit();
        Self { scratch: Arc::clone(scratch), bytes, pool: pool.clone(), claim }
    }

    /// For rows that wait for a later step of `job`.
    pub fn of(job: &Job) -> Self {
        Self::new(&job.memory, &job.scratch)
    }

    /// The larger room for the sort or hash table that decides an operation's speed.
    #[must_use]
    pub fn for_working(&self) -> Self {
        let claim = Claim::Working;
        Self { bytes: self.pool.step(claim).limit(), claim, ..self.clone() }
    }

    /// An equal share for each of `parts` steps that hold rows at the same time.
    #[must_use]
    pub fn shared_by(&self, parts: usize) -> Self {
        Self { bytes: self.bytes / parts.max(1), ..self.clone() }
    }

    /// The account of one more step in it.
    pub fn step(&self) -> Memory {
        self.pool.step(self.claim).part(self.bytes as u64)
    }
}

/// Takes batches. Its file lives as long as one of them does.
pub struct Shelf {
    scratch: Arc<dyn Scratch>,
    memory: Memory,
    file: Option<Arc<Spill>>,
}

/// A batch on a shelf.
#[derive(Clone)]
pub struct Shelved(Place);

#[derive(Clone)]
enum Place {
    Memory { batch: RecordBatch, _reserved: Arc<Reservation> },
    File { file: Arc<Spill>, offset: u64, length: usize },
}

/// The bytes of a file on a shelf, for a library that cannot wait for an upload. Each write makes
/// one piece, and an error in it holds an [`Error`].
pub struct Spool {
    shelf: Shelf,
    pieces: Vec<Shelved>,
}

struct Spill {
    file: Mutex<Box<dyn ScratchFile>>,
    place: String,
}

impl Shelf {
    /// A shelf that keeps the first batches in memory.
    pub fn new(room: &Room) -> Self {
        Self::within(room.step(), room)
    }

    /// A shelf that keeps in memory what fits in `memory`.
    pub(crate) fn within(memory: Memory, room: &Room) -> Self {
        Self { scratch: Arc::clone(&room.scratch), memory, file: None }
    }

    /// A shelf that keeps nothing in memory.
    pub fn on_disk(room: &Room) -> Self {
        Self::within(Memory::new(0), room)
    }

    /// Puts `batch` aside.
    pub fn put(&mut self, batch: RecordBatch) -> Result<Shelved> {
        if let Some(reserved) = self.memory.try_reserve(held_bytes(&batch)) {
            return Ok(Shelved(Place::Memory { batch, _reserved: Arc::new(reserved) }));
        }
        let file = match &self.file {
            Some(file) => Arc::clone(file),
            None => {
                let place = self.scratch.place();
                let file = Mutex::new(self.scratch.file().map_err(|error| failure(&place, error))?);
                Arc::clone(self.file.insert(Arc::new(Spill { file, place })))
            }
        };
        let (offset, end) = file.with(|file| {
            let offset = file.seek(SeekFrom::End(0))?;
            let encoded = StreamWriter::try_new_buffered(&mut *file, batch.schema_ref())
                .and_then(|mut encoder| encoder.write(&batch).and_then(|()| encoder.flush()));
            encoded.map_err(|error| match error {
                ArrowError::IoError(_, cause) => cause,
                other => std::io::Error::other(other),
            })?;
            Ok((offset, file.stream_position()?))
        })?;
        Ok(Shelved(Place::File {
            file,
            offset,
            length: usize::try_from(end - offset).map_err(Error::internal)?,
        }))
    }
}

impl Shelved {
    /// The batch, as often as it is asked for.
    pub fn get(&self) -> Result<RecordBatch> {
        let (file, offset, length) = match &self.0 {
            Place::Memory { batch, .. } => return Ok(batch.clone()),
            Place::File { file, offset, length } => (file, *offset, *length),
        };
        // To zero a large buffer, the allocator would give its pages back to the system.
        let mut bytes = Vec::with_capacity(length);
        file.with(|file| {
            file.seek(SeekFrom::Start(offset))?;
            file.take(length as u64).read_to_end(&mut bytes)
        })?;
        let batch = StreamDecoder::new()
            .decode(&mut Buffer::from_vec(bytes))
            .map_err(Error::internal_from)?;
        batch.ok_or_else(|| Error::internal("a spilled batch is missing"))
    }
}

impl Spool {
    /// An empty one.
    pub fn new(room: &Room) -> Self {
        Self { shelf: Shelf::new(room), pieces: Vec::new() }
    }

    /// What was written, piece by piece.
    pub fn into_pieces(self) -> impl Iterator<Item = Result<ScalarBuffer<u8>>> {
        let bytes = |piece: RecordBatch| piece.column(0).as_primitive::<UInt8Type>().clone();
        self.pieces.into_iter().map(move |piece| Ok(bytes(piece.get()?).into_parts().1))
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let column: ArrayRef = Arc::new(UInt8Array::from(bytes.to_vec()));
        let piece = RecordBatch::try_from_iter([("bytes", column)]).map_err(Error::internal_from);
        let shelved = piece.and_then(|piece| self.shelf.put(piece));
        self.pieces.push(shelved.map_err(std::io::Error::other)?);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Spill {
    fn with<T>(
        &self,
        work: impl FnOnce(&mut Box<dyn ScratchFile>) -> std::io::Result<T>,
    ) -> Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        work(&mut file).map_err(|error| failure(&self.place, error))
    }
}

fn failure(place: &str, error: std::io::Error) -> Error {
    Error::new(
        ErrorKind::Transport,
        format!(
            "rows beyond `rowsmith.memory-limit` cannot be kept in {place}: {error}; the change under way was not committed"
        ),
    )
    .with_source(error)
}
