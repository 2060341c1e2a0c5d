//! Turns folders and patterns into the files that they stand for.

mod local;
mod stored;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use glob::MatchOptions;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, Result};

use crate::notes::Notes;
use crate::remote::Remote;

/// What marks a folder as a table, whose files hold deleted and replaced rows too.
const TABLE_MARKS: [(&str, &str); 3] =
    [("schema/schema-0", "Paimon"), ("_delta_log", "Delta"), (".hoodie", "Hudi")];

const WILDCARDS: [char; 3] = ['*', '?', '['];

const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// The files that one path stands for, as they are found.
struct Found<'a> {
    files: BTreeSet<PathBuf>,
    notes: &'a mut Notes,
}

pub(crate) fn expand(
    paths: &[PathBuf],
    remote: &Remote,
    notes: &mut Notes,
) -> Result<Vec<PathBuf>> {
    if paths.is_empty() {
        return Err(Error::invalid("no file is given"));
    }
    let mut files = Vec::new();
    for path in paths {
        files.extend(files_for(path, remote, notes).map_err(|error| error.within(path.display()))?);
    }
    Ok(files)
}

/// The place of `path` on an object store, if it is such a URL.
pub(crate) fn on_a_store(path: &Path) -> Option<Location> {
    path.to_str().map(Location::new).filter(|location| location.origin().is_some())
}

fn files_for(path: &Path, remote: &Remote, notes: &mut Notes) -> Result<BTreeSet<PathBuf>> {
    let mut found = Found { files: BTreeSet::new(), notes };
    match on_a_store(path) {
        Some(location) => stored::add_given(&location, remote, &mut found)?,
        None => local::add_given(path, &mut found)?,
    }
    if found.files.is_empty() {
        return Err(Error::not_found("there is no file to load"));
    }
    Ok(found.files)
}

impl Found<'_> {
    /// Whether to leave out `path` for its part `name`. Spark and Hadoop keep `_SUCCESS`,
    /// `_temporary` and `.part.crc` beside the data, and Excel `~$book.xlsx` beside an open file.
    fn passes_over(&mut self, name: &str, path: impl Display) -> bool {
        let is_set_aside = name.starts_with('_') && !name.contains('=');
        if is_set_aside {
            self.notes.add(format!("{path} is not loaded, because `{name}` starts with _"));
        }
        is_set_aside || name.starts_with('.') || name.starts_with("~$")
    }

    /// Refuses a folder in which a README or the like would be read as rows.
    fn check_one_format(&self) -> Result<()> {
        let extension = |file: &Path| file.extension().map(|text| text.to_ascii_lowercase());
        if let Some(first) = self.files.first()
            && let Some(other) = self.files.iter().find(|file| extension(file) != extension(first))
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
}

fn is_a_table(folder: impl Display, format: &str) -> Error {
    Error::invalid(format!(
        "{folder} is a {format} table, whose files may hold rows that it no longer has; export it first"
    ))
}
