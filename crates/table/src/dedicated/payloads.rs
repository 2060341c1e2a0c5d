//! The bytes behind descriptors.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch};
use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::batch_of;
use rowsmith_compute::sizing::BATCH_BYTES;
use rowsmith_domain::blob::BlobDescriptor;
use rowsmith_domain::location::Location;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Batches, ByteStream, Job};

use super::collections::{blobs_in, with_blobs};

const PIECE_BYTES: u64 = 8 << 20;
/// What an Arrow binary array holds.
const MAX_PAYLOAD_BYTES: u64 = i32::MAX as u64;

/// Where the job's storage has `descriptor`, or `None` if the user's source has. A descriptor is
/// data, and must not make us read whatever it names.
async fn in_storage(
    job: &Job,
    descriptor: &BlobDescriptor,
) -> Result<Option<(Location, Range<u64>)>> {
    let file = Location::new(&descriptor.uri);
    let is_own = std::iter::once(job.plan.table.root())
        .chain(&job.settings.external_roots)
        .any(|root| root.holds(&file));
    if !is_own && job.blobs.source.is_some() {
        return Ok(None);
    }
    if !is_own && !job.blobs.allows_any_uri {
        return Err(Error::new(
            ErrorKind::PermissionDenied,
            format!(
                "a blob descriptor names {file}, outside the table; give a reader for it, or set `blob.allow-any-uri` = true"
            ),
        ));
    }
    let end = match descriptor.length {
        Some(length) => descriptor.offset.saturating_add(length),
        None => job.storage.size(&file).await?.max(descriptor.offset),
    };
    Ok(Some((file, descriptor.offset..end)))
}

/// The bytes behind `descriptor`, in pieces.
pub(super) async fn open(job: &Job, descriptor: &BlobDescriptor) -> Result<ByteStream> {
    let storage = Arc::clone(&job.storage);
    let (file, range) = match (in_storage(job, descriptor).await?, &job.blobs.source) {
        (Some(found), _) => found,
        (None, source) => {
            return source
                .as_ref()
                .ok_or_else(|| Error::internal("a blob has no source"))?
                .open(descriptor)
                .await;
        }
    };
    let starts = std::iter::successors(Some(range.start), |start| start.checked_add(PIECE_BYTES))
        .take_while(move |start| *start < range.end);
    let piece = move |start: u64| {
        let (storage, file) = (Arc::clone(&storage), file.clone());
        async move {
            storage
                .read_ranges(
                    &file,
                    std::slice::from_ref(&(start..range.end.min(start + PIECE_BYTES))),
                )
                .await
                .map(|mut pieces| pieces.pop().unwrap_or_default())
        }
    };
    Ok(stream::iter(starts).map(piece).buffered(2).boxed())
}

/// All bytes behind `descriptor`.
pub async fn blob_bytes(job: &Job, descriptor: &BlobDescriptor) -> Result<Bytes> {
    Ok(open(job, descriptor).await?.try_collect::<Vec<_>>().await?.concat().into())
}

/// How many bytes are behind `descriptor`. The user's source tells that only by giving them.
pub async fn blob_size(job: &Job, descriptor: &BlobDescriptor) -> Result<u64> {
    if let Some((_, range)) = in_storage(job, descriptor).await? {
        return Ok(range.end - range.start);
    }
    let mut pieces = open(job, descriptor).await?;
    let mut size = 0;
    while let Some(piece) = pieces.try_next().await? {
        size += piece.len() as u64;
    }
    Ok(size)
}

/// `batches` of `columns`, with bytes in place of descriptors unless the table's options say no.
pub(crate) fn with_payloads(job: &Job, columns: &[Field], batches: Batches) -> Batches {
    let blobs: Arc<[usize]> =
        (0..columns.len()).filter(|at| columns[*at].kind().holds_blobs()).collect();
    if blobs.is_empty() || job.settings.dedicated.reads_descriptors {
        return batches;
    }
    let (job, cut) = (job.clone(), Arc::clone(&blobs));
    let fill = move |piece: RecordBatch| {
        let (job, blobs) = (job.clone(), Arc::clone(&blobs));
        async move {
            let mut arrays = piece.columns().to_vec();
            for at in blobs.iter() {
                arrays[*at] = with_blobs(piece.column(*at), |blobs| fetch(&job, blobs)).await?;
            }
            batch_of(piece.schema_ref(), arrays, piece.num_rows())
        }
    };
    batches
        .map_ok(move |batch| stream::iter(by_payload_size(&batch, &cut)).map(Ok))
        .try_flatten()
        .map_ok(fill)
        .try_buffered(2)
        .boxed()
}

fn by_payload_size(batch: &RecordBatch, blobs: &[usize]) -> Vec<RecordBatch> {
    let size = |at: &usize, row| {
        let blobs = blobs_in(batch.column(*at), row);
        let descriptors = blobs.iter().flatten().flat_map(BlobDescriptor::stored);
        descriptors
            .map(|blob| blob.length.unwrap_or(BATCH_BYTES as u64))
            .fold(0, u64::saturating_add)
    };
    let (mut pieces, mut start, mut bytes) = (Vec::new(), 0, 0_u64);
    for row in 0..batch.num_rows() {
        let own = blobs.iter().map(|at| size(at, row)).fold(0, u64::saturating_add);
        if row > start && bytes.saturating_add(own) > BATCH_BYTES as u64 {
            pieces.push(batch.slice(start, row - start));
            (start, bytes) = (row, 0);
        }
        bytes = bytes.saturating_add(own);
    }
    pieces.into_iter().chain([batch.slice(start, batch.num_rows() - start)]).collect()
}

async fn fetch(job: &Job, descriptors: BinaryArray) -> Result<ArrayRef> {
    let too_large = || {
        Error::invalid(
            "a blob of 2 GiB or more can only be read as its descriptor; set `blob-as-descriptor` = true",
        )
    };
    let (mut payloads, mut by_file) =
        (Vec::new(), BTreeMap::<Location, (Vec<usize>, Vec<Range<u64>>)>::new());
    for (row, value) in descriptors.iter().enumerate() {
        payloads.push(value.map(|_| Bytes::new()));
        let Some(descriptor) = value.map(BlobDescriptor::stored).transpose()? else { continue };
        match in_storage(job, &descriptor).await? {
            Some((_, range)) if range.end - range.start > MAX_PAYLOAD_BYTES => {
                return Err(too_large());
            }
            Some((file, range)) => {
                by_file.entry(file).or_default().extend((!range.is_empty()).then_some((row, range)))
            }
            None => payloads[row] = Some(blob_bytes(job, &descriptor).await?),
        }
    }
    let read = try_join_all(Vec::from_iter(
        by_file.iter().map(|(file, (_, ranges))| job.storage.read_ranges(file, ranges)),
    ))
    .await?;
    for (row, payload) in
        by_file.values().flat_map(|(rows, _)| rows).zip(read.into_iter().flatten())
    {
        payloads[*row] = Some(payload);
    }
    if payloads.iter().flatten().map(|payload| payload.len() as u64).sum::<u64>()
        > MAX_PAYLOAD_BYTES
    {
        return Err(too_large());
    }
    Ok(Arc::new(BinaryArray::from_iter(payloads)))
}
