//! The options that say how to reach a catalog or a store. They hold secrets, so they belong to
//! the caller alone: no table stores them, and no table's own options are taken for them.

use std::error::Error as StdError;

use super::Options;
use crate::Error;

/// Starts the name of an option that a catalog gives each new table.
const TABLE_DEFAULT: &str = "table-default.";
const PREFIXES: [&str; 12] = [
    TABLE_DEFAULT,
    "s3.",
    "s3a.",
    "fs.",
    "hadoop.fs.",
    "gs.",
    "azure.",
    "dlf.",
    "header.",
    "token.",
    "data-token.",
    "http.",
];
/// Lets blob descriptors name any file that the caller can reach.
pub const ANY_BLOB_URI: &str = "blob.allow-any-uri";
const NAMES: [&str; 6] = [ANY_BLOB_URI, "metastore", "uri", "warehouse", "prefix", "token"];

/// The one option of a connection that is no secret, and that a table may store as its default.
const RETRY_TIMEOUT: &str = "rowsmith.retry-timeout";

/// Whether `key` says how to reach a store or catalog. A write that creates its table applies such
/// an option without storing it.
pub fn is_connection_option(key: &str) -> bool {
    key == RETRY_TIMEOUT
        || NAMES.contains(&key)
        || PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Whether a catalog that is given `key` applies it to each of its tables: it is an option of the
/// connection, or one of Rowsmith's own.
#[doc(hidden)]
pub fn is_catalog_option(key: &str) -> bool {
    is_connection_option(key) || key.starts_with("rowsmith.")
}

/// Whether a schema may hold `key`.
pub(crate) fn is_storable(key: &str) -> bool {
    key == RETRY_TIMEOUT || !is_connection_option(key)
}

/// The options that a catalog with `options` gives each new table, unless its creator sets them.
pub fn table_defaults(options: &Options) -> Options {
    let default = |(key, value): (&String, &String)| {
        Some((key.strip_prefix(TABLE_DEFAULT)?.to_owned(), value.clone()))
    };
    options.iter().filter_map(default).collect()
}

/// Values that must not appear in a message.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Those among `options`.
    pub fn of(options: &Options) -> Self {
        let is_secret = |key: &str| {
            let key = key.to_lowercase();
            ["secret", "token", "key", "password", "header.", ".sas."]
                .iter()
                .any(|word| key.contains(word))
                && !key.starts_with(TABLE_DEFAULT)
                && !key.ends_with(".provider")
                && !key.ends_with(".type")
                && !key.ends_with(".enabled")
        };
        Self(
            options
                .iter()
                .filter(|(key, value)| is_secret(key) && value.trim().len() > 3)
                .map(|(_, value)| value.trim().to_owned())
                .collect(),
        )
    }

    /// `text` without them. A server may repeat what it was sent.
    pub fn hidden_in(&self, text: impl ToString) -> String {
        self.0.iter().fold(text.to_string(), |text, secret| text.replace(secret, "***"))
    }

    /// `error` with `source` behind it, unless `source` or one of its own causes shows a secret.
    pub fn with_source(
        &self,
        error: Error,
        source: impl StdError + Send + Sync + 'static,
    ) -> Error {
        let causes =
            std::iter::successors(Some(&source as &dyn StdError), |cause| (*cause).source());
        let shown = String::from_iter(causes.map(|cause| format!("{cause} {cause:?} ")));
        if self.0.iter().any(|secret| shown.contains(secret)) {
            return error;
        }
        error.with_source(source)
    }
}
