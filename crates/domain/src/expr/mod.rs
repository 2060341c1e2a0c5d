//! Expressions: an [`Expr`] as the user wrote it; once bound in a [`Scope`], a [`Predicate`] for a
//! condition and a [`Formula`] for a value.

pub mod cast;
pub mod java;

mod bind;
mod calendar;
mod constants;
mod folding;
mod formula;
mod function;
mod kernel;
mod nested;
mod numbers;
mod predicate;
mod scope;
mod strings;
mod time;
mod time_format;
mod typing;

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

pub use calendar::Unit;
pub use formula::{Formula, Step, distinct_columns};
pub use function::Function;
pub use kernel::{JsonKernel, Kernel, ListKernel, RegexKernel};
pub use predicate::{Predicate, Test};
pub use scope::Scope;
pub use time::TimeFunction;

use crate::types::DataType;

/// How deeply expressions may nest. A chain of `AND`s or of `OR`s is one level.
pub const MAX_EXPR_DEPTH: usize = 64;

/// An expression over a row, with SQL's meaning: a comparison with null matches nothing.
///
/// ```
/// use rowsmith_domain::expr::col;
///
/// let recent_cats = col("label").equals("cat").and(col("day").at_least("2026-01-01"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Expr {
    /// A column's value.
    Column(String),
    /// In a merge, the value of a column of the source.
    Source(String),
    /// In a merge, the value of a column of the table.
    Target(String),
    /// A function or an operator, such as `lower` or `+`, of these arguments.
    Call(String, Vec<Expr>),
    /// The result of the first branch whose condition is true, or else the last value.
    Case(Vec<(Expr, Expr)>, Box<Expr>),
    /// A value as another type.
    Cast(Box<Expr>, DataType),
    /// The same, but null where that fails.
    TryCast(Box<Expr>, DataType),
    /// A constant.
    Literal(Literal),
    /// Two values compared.
    Compare(Box<Expr>, Comparison, Box<Expr>),
    /// Whether a value is null.
    IsNull(Box<Expr>),
    /// Whether a value is one of several constants.
    In(Box<Expr>, Vec<Literal>),
    /// Whether text fits a pattern: `%` is any text, `_` any character, and `\` escapes.
    Like(Box<Expr>, String),
    /// The opposite.
    Not(Box<Expr>),
    /// All of these.
    And(Vec<Expr>),
    /// Any of these.
    Or(Vec<Expr>),
}

/// A constant. It takes its type from the column it meets; dates and times are ISO 8601 text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Literal {
    /// Null.
    Null,
    /// True or false.
    Bool(bool),
    /// A number, as written.
    Number(String),
    /// Text.
    Text(String),
    /// Bytes.
    Bytes(Vec<u8>),
}

/// How two values are compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<>`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    AtMost,
    /// `>`
    Greater,
    /// `>=`
    AtLeast,
}

impl Comparison {
    /// Whether it holds when the left value has this `order` to the right one.
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::AtLeast,
            Self::AtMost => Self::Greater,
            Self::Greater => Self::AtMost,
            Self::AtLeast => Self::Less,
        }
    }

    fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            Self::Equal | Self::NotEqual => self,
        }
    }
}

/// The column of that name.
pub fn col(name: impl Into<String>) -> Expr {
    Expr::Column(name.into())
}

/// The source's column of that name, in a merge.
pub fn source(name: impl Into<String>) -> Expr {
    Expr::Source(name.into())
}

/// The table's column of that name, in a merge.
pub fn target(name: impl Into<String>) -> Expr {
    Expr::Target(name.into())
}

impl Expr {
    /// `self <comparison> other`.
    #[must_use]
    pub fn compare(self, comparison: Comparison, other: impl Into<Self>) -> Self {
        Self::Compare(Box::new(self), comparison, Box::new(other.into()))
    }

    /// `self = other`.
    #[must_use]
    pub fn equals(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::Equal, other)
    }

    /// `self < other`.
    #[must_use]
    pub fn less_than(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::Less, other)
    }

    /// `self <= other`.
    #[must_use]
    pub fn at_most(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::AtMost, other)
    }

    /// `self > other`.
    #[must_use]
    pub fn greater_than(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::Greater, other)
    }

    /// `self >= other`.
    #[must_use]
    pub fn at_least(self, other: impl Into<Self>) -> Self {
        self.compare(Comparison::AtLeast, other)
    }

    /// `self IS NULL`.
    #[must_use]
    pub fn is_null(self) -> Self {
        Self::IsNull(Box::new(self))
    }

    /// `self IN (values)`.
    #[must_use]
    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Literal>>) -> Self {
        Self::In(Box::new(self), values.into_iter().map(Into::into).collect())
    }

    /// `self LIKE pattern`.
    #[must_use]
    pub fn like(self, pattern: impl Into<String>) -> Self {
        Self::Like(Box::new(self), pattern.into())
    }

    /// `self AND other`.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let mut all = if let Self::And(all) = self { all } else { vec![self] };
        all.push(other);
        Self::And(all)
    }

    /// `self OR other`.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let mut any = if let Self::Or(any) = self { any } else { vec![self] };
        any.push(other);
        Self::Or(any)
    }

    /// Whether it has the column `name`, bare or as the source's.
    #[doc(hidden)]
    pub fn mentions(&self, name: &str) -> bool {
        match self {
            Self::Column(own) | Self::Source(own) => own == name,
            Self::Target(_) | Self::Literal(_) => false,
            Self::Call(_, parts) | Self::And(parts) | Self::Or(parts) => {
                parts.iter().any(|part| part.mentions(name))
            }
            Self::Case(branches, otherwise) => {
                otherwise.mentions(name)
                    || branches
                        .iter()
                        .any(|(when, then)| when.mentions(name) || then.mentions(name))
            }
            Self::Compare(left, _, right) => left.mentions(name) || right.mentions(name),
            Self::Cast(inner, _)
            | Self::TryCast(inner, _)
            | Self::IsNull(inner)
            | Self::In(inner, _)
            | Self::Like(inner, _)
            | Self::Not(inner) => inner.mentions(name),
        }
    }
}

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident => $symbol:literal),*) => {$(
        impl<T: Into<Expr>> std::ops::$operator<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self::Call($symbol.to_owned(), vec![self, other.into()])
            }
        }
    )*};
}

operators!(Add::add => "+", Sub::sub => "-", Mul::mul => "*", Div::div => "/", Rem::rem => "%");

impl<T: Into<Literal>> From<T> for Expr {
    fn from(value: T) -> Self {
        Self::Literal(value.into())
    }
}

macro_rules! literals {
    ($($source:ty => $make:expr),* $(,)?) => {$(
        impl From<$source> for Literal {
            fn from(value: $source) -> Self {
                $make(value)
            }
        }
    )*};
}

literals! {
    bool => Self::Bool,
    i32 => |n: i32| Self::Number(n.to_string()),
    i64 => |n: i64| Self::Number(n.to_string()),
    f64 => |x: f64| Self::Number(constants::spell_double(x)),
    &str => |text: &str| Self::Text(text.to_owned()),
    String => Self::Text,
    Vec<u8> => Self::Bytes,
}
