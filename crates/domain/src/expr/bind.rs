//! Gives an expression's names their columns and its constants their types.

use std::cmp::Ordering;

use super::{Comparison, Expr, Literal, MAX_EXPR_DEPTH, Predicate, Test};
use crate::datum::{Datum, stored_tick};
use crate::schema::Schema;
use crate::text::{self, Placed};
use crate::types::{Field, TypeKind};
use crate::zone::Zone;
use crate::{Error, Result};

impl Expr {
    /// The condition that this expression is on rows of `schema`.
    #[doc(hidden)]
    pub fn bind(&self, schema: &Schema, zone: &Zone) -> Result<Predicate> {
        Binder { schema, zone }.condition(self, false, 1)
    }
}

struct Binder<'a> {
    schema: &'a Schema,
    zone: &'a Zone,
}

impl Binder<'_> {
    /// Pushes `NOT` down to the tests, so that an unknown result can count as no match.
    fn condition(&self, expr: &Expr, negated: bool, depth: usize) -> Result<Predicate> {
        if depth > MAX_EXPR_DEPTH {
            return Err(Error::invalid(format!(
                "the expression nests more than {MAX_EXPR_DEPTH} levels deep"
            )));
        }
        let each = |parts: &[Expr]| -> Result<Vec<_>> {
            parts.iter().map(|part| self.condition(part, negated, depth + 1)).collect()
        };
        let signed = |op: Comparison| if negated { op.negated() } else { op };
        match expr {
            Expr::Not(inner) => self.condition(inner, !negated, depth + 1),
            Expr::And(parts) | Expr::Or(parts) if matches!(expr, Expr::And(_)) != negated => {
                each(parts).map(Predicate::All)
            }
            Expr::And(parts) | Expr::Or(parts) => each(parts).map(Predicate::Any),
            Expr::Literal(Literal::Bool(truth)) if *truth != negated => Ok(Predicate::ALWAYS),
            Expr::Literal(Literal::Bool(_) | Literal::Null) => Ok(Predicate::NEVER),
            Expr::Literal(other) => Err(Error::invalid(format!("{other:?} is not a condition"))),
            Expr::Column(_) => self.compare(expr, signed(Comparison::Equal), &true.into()),
            Expr::Compare(left, op, right) => self.compare(left, signed(*op), right),
            Expr::IsNull(value) => Ok(Predicate::Test(self.column(value)?, Test::Null { negated })),
            Expr::In(value, literals) => self.membership(self.ordered(value)?, literals, negated),
            Expr::Like(value, pattern) => {
                let column = self.column(value)?;
                if !column.kind().is_text() {
                    return Err(Error::invalid(format!("LIKE needs text, not `{}`", column.name)));
                }
                Ok(Predicate::Test(column, Test::Like { pattern: pattern.clone(), negated }))
            }
        }
    }

    fn compare(&self, left: &Expr, op: Comparison, right: &Expr) -> Result<Predicate> {
        match (left, right) {
            (Expr::Literal(_), Expr::Column(_)) => self.compare(right, op.mirrored(), left),
            (_, Expr::Literal(literal)) => {
                let column = self.ordered(left)?;
                Ok(match self.locate(&column, literal)? {
                    Spot::Nowhere => Predicate::NEVER,
                    Spot::At(value) => Predicate::Test(column, Test::Compare(op, value)),
                    Spot::Beside(side, value) => beside(column, op, side, value),
                })
            }
            _ => {
                let (left, right) = (self.ordered(left)?, self.ordered(right)?);
                let (a, b) = (left.kind(), right.kind());
                if !(a.widens_to(b) || b.widens_to(a) || (a.is_text() && b.is_text())) {
                    return Err(Error::invalid(format!(
                        "cannot compare `{}` of type {a} with `{}` of type {b}",
                        left.name, right.name
                    )));
                }
                Ok(Predicate::Columns(left, op, right))
            }
        }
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

    fn column(&self, expr: &Expr) -> Result<Field> {
        match expr {
            Expr::Column(name) => self.schema.readable_column(name),
            _ => Err(Error::unsupported("each condition must test a column")),
        }
    }

    fn ordered(&self, expr: &Expr) -> Result<Field> {
        let column = self.column(expr)?;
        if !column.kind().is_ordered() {
            let (name, kind) = (&column.name, column.kind());
            return Err(Error::invalid(format!("cannot compare `{name}`, of type {kind}")));
        }
        Ok(column)
    }

    fn locate(&self, column: &Field, literal: &Literal) -> Result<Spot> {
        let kind = column.kind();
        let spot = match literal {
            Literal::Null => Ok(Spot::Nowhere),
            Literal::Bool(truth) if *kind == TypeKind::Boolean => Ok(Spot::At(Datum::Bool(*truth))),
            Literal::Bytes(bytes) if kind.is_binary() => Ok(Spot::At(Datum::Bytes(bytes.clone()))),
            Literal::Number(text) if kind.is_number() => self.locate_text(kind, text),
            Literal::Text(text) => self.locate_text(kind, text),
            Literal::Number(text) => {
                Err(Error::invalid(format!("{text} is a number, not {kind}; put it in quotes")))
            }
            other => Err(Error::invalid(format!("{other:?} is not of type {kind}"))),
        };
        spot.map_err(|error| error.within(format!("column `{}`", column.name)))
    }

    fn locate_text(&self, kind: &TypeKind, text: &str) -> Result<Spot> {
        let (tick, (low, high)) = match kind {
            TypeKind::Timestamp(p) | TypeKind::TimestampLtz(p) => {
                (stored_tick(*p), (i128::MIN, i128::MAX))
            }
            TypeKind::Date | TypeKind::Time(_) => (1, (i32::MIN.into(), i32::MAX.into())),
            _ => match kind.exact_range() {
                Some(range) => (1, range),
                None => return text::parse(kind, text, self.zone).map(Spot::At),
            },
        };
        let Placed { floor, exact } = text::place(kind, text.trim(), self.zone)?;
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
