//! Dates, times and timestamps, converted by way of nanoseconds.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type, TimeUnit};
use rowsmith_domain::Error;
use rowsmith_domain::datum::{
    Datum, NANOS_PER_DAY, NANOS_PER_MILLI, from_civil, stored_tick, to_civil,
};
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::zone::Zone;
use rowsmith_ports::arrow_types::{WIDE_TIMESTAMP, digits};

use super::scalars::misfit;
use super::{Converted, Refusal};
use crate::datums::{array_of, nanos_per, retype};

/// The Julian day of 1970-01-01, from which an INT96 counts its days.
const JULIAN_EPOCH: i128 = 2_440_588;

/// Whether a timestamp column of `kind` holds `nanos` exactly.
pub(super) fn fits(kind: &TypeKind, nanos: i128) -> bool {
    let (TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision)) = kind else {
        return false;
    };
    let step = 10_i128.pow(9_u32.saturating_sub((*precision).into()));
    nanos % step == 0 && i64::try_from(nanos / stored_tick(*precision)).is_ok()
}

/// A user's dates, times or timestamps as `kind`.
pub(super) fn input(
    array: &ArrayRef,
    kind: &TypeKind,
    target: &DataType,
    zone: &Zone,
) -> Converted {
    use DataType::{Date32, Date64, Time32, Time64, Timestamp};
    use TypeKind::TimestampLtz;
    let (tick, is_local) = match (array.data_type(), kind) {
        (Date32, TypeKind::Date) => return Ok(array.clone()),
        (Timestamp(unit, None), TypeKind::Timestamp(p))
        | (Timestamp(unit, Some(_)), TimestampLtz(p))
            if *unit != TimeUnit::Second && digits(*unit) == *p =>
        {
            return Ok(retype(array, target)?);
        }
        (Time32(unit) | Time64(unit), TypeKind::Time(_))
        | (Timestamp(unit, Some(_)), TimestampLtz(_)) => (nanos_per(*unit), false),
        (_, TypeKind::Time(_)) => return Err(Refusal::mismatch(array, kind)),
        (Date32, _) => (NANOS_PER_DAY, true),
        (Date64, _) => (NANOS_PER_MILLI, true),
        (Timestamp(unit, None), _) => (nanos_per(*unit), true),
        _ => return Err(Refusal::mismatch(array, kind)),
    };
    let convert = |nanos: i128| -> Result<Option<Datum>, Error> {
        let whole = |unit| i32::try_from(nanos / unit).ok().filter(|_| nanos % unit == 0);
        let count = |unit| whole(unit).map(|count| Datum::Int(count.into()));
        let timestamp = |nanos| fits(kind, nanos).then_some(Datum::Timestamp(nanos));
        Ok(match kind {
            TypeKind::Date => count(NANOS_PER_DAY),
            TypeKind::Time(_) => {
                count(NANOS_PER_MILLI).filter(|_| (0..NANOS_PER_DAY).contains(&nanos))
            }
            TimestampLtz(_) if is_local => timestamp(from_civil(zone.to_utc(to_civil(nanos)?)?)),
            _ => timestamp(nanos),
        })
    };
    let values = ticks(array, tick)?.into_iter().enumerate().map(|(row, nanos)| {
        let Some(nanos) = nanos else { return Ok(Datum::Null) };
        let value = convert(nanos).map_err(|error| Refusal { row: Some(row), error })?;
        value.ok_or_else(|| misfit(array, row, kind))
    });
    Ok(array_of(target, &values.collect::<Result<Vec<_>, _>>()?)?)
}

/// A file's timestamps of `precision`, however it holds them.
pub(super) fn stored_timestamps(array: &ArrayRef, precision: u8, target: &DataType) -> Converted {
    let nanos = match (array.data_type(), target) {
        (DataType::Timestamp(unit, _), DataType::Timestamp(wanted, _)) if unit == wanted => {
            return Ok(retype(array, target)?);
        }
        (DataType::Timestamp(unit, _), _) => ticks(array, nanos_per(*unit))?,
        (DataType::Int64, _) => ticks(array, stored_tick(precision))?,
        (DataType::FixedSizeBinary(12), _) => {
            array.as_fixed_size_binary().iter().map(|bytes| int96(bytes?)).collect()
        }
        (wide, _) if *wide == WIDE_TIMESTAMP => {
            array.as_primitive::<Decimal128Type>().iter().collect()
        }
        _ => return Err(Refusal::mismatch(array, &TypeKind::Timestamp(precision))),
    };
    let needs_64_bits = matches!(target, DataType::Timestamp(TimeUnit::Nanosecond, _));
    let too_wide = |nanos: &&i128| needs_64_bits && i64::try_from(**nanos).is_err();
    if let Some(outside) = nanos.iter().flatten().find(too_wide) {
        return Err(Error::unsupported(format!(
            "{} is outside the years 1677 to 2262 that Arrow's nanosecond timestamps span; scan \
             with wide timestamps to read it",
            to_civil(*outside)?
        ))
        .into());
    }
    let values: Vec<_> =
        nanos.into_iter().map(|n| n.map_or(Datum::Null, Datum::Timestamp)).collect();
    Ok(array_of(target, &values)?)
}

fn ticks(array: &ArrayRef, tick: i128) -> Result<Vec<Option<i128>>, Refusal> {
    let plain = match array.data_type().primitive_width() {
        Some(4) => cast(&retype(array, &DataType::Int32)?, &DataType::Int64)?,
        _ => retype(array, &DataType::Int64)?,
    };
    Ok(plain.as_primitive::<Int64Type>().iter().map(|n| Some(i128::from(n?) * tick)).collect())
}

fn int96(bytes: &[u8]) -> Option<i128> {
    let (nanos_of_day, day) = (bytes.first_chunk()?, bytes.last_chunk()?);
    let days = i128::from(i32::from_le_bytes(*day)) - JULIAN_EPOCH;
    Some(days * NANOS_PER_DAY + i128::from(i64::from_le_bytes(*nanos_of_day)))
}
