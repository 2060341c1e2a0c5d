//! Turns folders and patterns into the files that they stand for.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use glob::MatchOptions;
use rowsmith_domain::{Error, Result};

use crate::notes::Notes;
use crate::source::failure;

/// What marks a folder as a table, whose files hold deleted and replaced rows too.
const TABLE_MARKS: [(&str, &str); 3] =
    [("schema/schema-0", "Paimon"), ("_delta_log", "Delta"), (".hoodie", "Hudi")];

pub(crate) fn expand(paths: &[PathBuf], notes: &mut Notes) -> Result<Vec<PathBuf>> {
    if paths.is_empty() {
        return Err(Error::invalid("no file is given"));
    }
    let mut files = Vec::new();
    for path in paths {
        files.extend(files_for(path, notes).map_err(|error| error.within(path.display()))?);
    }
    Ok(files)
}

fn files_for(path: &Path, notes: &mut Notes) -> Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    let text = path.to_str().unwrap_or_default();
    if path.is_dir() {
        add_folder(path, &mut found, notes)?;
        check_one_format(&found)?;
    } else if path.exists() || !(text.contains(['*', '?', '[']) || text.contains("://")) {
        found.insert(path.to_owned());
    } else if text.contains("://") {
        return Err(Error::unsupported("only local files can be loaded; download it first"));
    } else {
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        for matched in glob::glob_with(text, options).map_err(Error::invalid_from)? {
            add(matched.map_err(|error| failure(error.into()))?, &mut found, notes)?;
        }
    }
    if found.is_empty() {
        return Err(Error::not_found("there is no file to load"));
    }
    Ok(found)
}

fn add_folder(folder: &Path, found: &mut BTreeSet<PathBuf>, notes: &mut Notes) -> Result<()> {
    if let Some((_, format)) = TABLE_MARKS.iter().find(|(mark, _)| folder.join(mark).exists()) {
        return Err(Error::invalid(format!(
            "{} is a {format} table, whose files may hold rows that it no longer has; export it first",
            folder.display()
        )));
    }
    for entry in fs::read_dir(folder).map_err(failure)? {
        add(entry.map_err(failure)?.path(), found, notes)?;
    }
    Ok(())
}

/// Leaves out what Spark and Hadoop keep beside the data, such as `_SUCCESS` and `.part.crc`.
fn add(path: PathBuf, found: &mut BTreeSet<PathBuf>, notes: &mut Notes) -> Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_empty = path.metadata().is_ok_and(|facts| facts.is_file() && facts.len() == 0);
    if is_empty || name.starts_with('.') {
        return Ok(());
    }
    if name.starts_with('_') && !name.contains('=') {
        notes.add(format!("{} is not loaded, because its name starts with _", path.display()));
    } else if path.is_dir() {
        add_folder(&path, found, notes)?;
    } else {
        found.insert(path);
    }
    Ok(())
}

/// Refuses a folder in which a README or the like would be read as rows.
fn check_one_format(files: &BTreeSet<PathBuf>) -> Result<()> {
    let extension = |file: &Path| file.extension().map(|text| text.to_ascii_lowercase());
    if let Some(first) = files.first()
        && let Some(other) = files.iter().find(|file| extension(file) != extension(first))
    {
        return Err(Error::invalid(format!(
            "it holds files of several kinds, such as {} and {}; pick some with a pattern \
             that ends like **/*.csv",
            first.display(),
            other.display()
        )));
    }
    Ok(())
}
