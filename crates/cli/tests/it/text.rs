//! Text files as people save them.

use crate::Shell;

const CLEAN: &str = "id,name,price,day\n1,Åse,1234.5,2026-01-31\n2,\"B, C\",,2026-02-01\n";

#[test]
fn saved_files_give_the_clean_files_rows() {
    let utf16: Vec<u8> = format!(
        "\u{feff}{}",
        CLEAN.replace(",\"", "\t\"").replace("\",,", "\"\t\t").replacen(',', "\t", 6)
    )
    .encode_utf16()
    .flat_map(u16::to_le_bytes)
    .collect();
    let files: [Vec<u8>; 12] = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        format!("\n{}\n,,,\n", CLEAN.replace('\n', "\n\n")).into(),
        format!("Price list,,,\nExported on, 2026-02-02\n\n{CLEAN}").into(),
        CLEAN.replace("31\n", "31,\n").replace("01\n", "01,\n").into(),
        CLEAN.replace("\n2,", "\nid,name,price,day\n2,").into(),
        "id;name;price;day\n1;Åse;1.234,5;31.01.2026\n2;B, C;;01.02.2026\n".into(),
        "sep=|\nid|name|price|day\n1|Åse|1,234.5|1/31/2026\n2|B, C||2/1/2026".into(),
        "id, name, price, day\n1, Åse, 1234.5, 31 Jan 2026\n2, \"B, C\", , \"February 1, 2026\"\n".into(),
        "\"id\",\"name\",\"price\",\"day\"\n\"1\",\"Åse\",\"1234.5\",\"2026/01/31\"\n\"2\",\"B, C\",\"\",\"2026/2/1\"\n".into(),
        "{\"id\":1,\"name\":\"Åse\",\"price\":1234.5,\"day\":\"2026-01-31\"}\n\n{\"day\":\"2026-02-01\",\"id\":2,\"name\":\"B, C\"}\n".into(),
        utf16,
    ];
    for file in files {
        let shell = Shell::new();
        for line in ["write|T", "write|T|--overwrite"] {
            shell.ok(line, &file);
            assert_eq!(shell.csv(), CLEAN, "{line} from {:?}", String::from_utf8_lossy(&file));
        }
    }
}

#[test]
fn an_existing_table_sets_the_names_and_types() {
    let shell = Shell::new();
    shell.ok(
        "create|T|--columns|code STRING, `unit price` DECIMAL(6, 2), sold BOOLEAN, at TIMESTAMP(0)",
        "",
    );
    shell.ok(
        "write|T|--null|NA",
        " SOLD ,Unit  Price,Code,At\nyes,9.9,12,12/31/2026 5:30 PM\nN,NA, 7,\n",
    );
    assert_eq!(
        shell.csv(),
        "code,unit price,sold,at\n12,9.90,true,2026-12-31T17:30:00\n\" 7\",,false,\n"
    );
}

#[test]
fn inference_never_alters_a_value() {
    let cases = [
        ("007\n12", "STRING"),
        ("12345678901234567890\n1", "STRING"),
        ("9007199254740993\n0.5", "STRING"),
        ("0.1234567890123456789012\n1", "STRING"),
        ("+4712345678\n5", "STRING"),
        ("12E3\n45", "STRING"),
        ("1.2.10\n1.2.11", "STRING"),
        ("2026-01-01T00:00:00Z\n2026-01-01T00:00:00", "STRING"),
        ("9007199254740993\n-1", "BIGINT"),
        ("0.30000000000000004\n1e-5", "DOUBLE"),
        ("TRUE\nfalse", "BOOLEAN"),
        ("2026-01-01 00:00:00.000000001\n2026-01-02", "TIMESTAMP(9)"),
        ("2026-01-01T01:00:00+01:00\n2026-01-01T00:00:00Z", "TIMESTAMP(6) WITH LOCAL TIME ZONE"),
    ];
    for (values, expected) in cases {
        // The deciding value comes late, past any sample.
        let (first, second) = values.split_once('\n').unwrap();
        let (shell, file) =
            (Shell::new(), format!("c\n{}{first}\n", format!("{second}\n").repeat(300)));
        assert!(shell.ok("write|T", &file).contains(&format!("  c  {expected}\n")), "{values:?}");
        assert!(expected != "STRING" || shell.csv() == file, "{values:?}");
    }
}

#[test]
fn what_is_ambiguous_or_broken_names_its_cause_and_place_and_creates_nothing() {
    let deep = format!("{{\"a\":{}{}}}\n", "[".repeat(10_000), "]".repeat(10_000));
    let long = format!("a,b\n1,\"{}", format!("{}\n", "x".repeat(1 << 20)).repeat(65));
    let cases: [(&[u8], &str); 17] = [
        (
            b"a,d\n1,01/02/2026\n",
            "line 2, column `d`: \"01/02/2026\" can be read in two ways; give --date-order",
        ),
        (b"a,d\n1,31/12/26\n", "line 2, column `d`: \"31/12/26\" does not say its century"),
        (
            b"a;n\n1;1.234\n",
            "line 2, column `n`: \"1.234\" can be read in two ways; give --decimal",
        ),
        (b"n,sizes\n1.234,\"1,2\"\n", "line 2, column `n`: \"1.234\" can be read in two ways"),
        (b"a,b\n1,2\n3\n", "line 3 has 1 cells, but the header on line 1 has 2"),
        (b"a,b\n1,2\n3,4,5\n6,7,8\n", "line 3 has 3 cells"),
        (b"a,b\n1,\"open\n2,x\n", "line 2, column 2: a quote is never closed"),
        (b"a,b\n1,caf\xe9\n", "line 2 is not UTF-8"),
        (b"1,cat\n2,dog\n", "line 1 would name the columns"),
        (b"name\nSmith, John\nDoe, Jane\n", "line 1 may be a title or the header"),
        (b",a\nx,1\n", "line 2: column 1 has a value but no name"),
        (b"a,a\n1,2\n", "column `a` appears twice"),
        (b"{\"a\":1}\n{\"a\":}\n", "line 2: invalid JSON at character 6"),
        (b"[{\"a\":1},", "the JSON array is cut short"),
        (b"\xff\xff\xff\xff\x10\0\0\0cut", "cut short"),
        (deep.as_bytes(), "line 1, column `a`: values nest more than 32 levels"),
        (long.as_bytes(), "line 2: the record is longer than 64 MiB"),
    ];
    let shell = Shell::new();
    for (file, words) in cases {
        shell.fails("write|T", file, 2, words);
        assert!(!shell.has("wh"));
    }
    shell.ok("write|T|--date-order|mdy|--decimal|comma", "n;d\n1.234;01/02/2026\n");
    assert_eq!(shell.csv(), "n,d\n1234,2026-01-02\n");
}

#[test]
fn grouped_integers_stay_integers() {
    let cases = [
        ("n,x\n\"1,200\",0.5\n5,1\n", "n,x\n1200,0.5\n5,1.0\n"),
        ("n;x\n1.200;0,5\n", "n,x\n1200,0.5\n"),
        ("n\n\"1,200\"\n\"1,200,000\"\n", "n\n1200\n1200000\n"),
        ("n;x\n1,200;0,5\n", "n,x\n1.2,0.5\n"),
        ("n\n1.200\n", "n\n1.2\n"),
    ];
    for (file, rows) in cases {
        let shell = Shell::new();
        shell.ok("write|T", file);
        assert_eq!(shell.csv(), rows, "{file}");
    }
}

#[test]
fn a_bad_value_is_found_by_its_line_and_changes_nothing() {
    let shell = Shell::new();
    shell.ok("create|T|--columns|id BIGINT NOT NULL, note STRING", "");
    shell.ok("write|T", "id,note\n1,a\n2,b\n");
    shell.save("good.csv", "id\n3\n");
    let cases = [
        (
            "write|T|good.csv|-",
            "Title\n\nid,note\n4,\"two\nlines\"\n\nx,c\n",
            "standard input: line 7, column `id`: \"x\" is not a valid BIGINT",
        ),
        ("write|T", "id,note\n,c\n", "line 2, column `id`: null"),
        ("write|T", "id,note\n1.23457E+15,c\n", "has lost digits"),
        ("write|T", "id,notes\n5,c\n", "line 1: the table: there is no column `notes`"),
        ("write|T", "0,w\nid,note\n5,c\n", "line 1 looks like a row"),
        (
            "update|T|--from|-",
            "_ROW_ID,note\n0,x\n0,y\n",
            "line 3, column `_ROW_ID`: row id 0 is given twice",
        ),
        (
            "update|T|--from|-",
            "{\"_ROW_ID\":0,\"note\":\"x\"}\n{\"_ROW_ID\":1}\n",
            "line 2, column `note`: other lines set this column",
        ),
    ];
    for (line, file, words) in cases {
        shell.fails(line, file, 2, words);
    }
    assert_eq!(shell.csv(), "id,note\n1,a\n2,b\n");
    assert_eq!(std::fs::read_dir(shell.0.path().join("wh/db.db/t/bucket-0")).unwrap().count(), 1);
}

#[test]
fn a_json_number_has_a_point_whatever_the_flag_says() {
    let shell = Shell::new();
    shell.ok("write|T", "n\n0.5\n");
    shell.ok("write|T|--decimal|comma", "{\"n\": 1.234}\n");
    assert_eq!(shell.csv(), "n\n0.5\n1.234\n");
}
