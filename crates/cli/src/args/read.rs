//! The arguments of the verbs that change nothing.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::values::row_id;
use super::{Captured, Named};

#[derive(Args)]
pub(crate) struct Scan {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The columns to show; _ROW_ID is one
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) columns: Vec<String>,
    /// A SQL condition, such as "score > 0.5 AND label = 'cat'"
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) condition: Option<String>,
    /// Show the rows with these ids, in this order
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = row_id, conflicts_with = "condition")]
    pub(crate) row_ids: Vec<i64>,
    /// Stop after this many rows
    #[arg(long, value_name = "ROWS")]
    pub(crate) limit: Option<u64>,
    /// Read the table as it was at this snapshot
    #[arg(long, value_name = "ID")]
    pub(crate) snapshot: Option<i64>,
    /// Read the table as it was at this tag
    #[arg(long, value_name = "NAME", conflicts_with = "snapshot")]
    pub(crate) tag: Option<String>,
    /// Read the table as it was at this moment, such as "2026-03-01 12:00"
    #[arg(long, value_name = "TIME", conflicts_with_all = ["snapshot", "tag", "from_splits"])]
    pub(crate) as_of: Option<String>,
    /// Show just the rows that commits after this snapshot added; with a primary key, their changelog
    #[arg(long, value_name = "ID", conflicts_with_all = ["row_ids", "limit"])]
    pub(crate) after: Option<i64>,
    /// Show a primary-key table as the start of its changelog, which --after goes on from
    #[arg(long, conflicts_with_all = ["row_ids", "from_splits"])]
    pub(crate) changelog: bool,
    /// Go on from the position saved under this name, and save the new one
    #[arg(long, value_name = "NAME", conflicts_with_all = ["after", "row_ids", "limit", "plan"])]
    pub(crate) consumer: Option<String>,
    #[command(flatten)]
    pub(crate) captured: Captured,
    /// Show no rows, but plan the scan as at least so many splits, one to a line
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["row_ids", "consumer", "output", "format"])]
    pub(crate) splits: Option<usize>,
    /// Show the rows of the splits in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["columns", "condition", "row_ids", "limit", "snapshot", "tag", "after", "consumer", "plan", "splits", "wide_timestamps"])]
    pub(crate) from_splits: Option<PathBuf>,
    /// Show a system table instead: snapshots, tags, branches, consumers, schemas, options, files, partitions, buckets or manifests
    #[arg(long, value_name = "NAME", conflicts_with_all = ["row_ids", "after", "changelog", "consumer", "plan", "splits", "from_splits"])]
    pub(crate) system: Option<String>,
    #[command(flatten)]
    pub(crate) export: Export,
    /// Show nanosecond timestamps as seconds since 1970, for years outside 1677 to 2262
    #[arg(long)]
    pub(crate) wide_timestamps: bool,
}

#[derive(Args)]
pub(crate) struct Count {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Count only the rows that match this SQL condition
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) condition: Option<String>,
    /// Count the rows that the table had at this snapshot
    #[arg(long, value_name = "ID")]
    pub(crate) snapshot: Option<i64>,
    /// Count the rows that the table had at this tag
    #[arg(long, value_name = "NAME", conflicts_with = "snapshot")]
    pub(crate) tag: Option<String>,
}

#[derive(Args)]
pub(crate) struct Info {
    #[command(flatten)]
    pub(crate) named: Named,
    /// List its partitions instead, each with its rows, files and bytes
    #[arg(long)]
    pub(crate) partitions: bool,
    /// List its data files instead
    #[arg(long, conflicts_with = "partitions")]
    pub(crate) files: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    Tsv,
    #[value(alias = "ndjson")]
    Jsonl,
    Parquet,
    #[value(alias = "feather")]
    Arrow,
}

#[derive(Args)]
pub(crate) struct History {
    #[command(flatten)]
    pub(crate) named: Named,
    /// List at most this many
    #[arg(long, value_name = "SNAPSHOTS")]
    pub(crate) limit: Option<usize>,
}

#[derive(Args)]
pub(crate) struct Export {
    /// How to write the rows [default: by the extension of --output, else table]
    #[arg(long)]
    pub(crate) format: Option<Format>,
    /// Write to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// In CSV, put ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub(crate) escape_formulas: bool,
}
