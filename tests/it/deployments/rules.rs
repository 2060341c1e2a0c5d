//! A grant's rules give what Java's give. The values are worked out from its source.

use std::collections::BTreeMap;
use std::sync::Arc;

use rowsmith::ports::Grant;
use rowsmith::{ErrorKind, Result, Table};
use rowsmith_ports::MockAuthorizer;
use rowsmith_testkit::{Sandbox, batch, on_executor, refused, to_json};
use serde_json::{Value, json};

/// A table with the columns of `spec` and `rows`.
async fn filled(sandbox: &Sandbox, spec: &str, rows: Value) -> Table {
    let table = sandbox.table(spec).await;
    table.append(batch(spec, rows)).await.unwrap();
    table
}

/// The values of `column` that `grant` shows.
async fn shown(sandbox: &Sandbox, table: &Table, grant: Grant, column: &str) -> Result<Value> {
    let mut authorizer = MockAuthorizer::new();
    authorizer.expect_grant().returning(move |_, _, _| Ok(grant.clone()));
    let session = sandbox.session.clone().with_authorizer(Arc::new(authorizer));
    let scan = session.open(table.location()).await?.scan().columns([column]);
    let rows = to_json(&scan.await?.into_batches().await?);
    Ok(rows.as_array().unwrap().iter().map(|row| row[0].clone()).collect())
}

fn field(of: &str) -> Value {
    json!({"index": 1, "name": "v", "type": of})
}

fn plain(of: &str) -> Value {
    json!({"name": "FIELD_REF", "fieldRef": field(of)})
}

fn cast(from: &str, to: &str) -> Value {
    json!({"name": "CAST", "fieldRef": field(from), "type": to})
}

/// The `constants` are text, so that no double comes between them and the rule.
fn filter(transform: &Value, function: &str, constants: &str) -> Result<Grant> {
    let rule = format!(
        r#"{{"kind":"LEAF","transform":{transform},"function":"{function}","literals":{constants}}}"#
    );
    Grant::from_rules(&[rule], &BTreeMap::new())
}

fn mask(column: &str, transform: &Value) -> Result<Grant> {
    Grant::from_rules(&[], &BTreeMap::from([(column.to_owned(), transform.to_string())]))
}

#[test]
fn a_mask_casts_as_java_does() {
    let cases = json!([
        ["STRING", "123-45-6789", "VARCHAR(3)", "123"],
        ["STRING", "é🦀語x", "CHAR(3)", "é🦀語"],
        ["STRING", "a", "CHAR(3)", "a  "],
        ["STRING", null, "VARCHAR(3)", null],
        ["STRING", "abc", "BINARY(2)", "6162"],
        ["BYTES", "010203", "VARBINARY(2)", "0102"],
        ["BYTES", "01", "BINARY(2)", "0100"],
        ["BYTES", "616263", "VARCHAR(1)", "abc"],
        ["BIGINT", 123_456_789, "VARCHAR(2)", "12"],
        ["BOOLEAN", false, "CHAR(1)", "f"],
        ["DOUBLE", 12_345_678.0, "STRING", "1.2345678E7"],
        ["FLOAT", 0.000_122_070_312_5, "VARCHAR(4)", "1.22"],
        ["DECIMAL(10, 2)", "150", "STRING", "1.50"],
        ["DATE", 1, "STRING", "1970-01-02"],
        ["TIME(3)", 1000, "STRING", "00:00:01.0"],
        ["TIMESTAMP(6)", 1_500_000_000, "STRING", "1970-01-01 00:00:01.500000"],
        ["INT", 383, "TINYINT", 127],
        ["BIGINT", 4_294_967_297_i64, "INT", 1],
        ["DOUBLE", -2.9, "INT", -2],
        ["DOUBLE", 1e20, "INT", i32::MAX],
        ["DOUBLE", 1e20, "SMALLINT", -1],
        ["DOUBLE", "NaN", "BIGINT", 0],
        ["DOUBLE", 1e300, "FLOAT", "inf"],
        ["DECIMAL(10, 2)", "-299", "INT", -2],
        ["DECIMAL(10, 2)", "-250", "DECIMAL(5, 0)", "-3"],
        ["DECIMAL(10, 2)", "99950", "DECIMAL(3, 0)", null],
        ["DOUBLE", 1.005, "DECIMAL(5, 2)", "101"],
        ["INT", 1000, "DECIMAL(4, 2)", null],
        ["STRING", "-2.9", "INT", -2],
        ["STRING", "1.25e1", "DECIMAL(5, 0)", "13"],
        ["STRING", " 2.5 ", "DOUBLE", 2.5],
        ["STRING", "YES", "BOOLEAN", true],
        ["STRING", "1970-01-03 10:00:00", "DATE", 2],
        ["STRING", "1970-01-01 00:00:01.9", "TIMESTAMP(0)", "1000000000"],
        ["INT", 2, "BOOLEAN", true],
        ["BOOLEAN", true, "DECIMAL(3, 1)", "10"],
        ["BIGINT", 2, "TIMESTAMP(3)", "2000000000"],
        ["TIMESTAMP(3)", -1_500_000_000, "BIGINT", -1],
        ["TIMESTAMP(3)", -1_500_000_000, "TIMESTAMP(0)", "-1000000000"],
        ["TIMESTAMP(6)", 1_999_999_000, "TIMESTAMP(3)", "1999000000"],
        ["TIMESTAMP(3)", -1_000_000, "DATE", -1],
        ["DATE", 1, "TIMESTAMP(3)", "86400000000000"],
    ]);
    on_executor("auto", async |sandbox| {
        for case in cases.as_array().unwrap() {
            let from = case[0].as_str().unwrap();
            let to = case[2].as_str().unwrap();
            // Arrow's arrays of timestamps are made from nanoseconds given as text.
            let value = if from.starts_with("TIMESTAMP") {
                json!(case[1].to_string())
            } else {
                case[1].clone()
            };
            let table = filled(sandbox, &format!("m {to}, v {from}"), json!([[null, value]])).await;
            let grant = mask("m", &cast(from, to)).unwrap();
            assert_eq!(shown(sandbox, &table, grant, "m").await, Ok(json!([case[3]])), "{case}");
        }
    });
}

#[test]
fn a_mask_is_cut_by_its_own_type_and_not_by_its_columns() {
    on_executor("auto", async |sandbox| {
        let table = filled(sandbox, "v VARCHAR(5)", json!([["12345"]])).await;
        let longer = json!({"name": "CONCAT", "inputs": [field("VARCHAR(5)"), "**"]});
        let in_sql =
            BTreeMap::from([("v".into(), rowsmith::sql("CAST(v AS VARCHAR(2))").unwrap())]);
        let grants = [
            (mask("v", &cast("VARCHAR(5)", "VARCHAR(3)")).unwrap(), "123"),
            (mask("v", &longer).unwrap(), "12345**"),
            (Grant::Restricted { filters: Vec::new(), masks: in_sql }, "12"),
        ];
        for (grant, value) in grants {
            assert_eq!(shown(sandbox, &table, grant, "v").await, Ok(json!([value])));
        }
    });
}

#[test]
fn a_filter_shows_the_rows_that_java_shows() {
    const INSTANT: &str = "TIMESTAMP(9) WITH LOCAL TIME ZONE";
    // Each is a type and its values, then rules: a cast, a function, constants, the rows shown.
    let tables = json!([
        [
            "DECIMAL(18, 2)",
            ["123456789012345678", "123456789012345680", null],
            [
                [null, "NOT_EQUAL", "[1234567890123456.78]", [1]],
                [null, "IN", "[1234567890123456.78, 0E-2]", [0]],
                [null, "BETWEEN", "[1234567890123456.79, 2E+15]", [1]],
                ["DECIMAL(38, 20)", "NOT_IN", "[1234567890123456.78]", [1]],
            ]
        ],
        [
            "BIGINT",
            [9_007_199_254_740_993_i64, 9_007_199_254_740_992_i64],
            [[null, "EQUAL", "[9007199254740993]", [0]], ["INT", "EQUAL", "[1]", [0]],]
        ],
        [
            INSTANT,
            ["1700000000123456789", "1700000000123456700"],
            [[null, "NOT_EQUAL", "[1700000000.123456789]", [1]],]
        ],
        [
            "TIMESTAMP(9)",
            ["60000000001", "60000000000"],
            [
                [null, "GREATER_THAN", "[[1970,1,1,0,1]]", [0]],
                [null, "EQUAL", "[[1970,1,1,0,1,0,1]]", [0]],
            ]
        ],
        [
            "DOUBLE",
            ["-0.0", 0.0, 0.1, "NaN", null],
            [
                [null, "GREATER_OR_EQUAL", "[0.0]", [1, 2, 3]],
                [null, "LESS_THAN", "[0.0]", [0]],
                [null, "NOT_EQUAL", "[-0.0]", [1, 2, 3]],
                [null, "NOT_IN", "[0.0, \"NaN\"]", [0, 2]],
                [null, "IN", "[-0.0, 0.1]", [0, 2]],
                ["FLOAT", "EQUAL", "[0.1]", [2]],
            ]
        ],
        ["FLOAT", [0.1, 0.2], [[null, "NOT_EQUAL", "[0.1]", [1]],]],
        [
            "STRING",
            ["a\nb", "a_b", "axbb", null],
            [
                [null, "LIKE", "[\"a_b%\"]", [1, 2]],
                [null, "LIKE", "[\"a%b\"]", [0, 1, 2]],
                [null, "LIKE", "[\"_\\\\_b\"]", [1]],
                [null, "LIKE", "[null]", []],
                [null, "NOT_BETWEEN", "[\"a_\", \"aa\"]", [0, 2]],
                ["VARCHAR(2)", "NOT_EQUAL", "[\"ax\"]", [0, 1]],
            ]
        ],
    ]);
    on_executor("auto", async |sandbox| {
        for described in tables.as_array().unwrap() {
            let of = described[0].as_str().unwrap();
            let rows = (0..).zip(described[1].as_array().unwrap()).map(|(id, v)| json!([id, v]));
            let table = filled(sandbox, &format!("id INT, v {of}"), rows.collect()).await;
            for rule in described[2].as_array().unwrap() {
                let transform = rule[0].as_str().map_or(plain(of), |to| cast(of, to));
                let grant =
                    filter(&transform, rule[1].as_str().unwrap(), rule[2].as_str().unwrap());
                let ids = shown(sandbox, &table, grant.unwrap(), "id").await;
                assert_eq!(ids, Ok(rule[3].clone()), "{of}: {rule}");
            }
        }
    });
}

#[test]
fn a_rule_that_we_cannot_follow_exactly_is_refused_by_name() {
    let instant = plain("TIMESTAMP(3) WITH LOCAL TIME ZONE");
    let rules = [
        (filter(&plain("ARRAY<INT>"), "ARRAY_CONTAINS", "[1]"), "ARRAY_CONTAINS"),
        (filter(&plain("ARRAY<STRING>"), "ARRAYS_OVERLAP", r#"["a"]"#), "ARRAYS_OVERLAP"),
        (filter(&plain("STRING"), "LIKE", r#"["a\\b"]"#), "LIKE"),
        (filter(&plain("INT"), "NOT_EQUAL", "[1.5]"), "1.5"),
        (filter(&plain("TINYINT"), "NOT_EQUAL", "[383]"), "383"),
        (filter(&plain("BYTES"), "EQUAL", r#"["YQ=="]"#), "YQ=="),
        (filter(&instant, "EQUAL", "[-1.500000000]"), "two readings"),
        (mask("v", &cast("ARRAY<INT>", "STRING")), "`CAST` of ARRAY<INT>"),
        (mask("v", &json!({"name": "SUBSTRING", "inputs": []})), "SUBSTRING"),
    ];
    for (grant, words) in rules {
        refused(grant, ErrorKind::PermissionDenied, words);
    }
}
