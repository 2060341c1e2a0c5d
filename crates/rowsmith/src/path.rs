//! One spelling for each table's directory.

use std::path::{Path, PathBuf};

use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, Result};

/// A URL as it is, or a local path made absolute and free of links and dots.
pub(crate) fn resolve(text: &str) -> Result<Location> {
    let local = text.strip_prefix("file://").or(text.strip_prefix("file:"));
    if local.is_none() && text.contains("://") {
        return Ok(Location::new(text));
    }
    let unusable = |why: &dyn std::fmt::Display| {
        Error::invalid(format!("{text:?} is not a usable path: {why}"))
    };
    let absolute = std::path::absolute(local.unwrap_or(text))
        .map_err(|error| unusable(&error).with_source(error))?;
    let real = absolute
        .ancestors()
        .find_map(|existing| real_path(&absolute, existing))
        .unwrap_or(absolute);
    real.to_str().map(Location::new).ok_or_else(|| unusable(&"it is not UTF-8"))
}

/// `path`, whose ancestor `existing` is resolved if it does exist.
fn real_path(path: &Path, existing: &Path) -> Option<PathBuf> {
    Some(existing.canonicalize().ok()?.join(path.strip_prefix(existing).ok()?))
}
