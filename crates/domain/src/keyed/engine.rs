//! The merge engines, as a table's options set them up.

use std::collections::BTreeMap;

use super::RowKind;
use crate::ids::FieldId;
use crate::options::Reader;
use crate::schema::Schema;
use crate::types::{Field, TypeKind};
use crate::{Error, Result};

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
        /// The columns that order each sequence group.
        groups: Vec<Vec<Field>>,
        /// Whether it is `aggregation`, and not `partial-update`.
        aggregates: bool,
        /// Whether a row of kind `-D` removes its key.
        removes_on_delete: bool,
    },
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

/// An aggregate function, as one column uses it.
#[derive(Debug, Clone, PartialEq)]
pub struct Aggregate {
    /// The function.
    pub function: Function,
    /// `fields.<column>.ignore-retract`.
    pub ignores_retractions: bool,
}

/// The aggregate functions that Rowsmith has.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "they are named as in Paimon")]
pub enum Function {
    Sum,
    Min,
    Max,
    FirstValue,
    FirstNonNullValue,
    LastValue,
    LastNonNullValue,
    BoolAnd,
    BoolOr,
    /// With this delimiter.
    Listagg(String),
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
        let (mut groups, mut group_of) = (Vec::new(), BTreeMap::new());
        for (key, members) in schema.options.iter().filter(|_| !aggregates) {
            let Some(orders) =
                key.strip_prefix("fields.").and_then(|key| key.strip_suffix(".sequence-group"))
            else {
                continue;
            };
            let named = |names: &str| {
                schema
                    .columns_named(&Vec::from_iter(names.split(',').map(str::to_owned)))
                    .map_err(|error| error.within(key))
            };
            let orders = named(orders)?;
            for column in orders.iter().chain(&named(members)?) {
                let other =
                    group_of.insert(column.id, groups.len()).filter(|other| *other != groups.len());
                if other.is_some() || schema.primary_keys.contains(&column.name) {
                    return Err(Error::invalid(format!(
                        "{key}: `{}` is a key, or in another sequence group",
                        column.name
                    )));
                }
            }
            groups.push(orders);
        }
        let rule = |column: &Field| {
            let group = group_of.get(&column.id).copied();
            let is_plain = schema.primary_keys.contains(&column.name)
                || groups.iter().flatten().any(|order| order == column);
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
        Ok(Self::ByColumn {
            rules,
            groups,
            aggregates,
            removes_on_delete: read.is_on(&format!("{name}.remove-record-on-delete"))?,
        })
    }

    /// The columns that order its sequence groups.
    pub fn group_columns(&self) -> Vec<Field> {
        if let Self::ByColumn { groups, .. } = self { groups.concat() } else { Vec::new() }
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

    /// Refuses unless a row of kind `-D` removes its key.
    pub(super) fn check_removal(&self) -> Result<()> {
        let advice = match self {
            Self::Deduplicate => return Ok(()),
            Self::ByColumn { removes_on_delete: true, groups, .. } if groups.is_empty() => {
                return Ok(());
            }
            Self::FirstRow => "`first-row` cannot delete a row",
            Self::ByColumn { aggregates: true, .. } => {
                "`aggregation` deletes a row only with `aggregation.remove-record-on-delete`"
            }
            Self::ByColumn { .. } => {
                "`partial-update` deletes a row only with `partial-update.remove-record-on-delete` and no sequence group"
            }
        };
        Err(Error::invalid(format!("the merge engine {advice}")))
    }
}

impl Aggregate {
    fn of(name: &str, column: &Field, read: &Reader<'_>) -> Result<Self> {
        let (kind, key) =
            (column.kind(), |setting: &str| format!("fields.{}.{setting}", column.name));
        let function = match name {
            "sum" if kind.is_number() => Function::Sum,
            "min" if kind.is_ordered() => Function::Min,
            "max" if kind.is_ordered() => Function::Max,
            "first_value" => Function::FirstValue,
            "first_non_null_value" | "first_not_null_value" => Function::FirstNonNullValue,
            "last_value" => Function::LastValue,
            "last_non_null_value" => Function::LastNonNullValue,
            "bool_and" if *kind == TypeKind::Boolean => Function::BoolAnd,
            "bool_or" if *kind == TypeKind::Boolean => Function::BoolOr,
            "listagg" if kind.is_text() && !read.is_on(&key("distinct"))? => Function::Listagg(
                read.0.get(&key("list-agg-delimiter")).map_or(",", |given| given).to_owned(),
            ),
            _ => {
                return Err(Error::unsupported(format!(
                    "aggregate function `{name}` is not supported, or not on `{}` of type {kind} with its options",
                    column.name
                )));
            }
        };
        Ok(Self { function, ignores_retractions: read.is_on(&key("ignore-retract"))? })
    }

    fn takes_retractions(&self) -> bool {
        self.ignores_retractions
            || matches!(
                self.function,
                Function::Sum | Function::LastValue | Function::LastNonNullValue
            )
    }
}
