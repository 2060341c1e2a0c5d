//! Indexes and searches, as Python describes them.

use rowsmith::{Expr, Index, Options, Search, Version};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct IndexRequest {
    column: String,
    index_type: Option<String>,
    options: Options,
    partitions: Option<Expr>,
}

impl From<IndexRequest> for Index {
    fn from(IndexRequest { column, index_type, options, partitions }: IndexRequest) -> Self {
        let index = index_type.into_iter().fold(Self::on(column), Self::of_type);
        options
            .into_iter()
            .fold(partitions.into_iter().fold(index, Self::partitions), |index, (key, value)| {
                index.option(key, value)
            })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SearchRequest {
    column: String,
    target: Target,
    limit: usize,
    filters: Vec<Expr>,
    columns: Option<Vec<String>>,
    width: Option<usize>,
    metric: Option<String>,
    version: Version,
}

#[derive(Deserialize)]
enum Target {
    Vector(Vec<f32>),
    Words(String),
    Query(String),
}

impl From<SearchRequest> for Search {
    fn from(request: SearchRequest) -> Self {
        let mut search = match request.target {
            Target::Vector(vector) => Self::nearest(request.column, vector),
            Target::Words(words) => Self::text(request.column, &words),
            Target::Query(json) => Self::text_query(request.column, json),
        };
        search =
            request.filters.into_iter().reduce(Expr::and).into_iter().fold(search, Self::filter);
        search = request.columns.into_iter().fold(search, Self::columns);
        search = request.width.into_iter().fold(search, Self::width);
        request
            .metric
            .into_iter()
            .fold(search, Self::metric)
            .limit(request.limit)
            .at(request.version)
    }
}
