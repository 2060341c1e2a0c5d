//! The arguments of the verbs that build and use indexes.

use clap::Args;
use rowsmith::{SnapshotId, Version};

use super::values::pair;
use super::{Export, Named};

#[derive(Args)]
pub(crate) struct Index {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The column
    pub(crate) column: String,
    /// btree, full-text, ivf-flat, ivf-pq, ivf-sq, ivf-rq or diskann [default: the type it has, else ivf-flat for vectors and btree for the rest]
    #[arg(long = "type", value_name = "TYPE")]
    pub(crate) index_type: Option<String>,
    /// l2, cosine or inner_product [default: inner_product]
    #[arg(long)]
    pub(crate) metric: Option<String>,
    /// An option of the index type, such as nlist=256 or tokenizer=ngram
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub(crate) with: Vec<(String, String)>,
    /// Only the partitions that match this SQL condition
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) condition: Option<String>,
    /// Drop the index instead
    #[arg(long, conflicts_with_all = ["metric", "with"])]
    pub(crate) drop: bool,
}

#[derive(Args)]
pub(crate) struct Search {
    #[command(flatten)]
    pub(crate) named: Named,
    /// The column of vectors or texts
    pub(crate) column: String,
    #[command(flatten)]
    pub(crate) target: Target,
    /// How many rows to find
    #[arg(long, value_name = "ROWS", default_value_t = 10)]
    pub(crate) limit: usize,
    /// Only among the rows that match this SQL condition
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    pub(crate) condition: Option<String>,
    /// The columns to show before _SCORE; _ROW_ID is one
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    pub(crate) columns: Vec<String>,
    /// Probe this many lists of an IVF index, or keep this many candidates in a DiskANN graph
    #[arg(long, value_name = "COUNT")]
    pub(crate) width: Option<usize>,
    /// l2, cosine or inner_product, for a column without an index [default: inner_product]
    #[arg(long)]
    pub(crate) metric: Option<String>,
    /// Search the table as it was at this snapshot
    #[arg(long, value_name = "ID")]
    pub(crate) snapshot: Option<i64>,
    /// Search the table as it was at this tag
    #[arg(long, value_name = "NAME", conflicts_with = "snapshot")]
    pub(crate) tag: Option<String>,
    /// Search the table as it was at this moment, such as "2026-03-01 12:00"
    #[arg(long, value_name = "TIME", conflicts_with_all = ["snapshot", "tag"])]
    pub(crate) as_of: Option<String>,
    #[command(flatten)]
    pub(crate) export: Export,
}

impl Search {
    pub(crate) fn version(&self) -> Version {
        let snapshot = self.snapshot.map(|id| Version::Snapshot(SnapshotId(id)));
        let tag = self.tag.clone().map(Version::Tag);
        snapshot.or(tag).or(self.as_of.clone().map(Version::AsOf)).unwrap_or_default()
    }
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Target {
    /// Find the nearest to this vector, such as "[0.1, -0.5]"
    #[arg(long, value_name = "NUMBERS", allow_hyphen_values = true, value_parser = vector)]
    pub(crate) vector: Option<Vector>,
    /// Find the nearest to the vector of the row with this id
    #[arg(long, value_name = "ID", value_parser = super::values::row_id)]
    pub(crate) like: Option<i64>,
    /// Find the best matches of these words
    #[arg(long, value_name = "WORDS")]
    pub(crate) text: Option<String>,
    /// Find the best matches of a full-text query in Paimon's JSON
    #[arg(long, value_name = "JSON")]
    pub(crate) query: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Vector(pub(crate) Vec<f32>);

fn vector(text: &str) -> Result<Vector, String> {
    let parts = text.trim().trim_start_matches('[').trim_end_matches(']').split([',', ' ', '\n']);
    let number = |part: &str| part.parse().map_err(|_| format!("{part:?} is not a number"));
    parts.filter(|part| !part.is_empty()).map(number).collect::<Result<_, _>>().map(Vector)
}
