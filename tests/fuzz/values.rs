//! Single values that have a format of their own.

use std::sync::Arc;

use rowsmith::adapters::ObjectStorage;
use rowsmith::arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StructArray};
use rowsmith::ports::{BinaryRow, Datum, Location, RoaringBitmap, Storage, Zone};
use rowsmith::{BlobDescriptor, DataType, Result, TableDefinition, TypeKind};
use rowsmith_compute::convert;
use rowsmith_format::blob_collection::{Collection, CollectionEncoder};

use crate::{Fixture, Sample, block_on, column};

const ROW_KINDS: [&str; 5] = ["STRING", "DECIMAL(38, 2)", "TIMESTAMP(9)", "BYTES", "INT"];

/// In hexadecimal, each after its aggregate function.
const AGGREGATED: [(&str, &str); 4] = [
    (
        "rbm64",
        concat!(
            // Two keys, and the node at which they part.
            "01 0200000000000000 00 0200 05 0000000000 00000100",
            "04 0000 00 000000000000 0000000000000000",
            "04 0000 00 000000000001 0100000000000000",
            // One array of containers: a list of two values, and a run of ten.
            "01000000 fe 02000000",
            "01 02 02000000 0100 0500",
            "01 00 0a000000 0100 0300 0900",
            "0200000000000000 00000000 01000000",
        ),
    ),
    ("hll_sketch", "0201070c03080300aed1da04dcefcb06fc1f9304"),
    (
        "hll_sketch",
        "0a01070500080202b504675fada27e400000000000b0fd3f00000000000000000300000000000000 \
         24504633302322552263365012241334",
    ),
    ("theta_sketch", "02030300001acc93020000000000803f15f97dcbbd86a105e56b61eec8804420"),
];

/// The names `a` and `b`.
const VARIANT_NAMES: &[u8] = &[1, 2, 0, 1, 2, b'a', b'b'];
/// The object `{"a": 7}`.
const VARIANT_REST: &[u8] = &[2, 1, 0, 0, 2, 12, 7];

pub(crate) fn binary_row() -> Vec<Sample> {
    let kinds = ROW_KINDS.map(|name| name.parse::<DataType>().unwrap().kind);
    let zone = Zone::unknown();
    let texts = ["more than seven bytes", "1.5", "2026-03-01 12:00:00", "ab", "7"];
    let value = |(kind, text)| rowsmith_domain::text::parse(kind, text, &zone).unwrap();
    let values = Vec::from_iter(kinds.iter().zip(texts).map(value));
    let row = BinaryRow::encode(&Vec::from_iter(&kinds), &values).unwrap();
    vec![Sample::bytes(row.stored(), move |input| {
        BinaryRow::from_stored(input.to_vec()).decode(&Vec::from_iter(&kinds)).map(drop)
    })]
}

pub(crate) fn descriptor() -> Vec<Sample> {
    let sound = BlobDescriptor::new("file:/a", 4, Some(9)).to_bytes();
    vec![Sample::bytes(sound, |input| BlobDescriptor::stored(input).map(drop))]
}

pub(crate) fn blob_map() -> Vec<Sample> {
    let keys = [Datum::Int(1), Datum::Int(-2)];
    let (mut encoder, start) = CollectionEncoder::map(&TypeKind::Int, &keys).unwrap();
    encoder.note(Some(3));
    encoder.note(None);
    let sound = [&start[..], &b"owl"[..], &encoder.finish().unwrap()[..]].concat();
    vec![Sample::bytes(sound, |input| block_on(read_blob_map(input)))]
}

async fn read_blob_map(input: &[u8]) -> Result<()> {
    let storage = ObjectStorage::memory();
    let file = Location::new("/tmp/map.blob");
    storage.write(&file, input.to_vec().into()).await?;
    Collection::read(&storage, &file, 0..input.len() as u64, Some(&TypeKind::Int)).await.map(drop)
}

pub(crate) fn aggregates() -> Vec<Sample> {
    let mut bitmap = Vec::new();
    RoaringBitmap::from([1, 5, 70_000]).serialize_into(&mut bitmap).unwrap();
    let mut samples = vec![aggregate("rbm32", &bitmap)];
    for (function, digits) in AGGREGATED {
        samples.push(aggregate(function, &hex::decode(digits.replace(' ', "")).unwrap()));
    }
    samples
}

/// Writes the input to a key that holds the `sound` value, and reads their union.
fn aggregate(function: &str, sound: &[u8]) -> Sample {
    let definition = TableDefinition::new([column("k", "BIGINT"), column("v", "BYTES")])
        .primary_key(["k"])
        .option("bucket", "1")
        .option("merge-engine", "aggregation")
        .option("fields.v.aggregate-function", function);
    let fixture = Fixture::written(definition, keyed_row(sound));
    Sample::bytes(sound, move |input| {
        block_on(async {
            let table = Fixture::open(&fixture.storage().await).await?;
            table.append(keyed_row(input)).await?;
            table.scan().await?.into_batches().await.map(drop)
        })
    })
}

fn keyed_row(value: &[u8]) -> RecordBatch {
    RecordBatch::try_from_iter([("k", one_number()), ("v", one_binary(value))]).unwrap()
}

pub(crate) fn variant() -> Vec<Sample> {
    vec![
        Sample::bytes(VARIANT_NAMES, |input| unshred(input, VARIANT_REST)),
        Sample::bytes(VARIANT_REST, |input| unshred(VARIANT_NAMES, input)),
    ]
}

/// Puts an object together whose field `b` has a column of its own.
fn unshred(names: &[u8], rest: &[u8]) -> Result<()> {
    let typed = group(vec![("b", group(vec![("typed_value", one_number())]))]);
    let shredded = group(vec![
        ("metadata", one_binary(names)),
        ("value", one_binary(rest)),
        ("typed_value", typed),
    ]);
    let field = column("v", "VARIANT");
    convert::stored(&shredded, &field.data_type, &field, Default::default()).map(drop)
}

fn group(parts: Vec<(&str, ArrayRef)>) -> ArrayRef {
    Arc::new(StructArray::try_from(parts).unwrap())
}

fn one_number() -> ArrayRef {
    Arc::new(Int64Array::from(vec![1]))
}

fn one_binary(value: &[u8]) -> ArrayRef {
    Arc::new(BinaryArray::from_vec(vec![value]))
}
