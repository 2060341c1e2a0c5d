//! Stages the update of one group, row group by row group.

use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;
use rowsmith_compute::patch::Patch;
use rowsmith_compute::sizing::batch_bytes;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::data::parquet::{Chunk, ColumnWriter, Encoder, ParquetFile, RowGroup};
use rowsmith_format::data::{Block, Encoding, OpenFile, positions};
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_ports::{Cells, Job, Output};
use rowsmith_table::{FileSink, GroupReader, Origin, Workers};

use crate::splice::Splice;

/// Stages the file that gives `cells` their new values.
pub(crate) async fn stage(
    job: &Job,
    cells: &Cells,
    encoding: &Arc<Encoding>,
    workers: Workers,
) -> Result<Output> {
    let (group, columns) = (&job.plan.groups[cells.rows.group], encoding.columns());
    let encoder =
        encoding.parquet().ok_or_else(|| Error::internal("native writes only Parquet"))?;
    let reader = GroupReader::open(job, group, columns, workers).await?;
    let patch = Patch::new(&cells.rows.positions, &cells.values);
    let patches = (0..columns.len()).map(|index| patch.column(index)).collect::<Result<_>>()?;
    let update = Update { reader: &reader, encoder, columns, patches, workers };

    let budget = encoding.settings().memory_limit / 2;
    let new_bytes = cells.values.iter().map(|batch| batch_bytes(batch) as u64).sum::<u64>();
    let Some((row_groups, largest)) =
        update.row_groups(new_bytes).filter(|(_, largest)| *largest <= budget)
    else {
        return rowsmith_table::rewrite(job, group, &reader, columns, &patch, workers).await;
    };
    let mut sink = FileSink::create(job, encoding, &group.directory).await?;
    let pending: Vec<_> = row_groups.iter().map(|rows| update.row_group(rows)).collect();
    let mut built = stream::iter(pending).buffered(workers.depth_within(budget, 2 * largest));
    while let Some(row_group) = built.try_next().await? {
        sink.append(Block::Parquet(row_group)).await?;
    }
    rowsmith_table::update_of(group, sink.finish().await?)
}

struct Update<'a> {
    reader: &'a GroupReader,
    encoder: &'a Arc<Encoder>,
    columns: &'a [Field],
    patches: Vec<Patch>,
    workers: Workers,
}

impl<'a> Update<'a> {
    /// The new file's row groups, and about how many bytes the largest will hold in memory.
    ///
    /// They are those of the file that has the most to copy, if anything can be copied.
    fn row_groups(&self, new_bytes: u64) -> Option<(Vec<Range<u64>>, u64)> {
        let copyable = (0..self.columns.len()).filter_map(|column| self.copyable(column));
        let (guide, _) = copyable
            .max_by_key(|(file, stored)| file.stored_bytes(&stored.name, &(0..u64::MAX)))?;
        let row_groups: Vec<_> =
            guide.row_groups().iter().filter(|rows| !rows.is_empty()).cloned().collect();
        let changed = self.patches.first()?.count(&(0..u64::MAX)).max(1);
        let bytes = |rows: &Range<u64>| {
            let stored = (0..self.columns.len()).filter_map(|column| self.stored(column));
            let old: u64 = stored.map(|(file, stored)| file.stored_bytes(&stored.name, rows)).sum();
            old + new_bytes / changed * self.patches[0].count(rows)
        };
        let largest = row_groups.iter().map(bytes).max()?;
        Some((row_groups, largest))
    }

    async fn row_group(&self, rows: &Range<u64>) -> Result<RowGroup> {
        let mut chunks = Vec::new();
        for column in 0..self.columns.len() {
            chunks.extend(match self.splice(column, rows).await? {
                Some(spliced) => spliced,
                None => self.encode(column, rows).await?,
            });
        }
        Ok(RowGroup { rows: rows.end - rows.start, chunks })
    }

    /// The column's chunks with only the changed pages encoded anew, if its file allows that.
    async fn splice(&self, column: usize, rows: &Range<u64>) -> Result<Option<Vec<Chunk>>> {
        let Some((file, stored)) = self.copyable(column) else { return Ok(None) };
        let Some(row_group) = file.row_groups().iter().position(|stored| stored == rows) else {
            return Ok(None);
        };
        let leaves = file.leaves(&stored.name);
        let fetched = file
            .source()
            .fetch(leaves.iter().map(|leaf| file.chunk_range(row_group, *leaf)).collect())
            .await?;
        let (file, stored, patch) =
            (Arc::clone(file), stored.clone(), self.patches[column].clone());
        let (splice, encoder) =
            (Splice { file, fetched, row_group, leaves, stored, patch }, Arc::clone(self.encoder));
        self.workers.start(move || splice.run(&encoder.columns()[column])).await
    }

    /// The column's chunks, all encoded anew.
    async fn encode(&self, column: usize, rows: &Range<u64>) -> Result<Vec<Chunk>> {
        let mut wanted = RoaringBitmap::new();
        wanted.insert_range(positions(rows));
        let mut old_rows =
            self.reader.read(&self.columns[column..=column], wanted, Nanos::Timestamp)?;
        let (mut writer, mut next) = (ColumnWriter::default(), rows.start);
        while let Some(old) = old_rows.try_next().await? {
            let (start, patch, encoder) =
                (next, self.patches[column].clone(), Arc::clone(self.encoder));
            next += old.num_rows() as u64;
            let write = move || {
                for new in patch.apply(start, &old)? {
                    writer.write(&encoder.columns()[column], new.column(0))?;
                }
                Ok(writer)
            };
            writer = self.workers.start(write).await?;
        }
        self.workers.start(move || writer.finish()).await
    }

    fn stored(&self, column: usize) -> Option<(&'a Arc<ParquetFile>, &'a Field)> {
        match self.reader.origin(&self.columns[column])? {
            Origin::File(OpenFile::Parquet(file), stored) => Some((file, stored)),
            _ => None,
        }
    }

    fn copyable(&self, column: usize) -> Option<(&'a Arc<ParquetFile>, &'a Field)> {
        self.stored(column)
            .filter(|(file, stored)| file.can_copy(stored, &self.encoder.columns()[column]))
    }
}
