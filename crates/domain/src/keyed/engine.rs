//! The merge engines, as a table's options set them up.

use std::collections::BTreeMap;

use super::{Aggregate, Function, RowKind};
use crate::ids::FieldId;
use crate::options::Reader;
use crate::schema::Schema;
use crate::types::Field;
use crate::{Error, Result};

const REMOVING_GROUPS: &str = "partial-update.remove-record-on-sequence-group";

/// How the rows of one key become one.
#[derive(Debug, Clone, PartialEq)]
pub enum Engine {
    /// The last row counts.
    Deduplicate,
    /// The first row counts.
    FirstRow,
    /// Each column has its own rule.
    ByColumn {
        /// The rules.
        rules: BTreeMap<FieldId, ColumnRule>,
        /// The sequence groups.
        groups: Vec<SequenceGroup>,
        /// Whether it is `aggregation`, and not `partial-update`.
        aggregates: bool,
        /// Whether every row of kind `-D` removes its key.
        removes_on_delete: bool,
    },
}

/// Columns that take a row's values only if the row is not late.
#[derive(Debug, Clone, PartialEq)]
pub struct SequenceGroup {
    /// The columns that say whether it is late. A row with only nulls there leaves the group alone.
    pub ordering: Vec<Field>,
    /// Whether a row of kind `-D` that is not late removes its key.
    pub removes_on_delete: bool,
}

/// How one column's values are merged.
#[derive(Debug, Clone, PartialEq)]
pub struct ColumnRule {
    /// The column's name.
    pub name: String,
    /// The index of the sequence group that it belongs to or orders.
    pub group: Option<usize>,
    /// Without one, the last value counts; outside a group, the last that is not null.
    pub aggregate: Option<Aggregate>,
}

/// A table's sequence groups.
#[derive(Default)]
struct Groups {
    groups: Vec<SequenceGroup>,
    /// The index of each column's group.
    group_of: BTreeMap<FieldId, usize>,
}

impl Groups {
    fn of(schema: &Schema) -> Result<Self> {
        let mut all = Self::default();
        for (key, members) in &schema.options {
            let ordering =
                key.strip_prefix("fields.").and_then(|key| key.strip_suffix(".sequence-group"));
            if let Some(ordering) = ordering {
                all.add(schema, ordering, members).map_err(|error| error.within(key))?;
            }
        }
        for name in Reader(&schema.options).names(REMOVING_GROUPS) {
            let is_named = |group: &&mut SequenceGroup| {
                group.ordering.iter().any(|column| column.name == name)
            };
            let Some(group) = all.groups.iter_mut().find(is_named) else {
                return Err(Error::invalid(format!(
                    "`{REMOVING_GROUPS}`: `{name}` orders no sequence group"
                )));
            };
            group.removes_on_delete = true;
        }
        Ok(all)
    }

    fn add(&mut self, schema: &Schema, ordering: &str, members: &str) -> Result<()> {
        let named = |names: &str| {
            schema.columns_named(&Vec::from_iter(names.split(',').map(str::to_owned)))
        };
        let ordering = named(ordering)?;
        let index = self.groups.len();
        for column in ordering.iter().chain(&named(members)?) {
            let earlier = self.group_of.insert(column.id, index);
            let is_taken = earlier.is_some_and(|earlier| earlier != index);
            if is_taken || schema.primary_keys.contains(&column.name) {
                return Err(Error::invalid(format!(
                    "`{}` is a key, or in another sequence group",
                    column.name
                )));
            }
        }
        self.groups.push(SequenceGroup { ordering, removes_on_delete: false });
        Ok(())
    }
}

impl Engine {
    pub(super) fn of(schema: &Schema, ordering: &[Field]) -> Result<Self> {
        let read = Reader(&schema.options);
        let (name, aggregates) = match read.text("merge-engine").as_deref() {
            None | Some("deduplicate") => return Ok(Self::Deduplicate),
            Some("first-row") => return Ok(Self::FirstRow),
            Some("partial-update") => ("partial-update", false),
            Some("aggregation") => ("aggregation", true),
            Some(other) => {
                return Err(Error::unsupported(format!("merge engine `{other}` is not supported")));
            }
        };
        let Groups { groups, group_of } =
            if aggregates { Groups::default() } else { Groups::of(schema)? };
        let rule = |column: &Field| {
            // All rows of a bucket have the same value there, and none may change it.
            let is_partition = schema.partition_keys.contains(&column.name);
            let group = if is_partition { None } else { group_of.get(&column.id).copied() };
            let is_plain = is_partition
                || schema.primary_keys.contains(&column.name)
                || groups.iter().any(|group| group.ordering.contains(column));
            let given = read
                .text(&format!("fields.{}.aggregate-function", column.name))
                .or(read.text("fields.default-aggregate-function"));
            let function = match given.as_deref() {
                _ if is_plain => None,
                _ if ordering.contains(column) => aggregates.then_some("last_value"),
                Some(name) if !aggregates && group.is_none() && name != "last_non_null_value" => {
                    return Err(Error::invalid(format!(
                        "column `{}` needs a sequence group for `{name}`",
                        column.name
                    )));
                }
                given => given.or(aggregates.then_some("last_non_null_value")),
            };
            let aggregate = function.map(|name| Aggregate::of(name, column, &read)).transpose()?;
            Ok((column.id, ColumnRule { name: column.name.clone(), group, aggregate }))
        };
        let rules = schema.fields.iter().map(rule).collect::<Result<_>>()?;
        let removes_on_delete = read.is_on(&format!("{name}.remove-record-on-delete"))?;
        Ok(Self::ByColumn {
            rules,
            removes_on_delete: removes_on_delete && groups.is_empty(),
            groups,
            aggregates,
        })
    }

    fn groups(&self) -> &[SequenceGroup] {
        if let Self::ByColumn { groups, .. } = self { groups } else { &[] }
    }

    /// The columns that order its sequence groups.
    pub fn group_columns(&self) -> Vec<Field> {
        self.groups().iter().flat_map(|group| group.ordering.clone()).collect()
    }

    /// The columns that order the sequence groups through which rows are deleted.
    pub fn removing_columns(&self) -> Vec<Field> {
        let removing = self.groups().iter().filter(|group| group.removes_on_delete);
        removing.flat_map(|group| group.ordering.clone()).collect()
    }

    /// Refuses if it cannot merge one of `columns`.
    pub fn check_merges(&self, columns: &[Field]) -> Result<()> {
        let Self::ByColumn { rules, .. } = self else { return Ok(()) };
        for rule in columns.iter().filter_map(|column| rules.get(&column.id)) {
            if let Some(Aggregate { function: Function::Refused(refusal), .. }) = &rule.aggregate {
                return Err(refusal.clone());
            }
        }
        Ok(())
    }

    /// Refuses a retraction on which every later read of its key would fail.
    pub(crate) fn check_retraction(&self, kind: RowKind) -> Result<()> {
        let Self::ByColumn { rules, groups, aggregates, removes_on_delete } = self else {
            return self.check_removal();
        };
        match (aggregates, groups.is_empty()) {
            (true, _) if *removes_on_delete && kind == RowKind::Delete => return Ok(()),
            (false, true) => return self.check_removal(),
            _ => {}
        }
        let is_stuck = |rule: &&ColumnRule| {
            (*aggregates || rule.group.is_some())
                && rule.aggregate.as_ref().is_some_and(|aggregate| !aggregate.takes_retractions())
        };
        rules.values().find(is_stuck).map_or(Ok(()), |ColumnRule { name, .. }| {
            Err(Error::invalid(format!("the aggregate function of `{name}` cannot take a row back; see `fields.{name}.ignore-retract`")))
        })
    }

    /// Refuses unless a row of kind `-D` can remove its key.
    pub(super) fn check_removal(&self) -> Result<()> {
        let advice = match self {
            Self::Deduplicate | Self::ByColumn { removes_on_delete: true, .. } => return Ok(()),
            // Java retracts the columns that it meets before the one that removes the row.
            Self::ByColumn { groups, .. } if groups.iter().any(|group| group.removes_on_delete) => {
                return self.check_retraction(RowKind::Delete);
            }
            Self::FirstRow => "`first-row` cannot delete a row",
            Self::ByColumn { aggregates: true, .. } => {
                "`aggregation` deletes a row only with `aggregation.remove-record-on-delete`"
            }
            Self::ByColumn { .. } => {
                "`partial-update` deletes a row only with `partial-update.remove-record-on-delete` and no sequence group, or with `partial-update.remove-record-on-sequence-group`"
            }
        };
        Err(Error::invalid(format!("the merge engine {advice}")))
    }
}
