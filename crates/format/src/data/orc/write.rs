//! Lays stripes out as an ORC file.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StructArray};
use bytes::Bytes;
use orc_rust::proto::{self, r#type::Kind};
use prost::Message;
use rowsmith_domain::ids::FieldId;
use rowsmith_domain::options::Settings;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::{Field, TypeKind, UNBOUNDED};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Pieces;

use super::codec::{BLOCK_BYTES, Codec};
use super::streams::Streams;
use crate::data::{Block, Layout, Part, Run, collection_id, wrong_block};

const MAGIC: &str = "ORC";
/// A footer entry of our own: the CRC-32 of each stripe, in hexadecimal, with commas between.
pub(super) const CHECKSUMS_KEY: &str = "rowsmith.stripe-crc32";
/// The first writer version whose timestamps readers take to be in the recorded zone.
pub(super) const WRITER_VERSION: u32 = 6;

/// A stripe that has no place in a file yet.
pub(in crate::data) struct Stripe {
    pieces: Vec<Bytes>,
    /// The CRC-32 of the pieces.
    checksum: u32,
    information: proto::StripeInformation,
    /// By column, in the order of the file's types.
    statistics: Vec<proto::ColumnStatistics>,
}

#[derive(Clone)]
pub(in crate::data) struct OrcLayout {
    codec: Codec,
    written: u64,
    checksums: Vec<String>,
    footer: proto::Footer,
}

impl OrcLayout {
    pub(in crate::data) fn new(columns: &[Field], settings: &Settings) -> Result<Self> {
        let codec = Codec::of(settings)?;
        let mut types = Vec::new();
        describe(&mut types, &TypeKind::Row(columns.to_vec()), None, 0)?;
        // Under its legacy setting Java moves a stored instant by its own zone's offset. A plain
        // timestamp, as its early releases wrote for these columns, reads the same in every zone.
        if settings.legacy_orc_instants {
            let instants = types.iter_mut().filter(|of| of.kind() == Kind::TimestampInstant);
            instants.for_each(|of| of.set_kind(Kind::Timestamp));
        }
        let footer = proto::Footer {
            header_length: Some(MAGIC.len() as u64),
            statistics: vec![proto::ColumnStatistics::default(); types.len()],
            types,
            row_index_stride: Some(0),
            // As Java says of its own files. It would convert the days of any other calendar.
            calendar: Some(proto::CalendarKind::JulianGregorian.into()),
            ..proto::Footer::default()
        };
        Ok(Self { codec, written: 0, checksums: Vec::new(), footer })
    }

    pub(in crate::data) fn encode(&self, batches: &[RecordBatch]) -> Result<Stripe> {
        let mut streams = Streams::default();
        for batch in batches {
            streams.push(0, &(Arc::new(StructArray::from(batch.clone())) as ArrayRef))?;
        }
        let direct = proto::ColumnEncoding { kind: Some(0), ..Default::default() };
        let mut stripe = proto::StripeFooter {
            columns: vec![direct; self.footer.types.len()],
            writer_timezone: Some("UTC".to_owned()),
            ..Default::default()
        };
        let mut pieces = Vec::new();
        let mut statistics = Vec::new();
        for (number, column) in (0_u32..).zip(streams.columns) {
            let values = column.present.iter().filter(|present| **present).count();
            statistics.push(proto::ColumnStatistics {
                number_of_values: Some(values as u64),
                has_null: Some(values < column.present.len()),
                ..Default::default()
            });
            for (kind, bytes) in column.finish() {
                let bytes = self.codec.compress(bytes)?;
                let length = Some(bytes.len() as u64);
                stripe.streams.push(proto::Stream {
                    kind: Some(kind.into()),
                    column: Some(number),
                    length,
                });
                pieces.push(bytes);
            }
        }
        let stripe_footer = self.codec.compress(stripe.encode_to_vec())?;
        let information = proto::StripeInformation {
            index_length: Some(0),
            data_length: Some(stripe.streams.iter().map(proto::Stream::length).sum()),
            footer_length: Some(stripe_footer.len() as u64),
            ..Default::default()
        };
        pieces.push(stripe_footer);
        let mut checksum = crc32fast::Hasher::new();
        pieces.iter().for_each(|piece| checksum.update(piece));
        Ok(Stripe { pieces, checksum: checksum.finalize(), information, statistics })
    }
}

impl Layout for OrcLayout {
    fn append(&mut self, block: Block) -> Result<Pieces> {
        let Block::Run(Run { rows, part: Part::Orc(stripe), .. }) = block else {
            return Err(wrong_block());
        };
        for (total, added) in self.footer.statistics.iter_mut().zip(&stripe.statistics) {
            *total.number_of_values.get_or_insert(0) += added.number_of_values();
            *total.has_null.get_or_insert(false) |= added.has_null();
        }
        self.footer.stripes.push(proto::StripeInformation {
            offset: Some(self.written.max(MAGIC.len() as u64)),
            number_of_rows: Some(rows),
            ..stripe.information
        });
        self.checksums.push(format!("{:08x}", stripe.checksum));
        let mut pieces = stripe.pieces;
        if self.written == 0 {
            pieces.insert(0, Bytes::from(MAGIC));
        }
        self.written += pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
        *self.footer.number_of_rows.get_or_insert(0) += rows;
        Ok(pieces.into())
    }

    fn finish(&mut self) -> Result<(Bytes, Option<Vec<ColumnStats>>)> {
        self.footer.content_length = Some(self.written);
        self.footer.metadata.push(proto::UserMetadataItem {
            name: Some(CHECKSUMS_KEY.to_owned()),
            value: Some(self.checksums.join(",").into()),
        });
        let footer = self.codec.compress(self.footer.encode_to_vec())?;
        let script = proto::PostScript {
            footer_length: Some(footer.len() as u64),
            compression: Some(self.codec.kind().into()),
            compression_block_size: Some(BLOCK_BYTES as u64),
            version: vec![0, 12],
            metadata_length: Some(0),
            writer_version: Some(WRITER_VERSION),
            magic: Some(MAGIC.to_owned()),
            ..Default::default()
        };
        let script = script.encode_to_vec();
        let length = u8::try_from(script.len()).map_err(Error::internal)?;
        Ok(([&footer, &script[..], &[length]].concat().into(), None))
    }
}

/// Appends `kind` and the types inside it, in pre-order, and returns its number.
///
/// `depth` counts the collections between the field `parent` and it; it is negative for keys.
fn describe(
    types: &mut Vec<proto::Type>,
    kind: &TypeKind,
    parent: Option<FieldId>,
    depth: i32,
) -> Result<u32> {
    let index = types.len();
    types.push(proto::Type::default());
    let mut described = proto::Type::default();
    let below = depth.abs() + 1;
    let orc_kind = match (kind, kind.entry_types()) {
        (_, Some((key, value))) => {
            described.subtypes = vec![
                describe(types, &key.kind, parent, -below)?,
                describe(types, &value.kind, parent, below)?,
            ];
            Kind::Map
        }
        (TypeKind::Array(element), _) => {
            described.subtypes = vec![describe(types, &element.kind, parent, below)?];
            Kind::List
        }
        (TypeKind::Row(fields), _) => {
            for field in fields {
                described.subtypes.push(describe(types, field.kind(), Some(field.id), 0)?);
                described.field_names.push(field.name.clone());
            }
            Kind::Struct
        }
        (TypeKind::Decimal { precision, scale }, _) => {
            (described.precision, described.scale) =
                (Some((*precision).into()), Some((*scale).into()));
            Kind::Decimal
        }
        (TypeKind::VarChar(UNBOUNDED), _) => Kind::String,
        (TypeKind::Char(length) | TypeKind::VarChar(length), _) => {
            described.maximum_length = Some(*length);
            if matches!(kind, TypeKind::Char(_)) { Kind::Char } else { Kind::Varchar }
        }
        (TypeKind::Boolean, _) => Kind::Boolean,
        (TypeKind::TinyInt, _) => Kind::Byte,
        (TypeKind::SmallInt, _) => Kind::Short,
        (TypeKind::Int | TypeKind::Time(_), _) => Kind::Int,
        (TypeKind::BigInt, _) => Kind::Long,
        (TypeKind::Float, _) => Kind::Float,
        (TypeKind::Double, _) => Kind::Double,
        (TypeKind::Date, _) => Kind::Date,
        (TypeKind::Timestamp(_), _) => Kind::Timestamp,
        (TypeKind::TimestampLtz(_), _) => Kind::TimestampInstant,
        _ => Kind::Binary,
    };
    described.kind = Some(orc_kind.into());
    described.attributes.extend(parent.map(|parent| {
        let id = if depth == 0 { parent.0 } else { collection_id(parent, depth) };
        proto::StringPair { key: Some("paimon.id".to_owned()), value: Some(id.to_string()) }
    }));
    types[index] = described;
    u32::try_from(index).map_err(Error::internal)
}
