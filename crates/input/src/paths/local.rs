//! Folders and patterns on the local file system.

use std::fs;
use std::path::{Component, Path, PathBuf};

use rowsmith_domain::{Error, Result};

use super::{Found, MATCHING, TABLE_MARKS, WILDCARDS, is_a_table};
use crate::source::failure;

/// Adds what the user's `path` stands for.
pub(super) fn add_given(path: &Path, found: &mut Found<'_>) -> Result<()> {
    let path = path.to_str().and_then(|text| text.strip_prefix("file://")).map_or(path, Path::new);
    let text = path.to_str().unwrap_or_default();
    if path.is_dir() {
        add_folder(path, found)?;
        return found.check_one_format();
    }
    if path.exists() || !text.contains(WILDCARDS) {
        found.files.insert(path.to_owned());
        return Ok(());
    }
    let spelled_out = names_in(path);
    for matched in glob::glob_with(text, MATCHING).map_err(Error::invalid_from)? {
        let matched = matched.map_err(|error| failure(error.into()))?;
        let mut by_wildcard = names_in(&matched);
        by_wildcard.retain(|name| !spelled_out.contains(name));
        if !is_empty_file(&matched)
            && !by_wildcard.iter().any(|name| found.passes_over(name, matched.display()))
        {
            add(matched, found)?;
        }
    }
    Ok(())
}

fn add_folder(folder: &Path, found: &mut Found<'_>) -> Result<()> {
    if let Some((_, format)) = TABLE_MARKS.iter().find(|(mark, _)| folder.join(mark).exists()) {
        return Err(is_a_table(folder.display(), format));
    }
    for entry in fs::read_dir(folder).map_err(failure)? {
        let entry = entry.map_err(failure)?;
        let path = entry.path();
        if !is_empty_file(&path)
            && !found.passes_over(&entry.file_name().to_string_lossy(), path.display())
        {
            add(path, found)?;
        }
    }
    Ok(())
}

fn add(path: PathBuf, found: &mut Found<'_>) -> Result<()> {
    if path.is_dir() {
        return add_folder(&path, found);
    }
    found.files.insert(path);
    Ok(())
}

fn is_empty_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|facts| facts.is_file() && facts.len() == 0)
}

fn names_in(path: &Path) -> Vec<String> {
    let named = path.components().filter(|part| matches!(part, Component::Normal(_)));
    named.map(|part| part.as_os_str().to_string_lossy().into_owned()).collect()
}
