//! The times of partitions, and the automatic tags that are due.

use std::collections::BTreeMap;

use rowsmith_domain::Result;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::datum::{Datum, NANOS_PER_MILLI, to_civil};
use rowsmith_domain::ids::SnapshotId;
use rowsmith_domain::location::{Location, TableRef};
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::text;
use rowsmith_domain::upkeep::{PartitionExpiry, TagFile, TagRules};
use rowsmith_domain::zone::Zone;

use crate::{assert_refused, definition, kind, schema};

/// Lines of a formatter, a value, and the time that Paimon's `PartitionTimeExtractor` reads in it
/// on JDK 17, if any.
const JAVA_TIMES: &str = include_str!("partition-times.txt");
const FORMATTER: &str = "partition.timestamp-formatter";

/// The time of the partition with `values` in a table that is partitioned by all its `columns`.
fn time_of(columns: &str, options: &[(&str, &str)], values: &[Datum]) -> Result<String> {
    let table = definition(columns).option("partition.expiration-time", "1 d");
    let table = options.iter().fold(table, |table, (key, value)| table.option(*key, *value));
    let keys = Vec::from_iter(table.columns.iter().map(|column| column.name.clone()));
    let schema = Schema::create(table.partition_by(keys), 0)?;
    let partitioning =
        Partitioning::new(&TableRef::new(Location::new("/t")), &schema, Zone::unknown())?;
    let partition = BinaryRow::encode(&partitioning.kinds(), values)?;
    let time = PartitionExpiry::of(&schema)?.unwrap().time_in_values(&partitioning, &partition)?;
    Ok(time.map(|time| to_civil(time).unwrap().format("%F %T%.f").to_string()).unwrap_or_default())
}

#[test]
fn a_partition_has_the_time_that_java_reads_in_it() {
    for line in JAVA_TIMES.lines() {
        let [formatter, value, java] = Vec::from_iter(line.split('|'))[..] else {
            panic!("{line}")
        };
        let options = if formatter.is_empty() { vec![] } else { vec![(FORMATTER, formatter)] };
        let ours = time_of("p STRING", &options, &[Datum::Text(value.to_owned())]);
        assert_eq!(ours.unwrap(), java, "{line}");
    }
}

#[test]
fn a_pattern_joins_values_as_java_stores_them() {
    let day = || Datum::Int(20_240_501);
    let options = [("partition.timestamp-pattern", "$d$ $d1"), (FORMATTER, "yyyyMMdd$ H")];
    let columns = "unused INT, d INT, d1 INT";
    assert_eq!(
        time_of(columns, &options, &[Datum::Null, day(), Datum::Int(7)]).unwrap(),
        "2024-05-01 07:00:00"
    );
    assert_eq!(time_of(columns, &options, &[day(), day(), Datum::Null]).unwrap(), "");
    assert_eq!(time_of("p DATE", &[], &[Datum::Int(19_000)]).unwrap(), "");
}

#[test]
fn a_formatter_that_is_not_followed_exactly_is_refused() {
    for (formatter, words) in [
        ("YYYYMMdd", "`YYYY` is not supported"),
        ("yyyy-MMM-dd", "`MMM` is not supported"),
        ("yyyy-MM-dd hh", "`hh` is not supported"),
        ("yyyyMMdd[HH]", "`[` is not supported"),
        ("yyyy-MM", "the day once"),
        ("yyyy-mm-dd", "the month once"),
        ("yyyy-MM-dd mm", "the hour once"),
        ("yyyyMMdd-dd", "the day once"),
        ("", "the year once"),
        ("yyyyMd", "where one of its numbers ends"),
        ("yyyyMMdd00", "where one of its numbers ends"),
        ("yyyyMMdd'T", "not closed"),
    ] {
        let refusal = time_of("p STRING", &[(FORMATTER, formatter)], &[Datum::Null]);
        assert_refused(refusal.clone(), &format!("option `{FORMATTER}` = {formatter}"));
        assert_refused(refusal, words);
    }
}

fn millis(utc: &str) -> i64 {
    let time = text::parse(&kind("TIMESTAMP(3)"), utc, &Zone::unknown()).unwrap();
    let Datum::Timestamp(nanos) = time else { unreachable!() };
    (nanos / NANOS_PER_MILLI).try_into().unwrap()
}

/// What is due for a caller in Shanghai: `name@snapshot` for a new tag, and `-name` for one that
/// goes. Snapshot 1 has the `tags`. Each watermark is a day behind its snapshot.
fn due(options: &[(&str, &str)], tags: &[&str]) -> Result<String> {
    let mut table = schema("v INT");
    for (key, value) in [("tag.automatic-creation", "process-time")].iter().chain(options) {
        table.options.insert((*key).to_owned(), (*value).to_owned());
    }
    let times = ["05-01 10:00", "05-01 15:59", "05-01 16:00", "05-01 16:30", "05-04 03:00"];
    let snapshots = Vec::from_iter(times.iter().zip(1..).map(|(time, id)| {
        let mut snapshot = Snapshot::default();
        snapshot.id = SnapshotId(id);
        snapshot.time_millis = millis(&format!("2024-{time}:00"));
        snapshot.watermark =
            Some(if id == 1 { i64::MIN } else { snapshot.time_millis - 86_400_000 });
        snapshot
    }));
    let tag = |name: &&str| ((*name).to_owned(), TagFile::lasting(snapshots[0].clone()));
    let tags = BTreeMap::from_iter(tags.iter().map(tag));
    let due =
        TagRules::of(&table)?.due(&table, &tags, &snapshots, 0, &Zone::named("Asia/Shanghai"))?;
    let created = due.created.iter().map(|(name, tag)| format!("{name}@{}", tag.snapshot.id));
    Ok(Vec::from_iter(created.chain(due.removed.iter().map(|name| format!("-{name}")))).join(", "))
}

#[test]
fn a_period_is_tagged_at_the_first_snapshot_after_its_end() {
    let check = |options: &[(&str, &str)], tags: &[&str], expected: &str| {
        assert_eq!(due(options, tags).unwrap(), expected, "{options:?}");
    };
    let last = &["2024-04-30", "release", "2024-4-1", "2024-02-30"];
    check(&[], &[], "2024-04-30@1, 2024-05-01@3, 2024-05-03@5");
    check(&[], last, "2024-05-01@3, 2024-05-03@5");
    check(&[("tag.creation-delay", "10 min")], last, "2024-05-01@4, 2024-05-03@5");
    check(&[("tag.automatic-completion", "true")], last, "2024-05-01@3, 2024-05-02@5");
    check(&[("tag.num-retained-max", "1")], last, "2024-05-03@5, -2024-04-30");
    check(&[("tag.num-retained-max", "0")], &["2024-05-03"], "");
    check(&[("sink.process-time-zone", "UTC")], last, "2024-05-03@5");
    check(&[("sink.process-time-zone", "GMT-04:30")], last, "2024-05-02@5");
    check(&[("tag.automatic-creation", "watermark")], &[], "2024-04-29@2, 2024-05-02@5");
    check(&[("tag.automatic-creation", "batch")], &[], "");
    let hourly = [("tag.creation-period", "hourly"), ("tag.period-formatter", "without_dashes")];
    check(&hourly, &["20240501 22"], "20240501 23@3, 20240504 10@5");
    check(
        &[("tag.creation-period", "two-hours")],
        &["2024-05-01 20"],
        "2024-05-01 22@3, 2024-05-04 08@5",
    );
    check(
        &[("tag.creation-period-duration", "30 min")],
        &["202405012330"],
        "202405020000@4, 202405041030@5",
    );

    assert_refused(due(&[("tag.creation-delay", "1 d")], &[]), "`tag.creation-delay`");
    assert_refused(due(&[("sink.process-time-zone", "Mars")], &[]), "`Mars` is not a zone");
    for key in ["tag.create-success-file", "metastore.tag-to-partition"] {
        assert_refused(due(&[(key, "true")], &[]), key);
        check(&[(key, "true")], &["2024-05-03"], "");
    }
}
