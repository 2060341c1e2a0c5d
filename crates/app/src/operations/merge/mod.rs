//! MERGE, and upsert as a case of it.

mod bound;
mod clauses;
mod feed;
mod matching;
mod source;

use rowsmith_domain::expr::source as source_column;

use rowsmith_domain::merge::{Clause, Key, Merge, rules};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::{Schema, column_finder};
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;

use self::bound::{Bound, Lookup};
use self::clauses::Clauses;
pub use self::feed::Upsert;
pub(super) use self::source::{Source, addable};
use crate::changing::{Basis, Staged, begin, kind_of, require_row_ids};
use crate::reading::{Chooser, Extent, require_own_rows};

/// The columns `names`, or else the primary key. A null matches a null. Rows match within their
/// partition, unless those columns hold the whole primary key.
pub(super) fn upsert_keys(schema: &Schema, names: &[String]) -> Result<Vec<Key>> {
    let names = if names.is_empty() { kind_of(schema).own_key(schema) } else { names };
    if names.is_empty() {
        return Err(Error::invalid(
            "an upsert needs a key column, and the table has no primary key; say what to match `on`",
        ));
    }
    let own_key = kind_of(schema).own_key(schema);
    let finds_row = !own_key.is_empty() && own_key.iter().all(|key| names.contains(key));
    let partition = schema.partition_keys.iter().filter(|key| !finds_row && !names.contains(key));
    Ok(names
        .iter()
        .chain(partition)
        .map(|name| Key::from(name.as_str()).matching_nulls())
        .collect())
}

/// The table's column of `key`.
pub(super) fn key_column(schema: &Schema, key: &Key) -> Result<Field> {
    match schema.readable_column(&key.target)? {
        column if column.kind().is_ordered() => Ok(column),
        column => Err(Error::invalid(format!(
            "`{}`, of type {}, cannot be a key",
            column.name,
            column.kind()
        ))),
    }
}

/// The last duplicate wins.
pub(super) async fn upsert(
    basis: &Basis,
    chooser: &mut Chooser,
    source: &Source,
    request: &Upsert,
) -> Result<Staged> {
    let schema = &basis.table.schema;
    let keys = request.keys_in(&basis.table, source)?;
    let columns = request.updated.as_deref();
    let find = column_finder(&schema.fields, source.columns.len());
    for column in besides_keys(source, &keys).filter(|column| !request.steers_by(&column.name)) {
        find(&column.name)?;
    }
    let update = columns.map_or_else(Clause::update_all, |names| {
        Clause::update(names.iter().map(|name| (name, source_column(name))))
    });
    let table = &basis.table;
    let by_engine = columns.is_none() && kind_of(schema).upserts_by_itself(table, &keys);
    let merge = Merge::on(keys).when_not_matched(Clause::insert_all());
    let mut bound = if by_engine {
        Bound::new(table, source, &merge, Lookup::None)?
    } else {
        Bound::new(table, source, &merge.when_matched(update), Lookup::LastOfEachKey)?
    };
    request.follow_feed(&mut bound, table, source)?;
    stage(basis, chooser, source, bound).await
}

/// Sets the source's other columns in the rows that have its `keys`, in any partition.
pub(super) async fn update_keys(
    basis: &Basis,
    chooser: &mut Chooser,
    source: &Source,
    keys: &[String],
) -> Result<Staged> {
    let keys = Vec::from_iter(keys.iter().map(|name| Key::from(name.as_str())));
    let names = besides_keys(source, &keys).map(|column| &column.name);
    let update = Clause::update(names.map(|name| (name, source_column(name))));
    let merge = Merge::on(keys).when_matched(update);
    let mut bound = Bound::new(&basis.table, source, &merge, Lookup::EveryRow)?;
    bound.expects_matches = true;
    stage(basis, chooser, source, bound).await
}

fn besides_keys<'a>(source: &'a Source, keys: &'a [Key]) -> impl Iterator<Item = &'a Field> {
    source.columns.iter().filter(|column| keys.iter().all(|key| key.source != column.name))
}

/// Deletes the rows that equal one of the source's in all its columns. A null matches a null.
pub(super) async fn delete_keys(
    basis: &Basis,
    chooser: &mut Chooser,
    source: &Source,
) -> Result<Staged> {
    let keys = source.columns.iter().map(|column| Key::from(column.name.as_str()).matching_nulls());
    let merge = Merge::on(keys).when_matched(Clause::delete());
    let bound = Bound::new(&basis.table, source, &merge, Lookup::LastOfEachKey)?;
    stage(basis, chooser, source, bound).await
}

pub(super) async fn merge(
    basis: &Basis,
    chooser: &mut Chooser,
    source: &Source,
    merge: &Merge,
) -> Result<Staged> {
    stage(basis, chooser, source, Bound::new(&basis.table, source, merge, Lookup::EveryRow)?).await
}

async fn stage(
    basis: &Basis,
    chooser: &mut Chooser,
    source: &Source,
    bound: Bound,
) -> Result<Staged> {
    basis.require_whole("an upsert or merge")?;
    let table = &basis.table;
    let sweeps = !bound.not_matched_by_source.is_empty();
    if source.is_empty() && !sweeps {
        return Ok(Staged::default());
    }
    let (join, hint) = bound.source_keys(table, source)?;
    let extent = if sweeps { Extent::Everything } else { Extent::Matching(&hint) };
    require_own_rows(table, extent).await?;
    let mut mutation = begin(basis, chooser, Work::Merge, extent).await?;
    let matches = bound.find(mutation.as_mut(), join, hint).await?;

    let acting = bound.matched.iter().chain(&bound.not_matched_by_source);
    let mut clauses = Clauses::new(mutation, acting, bound.source_key());
    let matched = bound.apply(&mut clauses, source, matches).await?;
    clauses.mutation.rely_on_matches(&matched, bound.new_key());
    if sweeps {
        clauses.sweep(&bound.not_matched_by_source, &matched).await?;
    }
    clauses.finish().await
}

/// Each row matches itself, so there is nothing to join.
pub(super) async fn with_itself(
    basis: &Basis,
    chooser: &mut Chooser,
    merge: &Merge,
) -> Result<Staged> {
    let table = &basis.table;
    require_row_ids(table, "a merge")?;
    let is_by_row_id =
        matches!(&merge.keys[..], [key] if key.target == ROW_ID && key.source == ROW_ID);
    let has_unmatched = merge.not_matched.len() + merge.not_matched_by_source.len() > 0;
    if !is_by_row_id
        || has_unmatched
        || merge.target_condition.is_some()
        || merge.matched.is_empty()
    {
        return Err(Error::invalid(format!(
            "a merge of a table with itself is on `{ROW_ID}` alone, and has only clauses for matched rows"
        )));
    }
    let matched =
        rules(&merge.matched, false, &merge.keys, &table.schema, &table.scope().with_itself())?;
    require_own_rows(table, Extent::Everything).await?;
    let mutation = begin(basis, chooser, Work::Merge, Extent::Everything).await?;
    let mut clauses = Clauses::new(mutation, matched.iter(), Vec::new());
    clauses.sweep(&matched, &RowIds::default()).await?;
    clauses.finish().await
}
