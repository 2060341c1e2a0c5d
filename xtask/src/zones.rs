//! Which tests run again in a zone far from UTC, since stored bytes must not depend on the zone.
//!
//! They are chosen by the words in their files, so a new test needs no entry anywhere.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::process::root;

pub(crate) const FIRST_ZONE: &str = "UTC";
pub(crate) const SECOND_ZONE: &str = "Asia/Shanghai";

/// How the words start that mark a file or its path. `PORTABLE_TYPES` has times among its columns,
/// and the `interop` tests read other writers' tables.
const TIME_WORDS: [&str; 6] = ["date", "timestamp", "timezone", "zone", "portable", "interop"];

/// The filters that select the time-related modules of the `it` test binaries.
pub(crate) fn rust_filters() -> Result<Vec<String>> {
    let mut binaries = vec![root().join("tests/it")];
    for krate in fs::read_dir(root().join("crates"))? {
        binaries.push(krate?.path().join("tests/it"));
    }
    let mut filters = Vec::new();
    for binary in binaries.iter().filter(|folder| folder.exists()) {
        for file in time_related(binary, "#[test]")? {
            filters.push(filter_for(&file));
        }
    }
    ensure!(!filters.is_empty(), "no Rust test is about times");
    Ok(filters)
}

/// The time-related test files in these `folders` of `tests/python`.
pub(crate) fn python_files(folders: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in folders.iter().map(|name| root().join("tests/python").join(name)) {
        files.extend(time_related(&folder, "def test_")?.iter().map(|file| folder.join(file)));
    }
    ensure!(!files.is_empty(), "no Python test is about times");
    Ok(files)
}

/// The time-related source files that hold `test_mark`, by their paths below `folder`.
fn time_related(folder: &Path, test_mark: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            for entry in fs::read_dir(path)? {
                pending.push(entry?.path());
            }
        } else if path.extension().is_some_and(|ending| ending == "rs" || ending == "py") {
            let text = fs::read_to_string(&path)?;
            let file = path.strip_prefix(folder)?;
            let is_related = mentions_time(&text) || mentions_time(&file.to_string_lossy());
            if is_related && text.contains(test_mark) {
                files.push(file.to_owned());
            }
        }
    }
    files.sort();
    Ok(files)
}

fn mentions_time(text: &str) -> bool {
    let text = text.to_lowercase();
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    words.any(|word| TIME_WORDS.iter().any(|start| word.starts_with(start)))
}

/// How the names of the tests in `file` start.
fn filter_for(file: &Path) -> String {
    let path = file.with_extension("");
    let modules = path.iter().filter(|part| *part != "mod" && *part != "main");
    modules.map(|module| format!("{}::", module.display())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_file_is_chosen_by_its_words_or_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("interop/tables/mod.rs", "#[test] read(table)"),
            ("writing/instants.rs", "#[test] table(\"at TIMESTAMP_LTZ(3)\")"),
            ("writing/labels.rs", "#[test] table.update(validated)"),
            ("writing/support.rs", "fn days() -> Date32Array"),
        ];
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let chosen = time_related(folder.path(), "#[test]").unwrap();
        let filters = Vec::from_iter(chosen.iter().map(|file| filter_for(file)));
        assert_eq!(filters, ["interop::tables::", "writing::instants::"]);
    }
}
