//! The values that a backfill has computed for some rows of one group, and not yet committed.
//!
//! The format is Rowsmith's own:
//!
//! | Part | Holds |
//! |---|---|
//! | A line of JSON | The version, the columns, and each row's distance from the first |
//! | An Arrow IPC stream | For each row its values, and then the [fingerprint](fingerprints) of its inputs |
//! | Four bytes | The CRC-32 of all before, little-endian. Every version must end so |

mod fingerprint;
mod name;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::buffer::Buffer;
use arrow::compute::concat_batches;
use arrow::datatypes::{Int64Type, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use roaring::RoaringBitmap;
use rowsmith_domain::ids::RowRange;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, ErrorKind, Result, versioned};
use rowsmith_ports::arrow_types::{self, Nanos};
use serde::{Deserialize, Serialize};

pub use self::fingerprint::{digest, fingerprints};
pub use self::name::SavedName;
use crate::damage::unpanicked;

const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    columns: Vec<Field>,
    offsets: RowIds,
}

fn fingerprint_column() -> Field {
    Field::new("_FINGERPRINT", TypeKind::BigInt.not_null())
}

fn stream_schema(columns: &[Field]) -> SchemaRef {
    arrow_types::schema(&[columns, &[fingerprint_column()]].concat(), Nanos::Timestamp)
}

/// Builds one file in memory.
pub struct SavedWriter {
    columns: Vec<Field>,
    schema: SchemaRef,
    stream: StreamWriter<Vec<u8>>,
    /// The number of the first row.
    first: i64,
    offsets: RoaringBitmap,
}

impl SavedWriter {
    /// For values of `columns`, from the row with the number `first` on.
    pub fn new(columns: &[Field], first: i64) -> Result<Self> {
        let schema = stream_schema(columns);
        let stream = StreamWriter::try_new(Vec::new(), &schema).map_err(Error::internal_from)?;
        Ok(Self { columns: columns.to_vec(), schema, stream, first, offsets: RoaringBitmap::new() })
    }

    /// Adds the `values` of the rows with these `numbers`, which must ascend within one group.
    pub fn push(
        &mut self,
        numbers: &[i64],
        values: &[ArrayRef],
        fingerprints: &[i64],
    ) -> Result<()> {
        let offsets = numbers.iter().map(|number| u32::try_from(number - self.first));
        let offsets = offsets.collect::<Result<Vec<_>, _>>().map_err(Error::internal_from)?;
        // Pushing them one by one would search the bitmap for its end each time.
        self.offsets.append(offsets).map_err(Error::internal_from)?;
        let mut arrays = values.to_vec();
        arrays.push(Arc::new(Int64Array::from(fingerprints.to_vec())));
        RecordBatch::try_new(Arc::clone(&self.schema), arrays)
            .and_then(|batch| self.stream.write(&batch))
            .map_err(Error::internal_from)
    }

    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.offsets.len()
    }

    /// About how large the file is by now.
    pub fn bytes(&self) -> usize {
        self.stream.get_ref().len()
    }

    /// The numbers from its first row to its last.
    pub fn span(&self) -> RowRange {
        let count = self.offsets.max().map_or(0, |last| u64::from(last) + 1);
        RowRange { first: self.first, count }
    }

    /// The file's content.
    pub fn finish(self) -> Result<Bytes> {
        let offsets = RowIds::at(0, &self.offsets);
        let header = Header { version: FORMAT_VERSION, columns: self.columns, offsets };
        let mut content = versioned::to_json(&header)?.into_bytes();
        content.push(b'\n');
        content.extend(self.stream.into_inner().map_err(Error::internal_from)?);
        let checksum = crc32fast::hash(&content);
        content.extend(checksum.to_le_bytes());
        Ok(content.into())
    }
}

/// One file, whose checksum is right.
pub struct SavedValues {
    /// The columns that it has values for.
    pub columns: Vec<Field>,
    offsets: RoaringBitmap,
    stream: Bytes,
}

impl SavedValues {
    /// Reads a file of this release or an earlier one.
    pub fn decode(content: &Bytes) -> Result<Self> {
        let damaged = || Error::corrupt("its checksum is wrong");
        let (checked, checksum) = content.split_last_chunk::<4>().ok_or_else(damaged)?;
        if crc32fast::hash(checked) != u32::from_le_bytes(*checksum) {
            return Err(damaged());
        }
        let line_end = checked.iter().position(|byte| *byte == b'\n');
        let line_end = line_end.ok_or_else(|| Error::corrupt("it has no header"))?;
        let header: Header =
            versioned::from_json("file of saved values", FORMAT_VERSION, &checked[..line_end])
                .map_err(|error| match error.kind() {
                    ErrorKind::InvalidInput => Error::corrupt_from(error),
                    _ => error,
                })?;
        Ok(Self {
            columns: header.columns,
            offsets: header.offsets.positions_in(RowRange { first: 0, count: u32::MAX.into() }),
            stream: content.slice(line_end + 1..checked.len()),
        })
    }

    /// Its rows, if the first has the number `first`.
    pub fn rows(&self, first: i64) -> RowIds {
        RowIds::at(first, &self.offsets)
    }

    /// For each row its values, its fingerprint and its number, if the first has the number `first`.
    pub fn batch(&self, first: i64) -> Result<RecordBatch> {
        let read = || {
            let mut arrays = arrays_in(&self.stream)?;
            let numbers = self.offsets.iter().map(|offset| first + i64::from(offset));
            arrays.push(Arc::new(Int64Array::from_iter_values(numbers)));
            let columns = [&self.columns[..], &[fingerprint_column(), Field::row_id()]].concat();
            RecordBatch::try_new(arrow_types::schema(&columns, Nanos::Timestamp), arrays)
        };
        unpanicked(|| read().map_err(Error::corrupt_from))
    }
}

/// The columns of an IPC `stream`. Arrow's `StreamReader` would allocate whatever size it states.
fn arrays_in(stream: &[u8]) -> Result<Vec<ArrayRef>, ArrowError> {
    // The copy is aligned, which the stream behind its line of JSON is not.
    let mut rest = Buffer::from_slice_ref(stream);
    let mut decoder = StreamDecoder::new();
    let mut batches = Vec::new();
    while let Some(batch) = decoder.decode(&mut rest)? {
        batches.push(batch);
    }
    decoder.finish()?;
    let schema = decoder.schema().ok_or_else(|| ArrowError::IpcError("it has no schema".into()))?;
    Ok(concat_batches(&schema, &batches)?.columns().to_vec())
}

/// The fingerprints in some rows of a [`SavedValues::batch`].
pub fn saved_fingerprints(batch: &RecordBatch) -> &[i64] {
    batch.column(batch.num_columns() - 2).as_primitive::<Int64Type>().values()
}
