//! BinaryRow and the bucket functions. `bucket-vectors.jsonl` holds Java Paimon's answers.

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::bucket::{BucketCount, BucketFunction, KeyHash};
use rowsmith_domain::datum::Datum;
use rowsmith_domain::text;
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::zone::Zone;
use serde_json::Value;

use crate::{assert_refused, kind};

fn datum(kind: &TypeKind, json: &Value) -> Datum {
    match json {
        Value::Null => Datum::Null,
        Value::Bool(truth) => Datum::Bool(*truth),
        Value::Number(number) => Datum::Int(number.as_i64().unwrap()),
        Value::String(digits) if kind.is_binary() => Datum::Bytes(hex::decode(digits).unwrap()),
        Value::String(spelled) => text::parse(kind, spelled, &Zone::unknown()).unwrap(),
        _ => {
            let millis: i128 = json["millis"].as_str().unwrap().parse().unwrap();
            Datum::Timestamp(millis * 1_000_000 + i128::from(json["nanos"].as_i64().unwrap()))
        }
    }
}

#[test]
fn rows_hashes_and_buckets_are_javas() {
    let cases: Vec<Value> =
        include_str!("bucket-vectors.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(cases.len(), 142);
    for case in cases {
        let kinds: Vec<_> = case["types"]
            .as_array()
            .unwrap()
            .iter()
            .map(|name| kind(name.as_str().unwrap()))
            .collect();
        let values: Vec<_> = kinds
            .iter()
            .zip(case["values"].as_array().unwrap())
            .map(|(kind, json)| datum(kind, json))
            .collect();
        let kinds = Vec::from_iter(&kinds);
        let row = BinaryRow::encode(&kinds, &values).unwrap();
        assert_eq!(hex::encode(row.body()), case["row_hex"], "{case}");
        assert_eq!(KeyHash::of(&row).unwrap().0, case["hash"], "{case}");
        assert!(
            row.decode(&kinds).unwrap().iter().zip(&values).all(|(a, b)| a.is_same(b)),
            "{case}"
        );
        for (count, expected) in case["buckets"].as_object().unwrap() {
            let count = BucketCount::new(count.parse().unwrap()).unwrap();
            assert_eq!(
                BucketFunction::Default.bucket(&kinds, &values, count).unwrap().0,
                *expected,
                "{case}"
            );
        }
    }
}

fn bucket(
    function: BucketFunction,
    key: &[(&str, &str)],
    count: i32,
) -> rowsmith_domain::Result<i32> {
    let kinds: Vec<_> = key.iter().map(|(of, _)| kind(of)).collect();
    let values = kinds
        .iter()
        .zip(key)
        .map(|(of, (_, value))| text::parse(of, value, &Zone::unknown()).unwrap());
    Ok(function
        .bucket(&Vec::from_iter(&kinds), &Vec::from_iter(values), BucketCount::new(count).unwrap())?
        .0)
}

#[test]
fn mod_is_the_floor_modulo_of_one_integer() {
    assert_eq!(bucket(BucketFunction::Mod, &[("INT", "-3")], 5), Ok(2));
    assert_eq!(bucket(BucketFunction::Mod, &[("BIGINT", "-9223372036854775808")], 7), Ok(6));
    assert_refused(bucket(BucketFunction::Mod, &[("STRING", "3")], 5), "one INT or BIGINT");
}

/// The expected values are the JDK's `hashCode` of each value, without the sign bit.
#[test]
fn hive_hashes_as_the_jdk_does() {
    let hash = |key: &[(&str, &str)]| bucket(BucketFunction::Hive, key, i32::MAX).unwrap();
    assert_eq!(hash(&[("STRING", "hello")]), 99162322);
    assert_eq!(hash(&[("BIGINT", "-5000000000")]), 705032702);
    assert_eq!(hash(&[("DOUBLE", "1.5")]), 1073217536);
    assert_eq!(hash(&[("FLOAT", "-0.0")]), 0);
    assert_eq!(hash(&[("DECIMAL(10, 3)", "-1.050")]), 2147480395);
    assert_eq!(hash(&[("DECIMAL(38, 2)", "123456789012345678901200.00")]), 29275692);
    assert_eq!(hash(&[("INT", "7"), ("BOOLEAN", "true")]), 7 * 31 + 1);
    assert_refused(bucket(BucketFunction::Hive, &[("TIMESTAMP(3)", "2026-01-01")], 5), "timestamp");
}

#[test]
fn a_row_that_is_cut_short_is_an_error() {
    let kinds = [&TypeKind::STRING, &kind("DECIMAL(20, 2)")];
    let row = BinaryRow::encode(
        &kinds,
        &[Datum::Text("longer than a slot".into()), Datum::Decimal(i128::from(u64::MAX))],
    )
    .unwrap();
    for length in 0..row.stored().len() - 7 {
        assert!(
            BinaryRow::from_stored(row.stored()[..length].to_vec()).decode(&kinds).is_err(),
            "{length} bytes"
        );
    }
}
