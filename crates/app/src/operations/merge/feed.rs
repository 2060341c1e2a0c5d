//! What an upsert may be asked besides its key: which change of a key is the latest, which changes
//! delete, and whether rows move between partitions.

use std::collections::HashSet;
use std::sync::LazyLock;

use arrow::array::Array;
use arrow::datatypes::SchemaRef;
use rowsmith_compute::join::Latest;
use rowsmith_compute::last_numbers;
use rowsmith_domain::expr::{self, Expr, Scope};
use rowsmith_domain::merge::{Effect, Key, Rule};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::PerProcess;

use super::bound::{Bound, Lookup};
use super::matching::in_type_of;
use super::source::{Source, columns_of};
use super::upsert_keys;
use crate::table::Opened;

/// How an upsert finds its rows, and what it does to them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Upsert {
    /// The key's columns; none for the primary key.
    pub keys: Vec<String>,
    /// The columns to set in a row that is found, if not all that the source has.
    pub updated: Option<Vec<String>>,
    /// The columns by which the latest change of a key is the greatest.
    pub latest_by: Vec<String>,
    /// The changes that delete their key.
    pub delete_when: Option<Expr>,
    /// Whether a key is looked for in all partitions.
    pub across_partitions: bool,
    /// Whether source columns that the table lacks are added to it.
    pub adds_columns: bool,
}

impl Upsert {
    /// Whether the source's column `name` says what to do, and so needs no column in the table.
    pub(super) fn steers_by(&self, name: &str) -> bool {
        self.latest_by.iter().any(|column| column == name)
            || self.delete_when.as_ref().is_some_and(|condition| condition.mentions(name))
    }

    /// The columns of a source with `schema` that it adds where the table lacks them.
    pub(crate) fn addable(&self, schema: &SchemaRef) -> Result<Vec<Field>> {
        if !self.adds_columns {
            return Ok(Vec::new());
        }
        let mut columns = columns_of(schema)?;
        columns.retain(|column| !self.steers_by(&column.name) && !self.keys.contains(&column.name));
        Ok(columns)
    }

    /// The columns by which rows of `table` match those of `source`.
    pub(super) fn keys_in(&self, table: &Opened, source: &Source) -> Result<Vec<Key>> {
        let mut keys = upsert_keys(&table.schema, &self.keys)?;
        let is_implied = |key: &Key| {
            table.schema.partition_keys.contains(&key.target) && !self.keys.contains(&key.target)
        };
        if self.across_partitions {
            keys.retain(|key| !is_implied(key));
        } else if !self.keys.is_empty() && keys.iter().any(is_implied) {
            let is_given = |key: &Key| source.columns.iter().any(|given| given.name == key.source);
            if let Some(lacked) = keys.iter().find(|key| is_implied(key) && !is_given(key)) {
                return Err(Error::invalid(format!(
                    "the upsert matches within each partition, but the source has no column `{}`; \
                     add it, or upsert across partitions",
                    lacked.source
                )));
            }
            if !table.is_share {
                tell_of_partitions(table, &self.keys);
            }
        }
        Ok(keys)
    }

    /// Puts its own rules before those of the plain upsert `bound`.
    pub(super) fn follow_feed(
        &self,
        bound: &mut Bound,
        table: &Opened,
        source: &Source,
    ) -> Result<()> {
        let scope = table.scope().with_source(&source.columns);
        let mut first = Vec::new();
        if !self.latest_by.is_empty() {
            bound.outdated = self.outdated(bound, table, source, &scope)?;
            if let Some(is_older) = self.older_than_stored(&table.schema) {
                let condition = scope.condition(&is_older)?;
                first.push(Rule { condition, effect: Effect::Nothing });
            }
        }
        if let Some(deletes) = &self.delete_when {
            let condition = scope.without_target().condition(deletes);
            let condition = condition.map_err(|error| error.within("the condition for deletes"))?;
            first.push(Rule { condition, effect: Effect::Delete });
        }
        if bound.lookup == Lookup::None && !first.is_empty() {
            // The merge engine still gets the rows that these rules leave.
            bound.lookup = Lookup::LastOfEachKey;
            bound.matching.last_wins = true;
            bound.matched = bound.not_matched.clone();
        }
        if let Some(deleting) = first.iter().find(|rule| rule.effect == Effect::Delete) {
            bound.not_matched.insert(0, Rule { effect: Effect::Nothing, ..deleting.clone() });
        }
        if self.across_partitions {
            first.extend(moving(bound, &table.schema, &scope)?);
        }
        bound.matched.splice(0..0, first);
        Ok(())
    }

    /// The rows of `source` whose key has a later change.
    fn outdated(
        &self,
        bound: &Bound,
        table: &Opened,
        source: &Source,
        scope: &Scope<'_>,
    ) -> Result<RowIds> {
        let zone = table.ports.clock.zone();
        let ranks = self.latest_by.iter().map(|name| rank_column(name, &table.schema, scope));
        let ranks = ranks.collect::<Result<Vec<_>>>()?;
        let mut latest = Latest::new(&bound.matching, &table.room());
        for batch in source.batches(&bound.source_schema) {
            let batch = batch?;
            table.advance(0)?;
            let values_of = |columns: &[(Field, Field)]| {
                let each = columns.iter().map(|(like, own)| in_type_of(like, own, &batch, &zone));
                each.collect::<Result<Vec<_>>>()
            };
            let values = values_of(&ranks)?;
            for (name, values) in self.latest_by.iter().zip(&values) {
                if let Some(row) = (0..values.len()).find(|row| values.is_null(*row)) {
                    return Err(Error::invalid(
                        "it is null, so the change has no place in the order",
                    )
                    .at_cell(name, last_numbers(&batch)[row].cast_unsigned()));
                }
            }
            latest.add(&values_of(&bound.keys)?, &values, last_numbers(&batch))?;
        }
        latest.outdated()
    }

    /// The condition that a change precedes the stored row, if the table has the columns to tell.
    fn older_than_stored(&self, schema: &Schema) -> Option<Expr> {
        let mut ways = Vec::new();
        let mut ties = Vec::new();
        for name in &self.latest_by {
            let given = given_for(schema.column(name).ok()?);
            let is_less = given.clone().less_than(expr::target(name));
            ways.push(Expr::And([ties.clone(), vec![is_less]].concat()));
            ties.push(given.equals(expr::target(name)));
        }
        Some(Expr::Or(ways))
    }
}

/// The column in whose type the source's column `name` orders changes, and that column itself.
fn rank_column(name: &str, schema: &Schema, scope: &Scope<'_>) -> Result<(Field, Field)> {
    let own = scope.source_column(name)?;
    let like =
        schema.column(name).map_or_else(|_| Field::new(name, own.kind().clone()), Clone::clone);
    if !like.kind().is_ordered() {
        return Err(Error::invalid(format!("`{name}`, of type {}, has no order", like.kind())));
    }
    Ok((like, own))
}

/// The source's value for `column`, in its type.
fn given_for(column: &Field) -> Expr {
    Expr::Cast(Box::new(expr::source(&column.name)), column.kind().clone().into())
}

/// The rule for the rows that the update of `bound` gives another partition, if it can.
fn moving(bound: &Bound, schema: &Schema, scope: &Scope<'_>) -> Result<Option<Rule>> {
    let Some(Rule { effect: Effect::Update(set), .. }) = bound.matched.last() else {
        return Ok(None);
    };
    let columns = set.iter().map(|(column, _)| column);
    let differs = |column: &Field| {
        Expr::Call("is_distinct_from".into(), vec![given_for(column), expr::target(&column.name)])
    };
    let changes = columns.filter(|column| schema.partition_keys.contains(&column.name));
    let changes = Vec::from_iter(changes.map(differs));
    if changes.is_empty() {
        return Ok(None);
    }
    let mut values = set.clone();
    for column in schema.fields.iter().filter(|column| set.iter().all(|(own, _)| own != *column)) {
        values.push((column.clone(), scope.formula(&expr::target(&column.name))?));
    }
    Ok(Some(Rule { condition: scope.condition(&Expr::Or(changes))?, effect: Effect::Move(values) }))
}

/// Says that `keys` match within partitions, once for each table that a process changes.
fn tell_of_partitions(table: &Opened, keys: &[String]) {
    static TOLD: LazyLock<PerProcess<HashSet<String>>> = LazyLock::new(PerProcess::default);
    if TOLD.with(|told| told.insert(table.table().to_string())) {
        tracing::warn!(
            "the upsert matches `{}` within each partition, so a row with another `{}` is added \
             beside the old one; to move it, upsert across partitions",
            keys.join("`, `"),
            table.schema.partition_keys.join("` or `")
        );
    }
}
