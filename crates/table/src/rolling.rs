//! Writes rows to files of the target size, bucket by bucket, in bounded memory.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::future::BoxFuture;
use rowsmith_compute::pile::Pile;
use rowsmith_compute::sizing;
use rowsmith_domain::Result;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::file::{DataFile, MAX_FILE_ROWS, data_file_name};
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::options::Settings;
use rowsmith_domain::types::Field;
use rowsmith_format::data::{Block, Encoding};
use rowsmith_ports::{Claim, Item, Job, Output, Reservation};

use crate::keyed::{KeyedFiles, Span};
use crate::sink::encode_block;
use crate::{FileSink, Workers};

/// The least and most files that may be open. More buckets take turns: the one that waited longest
/// ends its file.
const OPEN_FILES: (usize, usize) = (4, 64);
/// About what a file holds on its way to an object store: a part that is filled, and one being sent.
const UPLOAD_BYTES: usize = 8 << 20;
/// A file ends once its columns times its row groups reach this. Each pair takes about a kilobyte of
/// its footer, which its writer and every reader hold whole.
const MAX_FILE_CHUNKS: usize = 32 << 10;
/// The least and most decoded bytes of a row group, unless an option says otherwise.
const BLOCK_BYTES: (u64, u64) = (1 << 20, 16 << 20);
/// The first row groups are this many times smaller, so that a short write too uses every core.
const FIRST_BLOCKS_SHRINK: u64 = 4;

/// Buffers each bucket's rows into blocks, encodes several at once, and appends them in order.
pub(crate) struct RollingWriter {
    job: Job,
    encoding: Arc<Encoding>,
    beside: Option<DataFile>,
    keyed: Option<KeyedFiles>,
    prefix: String,
    holds_vectors: bool,
    workers: Workers,
    limits: Limits,
    buckets: Vec<Bucket>,
    numbers: HashMap<BucketRef, usize>,
    /// What the buffers of all buckets take.
    buffered_bytes: usize,
    encodings: VecDeque<Encoded>,
    /// For the buffers and the encodings.
    reserved: Reservation,
    /// Open files by bucket number, the least recently used first.
    open: VecDeque<(usize, FileSink)>,
    outputs: Vec<Output>,
}

/// A block that is being encoded.
struct Encoded {
    bucket: usize,
    span: Option<Span>,
    /// What its rows took in their buffer.
    held_bytes: usize,
    block: BoxFuture<'static, Result<Block>>,
}

struct Limits {
    file_bytes: u64,
    file_rows: u64,
    file_blocks: usize,
    open_files: usize,
    block_bytes: u64,
    /// How many more row groups are cut short.
    small_blocks: usize,
}

impl Limits {
    /// The decoded bytes at which the next row group ends.
    fn next_block(&self) -> u64 {
        self.block_bytes / if self.small_blocks > 0 { FIRST_BLOCKS_SHRINK } else { 1 }
    }
}

struct Bucket {
    place: BucketRef,
    buffer: Pile,
    rows_taken: u64,
    rows_filed: i64,
    /// Of the buffer and of the open file, on a primary-key table.
    spans: (Option<Span>, Option<Span>),
}

impl RollingWriter {
    /// A writer of new rows that have `columns`.
    pub(crate) fn new(job: &Job, columns: &[Field], workers: Workers) -> Result<Self> {
        let settings = &job.settings;
        let memory = job.memory.step(Claim::Streaming);
        let budget = memory.limit() as u64;
        let share = (budget / workers.depth() as u64).clamp(BLOCK_BYTES.0, BLOCK_BYTES.1);
        let block_bytes = settings
            .block_bytes
            .unwrap_or(share)
            .min(settings.file_bytes)
            .min(budget.max(share))
            .max(1);
        let file_blocks = (MAX_FILE_CHUNKS / columns.len().max(1)).max(1);
        // The open files of a wide table share the room for a few full footers.
        let mut open_files = file_blocks / 4;
        if job.plan.table.root().origin().is_some() || !settings.written_roots.is_empty() {
            open_files = open_files.min(memory.limit() / UPLOAD_BYTES);
        }
        let limits = Limits {
            file_blocks,
            open_files: open_files.clamp(OPEN_FILES.0, OPEN_FILES.1),
            file_bytes: settings.file_bytes,
            file_rows: settings.file_rows.min(MAX_FILE_ROWS),
            block_bytes,
            small_blocks: if block_bytes == BLOCK_BYTES.1 && settings.block_bytes.is_none() {
                workers.depth() - 1
            } else {
                0
            },
        };
        Ok(Self {
            encoding: Arc::new(Encoding::new(columns, settings)?),
            beside: None,
            job: job.clone(),
            keyed: None,
            prefix: settings.file_prefix.clone(),
            holds_vectors: false,
            workers,
            limits,
            buckets: Vec::new(),
            numbers: HashMap::new(),
            buffered_bytes: 0,
            encodings: VecDeque::new(),
            reserved: memory.reserve(0),
            open: VecDeque::new(),
            outputs: Vec::new(),
        })
    }

    /// A writer of the files of `level` of a primary-key table. It takes all columns, with
    /// sequence numbers and kinds after them.
    pub(crate) fn keyed(job: &Job, keyed: &Keyed, level: i32, workers: Workers) -> Result<Self> {
        Self::keyed_with(job, keyed, job.settings.for_level(level), workers)
    }

    /// A writer of the changelog of a write or compaction into `level`. It takes the same columns
    /// as the writer of that level's data files.
    pub(crate) fn for_changelog(
        job: &Job,
        keyed: &Keyed,
        level: i32,
        workers: Workers,
    ) -> Result<Self> {
        let settings = job.settings.for_level(level).for_changelog();
        Self::keyed_with(job, keyed, settings, workers)
    }

    fn keyed_with(job: &Job, keyed: &Keyed, settings: Settings, workers: Workers) -> Result<Self> {
        let mut job = job.clone();
        job.settings = Arc::new(settings);
        let files = KeyedFiles::new(&job, keyed);
        let writer = Self::new(&job, &files.columns, workers)?;
        Ok(Self { keyed: Some(files), ..writer })
    }

    /// A writer of vector files.
    pub(crate) fn for_vectors(job: &Job, columns: &[Field], workers: Workers) -> Result<Self> {
        let (mut job, mut settings) = (job.clone(), (*job.settings).clone());
        settings.file_format =
            settings.dedicated.vector_format.clone().unwrap_or(settings.file_format);
        job.settings = Arc::new(settings);
        Ok(Self { holds_vectors: true, ..Self::new(&job, columns, workers)? })
    }

    /// Makes the names of its files start with `prefix`.
    pub(crate) fn with_prefix(self, prefix: &str) -> Self {
        Self { prefix: prefix.to_owned(), ..self }
    }

    /// Makes it write where `file` is.
    pub(crate) fn beside(self, file: &DataFile) -> Self {
        Self { beside: Some(file.clone()), ..self }
    }

    /// Makes it write one file per bucket, however large.
    pub(crate) fn without_rolling(mut self) -> Self {
        (self.limits.file_bytes, self.limits.file_rows) = (u64::MAX, u64::MAX);
        self.limits.file_blocks = usize::MAX;
        self
    }

    /// How many buckets can have a file open at once.
    pub(crate) fn most_open_files(&self) -> usize {
        self.limits.open_files
    }

    /// Takes rows of one bucket.
    pub(crate) async fn write_to(&mut self, place: &BucketRef, batch: &RecordBatch) -> Result<()> {
        let number = self.number_of(place);
        for mut piece in
            sizing::split(batch, usize::try_from(self.limits.next_block()).unwrap_or(usize::MAX))
        {
            while piece.num_rows() > 0 {
                let room =
                    self.limits.file_rows - self.buckets[number].rows_taken % self.limits.file_rows;
                let rows = piece.num_rows().min(usize::try_from(room).unwrap_or(usize::MAX));
                let (taken, span) = match &self.keyed {
                    Some(files) => files
                        .arrange(&piece.slice(0, rows))
                        .map(|(rows, span)| (rows, Some(span)))?,
                    None => (piece.slice(0, rows), None),
                };
                self.buffered_bytes -= self.buckets[number].buffer.held_bytes();
                self.buckets[number].push(taken, span)?;
                self.buffered_bytes += self.buckets[number].buffer.held_bytes();
                piece = piece.slice(rows, piece.num_rows() - rows);
                if rows as u64 == room
                    || self.buckets[number].buffer.value_bytes() as u64 >= self.limits.next_block()
                {
                    self.encode(number).await?;
                }
            }
        }
        // However short memory is, the buffers may hold a row group.
        let least_bytes = self.limits.block_bytes.max(BLOCK_BYTES.0);
        if self.is_short() && self.buffered_bytes as u64 > least_bytes {
            self.relieve().await?;
        }
        Ok(())
    }

    /// Starts encoding what it holds of a bucket that gets no more rows.
    pub(crate) async fn flush(&mut self, place: &BucketRef) -> Result<()> {
        let number = self.number_of(place);
        self.encode(number).await
    }

    /// Completes the files. Those of one bucket come in the order of their rows.
    pub(crate) async fn finish(&mut self) -> Result<Vec<Output>> {
        for number in 0..self.buckets.len() {
            self.encode(number).await?;
        }
        self.append_all_but(0).await?;
        while let Some((number, sink)) = self.open.pop_front() {
            self.close(number, sink).await?;
        }
        Ok(std::mem::take(&mut self.outputs))
    }

    /// Takes rows of one bucket that are encoded already.
    pub(crate) async fn write_block(&mut self, place: &BucketRef, block: Block) -> Result<()> {
        let number = self.number_of(place);
        self.encode(number).await?;
        let block = Box::pin(async { Ok(block) });
        self.encodings.push_back(Encoded { bucket: number, span: None, held_bytes: 0, block });
        self.append_all_but(0).await
    }

    /// What [`FileSink::least_copy`] says of the file of a bucket that is about to get rows.
    pub(crate) async fn least_copy(&mut self, place: &BucketRef) -> Result<Option<u64>> {
        let number = self.number_of(place);
        let sink = self.sink_for(number, 0).await?;
        let least = sink.least_copy();
        self.open.push_back((number, sink));
        Ok(least)
    }

    /// Completes the one file of a writer that does not roll, if it got any rows.
    pub(crate) async fn finish_one(mut self) -> Result<Option<DataFile>> {
        let file =
            |output: Output| if let Item::File(file) = output.item { Some(*file) } else { None };
        Ok(self.finish().await?.pop().and_then(file))
    }

    fn number_of(&mut self, place: &BucketRef) -> usize {
        if let Some(number) = self.numbers.get(place) {
            return *number;
        }
        self.buckets.push(Bucket {
            place: place.clone(),
            buffer: Pile::default(),
            rows_taken: 0,
            rows_filed: 0,
            spans: (None, None),
        });
        self.numbers.insert(place.clone(), self.buckets.len() - 1);
        self.buckets.len() - 1
    }

    /// Brings its reservation up to date, and says whether that is all that it may have.
    fn is_short(&mut self) -> bool {
        let encoding: usize = self.encodings.iter().map(|encoded| encoded.held_bytes).sum();
        self.reserved.resize(self.buffered_bytes + encoding);
        self.reserved.is_full()
    }

    /// Frees memory: that of the encodings, and if that is not enough, of the fullest buffers
    /// until they hold half of what they did.
    async fn relieve(&mut self) -> Result<()> {
        self.append_all_but(usize::MAX).await?;
        if !self.is_short() {
            return Ok(());
        }
        let target_bytes = self.buffered_bytes / 2;
        let mut fullest = Vec::from_iter(0..self.buckets.len());
        fullest.retain(|number| self.buckets[*number].buffer.held_bytes() > 0);
        fullest.sort_by_key(|number| self.buckets[*number].buffer.held_bytes());
        while self.buffered_bytes > target_bytes
            && let Some(number) = fullest.pop()
        {
            self.encode(number).await?;
        }
        Ok(())
    }

    async fn encode(&mut self, number: usize) -> Result<()> {
        let bucket = &mut self.buckets[number];
        let held_bytes = bucket.buffer.held_bytes();
        let batches = bucket.buffer.take()?;
        self.buffered_bytes -= held_bytes;
        if !batches.is_empty() {
            self.limits.small_blocks = self.limits.small_blocks.saturating_sub(1);
            let encoding = Arc::clone(&self.encoding);
            let block = self.workers.start(move || encode_block(&encoding, &batches));
            let span = bucket.spans.0.take();
            self.encodings.push_back(Encoded { bucket: number, span, held_bytes, block });
        }
        self.append_all_but(self.workers.depth() - 1).await
    }

    /// Appends encoded blocks until only so many are `left`, or fewer while memory is short.
    async fn append_all_but(&mut self, left: usize) -> Result<()> {
        while (self.is_short() || self.encodings.len() > left)
            && let Some(Encoded { bucket: number, span, block, .. }) = self.encodings.pop_front()
        {
            let block = block.await?;
            let mut sink = self.sink_for(number, block.rows()).await?;
            sink.append(block).await?;
            let filed = &mut self.buckets[number].spans.1;
            *filed = Span::join(filed.take(), span);
            if sink.size() >= self.limits.file_bytes || sink.blocks() >= self.limits.file_blocks {
                self.close(number, sink).await?;
            } else {
                self.open.push_back((number, sink));
            }
        }
        Ok(())
    }

    async fn sink_for(&mut self, number: usize, rows: u64) -> Result<FileSink> {
        let own = self.open.iter().position(|(open, _)| *open == number);
        let taken = own.or((self.open.len() >= self.limits.open_files).then_some(0));
        if let Some((owner, sink)) = taken.and_then(|index| self.open.remove(index)) {
            if owner == number && sink.rows() + rows <= self.limits.file_rows {
                return Ok(sink);
            }
            self.close(owner, sink).await?;
        }
        let (settings, id) = (&self.job.settings, self.job.ids.next());
        let name = match self.holds_vectors {
            true => format!("{}{id}-0.vector.{}", self.prefix, settings.file_format),
            false => data_file_name(&self.prefix, settings, id),
        };
        FileSink::create(
            &self.job,
            &self.encoding,
            &self.buckets[number].place,
            &name,
            self.beside.as_ref(),
        )
        .await
    }

    async fn close(&mut self, number: usize, sink: FileSink) -> Result<()> {
        let mut file = sink.finish(self.workers).await?;
        let bucket = &mut self.buckets[number];
        if let Some(span) = bucket.spans.1.take() {
            span.describe(&mut file);
        } else if !self.encoding.settings().row_tracking {
            // Where rows are tracked, the commit stamps its own id instead.
            file.min_sequence = bucket.rows_filed;
            bucket.rows_filed += file.rows.cast_signed();
            file.max_sequence = bucket.rows_filed - 1;
        }
        self.outputs.push(Output::new(bucket.place.clone(), Item::File(Box::new(file))));
        Ok(())
    }
}

impl Bucket {
    fn push(&mut self, batch: RecordBatch, span: Option<Span>) -> Result<()> {
        self.spans.0 = Span::join(self.spans.0.take(), span);
        self.rows_taken += batch.num_rows() as u64;
        self.buffer.push(batch)
    }
}
