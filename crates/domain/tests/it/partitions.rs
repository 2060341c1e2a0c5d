//! Partition directories.

use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::location::{Location, TableRef};
use rowsmith_domain::partition::Partitioning;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::text;
use rowsmith_domain::zone::Zone;

use crate::{assert_refused, definition, kind};

/// The directory of `value` with `partition.legacy-name` on, and with it off.
fn directories(of: &str, value: &str) -> [String; 2] {
    let zone = Zone::named("Asia/Shanghai");
    let row =
        BinaryRow::encode(&[&kind(of)], &[text::parse(&kind(of), value, &zone).unwrap()]).unwrap();
    ["true", "false"].map(|legacy| {
        let table = definition(&format!("p {of}"))
            .partition_by(["p"])
            .option("partition.legacy-name", legacy);
        let schema = Schema::create(table, 0).unwrap();
        let path = Partitioning::new(&TableRef::new(Location::new("/t")), &schema, zone.clone())
            .unwrap()
            .path(&row)
            .unwrap();
        path.strip_prefix("p=").unwrap().to_owned()
    })
}

#[test]
fn values_are_spelled_as_java_spells_them() {
    let cases = [
        ("STRING", "a/b:c d%é=", ["a%2Fb%3Ac d%25é%3D"; 2]),
        ("STRING", "\t \u{1f}", ["__DEFAULT_PARTITION__"; 2]),
        ("STRING", "\u{a0}", ["\u{a0}"; 2]),
        ("DATE", "2024-01-02", ["19724", "2024-01-02"]),
        ("TIME(3)", "01:02:03.4", ["3723400", "01%3A02%3A03.4"]),
        ("TIME(0)", "01:02:03", ["3723000", "01%3A02%3A03"]),
        ("TIMESTAMP(3)", "2024-01-02 03:04", ["2024-01-02T03%3A04", "2024-01-02 03%3A04%3A00.000"]),
        (
            "TIMESTAMP(6)",
            "2024-01-02 03:04:05.12",
            ["2024-01-02T03%3A04%3A05.120", "2024-01-02 03%3A04%3A05.120000"],
        ),
        (
            "TIMESTAMP_LTZ(0)",
            "2024-01-02 03:04:05Z",
            ["2024-01-02T03%3A04%3A05", "2024-01-02 11%3A04%3A05"],
        ),
        ("DECIMAL(20, 2)", "-0.5", ["-0.50"; 2]),
        ("DOUBLE", "10000000", ["1.0E7"; 2]),
        ("DOUBLE", "0.00012", ["1.2E-4"; 2]),
        ("FLOAT", "0.1", ["0.1"; 2]),
        ("DOUBLE", "100", ["100.0"; 2]),
    ];
    for (of, value, expected) in cases {
        assert_eq!(directories(of, value), expected, "{of} {value:?}");
    }
}

#[test]
fn names_cannot_leave_their_directory() {
    let table = TableRef::new(Location::new("/t"));
    for name in ["../x", "..", "a/b", "a\\b", " ", "a\n"] {
        assert_refused(table.on_branch(name), "cannot be a branch name");
        assert_refused(table.tag_file(name), "cannot be a tag name");
    }
}
