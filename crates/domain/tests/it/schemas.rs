//! Types, schemas and options.

use rowsmith_domain::options::Settings;
use rowsmith_domain::schema::{Schema, SchemaChange};
use rowsmith_domain::types::{DataType, Field, MAX_TYPE_DEPTH, TypeKind};
use serde_json::json;

use crate::{assert_refused, definition, kind, schema};

#[test]
fn types_survive_text_and_json() {
    let spellings = [
        "DECIMAL(38, 10) NOT NULL",
        "TIMESTAMP(9) WITH LOCAL TIME ZONE",
        "GEOMETRY(OGC:CRS84)",
        "VECTOR<FLOAT, 3> NOT NULL",
        "MULTISET<VARCHAR(7)>",
        "ARRAY<ROW<`a b``c` MAP<STRING, ARRAY<VARIANT NOT NULL>> NOT NULL>>",
    ];
    for spelling in spellings {
        let parsed: DataType = spelling.parse().unwrap();
        assert_eq!(parsed.to_string(), spelling);
        assert_eq!(serde_json::from_value::<DataType>(json!(parsed)).unwrap(), parsed);
    }
    assert_eq!(kind(" timestamp_ltz ( 3 ) "), TypeKind::TimestampLtz(3));
}

#[test]
fn bad_types_name_the_cause() {
    let too_deep = "ARRAY<".repeat(100_000);
    let cases = [
        ("TEXT", "no type \"TEXT\""),
        ("DECIMAL(39, 0)", "precision is 1 to 38"),
        ("VECTOR<STRING, 3>", "elements are booleans"),
        ("MAP<INT>", "expected `,`"),
        ("INT INT", "expected the end"),
        (&too_deep, "more than 32 levels"),
    ];
    for (spelling, cause) in cases {
        assert_refused(spelling.parse::<DataType>(), cause);
    }
    let deepest =
        format!("{}INT{}", "ARRAY<".repeat(MAX_TYPE_DEPTH - 1), ">".repeat(MAX_TYPE_DEPTH - 1));
    assert_eq!(deepest.parse::<DataType>().unwrap().to_string(), deepest);
}

#[test]
fn a_schema_file_has_javas_shape() {
    let expected = json!({
        "version": 3, "id": 0, "highestFieldId": 2, "partitionKeys": [], "primaryKeys": [], "options": {}, "timeMillis": 0,
        "fields": [
            {"id": 0, "name": "a", "type": {"type": "ARRAY NOT NULL", "element": {"type": "ROW", "fields": [{"id": 1, "name": "x", "type": "INT"}]}}},
            {"id": 2, "name": "b", "type": "STRING"},
        ],
    });
    assert_eq!(json!(schema("a ARRAY<ROW<x INT>> NOT NULL, b STRING")), expected);
}

#[test]
fn old_schema_versions_imply_their_defaults() {
    let mut file = json!(schema("a INT"));
    file.as_object_mut().unwrap().remove("version");
    let upgraded = serde_json::from_value::<Schema>(file).unwrap().upgraded();
    assert_eq!(json!(upgraded.options), json!({"bucket": "1", "file.format": "orc"}));
}

#[test]
fn only_lossless_changes_of_type_are_widenings() {
    let widens = |from, to| kind(from).widens_to(&kind(to));
    for (from, to) in [
        ("INT", "BIGINT"),
        ("INT", "DOUBLE"),
        ("INT", "DECIMAL(12, 2)"),
        ("DECIMAL(5, 2)", "DECIMAL(6, 3)"),
        ("CHAR(3)", "STRING"),
        ("ARRAY<FLOAT>", "ARRAY<DOUBLE>"),
    ] {
        assert!(widens(from, to), "{from} to {to}");
    }
    for (from, to) in [
        ("BIGINT", "INT"),
        ("BIGINT", "DOUBLE"),
        ("INT", "FLOAT"),
        ("INT", "DECIMAL(9, 0)"),
        ("DECIMAL(5, 2)", "DECIMAL(5, 3)"),
        ("TIMESTAMP(6)", "TIMESTAMP(3)"),
        ("INT", "STRING"),
        ("TIME(0)", "TIME(3)"),
    ] {
        assert!(!widens(from, to), "{from} to {to}");
    }
}

#[test]
fn changes_that_would_endanger_rows_are_refused() {
    let table = Schema::create(
        definition("a INT, p INT")
            .option("partition.default-name", "NULL")
            .partition_by(["p"])
            .with_row_changes(),
        0,
    )
    .unwrap();
    let set = |key: &str, value: &str| SchemaChange::SetOption(key.into(), value.into());
    let cases = [
        (SchemaChange::AddColumn(Field::new("b", TypeKind::Int.not_null())), "cannot be NOT NULL"),
        (SchemaChange::AddColumn(Field::new("a", TypeKind::Int)), "exists already"),
        (SchemaChange::AddColumn(Field::new("_ROW_ID", TypeKind::Int)), "reserves"),
        (SchemaChange::DropColumn("p".into()), "key column `p`"),
        (
            SchemaChange::WidenColumn("a".into(), TypeKind::SmallInt.into()),
            "does not hold every INT",
        ),
        (set("deletion-vectors.enabled", "false"), "cannot change"),
        (SchemaChange::RemoveOption("row-tracking.enabled".into()), "cannot change"),
        (set("partition.legacy-name", "false"), "cannot change"),
        (set("partition.default-name", "null"), "cannot change"),
        (set("target-file-size", "big"), "`target-file-size`: \"big\" is not a size"),
        (set("rowsmith.exector", "native"), "no option `rowsmith.exector`"),
    ];
    for (change, cause) in cases {
        assert_refused(table.altered(&[change], 0), cause);
    }
}

#[test]
fn a_dropped_columns_id_is_not_used_again() {
    let changes = [
        SchemaChange::DropColumn("b".into()),
        SchemaChange::AddColumn(Field::new("b", TypeKind::Int)),
    ];
    assert_eq!(schema("a INT, b INT").altered(&changes, 0).unwrap().column("b").unwrap().id.0, 2);
}

#[test]
fn sizes_and_durations_take_javas_units() {
    let options = [
        ("target-file-size", "2 MB"),
        ("commit.timeout", "3 minutes"),
        ("commit.max-retry-wait", "250ms"),
    ];
    let settings =
        Settings::parse(&options.map(|(key, value)| (key.to_owned(), value.to_owned())).into())
            .unwrap();
    assert_eq!(
        (
            settings.file_bytes,
            settings.commit_timeout.as_secs(),
            settings.commit_max_wait.as_millis()
        ),
        (2 << 20, 180, 250)
    );
}

#[test]
fn options_follow_their_own_column_and_a_sequence_group_keeps_its_columns() {
    let table = definition("k INT, a INT, `a.b` INT, version INT, v INT")
        .primary_key(["k"])
        .option("bucket", "1")
        .option("merge-engine", "partial-update")
        .option("fields.version.sequence-group", "v")
        .option("fields.a.stats-mode", "none")
        .option("fields.a.b.stats-mode", "counts");
    let table = Schema::create(table, 0).unwrap();
    let renamed = table.altered(&[SchemaChange::RenameColumn("a".into(), "c".into())], 0).unwrap();
    assert_eq!(renamed.options["fields.c.stats-mode"], "none");
    assert_eq!(renamed.options["fields.a.b.stats-mode"], "counts");
    for name in ["version", "v"] {
        assert_refused(
            table.altered(&[SchemaChange::DropColumn(name.into())], 0),
            "sequence-group",
        );
    }
}
