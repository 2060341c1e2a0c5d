//! The verbs that change rows by condition and by key, and those that keep a table in shape.

use crate::Shell;

fn pets() -> Shell {
    let shell = Shell::new();
    shell
        .ok("write|T|--type|price=DECIMAL(6,2)", "id,label,price\n1,cat,1.05\n2,dgo,2\n3,spam,3\n");
    shell
}

fn dry(words: &str) -> String {
    format!("Dry run, which stores nothing. {words}")
}

#[test]
fn update_and_delete_take_conditions() {
    let shell = pets();
    let update = "update|T|--set|price = price * 1.1|--set|label = upper(label)|--where|id < 3";
    assert!(shell.ok(&format!("{update}|--dry-run"), "").starts_with(&dry("Updated 2 rows")));
    shell.ok(update, "");
    assert!(shell.ok("delete|T|--where|label = 'spam'", "").starts_with("Deleted 1 row"));
    assert_eq!(shell.csv(), "id,label,price\n1,CAT,1.16\n2,DGO,2.20\n");
    shell.fails("update|T|--set|label = soundex(label)", "", 5, "`soundex`");
    shell.fails("update|T|--set|label", "", 2, "assignment \"label\"");
    shell.fails("update|T|--from|x.csv|--where|id = 1", "", 2, "cannot be used with");
}

#[test]
fn an_instant_moves_through_a_change_of_the_clocks() {
    let hour = "date_trunc('hour', at)";
    for (zone, given, formula, expected) in [
        ("Europe/Oslo", "2026-10-25 02:30+02:00", hour, "2026-10-25 02:00+02:00"),
        ("Europe/Oslo", "2026-10-25 02:30+01:00", hour, "2026-10-25 02:00+01:00"),
        ("Europe/Oslo", "2026-10-24 02:30+02:00", "at + INTERVAL 1 DAY", "2026-10-25 02:30+02:00"),
        ("Europe/Oslo", "2026-03-28 02:30+01:00", "at + INTERVAL 1 DAY", "2026-03-29 03:30+02:00"),
        (
            "Africa/Cairo",
            "2026-04-24 12:00+03:00",
            "date_trunc('day', at)",
            "2026-04-24 01:00+03:00",
        ),
    ] {
        let shell = Shell::new();
        shell.ok("write|T|--type|at=TIMESTAMP_LTZ(6)", format!("id,at\n1,{given}\n2,\n"));
        let mut scan = shell
            .command(&format!("scan|T|--columns|id|--format|csv|--where|{formula} = '{expected}'"));
        let found = scan.env("TZ", zone).output().unwrap();
        assert_eq!(found.stdout, b"id\n1\n", "{formula} of {given}: {found:?}");
    }
}

#[test]
fn upsert_reads_files_as_people_save_them() {
    let shell = pets();
    let said = shell.ok("upsert|T|--on|id", "Label;ID\ndog;2\n\nowl;4\n");
    assert!(said.starts_with("Inserted 1 row, updated 1 row, deleted 0 rows"), "{said}");
    assert_eq!(shell.csv(), "id,label,price\n1,cat,1.05\n2,dog,2.00\n3,spam,3.00\n4,owl,\n");
    assert!(
        shell.ok("upsert|T|--on|id", "id,label\n2,dog\n").contains("0 B written, no new snapshot")
    );
    shell.fails("upsert|T|--on|id", "id,price\n1,1\n2,1.005\n", 2, "line 3, column `price`");
    shell.fails("upsert|T|--on|id", "{\"id\": 1, \"label\": \"a\"}\n{\"id\": 2}\n", 2, "label");
    shell.fails("upsert|T|--on|id", "label\ncat\n", 2, "no column `id`");
}

#[test]
fn a_bad_line_of_standard_input_is_named_while_later_ones_are_being_read() {
    let line = |id| format!("{id},{}\n", if id == 8_000 { "1.005" } else { "1" });
    let input = format!("id,price\n{}", String::from_iter((1..40_000).map(line)));
    pets().fails("upsert|T|--on|id", input, 2, "line 8001, column `price`");
}

#[test]
fn merge_takes_a_statement_and_a_file_or_a_table() {
    let shell = pets();
    let merge = "merge|T|merge into pets p using daily d on p.id = d.pet \
        when matched and d.op = 'D' then delete \
        when matched then update set label = d.label \
        when not matched then insert (label, price) values (d.label, 0.5);";
    shell.fails(merge, "pet,op,label\n2,U,a\n2,U,b\n", 2, "pet = 2");
    shell.ok(merge, "pet,op,label\n2,U,dog\n3,D,\n4,I,owl\n");
    assert_eq!(shell.csv(), "id,label,price\n1,cat,1.05\n2,dog,2.00\n4,owl,0.50\n");

    shell.ok("write|wh/db.db/ages", "id,age\n1,7\n");
    shell.ok("merge|T|MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *|--source-table|wh/db.db/ages|--add-columns", "");
    shell.ok("merge|T|MERGE INTO t USING s ON t._ROW_ID = s._ROW_ID WHEN MATCHED AND s.age IS NULL THEN DELETE|--source-table|T", "");
    assert_eq!(shell.csv(), "id,label,price,age\n1,cat,1.05,7\n");
}

#[test]
fn backfill_compact_and_a_consumer() {
    let shell = pets();
    let (backfill, consume) = (
        "backfill|T|--set|size = length(label)|--type|size=INT|--job|sizes",
        "scan|T|--columns|id|--format|csv|--consumer|c",
    );
    assert!(shell.ok(&format!("{backfill}|--dry-run"), "").starts_with(&dry("Computed 3 rows")));
    assert!(shell.ok(backfill, "").starts_with("Computed 3 rows"));
    assert_eq!(shell.ok(consume, ""), "id\n1\n2\n3\n");
    shell.ok("write|T", "id,label\n4,owl\n");
    assert!(shell.ok(backfill, "").starts_with("Computed 1 row"));
    assert!(shell.ok("compact|T", "").starts_with("Nothing needs compacting"));
    assert!(shell.ok("compact|T|--min-files|2", "").starts_with("Compacted 4 files into 1: "));
    assert_eq!([shell.ok(consume, ""), shell.ok(consume, "")], ["id\n4\n", "id\n"]);
    assert_eq!(shell.ok("scan|T|--columns|size|--format|csv", ""), "size\n3\n3\n4\n3\n");
}

#[test]
fn a_plan_makes_an_edit_fail_if_its_cell_changed_meanwhile() {
    let shell = pets();
    shell.save("plan.json", shell.ok("plan|T", ""));
    shell.ok("update|T|--set|label = 'dog'|--where|id = 2", "");
    assert_eq!(
        shell.ok("scan|T|--plan|plan.json|--row-ids|1|--columns|label|--format|csv", ""),
        "label\ndgo\n"
    );
    shell.fails(
        "update|T|--plan|plan.json|--from|-",
        "_ROW_ID,label\n1,doge\n",
        6,
        "changed `label` of row ids [1]",
    );
    shell.ok("update|T|--plan|plan.json|--from|-", "_ROW_ID,label\n0,kit\n");
    shell.ok("delete|T|--plan|plan.json|--row-ids|2", "");
    assert_eq!(shell.csv(), "id,label,price\n1,kit,1.05\n2,dog,2.00\n");
}

#[test]
fn a_primary_key_table_is_written_upserted_and_deleted_from() {
    let shell = Shell::new();
    let said = shell
        .ok("write|T|--primary-key|id|--option|bucket=1", "id,label\n2,dgo\n1,cat\n2,dog\n3,eel\n");
    assert!(said.contains("(primary key)"), "{said}");
    shell.ok("upsert|T", "ID;Label\n4;owl\n");
    shell.ok("write|T", "id,label,_VALUE_KIND\n1,,-D\n");
    assert!(shell.ok("delete|T|--from|-", "note,id\nwrong,3\n").starts_with("Deleted 1 row"));
    assert_eq!(shell.csv(), "id,label\n2,dog\n4,owl\n");
    shell.fails("delete|T|--from|-|--on|id,label", "id\n2\n", 2, "no column `label`");
    shell.fails("write|T|--primary-key|label", "id,label\n5,x\n", 2, "has the primary key [id]");
}

#[test]
fn partitions_are_rescaled_one_by_one_or_all() {
    let shell = Shell::new();
    let create = "write|T|--primary-key|id,day|--partition-by|day|--option|bucket=1";
    shell.ok(create, "id,day\n1,mon\n2,mon\n3,tue\n");
    let monday = "rescale|T|--buckets|2|--where|day = 'mon'";
    assert!(
        shell.ok(&format!("{monday}|--dry-run"), "").contains("Rescaled 2 rows in 1 partition")
    );
    assert!(shell.ok(monday, "").starts_with("Rescaled 2 rows in 1 partition"));
    assert_eq!(shell.ok(monday, ""), "No partition needs rescaling.\n");
    assert!(shell.ok("rescale|T|--buckets|2", "").starts_with("Rescaled 1 row in 1 partition"));
    assert_eq!(shell.ok("rescale|T", ""), "No partition needs rescaling.\n");
    shell.fails("rescale|T|--buckets|0", "", 2, "from 1 to");
}

#[test]
fn rows_that_wait_for_a_bucket_are_said_to() {
    let shell = Shell::new();
    shell.ok("create|T|--columns|id INT|--primary-key|id|--option|bucket=-2", "");
    let said = shell.ok("write|T|--option|postpone.batch-write-fixed-bucket=false", "id\n1\n");
    assert!(said.contains("not visible until the table is compacted"), "{said}");
    shell.ok("compact|T", "");
    assert_eq!(shell.csv(), "id\n1\n");
}

#[test]
fn index_and_search_find_vectors_and_words() {
    let shell = Shell::new();
    shell
        .ok("write|T|--type|v=VECTOR<FLOAT, 2>", "t,v\nred fox,\"[1, 0]\"\nblue bird,\"[0, 1]\"\n");
    assert!(shell.ok("index|T|v|--metric|l2", "").starts_with("Indexed 2 rows in 1 index file"));
    assert_eq!(shell.ok("index|T|v", ""), "No row needs indexing.\n");
    assert!(shell.ok("index|T|v|--with|nlist=1", "").contains("new index files only"));
    assert!(shell.ok("search|T|v|--like|0|--columns|t,_SCORE", "").contains("red fox"));
    shell.fails("search|T|v|--vector|1", "", 2, "the vectors of `v` have 2");
    shell.ok("index|T|t|--type|full-text", "");
    let best =
        |how: &str| shell.ok(&format!("search|T|{how}|--limit|1|--columns|t|--format|csv"), "");
    assert_eq!(best("v|--vector|[0, 1]"), "t,_SCORE\nblue bird,1.0\n");
    assert_eq!(best("v|--like|0"), "t,_SCORE\nred fox,1.0\n");
    assert!(best("t|--text|birds").contains("blue bird"));
    shell.ok("update|T|--set|t = 'owl'|--where|_ROW_ID = 0", "");
    assert!(best("t|--text|owl").contains("owl"));
    shell.fails("search|T|v|--vector|1, x", "", 2, "\"x\" is not a number");
    assert!(shell.ok("index|T|v|--drop", "").starts_with("Dropped 1 index file"));
}

#[test]
fn a_slip_is_answered_with_what_to_do() {
    let (shell, wide) = (pets(), Vec::from_iter((0..60).map(|n| format!("pixel{n}"))).join(","));
    shell.ok("write|wh/db.db/wide", format!("{wide},label\n{}\n", ["1"; 61].join(",")));
    shell.save("new.csv", "id,label\n1,owl\n");
    for (line, words) in [
        ("scan|wh/db.db/wide|--columns|lable", "the most similar of 61 are: label, "),
        ("delete|T", "--where"),
        ("update|T", "--set"),
        ("delete|T|--from|new.csv", "`delete --on COLUMN`"),
        ("update|T|--from|new.csv", "`update --on COLUMN`"),
        ("upsert|T|new.csv", "match `on`"),
        ("merge|T|new.csv", "a MERGE statement comes before the file"),
        ("index|T|id|--with|nlist=2", "no option `nlist`; there are: none"),
    ] {
        shell.fails(line, "", 2, words);
    }
}

#[test]
fn what_a_command_does_on_the_side_is_noted() {
    let shell = pets();
    let backfill = "backfill|T|--set|n = id + 1|--job|j";
    shell.fails(backfill, "", 0, "the column `n` is new, with the type BIGINT");
    shell.fails(backfill, "", 0, "the job `j` has no rows left");
    shell.ok("index|T|n", "");
    shell.fails("update|T|--set|n = 0", "", 0, "1 of the index files had old values");
    shell.ok("tag|T|zeroed", "");
    assert!(shell.ok("history|T|--limit|1", "").contains("zeroed"));
    shell.save(&format!("{}/tag/tag-torn", crate::TABLE), "{");
    shell.fails("history|T", "", 0, "no tag is shown");
    assert!(shell.run("history|T|--json", b"").stderr.is_empty());
    shell.remove(&format!("{}/tag/tag-torn", crate::TABLE));
}

#[test]
fn a_bad_change_is_undone_and_history_is_removed() {
    let shell = pets();
    let before = shell.csv();
    shell.ok("tag|T|clean", "");
    shell.ok("delete|T|--where|id > 1", "");
    assert!(shell.ok("info|T", "").contains("--materialize-deletions` would drop 2 deleted rows"));
    assert!(shell.ok("restore|T|--tag|clean", "").contains("the rows of the tag clean"));
    assert_eq!(
        (shell.csv(), shell.ok("tag|T", "").lines().next()),
        (before, Some("clean: snapshot 1"))
    );
    shell.ok("tag|T|clean|--delete", "");
    assert!(shell.ok("expire|T", "").starts_with("No snapshot is due"));
    assert!(
        shell
            .ok("expire|T|--keep-at-most|1|--dry-run", "")
            .starts_with(&dry("Expired 2 snapshots"))
    );
    assert!(shell.ok("expire|T|--keep-at-most|1|--json", "").starts_with("{\"snapshots\":2"));
    assert_eq!(shell.ok("clean|T|--older-than|0", ""), "Cleaned: 0 files removed, 0 B freed.\n");
    shell.fails("clean|T|--older-than|7", "", 2, "not a duration");
}

#[test]
fn a_uuid_is_compared_as_its_sixteen_bytes() {
    let shell = Shell::new();
    let kept = "0f8fad5bd9cb469fa16570867728950e";
    shell.ok("write|T|--type|k=BINARY(16)", format!("k\n{kept}\n{}\n", "ab".repeat(16)));
    shell.ok("delete|T|--where|k <> '0f8fad5b-d9cb-469f-a165-70867728950e'", "");
    assert_eq!(shell.csv(), format!("k\n{kept}\n"));
}

#[test]
fn summaries_and_the_history_count_removed_and_unchanged_rows() {
    let shell = Shell::new();
    shell.ok("write|T|-|--partition-by|p", "id,n,p\n1,0,a\n2,0,a\n3,0,b\n");
    let said = shell.ok("upsert|T|-|--on|id", "id,n,p\n1,0,a\n2,5,a\n");
    assert!(said.starts_with("Inserted 0 rows, updated 2 rows (1 unchanged), deleted 0"), "{said}");
    let said = shell.ok("write|T|-|--overwrite|--dry-run", "id,n,p\n4,0,a\n");
    assert!(said.ends_with("They replace 2 rows of 1 partition (p=a).\n"), "{said}");
    assert!(shell.ok("truncate|T", "").ends_with(": 3 rows of 2 partitions (p=a, p=b) removed.\n"));
    assert!(shell.ok("restore|T|--snapshot|1", "").contains("That inserted 3 rows, updated 0"));
    let history: serde_json::Value =
        serde_json::from_str(&shell.ok("history|T|--json", "")).unwrap();
    assert_eq!(history[1]["changes"]["deleted"], 3);
    assert_eq!(history[2]["changes"]["unchanged"], 1);
    assert!(shell.ok("history|T", "").lines().next().unwrap().contains("unchanged"));
}

#[test]
fn a_scan_is_planned_as_splits_that_are_read_one_by_one() {
    let shell = Shell::new();
    shell.ok("write|T|-|--partition-by|p", "id,p\n1,a\n2,b\n3,c\n");
    let splits = shell.ok("scan|T|--columns|id|--where|id > 1|--splits|1", "");
    let read = |split: &str| {
        shell.save("split.json", split);
        shell.ok("scan|T|--from-splits|split.json|--format|csv", "")
    };
    assert_eq!(Vec::from_iter(splits.lines().map(read)), ["id\n2\n", "id\n3\n"]);
    assert_eq!(read(&splits), "id\n2\n3\n");
    shell.save("split.json", "id,p");
    shell.fails("scan|T|--from-splits|split.json", "", 2, "split.json: not a split");
}

#[test]
fn an_ordinary_append_table_is_changed_too() {
    let shell = Shell::new();
    let off = ["data-evolution", "row-tracking", "deletion-vectors"]
        .map(|name| format!("--option|{name}.enabled=false"));
    shell.ok(&format!("write|T|{}", off.join("|")), "id,label\n1,cat\n2,dgo\n3,spam\n");
    shell.ok("upsert|T|--on|id", "id,label\n2,dog\n");
    shell.ok("update|T|--set|label = upper(label)|--where|id = 1", "");
    shell.ok("delete|T|--where|label = 'spam'", "");
    assert_eq!(shell.csv(), "id,label\n1,CAT\n2,dog\n");
    shell.ok("backfill|T|--set|twice = id * 2", "");
    assert_eq!(shell.csv(), "id,label,twice\n1,CAT,2\n2,dog,4\n");

    let on = "--unset|row-tracking.enabled|--unset|data-evolution.enabled";
    let clone = format!("clone|T|wh/db.db/new|--snapshot|2|{on}|--option|file.format=avro");
    assert!(shell.ok(&format!("{clone}|--dry-run"), "").contains("Copied 3 rows"));
    assert!(!shell.has("wh/db.db/new"));
    shell.ok(&clone, "");
    assert_eq!(shell.ok("scan|wh/db.db/new|--row-ids|1|--format|csv", ""), "id,label\n2,dog\n");
    assert!(shell.ok("info|wh/db.db/new", "").contains("avro"));
    shell.fails(&clone, "", 4, "exists already");
}
