//! The blobs in a column of `BLOB`, `ARRAY<BLOB>` or `MAP<K, BLOB>`.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, ListArray, MapArray, StructArray, UInt32Array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::DataType;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::datums::array_of;
use rowsmith_domain::blob::BlobDescriptor;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::location::Location;
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::{Error, Result};
use rowsmith_format::blob_collection::Collection;
use rowsmith_format::metadata::CONCURRENT_FILES;
use rowsmith_ports::Storage;
use rowsmith_ports::arrow_types::{self, Nanos};

/// The blobs of one `row` of `column`.
pub(super) fn blobs_in(column: &ArrayRef, row: usize) -> BinaryArray {
    let blobs = match column.data_type() {
        DataType::List(_) => column.as_list::<i32>().value(row),
        DataType::Map(..) => Arc::clone(column.as_map().value(row).column(1)),
        _ => column.slice(row, 1),
    };
    blobs.as_binary::<i32>().clone()
}

/// `column` with the values that `replace` gives for all its blobs.
pub(super) async fn with_blobs<F: Future<Output = Result<ArrayRef>>>(
    column: &ArrayRef,
    replace: impl FnOnce(BinaryArray) -> F,
) -> Result<ArrayRef> {
    if let Some(blobs) = column.as_binary_opt::<i32>() {
        return replace(blobs.clone()).await;
    }
    // A slice still holds the blobs of the rows around it.
    let rows = UInt32Array::from_iter_values((0..).take(column.len()));
    let column = take(column, &rows, None).map_err(Error::internal_from)?;
    let (offsets, keys, blobs) = match column.as_map_opt() {
        Some(map) => (map.offsets(), Some(Arc::clone(map.keys())), map.values()),
        None => (column.as_list::<i32>().offsets(), None, column.as_list::<i32>().values()),
    };
    let blobs = replace(blobs.as_binary::<i32>().clone()).await?;
    assemble(column.data_type(), offsets.clone(), column.nulls().cloned(), keys, blobs)
}

/// The arrays or maps of type `kind` in these `records` of blob files, with a descriptor for each blob.
pub(super) async fn read_collections(
    storage: &dyn Storage,
    kind: &TypeKind,
    records: Vec<Option<BlobDescriptor>>,
) -> Result<ArrayRef> {
    let key = kind.entry_types().map(|(key, _)| key.kind);
    let nulls = NullBuffer::from_iter(records.iter().map(Option::is_some));
    let reads = records.into_iter().map(|record| read_one(storage, record, key.as_ref()));
    let rows: Vec<_> =
        stream::iter(Vec::from_iter(reads)).buffered(CONCURRENT_FILES).try_collect().await?;
    let offsets = OffsetBuffer::from_lengths(rows.iter().map(|row| row.descriptors.len()));
    let blobs = BinaryArray::from_iter(rows.iter().flat_map(|row| &row.descriptors));
    let keys = Vec::from_iter(rows.into_iter().flat_map(|row| row.keys));
    let keys = key.map(|key| array_of(&arrow_types::data_type(&key, Nanos::Timestamp), &keys));
    let data_type = arrow_types::data_type(kind, Nanos::Timestamp);
    assemble(&data_type, offsets, Some(nulls), keys.transpose()?, Arc::new(blobs))
}

#[derive(Default)]
struct Row {
    keys: Vec<Datum>,
    descriptors: Vec<Option<Vec<u8>>>,
}

async fn read_one(
    storage: &dyn Storage,
    record: Option<BlobDescriptor>,
    key: Option<&TypeKind>,
) -> Result<Row> {
    let Some(BlobDescriptor { uri, offset, length, .. }) = record else {
        return Ok(Row::default());
    };
    let payload = offset..offset + length.unwrap_or_default();
    let stored = Collection::read(storage, &Location::new(&uri), payload, key).await?;
    let descriptors = stored.blobs.into_iter().map(|blob| {
        blob.map(|at| BlobDescriptor::new(&uri, at.start, Some(at.end - at.start)).to_bytes())
    });
    Ok(Row { keys: stored.keys, descriptors: descriptors.collect() })
}

fn assemble(
    data_type: &DataType,
    offsets: OffsetBuffer<i32>,
    nulls: Option<NullBuffer>,
    keys: Option<ArrayRef>,
    blobs: ArrayRef,
) -> Result<ArrayRef> {
    match (data_type, keys) {
        (DataType::List(item), None) => {
            let list = ListArray::try_new(Arc::clone(item), offsets, blobs, nulls);
            Ok(Arc::new(list.map_err(Error::corrupt_from)?))
        }
        (DataType::Map(entry, is_sorted), Some(keys))
            if let DataType::Struct(fields) = entry.data_type() =>
        {
            let map =
                StructArray::try_new(fields.clone(), vec![keys, blobs], None).and_then(|all| {
                    MapArray::try_new(Arc::clone(entry), offsets, all, nulls, *is_sorted)
                });
            Ok(Arc::new(map.map_err(Error::corrupt_from)?))
        }
        _ => Err(Error::internal(format!("{data_type} holds no blobs"))),
    }
}
