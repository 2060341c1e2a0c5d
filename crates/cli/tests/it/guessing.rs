//! Text files that could be read in more than one way.

use crate::Shell;

/// Loads `file` into a new table, and returns the printed columns and the notes.
fn load(shell: &Shell, flags: &str, file: &str) -> (String, String) {
    let output = shell.run(&format!("write|T{flags}"), file.as_bytes());
    let notes = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{file:?}: {notes}");
    (String::from_utf8(output.stdout).unwrap(), notes)
}

#[test]
fn rows_above_a_wider_line_are_never_taken_for_a_title() {
    let good = "name,city\nash,Oslo\nelm,Rome\nfir,Kyiv\n";
    let cases = [
        (format!("{good}oak,Bern,west,x\n"), "line 5 has 4 cells, but the header on line 1 has 2"),
        (format!("{good}\noak,Bern,x\nyew,Riga,5\n"), "line 6 has 3 cells"),
        (format!("{good}oak,Bern,west,x\n").replace(',', ", "), "line 5 has 4 cells"),
        (format!("Trees of Europe\n\n{good}oak,Bern,west,x\n"), "line 7 has 4 cells"),
        ("name,city\noak,Bern,west,x\n".into(), "line 2 has 4 cells"),
        ("name,city\noak,Bern,west,x\nelm,Rome,east,5\n".into(), "line 2 has 4 cells"),
        ("name,city\n\noak,Bern,west\nelm,Rome,east\n".into(), "line 3 has 3 cells"),
        ("name,city,,\nash,Oslo,,\noak,Bern,west,x\n".into(), "line 3: column 3 has a value but"),
        ("full name\nSmith, John\nDoe, Jane\n".into(), "line 1 may be a title or the header"),
        ("name\nash\nelm,x\nfir,y\noak,z\n".into(), "line 1 may be a title or the header"),
        ("Sales, March\n\nid,name\n1,a\n2,b\n".into(), "line 1 may be a title or the header"),
        ("All the names\n\nname\nash\nelm\n".into(), "line 1 may be a title or the header"),
        (
            "a;b\n1\n2\n3\n".into(),
            "';' splits line 1, but not the rest alike; say with --delimiter",
        ),
        ("Report,Sales\nid,n\n1,2\n2,3\n".into(), "line 1 may be a title or the header"),
        ("Ids\nid\n1\n2\n".into(), "line 1 may be a title or the header"),
        ("Who,,What\nid,name,n\n1,a,2\n".into(), "give --header-line if another line names"),
        ("name;price, EUR\nash;1,5\n".into(), "',' and ';' split its lines equally well"),
    ];
    let shell = Shell::new();
    for (file, words) in cases {
        shell.fails("write|T", &file, 2, words);
        assert!(!shell.has("wh"), "{file:?}");
    }
    shell.ok("write|T", good);
    shell.fails("write|T", "ash,Oslo\nname,city\nelm,Rome\n", 2, "line 1 looks like a row");
    assert_eq!(shell.csv(), good);
}

#[test]
fn a_title_that_can_be_nothing_else_is_left_out_with_a_note() {
    for table in ["name,city,land\nash,Oslo,NO\n", "id,name,city\n1,ash,Oslo\n"] {
        for title in ["Trees\n\n", "Trees of Europe\n", "Trees,,\n,,\n", "# By: me\n# On: May\n"] {
            let shell = Shell::new();
            let (_, notes) = load(&shell, "", &format!("{title}{table}"));
            assert!(notes.contains("the text above it is not loaded"), "{notes}");
            assert_eq!(shell.csv(), table, "{title:?}");
        }
    }
    let shell = Shell::new();
    load(&shell, "|--header-line|3", "Report,Sales\nDate,May\nid,name,city\n1,ash,Oslo\n");
    assert_eq!(shell.csv(), "id,name,city\n1,ash,Oslo\n");
}

#[test]
fn quotes_that_join_rows_of_tabs_need_the_flag() {
    let file = "id\tsays\n1\t\"Go\n2\twait\n3\tnow\"\n";
    let shell = Shell::new();
    let refusal = "lines 2 to 4 are one row if quotes enclose a cell, and else several; \
                   give --quoting on or --quoting off";
    shell.fails("write|T", file, 2, refusal);
    shell.fails("write|T", file.replace('\t', "|"), 2, refusal);
    shell.save("one.tsv", "says\n\"Go\nwait\nnow\"\n");
    shell.fails("write|T|one.tsv", "", 2, refusal);
    for broken in ["1\t\"Go\n", "1\t\"Go\" on\n", "\"1\tGo\"\n"] {
        shell.fails("write|T", format!("id\tsays\n{broken}2\tx\n"), 2, "give --quoting off");
    }
    shell.ok("write|T|--quoting|off", file);
    assert_eq!(shell.csv(), "id,says\n1,\"\"\"Go\"\n2,wait\n3,\"now\"\"\"\n");
    shell.ok("write|T|--overwrite|--quoting|on", file);
    assert_eq!(shell.csv(), "id,says\n1,\"Go\n2\twait\n3\tnow\"\n");
    shell.ok("write|T|--overwrite", "id\tsays\n1\t\"two\nlines\"\n");
    assert_eq!(shell.csv(), "id,says\n1,\"two\nlines\"\n");

    let (_, notes) = load(&shell, "|--overwrite", &file.replace('\t', ","));
    assert!(notes.contains("line 2: quotes make one row of lines that look like several"));
    assert_eq!(shell.csv(), "id,says\n1,\"Go\n2,wait\n3,now\"\n");
}

#[test]
fn values_that_a_number_would_alter_stay_text_and_the_note_names_the_cell() {
    let cases = [
        ("1.1\n1.10", "line 3, column `c`: \"1.10\" makes the column text, because it has numbers"),
        ("3.9\n3.10\n3.11", "give --type c=DOUBLE"),
        ("2.5\n2.500", "\"2.500\""),
        ("1.0\n1.00", "\"1.00\""),
        ("3\n2.5\n3.0", "line 4, column `c`: \"3.0\""),
        ("100000\n0.5\n1E5", "line 4, column `c`: \"1E5\""),
        ("12\n1E5", "line 3, column `c`: \"1E5\" makes the column text, because no other type"),
        ("12\n007\n13", "line 3, column `c`: \"007\" makes the column text"),
        ("$5\n$7.5", "line 2, column `c`: \"$5\" makes the column text"),
        ("5\n+5", "\"+5\""),
        ("0.5\n9007199254740993", "\"9007199254740993\""),
        ("1\ntrue", "\"true\""),
        ("2026-01-31\n2026.1.2", "\"2026.1.2\""),
        ("1/31/2026\n31/1/2026", "has another decimal mark or date order"),
    ];
    for (values, words) in cases {
        let shell = Shell::new();
        let file = format!("c\n{values}\n");
        let (columns, notes) = load(&shell, "", &file);
        assert!(columns.contains("c  STRING") && notes.contains(words), "{values:?}: {notes}");
        assert_eq!(shell.csv(), file);
    }
}

#[test]
fn two_spellings_of_a_number_are_found_across_files_and_with_a_decimal_comma() {
    let shell = Shell::new();
    shell.save("a.csv", "id,v\n1,1.1\n");
    shell.save("b.csv", "id;v\n2;1.10\n");
    shell.ok("write|T|a.csv|b.csv", "");
    assert_eq!(shell.csv(), "id,v\n1,1.1\n2,1.10\n");
    assert!(load(&Shell::new(), "", "id;v\n1;1,1\n2;1,10\n").0.contains("v   STRING"));
}

#[test]
fn ordinary_numbers_stay_numbers_without_a_note() {
    let cases = [
        ("c\n1.50\n2.25\n3.00\n", "1.5\n2.25\n3.0\n"),
        ("c\n1.50\n2\n9.5\n12.50\n", "1.5\n2.0\n9.5\n12.5\n"),
        ("c\n2.0\n2.25\n2.5\n", "2.0\n2.25\n2.5\n"),
        ("c\n42.5\n42.4225000\n", "42.5\n42.4225\n"),
        ("c\n0.5\n1E5\n", "0.5\n100000.0\n"),
        ("{\"c\":1.1}\n{\"c\":1.10}\n{\"c\":1}\n{\"c\":1.0}\n", "1.1\n1.1\n1.0\n1.0\n"),
        ("{\"c\":1E5}\n{\"c\":2}\n", "100000.0\n2.0\n"),
    ];
    for (file, rows) in cases {
        let shell = Shell::new();
        let (columns, notes) = load(&shell, "", file);
        assert!(columns.contains("c  DOUBLE") && notes.is_empty(), "{file:?}: {columns}{notes}");
        assert_eq!(shell.csv(), format!("c\n{rows}"));
    }
}

#[test]
fn points_alone_do_not_prove_thousands() {
    let file = "host\tip\na\t192.168.100.200\n";
    let shell = Shell::new();
    shell.fails("write|T", file, 2, "or keep the column as text with --type ip=STRING");
    shell.ok("write|T|--decimal|point", file);
    assert_eq!(shell.csv(), "host,ip\na,192.168.100.200\n");
}

#[test]
fn a_word_among_numbers_is_named_with_the_flag_for_nulls() {
    let file = "id,delay\n1,7\n2,NA\n3,75\n4,NA\n5,NA\n";
    let shell = Shell::new();
    assert_eq!(
        load(&shell, "", file).1,
        "note: standard input: line 3, column `delay`: \"NA\" makes the column text; \
         if it means null in every column, give --null NA\n"
    );
    for condition in ["delay > 60", "60 <= delay", "delay BETWEEN 60 AND 90"] {
        let said = shell.run(&format!("scan|T|--where|{condition}"), b"").stderr;
        let said = String::from_utf8(said).unwrap();
        assert!(said.contains("TRY_CAST") && !said.contains("quotes"), "{said}");
    }
    let late = "scan|T|--columns|id|--format|csv|--where|TRY_CAST(delay AS DOUBLE) > 60";
    assert_eq!(shell.ok(late, ""), "id\n3\n");

    let shell = Shell::new();
    assert!(load(&shell, "|--null|NA", file).0.contains("delay  BIGINT"));
    shell.fails("write|T", "id,delay\n6,#N/A\n", 2, "give --null '#N/A'");
    shell.ok("write|T|--overwrite|--null|NA", "{\"id\":6,\"delay\":\"NA\"}\n");
    assert_eq!(shell.csv(), "id,delay\n6,\n");

    let (_, notes) = load(&Shell::new(), "", "delay\nNA\n5\nlate\n7\n");
    assert!(notes.ends_with("line 4, column `delay`: \"late\" makes the column text\n"), "{notes}");
    shell.fails("write|T", "{\"id\": 7, \"delay\": NaN}\n", 2, "line 1: JSON has no NaN");
    assert_eq!(load(&Shell::new(), "", "title\nUp\nJaws\n1917\nHeat\nAlien\n").1, "");
}

#[test]
fn a_footer_is_refused_or_noted_until_the_flag_settles_it() {
    let rows = "item,price,count\npen,1.5,2\nink,2.25,1\n";
    let shell = Shell::new();
    let total = format!("{rows}Total,3.75,3\n,,\n");
    shell.fails("write|T", &total, 2, "line 4 is the total of the rows above");
    shell.fails("write|T", format!("{rows}2 rows\n"), 2, "a footer, give --footer-lines 1");
    shell.ok("write|T|--footer-lines|1", &total);
    shell.ok("write|T|--overwrite|--footer-lines|2", format!("{total}Source: the shop\n\n"));
    assert_eq!(shell.csv(), rows);
    shell.ok("write|T|--overwrite|--footer-lines|0", &total);
    assert_eq!(shell.csv(), format!("{rows}Total,3.75,3\n"));
    for last in ["total,9.5,9\n", ",,\nSource: the shop,,\n"] {
        let (_, notes) = load(&shell, "", &format!("{rows}{last}"));
        assert!(notes.contains("is loaded as a row; if it is a footer, give --footer-lines 1"));
    }
}

#[test]
fn a_column_that_only_some_files_have_erases_no_cell() {
    let shell = Shell::new();
    shell.save("both.csv", "id,label,score\n1,cat,5\n");
    shell.save("label.csv", "id,label\n2,dog\n");
    let (_, notes) = load(&shell, "|label.csv|both.csv", "");
    assert!(notes.contains("label.csv: it has no column `score`, which other files have"));
    for files in ["both.csv|label.csv", "label.csv|both.csv"] {
        shell.fails(&format!("upsert|T|{files}|--on|id"), "", 2, "label.csv: it has no column");
    }
    let merge = "merge|T|MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *";
    shell.fails(&format!("{merge}|both.csv|label.csv"), "", 2, "label.csv: it has no column");
    assert_eq!(shell.csv(), "id,label,score\n2,dog,\n1,cat,5\n");
}

#[test]
fn a_merge_takes_the_type_of_a_column_that_only_its_file_has() {
    let shell = Shell::new();
    shell.ok("write|T", "id\n1\n");
    let merge = "merge|T|MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *";
    shell.fails(&format!("{merge}|--type|id=INT"), "id\n1\n", 2, "the table has `id` as BIGINT");
    shell.ok(&format!("{merge}|--add-columns|--type|v=STRING"), "id,v\n1,1.10\n");
    assert_eq!(shell.csv(), "id,v\n1,1.10\n");
}
