//! Writes rows whose columns are spread over an ordinary file, blob files and a vector file.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use rowsmith_compute::{column_of, select, sizing};
use rowsmith_domain::blob::BlobDescriptor;
use rowsmith_domain::bucket::BucketRef;
use rowsmith_domain::file::{DataFile, MAX_FILE_ROWS};
use rowsmith_domain::group::ColumnSource;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Cells, ChangeSet, Item, Job, Output};

use super::blob_sink::BlobSink;
use crate::{RollingWriter, Workers};

/// More partitions than this take turns: the one that waited longest ends its group.
const MAX_OPEN_GROUPS: usize = 8;

/// A commit gives blob and vector files the row ids of the ordinary file before them, so each group
/// ends as a whole, and its files are listed in that order.
pub(crate) struct DedicatedWriter {
    job: Job,
    workers: Workers,
    ordinary: Vec<Field>,
    blobs: Vec<Field>,
    vectors: Vec<Field>,
    open: VecDeque<Group>,
    outputs: Vec<Output>,
}

struct Group {
    place: BucketRef,
    ordinary: RollingWriter,
    vectors: Option<RollingWriter>,
    /// For each blob column, its finished files and the one being written.
    blobs: Vec<(Vec<DataFile>, Option<BlobSink>)>,
    rows: u64,
    bytes: u64,
}

impl DedicatedWriter {
    /// `None` if all `columns` are ordinary.
    pub(crate) fn new(job: &Job, columns: &[Field], workers: Workers) -> Result<Option<Self>> {
        let dedicated = &job.settings.dedicated;
        let (blobs, rest): (Vec<_>, Vec<_>) =
            columns.iter().cloned().partition(|column| dedicated.is_blob(column));
        let (vectors, ordinary): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|column| dedicated.is_vector(column));
        if ordinary.len() == columns.len() {
            return Ok(None);
        }
        if ordinary.is_empty() {
            return Err(Error::invalid(
                "new rows need a column that is not kept in blob or vector files",
            ));
        }
        let mut job = job.clone();
        // Each open group has two writers, and each of those fills a whole row group.
        let groups = if job.plan.schema.partition_keys.is_empty() { 1 } else { MAX_OPEN_GROUPS };
        job.memory = job.memory.part((job.memory.limit() / (2 * groups)) as u64);
        Ok(Some(Self {
            job,
            workers,
            ordinary,
            blobs,
            vectors,
            open: VecDeque::new(),
            outputs: Vec::new(),
        }))
    }

    /// Makes it write one group per bucket, however large. Blob files still roll.
    pub(crate) fn without_rolling(mut self) -> Self {
        let settings = Arc::make_mut(&mut self.job.settings);
        settings.dedicated.blob_file_bytes.get_or_insert(settings.file_bytes);
        (settings.file_bytes, settings.file_rows) = (u64::MAX, u64::MAX);
        self
    }

    pub(crate) async fn write_to(&mut self, place: &BucketRef, batch: &RecordBatch) -> Result<()> {
        let (settings, mut rest) = (Arc::clone(&self.job.settings), batch.clone());
        while rest.num_rows() > 0 {
            let mut group = self.group_for(place).await?;
            let room = usize::try_from(settings.file_rows.min(MAX_FILE_ROWS) - group.rows)
                .unwrap_or(usize::MAX);
            let rows = rest.slice(0, room.min(rest.num_rows()));
            rest = rest.slice(rows.num_rows(), rest.num_rows() - rows.num_rows());
            self.add(&mut group, &rows).await?;
            if rows.num_rows() == room || group.bytes >= settings.file_bytes {
                self.close(group).await?;
            } else {
                self.open.push_back(group);
            }
        }
        Ok(())
    }

    pub(crate) async fn finish(&mut self) -> Result<Vec<Output>> {
        while let Some(group) = self.open.pop_front() {
            self.close(group).await?;
        }
        Ok(std::mem::take(&mut self.outputs))
    }

    async fn group_for(&mut self, place: &BucketRef) -> Result<Group> {
        let own = self.open.iter().position(|group| group.place == *place);
        match own
            .or((self.open.len() >= MAX_OPEN_GROUPS).then_some(0))
            .and_then(|index| self.open.remove(index))
        {
            Some(group) if own.is_some() => return Ok(group),
            Some(oldest) => self.close(oldest).await?,
            None => {}
        }
        let vectors = (!self.vectors.is_empty())
            .then(|| RollingWriter::for_vectors(&self.job, &self.vectors, self.workers));
        Ok(Group {
            place: place.clone(),
            ordinary: RollingWriter::new(&self.job, &self.ordinary, self.workers)?
                .without_rolling(),
            vectors: vectors.transpose()?.map(RollingWriter::without_rolling),
            blobs: self.blobs.iter().map(|_| Default::default()).collect(),
            rows: 0,
            bytes: 0,
        })
    }

    async fn add(&mut self, group: &mut Group, rows: &RecordBatch) -> Result<()> {
        for (writer, columns) in
            [(Some(&mut group.ordinary), &self.ordinary), (group.vectors.as_mut(), &self.vectors)]
        {
            let (Some(writer), values) = (writer, select(rows, columns)?) else { continue };
            group.bytes += sizing::batch_bytes(&values) as u64;
            writer.write_to(&group.place, &values).await?;
        }
        group.rows += rows.num_rows() as u64;
        let file_bytes =
            self.job.settings.dedicated.blob_file_bytes.unwrap_or(self.job.settings.file_bytes);
        for (column, (files, open)) in self.blobs.iter().zip(&mut group.blobs) {
            let values = column_of(rows, column)?;
            for row in 0..rows.num_rows() {
                let mut sink = match open.take() {
                    Some(sink) => sink,
                    None => BlobSink::create(&self.job, column, &group.place, None).await?,
                };
                sink.push(values, row).await?;
                if sink.size() >= file_bytes {
                    files.push(sink.finish().await?)
                } else {
                    *open = Some(sink)
                }
            }
        }
        Ok(())
    }

    async fn close(&mut self, group: Group) -> Result<()> {
        let mut files = Vec::from_iter(group.ordinary.finish_one().await?);
        for (finished, open) in group.blobs {
            files.extend(finished);
            if let Some(sink) = open {
                files.push(sink.finish().await?);
            }
        }
        if let Some(vectors) = group.vectors {
            files.extend(vectors.finish_one().await?);
        }
        self.outputs.extend(
            files
                .into_iter()
                .map(|file| Output::new(group.place.clone(), Item::File(Box::new(file)))),
        );
        Ok(())
    }
}

/// Refuses a value that is no descriptor in a column of `blob-descriptor-field`.
pub(crate) fn check_inline(job: &Job, batch: &RecordBatch) -> Result<()> {
    for name in &job.settings.dedicated.inline {
        let values = batch.column_by_name(name).and_then(|values| values.as_binary_opt::<i32>());
        for value in values.into_iter().flatten().flatten() {
            BlobDescriptor::stored(value)
                .map_err(|error| error.within(format!("column `{name}`")))?;
        }
    }
    Ok(())
}

/// Stages the updates of `changes` if its columns are kept in blob files, and else gives `None`.
/// The other rows of a group get placeholders, so no old blob is copied.
pub async fn update_blobs(job: &Job, changes: &ChangeSet) -> Result<Option<Vec<Output>>> {
    if !changes.columns.iter().any(|column| job.settings.dedicated.is_blob(column)) {
        let mut inline = changes
            .updates
            .iter()
            .filter(|_| !job.settings.dedicated.inline.is_empty())
            .flat_map(Cells::values);
        return inline.try_for_each(|values| check_inline(job, &values?)).map(|()| None);
    }
    let mut outputs = Vec::new();
    for cells in &changes.updates {
        let group = &job.plan.groups[cells.rows.group];
        let sources = job.plan.sources(group, &changes.columns)?;
        for (at, (column, source)) in changes.columns.iter().zip(sources).enumerate() {
            let has_older = matches!(source, ColumnSource::Pieces(_));
            let mut first_row_id = group.require_row_range()?.first;
            for mut file in update_column(job, cells, at, column, has_older).await? {
                file.first_row_id = Some(first_row_id);
                first_row_id = first_row_id.saturating_add_unsigned(file.rows);
                outputs.push(Output::new(group.place(), Item::File(Box::new(file))));
            }
        }
    }
    Ok(Some(outputs))
}

/// The files for `column`, which is at the index `at` in `cells`. One after another, they have all
/// rows of the group.
async fn update_column(
    job: &Job,
    cells: &Cells,
    at: usize,
    column: &Field,
    has_older: bool,
) -> Result<Vec<DataFile>> {
    let group = &job.plan.groups[cells.rows.group];
    let place = group.place();
    let file_bytes = job.settings.dedicated.blob_file_bytes.unwrap_or(job.settings.file_bytes);
    let mut positions = cells.rows.positions.iter();
    let mut files = Vec::new();
    let mut finished_rows = 0;
    let mut sink = BlobSink::create(job, column, &place, Some(&group.anchor)).await?;
    for values in cells.values() {
        let values = values?;
        for (row, position) in (0..values.num_rows()).zip(&mut positions) {
            if sink.rows() > 0 && sink.size() >= file_bytes {
                finished_rows += sink.rows();
                files.push(sink.finish().await?);
                sink = BlobSink::create(job, column, &place, Some(&group.anchor)).await?;
            }
            sink.skip_to(u64::from(position) - finished_rows, has_older);
            sink.push(values.column(at), row).await?;
        }
    }
    sink.skip_to(group.rows() - finished_rows, has_older);
    files.push(sink.finish().await?);
    Ok(files)
}
