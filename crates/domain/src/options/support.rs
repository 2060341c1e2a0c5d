//! What Rowsmith does about an option, and the refusals that follow from [`TABLE`].

use std::sync::LazyLock;

use super::indexes::DROP_STALE;
use super::{Options, TABLE};
use crate::location::check_name;
use crate::{Error, Result};

const OWN_NAMES: [&str; 9] = [
    DROP_STALE,
    "rowsmith.executor",
    "rowsmith.fsync",
    "rowsmith.memory-limit",
    crate::snapshot::MESSAGE,
    "rowsmith.retry-timeout",
    "rowsmith.server-copy",
    "rowsmith.unconditional-put",
    "rowsmith.update-strategy",
];

/// Something that a user does with a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Scans and searches.
    Reading,
    /// Reading the changelog of a commit that overwrote rows.
    FollowingOverwrites,
    /// Any change that writes data files.
    Writing,
    /// Any new snapshot, even one that only restores or removes files.
    Committing,
    /// Compacting its files.
    Compaction,
    /// Expiry, cleaning, tags and schema changes.
    Upkeep,
    /// Removing the files that no manifest names.
    Cleaning,
    /// Creating a tag.
    Tagging,
}

/// What Rowsmith does about an option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Support {
    /// It follows it.
    Implemented,
    /// It stores it for other engines. No row that anyone reads depends on Rowsmith following it.
    Harmless,
    /// It refuses some uses of a table that has it.
    Refused {
        /// Those uses.
        uses: &'static [Use],
        /// The values, in lower case, that refuse nothing. Nor does a blank one.
        except: &'static [&'static str],
    },
}

/// Some options that are treated alike.
#[derive(Debug)]
pub struct Entry {
    /// What they are about, or for harmless ones why they are so.
    pub topic: &'static str,
    /// How they are treated.
    pub support: Support,
    /// Their keys, with spaces between them. A `*` stands for any text.
    pub keys: &'static str,
}

impl Entry {
    /// The entry that names `key`, or else the first with a pattern that fits it.
    pub fn of(key: &str) -> Option<&'static Self> {
        static KEYS: LazyLock<Vec<(&str, &Entry)>> = LazyLock::new(|| {
            TABLE.iter().flat_map(|entry| entry.keys().map(move |key| (key, entry))).collect()
        });
        let named = KEYS.iter().find(|(name, _)| *name == key);
        named.or_else(|| KEYS.iter().find(|(name, _)| matches(name, key))).map(|(_, entry)| *entry)
    }

    /// Its keys and patterns.
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.keys.split_whitespace()
    }
}

/// Refuses the `intended` use of a table with `options`, naming the option that stands in its way.
pub(crate) fn check_use(options: &Options, intended: Use) -> Result<()> {
    for (key, value) in options {
        let Some(Entry { support: Support::Refused { uses, except }, topic, .. }) = Entry::of(key)
        else {
            continue;
        };
        let lower = value.trim().to_lowercase();
        if uses.contains(&intended) && !lower.is_empty() && !except.contains(&lower.as_str()) {
            let scope = match intended {
                Use::Reading => "reading",
                Use::FollowingOverwrites => "following overwrites",
                Use::Writing => "writing",
                Use::Committing => "committing",
                Use::Compaction => "compaction",
                Use::Upkeep => "upkeep",
                Use::Cleaning => "cleaning",
                Use::Tagging => "tagging",
            };
            return Err(Error::unsupported(format!(
                "option `{key}` = {value} is not supported for {scope} ({topic})"
            )));
        }
    }
    Ok(())
}

/// Whether `key` with `value` stands in the way of the `intended` use.
pub(crate) fn refuses(key: &str, value: &str, intended: Use) -> bool {
    check_use(&Options::from([(key.to_owned(), value.to_owned())]), intended).is_err()
}

pub(super) fn check_own_names(options: &Options) -> Result<()> {
    let unknown =
        |key: &&String| key.starts_with("rowsmith.") && !OWN_NAMES.contains(&key.as_str());
    match options.keys().find(unknown) {
        Some(key) => Err(Error::invalid(format!(
            "there is no option `{key}`; there are: {}",
            OWN_NAMES.join(", ")
        ))),
        None => Ok(()),
    }
}

/// Refuses options that would give new files names which mislead a reader or leave the table.
pub(crate) fn check_file_names(options: &Options) -> Result<()> {
    for (key, prefix) in
        ["data-file.prefix", "changelog-file.prefix"].map(|key| (key, options.get(key)))
    {
        let Some(prefix) = prefix else { continue };
        // Readers take a file whose name holds `.vector.` for a vector file.
        if prefix.contains(".vector.") {
            return Err(Error::invalid(format!("option `{key}` must not hold `.vector.`")));
        }
        check_name(&format!("`{key}`"), &format!("{prefix}x"))?;
    }
    let directory = options.get("data-file.path-directory").map_or("", |d| d.trim_matches('/'));
    directory.split_terminator('/').try_for_each(|part| check_name("data directory", part))
}

/// Whether `key` fits `pattern`, in which one `*` stands for any text.
pub(super) fn matches(pattern: &str, key: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => key.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == key,
    }
}
