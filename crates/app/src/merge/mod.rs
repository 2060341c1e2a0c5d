//! MERGE, and upsert as a case of it.

mod bound;
mod clauses;
mod matching;
mod source;

use std::collections::BTreeSet;

use rowsmith_domain::expr::source as source_column;
use rowsmith_domain::keyed::{Engine, Keyed};
use rowsmith_domain::merge::{Clause, Key, Merge, rules};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;

use self::bound::{Bound, for_strategy};
use self::clauses::Clauses;
pub(crate) use self::source::{Source, addable};
use crate::Staged;
use crate::basis::Basis;
use crate::mutation::Mutation;
use crate::planner::Scope;
use crate::select::Chooser;

/// The columns `names`, or else the primary key. Rows match within their partition, and a null matches a null.
pub(crate) fn upsert_keys(schema: &Schema, names: &[String]) -> Result<Vec<Key>> {
    let names = if names.is_empty() { &schema.primary_keys } else { names };
    if names.is_empty() {
        return Err(Error::invalid(
            "an upsert needs a key column, and the table has no primary key; say what to match `on`",
        ));
    }
    let partition = schema.partition_keys.iter().filter(|key| !names.contains(key));
    Ok(names
        .iter()
        .chain(partition)
        .map(|name| Key::from(name.as_str()).matching_nulls())
        .collect())
}

/// The table's column of `key`.
pub(crate) fn key_column(schema: &Schema, key: &Key) -> Result<Field> {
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
pub(crate) async fn upsert(
    basis: &Basis,
    chooser: &mut Chooser,
    source: &Source,
    keys: &[String],
    columns: Option<&[String]>,
) -> Result<Staged> {
    let schema = &basis.table.schema;
    let keys = upsert_keys(schema, keys)?;
    for column in
        source.columns.iter().filter(|column| keys.iter().all(|key| key.source != column.name))
    {
        schema.column(&column.name)?;
    }
    let update = columns.map_or_else(Clause::update_all, |names| {
        Clause::update(names.iter().map(|name| (name, source_column(name))))
    });
    let mut merge = Merge::on(keys).when_not_matched(Clause::insert_all());
    // An engine that merges a key's rows by column takes an upsert's as they are.
    let by_engine = basis
        .table
        .keyed
        .as_ref()
        .is_some_and(|keyed| !keyed.replaces_rows() && keyed.engine != Engine::FirstRow)
        && columns.is_none()
        && BTreeSet::from_iter(merge.keys.iter().map(|key| &key.target))
            == BTreeSet::from_iter(&schema.primary_keys);
    if !by_engine {
        merge = merge.when_matched(update);
    }
    let mut bound = Bound::new(&basis.table, source, &merge)?;
    (bound.matching.last_wins, bound.looks_up) = (!by_engine, !by_engine);
    stage(basis, chooser, source, bound).await
}

/// Deletes the rows that equal one of the source's in all its columns. A null matches a null.
pub(crate) async fn delete_keys(
    basis: &Basis,
    chooser: &mut Chooser,
    source: &Source,
) -> Result<Staged> {
    basis.table.keyed.as_ref().map_or(Ok(()), Keyed::check_deletes)?;
    let keys = source.columns.iter().map(|column| Key::from(column.name.as_str()).matching_nulls());
    let mut bound =
        Bound::new(&basis.table, source, &Merge::on(keys).when_matched(Clause::delete()))?;
    bound.matching.last_wins = true;
    stage(basis, chooser, source, bound).await
}

pub(crate) async fn merge(
    basis: &Basis,
    chooser: &mut Chooser,
    source: &Source,
    merge: &Merge,
) -> Result<Staged> {
    stage(basis, chooser, source, Bound::new(&basis.table, source, merge)?).await
}

async fn stage(
    basis: &Basis,
    chooser: &mut Chooser,
    source: &Source,
    bound: Bound,
) -> Result<Staged> {
    basis.require_whole("an upsert or merge")?;
    let (table, sweeps) = (&basis.table, !bound.not_matched_by_source.is_empty());
    if source.is_empty() && !sweeps {
        return Ok(Staged::default());
    }
    let (join, hint) = bound.source_keys(table, source)?;
    // New rows of a primary-key table follow those of their bucket, wherever that is.
    let scope =
        if sweeps || table.keyed.is_some() { Scope::Everything } else { Scope::Matching(&hint) };
    let plan = basis.plan_rows(scope).await?;
    let view = chooser.choose(table, Work::Merge, plan).await?;
    let matches =
        if bound.looks_up { bound.find(table, &view, join, hint).await? } else { join.finish()? };

    let acting = bound.matched.iter().chain(&bound.not_matched_by_source);
    let mut clauses =
        Clauses::new(Mutation::new(table, &view, basis.indexes()), acting, bound.source_key());
    clauses.mutation.reads_rows = bound.looks_up;
    let matched = bound.apply(&mut clauses, source, matches).await?;
    bound.note_premises(&mut clauses.mutation, &matched);
    if sweeps {
        clauses.sweep(&bound.not_matched_by_source, &matched).await?;
    }
    Box::pin(clauses.finish(bound.reinserted)).await
}

/// Each row matches itself, so there is nothing to join.
pub(crate) async fn with_itself(
    basis: &Basis,
    chooser: &mut Chooser,
    merge: &Merge,
) -> Result<Staged> {
    let table = &basis.table;
    table.settings.require_data_evolution("a merge")?;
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
    let mut matched =
        rules(&merge.matched, false, &merge.keys, &table.schema, &table.scope().with_itself())?;
    let reinserted = for_strategy(table, matched.iter_mut())?;
    let view = chooser.choose(table, Work::Merge, basis.plan(Scope::Everything).await?).await?;
    let mut clauses =
        Clauses::new(Mutation::new(table, &view, basis.indexes()), matched.iter(), Vec::new());
    clauses.sweep(&matched, &RowIds::default()).await?;
    clauses.finish(reinserted).await
}
