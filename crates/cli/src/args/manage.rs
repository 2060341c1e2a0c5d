//! The arguments of the verbs that define a table.

use clap::Args;

use super::Named;
use super::values::{Columns, columns, pair};

#[derive(Args)]
pub(crate) struct Create {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The columns, such as "id BIGINT NOT NULL, label STRING"
    #[arg(long, value_name = "NAME TYPE, ...", value_parser = columns)]
    pub(crate) columns: Columns,
    /// Give the table this primary key
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) primary_key: Vec<String>,
    /// Partition the table by these columns
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) partition_by: Vec<String>,
}

#[derive(Args)]
pub(crate) struct CloneTable {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The table to create, named in the same way
    pub(crate) target: String,
    /// Copy the table as it was at this snapshot
    #[arg(long, value_name = "ID")]
    pub(crate) snapshot: Option<i64>,
    /// Copy the table as it was at this tag
    #[arg(long, value_name = "NAME", conflicts_with = "snapshot")]
    pub(crate) tag: Option<String>,
    /// Leave this option of the table out; --option gives the copy one
    #[arg(long, value_name = "KEY")]
    pub(crate) unset: Vec<String>,
    /// Make the copy an append table of the merged rows
    #[arg(long)]
    pub(crate) drop_primary_key: bool,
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
    /// Give a column any type that its values cast to, such as "zip STRING". That may cut them
    #[arg(long, value_name = "NAME TYPE", value_parser = columns)]
    pub(crate) retype: Vec<Columns>,
    /// Make these changes to the fields inside a column, such as "address" or "items.element"
    #[arg(long, value_name = "PATH", value_delimiter = '.', action = clap::ArgAction::Set)]
    pub(crate) inside: Vec<String>,
    /// Store this value in place of a null from now on, such as "qty=1"
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    pub(crate) default: Vec<(String, String)>,
    /// Remove a column's default value
    #[arg(long, value_name = "NAME")]
    pub(crate) drop_default: Vec<String>,
    /// Allow nulls in a column
    #[arg(long, value_name = "NAME")]
    pub(crate) nullable: Vec<String>,
    /// Forbid nulls in a column
    #[arg(long, value_name = "NAME")]
    pub(crate) not_null: Vec<String>,
    /// Move a column before all others
    #[arg(long, value_name = "NAME")]
    pub(crate) first: Option<String>,
    /// Move a column just behind another
    #[arg(long, value_name = "NAME=OTHER", value_parser = pair)]
    pub(crate) after: Vec<(String, String)>,
    /// Comment on a column. An empty text removes the comment
    #[arg(long, value_name = "NAME=TEXT", value_parser = pair)]
    pub(crate) comment: Vec<(String, String)>,
    /// Comment on the table. An empty text removes the comment
    #[arg(long, value_name = "TEXT")]
    pub(crate) table_comment: Option<String>,
    /// Store a table option
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub(crate) set: Vec<(String, String)>,
    /// Return a table option to its default
    #[arg(long, value_name = "KEY")]
    pub(crate) unset: Vec<String>,
}

#[derive(Args)]
pub(crate) struct List {
    /// List only the tables of this database
    pub(crate) database: Option<String>,
}

#[derive(Args)]
pub(crate) struct Listed {
    /// The table, as db.t in the catalog
    pub(crate) table: String,
}

#[derive(Args)]
pub(crate) struct Rename {
    #[command(flatten)]
    pub(crate) listed: Listed,
    /// Its new name, as db.t
    pub(crate) name: String,
}

#[derive(Args)]
pub(crate) struct Completions {
    /// The shell to write the script for
    pub(crate) shell: clap_complete::Shell,
}
