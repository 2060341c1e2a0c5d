//! Where data files go, if not below their table. Agrees with Java's `AbstractFileStore`.

use super::Reader;
use crate::location::Location;
use crate::{Error, Result};

const PATHS: &str = "data-file.external-paths";

pub(super) fn roots(read: &Reader<'_>) -> Vec<Location> {
    read.names(PATHS).iter().map(|path| Location::new(path.trim())).collect()
}

pub(super) fn written_roots(read: &Reader<'_>) -> Result<Vec<Location>> {
    let (mut roots, only) = (roots(read), read.text(&format!("{PATHS}.specific-fs")));
    let scheme =
        |root: &Location| root.as_str().split_once(":/").map(|(scheme, _)| scheme.to_lowercase());
    match read.text(&format!("{PATHS}.strategy")).as_deref() {
        _ if roots.is_empty() => return Ok(roots),
        Some("round-robin") => {}
        Some("specific-fs") => roots.retain(|root| scheme(root) == only),
        _ => return Ok(Vec::new()),
    }
    if roots.is_empty() || roots.iter().any(|root| scheme(root).is_none()) {
        return Err(Error::invalid(format!(
            "option `{PATHS}` needs URLs, such as file:/data, of which its strategy takes at least one"
        )));
    }
    Ok(roots)
}
