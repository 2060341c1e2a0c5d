//! Counting, listing, dropping and renaming tables, and the catalog that the user has configured.

use crate::Shell;

const ROWS: &str = "id,site,n\n1,a,10\n2,b,20\n3,b,30\n";

/// What `line` prints on both streams with these variables set, and whether it succeeds.
fn with_variables(shell: &Shell, line: &str, variables: &[(&str, &str)]) -> (String, bool) {
    let output = shell.command(line).envs(variables.iter().copied()).output().unwrap();
    (String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), output.status.success())
}

#[test]
fn rows_partitions_and_files_are_counted() {
    let shell = Shell::new();
    shell.ok("write|T|--partition-by|site", ROWS);
    shell.ok("delete|T|--where|id = 3", "");
    assert_eq!(shell.ok("count|T", ""), "2\n");
    assert_eq!(shell.ok("count|T|--where|site = 'b'|--snapshot|1|--json", ""), "{\"rows\":2}\n");
    let partitions = shell.ok("info|T|--partitions|--json", "");
    assert!(partitions.contains(r#"{"partition":"site=b","rows":1,"files":1,"#), "{partitions}");
    assert_eq!(shell.ok("info|T|--files", "").matches("/bucket-0/data-").count(), 2);
}

#[test]
fn a_feed_and_a_file_of_fixes_find_rows_by_key() {
    let shell = Shell::new();
    shell.ok("write|T|--partition-by|site", ROWS);
    let feed = "id,site,n,seq,op\n1,c,12,10,U\n1,a,11,9,U\n2,,,3,D\n";
    shell.ok("upsert|T|--on|id|--latest-by|seq|--delete-when|op = 'D'|--across-partitions", feed);
    shell.fails(
        "update|T|--from|-|--on|id",
        "id,checked by\n3,Ada\n",
        2,
        "--ignore-surplus leaves",
    );
    shell.ok("update|T|--from|-|--on|id|--ignore-surplus", "id,n,checked by\n3,33,Ada\n");
    assert_eq!(shell.csv(), "id,site,n\n3,b,33\n1,c,12\n");
    shell.fails("update|T|--from|-|--on|id", "id,m\n3,33\n", 2, "no column `m`");
}

#[test]
fn tables_are_listed_renamed_and_dropped() {
    let shell = Shell::new();
    shell.ok("write|T", ROWS);
    shell.ok("write|wh/old.db/u", ROWS);
    shell.fails("rename|db.t|old.u|--catalog|wh", "", 4, "exists already");
    shell.fails("rename|db.t|none.u|--catalog|wh", "", 3, "no database `none`");
    shell.fails("drop|db.t|--catalog|wh|--branch|b", "", 2, "a branch is named");
    shell.fails("drop|T", "", 2, "is a path");
    shell.ok("drop|db.t|--catalog|wh|--dry-run", "");
    shell.ok("rename|db.t|db.v|--catalog|wh|--dry-run", "");
    assert_eq!(shell.ok("list|--catalog|wh", ""), "db.t\nold.u\n");

    shell.ok("drop|db.t|--catalog|wh", "");
    shell.ok("rename|old.u|db.t|--catalog|wh", "");
    assert_eq!(shell.ok("list|--catalog|wh|--json", ""), "[\"db.t\"]\n");
    assert_eq!(shell.csv(), ROWS);
}

#[test]
fn the_catalog_comes_from_a_flag_the_environment_or_a_file() {
    let shell = Shell::new();
    shell.save("rows.csv", ROWS);
    shell.save("home/rowsmith/config", "# Mine\nwarehouse = filed\ntable-default.owner = me\n");
    let file = ("XDG_CONFIG_HOME", "home");
    let variable = ("ROWSMITH_CATALOG", "varied");
    for (flag, variables, warehouse, has_default) in [
        ("", &[file][..], "filed", true),
        ("", &[file, variable][..], "varied", false),
        ("|--catalog|flagged", &[file, variable][..], "flagged", false),
    ] {
        assert!(with_variables(&shell, &format!("write|db.t|rows.csv{flag}"), variables).1);
        let info = shell.ok(&format!("info|{warehouse}/db.db/t"), "");
        assert_eq!(info.contains("owner = me"), has_default);
    }
    assert!(with_variables(&shell, "write|plain|rows.csv", &[variable]).1 && shell.has("plain"));

    let (said, _) = with_variables(&shell, "write|dw.flights|rows.csv", &[]);
    assert!(said.contains("`dw.flights` is a folder of that name"), "{said}");
    let (said, is_ok) = with_variables(&shell, "list", &[("ROWSMITH_OPTIONS", "\ntoken s3cr3t")]);
    assert!(!is_ok && said.contains("ROWSMITH_OPTIONS, line 2") && !said.contains("s3cr3t"));
}

#[test]
fn completions_know_the_verbs() {
    assert!(Shell::new().ok("completions|bash", "").contains("--across-partitions"));
}

#[test]
fn progress_is_logged_while_a_command_waits() {
    use std::io::BufRead;

    let shell = Shell::new();
    let mut child = shell.start("write|T|--progress|1");
    let mut line = String::new();
    std::io::BufReader::new(child.stderr.take().unwrap()).read_line(&mut line).unwrap();
    child.wait().unwrap();
    assert!(line.starts_with("progress: 0 rows, 0 B written after "), "{line}");
}
