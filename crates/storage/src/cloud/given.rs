//! The options for one store. Each is taken by the code that honours it, and one that is left over
//! is refused if it may bear on security or on where the bytes go.

use std::collections::BTreeMap;
use std::str::FromStr;

use rowsmith_domain::options::{Options, Store, bare_name};
use rowsmith_domain::{Error, Result};

/// The words by which an option's name shows that it is more than tuning.
const WEIGHTY_WORDS: [&str; 30] = [
    "accesspoint",
    "acl",
    "auth",
    "credential",
    "credentials",
    "cse",
    "delegation",
    "domain",
    "encryption",
    "endpoint",
    "grants",
    "header",
    "headers",
    "key",
    "keyprovider",
    "kms",
    "oauth",
    "oauth2",
    "password",
    "proxy",
    "role",
    "sas",
    "secret",
    "signer",
    "signers",
    "signing",
    "sse",
    "ssl",
    "token",
    "url",
];
/// Options with such a word that change nothing of that kind, by their bare names.
const HARMLESS: [&str; 3] = ["sslchannelmode", "signerversion", "tokenexpiration"];
/// How the bare names end of the options whose values go into a header.
const IN_HEADERS: [&str; 5] = ["accesskey", "accesskeyid", "contenttype", "token", "useragent"];
/// How the bare names end of the options whose values go into a URL.
const IN_URLS: [&str; 5] = ["endpoint", "host", "port", "region", "url"];

/// One option.
pub(super) struct Setting {
    /// Its key, as the user wrote it.
    pub(super) key: String,
    /// Its key without the store's prefix, and without any bucket or account.
    name: String,
    pub(super) value: String,
}

impl Setting {
    /// Refuses a value that could not stand in a request.
    pub(super) fn new(key: &str, name: &str, value: &str) -> Result<Self> {
        let value = value.trim().to_owned();
        let bare = bare_name(name);
        let is_among = |ends: &[&str]| ends.iter().any(|end| bare.ends_with(end));
        if (is_among(&IN_HEADERS) && value.contains(char::is_control))
            || (is_among(&IN_URLS) && !value.chars().all(|c| c.is_ascii_graphic()))
        {
            return Err(Error::invalid(format!("`{key}` has a character that it cannot have")));
        }
        Ok(Self { key: key.to_owned(), name: name.to_owned(), value })
    }

    pub(super) fn is_on(&self) -> Result<bool> {
        let not_a_switch = |_| Error::invalid(format!("`{}` must be true or false", self.key));
        self.value.to_lowercase().parse().map_err(not_a_switch)
    }

    /// The error for a value that we cannot honour.
    pub(super) fn unsupported(&self) -> Error {
        Error::unsupported(format!("`{}` = `{}` is not supported", self.key, self.value))
    }

    /// The setting of `object_store` that has its name, if there is one.
    pub(super) fn native<Key: FromStr>(&self) -> Option<Key> {
        self.name.replace(['.', '-'], "_").to_lowercase().parse().ok()
    }

    fn is_weighty(&self) -> bool {
        let name = self.name.to_lowercase();
        name.split(['.', '-', '_']).any(|word| WEIGHTY_WORDS.contains(&word))
            && !HARMLESS.contains(&bare_name(&name).as_str())
            && !self.value.eq_ignore_ascii_case("false")
    }
}

/// Whom an option is meant for.
pub(super) enum Reach {
    /// Every bucket or account, under this name.
    All(String),
    /// Ours in particular, under this name.
    Ours(String),
    Others,
}

/// Options by their bare names.
#[derive(Default)]
pub(super) struct Given(BTreeMap<String, Setting>);

impl Given {
    /// The `options` for `store`. One for our bucket or account replaces one for all.
    pub(super) fn of(
        options: &Options,
        store: Store,
        reach: impl Fn(&str) -> Reach,
    ) -> Result<Self> {
        let mut general = Self::default();
        let mut ours = Self::default();
        for prefix in store.prefixes() {
            for (key, value) in options {
                match key.strip_prefix(prefix).map(&reach) {
                    Some(Reach::All(name)) => general.insert(key, &name, value)?,
                    Some(Reach::Ours(name)) => ours.insert(key, &name, value)?,
                    Some(Reach::Others) | None => {}
                }
            }
        }
        // A session token goes only with the keys that it came with.
        if ours.0.keys().any(|name| name.starts_with("accesskey")) {
            general.0.retain(|name, _| !name.ends_with("token"));
        }
        general.0.append(&mut ours.0);
        Ok(general)
    }

    /// The same for a store with Hadoop's options of the form `bucket.<name>.<option>`.
    pub(super) fn of_bucket(options: &Options, store: Store, bucket: &str) -> Result<Self> {
        let ours = format!("bucket.{bucket}.");
        Self::of(options, store, |name| match name.strip_prefix(&ours) {
            Some(name) => Reach::Ours(name.to_owned()),
            None if name.starts_with("bucket.") => Reach::Others,
            None => Reach::All(name.to_owned()),
        })
    }

    /// The environment variables that start with `prefix`, by the rest of their names.
    pub(super) fn of_environment(prefix: &str) -> Result<Self> {
        let mut given = Self::default();
        for (key, value) in super::variables(prefix) {
            given.insert(&key, &key[prefix.len()..], &value)?;
        }
        Ok(given)
    }

    pub(super) fn insert(&mut self, key: &str, name: &str, value: &str) -> Result<()> {
        let setting = Setting::new(key, name, value)?;
        // Hadoop spells "not set" as a blank, and `object_store` takes `aws_` before any name.
        if !setting.value.is_empty() {
            self.0.insert(bare_name(name.strip_prefix("aws_").unwrap_or(name)), setting);
        }
        Ok(())
    }

    /// Takes the option that goes by any of these `names`. Of several, the first counts.
    pub(super) fn take(&mut self, names: &[&str]) -> Option<Setting> {
        let taken = Vec::from_iter(names.iter().filter_map(|name| self.0.remove(&bare_name(name))));
        taken.into_iter().next()
    }

    pub(super) fn take_value(&mut self, names: &[&str]) -> Option<String> {
        self.take(names).map(|setting| setting.value)
    }

    pub(super) fn take_switch(&mut self, names: &[&str]) -> Result<Option<bool>> {
        self.take(names).map(|setting| setting.is_on()).transpose()
    }

    /// Takes the option `name`, which we follow only where `is_usual` holds of its value.
    pub(super) fn take_usual(&mut self, name: &str, is_usual: impl Fn(&str) -> bool) -> Result<()> {
        match self.take(&[name]) {
            Some(setting) if !is_usual(&setting.value) => Err(setting.unsupported()),
            _ => Ok(()),
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(&bare_name(name))
    }

    /// What is left: the settings that `object_store` has under the same names.
    pub(super) fn into_native<Key: FromStr>(self) -> Result<Vec<(Key, String)>> {
        let mut native = Vec::new();
        for setting in self.0.into_values() {
            match setting.native() {
                Some(key) => native.push((key, setting.value)),
                None if setting.is_weighty() => {
                    return Err(Error::unsupported(format!(
                        "the option `{}` is not supported, and may bear on encryption, credentials or where files go",
                        setting.key
                    )));
                }
                None => {}
            }
        }
        Ok(native)
    }

    /// The environment variables that are left, of those that `object_store` reads.
    pub(super) fn into_native_variables<Key: FromStr>(self) -> Vec<(Key, String)> {
        let native =
            |setting: Setting| Some((setting.key.to_lowercase().parse().ok()?, setting.value));
        self.0.into_values().filter_map(native).collect()
    }
}
