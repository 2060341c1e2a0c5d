//! Each verb, its output and its exit codes.

use serde_json::{Value, json};

use crate::Shell;

const PETS: &str = "id,label\n1,cat\n2,dgo\n3,spam\n";

#[test]
fn the_main_job() {
    let shell = Shell::new();
    shell.save("pets.csv", PETS);
    let written = shell.ok("write|T|pets.csv", "");
    assert!(
        written
            .starts_with("Created wh/db.db/t:\n  id     BIGINT\n  label  STRING\nWrote 3 rows: "),
        "{written}"
    );
    assert_eq!(
        shell.ok("scan|T|--columns|_ROW_ID,label|--where|id > 1", ""),
        "_ROW_ID  label\n-------  -----\n1        dgo\n2        spam\n"
    );

    let updated: Value = shell
        .ok("update|T|--from|-|--json|--executor|fallback", "_row_id,Label\n1,dog\n")
        .parse()
        .unwrap();
    assert_eq!(
        (&updated["rows"], &updated["snapshot"], &updated["executor"]["name"]),
        (&json!(1), &json!(2), &json!("fallback"))
    );
    shell.ok("delete|T|--row-ids|2", "");
    assert_eq!(shell.csv(), "id,label\n1,cat\n2,dog\n");
    assert_eq!(
        shell.ok("scan|db.t|--catalog|wh|--snapshot|1|--row-ids|2,1|--format|jsonl", ""),
        "{\"id\":3,\"label\":\"spam\"}\n{\"id\":2,\"label\":\"dgo\"}\n"
    );
    assert_eq!(shell.ok("info|T|--json", "").parse::<Value>().unwrap()["rows"], 2);
    assert!(shell.ok("history|T|--limit|1", "").contains("DELETE"));
}

#[test]
fn ids_to_delete_come_from_a_column_or_a_bare_list() {
    let shell = Shell::new();
    shell.ok("write|T", PETS);
    shell.fails(
        "delete|T|--from|-",
        "_ROW_ID\n0\n1.5\n",
        2,
        "line 3, column `_ROW_ID`: \"1.5\" is not a row id",
    );
    shell.fails("delete|T|--from|-", "id\n1\n", 2, "no column `_ROW_ID`");
    shell.ok("delete|T|--from|-", "label,_ROW_ID\ncat,0\n");
    shell.ok("delete|T|--from|-", "2\n");
    assert_eq!(shell.csv(), "id,label\n2,dgo\n");
}

#[test]
fn partitions_are_overwritten_truncated_and_altered() {
    let shell = Shell::new();
    shell.ok("create|T|--columns|n INT, p STRING|--partition-by|p", "");
    shell.ok("write|T", "n,p\n1,a\n2,b\n3,c\n4,d\n");
    shell.ok("write|T|--overwrite", "n,p\n5,a\n");
    shell.ok("write|T|--overwrite|--partition|p=b", "n,p\n");
    shell.ok("truncate|T|--partition|p=c|--partition|p=x", "");
    shell.ok("alter|T|--rename|n=m|--widen|m BIGINT|--add|v VECTOR<FLOAT, 2>|--set|target-file-size=1 mb", "");
    shell.ok("update|T|--from|-", "_ROW_ID,v\n3,\"[0.1, 2]\"\n");
    assert_eq!(shell.csv(), "m,p,v\n4,d,\"[0.1,2.0]\"\n5,a,\n");
    shell.fails("write|T|--partition-by|m", "m,p\n1,a\n", 2, "partitioned by [p]");
}

#[test]
fn types_defaults_and_the_fields_inside_a_column_are_altered() {
    let shell = Shell::new();
    shell.ok("create|T|--columns|n INT, items ARRAY<ROW<a INT, b INT>>", "");
    shell.ok("write|T", "n,items\n1,\"[{\"\"a\"\":2,\"\"b\"\":3}]\"\n");
    shell.ok("alter|T|--inside|items.element|--drop|b|--rename|a=c|--retype|c STRING", "");
    let columns = shell.ok("alter|T|--retype|n STRING|--default|n=none", "");
    assert!(columns.contains("STRING DEFAULT none"), "{columns}");
    shell.ok("write|T", "n,items\n,[]\n");
    shell.ok("alter|T|--drop-default|n", "");
    shell.ok("write|T", "n,items\n,[]\n");
    assert_eq!(shell.csv(), "n,items\n1,\"[{\"\"c\"\":\"\"2\"\"}]\"\nnone,[]\n,[]\n");
    shell.fails("alter|T|--inside|items|--drop|c", "", 2, "ends in `element`");
}

#[test]
fn columns_are_moved_commented_on_and_made_nullable() {
    let shell = Shell::new();
    shell.ok("create|T|--columns|a INT NOT NULL, b INT, c INT", "");
    let change =
        "alter|T|--nullable|a|--first|c|--after|a=b|--comment|b=In cents|--table-comment|Prices";
    let schema = shell.ok(&format!("{change}|--json"), "");
    assert!(schema.contains("In cents") && schema.contains("Prices"), "{schema}");
    shell.ok("write|T", "a,b,c\n,2,3\n");
    assert_eq!(shell.csv(), "c,b,a\n3,2,\n");
    let schema = shell.ok("alter|T|--comment|b=|--json", "");
    assert!(!schema.contains("In cents"), "{schema}");
    shell.fails("alter|T|--not-null|a", "", 2, "alter-column-null-to-not-null.disabled");
}

#[test]
fn every_export_loads_back_to_the_same_rows() {
    let columns = "s STRING, x DOUBLE, d DECIMAL(38, 2), b BYTES, t TIME(3), z TIMESTAMP_LTZ(9), m MAP<INT, ARRAY<STRING>>, r ROW<a DATE>";
    let rows = r#"{"s":"","x":"NaN","d":123456789012345678901234567890.10,"b":"00ff","t":"01:02:03.004","z":"1969-12-31T23:59:59.000000001Z","m":{"1":["a",null]},"r":{"a":"2026-01-02"}}
{"s":" a;\"b\"\n","x":-0.0,"d":null,"b":null,"t":null,"z":null,"m":{},"r":{"a":null}}
{"s":null,"x":1e300,"d":0.00,"b":"","t":null,"z":null,"m":null,"r":null}
"#;
    let shell = Shell::new();
    shell.ok(&format!("create|T|--columns|{columns}"), "");
    shell.ok("write|T", rows);
    for file in ["out.csv", "out.tsv", "out.jsonl", "out.parquet", "out.arrow"] {
        shell.ok(&format!("scan|T|--output|{file}"), "");
        shell.ok(&format!("write|T|{file}|--overwrite"), "");
        assert_eq!(shell.ok("scan|T|--format|jsonl", ""), rows, "{file}");
    }
}

#[test]
fn text_stays_text_in_a_terminal_and_a_spreadsheet() {
    let shell = Shell::new();
    shell.ok("write|T", "s,n\n=1+1,-1\n\u{1b}[2J,2\n");
    assert_eq!(shell.ok("scan|T|--format|csv|--escape-formulas|--limit|1", ""), "s,n\n'=1+1,-1\n");
    assert!(shell.ok("scan|T", "").contains("\\u{1b}[2J"));
}

#[test]
fn a_dry_run_stores_nothing() {
    let shell = Shell::new();
    let said = shell.ok("write|T|--dry-run", PETS);
    assert!(said.starts_with("Dry run, which stores nothing.") && said.contains("Wrote 3 rows"));
    assert!(!shell.has("wh"));
    shell.ok("write|T", PETS);
    shell.ok("scan|T|--output|out.csv|--dry-run", "");
    shell.ok("delete|T|--row-ids|0|--dry-run", "");
    assert!(!shell.has("out.csv") && shell.csv() == PETS);
}

#[test]
fn exit_codes_follow_the_kind_of_error() {
    let shell = Shell::new();
    shell.fails("scan|T", "", 3, "no Paimon table");
    shell.fails("write|T|absent.csv", "", 3, "absent.csv");
    shell.ok("write|T", PETS);
    shell.fails("scan|T|--branch|nope", "", 3, "no Paimon table with a branch `nope`");
    shell.fails("delete|T", "", 2, "--row-ids");
    shell.fails(
        "delete|T|--row-ids|9|--json",
        "",
        2,
        r#"{"error":"row id 9 does not exist","kind":"InvalidInput"}"#,
    );
    shell.fails("create|T|--columns|a INT", "", 4, "exists already");
    shell.fails("scan|unknown://bucket/t", "", 5, "there is no storage for");
    shell.save("wh/db.db/t/snapshot/snapshot-1", "{");
    shell.fails("scan|T", "", 10, "snapshot-1 is damaged");
    shell.fails("verify|T", "", 10, "has faults");
    std::fs::remove_dir_all(shell.0.path().join("wh")).unwrap();
}

#[test]
fn eight_processes_create_and_append_at_once() {
    let shell = Shell::new();
    (0..8).for_each(|n| shell.save(&format!("{n}.csv"), format!("n\n{n}\n")));
    for writer in Vec::from_iter((0..8).map(|n| shell.start(&format!("write|T|{n}.csv")))) {
        let output = writer.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let mut rows = Vec::from_iter(shell.csv().lines().map(str::to_owned));
    rows.sort();
    assert_eq!(rows, ["0", "1", "2", "3", "4", "5", "6", "7", "n"]);
    let history: Vec<Value> = serde_json::from_str(&shell.ok("history|T|--json", "")).unwrap();
    assert_eq!(
        Vec::from_iter(history.iter().map(|snapshot| &snapshot["id"])),
        [8, 7, 6, 5, 4, 3, 2, 1]
    );
}
