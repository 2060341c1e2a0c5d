//! Folders and patterns on an object store.

use std::collections::BTreeSet;

use glob::Pattern;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, ErrorKind, Result};

use super::{Found, MATCHING, TABLE_MARKS, WILDCARDS, is_a_table};
use crate::remote::Remote;

/// Adds what the user's `location` stands for.
pub(super) fn add_given(location: &Location, remote: &Remote, found: &mut Found<'_>) -> Result<()> {
    add(location, remote, found)?;
    if !found.files.is_empty() || !location.path().contains(WILDCARDS) {
        return found.check_one_format();
    }
    let bucket = Location::new(location.origin().unwrap_or_default());
    let parts = Vec::from_iter(location.path().split('/').filter(|part| !part.is_empty()));
    add_matches(&bucket, &parts, remote, found)
}

/// Adds what matches `parts` below `folder`. Only the folders that may hold a match are listed.
fn add_matches(
    folder: &Location,
    parts: &[&str],
    remote: &Remote,
    found: &mut Found<'_>,
) -> Result<()> {
    let pattern = |text: &str| Pattern::new(text).map_err(Error::invalid_from);
    match parts {
        [] | ["**"] => add(folder, remote, found)?,
        [name, rest @ ..] if !name.contains(WILDCARDS) => {
            add_matches(&folder.join(name), rest, remote, found)?;
        }
        ["**", ..] => {
            let pattern = pattern(&parts.join("/"))?;
            let mut matches = BTreeSet::new();
            for file in remote.list_below(folder)?.iter().filter(|file| file.size > 0) {
                let below = path_below(folder, &file.location);
                let ends = below.match_indices('/').map(|(end, _)| end).chain([below.len()]);
                let mut starts = ends.map(|end| &below[..end]);
                matches.extend(
                    starts.find(|start| pattern.matches_with(start, MATCHING)).map(str::to_owned),
                );
            }
            for below in matches {
                let matched = folder.join(&below);
                let mut by_wildcard = below.split('/').filter(|name| !parts.contains(name));
                if !by_wildcard.any(|name| found.passes_over(name, &matched)) {
                    add(&matched, remote, found)?;
                }
            }
        }
        [part, rest @ ..] => {
            let pattern = pattern(part)?;
            for name in remote.list(folder)? {
                let matched = folder.join(&name);
                // The mark of a finished job is empty, and worth no note.
                if pattern.matches_with(&name, MATCHING)
                    && name != "_SUCCESS"
                    && !found.passes_over(&name, &matched)
                {
                    add_matches(&matched, rest, remote, found)?;
                }
            }
        }
    }
    Ok(())
}

/// Adds the file at `location`, or else all files below it.
fn add(location: &Location, remote: &Remote, found: &mut Found<'_>) -> Result<()> {
    if is_file(location, remote)? {
        found.files.insert(location.as_str().into());
        return Ok(());
    }
    for file in remote.list_below(location)? {
        let below = path_below(location, &file.location);
        check_no_table(location, below)?;
        if file.size > 0 && !below.split('/').any(|name| found.passes_over(name, &file.location)) {
            found.files.insert(file.location.as_str().into());
        }
    }
    Ok(())
}

/// An empty object does not count, since some stores show a folder as one.
fn is_file(location: &Location, remote: &Remote) -> Result<bool> {
    if location.path().is_empty() {
        return Ok(false);
    }
    match remote.size(location) {
        Ok(size) => Ok(size > 0),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// Refuses a `folder` that is or holds a table, if its file `below` shows that.
fn check_no_table(folder: &Location, below: &str) -> Result<()> {
    let enclosed = format!("/{below}/");
    for (mark, format) in TABLE_MARKS {
        if let Some((table, _)) = enclosed.split_once(&format!("/{mark}/")) {
            return Err(is_a_table(format!("{folder}{table}"), format));
        }
    }
    Ok(())
}

fn path_below<'a>(folder: &Location, file: &'a Location) -> &'a str {
    let path = file.as_str();
    path.strip_prefix(folder.as_str()).unwrap_or(path).trim_start_matches('/')
}
