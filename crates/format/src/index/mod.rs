//! The files of global indexes, and the indexes of single data files.

pub mod btree;
pub mod file;
pub mod hash;

#[cfg(any(feature = "full-text", feature = "vector"))]
mod bridge;
mod keys;
mod metric;
mod seal;
#[cfg_attr(not(feature = "full-text"), path = "left_out/text.rs")]
mod text;
#[cfg_attr(not(feature = "vector"), path = "left_out/vector.rs")]
mod vector;

pub use self::metric::Metric;
pub use self::seal::{Sealer, check_sealed};
pub use self::text::{TextIndexer, search_text};
pub use self::vector::{build_vector_index, search_vectors, vector_metric};

/// Rows by their position in an index file's range, each with its score. Higher is better.
pub type Hits = Vec<(i64, f32)>;

/// The positions of one or more rows, and their vectors one after another.
pub type VectorBatch = (Vec<i64>, Vec<f32>);

/// What a vector index is built of.
pub struct Vectors<Batches> {
    /// How many there are.
    pub count: usize,
    /// How many elements each has.
    pub dimension: usize,
    /// They all.
    pub batches: Batches,
}

/// One query of a vector index.
pub struct Probe {
    /// What to be near to.
    pub vector: Vec<f32>,
    /// How many rows to find.
    pub limit: usize,
    /// The lists to probe, or the candidates to keep; else the library chooses.
    pub width: Option<usize>,
}
