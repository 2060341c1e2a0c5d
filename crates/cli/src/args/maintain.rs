//! The arguments of the verbs that keep a table in shape.

use std::time::Duration;

use clap::Args;

use super::Named;

#[derive(Args)]
pub(crate) struct Compact {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Only the partitions that match this SQL condition
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) condition: Option<String>,
    /// Join runs of at least this many files [default: the table's, or 5]
    #[arg(long, value_name = "FILES")]
    pub(crate) min_files: Option<usize>,
    /// Leave deleted rows out, and join files whose row ids are apart; their rows get new ids
    #[arg(long)]
    pub(crate) materialize_deletions: bool,
}

#[derive(Args)]
pub(crate) struct Rescale {
    #[command(flatten)]
    pub(crate) named: Named,
    /// How many buckets each partition gets [default: the table's option `bucket`]
    #[arg(long, value_name = "COUNT")]
    pub(crate) buckets: Option<u32>,
    /// Only the partitions that match this SQL condition; the table's option then stays as it is
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) condition: Option<String>,
}

#[derive(Args)]
pub(crate) struct Expire {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Remove the snapshots that were replaced this long ago, such as "7 d" [default: the table's, or 1 h]
    #[arg(long, value_name = "TIME", value_parser = rowsmith::duration)]
    pub(crate) older_than: Option<Duration>,
    /// Keep so many, however old [default: the table's, or 10]
    #[arg(long, value_name = "SNAPSHOTS")]
    pub(crate) keep_at_least: Option<u64>,
    /// Keep only so many, however young the others are
    #[arg(long, value_name = "SNAPSHOTS")]
    pub(crate) keep_at_most: Option<u64>,
}

#[derive(Args)]
pub(crate) struct Clean {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Only files written this long ago; it must exceed the longest running write
    #[arg(long, value_name = "TIME", value_parser = rowsmith::duration, default_value = "1 d")]
    pub(crate) older_than: Duration,
}

#[derive(Args)]
pub(crate) struct Tag {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The tag to create; none to list them
    pub(crate) name: Option<String>,
    /// Tag this snapshot instead of the latest
    #[arg(long, value_name = "ID", requires = "name")]
    pub(crate) snapshot: Option<i64>,
    /// Delete the tag instead, and the files that only it keeps
    #[arg(long, requires = "name", conflicts_with = "snapshot")]
    pub(crate) delete: bool,
    /// Give the tag this name instead
    #[arg(long, value_name = "NAME", requires = "name", conflicts_with_all = ["snapshot", "delete"])]
    pub(crate) rename: Option<String>,
}

#[derive(Args)]
pub(crate) struct Consumer {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Forget this consumer's position
    #[arg(long, value_name = "NAME")]
    pub(crate) delete: Option<String>,
}

#[derive(Args)]
pub(crate) struct Restore {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The snapshot whose rows to bring back
    #[arg(long, value_name = "ID", required_unless_present = "tag")]
    pub(crate) snapshot: Option<i64>,
    /// The tag whose rows to bring back
    #[arg(long, value_name = "NAME", conflicts_with = "snapshot")]
    pub(crate) tag: Option<String>,
}
