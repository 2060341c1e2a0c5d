//! Runs cargo-fuzz on Rowsmith's own parsers.

use std::{fs, thread};

use anyhow::Result;

use crate::process::{self, cargo, command, run_side_by_side, target_directory};

/// A test holds this list to the one in `tests/fuzz/lib.rs`.
const PARSERS: [&str; 22] = [
    "binary-row",
    "descriptor",
    "blob-map",
    "aggregates",
    "variant",
    "type",
    "grant",
    "sql",
    "options",
    "input",
    "deletions",
    "blobs",
    "pages",
    "page-edits",
    "orc",
    "iceberg",
    "btree",
    "file-index",
    "plan",
    "message",
    "split",
    "job",
];

/// The code is safe Rust, so it needs no sanitizer.
const BUILD: &str = "parsers --fuzz-dir tests/fuzz --sanitizer none --debug-assertions --release \
    --no-trace-compares --codegen-units 16 --features libfuzzer-sys/link_libfuzzer";
/// Inputs have any length from the start: a slow parser would else get only one change at a time.
const LIMITS: &str = "-- -max_total_time=120 -max_len=33 -len_control=0 -timeout=10 \
    -malloc_limit_mb=256 -rss_limit_mb=1024";

/// Two minutes for each of `parsers`, or of all, with one on each core.
pub(crate) fn run(parsers: &[&str]) -> Result<()> {
    let home = target_directory().join("fuzz");
    let program = home.join("bin/cargo-fuzz");
    if !program.exists() {
        process::run(cargo("install --locked --debug cargo-fuzz@0.13.2 --root").arg(&home))?;
    }
    let cargo_fuzz = |action: &str| {
        let mut fuzz = command(&program, &format!("fuzz {action} {BUILD}"));
        fuzz.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1");
        fuzz
    };
    process::run(&mut cargo_fuzz("build"))?;
    let mut runs = Vec::new();
    for parser in if parsers.is_empty() { &PARSERS } else { parsers } {
        let corpus = home.join("corpus").join(parser);
        fs::create_dir_all(&corpus)?;
        let mut fuzz = cargo_fuzz("run");
        fuzz.arg(&corpus)
            .args(LIMITS.split(' '))
            .arg(format!("-artifact_prefix={}/{parser}-", home.display()))
            .env("ROWSMITH_PARSER", parser);
        runs.push(fuzz);
    }
    run_side_by_side(thread::available_parallelism()?.get(), runs)
}
