//! Reads an ORC file a stripe at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Schema};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use orc_rust::ArrowReaderBuilder;
use orc_rust::compression::Compression;
use orc_rust::projection::ProjectionMask;
use orc_rust::proto::{Footer, PostScript, StripeFooter};
use orc_rust::reader::metadata::FileMetadata;
use orc_rust::statistics::TypeStatistics;
use roaring::RoaringBitmap;
use rowsmith_domain::types::Field;
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::WIDE_TIMESTAMP;

use super::tail::{TAIL_BYTES, Tail, message};
use super::values::as_java_reads;
use super::write::{CHECKSUMS_KEY, WRITER_VERSION};
use crate::damage::{check_count, has_checksum};
use crate::data::{Decoder, Fetched, Source, keep_wanted, positions};

/// About how many stored bytes make a batch.
const BATCH_BYTES: u64 = 512 << 10;

/// An ORC file whose footer has been read.
pub struct OrcFile {
    pub(in crate::data) source: Source,
    tail: Range<u64>,
    stripes: Vec<Stripe>,
    compression: Option<Compression>,
    /// Columns whose timestamps `orc-rust` would get wrong.
    misread: Vec<String>,
    /// Columns of which `orc-rust` would give the mask.
    encrypted: Vec<String>,
}

#[derive(Clone)]
struct Stripe {
    bytes: Range<u64>,
    footer: Range<u64>,
    rows: Range<u64>,
    /// The CRC-32 of its bytes, if we wrote it.
    checksum: Option<u32>,
}

impl OrcFile {
    pub(in crate::data) async fn open(source: Source) -> Result<Self> {
        let end = source.tail(TAIL_BYTES).await?;
        let said = source.decoding(|| Tail::of(&end, source.size))?;
        let tail = said.start.min(source.size.saturating_sub(TAIL_BYTES))..source.size;
        let fetched = source.fetch(vec![tail.clone()]).await?;
        source.decoding(|| {
            let footer = said.footer(fetched.slice(said.footer_range())?)?;
            let reader =
                ArrowReaderBuilder::try_new(fetched.clone()).map_err(Error::corrupt_from)?;
            let file = reader.file_metadata();
            let (mut stripes, mut rows) = (Vec::new(), 0);
            let mut checksums = checksums(file).into_iter();
            for stripe in file.stripe_metadatas() {
                let end = stripe.footer_offset() + stripe.footer_length();
                let first_row = rows;
                rows = stripe.number_of_rows().saturating_add(first_row);
                stripes.push(Stripe {
                    bytes: stripe.offset()..end,
                    footer: stripe.footer_offset()..end,
                    rows: first_row..rows,
                    checksum: checksums.next(),
                });
            }
            check_count("rows", rows, source.rows)?;
            Ok(Self {
                source: source.clone(),
                tail,
                stripes,
                compression: file.compression(),
                misread: misread_columns(file, &said.script),
                encrypted: encrypted_columns(file, &footer),
            })
        })
    }

    pub(in crate::data) fn parts(
        self: &Arc<Self>,
        columns: &[Field],
        wanted: &Arc<RoaringBitmap>,
    ) -> BoxStream<'static, Result<Decoder>> {
        let check = |column: &Field| check_readable(&column.name, &self.misread, &self.encrypted);
        if let Err(error) = self.source.decoding(|| columns.iter().try_for_each(check)) {
            return stream::iter([Err(error)]).boxed();
        }
        let kept =
            |stripe: &Stripe| (wanted.range_cardinality(positions(&stripe.rows)), stripe.clone());
        let stripes: Vec<_> = self.stripes.iter().map(kept).filter(|(kept, _)| *kept > 0).collect();
        let (file, columns, wanted) = (Arc::clone(self), columns.to_vec(), Arc::clone(wanted));
        let fetch = move |(kept, stripe): (u64, Stripe)| {
            let (file, columns, wanted) = (Arc::clone(&file), columns.clone(), Arc::clone(&wanted));
            async move {
                let fetched =
                    file.source.fetch(vec![stripe.bytes.clone(), file.tail.clone()]).await?;
                let first_row = stripe.rows.start;
                Ok(file.source.clone().decoder(kept, move || {
                    if let Some(checksum) = stripe.checksum
                        && !has_checksum(&fetched.slice(stripe.bytes.clone())?, checksum)
                    {
                        return Err(Error::corrupt("a stripe fails its checksum"));
                    }
                    let zone = file.legacy_zone(&fetched, &stripe)?;
                    Ok(keep_wanted(decode(fetched, &stripe, columns, zone)?, first_row, wanted))
                }))
            }
        };
        stream::iter(stripes).then(fetch).boxed()
    }

    /// The zone that has moved the instants of `stripe`, if any has. Where the file does not say,
    /// that is the user's, as in Java.
    fn legacy_zone(&self, fetched: &Fetched, stripe: &Stripe) -> Result<Option<Zone>> {
        let recorded =
            writer_zone(&message(fetched.slice(stripe.footer.clone())?, self.compression)?)?;
        let reading = &self.source.reading;
        Ok(reading.legacy_orc_instants.then(|| recorded.unwrap_or_else(|| reading.zone.clone())))
    }
}

/// Refuses the column `name` if it is among the `misread` or the `encrypted` ones.
pub(super) fn check_readable(name: &str, misread: &[String], encrypted: &[String]) -> Result<()> {
    if misread.iter().any(|column| column == name) {
        return Err(Error::unsupported(format!(
            "column `{name}` has times before 1970 from ORC's C++ writer, which are not supported"
        )));
    }
    if encrypted.iter().any(|column| column == name) {
        return Err(Error::unsupported(format!(
            "column `{name}` is encrypted, which is not supported"
        )));
    }
    Ok(())
}

/// The zone that a stripe was written in, if it says.
pub(super) fn writer_zone(footer: &StripeFooter) -> Result<Option<Zone>> {
    let recorded = footer.writer_timezone.as_deref().map(Zone::named);
    // Java also has zones such as `GMT+08:00`, on which `orc-rust` fails.
    if recorded.as_ref().is_some_and(|zone| !zone.is_known()) {
        return Err(Error::unsupported(format!(
            "it was written in the time zone `{}`, and only IANA zones are supported",
            footer.writer_timezone()
        )));
    }
    Ok(recorded)
}

pub(super) fn encrypted_columns(file: &FileMetadata, footer: &Footer) -> Vec<String> {
    let variants = footer.encryption.iter().flat_map(|encryption| &encryption.variants);
    let roots = Vec::from_iter(variants.map(|variant| variant.root() as usize));
    let columns = file.root_data_type().children().iter();
    columns
        .filter(|column| column.data_type().all_indices().iter().any(|at| roots.contains(at)))
        .map(|column| column.name().to_owned())
        .collect()
}

/// The checksum of each stripe. A tool that joins files keeps the entry of one of them, so a list
/// of another length is passed over.
fn checksums(file: &FileMetadata) -> Vec<u32> {
    let entry = file.user_custom_metadata().get(CHECKSUMS_KEY);
    let listed = String::from_utf8_lossy(entry.map_or(&[], Vec::as_slice));
    let all = Vec::from_iter(listed.split(',').filter_map(|hex| u32::from_str_radix(hex, 16).ok()));
    if all.len() == file.stripe_metadatas().len() { all } else { Vec::new() }
}

/// The C++ writer, which pyarrow uses, gives a time before 1970 negative nanoseconds, and
/// `orc-rust` reads those as decades or centuries. Java's writer has a later version.
pub(super) fn misread_columns(file: &FileMetadata, script: &PostScript) -> Vec<String> {
    let is_early = |index: &usize| {
        let stats =
            file.column_file_statistics().get(*index).and_then(|stats| stats.type_statistics());
        matches!(stats, Some(TypeStatistics::Timestamp { min_utc, .. }) if *min_utc < 0)
    };
    let columns = file
        .root_data_type()
        .children()
        .iter()
        .filter(|_| script.writer_version() <= WRITER_VERSION);
    columns
        .filter(|column| column.data_type().all_indices().iter().any(is_early))
        .map(|column| column.name().to_owned())
        .collect()
}

fn decode(
    fetched: Fetched,
    stripe: &Stripe,
    columns: Vec<Field>,
    legacy_zone: Option<Zone>,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
    let size = |number: u64| usize::try_from(number).map_err(Error::corrupt_from);
    let reader = ArrowReaderBuilder::try_new(fetched).map_err(Error::corrupt_from)?;
    let names: Vec<_> = columns.iter().map(|column| column.name.as_str()).collect();
    let projection = ProjectionMask::named_roots(reader.file_metadata().root_data_type(), &names);
    let reader = reader.with_projection(projection);
    let stored = reader.schema().fields().clone();
    let schema = Schema::new(Vec::from_iter(stored.iter().map(with_wide_timestamps)));
    let row_bytes = (stripe.bytes.end - stripe.bytes.start)
        .div_ceil((stripe.rows.end - stripe.rows.start).max(1));
    let reader = reader
        .with_schema(Arc::new(schema))
        .with_batch_size(size((BATCH_BYTES / row_bytes.max(1)).clamp(1, 1024))?)
        .with_file_byte_range(size(stripe.bytes.start)?..size(stripe.bytes.end)?);
    Ok(reader.build().map(move |batch| {
        as_java_reads(batch.map_err(Error::corrupt_from)?, &stored, &columns, legacy_zone.as_ref())
    }))
}

/// Asks for timestamps in the one form that holds every year at every precision.
fn with_wide_timestamps(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Timestamp(..) => WIDE_TIMESTAMP,
        DataType::List(item) => DataType::List(with_wide_timestamps(item)),
        DataType::Map(entry, sorted) => DataType::Map(with_wide_timestamps(entry), *sorted),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(with_wide_timestamps).collect())
        }
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
