//! Writes rows to files of the target size, partition by partition, in bounded memory.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use async_trait::async_trait;
use futures::future::BoxFuture;
use rowsmith_compute::{partition, sizing};
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::file::{DataFile, MAX_FILE_ROWS};
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::location::Location;
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::data::{Block, Encoding};
use rowsmith_ports::{Job, Output, RowWriter};

use crate::{FileSink, Workers};

/// More partitions than this take turns: the one that waited longest ends its file.
const MAX_OPEN_FILES: usize = 64;
/// The least and most decoded bytes of a row group, unless an option says otherwise.
const BLOCK_BYTES: (u64, u64) = (1 << 20, 16 << 20);
/// Batches below this size are joined, or their bookkeeping would outweigh their values.
const SMALL_BATCH_BYTES: u64 = 16 << 10;
const SMALL_BATCHES_TO_JOIN: usize = 32;

/// Buffers each partition's rows into blocks, encodes several at once, and appends them in order.
pub struct RollingWriter {
    job: Job,
    encoding: Arc<Encoding>,
    partitioning: Partitioning,
    workers: Workers,
    limits: Limits,
    partitions: Vec<Partition>,
    numbers: HashMap<BinaryRow, usize>,
    buffered_bytes: u64,
    encodings: VecDeque<(usize, BoxFuture<'static, Result<Block>>)>,
    /// Open files by partition number, the least recently used first.
    open: VecDeque<(usize, FileSink)>,
    outputs: Vec<Output>,
}

struct Limits {
    file_bytes: u64,
    file_rows: u64,
    block_bytes: u64,
    buffered_bytes: u64,
    encodings: usize,
}

struct Partition {
    values: BinaryRow,
    directory: Location,
    buffer: Vec<RecordBatch>,
    /// How many batches at the end of the buffer are small.
    small_batches: usize,
    buffered_bytes: u64,
    rows_taken: u64,
    rows_filed: i64,
}

impl RollingWriter {
    /// A writer of new rows that have `columns`.
    pub fn new(job: &Job, columns: &[Field], workers: Workers) -> Result<Self> {
        let settings = &job.settings;
        let budget = settings.memory_limit / 2;
        let share = (budget / workers.depth() as u64).clamp(BLOCK_BYTES.0, BLOCK_BYTES.1);
        let block_bytes = settings
            .block_bytes
            .unwrap_or(share)
            .min(settings.file_bytes)
            .min(budget.max(share))
            .max(1);
        let limits = Limits {
            file_bytes: settings.file_bytes,
            file_rows: settings.file_rows.min(MAX_FILE_ROWS),
            block_bytes,
            buffered_bytes: block_bytes.max(budget / 2),
            encodings: workers.depth_within(budget, block_bytes),
        };
        Ok(Self {
            encoding: Arc::new(Encoding::new(columns, settings)?),
            partitioning: Partitioning::new(&job.plan.table, &job.plan.schema, job.clock.zone())?,
            job: job.clone(),
            workers,
            limits,
            partitions: Vec::new(),
            numbers: HashMap::new(),
            buffered_bytes: 0,
            encodings: VecDeque::new(),
            open: VecDeque::new(),
            outputs: Vec::new(),
        })
    }

    /// Makes it write one file per partition, however large.
    pub(crate) fn without_rolling(mut self) -> Self {
        (self.limits.file_bytes, self.limits.file_rows) = (u64::MAX, u64::MAX);
        self
    }

    /// Takes rows of one partition.
    pub(crate) async fn write_to(&mut self, values: &BinaryRow, batch: &RecordBatch) -> Result<()> {
        let number = self.number_of(values)?;
        for mut piece in
            sizing::split(batch, usize::try_from(self.limits.block_bytes).unwrap_or(usize::MAX))
        {
            while piece.num_rows() > 0 {
                let room = self.limits.file_rows
                    - self.partitions[number].rows_taken % self.limits.file_rows;
                let rows = piece.num_rows().min(usize::try_from(room).unwrap_or(usize::MAX));
                self.buffered_bytes += self.partitions[number].push(piece.slice(0, rows))?;
                piece = piece.slice(rows, piece.num_rows() - rows);
                if rows as u64 == room
                    || self.partitions[number].buffered_bytes >= self.limits.block_bytes
                {
                    self.encode(number).await?;
                }
            }
        }
        Ok(())
    }

    /// Takes rows of one partition that are encoded already.
    pub(crate) async fn write_block(&mut self, values: &BinaryRow, block: Block) -> Result<()> {
        let number = self.number_of(values)?;
        self.encode(number).await?;
        self.encodings.push_back((number, Box::pin(async { Ok(block) })));
        self.append_all_but(0).await
    }

    /// Completes the one file of a writer that does not roll, if it got any rows.
    pub(crate) async fn finish_one(mut self) -> Result<Option<DataFile>> {
        let file = |output| if let Output::File(_, file) = output { Some(*file) } else { None };
        Ok(self.finish().await?.pop().and_then(file))
    }

    fn number_of(&mut self, values: &BinaryRow) -> Result<usize> {
        if let Some(number) = self.numbers.get(values) {
            return Ok(*number);
        }
        self.partitions.push(Partition {
            directory: self.partitioning.bucket_directory(values, BucketId(0))?,
            values: values.clone(),
            buffer: Vec::new(),
            small_batches: 0,
            buffered_bytes: 0,
            rows_taken: 0,
            rows_filed: 0,
        });
        self.numbers.insert(values.clone(), self.partitions.len() - 1);
        Ok(self.partitions.len() - 1)
    }

    /// Encodes the fullest buffers until half of the allowance is free again.
    async fn relieve(&mut self) -> Result<()> {
        let mut fullest = Vec::from_iter(0..self.partitions.len());
        fullest.sort_by_key(|number| self.partitions[*number].buffered_bytes);
        while let Some(number) =
            fullest.pop().filter(|_| self.buffered_bytes > self.limits.buffered_bytes / 2)
        {
            self.encode(number).await?;
        }
        Ok(())
    }

    async fn encode(&mut self, number: usize) -> Result<()> {
        let partition = &mut self.partitions[number];
        let (batches, encoding) =
            (std::mem::take(&mut partition.buffer), Arc::clone(&self.encoding));
        self.buffered_bytes -= std::mem::take(&mut partition.buffered_bytes);
        partition.small_batches = 0;
        if !batches.is_empty() {
            self.encodings.push_back((number, self.workers.start(move || encoding.block(batches))));
        }
        self.append_all_but(self.limits.encodings - 1).await
    }

    async fn append_all_but(&mut self, left: usize) -> Result<()> {
        while self.encodings.len() > left
            && let Some((number, block)) = self.encodings.pop_front()
        {
            let block = block.await?;
            let mut sink = self.sink_for(number, block.rows()).await?;
            sink.append(block).await?;
            if sink.size() >= self.limits.file_bytes {
                self.close(number, sink).await?;
            } else {
                self.open.push_back((number, sink));
            }
        }
        Ok(())
    }

    async fn sink_for(&mut self, number: usize, rows: u64) -> Result<FileSink> {
        let own = self.open.iter().position(|(open, _)| *open == number);
        let taken = own.or((self.open.len() >= MAX_OPEN_FILES).then_some(0));
        if let Some((owner, sink)) = taken.and_then(|index| self.open.remove(index)) {
            if owner == number && sink.rows() + rows <= self.limits.file_rows {
                return Ok(sink);
            }
            self.close(owner, sink).await?;
        }
        FileSink::create(&self.job, &self.encoding, &self.partitions[number].directory).await
    }

    async fn close(&mut self, number: usize, sink: FileSink) -> Result<()> {
        let (mut file, partition) = (sink.finish().await?, &mut self.partitions[number]);
        // Where rows are tracked, the commit stamps its own id instead.
        if !self.encoding.settings().row_tracking {
            file.min_sequence = partition.rows_filed;
            partition.rows_filed += file.rows.cast_signed();
            file.max_sequence = partition.rows_filed - 1;
        }
        self.outputs.push(Output::File(partition.values.clone(), Box::new(file)));
        Ok(())
    }
}

#[async_trait]
impl RowWriter for RollingWriter {
    async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        for (values, rows) in partition::split(batch, self.partitioning.columns())? {
            self.write_to(&values, &rows).await?;
        }
        if self.buffered_bytes > self.limits.buffered_bytes {
            self.relieve().await?;
        }
        Ok(())
    }

    async fn finish(&mut self) -> Result<Vec<Output>> {
        for number in 0..self.partitions.len() {
            self.encode(number).await?;
        }
        self.append_all_but(0).await?;
        while let Some((number, sink)) = self.open.pop_front() {
            self.close(number, sink).await?;
        }
        Ok(std::mem::take(&mut self.outputs))
    }
}

impl Partition {
    /// Buffers `batch`, and returns its size.
    fn push(&mut self, batch: RecordBatch) -> Result<u64> {
        let (bytes, schema) = (sizing::batch_bytes(&batch) as u64, batch.schema());
        self.rows_taken += batch.num_rows() as u64;
        self.buffered_bytes += bytes;
        self.buffer.push(batch);
        self.small_batches = if bytes < SMALL_BATCH_BYTES { self.small_batches + 1 } else { 0 };
        if self.small_batches == SMALL_BATCHES_TO_JOIN {
            let small =
                self.buffer.split_off(self.buffer.len() - std::mem::take(&mut self.small_batches));
            self.buffer.push(concat_batches(&schema, &small).map_err(Error::internal)?);
        }
        Ok(bytes)
    }
}
