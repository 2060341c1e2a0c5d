//! A merge with its columns found on both sides.

use arrow::datatypes::SchemaRef;
use rowsmith_compute::join::Matching;
use rowsmith_domain::commit::KeyColumn;
use rowsmith_domain::expr::{Formula, Predicate, distinct_columns};
use rowsmith_domain::merge::{Action, Effect, Merge, Rule, rules};
use rowsmith_domain::options::UpdateStrategy;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::Source;
use super::clauses::{columns_read_by, target_columns};
use crate::handle::Opened;
use crate::mutation::{Mutation, require_whole_rows};

pub(super) struct Bound {
    /// Each key's column in the table, and in the source.
    pub(super) keys: Vec<(Field, Field)>,
    pub(super) matching: Matching,
    /// Without this, no source row is matched.
    pub(super) looks_up: bool,
    pub(super) target_condition: Predicate,
    /// The source's columns, under the names that the rules know them by.
    pub(super) source_schema: SchemaRef,
    pub(super) matched: Vec<Rule>,
    pub(super) not_matched: Vec<Rule>,
    pub(super) not_matched_by_source: Vec<Rule>,
    /// See [`for_strategy`].
    pub(super) reinserted: Option<Vec<Field>>,
}

impl Bound {
    pub(super) fn new(table: &Opened, source: &Source, merge: &Merge) -> Result<Self> {
        let (schema, alone) = (&table.schema, table.scope());
        let both = alone.with_source(&source.columns);
        let clauses =
            || merge.matched.iter().chain(&merge.not_matched).chain(&merge.not_matched_by_source);
        if merge.keys.is_empty() || clauses().next().is_none() {
            return Err(Error::invalid("a merge needs a key and a clause"));
        }
        let key = |key| Ok((super::key_column(schema, key)?, both.source_column(&key.source)?));
        let renamed = source.columns.iter().map(|column| both.source_column(&column.name));
        let renamed = renamed.collect::<Result<Vec<_>>>()?;
        let mut bound = Self {
            keys: merge.keys.iter().map(key).collect::<Result<_>>()?,
            matching: Matching {
                nulls_match: merge.keys.iter().map(|key| key.nulls_match).collect(),
                last_wins: false,
                zeros_differ: table.keyed.is_some(),
            },
            target_condition: table
                .condition(merge.target_condition.as_ref())
                .map_err(|error| error.within("ON"))?,
            source_schema: arrow_types::schema(&renamed, Nanos::Timestamp),
            matched: rules(&merge.matched, false, &merge.keys, schema, &both)?,
            not_matched: rules(
                &merge.not_matched,
                true,
                &merge.keys,
                schema,
                &both.without_target(),
            )?,
            not_matched_by_source: rules(&merge.not_matched_by_source, false, &[], schema, &alone)?,
            reinserted: None,
            looks_up: true,
        };
        if clauses().any(|clause| matches!(clause.action, Action::UpdateAll | Action::InsertAll)) {
            bound.check_spelling(table, source.columns.iter().zip(&renamed))?;
        }
        if bound.not_matched.iter().any(|rule| matches!(rule.effect, Effect::Insert(_))) {
            schema.check_writable(&schema.fields)?;
        }
        bound.reinserted =
            for_strategy(table, bound.matched.iter_mut().chain(&mut bound.not_matched_by_source))?;
        if bound.reinserted.is_some() {
            bound.take_keys_from_source();
        }
        Ok(bound)
    }

    pub(super) fn source_key(&self) -> Vec<Field> {
        self.keys.iter().map(|(_, source)| source.clone()).collect()
    }

    pub(super) fn target_key(&self) -> Vec<Field> {
        self.keys.iter().map(|(target, _)| target.clone()).collect()
    }

    /// Notes what it took for granted in finding `matched`, and in not finding the other keys.
    pub(super) fn note_premises(&self, mutation: &mut Mutation<'_>, matched: &RowIds) {
        let (premises, key) = (&mut mutation.premises, self.target_key());
        premises.searched(
            &[&key[..], &self.target_condition.columns()].concat(),
            &mutation.view.job.plan.row_ids(),
        );
        premises.read(&target_columns(&self.matched), matched);
        premises.live |= matched;
        if !self.not_matched.is_empty() && !key.iter().any(Field::is_row_id) {
            let columns = key.iter().zip(&self.matching.nulls_match);
            premises.new_key = columns
                .map(|(column, nulls_match)| KeyColumn { id: column.id, nulls_match: *nulls_match })
                .collect();
        }
    }

    /// `*` passes over a column that only one side has. If each side has one that nothing uses,
    /// that is more likely a misspelling, and its values would be lost without a word.
    fn check_spelling<'a>(
        &self,
        table: &Opened,
        mut source: impl Iterator<Item = (&'a Field, &'a Field)>,
    ) -> Result<()> {
        let rules = || self.matched.iter().chain(&self.not_matched);
        let mut read = Vec::from_iter(
            columns_read_by(&self.matched).chain(columns_read_by(&self.not_matched)),
        );
        read.extend(self.source_key());
        let mut set =
            Vec::from_iter(rules().flat_map(Rule::values).map(|(column, _)| column.clone()));
        set.extend(self.target_key());
        let unread = source.find(|(column, renamed)| {
            !read.contains(renamed) && table.schema.readable_column(&column.name).is_err()
        });
        match unread.zip(table.schema.fields.iter().find(|column| !set.contains(column))) {
            Some(((extra, _), unset)) => Err(Error::invalid(format!(
                "the table has no column `{}`, and the source has no `{}`; name the columns instead of `*`, or let the merge add columns",
                extra.name, unset.name
            ))),
            None => Ok(()),
        }
    }

    /// A matched row's key is at hand in the source, and need not be read again.
    fn take_keys_from_source(&mut self) {
        for rule in &mut self.matched {
            let Effect::Update(values) = &mut rule.effect else { continue };
            for (target, source) in &self.keys {
                let kept = (target.clone(), Formula::column(target.clone()));
                if let Some((_, value)) = values.iter_mut().find(|value| **value == kept) {
                    *value = Formula::column(source.clone());
                }
            }
        }
    }
}

/// If changed rows are to be reinserted, makes each updating rule keep the columns that it does
/// not set, and returns those that any does set.
pub(super) fn for_strategy<'a>(
    table: &Opened,
    rules: impl Iterator<Item = &'a mut Rule>,
) -> Result<Option<Vec<Field>>> {
    match table.settings.update_strategy {
        _ if table.keyed.is_some() => {}
        UpdateStrategy::Rewrite => return Ok(None),
        UpdateStrategy::Reinsert => {
            table.settings.require_deletion_vectors("`rowsmith.update-strategy` = reinsert")?
        }
    }
    table.schema.check_writable(&table.schema.fields)?;
    let mut assigned = Vec::new();
    for rule in rules {
        let Effect::Update(values) = &mut rule.effect else { continue };
        require_whole_rows(table)?;
        let set = Vec::from_iter(values.iter().map(|(column, _)| column.clone()));
        let kept = table.schema.fields.iter().filter(|column| !set.contains(column));
        values.extend(kept.map(|column| (column.clone(), Formula::column(column.clone()))));
        assigned.extend(set);
    }
    Ok(Some(distinct_columns(assigned)))
}
