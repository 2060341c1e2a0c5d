//! Reviewing, undoing and publishing.

use crate::Shell;

fn pets() -> Shell {
    let shell = Shell::new();
    shell.ok("write|T|-", "id,label\n1,cat\n2,dgo\n3,spam\n");
    shell
}

#[test]
fn a_diff_shows_cells_or_counts_them() {
    let shell = pets();
    shell.ok("update|T|--set|label = 'dog'|--where|id = 2|--message|mend a typo", "");
    shell.ok("delete|T|--where|id = 1", "");
    let cells = "- _ROW_ID = 0, id = 1, label = \"cat\"\n~ _ROW_ID = 1: label \"dgo\" → \"dog\"\n";
    assert_eq!(shell.ok("diff|T|1", ""), cells);
    assert_eq!(shell.ok("diff|T|1|2|--on|id", ""), "~ id = 2: label \"dgo\" → \"dog\"\n");
    let stat = shell.ok("diff|T|1|--stat", "");
    assert!(stat.starts_with("Rows: 0 inserted, 1 updated, 1 deleted\n"), "{stat}");
    assert!(stat.ends_with("\nlabel   1\n"), "{stat}");
    let csv = "label,_CHANGE\ndgo,update_before\ndog,update_after\n";
    assert_eq!(shell.ok("diff|T|1|2|--columns|label|--format|csv", ""), csv);
    assert!(shell.ok("history|T", "").contains("mend a typo"));
    shell.fails("diff|T|nothing", "", 3, "no tag `nothing`");
    shell.fails("scan|T|--as-of|2001-02-03 04:05", "", 3, "no snapshot as of 2001-02-03 04:05");
}

#[test]
fn a_dry_run_shows_its_first_changed_rows() {
    let shell = pets();
    let said = shell.ok("upsert|T|-|--on|id|--dry-run", "id,label\n1,cat\n2,dog\n4,fish\n");
    let lines = Vec::from_iter(said.lines());
    assert_eq!(
        lines[1..],
        ["+ id = 4, label = \"fish\"", "~ _ROW_ID = 1: label \"dgo\" → \"dog\""]
    );
    assert!(lines[0].starts_with("Dry run"), "{said}");
    let said = shell.ok("delete|T|--row-ids|2|--dry-run", "");
    assert!(said.ends_with("\n- _ROW_ID = 2, id = 3, label = \"spam\"\n"), "{said}");
    assert!(shell.ok("delete|T|--row-ids|2|--dry-run|--json", "").starts_with('{'));
}

#[test]
fn changes_are_published_reverted_and_purged() {
    let shell = pets();
    shell.ok("branch|T|work", "");
    assert_eq!(shell.ok("branch|T", ""), "work: snapshot 1\n");
    shell.ok("update|T|--branch|work|--set|label = 'dog'|--where|id = 2", "");
    shell.ok("delete|T|--where|id = 3", "");
    assert!(shell.ok("publish|T|work", "").contains("updated 1 row"));
    shell.ok("revert|T|2", "");
    assert_eq!(shell.csv(), "id,label\n1,cat\n2,dog\n3,spam\n");
    shell.ok("update|T|--set|label = 'wolf'|--where|id = 2", "");
    shell.fails("revert|T|3", "", 6, "both sides changed `label` of 1 row (_ROW_ID = 1)");
    shell.fails("purge|T", "", 2, "branch `work`");
    shell.ok("branch|T|work|--delete", "");
    assert!(shell.ok("purge|T", "").starts_with("Purged: "));
    shell.fails("diff|T|1", "", 3, "no snapshot 1");
}

#[test]
fn system_tables_show_the_tags_and_branches_under_their_new_names() {
    let shell = pets();
    shell.ok("tag|T|first", "");
    shell.ok("branch|T|work", "");
    assert_eq!(shell.ok("tag|T|first|--rename|v1", ""), "Renamed the tag to v1.\n");
    assert_eq!(shell.ok("branch|T|work|--rename|draft", ""), "Renamed the branch to draft.\n");
    let tags = shell.ok("scan|T|--system|tags|--columns|tag_name,snapshot_id|--format|csv", "");
    assert_eq!(tags, "tag_name,snapshot_id\nbranched-draft,1\nv1,1\n");
    let files = "scan|T|--system|files|--tag|v1|--where|level = 0|--columns|record_count|--json";
    assert_eq!(shell.ok(files, ""), "{\"record_count\":3}\n");
    shell.fails("scan|T|--system|nothing", "", 3, "there are: snapshots, tags");
    shell.fails("tag|T|first|--rename|v2", "", 3, "no tag `first`");
}
