//! The table of options, held to Java's keys, to what the code does and to the manual.

use std::collections::BTreeSet;
use std::fmt::Write;

use rowsmith_domain::Result;
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::keyed::expiry::RecordExpiry;
use rowsmith_domain::options::{
    Entry, Support, TABLE, Use, is_catalog_option, is_connection_option,
};
use rowsmith_domain::schema::{Schema, SchemaChange, TableDefinition};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::upkeep::{
    ChangelogRetention, ConsumerRules, PartitionExpiry, TagFile, TagRules,
};
use rowsmith_domain::zone::Zone;

use crate::{assert_refused, definition, schema};

/// The keys of `CoreOptions` in Paimon 2.1, older ones included, and one for each of its patterns.
const JAVA_KEYS: &str = include_str!("core-options.txt");
const USES: [(Use, &str); 8] = [
    (Use::Reading, "reading"),
    (Use::FollowingOverwrites, "following overwrites"),
    (Use::Writing, "writing"),
    (Use::Committing, "committing"),
    (Use::Compaction, "compaction"),
    (Use::Upkeep, "upkeep"),
    (Use::Cleaning, "cleaning"),
    (Use::Tagging, "tagging"),
];

/// Java's keys, and one for each name or pattern in the table, that are treated as `wanted` says.
fn keys_that(wanted: impl Fn(Support) -> bool) -> Vec<String> {
    let ours = TABLE.iter().flat_map(Entry::keys).map(|pattern| pattern.replace('*', "v"));
    let keys = JAVA_KEYS.lines().map(str::to_owned).chain(ours);
    let distinct = BTreeSet::from_iter(keys).into_iter();
    distinct.filter(|key| wanted(Entry::of(key).unwrap().support)).collect()
}

fn with(mut schema: Schema, key: &str, value: &str) -> Schema {
    schema.options.insert(key.to_owned(), value.to_owned());
    schema
}

fn check(schema: &Schema, intended: Use) -> Result<()> {
    match intended {
        Use::Reading => schema.check_readable(),
        Use::Writing => schema.check_writable(&schema.fields),
        Use::Compaction => schema.check_compactable(),
        other => schema.check_options(other),
    }
}

/// Tables of which one or another gives each option something to act on.
fn sample_tables() -> [TableDefinition; 5] {
    let plain = definition("k INT, v STRING, b BYTES, p INT")
        .partition_by(["p"])
        .option("data-file.external-paths", "file:/a,s3://b")
        .option("data-file.external-paths.strategy", "specific-fs")
        .option("data-file.external-paths.specific-fs", "s3")
        .option("scalar-index.search-mode", "fast");
    let keyed = plain
        .clone()
        .primary_key(["k", "p"])
        .option("partition.expiration-time", "1 d")
        .option("tag.automatic-creation", "watermark");
    let aggregating = keyed
        .clone()
        .option("merge-engine", "aggregation")
        .option("fields.v.aggregate-function", "listagg")
        .option("tag.automatic-creation", "process-time")
        .option("record-level.expire-time", "1 d")
        .option("record-level.time-field", "k");
    let merging = |kind: &str, function: &str| {
        definition(&format!("k INT, v {kind}"))
            .primary_key(["k"])
            .option("merge-engine", "aggregation")
            .option("fields.v.aggregate-function", function)
    };
    [
        plain,
        keyed.option("merge-engine", "partial-update"),
        aggregating,
        merging("ARRAY<ROW<a INT>>", "nested_update"),
        merging("MAP<INT, ROW<a INT, at STRING>>", "merge_map_with_keytime"),
    ]
}

/// All that the domain makes of `table`.
fn effects(table: TableDefinition) -> String {
    let added = [SchemaChange::AddColumn(Field::new("new", TypeKind::Int))];
    let retyping = [
        SchemaChange::ChangeType("v".into(), TypeKind::Int.into()),
        SchemaChange::SetNullable("v".into(), false),
    ];
    let effects = Schema::create(table, 0).map(|schema| {
        (
            schema.settings(),
            Keyed::of(&schema),
            RecordExpiry::at(&schema, 0),
            (ChangelogRetention::of(&schema), ConsumerRules::of(&schema)),
            (PartitionExpiry::of(&schema), TagRules::of(&schema)),
            TagFile::new(Snapshot::default(), &schema, 0, &Zone::named("UTC")),
            schema.altered(&added, 0).map(|next| next.fields),
            retyping.map(|change| schema.altered(&[change], 0).is_ok()),
            USES.map(|(intended, _)| check(&schema, intended)),
        )
    });
    format!("{effects:?}")
}

/// Whether setting all of `keys` to one value or another changes anything.
fn have_effect(keys: &[String]) -> bool {
    sample_tables().into_iter().any(|table| {
        let plain = effects(table.clone());
        ["true", "false", "7", "fast", "descending"].iter().any(|value| {
            effects(keys.iter().fold(table.clone(), |table, key| table.option(key, *value)))
                != plain
        })
    })
}

#[test]
fn every_key_of_javas_is_in_the_table() {
    let unjudged = Vec::from_iter(JAVA_KEYS.lines().filter(|key| Entry::of(key).is_none()));
    assert_eq!(unjudged, [""; 0]);
}

#[test]
fn no_entry_hides_a_key_of_another() {
    for entry in TABLE {
        for key in entry.keys() {
            assert_eq!(Entry::of(&key.replace('*', "v")).unwrap().topic, entry.topic, "{key}");
        }
    }
}

#[test]
fn an_implemented_option_has_an_effect() {
    let mut idle = keys_that(|support| support == Support::Implemented);
    idle.retain(|key| !have_effect(std::slice::from_ref(key)));
    // It picks the schema, and so acts before there is one.
    assert_eq!(idle, ["branch"]);
}

#[test]
fn a_harmless_option_has_none() {
    assert!(!have_effect(&keys_that(|support| support == Support::Harmless)));
}

#[test]
fn a_refused_option_stops_just_its_uses_and_is_named() {
    for key in keys_that(|support| matches!(support, Support::Refused { .. })) {
        let Support::Refused { uses, except } = Entry::of(&key).unwrap().support else {
            unreachable!()
        };
        let value = "true";
        for (intended, _) in USES {
            let result = check(&with(schema("v INT"), &key, value), intended);
            let writes = intended == Use::Compaction && uses.contains(&Use::Writing);
            if uses.contains(&intended) || writes {
                assert_refused(result, &format!("option `{key}` = {value} is not supported"));
            } else {
                assert_eq!(result, Ok(()), "{key}");
            }
            for value in except {
                let table = with(schema("v INT"), &key, &value.to_uppercase());
                assert_eq!(check(&table, intended), Ok(()), "{key}");
            }
        }
    }
}

#[test]
fn the_manual_lists_the_table() {
    let mut refused = "| Options | Refused for | Unless it is | What Rowsmith lacks |\n".to_owned();
    let mut implemented = "| Area | Options |\n|---|---|\n".to_owned();
    let mut harmless = "| Why | Options |\n|---|---|\n".to_owned();
    refused.push_str("|---|---|---|---|\n");
    let quoted = |words: Vec<&str>| Vec::from_iter(words.iter().map(|word| format!("`{word}`")));
    for entry in TABLE {
        let topic = entry.topic;
        let keys = quoted(entry.keys().collect()).join(", ");
        match entry.support {
            Support::Implemented => writeln!(implemented, "| {topic} | {keys} |"),
            Support::Harmless => writeln!(harmless, "| {topic} | {keys} |"),
            Support::Refused { uses, except } => {
                let names =
                    USES.iter().filter(|(one, _)| uses.contains(one)).map(|(_, name)| *name);
                let uses = Vec::from_iter(names).join(", ");
                let except = quoted(except.to_vec()).join(", ");
                writeln!(refused, "| {keys} | {uses} | {except} | {topic} |")
            }
        }
        .unwrap();
    }
    let lists = format!(
        "### Refused\n\n{refused}\n### Implemented\n\n{implemented}\n### Harmless\n\n{harmless}"
    );
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/features.md");
    let text = std::fs::read_to_string(page).unwrap();
    let (introduction, listed) = text.split_at(text.find("### Refused").unwrap());
    if std::env::var_os("ROWSMITH_BLESS").is_some() {
        std::fs::write(page, format!("{introduction}{lists}")).unwrap();
    } else {
        assert_eq!(listed, lists, "ROWSMITH_BLESS=1 rewrites docs/features.md");
    }
}

#[test]
fn an_older_key_counts_only_where_the_present_one_is_not_set() {
    let keyed = definition("k INT, v BYTES")
        .primary_key(["k"])
        .option("deduplicate.ignore-delete", "true")
        .option("write.compaction-skip", "true");
    let read = |table: TableDefinition| {
        let schema = Schema::create(table, 0).unwrap();
        let ignores_deletes = Keyed::require(&schema).unwrap().ignores_deletes;
        [ignores_deletes, schema.settings().unwrap().buckets.write_only]
    };
    assert_eq!(read(keyed.clone()), [true, true]);
    assert_eq!(
        read(keyed.option("ignore-delete", "false").option("write-only", "false")),
        [false; 2]
    );

    let blobs = definition("v BYTES").option("blob.stored-descriptor-fields", "v");
    let blobs = Schema::create(blobs, 0).unwrap();
    assert_eq!(*blobs.fields[0].kind(), TypeKind::Blob);
    assert_eq!(blobs.settings().unwrap().dedicated.inline, ["v"]);
}

#[test]
fn a_new_column_goes_before_the_partition_columns_if_the_table_says_so() {
    for (value, expected) in [("true", "a new p q b"), ("false", "a p q b new")] {
        let table = definition("a INT, p INT, q INT, b INT")
            .partition_by(["q", "p"])
            .option("add-column-before-partition", value);
        let added = SchemaChange::AddColumn(Field::new("new", TypeKind::Int));
        let fields = Schema::create(table, 0).unwrap().altered(&[added], 0).unwrap().fields;
        assert_eq!(Vec::from_iter(fields.into_iter().map(|field| field.name)).join(" "), expected);
    }
}

#[test]
fn a_codec_is_stored_under_the_name_that_java_takes_for_its_format() {
    let cases = [
        ("avro", "none", "null"),
        ("avro", "Uncompressed", "null"),
        ("avro", "SNAPPY", "snappy"),
        ("orc", "uncompressed", "none"),
        ("parquet", "none", "none"),
    ];
    for (format, given, stored) in cases {
        let table = definition("v INT").option("file.format", format);
        let table = Schema::create(table.option("file.compression", given), 0).unwrap();
        assert_eq!(table.options["file.compression"], stored);
        assert!(!table.options.contains_key("changelog-file.compression"));
    }
    let set = |key: &str, value: &str| SchemaChange::SetOption(key.into(), value.into());
    let changes = [set("file.compression", "none"), set("manifest.compression", "none")];
    let plain = schema("v INT").altered(&changes, 0).unwrap();
    assert_eq!(plain.options["manifest.compression"], "null");
    for (format, codec) in [
        ("file.format", "file.compression"),
        ("changelog-file.format", "changelog-file.compression"),
    ] {
        assert_eq!(plain.altered(&[set(format, "avro")], 0).unwrap().options[codec], "null");
    }
}

#[test]
fn the_retry_timeout_belongs_to_the_connection_but_a_table_may_store_one() {
    let kinds = |key| [is_connection_option(key), is_catalog_option(key)];
    assert_eq!(kinds("rowsmith.retry-timeout"), [true, true]);
    assert_eq!(kinds("s3.endpoint"), [true, true]);
    assert_eq!(kinds("rowsmith.memory-limit"), [false, true]);
    assert_eq!(kinds("bucket"), [false, false]);
    let stored = Schema::create(definition("v INT").option("rowsmith.retry-timeout", "9 s"), 0);
    assert_eq!(stored.unwrap().settings().unwrap().retry_timeout.as_secs(), 9);
    assert_refused(Schema::create(definition("v INT").option("s3.endpoint", "x"), 0), "not stored");
}
