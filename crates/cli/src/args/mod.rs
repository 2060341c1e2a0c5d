//! The command line's grammar. Doc comments here are the help text.

mod change;
mod index;
mod maintain;
mod manage;
mod read;
mod text;
mod values;
mod versions;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

pub(crate) use self::change::*;
pub(crate) use self::index::*;
pub(crate) use self::maintain::*;
pub(crate) use self::manage::*;
pub(crate) use self::read::*;
pub(crate) use self::text::*;
pub(crate) use self::values::Columns;
use self::values::pair;
pub(crate) use self::versions::*;

/// Write and change rows in Apache Paimon tables, without a JVM.
#[derive(Parser)]
#[command(name = "rowsmith", bin_name = "rowsmith", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) verb: Verb,
    /// The warehouse, or the URL of the REST catalog, that has a TABLE named db.t [default: $ROWSMITH_CATALOG]
    #[arg(long, global = true, value_name = "WAREHOUSE", help_heading = "General")]
    pub(crate) catalog: Option<String>,
    /// Work on this branch of the table
    #[arg(long, global = true, value_name = "NAME", help_heading = "General")]
    pub(crate) branch: Option<String>,
    /// Which executor reads and writes the data files
    #[arg(long, global = true, value_parser = ["auto", "native", "fallback"], help_heading = "General")]
    pub(crate) executor: Option<String>,
    /// A table option, which only a new table stores; or one to reach a store or catalog
    #[arg(long = "option", global = true, value_name = "KEY=VALUE", value_parser = pair, help_heading = "General")]
    pub(crate) options: Vec<(String, String)>,
    /// Check and count a change, but store nothing
    #[arg(long, global = true, help_heading = "General")]
    pub(crate) dry_run: bool,
    /// Say why a change is made; `history` shows it
    #[arg(
        long,
        global = true,
        value_name = "TEXT",
        allow_hyphen_values = true,
        help_heading = "General"
    )]
    pub(crate) message: Option<String>,
    /// Print the result as JSON
    #[arg(long, global = true, help_heading = "General")]
    pub(crate) json: bool,
    /// Write a line of progress to standard error this often, for a log
    #[arg(long, global = true, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400), help_heading = "General")]
    pub(crate) progress: Option<u64>,
}

#[derive(Subcommand)]
pub(crate) enum Verb {
    /// Add rows from files to a table, creating it if it is missing
    Write(Write),
    /// Print or export rows
    Scan(Scan),
    /// Count rows, from the metadata where that tells
    Count(Count),
    /// Set columns of the rows that a condition or a file's ids or keys name
    Update(Update),
    /// Delete rows by a condition, by key or by row id
    Delete(Delete),
    /// Update the rows that have a file's keys, and insert the rest
    Upsert(Upsert),
    /// Run a SQL MERGE statement with a file or another table as its source
    Merge(Merge),
    /// Compute a new or existing column for all rows, in commits that can be resumed
    Backfill(Backfill),
    /// List the jobs of backfills, or delete one so that its name starts over
    Job(Job),
    /// Build, refresh or drop the index of a column
    Index(Index),
    /// Find the rows nearest to a vector, or the best matches of some words
    Search(Search),
    /// Join small files and column updates into whole files
    Compact(Compact),
    /// Give a table, or some of its partitions, another number of buckets
    Rescale(Rescale),
    /// Remove old snapshots and their files, and the partitions, tags and consumers that have expired
    Expire(Expire),
    /// Remove the files that crashed or abandoned writers have left
    Clean(Clean),
    /// Create, list or delete tags, which keep a snapshot's rows through expiry
    Tag(Tag),
    /// List the consumers, whose positions hold back expiry, or delete one
    Consumer(Consumer),
    /// Bring back the rows of an earlier snapshot, as a new snapshot
    Restore(Restore),
    /// Show what has changed between two versions, cell by cell
    Diff(Diff),
    /// Take one snapshot's change back, and keep all later ones
    Revert(Revert),
    /// Create, list or delete branches, on which changes wait until they are published
    Branch(Branch),
    /// Apply a branch's changes to main, in one commit
    Publish(Publish),
    /// Erase the values that no row has any more, and all earlier snapshots
    Purge(Purge),
    /// Print the latest snapshot's file groups as JSON, for --plan
    Plan(Named),
    /// Create an empty table
    Create(Create),
    /// Copy a table, or a version of it, into a new one with other options
    Clone(CloneTable),
    /// List the tables of the catalog
    List(List),
    /// Remove a table of the catalog with all its files, for good
    Drop(Listed),
    /// Give a table of the catalog another name
    Rename(Rename),
    /// Remove all rows of a table or of some partitions
    Truncate(Truncate),
    /// Change columns or options. Drops come first, then renames, additions and widenings
    Alter(Alter),
    /// Show a table's size, columns and options
    Info(Info),
    /// List a table's snapshots, newest first
    History(History),
    /// Check a table for anything that Java Paimon rejects or misreads
    Verify(Named),
    /// Print a script that completes verbs and flags in a shell
    Completions(Completions),
}

#[derive(Args)]
pub(crate) struct Named {
    /// The table's directory or URL, such as wh/db.db/t; or db.t with --catalog
    pub(crate) table: String,
}

#[derive(Args)]
pub(crate) struct Captured {
    /// Work on the table as this file from `rowsmith plan` saw it
    #[arg(long, value_name = "FILE")]
    pub(crate) plan: Option<PathBuf>,
}
