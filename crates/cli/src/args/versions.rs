//! The arguments of the verbs that review, undo and publish changes.

use std::time::Duration;

use clap::Args;
use rowsmith::{SnapshotId, Version};

use super::{Export, Named};

#[derive(Args)]
pub(crate) struct Diff {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The snapshot or tag before; 0 is the empty table
    #[arg(value_parser = version)]
    pub(crate) start: Version,
    /// The snapshot or tag after [default: the latest]
    #[arg(value_parser = version)]
    pub(crate) end: Option<Version>,
    /// Compare and show just these columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) columns: Vec<String>,
    /// Only the rows that match this SQL condition before or after
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) condition: Option<String>,
    #[command(flatten)]
    pub(crate) matching: Matching,
    /// Count the rows, and the changed cells of each column
    #[arg(long, conflicts_with_all = ["format", "output"])]
    pub(crate) stat: bool,
    #[command(flatten)]
    pub(crate) export: Export,
}

#[derive(Args)]
pub(crate) struct Matching {
    /// Match rows by this key where they have no id, or have got another
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) on: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Revert {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The snapshot whose change to take back
    pub(crate) snapshot: i64,
    #[command(flatten)]
    pub(crate) matching: Matching,
}

#[derive(Args)]
pub(crate) struct Branch {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The branch to create; none to list them
    pub(crate) name: Option<String>,
    /// Start from this snapshot or tag instead of the latest
    #[arg(long, value_name = "VERSION", value_parser = version, requires = "name")]
    pub(crate) from: Option<Version>,
    /// Delete the branch instead, and the files that only it keeps
    #[arg(long, requires = "name", conflicts_with = "from")]
    pub(crate) delete: bool,
    /// Give the branch this name instead
    #[arg(long, value_name = "NAME", requires = "name", conflicts_with_all = ["from", "delete"])]
    pub(crate) rename: Option<String>,
}

#[derive(Args)]
pub(crate) struct Publish {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The branch whose changes main gets
    pub(crate) name: String,
    #[command(flatten)]
    pub(crate) matching: Matching,
}

#[derive(Args)]
pub(crate) struct Purge {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Of the files that nothing names, only those written this long ago; it must exceed the longest running write
    #[arg(long, value_name = "TIME", value_parser = rowsmith::duration, default_value = "1 d")]
    pub(crate) older_than: Duration,
}

/// A number is a snapshot, and `tag:` marks a tag that looks like one.
fn version(text: &str) -> Result<Version, std::convert::Infallible> {
    Ok(match (text.strip_prefix("tag:"), text.parse()) {
        (Some(tag), _) => tag.into(),
        (None, Ok(id)) => SnapshotId(id).into(),
        (None, Err(_)) => text.into(),
    })
}
