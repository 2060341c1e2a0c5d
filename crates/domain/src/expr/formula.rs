//! Bound expressions that compute a value.

use super::{Comparison, Function, Kernel, TimeFunction, java};
use crate::datum::Datum;
use crate::types::{Field, TypeKind};
use crate::zone::Zone;

/// An expression whose names are columns and whose operands have the types that it works on.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Formula {
    /// The type of its values.
    pub kind: TypeKind,
    /// How they come about.
    pub step: Step,
    /// What that takes.
    pub operands: Vec<Formula>,
}

/// One operation. Unless said otherwise, a null operand makes the result null.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// A column's value.
    Column(Field),
    /// A constant.
    Constant(Datum),
    /// The operand as another type, with local times in this zone.
    Cast(Zone),
    /// The same, but null where that fails.
    TryCast(Zone),
    /// `+`, `-`, `*`, `/` or `%`.
    Arithmetic(char),
    /// Two values compared.
    Compare(Comparison),
    /// Whether two values differ, where null equals null.
    Distinct,
    /// Whether the operand is null.
    IsNull,
    /// Whether the operand is one of these ascending values; else null if one of them was.
    In(Vec<Datum>, bool),
    /// Whether text fits a pattern.
    Like,
    /// The opposite.
    Not,
    /// False if one operand is, else null if one is.
    And,
    /// True if one operand is, else null if one is.
    Or,
    /// Pairs of a condition and a result, then the result for all other rows. A result is only
    /// computed for the rows that take it.
    Case,
    /// The first operand that is not null. Later ones are only computed where they are needed.
    Coalesce,
    /// A function.
    Call(Function),
    /// A function that moves an instant on the calendar of this zone.
    CallIn(Function, Zone),
    /// A conversion of a date or a time.
    Time(TimeFunction),
    /// A function that is computed on whole arrays.
    Kernel(Kernel),
    /// An operation of a grant's rule.
    Java(java::Operation),
}

impl Formula {
    pub(super) fn new(kind: TypeKind, step: Step, operands: Vec<Self>) -> Self {
        Self { kind, step, operands }
    }

    /// The value of `column`.
    pub fn column(column: Field) -> Self {
        Self::new(column.kind().clone(), Step::Column(column), Vec::new())
    }

    pub(super) fn constant(kind: TypeKind, value: Datum) -> Self {
        Self::new(kind, Step::Constant(value), Vec::new())
    }

    /// The columns that it reads, some perhaps more than once.
    pub fn columns(&self) -> Vec<Field> {
        match &self.step {
            Step::Column(column) => vec![column.clone()],
            _ => self.operands.iter().flat_map(Self::columns).collect(),
        }
    }
}

/// `columns`, each once and in the order of their ids.
pub fn distinct_columns(columns: impl IntoIterator<Item = Field>) -> Vec<Field> {
    let mut columns = Vec::from_iter(columns);
    columns.sort_by_key(|column| column.id);
    columns.dedup_by_key(|column| column.id);
    columns
}
