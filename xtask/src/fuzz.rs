//! Runs cargo-fuzz on Rowsmith's own parsers.

use std::fs;

use anyhow::Result;

use crate::process::{self, cargo, command, target_directory};

const PARSERS: [&str; 10] = [
    "binary-row",
    "type",
    "descriptor",
    "grant",
    "deletions",
    "btree",
    "blobs",
    "pages",
    "plan",
    "message",
];

/// Two minutes for each of `parsers`, or of all. The code is safe Rust, so it needs no sanitizer.
pub(crate) fn run(parsers: &[&str]) -> Result<()> {
    let home = target_directory().join("fuzz");
    if !home.join("bin/cargo-fuzz").exists() {
        process::run(cargo("install --locked --debug cargo-fuzz@0.13.2 --root").arg(&home))?;
    }
    for parser in if parsers.is_empty() { &PARSERS } else { parsers } {
        let corpus = home.join("corpus").join(parser);
        fs::create_dir_all(&corpus)?;
        let build = "fuzz run parsers --fuzz-dir tests/fuzz --sanitizer none \
            --debug-assertions --release --no-trace-compares --codegen-units 16 \
            --features libfuzzer-sys/link_libfuzzer";
        let limits = "-- -max_total_time=120 -max_len=64 -timeout=10 -malloc_limit_mb=256 -rss_limit_mb=1024";
        process::run(
            command(home.join("bin/cargo-fuzz"), build)
                .arg(&corpus)
                .args(limits.split(' '))
                .arg(format!("-artifact_prefix={}/{parser}-", home.display()))
                .envs([("ROWSMITH_PARSER", *parser), ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1")]),
        )?;
    }
    Ok(())
}
