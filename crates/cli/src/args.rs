//! The command line's grammar. Doc comments here are the help text.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use rowsmith::{DataType, Field, TypeKind};

/// Write and change rows in Apache Paimon tables, without a JVM.
#[derive(Parser)]
#[command(name = "rowsmith", bin_name = "rowsmith", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) verb: Verb,
    /// The warehouse in which a TABLE named db.t is found
    #[arg(long, global = true, value_name = "WAREHOUSE", help_heading = "General")]
    pub(crate) catalog: Option<String>,
    /// Work on this branch of the table
    #[arg(long, global = true, value_name = "NAME", help_heading = "General")]
    pub(crate) branch: Option<String>,
    /// Which executor reads and writes the data files
    #[arg(long, global = true, value_parser = ["auto", "native", "fallback"], help_heading = "General")]
    pub(crate) executor: Option<String>,
    /// A table option: stored by a new table, else used for this command alone
    #[arg(long = "option", global = true, value_name = "KEY=VALUE", value_parser = pair, help_heading = "General")]
    pub(crate) options: Vec<(String, String)>,
    /// Check and count a change, but store nothing
    #[arg(long, global = true, help_heading = "General")]
    pub(crate) dry_run: bool,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "General")]
    pub(crate) json: bool,
}

#[derive(Subcommand)]
pub(crate) enum Verb {
    /// Add rows from files to a table, creating it if it is missing
    Write(Write),
    /// Print or export rows
    Scan(Scan),
    /// Set columns of the rows that a condition or a file's _ROW_ID column names
    Update(Update),
    /// Delete rows by a condition or by row id
    Delete(Delete),
    /// Update the rows that have a file's keys, and insert the rest
    Upsert(Upsert),
    /// Run a SQL MERGE statement with a file or another table as its source
    Merge(Merge),
    /// Compute a new or existing column for all rows, in commits that can be resumed
    Backfill(Backfill),
    /// Join small files and column updates into whole files
    Compact(Compact),
    /// Print the latest snapshot's file groups as JSON, for --plan
    Plan(Named),
    /// Create an empty table
    Create(Create),
    /// Remove all rows of a table or of some partitions
    Truncate(Truncate),
    /// Change columns or options. Drops come first, then renames, additions and widenings
    Alter(Alter),
    /// Show a table's size, columns and options
    Info(Named),
    /// List a table's snapshots, newest first
    History(History),
    /// Check a table for anything that Java Paimon rejects or misreads
    Verify(Named),
}

#[derive(Args)]
pub(crate) struct Named {
    /// The table's directory, such as wh/db.db/t; or db.t with --catalog
    pub(crate) table: String,
}

#[derive(Args)]
pub(crate) struct Captured {
    /// Work on the table as this file from `rowsmith plan` saw it
    #[arg(long, value_name = "FILE")]
    pub(crate) plan: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Write {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Parquet, Arrow IPC, CSV, TSV or JSON Lines files; - or none for standard input
    pub(crate) files: Vec<PathBuf>,
    /// Partition a new table by these columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) partition_by: Vec<String>,
    /// Give a column of a new table this type instead of the inferred one
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column)]
    pub(crate) types: Vec<(String, DataType)>,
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
    /// Show just the rows that commits after this snapshot added
    #[arg(long, value_name = "ID", conflicts_with = "row_ids")]
    pub(crate) after: Option<i64>,
    /// Go on from the position saved under this name, and save the new one
    #[arg(long, value_name = "NAME", conflicts_with_all = ["after", "row_ids", "limit", "plan"])]
    pub(crate) consumer: Option<String>,
    #[command(flatten)]
    pub(crate) captured: Captured,
    /// How to write the rows [default: by the extension of --output, else table]
    #[arg(long)]
    pub(crate) format: Option<Format>,
    /// Write to this file instead of standard output
    #[arg(long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// In CSV, put ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub(crate) escape_formulas: bool,
    /// Show nanosecond timestamps as seconds since 1970, for years outside 1677 to 2262
    #[arg(long)]
    pub(crate) wide_timestamps: bool,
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
pub(crate) struct Update {
    #[command(flatten)]
    pub(crate) named: Named,
    /// A file with _ROW_ID and the columns to set; - for standard input
    #[arg(long, value_name = "FILE", required_unless_present = "set", num_args = 1)]
    pub(crate) from: Vec<PathBuf>,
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
pub(crate) struct Delete {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The ids of the rows
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = row_id, required_unless_present_any = ["from", "condition"])]
    pub(crate) row_ids: Vec<i64>,
    /// A SQL condition, such as "label = 'spam'"
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true, conflicts_with_all = ["from", "row_ids"])]
    pub(crate) condition: Option<String>,
    #[command(flatten)]
    pub(crate) captured: Captured,
    /// A file with a _ROW_ID column, or with one id per line; - for standard input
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
    /// The key columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', required = true)]
    pub(crate) on: Vec<String>,
    /// Set just these columns of a row that exists
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) columns: Vec<String>,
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
    /// Commit after each run of file groups that reaches this many rows
    #[arg(long, value_name = "ROWS", default_value_t = 1_000_000)]
    pub(crate) rows_per_commit: u64,
}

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
    /// Leave deleted rows out, which gives the rows beside them new row ids
    #[arg(long)]
    pub(crate) materialize_deletions: bool,
}

#[derive(Args)]
pub(crate) struct Create {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The columns, such as "id BIGINT NOT NULL, label STRING"
    #[arg(long, value_name = "NAME TYPE, ...", value_parser = columns)]
    pub(crate) columns: Columns,
    /// Partition the table by these columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) partition_by: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Truncate {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Remove only the partitions with this value
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = pair)]
    pub(crate) partition: Vec<(String, String)>,
}

#[derive(Args)]
pub(crate) struct Alter {
    #[command(flatten)]
    pub(crate) named: Named,
    /// Add a column, such as "embedding VECTOR<FLOAT, 384>"
    #[arg(long, value_name = "NAME TYPE", value_parser = columns)]
    pub(crate) add: Vec<Columns>,
    /// Rename a column
    #[arg(long, value_name = "OLD=NEW", value_parser = pair)]
    pub(crate) rename: Vec<(String, String)>,
    /// Drop a column
    #[arg(long, value_name = "NAME")]
    pub(crate) drop: Vec<String>,
    /// Give a column a wider type, such as "score DOUBLE"
    #[arg(long, value_name = "NAME TYPE", value_parser = columns)]
    pub(crate) widen: Vec<Columns>,
    /// Store a table option
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub(crate) set: Vec<(String, String)>,
    /// Return a table option to its default
    #[arg(long, value_name = "KEY")]
    pub(crate) unset: Vec<String>,
}

#[derive(Args)]
pub(crate) struct History {
    #[command(flatten)]
    pub(crate) named: Named,
    /// List at most this many
    #[arg(long, value_name = "SNAPSHOTS")]
    pub(crate) limit: Option<usize>,
}

/// Settles what a text file leaves open.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Text input")]
pub(crate) struct TextOptions {
    /// The character between cells, or "tab" [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    pub(crate) delimiter: Option<u8>,
    /// The line that holds the column names [default: detected]
    #[arg(long, value_name = "LINE")]
    pub(crate) header_line: Option<u64>,
    /// A cell that means null, besides the empty one
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) nulls: Vec<String>,
    /// How to read a date such as 01/02/2026
    #[arg(long)]
    pub(crate) date_order: Option<DateOrder>,
    /// What stands before a number's fraction
    #[arg(long)]
    pub(crate) decimal: Option<DecimalMark>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DateOrder {
    /// Day first
    Dmy,
    /// Month first
    Mdy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

#[derive(Clone)]
pub(crate) struct Columns(pub(crate) Vec<Field>);

fn columns(text: &str) -> Result<Columns, String> {
    match format!("ROW<{text}>").parse().map_err(|error: rowsmith::Error| error.to_string())? {
        DataType { kind: TypeKind::Row(fields), .. } => Ok(Columns(fields)),
        _ => Err("expected NAME TYPE".to_owned()),
    }
}

fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected an = between two parts")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

fn typed_column(text: &str) -> Result<(String, DataType), String> {
    let (name, spelling) = pair(text)?;
    Ok((name, spelling.parse().map_err(|error: rowsmith::Error| error.to_string())?))
}

fn row_id(text: &str) -> Result<i64, std::num::ParseIntError> {
    text.trim().parse()
}

fn delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("expected one ASCII character, or tab".to_owned()),
    }
}
