//! Seeded generators of values.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rowsmith::{DataType, Field, TypeKind};
use serde_json::{Value, json};

/// `cases` cases from a fixed seed. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override both.
pub fn seeded(cases: u32) -> ProptestConfig {
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(20_261_225),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..ProptestConfig::default()
    };
    proptest::test_runner::contextualize_config(config)
}

/// Rows of `columns`.
pub fn row(columns: &[Field]) -> BoxedStrategy<Value> {
    Vec::from_iter(columns.iter().map(|column| value(&column.data_type)))
        .prop_map(Value::from)
        .boxed()
}

/// Values of `of`: some null, many repeated, some at the type's limits.
pub fn value(of: &DataType) -> BoxedStrategy<Value> {
    match of.nullable {
        true => prop_oneof![1 => Just(Value::Null), 4 => present(&of.kind)].boxed(),
        false => present(&of.kind),
    }
}

fn present(kind: &TypeKind) -> BoxedStrategy<Value> {
    if let Some((key, of)) = kind.entry_types() {
        let sorted = |mut entries: Vec<(Value, Value)>| {
            entries.sort_by_key(|(key, _)| key.to_string());
            entries.dedup_by(|a, b| a.0 == b.0);
            json!(entries)
        };
        return vec((value(&key), value(&of)), 0..3).prop_map(sorted).boxed();
    }
    let between = |low: i128, high: i128| prop_oneof![4 => low.max(-3)..4, 2 => low..=high, 1 => select(vec![low, high])];
    let numbers =
        |low, high| between(low, high).prop_map(|n| json!(i64::try_from(n).unwrap())).boxed();
    match (kind, kind.exact_range()) {
        (TypeKind::Decimal { .. }, Some((low, high))) => {
            between(low, high).prop_map(|n| json!(n.to_string())).boxed()
        }
        (_, Some((low, high))) => numbers(low, high),
        (TypeKind::Boolean, _) => any::<bool>().prop_map(Value::from).boxed(),
        (TypeKind::Float | TypeKind::Double, _) => {
            let special = select(vec!["NaN", "inf", "-inf", "-0.0"]).prop_map(Value::from);
            prop_oneof![12 => (-20..20).prop_map(|n| json!(f64::from(n) / 4.0)), 1 => special]
                .boxed()
        }
        (TypeKind::Date, _) => numbers(-719_162, 2_932_896),
        (TypeKind::Time(_), _) => numbers(0, 86_399_999),
        (TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision), _) => {
            let step = 10_i128.pow(9 - u32::from(*precision));
            let most = i128::from(i64::MAX) / step;
            // ORC cannot hold a time within the last second of 1969.
            let outside_that_second = |nanos: i128| {
                if (-1_000_000_000..0).contains(&nanos) { nanos - 1_000_000_000 } else { nanos }
            };
            between(-most, most)
                .prop_map(move |n| json!(outside_that_second(n * step).to_string()))
                .boxed()
        }
        (TypeKind::Array(element), _) => vec(value(element), 0..4).prop_map(Value::from).boxed(),
        (TypeKind::Vector { element, length }, _) => {
            vec(present(&element.kind), *length as usize).prop_map(Value::from).boxed()
        }
        (TypeKind::Row(fields), _) => row(fields),
        _ if kind.is_text() => {
            prop_oneof![3 => "[a-c]{0,1}", 2 => "[a-zé😀\u{10ffff}]{5,20}", 1 => "z{70}[a-c]"]
                .prop_map(Value::from)
                .boxed()
        }
        _ => vec(select(vec![0, 1, 0x80, 0xff]), 0..20)
            .prop_map(|bytes: Vec<u8>| json!(hex::encode(bytes)))
            .boxed(),
    }
}
