//! The payload of an `ARRAY<BLOB>` or a `MAP<K, BLOB>` in a blob file: a header, the keys, the blobs,
//! and then the lengths of both. Agrees with Java's `BlobFormatWriter`.

use std::ops::Range;

use bytes::Bytes;
use rowsmith_domain::datum::{Datum, from_twos_complement, to_twos_complement};
use rowsmith_domain::location::Location;
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use crate::damage::{decoding, required};
use crate::varint;

const ARRAY_MAGIC: u32 = 1_094_861_634;
const MAP_MAGIC: u32 = 1_296_188_226;
const VERSION: u8 = 1;
const HEADER_BYTES: u64 = 9;
/// The size of a list of lengths is a 32-bit number.
const SIZE_BYTES: u64 = 4;
const NULL_LENGTH: i128 = -1;
/// A decimal with at most so many digits is a 64-bit number.
const COMPACT_DIGITS: u8 = 18;

/// Makes the bytes around the blobs of one value, which pass through in pieces.
pub struct CollectionEncoder {
    key_lengths: Option<Vec<Option<u64>>>,
    blob_lengths: Vec<Option<u64>>,
}

impl CollectionEncoder {
    /// Starts an array of `count` blobs, and gives the bytes before them.
    pub fn array(count: usize) -> Result<(Self, Bytes)> {
        let encoder = Self { key_lengths: None, blob_lengths: Vec::new() };
        Ok((encoder, header(ARRAY_MAGIC, count)?.into()))
    }

    /// Starts a map with `keys` of type `kind`, and gives the bytes before its blobs.
    pub fn map(kind: &TypeKind, keys: &[Datum]) -> Result<(Self, Bytes)> {
        let keys = keys.iter().map(|key| encode_key(kind, key)).collect::<Result<Vec<_>>>()?;
        if std::collections::HashSet::<_>::from_iter(&keys).len() < keys.len() {
            return Err(Error::invalid("a map of blobs has a key twice"));
        }
        let key_lengths = Some(keys.iter().map(|key| Some(key.len() as u64)).collect());
        let start = [header(MAP_MAGIC, keys.len())?, keys.concat()].concat();
        Ok((Self { key_lengths, blob_lengths: Vec::new() }, start.into()))
    }

    /// Notes the next blob's length, or that it is null.
    pub fn note(&mut self, length: Option<u64>) {
        self.blob_lengths.push(length);
    }

    /// The bytes after the blobs.
    pub fn finish(self) -> Result<Bytes> {
        let mut lists = Vec::new();
        let mut sizes = Vec::new();
        for lengths in self.key_lengths.iter().chain([&self.blob_lengths]) {
            let start = lists.len();
            let mut last = 0;
            for length in lengths.iter().map(|length| length.map_or(NULL_LENGTH, i128::from)) {
                varint::put_signed(&mut lists, length - last);
                last = length;
            }
            sizes
                .extend(i32::try_from(lists.len() - start).map_err(Error::internal)?.to_le_bytes());
        }
        Ok([lists, sizes].concat().into())
    }
}

fn header(magic: u32, count: usize) -> Result<Vec<u8>> {
    let count = i32::try_from(count).map_err(Error::internal)?;
    Ok([&magic.to_le_bytes()[..], &[VERSION], &count.to_le_bytes()].concat())
}

/// One stored array or map.
pub struct Collection {
    /// The keys, if it is a map.
    pub keys: Vec<Datum>,
    /// Where in the file each blob is, unless it is null.
    pub blobs: Vec<Option<Range<u64>>>,
}

impl Collection {
    /// Reads all but the blobs of the value in `payload` of `file`. A map has keys of type `key`.
    pub async fn read(
        storage: &dyn Storage,
        file: &Location,
        payload: Range<u64>,
        key: Option<&TypeKind>,
    ) -> Result<Self> {
        let fetch = |range: Range<u64>| fetch(storage, file, range);
        let damaged = || Error::corrupt(format!("its collection at {} is damaged", payload.start));
        let check = |is_sound: bool| decoding(file, || is_sound.then_some(()).ok_or_else(damaged));

        let (magic, lists) = if key.is_some() { (MAP_MAGIC, 2) } else { (ARRAY_MAGIC, 1) };
        check(payload.end - payload.start >= HEADER_BYTES + lists * SIZE_BYTES)?;
        let body = payload.start + HEADER_BYTES..payload.end - lists * SIZE_BYTES;
        let (head, tail) =
            futures::try_join!(fetch(payload.start..body.start), fetch(body.end..payload.end))?;
        let ends = [head, tail].concat();
        let numbers =
            ends.strip_prefix(&magic.to_le_bytes()).and_then(|e| e.strip_prefix(&[VERSION]));
        let numbers = numbers.unwrap_or_default().as_chunks().0.iter();
        let numbers = Vec::from_iter(numbers.map(|bytes| u64::from(u32::from_le_bytes(*bytes))));
        let (count, sizes) = decoding(file, || numbers.split_first().ok_or_else(damaged))?;

        let list_bytes: u64 = sizes.iter().sum();
        check(list_bytes <= body.end - body.start)?;
        let lists = body.end - list_bytes..body.end;
        let content = body.start..lists.start;
        let lists = fetch(lists).await?;
        let mut rest = &lists[..];
        let mut next = content.start;
        let mut places = Vec::new();
        for _ in sizes {
            let listed = take_places(&mut rest, *count, &mut next);
            places.push(decoding(file, || listed.ok_or_else(damaged))?);
        }
        check(rest.is_empty() && next == content.end)?;

        let blobs = places.pop().unwrap_or_default();
        let mut keys = Vec::new();
        if let Some((kind, places)) = key.zip(places.pop()) {
            let Some(places) = places.into_iter().collect::<Option<Vec<_>>>() else {
                return Err(Error::unsupported(format!("{file} has a map with a null key")));
            };
            let stored =
                fetch(content.start..places.last().map_or(content.start, |at| at.end)).await?;
            let mut rest = &stored[..];
            for place in places {
                let length = usize::try_from(place.end - place.start).unwrap_or(usize::MAX);
                let key = rest.split_off(..length).and_then(|bytes| decode_key(kind, bytes));
                keys.push(decoding(file, || key.ok_or_else(damaged))?);
            }
        }
        Ok(Self { keys, blobs })
    }
}

async fn fetch(storage: &dyn Storage, file: &Location, range: Range<u64>) -> Result<Vec<u8>> {
    if range.is_empty() {
        return Ok(Vec::new());
    }
    Ok(required(file, storage.read_ranges(file, &[range]).await)?.concat())
}

/// Takes `count` lengths off `list`, and lays them out from `next` on.
fn take_places(list: &mut &[u8], count: u64, next: &mut u64) -> Option<Vec<Option<Range<u64>>>> {
    let mut places = Vec::new();
    let mut length = 0_i64;
    for _ in 0..count {
        length = length.checked_add(varint::take_signed(list)?)?;
        if i128::from(length) == NULL_LENGTH {
            places.push(None);
            continue;
        }
        let start = *next;
        *next = start.checked_add(u64::try_from(length).ok()?)?;
        places.push(Some(start..*next));
    }
    Some(places)
}

/// The bytes of a key that is a little-endian number.
fn number_width(kind: &TypeKind) -> Option<usize> {
    match kind {
        TypeKind::TinyInt => Some(1),
        TypeKind::SmallInt => Some(2),
        TypeKind::Int | TypeKind::Date | TypeKind::Time(_) => Some(4),
        TypeKind::BigInt => Some(8),
        TypeKind::Decimal { precision, .. } if *precision <= COMPACT_DIGITS => Some(8),
        _ => None,
    }
}

fn encode_key(kind: &TypeKind, key: &Datum) -> Result<Vec<u8>> {
    if let Some((width, number)) = number_width(kind).zip(key.number()) {
        return Ok(number.to_le_bytes()[..width].to_vec());
    }
    match key {
        Datum::Bool(truth) => Ok(vec![u8::from(*truth)]),
        Datum::Decimal(digits) => Ok(to_twos_complement(*digits)),
        Datum::Text(text) => Ok(text.clone().into_bytes()),
        Datum::Bytes(bytes) => Ok(bytes.clone()),
        _ => Err(Error::unsupported(format!("a map of blobs cannot have keys of type {kind}"))),
    }
}

fn decode_key(kind: &TypeKind, bytes: &[u8]) -> Option<Datum> {
    if let Some(width) = number_width(kind) {
        if bytes.len() != width {
            return None;
        }
        let big_endian = Vec::from_iter(bytes.iter().rev().copied());
        return Datum::from_number(kind, from_twos_complement(&big_endian)?);
    }
    match (kind, bytes) {
        (TypeKind::Boolean, [truth @ (0 | 1)]) => Some(Datum::Bool(*truth == 1)),
        (TypeKind::Decimal { .. }, _) => from_twos_complement(bytes).map(Datum::Decimal),
        _ if kind.is_text() => str::from_utf8(bytes).ok().map(|text| Datum::Text(text.to_owned())),
        _ if kind.is_binary() => Some(Datum::Bytes(bytes.to_vec())),
        _ => None,
    }
}
