//! Computes the constant side of a comparison beforehand, so that statistics can answer it.

use super::{Comparison, Formula, Literal, Predicate, Scope, Step, cast};
use crate::datum::{Datum, NANOS_PER_DAY};
use crate::types::{Field, TypeKind};

/// A comparison as a test of a column.
pub(super) enum Folded {
    /// The test is all there is to it.
    Exactly(Predicate),
    /// Every matching row passes the test, and some others do.
    Loosely(Predicate),
}

impl Scope<'_> {
    /// `truth`, or if `negated` its opposite, where it compares a column with a value that is the
    /// same for all rows.
    pub(super) fn against_constant(&self, truth: &Formula, negated: bool) -> Option<Folded> {
        let (Step::Compare(op), [left, right]) = (&truth.step, &truth.operands[..]) else {
            return None;
        };
        let op = if negated { op.negated() } else { *op };
        let (column, op, constant) = match column_in(left) {
            Some(column) => (column, op, right),
            None => (column_in(right)?, op.mirrored(), left),
        };
        let value = folded(constant)?;
        let kind = &constant.kind;
        let is_instant = |kind: &TypeKind| matches!(kind, TypeKind::TimestampLtz(_));
        if is_instant(kind) && !is_instant(column.kind()) {
            return self.near_instant(column, op, value.number()?).map(Folded::Loosely);
        }
        // As a double, another number is no longer what its statistics tell of.
        if kind.is_float() && column.kind() != kind {
            return None;
        }
        self.test_against(column, op, &value, kind).map(Folded::Exactly)
    }

    /// A test of a `column` of local times that are compared with `instant`. No zone is as much as
    /// a day away from UTC.
    fn near_instant(&self, column: &Field, op: Comparison, instant: i128) -> Option<Predicate> {
        let bound = |op, days: i128| {
            let local = Datum::Timestamp(instant + days * NANOS_PER_DAY);
            self.test_against(column, op, &local, &TypeKind::Timestamp(9))
        };
        match op {
            Comparison::Less | Comparison::AtMost => bound(Comparison::Less, 1),
            Comparison::Greater | Comparison::AtLeast => bound(Comparison::Greater, -1),
            Comparison::Equal => Some(Predicate::All(vec![
                bound(Comparison::Greater, -1)?,
                bound(Comparison::Less, 1)?,
            ])),
            Comparison::NotEqual => None,
        }
    }

    fn test_against(
        &self,
        column: &Field,
        op: Comparison,
        value: &Datum,
        kind: &TypeKind,
    ) -> Option<Predicate> {
        let spelled = |kind: &TypeKind| cast::spell(value, kind, &self.zone).ok();
        let literal = match (value, kind) {
            (Datum::Null, _) => Literal::Null,
            (Datum::Bytes(bytes), _) => Literal::Bytes(bytes.clone()),
            (_, TypeKind::TimestampLtz(_)) => {
                Literal::Text(spelled(&TypeKind::Timestamp(9))? + "+00:00")
            }
            _ => Literal::Text(spelled(kind)?),
        };
        self.compare(Ok(column.clone()), op, &literal).ok()
    }
}

/// The column that `formula` is, also under a cast that keeps its values apart and in order.
fn column_in(formula: &Formula) -> Option<&Field> {
    match (&formula.step, &formula.operands[..]) {
        (Step::Column(column), _) => Some(column),
        (Step::Cast(_), [Formula { step: Step::Column(column), kind, .. }]) => {
            let gains_time = *kind == TypeKind::Date && formula.kind.is_timestamp();
            let gains_zone = matches!(
                (kind, &formula.kind),
                (TypeKind::Timestamp(from), TypeKind::TimestampLtz(to)) if from <= to
            );
            (kind.widens_to(&formula.kind) || gains_time || gains_zone).then_some(column)
        }
        _ => None,
    }
}

/// The value of `formula`, if it reads no column. One that fails is left for a row to reach.
fn folded(formula: &Formula) -> Option<Datum> {
    let values = formula.operands.iter().map(folded).collect::<Option<Vec<_>>>()?;
    let from = formula.operands.first().map_or(&formula.kind, |first| &first.kind);
    match (&formula.step, &values[..]) {
        (Step::Constant(value), _) => Some(value.clone()),
        (Step::Cast(zone) | Step::TryCast(zone), [value]) => {
            cast::apply(value, from, &formula.kind, zone).ok()
        }
        (Step::Arithmetic(operator), [left, right]) => {
            computed(*operator, left, right, &formula.kind)
        }
        (Step::Coalesce, _) => values.iter().find(|value| **value != Datum::Null).cloned(),
        (Step::Call(function), _) => function.apply(&values, from.scale()).ok(),
        (Step::CallIn(function, zone), _) => function.apply_in(zone, &values).ok(),
        (Step::Time(function), _) => function.apply(&values).ok(),
        _ => None,
    }
}

fn computed(operator: char, left: &Datum, right: &Datum, kind: &TypeKind) -> Option<Datum> {
    if let (Datum::Float(a), Datum::Float(b)) = (left, right) {
        return Some(Datum::Float(match operator {
            '+' => a + b,
            '-' => a - b,
            '*' => a * b,
            '/' => a / b,
            _ => a % b,
        }));
    }
    let (a, b) = left.number().zip(right.number())?;
    let number = match operator {
        '+' => a.checked_add(b),
        '-' => a.checked_sub(b),
        '*' => a.checked_mul(b),
        '%' => a.checked_rem(b),
        _ => None,
    }?;
    let fits = kind.exact_range().is_none_or(|(low, high)| (low..=high).contains(&number));
    if fits { Datum::from_number(kind, number) } else { None }
}
