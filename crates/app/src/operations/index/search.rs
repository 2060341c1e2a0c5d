//! The best rows for a vector or for some words: from indexes, and from the rows that they lack.

use std::sync::Arc;

use arrow::array::{Float32Array, RecordBatch};
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::vectors::each_vector;
use rowsmith_compute::{batch_of, beside};
use rowsmith_domain::expr::Expr;
use rowsmith_domain::index::{
    IndexFile, IndexKind, check_text_query, default_type, library_options,
};
use rowsmith_domain::options::Options;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::snapshot::Version;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_format::index::{
    Hits, Metric, Probe, TextIndexer, search_text, search_vectors, vector_metric,
};
use rowsmith_ports::Work;
use rowsmith_ports::arrow_types::{self, Nanos};

use crate::reading::{
    Extent, Readable, Reading, View, columns_named, fresh_indexes, in_given_order,
    require_own_rows, select,
};
use crate::table::{Handle, Opened};

/// The last column of a search's result. Higher is better.
pub const SCORE: &str = "_SCORE";
const FILES_AT_ONCE: usize = 4;

/// What to search for.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Search {
    column: String,
    target: Target,
    limit: usize,
    filter: Option<Expr>,
    columns: Option<Vec<String>>,
    width: Option<usize>,
    metric: Option<String>,
    version: Version,
}

#[derive(Debug, Clone, PartialEq)]
enum Target {
    Vector(Vec<f32>),
    Json(String),
}

impl Target {
    fn check(&self, column: &Field) -> Result<()> {
        let query = match self {
            Self::Vector(query) => query,
            Self::Json(query) => return check_text_query(query),
        };
        if query.is_empty() || !query.iter().all(|element| element.is_finite()) {
            return Err(Error::invalid(
                "the query vector is empty, or has an element that is not finite",
            ));
        }
        match column.kind() {
            TypeKind::Vector { length, .. } if *length as usize != query.len() => {
                Err(Error::invalid(format!(
                    "the query has {} elements, and the vectors of `{}` have {length}",
                    query.len(),
                    column.name
                )))
            }
            _ => Ok(()),
        }
    }
}

impl Search {
    /// The ten rows whose vectors in `column` are nearest to `vector`.
    pub fn nearest(column: impl Into<String>, vector: impl Into<Vec<f32>>) -> Self {
        Self::new(column.into(), Target::Vector(vector.into()))
    }

    /// The ten rows whose texts in `column` best match `words`.
    pub fn text(column: impl Into<String>, words: &str) -> Self {
        Self::text_query(column, serde_json::json!({"match": {"query": words}}).to_string())
    }

    /// The same for a query in Paimon's JSON, such as a `match_phrase` or a `boolean`.
    pub fn text_query(column: impl Into<String>, json: impl Into<String>) -> Self {
        Self::new(column.into(), Target::Json(json.into()))
    }

    /// So many rows instead of ten.
    pub fn limit(self, rows: usize) -> Self {
        Self { limit: rows, ..self }
    }

    /// Only among the rows that match.
    pub fn filter(self, condition: Expr) -> Self {
        Self { filter: Some(condition), ..self }
    }

    /// Gives these columns, of which `_ROW_ID` may be one, instead of all.
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Probes this many lists of an IVF index, or keeps this many candidates in a DiskANN graph.
    pub fn width(self, width: usize) -> Self {
        Self { width: Some(width.max(1)), ..self }
    }

    /// `l2`, `cosine` or `inner_product`, where no index has one. With one, it must be that.
    pub fn metric(self, name: impl Into<String>) -> Self {
        Self { metric: Some(name.into()), ..self }
    }

    /// Searches the table as it was at `version`, with the indexes that it had then.
    pub fn at(self, version: impl Into<Version>) -> Self {
        Self { version: version.into(), ..self }
    }

    fn new(column: String, target: Target) -> Self {
        Self {
            column,
            target,
            limit: 10,
            filter: None,
            columns: None,
            width: None,
            metric: None,
            version: Version::Latest,
        }
    }
}

/// Makes `options` for rows beside those of `existing` the same as its own, since scores are
/// compared across files.
pub(super) async fn agree_with(
    table: &Opened,
    existing: &IndexFile,
    options: &mut Options,
    given: &Options,
) -> Result<()> {
    let own = match IndexKind::of(&existing.index_type)? {
        IndexKind::Btree => Options::new(),
        IndexKind::FullText => serde_json::from_slice(&existing.meta).unwrap_or_default(),
        IndexKind::Vector => Options::from([(
            "metric".to_owned(),
            vector_metric(table.files.storage.as_ref(), existing).await?.name().to_owned(),
        )]),
    };
    for (key, value) in own {
        let was_given = given.keys().any(|given| given.ends_with(&key));
        if options
            .insert(key.clone(), value.clone())
            .is_some_and(|other| was_given && !other.trim().eq_ignore_ascii_case(&value))
        {
            return Err(Error::invalid(format!(
                "the column's index has the {key} {value}; drop it to use another"
            )));
        }
    }
    Ok(())
}

/// The best rows, best first, with [`SCORE`] after their columns.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn search(handle: &Handle, request: &Search) -> Result<Reading> {
    let readable = Readable::open_whole_at(handle, request.version.clone()).await?;
    let table = &readable.table;
    super::require_row_ids(table)?;
    require_own_rows(table, Extent::Everything).await?;
    let (kind, usual) = if matches!(request.target, Target::Vector(_)) {
        (IndexKind::Vector, "ivf-flat")
    } else {
        (IndexKind::FullText, "full-text")
    };
    let column = table.schema.column(&request.column)?;
    let filter = table.condition(request.filter.as_ref())?;
    kind.check(column)?;
    request.target.check(column)?;
    let mut names = request.columns.clone();
    names.iter_mut().for_each(|names| names.retain(|name| name != SCORE));
    let columns = columns_named(table, names.as_deref())?;
    let view =
        select(table, Work::Read, readable.plan(handle, Extent::Matching(&filter)).await?).await?;

    let given = Options::from_iter(request.metric.clone().map(|name| ("metric".to_owned(), name)));
    let mut files = fresh_indexes(view.plan(), column)?;
    let any =
        view.job.plan.indexes.iter().find(|index| {
            index.column == column.id && IndexKind::of(&index.index_type) == Ok(kind)
        });
    let known = Some(default_type(&table.schema.options, column));
    let index_type = known.filter(|known| IndexKind::of(known) == Ok(kind)).unwrap_or(usual);
    let mut options = library_options(index_type, column, &table.schema.options, &given)?;
    let allowed = view.matching(&filter).await?;
    files.retain(|index| {
        IndexKind::of(&index.index_type) == Ok(kind) && allowed.overlaps(index.range)
    });
    // A captured plan has no indexes, so a search of just the indexed rows would find none.
    let uncovered = if table.settings.indexes.fast.contains(&kind) && handle.plan.is_none() {
        RowIds::default()
    } else {
        &allowed - &files.iter().map(|index| index.range).collect()
    };
    if let Some(existing) = any
        && (!uncovered.is_empty() || !given.is_empty())
    {
        agree_with(table, existing, &mut options, &given).await?;
    }
    let searcher = Searcher { view: &view, request, column, options };
    let mut best = Hits::new();
    if request.limit > 0 {
        let searches = Vec::from_iter(files.iter().map(|index| searcher.indexed(index, &allowed)));
        best = stream::iter(searches).buffered(FILES_AT_ONCE).try_concat().await?;
        best.extend(searcher.unindexed(&uncovered).await?);
    }
    keep_best(&mut best, request.limit);

    let (ids, scores): (Vec<i64>, Vec<f32>) = best.into_iter().unzip();
    let found = view.rows(&columns, &RowIds::given(&ids)?).await?.try_collect().await?;
    let score = [Field::new(SCORE, TypeKind::Float.not_null())];
    let mut scores = scores.into_iter();
    let schema = arrow_types::schema(&score, Nanos::Timestamp);
    let scored = move |rows: RecordBatch| {
        let scores =
            Arc::new(Float32Array::from_iter_values(scores.by_ref().take(rows.num_rows())));
        beside(&rows, &batch_of(&schema, vec![scores], rows.num_rows())?)
    };
    let batches = stream::iter(in_given_order(found, &ids)?.into_iter().map(scored)).boxed();
    Ok(Reading::new(&view, &[&columns[..], &score].concat(), false, batches))
}

fn keep_best(hits: &mut Hits, limit: usize) {
    hits.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    hits.truncate(limit);
}

struct Searcher<'a> {
    view: &'a View,
    request: &'a Search,
    column: &'a Field,
    options: Options,
}

impl Searcher<'_> {
    async fn indexed(&self, index: &IndexFile, allowed: &RowIds) -> Result<Hits> {
        let storage = self.view.job.storage.as_ref();
        let Search { target, limit, width, .. } = self.request;
        let allowed = Some(allowed.positions_in(index.range))
            .filter(|positions| positions.len() < index.range.count);
        let hits = match target {
            Target::Vector(vector) => {
                search_vectors(
                    storage,
                    index,
                    Probe { vector: vector.clone(), limit: *limit, width: *width },
                    allowed,
                )
                .await?
            }
            Target::Json(query) => search_text(storage, index, query, *limit, allowed).await?,
        };
        Ok(hits
            .into_iter()
            .map(|(position, score)| (index.range.first.saturating_add(position), score))
            .collect())
    }

    async fn unindexed(&self, rows: &RowIds) -> Result<Hits> {
        let mut batches = self.view.rows(std::slice::from_ref(self.column), rows).await?;
        let limit = self.request.limit;
        let mut hits = Hits::new();
        match &self.request.target {
            Target::Vector(query) => {
                let metric = Metric::named(&self.options["metric"])?;
                while let Some(batch) = batches.try_next().await? {
                    each_vector(&batch, self.column, &mut Some(query.len()), |row_id, vector| {
                        hits.push((row_id, metric.score(metric.distance(query, vector))))
                    })?;
                    keep_best(&mut hits, limit);
                }
            }
            Target::Json(query) => {
                let mut indexer = None;
                let shard_rows = self.view.job.settings.indexes.shard_rows;
                while let Some(batch) = batches.try_next().await? {
                    let (mut open, count) = indexer
                        .take()
                        .map_or_else(|| TextIndexer::new(&self.options).map(|new| (new, 0)), Ok)?;
                    rowsmith_table::add_texts(&mut open, &batch, 0)?;
                    match count + batch.num_rows() {
                        count if count as u64 >= shard_rows => {
                            hits.extend(open.search(query, limit.min(count))?)
                        }
                        count => indexer = Some((open, count)),
                    }
                }
                hits.extend(indexer.map_or(Ok(Hits::new()), |(open, count)| {
                    open.search(query, limit.min(count))
                })?);
            }
        }
        Ok(hits)
    }
}
