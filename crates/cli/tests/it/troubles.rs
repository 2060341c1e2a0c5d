//! A machine or a user that stops a command halfway.

use std::io::Read;
use std::process::Command;

use crate::{Shell, TABLE};

fn many_rows() -> String {
    String::from_iter(["s\n".to_owned()].into_iter().chain(
        (0..60_000_u64).map(|n| format!("text {:x}\n", n.wrapping_mul(0x9e37_79b9_7f4a_7c15))),
    ))
}

fn data_files(shell: &Shell) -> usize {
    std::fs::read_dir(shell.0.path().join(TABLE).join("bucket-0")).unwrap().count()
}

#[test]
fn a_closed_pipe_ends_a_scan_quietly() {
    let shell = Shell::new();
    shell.ok("write|T", format!("s\n{}", "some text\n".repeat(50_000)));
    let mut scan = shell.start("scan|T|--format|csv");
    scan.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = scan.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

/// A limit on the size of files stands in for a full disk, which only root could arrange.
#[test]
fn a_write_without_room_names_the_file_and_leaves_the_table_whole() {
    let shell = Shell::new();
    shell.ok("write|T", "s\nkept\n");
    shell.save("many.csv", many_rows());
    let script = r#"trap "" XFSZ; ulimit -f 100; exec "$0" write "$1" many.csv"#;
    let mut limited = Command::new("sh");
    limited.args(["-c", script, env!("CARGO_BIN_EXE_rowsmith"), TABLE]).current_dir(shell.0.path());
    let output = limited.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(9) && said.contains(".parquet: File too large"), "{said}");
    assert_eq!((shell.csv().as_str(), data_files(&shell)), ("s\nkept\n", 1));
}

#[test]
fn ctrl_c_commits_nothing_and_removes_what_was_staged() {
    let shell = Shell::new();
    shell.ok("write|T", "s\nkept\n");
    shell.save("many.csv", many_rows());
    let files = "|many.csv".repeat(2);
    let mut write = shell.start(&format!("write|T{files}|--option|target-file-size=64kb"));
    while data_files(&shell) == 1 {
        assert!(write.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", write.id())]).status().unwrap();
    let output = write.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130), "{output:?}");
    assert_eq!((shell.csv().as_str(), data_files(&shell)), ("s\nkept\n", 1));
}

#[test]
fn output_goes_through_a_link_or_a_pipe_and_replaces_neither() {
    let shell = Shell::new();
    shell.ok("write|T", "s\nkept\n");
    shell.save("real.csv", "");
    let place = |name: &str| shell.0.path().join(name);
    std::os::unix::fs::symlink("real.csv", place("link.csv")).unwrap();
    shell.ok("scan|T|--output|link.csv", "");
    assert_eq!(std::fs::read_to_string(place("real.csv")).unwrap(), "s\nkept\n");

    assert!(Command::new("mkfifo").arg(place("pipe.csv")).status().unwrap().success());
    let mut scan = shell.start("scan|T|--output|pipe.csv");
    assert_eq!(std::fs::read_to_string(place("pipe.csv")).unwrap(), "s\nkept\n");
    assert!(scan.wait().unwrap().success() && !place("pipe.csv").is_file());
}

#[test]
fn a_position_that_would_skip_rows_is_refused() {
    let shell = Shell::new();
    shell.ok("write|T|--primary-key|k", "k,s\n1,a\n");
    shell.fails("scan|T|--after|0|--limit|1", "", 2, "cannot be used with");
    shell.fails("scan|T|--consumer|nightly|--limit|1", "", 2, "cannot be used with");
    assert!(!shell.has(&format!("{TABLE}/consumer")));
}
