//! What people write: types, rules, SQL, options and files of rows.

use std::collections::BTreeMap;
use std::fs;

use rowsmith::adapters::ObjectStorage;
use rowsmith::ports::{BinaryRow, Datum, Grant, Location, TableRef, Zone};
use rowsmith::{Assignments, DataType, Files, Result, Schema, TableDefinition, TypeKind};
use rowsmith_domain::index::check_text_query;
use rowsmith_domain::java;
use rowsmith_domain::options::FileIndex;
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::upkeep::{PartitionExpiry, TagRules};

use crate::fixture::{TABLE, session};
use crate::{Fixture, Sample, block_on, column};

const TYPE: &str = "ROW<a DECIMAL(38, 2) NOT NULL, `d e` MAP<CHAR(3), ARRAY<TIMESTAMP(9) \
    WITH LOCAL TIME ZONE>>, f VECTOR<FLOAT, 8>>";
const RULE: &str = r#"{"kind":"COMPOUND","function":"OR","children":[{"kind":"LEAF","transform":{"name":"CONCAT_WS","inputs":["-",{"index":0,"name":"a","type":"STRING"}]},"function":"IN","literals":["x"]},{"kind":"LEAF","transform":{"name":"FIELD_REF","fieldRef":{"index":1,"name":"b","type":"DATE"}},"function":"LESS_THAN","literals":[1]}]}"#;
const ASSIGNMENTS: [&str; 5] = [
    r"label = regexp_replace(label, '(a+)[b-d]{1,2}', '\1', 'g') || regexp_extract(label, '(\w)', 1)",
    r#"label = '{"a":[1,{"b":2}]}' ->> '$.a[1].b'"#,
    "label = strftime(strptime('2026-03-01 12:30', '%Y-%m-%d %H:%M'), '%-d %b %y %j')",
    "label = CASE WHEN label LIKE 'a_%' AND id IN (1, -2) \
     THEN CAST(round(id * 1.5e0, 1) AS STRING) ELSE substr(label, 2, 3) END",
    "label = CAST(DATE '2026-03-01' + INTERVAL '2' DAY AS STRING)",
];
const MERGE: &str = "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND s.id > 1 THEN UPDATE \
    SET label = s.label WHEN NOT MATCHED THEN INSERT (id, label) VALUES (s.id, 'new')";
const TEXT_QUERY: &str = r#"{"boolean":{"must":[{"match":{"query":"owl","fuzziness":1}}]}}"#;

/// Each is damaged in its value, and the others stay as they are.
const OPTIONS: [(&str, &str); 11] = [
    ("target-file-size", "64 mb"),
    ("snapshot.time-retained", "90 min"),
    ("metadata.stats-mode", "truncate(8)"),
    ("file.compression.per.level", "0:lz4,1:zstd"),
    ("partition.expiration-time", "7 d"),
    ("partition.timestamp-formatter", "yyyy-MM-dd'T'HH:mm"),
    ("partition.timestamp-pattern", "$s"),
    ("tag.automatic-creation", "process-time"),
    ("tag.creation-period-duration", "2 h"),
    ("file-index.bloom-filter.columns", "n"),
    ("file-index.bloom-filter.n.fpp", "0.1"),
];
const PARTITION: &str = "2026-03-01T12:30";
const DEFAULT_TYPE: &str =
    "ROW<a DECIMAL(9, 2), b ARRAY<DOUBLE>, c MAP<INT, DATE>, d TIMESTAMP(3), e BOOLEAN>";
const DEFAULT: &str = "{1.25e1, [1.5, NaN], {7 -> 2026-03-01}, 2026-03-01 12:00:00.123, true}";

const INPUT_FILES: [(&str, &str); 3] = [
    (
        "rows.csv",
        "id;name;price;day;seen;ok\n\
         1;\"a \"\"b\"\"; c\";1.234,50;31/01/2026;2026-03-01T12:00:00+01:00;true\n\
         2;\"two\nlines\";-0,5;01/02/2026;2026-03-01 12:00:00.123Z;false\n\
         3;é;;;;\n",
    ),
    (
        "rows.jsonl",
        r#"{"id":1,"name":"a\u00e9\n","tags":[1.5,-2e3],"at":{"day":"2026-03-01","ok":true}}
{"id":2,"name":null,"tags":[],"at":{"day":null,"ok":false}}
"#,
    ),
    ("rows.json", r#"[{"id":1,"name":"a\"],"}, {"id":2,"name":null}]"#),
];

pub(crate) fn data_type() -> Vec<Sample> {
    vec![Sample::text(TYPE, |text| text.parse::<DataType>().map(|parsed| drop(parsed.to_string())))]
}

pub(crate) fn grant() -> Vec<Sample> {
    vec![Sample::text(RULE, |text| {
        let as_mask = Grant::from_rules(&[], &[("a".to_owned(), text.to_owned())].into());
        Grant::from_rules(&[text.to_owned()], &BTreeMap::new()).or(as_mask).map(drop)
    })]
}

pub(crate) fn sql() -> Vec<Sample> {
    let mut samples = Vec::from(ASSIGNMENTS.map(assignment));
    samples.push(Sample::text(MERGE, |text| rowsmith::merge_sql(text).map(drop)));
    samples.push(Sample::text(TEXT_QUERY, check_text_query));
    samples
}

/// The values are computed, since a function reads its pattern, path or format only then.
fn assignment(sound: &str) -> Sample {
    let fixture = Fixture::of_version("2");
    Sample::text(sound, move |text| {
        let values = Assignments::new().set_sql(text)?;
        block_on(async {
            let table = Fixture::open(&fixture.storage().await).await?;
            table.write_builder().update_where(rowsmith::sql("id > 0")?, values).await.map(drop)
        })
    })
}

pub(crate) fn options() -> Vec<Sample> {
    let mut samples = Vec::new();
    for (key, value) in OPTIONS {
        samples.push(Sample::text(value, move |text| {
            use_options(definition().option(key, text), PARTITION)
        }));
    }
    samples.push(Sample::text(PARTITION, |text| use_options(definition(), text)));
    samples.push(Sample::text(DEFAULT, |text| {
        let mut field = column("a", DEFAULT_TYPE);
        field.default_value = Some(text.to_owned());
        java::default::check(&field)
    }));
    samples
}

fn definition() -> TableDefinition {
    let bare = TableDefinition::new([column("n", "BIGINT"), column("s", "STRING")]);
    let with_option = |so_far: TableDefinition, (key, value)| so_far.option(key, value);
    OPTIONS.into_iter().fold(bare.partition_by(["s"]), with_option)
}

/// Reads the options of `definition`, and by them the time in the value of a `partition`.
fn use_options(definition: TableDefinition, partition: &str) -> Result<()> {
    let schema = Schema::create(definition, 0)?;
    schema.file_settings()?;
    FileIndex::all_of(&schema)?;
    TagRules::of(&schema)?;
    let Some(expiry) = PartitionExpiry::of(&schema)? else { return Ok(()) };
    let table = TableRef::new(Location::new(TABLE));
    let partitioning = Partitioning::new(&table, &schema, Zone::named("UTC"))?;
    let values = BinaryRow::encode(&[&TypeKind::STRING], &[Datum::Text(partition.to_owned())])?;
    expiry.time_in_values(&partitioning, &values).map(drop)
}

pub(crate) fn input() -> Vec<Sample> {
    Vec::from(INPUT_FILES.map(|(name, content)| input_file(name, content)))
}

pub(crate) fn input_file(name: &'static str, content: impl Into<Vec<u8>>) -> Sample {
    Sample::bytes(content, move |input| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        fs::write(&path, input).unwrap();
        block_on(async {
            session(&ObjectStorage::memory()).write(TABLE, Files::new([path])).await.map(drop)
        })
    })
}
