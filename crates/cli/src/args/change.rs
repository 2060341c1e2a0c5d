//! The arguments of the verbs that change rows.

use std::path::PathBuf;

use clap::{ArgGroup, Args};
use rowsmith::DataType;

use super::values::{pair, row_id, typed_column};
use super::{Captured, Named, TextOptions};

#[derive(Args)]
pub(crate) struct Write {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Parquet, ORC, Arrow, CSV, TSV, JSON or xlsx files, folders or URLs; - or none for standard input
    pub(crate) files: Vec<PathBuf>,
    /// Partition a new table by these columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) partition_by: Vec<String>,
    /// Give a new table this primary key
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) primary_key: Vec<String>,
    /// Give a column of a new table this type instead of the inferred one
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column)]
    pub(crate) types: Vec<(String, DataType)>,
    /// Add the files' columns that the table lacks
    #[arg(long)]
    pub(crate) add_columns: bool,
    /// Replace the partitions that the rows fall in, or all of a table without partitions
    #[arg(long)]
    pub(crate) overwrite: bool,
    /// Replace exactly the partitions with this value, even with no rows
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = pair, requires = "overwrite")]
    pub(crate) partition: Vec<(String, String)>,
    #[command(flatten)]
    pub(crate) text: TextOptions,
}

#[derive(Args)]
#[command(group = ArgGroup::new("values").args(["from", "set"]).required(true))]
pub(crate) struct Update {
    #[command(flatten)]
    pub(crate) named: Named,
    /// A file with _ROW_ID or the keys, and the columns to set; - for standard input
    #[arg(long, value_name = "FILE", num_args = 1)]
    pub(crate) from: Vec<PathBuf>,
    /// Find the file's rows by these columns instead of _ROW_ID
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', conflicts_with = "set")]
    pub(crate) on: Vec<String>,
    /// A new value in SQL, such as "price = price * 1.1"
    #[arg(long, value_name = "COLUMN = VALUE", conflicts_with = "from")]
    pub(crate) set: Vec<String>,
    /// Set only the rows that match this SQL condition
    #[arg(
        long = "where",
        value_name = "CONDITION",
        allow_hyphen_values = true,
        conflicts_with = "from"
    )]
    pub(crate) condition: Option<String>,
    #[command(flatten)]
    pub(crate) captured: Captured,
    #[command(flatten)]
    pub(crate) text: TextOptions,
}

#[derive(Args)]
#[command(group = ArgGroup::new("rows").args(["row_ids", "condition", "from"]).required(true).multiple(true))]
pub(crate) struct Delete {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The ids of the rows
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = row_id)]
    pub(crate) row_ids: Vec<i64>,
    /// A SQL condition, such as "label = 'spam'"
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true, conflicts_with_all = ["from", "row_ids"])]
    pub(crate) condition: Option<String>,
    #[command(flatten)]
    pub(crate) captured: Captured,
    /// Delete the rows that equal one of the file's in these columns [default: the primary key]
    #[arg(
        long,
        value_name = "COLUMN",
        value_delimiter = ',',
        requires = "from",
        conflicts_with = "row_ids"
    )]
    pub(crate) on: Vec<String>,
    /// A file with keys, with a _ROW_ID column, or with one id per line; - for standard input
    #[arg(long, value_name = "FILE", num_args = 1)]
    pub(crate) from: Vec<PathBuf>,
    #[command(flatten)]
    pub(crate) text: TextOptions,
}

#[derive(Args)]
pub(crate) struct Upsert {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Files with the keys and some or all other columns; - or none for standard input
    pub(crate) files: Vec<PathBuf>,
    /// The key columns [default: the primary key]
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) on: Vec<String>,
    /// Set just these columns of a row that exists
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) columns: Vec<String>,
    /// Of several rows with one key, take the one that is greatest in these columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) latest_by: Vec<String>,
    /// Delete the keys of the rows that match this SQL condition, such as "op = 'D'"
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) delete_when: Option<String>,
    /// Look for each key in all partitions, and move a row that gets another
    #[arg(long)]
    pub(crate) across_partitions: bool,
    /// Add the files' columns that the table lacks
    #[arg(long)]
    pub(crate) add_columns: bool,
    /// Give a column that only the files have this type instead of the inferred one
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column)]
    pub(crate) types: Vec<(String, DataType)>,
    #[command(flatten)]
    pub(crate) captured: Captured,
    #[command(flatten)]
    pub(crate) text: TextOptions,
}

#[derive(Args)]
pub(crate) struct Merge {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Such as "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *"
    pub(crate) statement: String,
    /// The source; - or none for standard input
    pub(crate) files: Vec<PathBuf>,
    /// Take this table as the source
    #[arg(long, value_name = "TABLE", conflicts_with = "files")]
    pub(crate) source_table: Option<String>,
    /// Add the source's columns that the table lacks
    #[arg(long)]
    pub(crate) add_columns: bool,
    /// Give a column that only the files have this type instead of the inferred one
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column, conflicts_with = "source_table")]
    pub(crate) types: Vec<(String, DataType)>,
    #[command(flatten)]
    pub(crate) captured: Captured,
    #[command(flatten)]
    pub(crate) text: TextOptions,
}

#[derive(Args)]
pub(crate) struct Backfill {
    #[command(flatten)]
    pub(crate) named: Named,
    /// A column and its value in SQL, such as "size = length(caption)"
    #[arg(long, value_name = "COLUMN = VALUE", required = true)]
    pub(crate) set: Vec<String>,
    /// Give a new column this type instead of that of its values
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column)]
    pub(crate) types: Vec<(String, DataType)>,
    /// Compute only the rows that match this SQL condition
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) condition: Option<String>,
    /// Store the progress under this name, and skip the rows finished under it
    #[arg(long, value_name = "NAME")]
    pub(crate) job: Option<String>,
    /// Commit after each run of file groups that reaches this many rows. A job loses no more to a crash
    #[arg(long, value_name = "ROWS", default_value_t = 1_000_000)]
    pub(crate) rows_per_commit: u64,
}

#[derive(Args)]
pub(crate) struct Job {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Forget this job's finished rows and saved values. No row changes
    #[arg(long, value_name = "NAME")]
    pub(crate) delete: Option<String>,
}

#[derive(Args)]
pub(crate) struct Truncate {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Remove only the partitions with this value
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = pair)]
    pub(crate) partition: Vec<(String, String)>,
}
