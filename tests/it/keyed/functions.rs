//! Aggregate functions, and deletes through sequence groups.

use rowsmith::{Compaction, ErrorKind, Table, sql};
use rowsmith_compute::keyed::Folder;
use rowsmith_domain::keyed::Keyed;
use rowsmith_testkit::{
    Sandbox, batch, files_below, on_both_executors, on_executor, read, refused, to_json,
};
use serde_json::{Value, json};

use crate::support::surgery::Patient;
use crate::support::{keyed_table, sorted};

const ROWS: &str = "ARRAY<ROW<id INT, n INT, s STRING>>";
const GROUPS: &str = "k INT, a STRING, x INT, b STRING, y INT";
const REMOVING: [(&str, &str); 4] = [
    ("merge-engine", "partial-update"),
    ("fields.x.sequence-group", "a"),
    ("fields.y.sequence-group", "b"),
    ("partial-update.remove-record-on-sequence-group", "x"),
];

/// A table whose column `v` is aggregated.
struct Aggregated {
    table: Table,
    spec: String,
}

impl Aggregated {
    /// `setup` is the function, and then options of the column as `setting=value`.
    async fn create(sandbox: &Sandbox, kind: &str, setup: &str) -> Self {
        let settings = format!("aggregate-function={setup}");
        let settings = settings.split(' ').map(|setting| setting.split_once('=').unwrap());
        let settings = Vec::from_iter(settings.map(|(key, to)| (format!("fields.v.{key}"), to)));
        let mut options = vec![
            ("bucket", "1"),
            ("merge-engine", "aggregation"),
            ("aggregation.remove-record-on-delete", "true"),
        ];
        options.extend(settings.iter().map(|(key, to)| (key.as_str(), *to)));
        let spec = format!("k INT, v {kind}");
        Self { table: keyed_table(sandbox, &spec, &options).await, spec }
    }

    /// Commits pairs of a kind and a value for the key 1.
    async fn write(&self, changes: &[Value]) -> rowsmith::Result<()> {
        let rows = changes.iter().map(|change| json!([1, change[1], change[0]])).collect();
        let input = batch(&format!("{}, _VALUE_KIND STRING", self.spec), rows);
        self.table.append(input).await.map(drop)
    }

    async fn value(&self) -> Value {
        sorted(&self.table).await[0][1].clone()
    }
}

/// The `changes` must give `expected` in one commit and in one each, before and after a compaction.
fn check(kind: &str, setup: &str, changes: Value, expected: Value) {
    let changes = changes.as_array().unwrap();
    on_executor("auto", async |sandbox| {
        for size in [1, changes.len()] {
            let column = Aggregated::create(sandbox, kind, setup).await;
            for commit in changes.chunks(size) {
                column.write(commit).await.unwrap();
            }
            assert_eq!(column.value().await, expected, "{setup} in commits of {size}");
            column.table.compact(Compaction::new()).await.unwrap();
            assert_eq!(column.value().await, expected, "{setup}, compacted");
        }
    });
}

fn inserts(values: Value) -> Value {
    values.as_array().unwrap().iter().map(|value| json!(["+I", value])).collect()
}

/// A 64-bit bitmap with a tree and containers given in hexadecimal, of which there are up to four.
fn bitmap_64(tree: &str, containers: &[&str]) -> String {
    let count = containers.len();
    let stored = String::from_iter(containers.iter().map(|container| format!("01{container}")));
    let counters = format!("{count:02x}00000000000000 00000000 {:02x}000000", count - 1);
    format!("01 {count:02x}00000000000000 {tree} 01000000 fe {count:02x}000000 {stored} {counters}")
        .replace(' ', "")
}

/// A leaf whose key ends in `high`.
fn leaf(high: u8, slot: u8) -> String {
    format!("04000000 0000000000{high:02x} {slot:02x}00000000000000")
}

#[test]
fn a_product_is_rounded_and_divided_as_in_java() {
    check("INT", "product", json!([["+I", 7], ["+I", null], ["+I", -3], ["-U", 2]]), json!(-10));
    check("DOUBLE", "product", json!([["+I", 3.0], ["-U", 2.0]]), json!(1.5));
    check("DECIMAL(4, 2)", "product", inserts(json!(["-125", "50"])), json!("-63"));
    check("DECIMAL(4, 2)", "product", json!([["+I", "200"], ["-U", "300"]]), json!("67"));
    check("DECIMAL(4, 2)", "product", inserts(json!(["5000", "200"])), Value::Null);
    let one = format!("1{}", "0".repeat(30));
    check("DECIMAL(38, 30)", "product", inserts(json!([one, one])), json!(one));
}

#[test]
fn collect_and_listagg_keep_or_drop_repeats() {
    let changes = json!([["+I", [2, null, 2]], ["+I", null], ["+I", [1, 2]], ["-U", [2, 9]]]);
    check("ARRAY<INT>", "collect", changes.clone(), json!([null, 2, 1, 2]));
    check("ARRAY<INT>", "collect distinct=true", changes, json!([null, 1]));
    let maps = inserts(json!([[[[1, 2]], [[1, 3]]], [[[1, 2]]]]));
    check("ARRAY<MAP<INT, INT>>", "collect distinct=true", maps, json!([[[1, 2]], [[1, 3]]]));
    let words = inserts(json!(["ab|c", " ", "a||c|a"]));
    check("STRING", "listagg distinct=true list-agg-delimiter=|", words, json!("ab|c|a"));
}

#[test]
fn maps_are_merged_by_key() {
    let changes = json!([["+I", [[1, 1], [2, 2]]], ["+I", [[2, null], [3, 3]]], ["-U", [[1, 9]]]]);
    check("MAP<INT, INT>", "merge_map", changes, json!([[2, null], [3, 3]]));
    let timed = inserts(json!([
        [[1, ["t5", 1]], [2, ["t5", 1]], [3, ["t5", 1]], [4, [null, 1]]],
        [[1, ["t5", 2]], [2, ["t6", 2]], [3, null], [4, ["t1", 2]], [5, [null, 2]]]
    ]));
    check(
        "MAP<INT, ROW<t STRING, n INT>>",
        "merge_map_with_keytime ts-field=t",
        timed,
        json!([[1, ["t5", 1]], [2, ["t6", 2]], [4, ["t1", 2]]]),
    );
}

#[test]
fn nested_rows_follow_their_key_sequence_and_limit() {
    let rows = inserts(json!([
        [[1, 5, "a"], null, [null, 1, "b"]],
        [[1, 4, null], [2, 1, "c"], [null, 2, "d"]]
    ]));
    let cases = [
        ("nested_update count-limit=3", json!([[1, 5, "a"], [null, 1, "b"], [1, 4, null]])),
        ("nested_update nested-key=id count-limit=2", json!([[null, 2, "d"], [1, 4, null]])),
        (
            "nested_update nested-key=id nested-sequence-field=n nested-key-null-strategy=ignore",
            json!([[1, 5, "a"], [2, 1, "c"]]),
        ),
        ("nested_partial_update nested-key=id", json!([[null, 2, "d"], [1, 4, "a"], [2, 1, "c"]])),
    ];
    for (setup, expected) in cases {
        check(ROWS, setup, rows.clone(), expected);
    }
    let taken = json!([["+I", [[1, 1, "a"], [2, 2, "b"]]], ["-U", [[1, 1, "a"], [2, 0, "b"]]]]);
    check(ROWS, "nested_update", taken.clone(), json!([[2, 2, "b"]]));
    check(ROWS, "nested_update nested-key=id", taken, json!([]));
}

#[test]
fn bitmaps_are_united_in_javas_formats() {
    let holding = |low: &str| format!("3a300000010000000000000010000000{low}");
    let both = "3a30000001000000000001001000000001000700";
    check("BYTES", "rbm32", inserts(json!([holding("0700"), holding("0100")])), json!(both));

    let two = "02 02000000 0100 0200";
    let four_in_a_run = "00 04000000 0100 0100 0300";
    let values = json!([
        bitmap_64(&leaf(9, 0), &[two]),
        bitmap_64(&leaf(3, 0), &[two]),
        "00",
        bitmap_64(&leaf(9, 0), &["02 02000000 0300 0400"])
    ]);
    let tree = format!("00 0200 05 0000000000 00000903 {} {}", leaf(3, 1), leaf(9, 0));
    check("BYTES", "rbm64", inserts(values), json!(bitmap_64(&tree, &[four_in_a_run, two])));
}

#[test]
fn a_wide_bitmap_gets_the_node_that_holds_its_children() {
    let every_other = format!("01 00800000 {}", "55".repeat(8192));
    let nodes = [
        (9, "01 0900 05 0000000000 0706050403020100 0000000000000008".to_owned()),
        (
            17,
            format!("02 1100 05 0000000000 0706050403020100 0f0e0d0c0b0a0908 {}10", "ff".repeat(7)),
        ),
        (49, format!("03 3100 05 0000000000 ffffffffffff01 {}", "00".repeat(25))),
    ];
    on_executor("auto", async |sandbox| {
        for (children, node) in &nodes {
            let column = Aggregated::create(sandbox, "BYTES", "rbm64").await;
            let lows = |high| if high == 0 { &every_other } else { "02 01000000 0700" };
            let single = |high| json!(["+I", bitmap_64(&leaf(high, 0), &[lows(high)])]);
            column.write(&Vec::from_iter((0..*children).map(single))).await.unwrap();
            let union = column.value().await;
            let stored = union.as_str().unwrap();
            assert!(stored[18..].starts_with(&node.replace(' ', "")), "{children}");
            assert!(stored.contains(&every_other.replace(' ', "")));
            column.write(&[json!(["+I", union])]).await.unwrap();
            assert_eq!(column.value().await, union);
        }
    });
}

#[test]
fn what_cannot_be_merged_is_refused_with_its_row_before_the_commit() {
    let whole = bitmap_64(&leaf(1, 0), &["02 01000000 0700"]);
    let strict = "nested_update nested-key=id nested-key-null-strategy=error";
    let mut cases = vec![
        ("BYTES", "rbm32", json!(["+I", "3a300000ffff0000"]), "32-bit Roaring"),
        ("BYTES", "rbm32", json!(["-U", null]), "cannot take a row back"),
        ("BYTES", "rbm64", json!(["+I", bitmap_64(&leaf(1, 5), &["0200000000"])]), "`rbm64`"),
        ("INT", "product", json!(["-U", 0]), "factor of zero"),
        (ROWS, strict, json!(["+I", [[null, 1, "a"]]]), "nested key holds a null"),
    ];
    for length in [0, 2, 30, whole.len() - 2] {
        cases.push(("BYTES", "rbm64", json!(["+I", whole[..length]]), "`rbm64`"));
    }
    on_executor("auto", async |sandbox| {
        for (kind, setup, change, words) in &cases {
            let column = Aggregated::create(sandbox, kind, setup).await;
            let before = files_below(column.table.location());
            let written = column.write(&[json!(["+I", null]), change.clone()]).await;
            let error = refused(written, ErrorKind::InvalidInput, words);
            assert_eq!(error.cell().unwrap().row, 1, "{setup}");
            assert_eq!(files_below(column.table.location()), before);
        }
        let column = Aggregated::create(sandbox, "TINYINT", "product").await;
        let written = column.write(&[json!(["+I", 100]), json!(["+I", 2])]).await;
        refused(written, ErrorKind::InvalidInput, "the row with k = 1");
    });
}

#[test]
fn a_delete_leaves_nothing_in_a_column_that_must_not_be_null() {
    let seven = "3a3000000100000000000000100000000700";
    let cases = [
        ("DECIMAL(4, 2)", "product", json!("300"), json!("250")),
        ("STRING", "listagg", json!("a"), json!("b")),
        ("ARRAY<INT>", "collect", json!([1]), json!([2])),
        ("MAP<INT, INT>", "merge_map", json!([[1, 1]]), json!([[2, 2]])),
        (ROWS, "nested_update", json!([[1, 1, "a"]]), json!([[2, 2, "b"]])),
        ("BYTES", "rbm32", json!(seven.replace("0700", "0100")), json!(seven)),
    ];
    on_executor("auto", async |sandbox| {
        for (kind, setup, old, new) in &cases {
            let column = Aggregated::create(sandbox, &format!("{kind} NOT NULL"), setup).await;
            column.write(&[json!(["+I", old])]).await.unwrap();
            column.table.delete_where(sql("k = 1").unwrap()).await.unwrap();
            column.write(&[json!(["+I", new])]).await.unwrap();
            assert_eq!(column.value().await, *new, "{setup}");
        }
    });
}

#[test]
fn a_column_that_cannot_be_merged_blocks_only_the_reads_that_want_it() {
    on_both_executors(async |sandbox| {
        let spec = "k INT, v BYTES, n INT";
        let sums = [("merge-engine", "aggregation"), ("fields.n.aggregate-function", "sum")];
        let table = keyed_table(sandbox, spec, &sums).await;
        for _ in 0..2 {
            table.append(batch(spec, json!([[1, "00", 2]]))).await.unwrap();
        }
        Patient::of(&table).edit_json("schema-0", |schema| {
            schema["options"]["fields.v.aggregate-function"] = json!("our_own");
        });
        let others = || table.scan().columns(["k", "n"]);
        assert_eq!(read(others()).await, json!([[1, 4]]));
        for scan in [table.scan(), others().filter_sql("v IS NULL").unwrap()] {
            let rows = async { scan.await?.into_batches().await };
            refused(rows.await, ErrorKind::Unsupported, "`our_own`");
        }
        let written = table.append(batch(spec, json!([[2, "00", 2]]))).await;
        refused(written, ErrorKind::Unsupported, "`our_own`");
    });
}

#[test]
fn a_delete_removes_a_row_through_the_named_group_unless_it_is_late() {
    on_both_executors(async |sandbox| {
        let table = keyed_table(sandbox, GROUPS, &REMOVING).await;
        let mut rows = Vec::from_iter((1..5).map(|k| json!([k, "a", 5, "b", 5])));
        rows.push(json!([5, null, null, "b", 5]));
        table.append(batch(GROUPS, rows.into())).await.unwrap();
        let deletes = json!([[1, 5, null, "-D"], [2, 4, null, "-D"], [3, null, 6, "-D"]]);
        let deletes = batch("k INT, x INT, y INT, _VALUE_KIND STRING", deletes);
        table.append(deletes).await.unwrap();
        assert_eq!(table.delete_where(sql("k = 4").unwrap()).await.unwrap().rows, 1);
        let unordered = table.delete_where(sql("k = 5").unwrap()).await;
        refused(unordered, ErrorKind::InvalidInput, "the row with k = 5 cannot be deleted");
        table.append(batch(GROUPS, json!([[4, null, null, "c", 1]]))).await.unwrap();
        assert_eq!(
            sorted(&table).await,
            json!([
                [2, "a", 5, "b", 5],
                [3, "a", 5, null, 6],
                [4, null, 5, "c", 1],
                [5, null, null, "b", 5]
            ])
        );
    });
}

#[test]
fn a_fold_is_the_same_wherever_its_batches_are_cut() {
    let spec = "k INT, a ARRAY<INT>, n INT, s STRING NOT NULL, x INT";
    let options = [
        ("merge-engine", "partial-update"),
        ("fields.x.sequence-group", "a,n,s"),
        ("fields.a.aggregate-function", "collect"),
        ("fields.n.aggregate-function", "sum"),
    ];
    let rows = json!([
        [1, [1], 1, "a", 1, 0, 0],
        [2, [1, 2], 5, "a", 1, 1, 1],
        [2, [2], 2, "a", 2, 2, 1],
        [2, [3], 7, "b", 3, 3, 2],
        [2, [3], 1, "b", 4, 4, 1],
        [2, [4], 1, "c", 5, 5, 2],
        [2, [5], 1, "late", 0, 6, 0],
        [3, [1], 1, "a", 1, 7, 0]
    ]);
    let expected = json!([rows[0], [2, [4, 5], 6, "c", 5, 6, 0], rows[7]]);
    let rows = batch(&format!("{spec}, _SEQUENCE_NUMBER BIGINT, _VALUE_KIND TINYINT"), rows);
    on_executor("auto", async |sandbox| {
        let schema = keyed_table(sandbox, spec, &options).await.schema().await.unwrap();
        for size in 1..=rows.num_rows() {
            let mut folder = Folder::new(&Keyed::require(&schema).unwrap(), &schema.fields);
            let mut merged = Vec::new();
            for start in (0..rows.num_rows()).step_by(size) {
                let cut = rows.slice(start, size.min(rows.num_rows() - start));
                merged.extend(folder.push(&cut).unwrap());
            }
            merged.extend(folder.finish().unwrap());
            assert_eq!(to_json(&merged), expected, "in batches of {size}");
        }
    });
}
