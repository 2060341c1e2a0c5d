//! Following a changelog, consumers, and what an expiry reports.

use crate::Shell;

#[test]
fn a_consumer_follows_a_changelog_until_it_is_deleted() {
    let shell = Shell::new();
    shell.ok("write|T|--primary-key|k|--option|changelog-producer=lookup", "k,s\n1,a\n");
    let follow = || shell.ok("scan|T|--consumer|nightly|--format|csv", "");
    assert_eq!(follow(), "k,s,_VALUE_KIND\n1,a,+I\n");
    shell.ok("write|T", "k,s\n1,b\n");
    assert_eq!(follow(), "k,s,_VALUE_KIND\n1,a,-U\n1,b,+U\n");
    assert_eq!(shell.ok("consumer|T", ""), "nightly: has read snapshot 4\n");
    shell.ok("consumer|T|--delete|nightly", "");
    assert_eq!(shell.ok("consumer|T|--json", ""), "[]\n");
}

#[test]
fn an_expiry_names_the_partitions_that_it_drops() {
    let shell = Shell::new();
    let options =
        "--option|partition.expiration-time=7 d|--option|partition.timestamp-formatter=yyyyMMdd";
    shell.ok(&format!("write|T|--partition-by|day|{options}"), "n,day\n1,20000101\n2,29990101\n");
    for command in ["expire|T|--dry-run", "expire|T"] {
        let said = shell.ok(command, "");
        assert!(said.contains("Dropped 1 partition: day=20000101.\n"), "{said}");
    }
    assert_eq!(shell.csv(), "n,day\n2,29990101\n");
}

#[test]
fn a_job_is_listed_until_it_is_deleted() {
    let shell = Shell::new();
    shell.ok("write|T", "n\n4\n2\nmany\n");
    let backfill = "backfill|T|--set|m = CAST(n AS INT)|--job|split|--rows-per-commit|1";
    shell.fails(backfill, "", 2, "many");
    let listed = "job    columns  finished rows  saved rows\n\
                  -----  -------  -------------  ----------\n\
                  split  m        0              2\n";
    assert_eq!(shell.ok("job|T", ""), listed);
    shell.ok("delete|T|--where|n = 'many'", "");
    shell.ok(backfill, "");
    let listed = r#"[{"name":"split","columns":["m"],"finished_rows":2,"saved_rows":0}]"#;
    assert_eq!(shell.ok("job|T|--json", "").trim_end(), listed);
    shell.ok("job|T|--delete|split", "");
    assert_eq!(shell.ok("job|T", ""), "There is no job.\n");
}

#[test]
fn a_compaction_says_how_to_join_files_whose_row_ids_interleave() {
    let shell = Shell::new();
    for _ in 0..5 {
        shell.ok("write|T|--partition-by|p", "n,p\n1,a\n2,b\n");
    }
    assert!(shell.ok("info|T", "").contains("--materialize-deletions` would join 10 files"));
    let said = shell.ok("compact|T", "");
    assert!(said.contains("10 small files are not adjacent; --materialize-deletions"), "{said}");
    let said = shell.ok("compact|T|--materialize-deletions", "");
    assert!(said.starts_with("Compacted 10 files into 2"), "{said}");
}
