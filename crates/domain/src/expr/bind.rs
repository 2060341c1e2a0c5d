//! Turns a condition into tests of single columns, which statistics can answer, where it can.

use std::cmp::Ordering;

use super::folding::Folded;
use super::scope::check_depth;
use super::{Comparison, Expr, Formula, Literal, Predicate, Scope, Step, Test, cast};
use crate::datum::{Datum, stored_tick};
use crate::text::{self, Placed};
use crate::types::{Field, TypeKind};
use crate::{Error, Result};

impl Scope<'_> {
    /// The condition that `expr` is.
    pub fn condition(&self, expr: &Expr) -> Result<Predicate> {
        self.signed(expr, false, 1)
    }

    /// Pushes `NOT` down to the tests, so that an unknown result can count as no match.
    fn signed(&self, expr: &Expr, negated: bool, depth: usize) -> Result<Predicate> {
        check_depth(depth)?;
        let each = |parts: &[Expr]| -> Result<Vec<_>> {
            parts.iter().map(|part| self.signed(part, negated, depth + 1)).collect()
        };
        match expr {
            Expr::Not(inner) => self.signed(inner, !negated, depth + 1),
            Expr::And(parts) | Expr::Or(parts) if matches!(expr, Expr::And(_)) != negated => {
                each(parts).map(Predicate::All)
            }
            Expr::And(parts) | Expr::Or(parts) => each(parts).map(Predicate::Any),
            Expr::Literal(Literal::Bool(truth)) if *truth != negated => Ok(Predicate::ALWAYS),
            Expr::Literal(Literal::Bool(_) | Literal::Null) => Ok(Predicate::NEVER),
            Expr::Literal(other) => Err(Error::invalid(format!("{other:?} is not a condition"))),
            _ => self.test(expr, negated).unwrap_or_else(|| {
                let truth = self.truth(expr, depth)?;
                let opposite = |truth| Formula::new(TypeKind::Boolean, Step::Not, vec![truth]);
                let folded = self.against_constant(&truth, negated);
                let holds = Predicate::Holds(if negated { opposite(truth) } else { truth });
                Ok(match folded {
                    Some(Folded::Exactly(test)) => test,
                    Some(Folded::Loosely(bound)) => Predicate::All(vec![bound, holds]),
                    None => holds,
                })
            }),
        }
    }

    /// `expr` as a test of one column against constants, if it is one.
    fn test(&self, expr: &Expr, negated: bool) -> Option<Result<Predicate>> {
        let signed = |op: Comparison| if negated { op.negated() } else { op };
        Some(match expr {
            Expr::Compare(left, op, right) => {
                match (self.constant(left, right), self.constant(right, left)) {
                    (_, Some(literal)) => self.compare(self.column(left)?, signed(*op), literal),
                    (literal, None) => {
                        self.compare(self.column(right)?, signed(op.mirrored()), literal?)
                    }
                }
            }
            Expr::IsNull(value) => {
                self.column(value)?.map(|c| Predicate::Test(c, Test::Null { negated }))
            }
            Expr::In(value, literals) => {
                ordered(self.column(value)?).and_then(|c| self.membership(c, literals, negated))
            }
            Expr::Like(value, pattern) => self.column(value)?.and_then(|column| {
                if !column.kind().is_text() {
                    return Err(Error::invalid(format!("LIKE needs text, not `{}`", column.name)));
                }
                Ok(Predicate::Test(column, Test::Like { pattern: pattern.clone(), negated }))
            }),
            _ => self.compare(self.column(expr)?, signed(Comparison::Equal), &true.into()),
        })
    }

    /// The literal that `expr` is, also where it has a cast that changes nothing beside `other`,
    /// as in `day = DATE '2026-01-01'`.
    fn constant<'e>(&self, expr: &'e Expr, other: &Expr) -> Option<&'e Literal> {
        match expr {
            Expr::Literal(literal) => Some(literal),
            Expr::Cast(value, to) if to.kind.is_moment() => {
                let Expr::Literal(literal @ Literal::Text(text)) = &**value else { return None };
                let column = self.column(other)?.ok().filter(|column| column.kind().is_moment())?;
                let is_exact = cast::from_text(text, &to.kind, &self.zone).ok()?
                    == text::parse(&to.kind, text, &self.zone).ok()?;
                (is_exact && self.locate(&column, literal).is_ok()).then_some(literal)
            }
            _ => None,
        }
    }

    pub(super) fn compare(
        &self,
        column: Result<Field>,
        op: Comparison,
        literal: &Literal,
    ) -> Result<Predicate> {
        let column = ordered(column)?;
        if let Literal::Number(number) = literal
            && column.kind().is_text()
        {
            return Err(number_beside_text(&column, op, number));
        }
        Ok(match self.locate(&column, literal)? {
            Spot::Nowhere => Predicate::NEVER,
            Spot::At(value) => Predicate::Test(column, Test::Compare(op, value)),
            Spot::Beside(side, value) => beside(column, op, side, value),
        })
    }

    fn membership(&self, column: Field, literals: &[Literal], negated: bool) -> Result<Predicate> {
        let mut values = Vec::with_capacity(literals.len());
        for literal in literals {
            match self.locate(&column, literal)? {
                Spot::At(value) => values.push(value),
                Spot::Nowhere if negated => return Ok(Predicate::NEVER),
                Spot::Nowhere | Spot::Beside(..) => {}
            }
        }
        values.sort_by(|a, b| a.compare(b).unwrap_or(Ordering::Equal));
        Ok(Predicate::Test(column, Test::In { values, negated }))
    }

    fn locate(&self, column: &Field, literal: &Literal) -> Result<Spot> {
        let kind = column.kind();
        let spot = match literal {
            Literal::Null => Ok(Spot::Nowhere),
            Literal::Bool(truth) if *kind == TypeKind::Boolean => Ok(Spot::At(Datum::Bool(*truth))),
            Literal::Bytes(bytes) if kind.is_binary() => Ok(Spot::At(Datum::Bytes(bytes.clone()))),
            Literal::Number(text) if kind.is_number() => self.locate_text(kind, text),
            Literal::Text(text) => self.locate_text(kind, text),
            Literal::Number(text) if kind.is_text() => {
                return Err(number_beside_text(column, Comparison::Equal, text));
            }
            Literal::Number(text) => Err(Error::invalid(format!("{text} is a number, not {kind}"))),
            other => Err(Error::invalid(format!("{other:?} is not of type {kind}"))),
        };
        spot.map_err(|error| error.within(format!("column `{}`", column.name)))
    }

    fn locate_text(&self, kind: &TypeKind, text: &str) -> Result<Spot> {
        text::check_comparable(kind, text)?;
        let (tick, (low, high)) = match kind {
            TypeKind::Timestamp(p) | TypeKind::TimestampLtz(p) => {
                (stored_tick(*p), (i128::MIN, i128::MAX))
            }
            TypeKind::Date | TypeKind::Time(_) => (1, (i32::MIN.into(), i32::MAX.into())),
            // A sum may have outgrown its precision, as far as Java's `long` lets it.
            TypeKind::Decimal { precision: ..=18, .. } => (1, (i64::MIN.into(), i64::MAX.into())),
            _ => match kind.exact_range() {
                Some(range) => (1, range),
                None => return text::parse(kind, text, &self.zone).map(Spot::At),
            },
        };
        let Placed { floor, exact } = text::place(kind, text.trim(), &self.zone)?;
        let nearest = (floor - floor.rem_euclid(tick)).clamp(low, high);
        let value = Datum::from_number(kind, nearest)
            .ok_or_else(|| Error::internal("a clamped value left its type's range"))?;
        Ok(match floor.cmp(&nearest) {
            Ordering::Equal if exact => Spot::At(value),
            Ordering::Less => Spot::Beside(Ordering::Less, value),
            _ => Spot::Beside(Ordering::Greater, value),
        })
    }
}

fn ordered(column: Result<Field>) -> Result<Field> {
    let column = column?;
    if !column.kind().is_ordered() {
        let (name, kind) = (&column.name, column.kind());
        return Err(Error::invalid(format!("cannot compare `{name}`, of type {kind}")));
    }
    Ok(column)
}

/// Quotes are no way out for an order: as text, 7 comes after 60.
fn number_beside_text(column: &Field, op: Comparison, number: &str) -> Error {
    let mut reason = format!(
        "{number} is a number, not {}; to compare numbers, wrap the column in \
         TRY_CAST(… AS DOUBLE), which is null for other text",
        column.kind()
    );
    if matches!(op, Comparison::Equal | Comparison::NotEqual) {
        reason += "; to find exactly this text, put it in quotes";
    }
    Error::invalid(reason).within(format!("column `{}`", column.name))
}

/// Where a constant lies among the values that a column can hold.
enum Spot {
    /// It is null.
    Nowhere,
    /// It is this value.
    At(Datum),
    /// It is on this side of this value, with no other between them: 1.5 among integers.
    Beside(Ordering, Datum),
}

fn beside(column: Field, op: Comparison, side: Ordering, value: Datum) -> Predicate {
    let test = match (op, side) {
        (Comparison::Equal, _) => return Predicate::NEVER,
        (Comparison::NotEqual, _) => Test::Null { negated: true },
        (Comparison::Less | Comparison::AtMost, Ordering::Less) => {
            Test::Compare(Comparison::Less, value)
        }
        (Comparison::Less | Comparison::AtMost, _) => Test::Compare(Comparison::AtMost, value),
        (_, Ordering::Less) => Test::Compare(Comparison::AtLeast, value),
        (_, _) => Test::Compare(Comparison::Greater, value),
    };
    Predicate::Test(column, test)
}
