//! The verbs that build and use indexes.

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float32Type};
use rowsmith::{Error, Index, Result, Search};

use super::change::costs;
use super::{Context, counted};
use crate::args::{self, Target};

pub(super) async fn index(context: &Context, args: args::Index) -> Result<()> {
    let table = context.open(&args.named).await?;
    let has_options = !args.with.is_empty();
    let mut index = args.index_type.into_iter().fold(Index::on(&args.column), Index::of_type);
    for (key, value) in args.with.into_iter().chain(args.metric.map(|name| ("metric".into(), name)))
    {
        index = index.option(key, value);
    }
    if let Some(condition) = &args.condition {
        index = index.partitions(rowsmith::sql(condition)?);
    }
    let done =
        if args.drop { table.drop_index(index).await? } else { table.build_index(index).await? };
    let (files, rows, costs) = (
        counted(done.files, "index file"),
        counted(done.outcome.rows, "row"),
        costs(&done.outcome),
    );
    let words = match (args.drop, done.files) {
        (true, 0) => format!("`{}` has no such index.", args.column),
        (true, _) => format!("Dropped {files}: {costs}."),
        (false, 0) if has_options => {
            "No row needs indexing. Options apply to new index files only; --drop the index to use them for all.".to_owned()
        }
        (false, 0) => "No row needs indexing.".to_owned(),
        (false, _) => format!("Indexed {rows} in {files}: {costs}."),
    };
    context.report(&words, &done)
}

pub(super) async fn search(context: &Context, args: args::Search) -> Result<()> {
    let (table, column) = (context.open(&args.named).await?, &args.column);
    let version = args.version();
    let mut search = match args.target {
        Target { vector: Some(vector), .. } => Search::nearest(column, vector.0),
        Target { like: Some(row_id), .. } => Search::nearest(
            column,
            vector_of(table.scan().at(version.clone()), column, row_id).await?,
        ),
        Target { query: Some(json), .. } => Search::text_query(column, json),
        Target { text, .. } => Search::text(column, &text.unwrap_or_default()),
    };
    search = args.width.into_iter().fold(search.limit(args.limit).at(version), Search::width);
    search = args.metric.into_iter().fold(search, Search::metric);
    if !args.columns.is_empty() {
        search = search.columns(args.columns.iter().map(|name| name.trim()));
    }
    if let Some(condition) = &args.condition {
        search = search.filter(rowsmith::sql(condition)?);
    }
    super::scan::export(context, &args.export, table.search(search).await?).await
}

async fn vector_of(scan: rowsmith::Scan, column: &str, row_id: i64) -> Result<Vec<f32>> {
    let rows = scan.columns([column]).take([row_id]).await?.into_batches().await?;
    let values =
        rows.first().map(|row| row.column(0)).filter(|values| values.data_type().is_nested());
    let lists =
        values.and_then(|values| cast(values, &DataType::new_list(DataType::Float32, true)).ok());
    let vector = lists.and_then(|lists| lists.as_list::<i32>().iter().next()?);
    let vector = vector
        .ok_or_else(|| Error::invalid(format!("row id {row_id} has no vector in `{column}`")))?;
    Ok(vector.as_primitive::<Float32Type>().values().to_vec())
}
