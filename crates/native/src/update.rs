//! Writes a group's columns anew, row group by row group, copying the pages that stay the same.

use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;
use rowsmith_compute::patch::{Patch, Patches, Removal};
use rowsmith_domain::file::{DataFile, data_file_name};
use rowsmith_domain::tracking::rewritten_columns;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::data::parquet::{
    Chunk, ColumnWriter, Encoder, Outline, ParquetFile, RowGroup,
};
use rowsmith_format::data::{Block, Encoding, OpenFile, positions};
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_ports::{Cells, Claim, FileEdit, Job, Output};
use rowsmith_table::{Blocks, FileSink, GroupReader, Origin, Workers};

use crate::splice::Splice;

/// A row group is cut short once its new values reach this size.
const MAX_PATCH_BYTES: u64 = 16 << 20;
/// A compaction joins row groups that are below both of these, so that reads stay quick.
const WORTH_KEEPING: (u64, u64) = (20_000, 1 << 20);

/// Stages the file that gives `cells` their new values of `columns`. Without a Parquet `encoding`,
/// or with nothing to copy, it encodes the columns anew.
pub(crate) async fn stage(
    job: &Job,
    cells: &Cells,
    columns: &[Field],
    encoding: Option<&Arc<Encoding>>,
    workers: Workers,
) -> Result<Output> {
    let group = &job.plan.groups[cells.rows.group];
    let reader = GroupReader::open(job, group, columns, workers).await?;
    let Some(copier) = encoding.and_then(|encoding| Copier::new(&reader, encoding, workers)) else {
        return rowsmith_table::rewrite(job, cells, &reader, columns, workers).await;
    };
    rowsmith_table::update_of(group, copier.write(job, cells).await?)
}

/// Stages the file that takes the place of the one that `edit` changes.
pub(crate) async fn edit_file(
    job: &Job,
    edit: &FileEdit,
    encoding: Option<&Arc<Encoding>>,
    workers: Workers,
) -> Result<DataFile> {
    let columns = &rewritten_columns(&job.plan.schema, &job.settings);
    let group = &job.plan.groups[edit.cells.rows.group];
    let reader = GroupReader::open(job, group, columns, workers).await?;
    let Some(mut copier) = encoding.and_then(|encoding| Copier::new(&reader, encoding, workers))
    else {
        return rowsmith_table::rewrite_file(job, edit, &reader, workers).await;
    };
    let among_set = |column: &Field| edit.columns.iter().position(|set| set.id == column.id);
    copier.patched = columns.iter().map(among_set).collect();
    copier.removal = Removal::new(edit.removed.positions.clone());
    copier.write(job, &edit.cells).await
}

/// The group's row groups as they are, if they can be copied and are large enough to keep.
pub(crate) fn copy<'a>(
    reader: &'a GroupReader,
    encoding: &Arc<Encoding>,
    least_copy: Option<u64>,
    workers: Workers,
) -> Option<Blocks<'a>> {
    let mut copier = Copier::new(reader, encoding, workers)?;
    copier.least_copy = least_copy;
    copier.kept_blocks()
}

/// The group's row groups without the rows `left_out`, if they can be copied, are large enough to
/// keep, and fit a file.
pub(crate) fn copy_without<'a>(
    reader: &'a GroupReader,
    left_out: RoaringBitmap,
    encoding: &Arc<Encoding>,
    workers: Workers,
) -> Option<Blocks<'a>> {
    let mut copier = Copier::new(reader, encoding, workers)?;
    copier.removal = Removal::new(left_out);
    copier.kept_blocks()
}

struct Copier<'a> {
    reader: &'a GroupReader,
    encoding: Arc<Encoding>,
    encoder: Arc<Encoder>,
    workers: Workers,
    /// Those of the file that has the most to copy.
    row_groups: Vec<Range<u64>>,
    /// The stored bytes of the largest.
    largest: u64,
    /// Which column of a patch belongs to each column of the file, if one does.
    patched: Vec<Option<usize>>,
    removal: Removal,
    /// The fewest bytes of pages that are worth leaving unread, if the store can copy them.
    least_copy: Option<u64>,
}

impl<'a> Copier<'a> {
    /// `None` if nothing can be copied within the memory limit.
    fn new(reader: &'a GroupReader, encoding: &Arc<Encoding>, workers: Workers) -> Option<Self> {
        let (encoder, encoding) = (Arc::clone(encoding.parquet()?), Arc::clone(encoding));
        let mut copier = Self {
            patched: (0..encoding.columns().len()).map(Some).collect(),
            reader,
            encoding,
            encoder,
            workers,
            row_groups: Vec::new(),
            largest: 0,
            removal: Removal::default(),
            least_copy: None,
        };
        let columns = 0..copier.encoding.columns().len();
        let copyable = columns.clone().filter_map(|column| copier.copyable(column));
        let (guide, _) = copyable
            .max_by_key(|(file, stored)| file.stored_bytes(&stored.name, &(0..u64::MAX)))?;
        copier.row_groups =
            guide.row_groups().iter().filter(|rows| !rows.is_empty()).cloned().collect();
        let bytes = |rows: &Range<u64>| {
            let stored = columns.clone().filter_map(|column| copier.stored(column));
            stored.map(|(file, stored)| file.stored_bytes(&stored.name, rows)).sum::<u64>()
        };
        copier.largest = copier.row_groups.iter().map(bytes).max()?;
        (copier.largest <= copier.budget()).then_some(copier)
    }

    /// No less than the stored bytes of all its row groups.
    fn most_bytes(&self) -> u64 {
        self.largest.saturating_mul(self.row_groups.len() as u64)
    }

    fn budget(&self) -> u64 {
        self.reader.pool().step(Claim::Streaming).limit() as u64
    }

    /// Stages its columns with the new values of `cells`, beside the file that they came from.
    async fn write(mut self, job: &Job, cells: &Cells) -> Result<DataFile> {
        let group = &job.plan.groups[cells.rows.group];
        let name = data_file_name(&job.settings.file_prefix, &job.settings, job.ids.next());
        let mut sink =
            FileSink::create(job, &self.encoding, &group.place(), &name, Some(&group.anchor))
                .await?;
        self.least_copy = sink.least_copy();
        let workers = self.workers;
        let mut blocks = self.blocks(Patches::new(cells.rows.positions.clone(), cells.values()));
        while let Some(block) = blocks.try_next().await? {
            sink.append(block).await?;
        }
        sink.finish(workers).await
    }

    /// Its row groups without new values, if they are large enough to keep and fit a file.
    fn kept_blocks(self) -> Option<Blocks<'a>> {
        let most_rows = self.row_groups.iter().map(|rows| rows.end - rows.start).max()?;
        let is_worth_keeping = most_rows >= WORTH_KEEPING.0 || self.largest >= WORTH_KEEPING.1;
        let fits = most_rows <= self.encoding.settings().file_rows;
        (is_worth_keeping && fits).then(|| self.blocks(Patches::none()))
    }

    fn blocks(self, mut patches: Patches) -> Blocks<'a> {
        let patch_bytes = MAX_PATCH_BYTES.min(self.budget() / 8);
        let memory = self.reader.pool().step(Claim::Streaming);
        let block_bytes = 2 * (self.largest + patch_bytes / 2);
        let (depth, reserved) = self.workers.reserve(&memory, block_bytes);
        let mut left = std::collections::VecDeque::from(self.row_groups.clone());
        let cuts = std::iter::from_fn(move || {
            let rows = left.pop_front()?;
            Some(patches.until(rows.end, patch_bytes).map(|(end, patch)| {
                if end < rows.end {
                    left.push_front(end..rows.end);
                }
                (rows.start..end, patch)
            }))
        });
        let removal = self.removal.clone();
        let cuts = cuts.filter(move |cut| !matches!(cut, Ok((rows, _)) if removal.count(rows) == rows.end - rows.start));
        let copier = Arc::new(self);
        let block = move |(rows, patch)| Arc::clone(&copier).block(rows, patch);
        let blocks = stream::iter(cuts).map_ok(block).try_buffered(depth).boxed();
        rowsmith_table::holding(blocks, reserved)
    }

    async fn block(self: Arc<Self>, rows: Range<u64>, patch: Patch) -> Result<Block> {
        let mut chunks = Vec::new();
        for column in 0..self.encoding.columns().len() {
            let patch = match self.patched[column] {
                Some(index) => patch.column(index)?,
                None => Patch::default(),
            };
            chunks.extend(match self.splice(column, &rows, &patch).await? {
                Some(spliced) => spliced,
                None => self.encode(column, &rows, patch).await?,
            });
        }
        Ok(Block::Parquet(RowGroup {
            rows: rows.end - rows.start - self.removal.count(&rows),
            chunks,
        }))
    }

    /// The column's chunks with only the changed pages encoded anew, if its file allows that.
    async fn splice(
        &self,
        column: usize,
        rows: &Range<u64>,
        patch: &Patch,
    ) -> Result<Option<Vec<Chunk>>> {
        let keeps_some = patch.replacing(rows).is_none();
        let Some((file, stored)) = self.copyable(column).filter(|_| keeps_some) else {
            return Ok(None);
        };
        let Some(row_group) = file.row_groups().iter().position(|stored| stored == rows) else {
            return Ok(None);
        };
        let leaves = file.leaves(&stored.name);
        let touches = |rows: &Range<u64>| patch.count(rows) + self.removal.count(rows) > 0;
        let is_untouched = !touches(rows);
        let blooms = Vec::from_iter(leaves.iter().enumerate().map(|(number, leaf)| {
            let is_kept = is_untouched && self.encoder.columns()[column].has_bloom(number);
            if is_kept { file.bloom_range(row_group, *leaf) } else { None }
        }));
        let mut ranges = Vec::from_iter(blooms.iter().flatten().cloned());
        let mut outlines: Vec<Option<Outline>> = Vec::new();
        for (number, leaf) in leaves.iter().enumerate() {
            let makes_bloom =
                self.encoder.columns()[column].has_bloom(number) && blooms[number].is_none();
            // Leaves are decoded together, also for rows in which only another's page changes.
            let needs_all_pages = makes_bloom || (!is_untouched && leaves.len() > 1);
            let mut outline = None;
            if let Some(least_copy) = self.least_copy
                && self.most_bytes() >= least_copy
                && !needs_all_pages
            {
                outline = file.outline(row_group, *leaf);
                if !is_untouched && let Some(outline) = &mut outline {
                    outline.read_for(touches, least_copy);
                }
            }
            match &outline {
                Some(outline) => ranges.extend(outline.ranges()),
                None => ranges.push(file.chunk_range(row_group, *leaf)),
            }
            outlines.push(outline);
        }
        let fetched = file.source().fetch(ranges).await?;
        let (file, stored, patch) = (Arc::clone(file), stored.clone(), patch.clone());
        let splice = Splice {
            file,
            fetched,
            row_group,
            leaves,
            outlines,
            blooms,
            stored,
            patch,
            removal: self.removal.clone(),
        };
        let encoder = Arc::clone(&self.encoder);
        self.workers.start(move || splice.run(&encoder.columns()[column])).await
    }

    /// The column's chunks, all encoded anew.
    async fn encode(&self, column: usize, rows: &Range<u64>, patch: Patch) -> Result<Vec<Chunk>> {
        let (mut given, patch) = match patch.replacing(rows) {
            Some(values) => (stream::iter(values).map(Ok::<_, Error>).boxed(), Patch::default()),
            None => {
                let mut wanted = RoaringBitmap::new();
                wanted.insert_range(positions(rows));
                let columns = &self.encoding.columns()[column..=column];
                (self.reader.read(columns, wanted, Nanos::Timestamp)?, patch)
            }
        };
        let (mut writer, mut next) = (ColumnWriter::default(), rows.start);
        while let Some(batch) = given.try_next().await? {
            let (start, patch, encoder) = (next, patch.clone(), Arc::clone(&self.encoder));
            next += batch.num_rows() as u64;
            let removal = self.removal.clone();
            let write = move || {
                let mut position = start;
                for new in patch.apply(start, &batch)? {
                    let left = removal.apply(position, &new)?;
                    position += new.num_rows() as u64;
                    if left.num_rows() > 0 {
                        writer.write(&encoder.columns()[column], left.column(0))?;
                    }
                }
                Ok(writer)
            };
            writer = self.workers.start(write).await?;
        }
        let encoder = Arc::clone(&self.encoder);
        self.workers.start(move || encoder.columns()[column].with_blooms(writer.finish()?)).await
    }

    fn stored(&self, column: usize) -> Option<(&'a Arc<ParquetFile>, &'a Field)> {
        match self.reader.origin(&self.encoding.columns()[column])? {
            Origin::File(OpenFile::Parquet(file), stored) => Some((file, stored)),
            _ => None,
        }
    }

    fn copyable(&self, column: usize) -> Option<(&'a Arc<ParquetFile>, &'a Field)> {
        self.stored(column)
            .filter(|(file, stored)| file.can_copy(stored, &self.encoder.columns()[column]))
    }
}
