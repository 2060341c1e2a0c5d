//! The options that an index library gets. Their names agree with PyPaimon's and Java's.

use super::IndexKind;
use crate::options::Options;
use crate::types::{Field, TypeKind};
use crate::{Error, Result};

const DISKANN: [&str; 9] = [
    "build-preset",
    "max-degree",
    "build-search-list-size",
    "alpha",
    "seed",
    "memory-budget-bytes",
    "storage-layout",
    "raw-vector-encoding",
    "build-distance",
];
const VECTOR: [&str; 16] = [
    "dimension",
    "metric",
    "nlist",
    "expected-vector-count",
    "ivf.coarse-assignment",
    "ivf.pq-encoding",
    "ivf.train.max-points-per-centroid",
    "pq.train.max-points-per-centroid",
    "pq.m",
    "pq.code-ratio",
    "pq.bits",
    "rq.bits",
    "target-recall",
    "max-bytes-per-vector",
    "deployment-profile",
    "use-opq",
];
const FULL_TEXT: [&str; 19] = [
    "tokenizer",
    "language",
    "stem",
    "lower-case",
    "ascii-folding",
    "remove-stop-words",
    "stop-words",
    "max-token-length",
    "with-position",
    "ngram.min-gram",
    "ngram.max-gram",
    "ngram.prefix-only",
    "jieba.search-mode",
    "jieba.ordinal-position",
    "jieba.ordinal-position-mode",
    "row-id-field",
    "text-field",
    "text-fields",
    "columns",
];

/// A table's options for the type count, then its options for the column, then those `given`,
/// which need no prefix.
pub fn library_options(
    index_type: &str,
    column: &Field,
    stored: &Options,
    given: &Options,
) -> Result<Options> {
    let (kind, prefixes) = (
        IndexKind::of(index_type)?,
        [format!("{index_type}."), format!("fields.{}.", column.name)],
    );
    let under = |prefix: &String| {
        Vec::from_iter(
            stored.iter().filter_map(|(key, value)| Some((key.strip_prefix(prefix)?, value))),
        )
    };
    let bare = |key: &str| {
        prefixes.iter().find_map(|prefix| key.strip_prefix(prefix)).unwrap_or(key).to_owned()
    };
    let mut options = Options::new();
    match kind {
        IndexKind::Btree => {}
        IndexKind::FullText => options.extend(
            under(&prefixes[0]).into_iter().map(|(key, value)| (key.to_owned(), value.clone())),
        ),
        IndexKind::Vector => {
            options.insert("metric".to_owned(), "inner_product".to_owned());
            options.extend(
                prefixes
                    .iter()
                    .flat_map(under)
                    .filter_map(|(key, value)| Some((vector_option(key)?, value.clone()))),
            );
        }
    }
    for (key, value) in given {
        let known = match kind {
            IndexKind::Btree => None,
            IndexKind::FullText => Some(bare(key)).filter(|key| is_text_option(key)),
            IndexKind::Vector => vector_option(&bare(key)),
        };
        options.insert(known.ok_or_else(|| unknown_option(index_type, key))?, value.clone());
    }
    if let TypeKind::Vector { length, .. } = column.kind() {
        options.insert("dimension".to_owned(), length.to_string());
    }
    Ok(options)
}

fn unknown_option(index_type: &str, key: &str) -> Error {
    let known = match index_type {
        "btree" => "none".to_owned(),
        "full-text" => FULL_TEXT.join(", "),
        "diskann" => [&VECTOR[..], &DISKANN].concat().join(", "),
        _ => VECTOR.join(", "),
    };
    Error::invalid(format!("the {index_type} index has no option `{key}`; there are: {known}"))
}

fn is_text_option(key: &str) -> bool {
    let bare = key.strip_prefix("fulltext.").or(key.strip_prefix("tantivy.")).unwrap_or(key);
    let name = bare.trim().to_lowercase();
    // The library takes underscores in these alone.
    let with_underscores = ["row_id_field", "text_field", "text_fields"];
    FULL_TEXT.contains(&name.as_str()) || with_underscores.contains(&name.as_str())
}

fn vector_option(key: &str) -> Option<String> {
    let key = match key {
        "index.dimension" => "dimension",
        "distance.metric" => "metric",
        "pq.use-opq" => "use-opq",
        other => other.strip_prefix("diskann.").unwrap_or(other),
    };
    if DISKANN.contains(&key) {
        Some(format!("diskann.{key}"))
    } else {
        VECTOR.contains(&key).then(|| key.to_owned())
    }
}

/// The table option that remembers the type of the index of `column`.
pub fn type_option(column: &Field) -> String {
    format!("fields.{}.rowsmith.index-type", column.name)
}

/// The type of an index of `column` that has no file, and for which none is asked for.
pub fn default_type<'a>(table: &'a Options, column: &Field) -> &'a str {
    let usual = if column.kind().float_element().is_some() { "ivf-flat" } else { "btree" };
    table.get(&type_option(column)).map_or(usual, String::as_str)
}
