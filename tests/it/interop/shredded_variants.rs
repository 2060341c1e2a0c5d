//! Variants that a file holds in parts, put together again. The `parquet-variant` crate makes the
//! parts' bytes and judges the result.

use arrow::array::RecordBatch;
use parquet_variant::{Variant, VariantBuilder};
use parquet_variant_json::{JsonToVariant, VariantToJson};
use rowsmith::{ErrorKind, Result};
use rowsmith_compute::convert;
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_testkit::{batch, columns, refused, to_json};
use serde_json::{Value, json};

/// The metadata and the value of `json`, in hexadecimal. The metadata starts with `names`.
fn encoded(names: &[&str], json: &Value) -> (String, String) {
    let mut builder = VariantBuilder::new().with_field_names(names.iter().copied());
    builder.append_json(&json.to_string()).unwrap();
    let (metadata, value) = builder.finish();
    (hex::encode(metadata), hex::encode(value))
}

/// The JSON of the variants whose `rows` are each their metadata, value and `typed` value.
fn rebuilt(typed: &str, rows: Value) -> Result<Value> {
    let stored = batch(&format!("v ROW<metadata BYTES, value BYTES, typed_value {typed}>"), rows);
    let column = columns("v VARIANT").remove(0);
    let whole = convert::stored(stored.column(0), &column.data_type, &column, Nanos::Timestamp)?;
    let rows = to_json(&[RecordBatch::try_from_iter([("v", whole)]).unwrap()]);
    let decode = |row: &Value| {
        let Some(parts) = row[0].as_array() else { return json!("no variant") };
        let [value, metadata] = [0, 1].map(|at| hex::decode(parts[at].as_str().unwrap()).unwrap());
        Variant::try_new(&metadata, &value).unwrap().to_json_value().unwrap()
    };
    Ok(rows.as_array().unwrap().iter().map(decode).collect())
}

#[test]
fn each_type_of_column_gives_its_values() {
    let long = "x".repeat(64);
    let cases = [
        ("BOOLEAN", json!([true, false]), json!([true, false])),
        ("TINYINT", json!([-128]), json!([-128])),
        ("BIGINT", json!([128, -32_769, 1_i64 << 31]), json!([128, -32_769, 1_i64 << 31])),
        ("FLOAT", json!([0.5]), json!([0.5])),
        ("DOUBLE", json!([0.1]), json!([0.1])),
        ("DECIMAL(38, 1)", json!(["-15", "12345678905"]), json!([-1.5, 1_234_567_890.5])),
        ("DECIMAL(38, 0)", json!(["1000000000000000000"]), json!([1_000_000_000_000_000_000_i64])),
        ("STRING", json!(["", long[1..], long]), json!(["", long[1..], long])),
        ("BYTES", json!(["00ff"]), json!(["AP8="])),
        ("DATE", json!([-1]), json!(["1969-12-31"])),
        ("TIMESTAMP(6)", json!(["1000"]), json!(["1970-01-01T00:00:00.000001"])),
        ("TIMESTAMP_LTZ(3)", json!(["1000000"]), json!(["1970-01-01T00:00:00.001+00:00"])),
    ];
    let (metadata, _) = encoded(&[], &Value::Null);
    for (kind, stored, expected) in cases {
        let rows = stored.as_array().unwrap().iter().map(|value| json!([[metadata, null, value]]));
        assert_eq!(rebuilt(kind, rows.collect()).unwrap(), expected, "{kind}");
    }
}

#[test]
fn objects_and_arrays_join_their_columns_with_what_is_left_over() {
    let names = ["z", "list", "m", "a"];
    let value = |json: Value| encoded(&names, &json).1;
    let metadata = encoded(&names, &Value::Null).0;
    let typed = "ROW<m ROW<value BYTES, typed_value INT>, \
        list ROW<value BYTES, typed_value ARRAY<ROW<value BYTES, typed_value INT>>>>";
    let many = Value::from_iter((0..300).map(|n| json!([null, n])));
    let rows = json!([
        [[metadata, value(json!({"z": 1, "a": {"m": 2}})), [[null, 3], [null, many]]]],
        [[metadata, null, [[value(json!(null)), null], [null, [[value(json!("x")), null]]]]]],
        [[metadata, null, [[null, null], [null, null]]]],
        [[metadata, value(json!("no object")), null]],
        [null]
    ]);
    let expected = json!([
        {"a": {"m": 2}, "list": Vec::from_iter(0..300), "m": 3, "z": 1},
        {"list": ["x"], "m": null},
        {},
        "no object",
        "no variant"
    ]);
    assert_eq!(rebuilt(typed, rows).unwrap(), expected);
}

#[test]
fn an_object_of_many_fields_keeps_them_all() {
    let mut object = Value::from_iter((0..300).map(|n| (format!("f{n}"), json!(n))));
    let (metadata, value) = encoded(&["m"], &object);
    let rows = json!([[[metadata, value, [[null, 7]]]]]);
    object["m"] = json!(7);
    assert_eq!(rebuilt("ROW<m ROW<value BYTES, typed_value INT>>", rows).unwrap(), json!([object]));
}

#[test]
fn parts_that_do_not_fit_together_are_refused() {
    let (with_m, object) = encoded(&["m"], &json!({"m": 1}));
    let (without, number) = encoded(&[], &json!(1));
    let cases = [
        (json!([with_m, object, [[null, 2]]]), "has a field twice"),
        (json!([with_m, number, [[null, 2]]]), "is no object"),
        (json!([with_m, object[..6], [[null, 2]]]), "is no object"),
        (json!([without, null, [[null, 2]]]), "its metadata lacks `m`"),
        (json!(["01ff", null, [[null, 2]]]), "its metadata is cut short"),
    ];
    for (row, words) in cases {
        let result = rebuilt("ROW<m ROW<value BYTES, typed_value INT>>", json!([[row]]));
        refused(result, ErrorKind::InvalidInput, words);
    }
}
