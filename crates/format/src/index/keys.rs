//! A btree's keys as bytes. Agrees with Java's `KeySerializer`.

use rowsmith_domain::datum::{Datum, NANOS_PER_MILLI, narrow, to_twos_complement};
use rowsmith_domain::types::TypeKind;

use crate::varint;

/// The width of a key that is a little-endian integer.
fn width(kind: &TypeKind) -> usize {
    match kind {
        TypeKind::TinyInt => 1,
        TypeKind::SmallInt => 2,
        TypeKind::Int | TypeKind::Date | TypeKind::Time(_) => 4,
        _ => 8,
    }
}

fn has_nanos(kind: &TypeKind) -> bool {
    matches!(kind, TypeKind::Timestamp(4..) | TypeKind::TimestampLtz(4..))
}

pub(super) fn encode(kind: &TypeKind, key: &Datum) -> Vec<u8> {
    match (kind, key) {
        (_, Datum::Text(text)) => text.clone().into_bytes(),
        (_, Datum::Bool(truth)) => vec![(*truth).into()],
        (TypeKind::Float, Datum::Float(x)) => narrow(*x).to_le_bytes().into(),
        (_, Datum::Float(x)) => x.to_le_bytes().into(),
        (TypeKind::Decimal { precision: 19.., .. }, Datum::Decimal(unscaled)) => {
            to_twos_complement(*unscaled)
        }
        (_, Datum::Timestamp(nanos)) => {
            let mut bytes = nanos.div_euclid(NANOS_PER_MILLI).to_le_bytes()[..8].to_vec();
            if has_nanos(kind) {
                varint::put_unsigned(&mut bytes, nanos.rem_euclid(NANOS_PER_MILLI).cast_unsigned());
            }
            bytes
        }
        _ => key.number().unwrap_or(0).to_le_bytes()[..width(kind)].to_vec(),
    }
}

pub(super) fn decode(kind: &TypeKind, bytes: &[u8]) -> Option<Datum> {
    let signed = |most_significant_first: &mut dyn Iterator<Item = &u8>| {
        let first = i128::from(most_significant_first.next()?.cast_signed());
        Some(most_significant_first.fold(first, |number, byte| number << 8 | i128::from(*byte)))
    };
    match kind {
        _ if kind.is_text() => String::from_utf8(bytes.to_vec()).ok().map(Datum::Text),
        TypeKind::Boolean => Some(Datum::Bool(*bytes.first()? != 0)),
        TypeKind::Float => Some(Datum::Float(f32::from_le_bytes(bytes.try_into().ok()?).into())),
        TypeKind::Double => Some(Datum::Float(f64::from_le_bytes(bytes.try_into().ok()?))),
        TypeKind::Decimal { precision: 19.., .. } if bytes.len() <= 16 => {
            signed(&mut bytes.iter()).map(Datum::Decimal)
        }
        _ if kind.is_timestamp() => {
            let (millis, mut rest) = bytes.split_first_chunk()?;
            let nanos = if has_nanos(kind) { varint::take_unsigned(&mut rest)? } else { 0 };
            Some(Datum::Timestamp(
                i128::from(i64::from_le_bytes(*millis)) * NANOS_PER_MILLI + i128::from(nanos),
            ))
        }
        _ if bytes.len() == width(kind) => {
            Datum::from_number(kind, signed(&mut bytes.iter().rev())?)
        }
        _ => None,
    }
}
