//! JSON that one release writes and any later one reads.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// `value` as compact JSON.
pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}

/// Reads a `what` whose key `version` is at most `newest`.
pub fn from_json<T: DeserializeOwned>(what: &str, newest: u64, json: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let unreadable = |error| Error::invalid_from(error).within(format!("not a {what}"));
    let Versioned { version } = serde_json::from_slice(json).map_err(unreadable)?;
    if version > newest {
        return Err(Error::unsupported(format!(
            "the {what} has version {version}; this release reads up to {newest}"
        )));
    }
    serde_json::from_slice(json).map_err(unreadable)
}
