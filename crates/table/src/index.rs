//! Builds one file of a global index.

use std::io::{BufWriter, IntoInnerError};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use bytes::Bytes;
use futures::TryStreamExt;
use rowsmith_compute::datums::datum_at;
use rowsmith_compute::keyed::with_key_order;
use rowsmith_compute::last_numbers;
use rowsmith_compute::sort::Sorter;
use rowsmith_compute::spill::{Room, Shelf, Shelved, Spool};
use rowsmith_compute::vectors::each_vector;
use rowsmith_domain::index::{IndexFile, IndexKind, IndexShard};
use rowsmith_domain::location::Location;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::index::btree::BtreeEncoder;
use rowsmith_format::index::{Sealer, TextIndexer, VectorBatch, Vectors, build_vector_index};
use rowsmith_ports::{Batches, Job, ReadRequest};

use crate::Workers;
use crate::keyed::without_last;

const PIECE_BYTES: usize = 2 << 20;

/// Stages the file of `shard`, unless it has only null vectors.
pub async fn build_index(
    job: &Job,
    shard: &IndexShard,
    workers: Workers,
) -> Result<Option<IndexFile>> {
    let (mut job, mut request, kind) =
        (job.clone(), ReadRequest::default(), IndexKind::of(&shard.index_type)?);
    job.plan = Arc::new(shard.plan.clone());
    request.columns = vec![shard.column.clone(), Field::row_id()];
    request.rows = Some(job.plan.route(&RowIds::from_iter([shard.range]))?);
    let name = format!(
        "{}{}-global-index-{}.index",
        if kind == IndexKind::Vector { "vector-" } else { "" },
        shard.index_type,
        job.ids.next()
    );
    let file = job
        .settings
        .indexes
        .external_path
        .clone()
        .unwrap_or(job.plan.table.root().join("index"))
        .join(&name);
    let build = Build { batches: crate::read(&job, request, workers)?, shard, rows: 0, workers };
    match kind {
        IndexKind::Btree => build.btree(&job, file).await.map(Some),
        IndexKind::FullText => build.text(&job, file).await.map(Some),
        IndexKind::Vector => build.vectors(&job, file).await,
    }
}

struct Build<'a> {
    batches: Batches,
    shard: &'a IndexShard,
    rows: u64,
    workers: Workers,
}

impl Build<'_> {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.batches.try_next().await?;
        self.rows += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64;
        Ok(batch)
    }

    async fn btree(mut self, job: &Job, file: Location) -> Result<IndexFile> {
        let (shard, mut sorter) = (self.shard, Sorter::new(&Room::of(job)));
        while let Some(batch) = self.next().await? {
            sorter.push(with_key_order(&batch)?)?;
        }
        let (mut encoder, mut upload, mut size) =
            (BtreeEncoder::new(shard.column.kind().clone()), job.storage.upload(&file).await?, 0);
        for batch in self.workers.start(move || sorter.finish()).await?.all() {
            let batch = without_last(&batch?);
            for (row, row_id) in last_numbers(&batch).iter().enumerate() {
                encoder
                    .push(&datum_at(batch.column(0), row)?, row_id.abs_diff(shard.range.first))?;
            }
            let ready = encoder.take_ready();
            size += ready.len() as u64;
            upload.append(vec![ready.into()]).await?;
        }
        let (tail, meta) = encoder.finish()?;
        let built = shard.built(file, size + tail.len() as u64, self.rows, meta);
        upload.append(vec![tail.into()]).await?;
        upload.finish().await.map(|()| built)
    }

    async fn text(mut self, job: &Job, file: Location) -> Result<IndexFile> {
        let mut indexer = TextIndexer::new(&self.shard.options)?;
        while let Some(batch) = self.next().await? {
            add_texts(&mut indexer, &batch, self.shard.range.first)?;
        }
        let mut content = self.workers.start(move || indexer.finish()).await?;
        let mut sealer = Sealer::default();
        sealer.observe(&content);
        content.extend(sealer.finish());
        let meta = serde_json::to_vec(&self.shard.options).map_err(Error::internal_from)?;
        let built = self.shard.built(file, content.len() as u64, self.rows, meta);
        job.storage.write(&built.file, content.into()).await.map(|()| built)
    }

    async fn vectors(mut self, job: &Job, file: Location) -> Result<Option<IndexFile>> {
        let IndexShard { column, index_type, options, range, .. } = self.shard.clone();
        let mut dimension = options.get("dimension").and_then(|text| text.trim().parse().ok());
        // The library that builds the index takes its memory outside the pool, and needs most.
        let room = Room::of(job).shared_by(4);
        let (mut shelf, mut shelved, mut count) = (Shelf::new(&room), Vec::new(), 0);
        while let Some(batch) = self.next().await? {
            let before = count;
            each_vector(&batch, &column, &mut dimension, |_, _| count += 1)?;
            if count > before {
                shelved.push(shelf.put(batch)?);
            }
        }
        let Some(dimension) = dimension.filter(|_| count > 0) else { return Ok(None) };

        let threads = (self.workers.depth() - 1).max(1);
        let build = move || {
            let flat = |batch: &Shelved| flattened(&batch.get()?, &column, range.first);
            let vectors = Vectors { count, dimension, batches: shelved.iter().map(flat) };
            let mut content = BufWriter::with_capacity(PIECE_BYTES, Spool::new(&room));
            build_vector_index(&index_type, &options, vectors, threads, &mut content)?;
            let last_piece = content.into_inner().map_err(IntoInnerError::into_error);
            last_piece.map_err(|error| error.downcast().unwrap_or_else(Error::internal_from))
        };
        let content = self.workers.start(build).await?;
        let (mut upload, mut size) = (job.storage.upload(&file).await?, 0);
        let mut sealer = Sealer::default();
        for piece in content.into_pieces() {
            let piece = Bytes::from_owner(piece?);
            sealer.observe(&piece);
            size += piece.len() as u64;
            upload.append(vec![piece]).await?;
        }
        let seal = sealer.finish();
        size += seal.len() as u64;
        upload.append(vec![seal.into()]).await?;
        upload.finish().await?;
        Ok(Some(self.shard.built(file, size, self.rows, b"{}".to_vec())))
    }
}

/// The vectors of `batch`, which has `column` and `_ROW_ID`, at their positions from `first`.
fn flattened(batch: &RecordBatch, column: &Field, first: i64) -> Result<VectorBatch> {
    let (mut positions, mut elements) = (Vec::new(), Vec::new());
    each_vector(batch, column, &mut None, |row_id, vector| {
        positions.push(row_id - first);
        elements.extend_from_slice(vector);
    })?;
    Ok((positions, elements))
}

/// Gives `indexer` the texts of `batch`, which has them and `_ROW_ID`, counted from `first`.
pub fn add_texts(indexer: &mut TextIndexer, batch: &RecordBatch, first: i64) -> Result<()> {
    let mut texts = batch.column(0).as_string::<i32>().iter().zip(last_numbers(batch));
    texts.try_for_each(|(text, row_id)| {
        text.map_or(Ok(()), |text| indexer.add(row_id - first, text))
    })
}
