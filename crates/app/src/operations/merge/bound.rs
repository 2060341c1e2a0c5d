//! A merge with its columns found on both sides.

use arrow::datatypes::SchemaRef;
use rowsmith_compute::join::Matching;
use rowsmith_domain::commit::KeyColumn;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::merge::{Action, Effect, Merge, Rule, rules};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result, tracking};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::Source;
use super::clauses::columns_read_by;
use crate::changing::{Intent, kind_of};
use crate::table::Opened;

/// Which source rows are looked up in the table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lookup {
    EveryRow,
    /// The others of a key are passed over.
    LastOfEachKey,
    /// All are inserted, and the table's merge engine does the rest.
    None,
}

pub(super) struct Bound {
    /// Each key's column in the table, and in the source.
    pub(super) keys: Vec<(Field, Field)>,
    pub(super) matching: Matching,
    pub(super) lookup: Lookup,
    /// The source rows that do not count, since their key has a later change.
    pub(super) outdated: RowIds,
    /// Whether the user is told of source rows that match nothing.
    pub(super) expects_matches: bool,
    pub(super) target_condition: Predicate,
    /// The source's columns, under the names that the rules know them by.
    pub(super) source_schema: SchemaRef,
    pub(super) matched: Vec<Rule>,
    pub(super) not_matched: Vec<Rule>,
    pub(super) not_matched_by_source: Vec<Rule>,
}

impl Bound {
    pub(super) fn new(
        table: &Opened,
        source: &Source,
        merge: &Merge,
        lookup: Lookup,
    ) -> Result<Self> {
        let kind = kind_of(&table.schema);
        let schema = &table.schema;
        let alone = table.scope();
        let both = alone.with_source(&source.columns);
        let clauses =
            || merge.matched.iter().chain(&merge.not_matched).chain(&merge.not_matched_by_source);
        if merge.keys.is_empty() || clauses().next().is_none() {
            return Err(Error::invalid("a merge needs a key and a clause"));
        }
        let key = |key| {
            let target = tracking::operand(schema, super::key_column(schema, key)?)?;
            Ok((target, both.source_column(&key.source)?))
        };
        let renamed = source.columns.iter().map(|column| both.source_column(&column.name));
        let renamed = renamed.collect::<Result<Vec<_>>>()?;
        let bound = Self {
            keys: merge.keys.iter().map(key).collect::<Result<_>>()?,
            matching: Matching {
                nulls_match: merge.keys.iter().map(|key| key.nulls_match).collect(),
                last_wins: lookup == Lookup::LastOfEachKey,
                zeros_differ: kind.tells_zeros_apart(),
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
            lookup,
            outdated: RowIds::default(),
            expects_matches: false,
        };
        let is_star = |action: &Action| matches!(action, Action::UpdateAll | Action::InsertAll);
        // An upsert has refused unknown columns already.
        if lookup == Lookup::EveryRow && clauses().any(|clause| is_star(&clause.action)) {
            bound.check_spelling(table, source.columns.iter().zip(&renamed))?;
        }
        if bound.not_matched.iter().any(|rule| matches!(rule.effect, Effect::Insert(_))) {
            schema.check_writable(&schema.fields)?;
        }
        let mut acting = bound.matched.iter().chain(&bound.not_matched_by_source);
        if acting.any(|rule| matches!(rule.effect, Effect::Update(_))) {
            kind.check(table, Intent::Update)?;
        }
        Ok(bound)
    }

    pub(super) fn source_key(&self) -> Vec<Field> {
        self.keys.iter().map(|(_, source)| source.clone()).collect()
    }

    pub(super) fn target_key(&self) -> Vec<Field> {
        self.keys.iter().map(|(target, _)| target.clone()).collect()
    }

    /// The key that its new rows have because no row of the table had it.
    pub(super) fn new_key(&self) -> Vec<KeyColumn> {
        let key = self.target_key();
        if self.not_matched.is_empty() || key.iter().any(tracking::is_id) {
            return Vec::new();
        }
        let columns = key.iter().zip(&self.matching.nulls_match);
        columns
            .map(|(column, nulls_match)| KeyColumn { id: column.id, nulls_match: *nulls_match })
            .collect()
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
}
