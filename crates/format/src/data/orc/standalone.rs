//! Reads an ORC file that belongs to no table, such as one that Hive or Spark exported.

use std::fs::File;
use std::ops::RangeInclusive;

use bytes::Bytes;
use orc_rust::proto::{CalendarKind, Footer, PostScript, StripeFooter};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::FileMetadata;
use orc_rust::statistics::TypeStatistics;
use orc_rust::{ArrowReaderBuilder, TimestampPrecision};
use rowsmith_domain::{Error, Result};

use super::read::{check_readable, encrypted_columns, misread_columns, writer_zone};
use super::tail::{TAIL_BYTES, Tail, message};
use crate::damage::check_count;
use crate::data::Standalone;

const MAGIC_BYTES: u64 = 3;
const BATCH_BYTES: u64 = 4 << 20;
const MAX_BATCH_ROWS: u64 = 8 << 10;
const MILLIS_PER_DAY: i64 = 86_400_000;
/// The days since 1970 that Arrow's nanoseconds hold in every time zone.
const NANOSECOND_DAYS: RangeInclusive<i64> = -106_750..=106_750;
/// 15 October 1582, in days since 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;

pub(in crate::data) fn open(file: File) -> Result<Standalone> {
    let size = ChunkReader::len(&file);
    let end = bytes(&file, size.saturating_sub(TAIL_BYTES), size.min(TAIL_BYTES))?;
    let tail = Tail::of(&end, size)?;
    let footer =
        tail.footer(bytes(&file, tail.footer_range().start, tail.script.footer_length())?)?;
    let copy = file.try_clone().map_err(Error::internal_from)?;
    let reader = ArrowReaderBuilder::try_new(copy).map_err(Error::corrupt_from)?;
    let facts = reader.file_metadata();
    check_stripes(&file, facts, tail.start.saturating_sub(tail.script.stripe_statistics_length()))?;
    check_columns(facts, &footer, &tail.script)?;

    let rows = facts.number_of_rows();
    let precision = precision(facts);
    let batch_rows = usize::try_from(batch_rows(facts)).map_err(Error::internal_from)?;
    let reader = reader.with_timestamp_precision(precision).with_batch_size(batch_rows);
    let schema = reader.schema();
    let batches = Box::new(reader.build().map(|batch| batch.map_err(Error::corrupt_from)));
    Ok(Standalone { schema, rows, batches })
}

fn bytes(file: &File, start: u64, length: u64) -> Result<Bytes> {
    file.get_bytes(start, length).map_err(Error::corrupt_from)
}

/// The stripes must fill the file up to `data_end`. If two files were joined end to end, the last
/// footer points into the first file, and a reader would give the rows of just that.
fn check_stripes(file: &File, facts: &FileMetadata, data_end: u64) -> Result<()> {
    let stripes = facts.stripe_metadatas();
    let ends = stripes.iter().map(|stripe| stripe.footer_offset() + stripe.footer_length());
    if ends.max().unwrap_or(0).max(MAGIC_BYTES) != data_end.max(MAGIC_BYTES) {
        return Err(Error::corrupt(
            "its stripes do not end at its footer; it may be several files joined end to end",
        ));
    }
    for stripe in stripes {
        let footer = bytes(file, stripe.footer_offset(), stripe.footer_length())?;
        writer_zone(&message::<StripeFooter>(footer, facts.compression())?)?;
    }
    let rows = stripes.iter().map(|stripe| stripe.number_of_rows()).fold(0, u64::saturating_add);
    check_count("rows", rows, facts.number_of_rows())
}

/// Refuses columns for which `orc-rust` would give other values than were written.
fn check_columns(facts: &FileMetadata, footer: &Footer, script: &PostScript) -> Result<()> {
    let misread = misread_columns(facts, script);
    let encrypted = encrypted_columns(facts, footer);
    let is_julian = |index: &usize| {
        footer.calendar() == CalendarKind::JulianGregorian
            && days(facts, *index).is_some_and(|days| *days.start() < FIRST_GREGORIAN_DAY)
    };
    for column in facts.root_data_type().children() {
        check_readable(column.name(), &misread, &encrypted)?;
        if column.data_type().all_indices().iter().any(is_julian) {
            return Err(Error::unsupported(format!(
                "column `{}` has days of the Julian calendar, which is not supported",
                column.name()
            )));
        }
    }
    Ok(())
}

/// The first and last day in a column of dates or timestamps, if the file records them.
fn days(facts: &FileMetadata, index: usize) -> Option<RangeInclusive<i64>> {
    match facts.column_file_statistics().get(index)?.type_statistics()? {
        TypeStatistics::Date { min, max } => Some(i64::from(*min)..=i64::from(*max)),
        TypeStatistics::Timestamp { min_utc, max_utc, .. } => {
            Some(min_utc.div_euclid(MILLIS_PER_DAY)..=max_utc.div_euclid(MILLIS_PER_DAY))
        }
        _ => None,
    }
}

/// Nanoseconds, unless a time such as 9999-12-31 lies beyond them. Under either precision the
/// reader refuses a value that does not fit.
fn precision(facts: &FileMetadata) -> TimestampPrecision {
    for (index, column) in facts.column_file_statistics().iter().enumerate() {
        if matches!(column.type_statistics(), Some(TypeStatistics::Timestamp { .. }))
            && let Some(days) = days(facts, index)
            && !(NANOSECOND_DAYS.contains(days.start()) && NANOSECOND_DAYS.contains(days.end()))
        {
            return TimestampPrecision::Microsecond;
        }
    }
    TimestampPrecision::Nanosecond
}

/// How many rows make a batch, by their decoded size.
fn batch_rows(facts: &FileMetadata) -> u64 {
    let mut total = 0_u64;
    for column in facts.column_file_statistics() {
        let contents = match column.type_statistics() {
            Some(TypeStatistics::String { sum, .. } | TypeStatistics::Binary { sum }) => *sum,
            _ => 0,
        };
        let slots = column.number_of_values().saturating_mul(8);
        total = total.saturating_add(slots).saturating_add(contents.unsigned_abs());
    }
    let row_bytes = total / facts.number_of_rows().max(1);
    (BATCH_BYTES / row_bytes.max(1)).clamp(1, MAX_BATCH_ROWS)
}
