//! How near two vectors are. Agrees with the library's distances and with Java's scores.

use rowsmith_domain::{Error, Result};

/// A vector index's measure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    /// The squared Euclidean distance.
    L2,
    /// One less the cosine.
    Cosine,
    /// The negated inner product.
    InnerProduct,
}

impl Metric {
    /// The one that an option names.
    pub fn named(name: &str) -> Result<Self> {
        let found = [Self::L2, Self::Cosine, Self::InnerProduct]
            .into_iter()
            .find(|metric| metric.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            Error::invalid(format!(
                "there is no metric `{name}`; there are l2, cosine and inner_product"
            ))
        })
    }

    /// Its name in options.
    pub fn name(self) -> &'static str {
        match self {
            Self::L2 => "l2",
            Self::Cosine => "cosine",
            Self::InnerProduct => "inner_product",
        }
    }

    /// The distance of two vectors of one length.
    pub fn distance(self, a: &[f32], b: &[f32]) -> f32 {
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f32>();
        match self {
            Self::L2 => a.iter().zip(b).map(|(x, y)| (x - y) * (x - y)).sum(),
            Self::InnerProduct => -dot(a, b),
            Self::Cosine => match dot(a, a).sqrt() * dot(b, b).sqrt() {
                0.0 => 1.0,
                lengths => 1.0 - dot(a, b) / lengths,
            },
        }
    }

    /// A `distance` as a score, where higher is better.
    pub fn score(self, distance: f32) -> f32 {
        match self {
            Self::L2 => 1.0 / (1.0 + distance),
            Self::Cosine => 1.0 - distance,
            Self::InnerProduct => -distance,
        }
    }
}
