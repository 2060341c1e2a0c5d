//! Folders and patterns of files, and the values in their paths.

use crate::Shell;

fn export() -> Shell {
    let shell = Shell::new();
    for (folder, id) in [
        ("site=__HIVE_DEFAULT_PARTITION__/year=2026", 1),
        ("site=a%2Fb%3D%C3%A5+%/year=2025", 2),
        ("site=n/year=2026", 3),
    ] {
        shell.save(&format!("export/{folder}/part.csv"), format!("id\n{id}\n"));
        shell.save(&format!("export/{folder}/.part.csv.crc"), b"crc\0");
    }
    shell.save("export/_SUCCESS", "");
    shell
}

const ALL: &str = "id,site,year\n1,,2026\n2,a/b=å+%,2025\n3,n,2026\n";

#[test]
fn a_folder_a_pattern_and_a_single_file_give_the_values_in_the_path() {
    let shell = export();
    assert!(shell.ok("write|T|export", "").contains("year  BIGINT"));
    assert_eq!(shell.csv(), ALL);
    for pattern in ["export/*/*/*.csv", "export/**/*.csv", "export/*"] {
        shell.ok(&format!("write|T|{pattern}|--overwrite"), "");
        assert_eq!(shell.csv(), ALL, "{pattern}");
    }
    shell.ok("write|T|export/site=n/year=2026/part.csv|--overwrite", "");
    assert_eq!(shell.csv(), "id,site,year\n3,n,2026\n");
    shell.ok("write|T|export/site=n|--overwrite|--no-folder-columns", "");
    assert_eq!(shell.csv(), "id,site,year\n3,,\n");
    shell.ok("upsert|T|export/site=n|--on|id", "");
    assert_eq!(shell.csv(), "id,site,year\n3,n,2026\n");
}

#[test]
fn parquet_files_fill_the_partition_column_from_their_folders() {
    let shell = Shell::new();
    for (site, id) in [("01", 1), ("2", 2)] {
        shell.ok("write|wh/db.db/one|--overwrite", format!("id\n{id}\n"));
        let file = format!("export/site={site}/part.parquet");
        shell.save(&file, shell.run("scan|wh/db.db/one|--format|parquet", b"").stdout);
    }
    let files = "export/site=01/part.parquet|export/site=2/part.parquet";
    shell.ok(&format!("write|T|{files}|--partition-by|site"), "");
    assert_eq!(shell.ok("scan|T|--format|csv|--where|site = '01'", ""), "id,site\n1,01\n");
    shell.ok("delete|T|--from|export/site=2|--on|site", "");
    assert_eq!(shell.csv(), "id,site\n1,01\n");
}

#[test]
fn a_folder_yields_to_the_files_own_column_and_to_a_table_without_it() {
    let shell = Shell::new();
    shell.ok("create|T|--columns|id INT, day DATE", "");
    shell.save("run=7/day=20454/a.csv", "id,day\n1,2026-01-01\n");
    shell.fails("write|T|run=7", "", 0, "the folders `run=…` name no column that is read");
    assert_eq!(shell.csv(), "id,day\n1,2026-01-01\n");
}

#[test]
fn what_is_wrong_with_a_folder_is_named() {
    let shell = export();
    shell.ok("create|T|--columns|id INT, site INT", "");
    shell.save("site=1/site=2/a.csv", "id\n1\n");
    shell.save("site=%FF/a.csv", "id\n1\n");
    shell.save("mixed/a.csv", "id\n1\n");
    shell.save("mixed/README.md", "Rows\n");
    shell.save("delta/_delta_log/0.json", "{}\n");
    for (path, code, words) in [
        ("export/site=n", 2, "part.csv: its folder, column `site`: \"n\" is not a valid INT"),
        ("site=1", 2, "its folders give `site` two values"),
        ("site=%FF", 2, "is not UTF-8 text"),
        ("mixed", 2, "files of several kinds"),
        ("delta", 2, "is a Delta table"),
        ("T", 2, "is a Paimon table"),
        ("export/*.csv", 3, "export/*.csv: there is no file to load"),
    ] {
        shell.fails(&format!("write|T|{path}"), "", code, words);
    }
    assert_eq!(shell.csv(), "id,site\n");
}
