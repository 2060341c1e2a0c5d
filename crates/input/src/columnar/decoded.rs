//! How large a Parquet file's rows are once decoded. Its own sizes are of encoded values, and a
//! few bytes there can stand for a long value many times over.

use std::fs::File;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

/// A dictionary's entries above this length are not copied for each row, but pointed to.
const LONG_ENTRY_BYTES: u64 = 256;
const VIEW_BYTES: u64 = 16;
/// How many rows show the length of values that are stored as differences.
const SAMPLED_ROWS: usize = 16;

pub(super) struct Decoded {
    /// About the size of a row, in the row group with the largest.
    pub(super) row_bytes: u64,
    /// For each top-level column, whether that holds only if it is read [`as_views`].
    pub(super) needs_views: Vec<bool>,
}

impl Decoded {
    pub(super) fn measure(file: &File, footer: &ParquetMetaData) -> Result<Self, ParquetError> {
        let file = Arc::new(file.try_clone()?);
        let schema = footer.file_metadata().schema_descr();
        let mut needs_views = vec![false; schema.root_schema().get_fields().len()];
        let mut row_bytes = 1;
        for group in footer.row_groups().iter().filter(|group| group.num_rows() > 0) {
            let rows = usize::try_from(group.num_rows())?;
            let mut bytes = 0_u64;
            for (leaf, chunk) in group.columns().iter().enumerate() {
                let pages = || SerializedPageReader::new(Arc::clone(&file), chunk, rows, None);
                let value_bytes = match chunk.column_type() {
                    Physical::BYTE_ARRAY if has_differences(chunk) => {
                        sampled_length(chunk, pages()?)?
                    }
                    Physical::BYTE_ARRAY => match longest_entry(pages()?)? {
                        short @ ..=LONG_ENTRY_BYTES => short,
                        _ => {
                            needs_views[schema.get_column_root_idx(leaf)] = true;
                            VIEW_BYTES
                        }
                    },
                    Physical::FIXED_LEN_BYTE_ARRAY => {
                        chunk.column_descr().type_length().unsigned_abs().into()
                    }
                    _ => size_of::<i64>() as u64,
                };
                let values = chunk.num_values().unsigned_abs().saturating_mul(value_bytes.max(4));
                bytes = bytes.saturating_add(values.max(chunk.uncompressed_size().unsigned_abs()));
            }
            row_bytes = row_bytes.max(bytes / group.num_rows().unsigned_abs());
        }
        Ok(Self { row_bytes, needs_views })
    }
}

/// Whether its values may repeat the start of the one before.
fn has_differences(chunk: &ColumnChunkMetaData) -> bool {
    chunk.encodings().any(|encoding| encoding == Encoding::DELTA_BYTE_ARRAY)
}

/// The mean length of the values of `chunk` if its writer tells, or else the greatest of the first.
fn sampled_length(
    chunk: &ColumnChunkMetaData,
    pages: SerializedPageReader<File>,
) -> Result<u64, ParquetError> {
    if let Some(bytes) = chunk.unencoded_byte_array_data_bytes() {
        return Ok(bytes.unsigned_abs() / chunk.num_values().unsigned_abs().max(1));
    }
    let mut column =
        ColumnReaderImpl::<ByteArrayType>::new(chunk.column_descr_ptr(), Box::new(pages));
    let mut values = Vec::new();
    column.read_records(SAMPLED_ROWS, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut values)?;
    Ok(values.iter().map(ByteArray::len).max().unwrap_or(0) as u64)
}

/// The length of the longest entry in the dictionary that `pages` start with, or else 0.
fn longest_entry(mut pages: SerializedPageReader<File>) -> Result<u64, ParquetError> {
    if !pages.peek_next_page()?.is_some_and(|page| page.is_dict) {
        return Ok(0);
    }
    let Some(Page::DictionaryPage { buf, .. }) = pages.get_next_page()? else { return Ok(0) };
    let mut rest = &buf[..];
    let mut longest = 0;
    while let Some((length, entry)) = rest.split_first_chunk() {
        let length = u32::from_le_bytes(*length);
        longest = longest.max(length);
        rest = entry.get(length as usize..).unwrap_or_default();
    }
    Ok(longest.into())
}

/// `field` with its text and bytes, at any depth, as views into the pages that hold them.
pub(super) fn as_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        DataType::List(item) => DataType::List(as_views(item)),
        DataType::LargeList(item) => DataType::LargeList(as_views(item)),
        DataType::FixedSizeList(item, length) => DataType::FixedSizeList(as_views(item), *length),
        DataType::Map(entry, is_sorted) => DataType::Map(as_views(entry), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(as_views).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
