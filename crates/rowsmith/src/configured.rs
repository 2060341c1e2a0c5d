//! The catalog and its options, from the environment and a file.

use std::path::PathBuf;
use std::{env, fs, io};

use crate::{Error, Options, Result, is_catalog_option};

/// The options that say which catalog it is.
const CATALOG_KEYS: [&str; 3] = ["metastore", "uri", "warehouse"];

/// The options `given`, over those that the user has configured, for
/// [`Rowsmith::with_catalog_options`](crate::Rowsmith::with_catalog_options). The command and the
/// Python package start from these.
///
/// They come from the file that `ROWSMITH_CONFIG` names, or else from `rowsmith/config` in
/// `XDG_CONFIG_HOME` or `~/.config`; then from `ROWSMITH_OPTIONS`. Both have one `key = value` on a
/// line. `ROWSMITH_CATALOG` is a warehouse, or the URL of a REST catalog.
///
/// Options that are configured beside a catalog never reach another one, and a `table` that is a
/// path gets no catalog.
pub fn configured_options(table: Option<&str>, given: Options) -> Result<Options> {
    let mut from_environment = parse(&variable("ROWSMITH_OPTIONS")?, "ROWSMITH_OPTIONS")?;
    match variable("ROWSMITH_CATALOG")? {
        uri if uri.starts_with("http://") || uri.starts_with("https://") => {
            from_environment.extend([("metastore".into(), "rest".into()), ("uri".into(), uri)]);
        }
        warehouse if !warehouse.is_empty() => {
            from_environment.insert("warehouse".into(), warehouse);
        }
        _ => {}
    }
    let mut configured = overlaid(from_file()?, from_environment);
    if catalog_in(&given).is_none() && table.is_some_and(|name| !is_catalog_name(name)) {
        configured.retain(|key, _| !CATALOG_KEYS.contains(&key.as_str()));
    }
    Ok(overlaid(configured, given))
}

/// Whether `name` has the form `database.table`.
pub(crate) fn is_catalog_name(name: &str) -> bool {
    !name.contains('/') && name.split_once('.').is_some_and(|(a, b)| !a.is_empty() && !b.is_empty())
}

/// `upper` over `lower`, or alone if they name different catalogs: a token is for one server.
fn overlaid(mut lower: Options, upper: Options) -> Options {
    if catalog_in(&lower).zip(catalog_in(&upper)).is_some_and(|(a, b)| a != b) {
        return upper;
    }
    lower.extend(upper);
    lower
}

fn catalog_in(options: &Options) -> Option<&String> {
    options.get("uri").or(options.get("warehouse"))
}

/// Its value, which is empty if it is not set.
fn variable(name: &str) -> Result<String> {
    let value = env::var_os(name).unwrap_or_default().into_string();
    value.map_err(|_| Error::invalid(format!("{name} is not UTF-8")))
}

fn from_file() -> Result<Options> {
    let path_in = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let named = path_in("ROWSMITH_CONFIG");
    let folder = path_in("XDG_CONFIG_HOME").or_else(|| Some(path_in("HOME")?.join(".config")));
    let Some(path) = named.clone().or_else(|| Some(folder?.join("rowsmith/config"))) else {
        return Ok(Options::new());
    };
    // A service's user may have a home that it cannot enter.
    if named.is_none() && !path.exists() {
        return Ok(Options::new());
    }
    let unreadable = |error: io::Error| Error::invalid_from(error).within(path.display());
    parse(&fs::read_to_string(&path).map_err(unreadable)?, &path.display().to_string())
}

/// An error names the line but does not quote it, since it may hold a secret.
fn parse(text: &str, place: &str) -> Result<Options> {
    let mut options = Options::new();
    for (line, number) in text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let refusal = |why: &str| Error::invalid(format!("{place}, line {number}: {why}"));
        let (key, value) = line.split_once('=').ok_or_else(|| refusal("expected `key = value`"))?;
        let value = value.trim();
        if !is_catalog_option(key.trim()) {
            return Err(refusal(
                "only the options of a catalog or store, and `rowsmith.*`, go here",
            ));
        }
        if value.starts_with(['"', '\'']) {
            return Err(refusal("a value takes no quotes"));
        }
        options.insert(key.trim().to_owned(), value.to_owned());
    }
    Ok(options)
}
