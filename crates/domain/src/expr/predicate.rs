//! Bound conditions, and what statistics say about them.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::{Comparison, Formula, distinct_columns};
use crate::datum::Datum;
use crate::ids::FieldId;
use crate::stats::ColumnStats;
use crate::types::Field;

/// A condition without `NOT`, whose constants have their columns' types.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Predicate {
    /// Every part matches.
    All(Vec<Predicate>),
    /// Some part matches.
    Any(Vec<Predicate>),
    /// One column passes a test.
    Test(Field, Test),
    /// This is true. Statistics say nothing about it.
    Holds(Formula),
}

/// A test of one value. A null passes only [`Test::Null`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Test {
    /// It compares so with a constant.
    Compare(Comparison, Datum),
    /// It is one of the constants.
    In {
        /// The constants, ascending.
        values: Vec<Datum>,
        /// It is none of them instead.
        negated: bool,
    },
    /// It is null.
    Null {
        /// It is not null instead.
        negated: bool,
    },
    /// It fits a `LIKE` pattern.
    Like {
        /// The pattern.
        pattern: String,
        /// It does not fit instead.
        negated: bool,
    },
}

impl Predicate {
    /// Matches every row.
    pub const ALWAYS: Self = Self::All(Vec::new());
    /// Matches no row.
    pub const NEVER: Self = Self::Any(Vec::new());

    /// The columns that it reads, each once.
    pub fn columns(&self) -> Vec<Field> {
        distinct_columns(match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::columns).collect(),
            Self::Test(column, _) => vec![column.clone()],
            Self::Holds(formula) => formula.columns(),
        })
    }

    /// A condition on `columns` alone that every matching row meets.
    #[must_use]
    pub fn only_on(&self, columns: &[Field]) -> Self {
        let each = |parts: &[Self]| parts.iter().map(|part| part.only_on(columns)).collect();
        match self {
            Self::All(parts) => Self::All(each(parts)),
            Self::Any(parts) => Self::Any(each(parts)),
            Self::Test(column, _) if columns.contains(column) => self.clone(),
            _ => Self::ALWAYS,
        }
    }

    /// False only if none of `rows` rows with these statistics can match.
    pub fn may_match(&self, stats: &HashMap<FieldId, ColumnStats>, rows: u64) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.may_match(stats, rows)),
            Self::Any(parts) => parts.iter().any(|part| part.may_match(stats, rows)),
            Self::Test(column, test) => {
                stats.get(&column.id).is_none_or(|s| test.may_pass(s, rows))
            }
            Self::Holds(_) => true,
        }
    }

    /// True only if all of `rows` rows with these statistics match.
    #[doc(hidden)]
    pub fn must_match(&self, stats: &HashMap<FieldId, ColumnStats>, rows: u64) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.must_match(stats, rows)),
            Self::Any(parts) => parts.iter().any(|part| part.must_match(stats, rows)),
            Self::Test(column, test) => {
                stats.get(&column.id).is_some_and(|stats| test.must_pass(stats, rows))
            }
            Self::Holds(_) => false,
        }
    }
}

impl Test {
    /// False only if none of `rows` values with these statistics can pass.
    pub fn may_pass(&self, stats: &ColumnStats, rows: u64) -> bool {
        let all_null = stats.nulls == Some(rows);
        match self {
            Self::Null { negated: false } => stats.nulls != Some(0),
            _ if all_null => false,
            Self::Compare(op, value) => may_compare(stats, *op, value),
            Self::In { values, negated: false } => {
                let below_min = |value: &Datum| !may_compare(stats, Comparison::AtMost, value);
                let mut rest = values[values.partition_point(below_min)..].iter();
                let (first, last) = (rest.next(), rest.next_back());
                first.into_iter().chain(last).any(|v| may_compare(stats, Comparison::Equal, v))
            }
            Self::In { values, negated: true } => {
                values.iter().all(|value| may_compare(stats, Comparison::NotEqual, value))
            }
            Self::Like { pattern, negated: false } => {
                let prefix = pattern.split(['%', '_', '\\']).next().unwrap_or_default();
                let min_is_past = matches!(&stats.min, Some(Datum::Text(min))
                    if min.as_str() > prefix && !min.starts_with(prefix));
                !min_is_past && may_compare(stats, Comparison::AtLeast, &Datum::Text(prefix.into()))
            }
            Self::Null { negated: true } | Self::Like { negated: true, .. } => true,
        }
    }

    /// True only if all of `rows` values with these statistics pass.
    fn must_pass(&self, stats: &ColumnStats, rows: u64) -> bool {
        let opposite = match self {
            Self::Null { negated } => return stats.nulls == Some(if *negated { 0 } else { rows }),
            Self::Compare(op, value) => Self::Compare(op.negated(), value.clone()),
            Self::In { values, negated } => Self::In { values: values.clone(), negated: !negated },
            Self::Like { pattern, negated } => {
                Self::Like { pattern: pattern.clone(), negated: !negated }
            }
        };
        stats.nulls == Some(0) && !opposite.may_pass(stats, rows)
    }
}

fn may_compare(stats: &ColumnStats, op: Comparison, value: &Datum) -> bool {
    let order = |bound: &Option<Datum>| bound.as_ref().filter(|b| !b.is_nan())?.compare(value);
    let (min, max) = (order(&stats.min), order(&stats.max));
    // Some writers leave NaN, the greatest float, out of the bounds.
    let hidden_nan = matches!(value, Datum::Float(_))
        && Datum::Float(f64::NAN).compare(value).is_some_and(|order| op.holds(order));
    hidden_nan
        || match op {
            Comparison::Equal => min.is_none_or(Ordering::is_le) && max.is_none_or(Ordering::is_ge),
            Comparison::NotEqual => min != Some(Ordering::Equal) || max != Some(Ordering::Equal),
            Comparison::Less | Comparison::AtMost => min.is_none_or(|order| op.holds(order)),
            Comparison::Greater | Comparison::AtLeast => max.is_none_or(|order| op.holds(order)),
        }
}
