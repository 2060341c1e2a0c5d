//! Which tests run again in a zone far from UTC, since stored bytes must not depend on the zone.
//!
//! They are chosen by their words, so a new test needs no entry anywhere.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::process::root;

pub(crate) const FIRST_ZONE: &str = "UTC";
pub(crate) const SECOND_ZONE: &str = "Asia/Shanghai";

/// How the words start that mark a test. `PORTABLE_TYPES` has times among its columns.
const TIME_WORDS: [&str; 6] = ["date", "timestamp", "timezone", "zone", "portable", "moment"];
/// All tests of this file read tables of Java's, which have times among their columns.
const JAVA_TABLES: &str = "interop/java.rs";

/// The names of the time-related tests of the `it` test binaries.
pub(crate) fn rust_filters() -> Result<Vec<String>> {
    let mut binaries = vec![root().join("tests/it")];
    for krate in fs::read_dir(root().join("crates"))? {
        binaries.push(krate?.path().join("tests/it"));
    }
    let mut filters = Vec::new();
    for binary in binaries.iter().filter(|folder| folder.exists()) {
        for (file, test) in time_related(binary, "#[test]")? {
            filters.push(format!("{}{test}", module_of(&file)));
        }
    }
    ensure!(!filters.is_empty(), "no Rust test is about times");
    Ok(filters)
}

/// The time-related tests in these `folders` of `tests/python`, as pytest names them.
pub(crate) fn python_tests(folders: &[&str]) -> Result<Vec<PathBuf>> {
    let mut tests = Vec::new();
    for folder in folders.iter().map(|name| root().join("tests/python").join(name)) {
        for (file, test) in time_related(&folder, "def test_")? {
            tests.push(format!("{}::{test}", folder.join(file).display()).into());
        }
    }
    ensure!(!tests.is_empty(), "no Python test is about times");
    Ok(tests)
}

/// The time-related items that hold `test_mark`, each after its file's path below `folder`.
fn time_related(folder: &Path, test_mark: &str) -> Result<Vec<(PathBuf, String)>> {
    let mut tests = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            for entry in fs::read_dir(path)? {
                pending.push(entry?.path());
            }
        } else if path.extension().is_some_and(|ending| ending == "rs" || ending == "py") {
            let text = fs::read_to_string(&path)?;
            let file = path.strip_prefix(folder)?;
            let mut items = items_in(&text);
            if file != Path::new(JAVA_TABLES) {
                items = about_times(items);
            }
            items.retain(|item| item.text.contains(test_mark));
            tests.extend(items.into_iter().map(|item| (file.to_owned(), item.name)));
        }
    }
    tests.sort();
    Ok(tests)
}

/// A function or a constant at the top level of a source file.
struct Item {
    name: String,
    /// With its attributes and comments.
    text: String,
}

fn items_in(source: &str) -> Vec<Item> {
    let mut items = Vec::<Item>::new();
    let mut preamble = String::new();
    for line in source.split_inclusive('\n') {
        if let Some(name) = defined_by(line) {
            items.push(Item { name: name.to_owned(), text: std::mem::take(&mut preamble) + line });
        } else if line.starts_with(['#', '@', '/']) || !preamble.is_empty() {
            preamble.push_str(line);
        } else if let Some(item) = items.last_mut() {
            item.text.push_str(line);
        }
    }
    items
}

/// The name that an unindented `line` defines.
fn defined_by(line: &str) -> Option<&str> {
    const KEYWORDS: [&str; 6] = ["fn", "const", "struct", "impl", "def", "class"];
    if !line.starts_with(char::is_alphabetic) {
        return None;
    }
    let words = Vec::from_iter(words_of(line));
    match words.iter().position(|word| KEYWORDS.contains(word)) {
        Some(keyword) => words.get(keyword + 1).copied(),
        None => words.first().copied(),
    }
}

/// Those of `items` that mention times, or use another that does.
fn about_times(items: Vec<Item>) -> Vec<Item> {
    let (mut chosen, mut others): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| mentions_time(&item.text));
    chosen.retain(|item| !["use", "import", "from", "mod"].contains(&item.name.as_str()));
    loop {
        let names = HashSet::<_>::from_iter(chosen.iter().map(|item| item.name.clone()));
        let uses_one = |item: &mut Item| words_of(&item.text).any(|word| names.contains(word));
        let count = chosen.len();
        chosen.extend(others.extract_if(.., uses_one));
        if chosen.len() == count {
            return chosen;
        }
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn mentions_time(text: &str) -> bool {
    let text = text.to_lowercase();
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    words.any(|word| TIME_WORDS.iter().any(|start| word.starts_with(start)))
}

/// How the names of the tests in `file` start.
fn module_of(file: &Path) -> String {
    let path = file.with_extension("");
    let modules = path.iter().filter(|part| *part != "mod" && *part != "main");
    modules.map(|module| format!("{}::", module.display())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_chosen_by_its_words_or_by_those_of_what_it_uses() {
        let source = "use arrow::Date32Array;\n\
            const SPEC: &str = \"at TIMESTAMP_LTZ(3)\";\n\
            fn filled() {\n    table(SPEC)\n}\n\n\
            #[test]\nfn instants() {\n    filled()\n}\n\n\
            #[test]\nfn labels() {\n    table.update(validated)\n}\n\n\
            #[test]\nfn dates_are_kept() {}\n";
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [("writing/mod.rs", source), (JAVA_TABLES, "#[test]\nfn all() {}")] {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let chosen = time_related(folder.path(), "#[test]").unwrap();
        let names = Vec::from_iter(chosen.iter().map(|(file, test)| module_of(file) + test));
        assert_eq!(names, ["interop::java::all", "writing::dates_are_kept", "writing::instants"]);
    }
}
