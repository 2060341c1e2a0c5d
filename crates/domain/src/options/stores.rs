//! Which options are for which object store, and how vended ones replace the caller's.

use super::Options;

/// The words in the bare name of an option that says who the caller is.
const IDENTITY_WORDS: [&str; 12] = [
    "accesskey",
    "accountkey",
    "assumedrole",
    "authtype",
    "credential",
    "oauth",
    "rolearn",
    "sas",
    "secret",
    "serviceaccount",
    "skipsignature",
    "token",
];

/// A kind of object store.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Store {
    /// Amazon S3, and the stores that speak its protocol.
    S3,
    /// Alibaba's OSS.
    Oss,
    /// Google Cloud Storage.
    Gcs,
    /// Azure's blob storage.
    Azure,
}

impl Store {
    /// How the keys of its options start. Under a later prefix, an option replaces an earlier one.
    pub fn prefixes(self) -> &'static [&'static str] {
        match self {
            Self::S3 => &["hadoop.fs.s3a.", "fs.s3a.", "s3a.", "fs.s3.", "s3."],
            Self::Oss => &["hadoop.fs.oss.", "fs.oss."],
            Self::Gcs => &["hadoop.fs.gs.", "fs.gs.", "gs."],
            Self::Azure => &["hadoop.fs.azure.", "fs.wasb.", "fs.azure.", "azure."],
        }
    }

    /// The bare name of `key`, if that is one of its options.
    fn name_of(self, key: &str) -> Option<String> {
        self.prefixes().iter().find_map(|prefix| key.strip_prefix(prefix)).map(bare_name)
    }
}

/// `name` without what its spellings differ in: dots, dashes, underscores and case.
pub fn bare_name(name: &str) -> String {
    name.replace(['.', '-', '_'], "").to_lowercase()
}

/// The caller's `options` with the `vended` ones in their place, however either is spelled. Vended
/// credentials for a store replace all of the caller's for it, since a mix is nobody's.
pub fn with_vended(mut options: Options, vended: Options) -> Options {
    let is_identity = |name: &str| IDENTITY_WORDS.iter().any(|word| name.contains(word));
    for store in [Store::S3, Store::Oss, Store::Gcs, Store::Azure] {
        let names = Vec::from_iter(vended.keys().filter_map(|key| store.name_of(key)));
        let has_identity = names.iter().any(|name| is_identity(name));
        let is_replaced =
            |name: String| names.contains(&name) || (has_identity && is_identity(&name));
        options.retain(|key, _| !store.name_of(key).is_some_and(is_replaced));
    }
    options.extend(vended);
    options
}
