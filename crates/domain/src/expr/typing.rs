//! Works out the type of each part of an expression, and the casts between them.

use std::cmp::Ordering;

use super::function::Parameter;
use super::scope::check_depth;
use super::{Comparison, Expr, Formula, Function, Literal, Scope, Step, cast, constants, java};
use crate::datum::{Datum, NANOS_PER_MILLI};
use crate::types::{Field, TypeKind};
use crate::{Error, Result, text};

const MAX_DIGITS: u8 = 38;

impl Scope<'_> {
    /// `expr` as a value of its own type.
    pub fn formula(&self, expr: &Expr) -> Result<Formula> {
        self.typed(expr, 1)
    }

    /// `expr` as the new value of `column`.
    ///
    /// A computed number or time is rounded to a fractional column's precision, as in SQL. A
    /// constant, a column's value and anything for an integer column must fit exactly.
    pub fn assignment(&self, expr: &Expr, column: &Field) -> Result<Formula> {
        let kind = column.kind();
        let formula = match expr {
            Expr::Literal(Literal::Null) => Ok(Formula::constant(kind.clone(), Datum::Null)),
            Expr::Literal(Literal::Number(number)) if kind.is_number() => {
                constants::check_assignable(kind, number).and_then(|()| self.parsed(kind, number))
            }
            Expr::Literal(Literal::Text(text)) if kind.is_ordered() => self.parsed(kind, text),
            _ => self.formula(expr).map(|formula| {
                let rounds = (formula.kind.is_number() && kind.is_number() && !kind.is_integer())
                    || (formula.kind.is_timestamp() && kind.is_timestamp());
                match formula.step {
                    Step::Column(_) => formula,
                    _ if rounds => self.coerced(formula, kind),
                    _ => formula,
                }
            }),
        };
        formula.map_err(|error| error.within(format!("column `{}`", column.name)))
    }

    pub(super) fn truth(&self, expr: &Expr, depth: usize) -> Result<Formula> {
        let formula = self.typed_like(expr, &TypeKind::Boolean, depth)?;
        match formula.kind {
            TypeKind::Boolean => Ok(formula),
            other => Err(Error::invalid(format!("a value of type {other} is not a condition"))),
        }
    }

    pub(super) fn typed(&self, expr: &Expr, depth: usize) -> Result<Formula> {
        check_depth(depth)?;
        if let Some(column) = self.column(expr) {
            return column.map(Formula::column);
        }
        let depth = depth + 1;
        let test = |step, operands| Formula::new(TypeKind::Boolean, step, operands);
        let truths = |parts: &[Expr]| {
            parts.iter().map(|part| self.truth(part, depth)).collect::<Result<_>>()
        };
        Ok(match expr {
            Expr::Literal(literal) => self.literal(literal)?,
            Expr::Compare(left, op, right) => {
                test(Step::Compare(*op), self.comparable(&[left, right], depth)?)
            }
            Expr::IsNull(value) => test(Step::IsNull, vec![self.typed(value, depth)?]),
            Expr::In(value, literals) => self.membership_of(value, literals, depth)?,
            Expr::Like(value, pattern) => {
                self.call("like", &[(**value).clone(), pattern.as_str().into()], depth)?
            }
            Expr::Not(inner) => test(Step::Not, vec![self.truth(inner, depth)?]),
            Expr::And(parts) => test(Step::And, truths(parts)?),
            Expr::Or(parts) => test(Step::Or, truths(parts)?),
            Expr::Case(branches, otherwise) => self.case(branches, otherwise, depth)?,
            Expr::Cast(value, to) => {
                self.cast(value, &to.kind, Step::Cast(self.zone.clone()), depth)?
            }
            Expr::TryCast(value, to) => {
                self.cast(value, &to.kind, Step::TryCast(self.zone.clone()), depth)?
            }
            Expr::Call(name, arguments) => self.call(&name.to_lowercase(), arguments, depth)?,
            Expr::Column(_) | Expr::Source(_) | Expr::Target(_) => {
                return Err(Error::internal("a column was not bound"));
            }
        })
    }

    /// A null, or text where no text is wanted, takes the type `wanted`.
    pub(super) fn typed_like(
        &self,
        expr: &Expr,
        wanted: &TypeKind,
        depth: usize,
    ) -> Result<Formula> {
        match expr {
            Expr::Literal(Literal::Null) => Ok(Formula::constant(wanted.clone(), Datum::Null)),
            Expr::Literal(Literal::Text(text)) if wanted.is_ordered() => self.parsed(wanted, text),
            _ => self.typed(expr, depth),
        }
    }

    fn literal(&self, literal: &Literal) -> Result<Formula> {
        Ok(match literal {
            Literal::Null => Formula::constant(TypeKind::STRING, Datum::Null),
            Literal::Bool(truth) => Formula::constant(TypeKind::Boolean, Datum::Bool(*truth)),
            Literal::Text(text) => Formula::constant(TypeKind::STRING, Datum::Text(text.clone())),
            Literal::Bytes(bytes) => {
                Formula::constant(TypeKind::BYTES, Datum::Bytes(bytes.clone()))
            }
            Literal::Number(number) => {
                let scale = u8::try_from(number.split_once('.').map_or(0, |(_, rest)| rest.len()));
                let is_plain = !number.contains(char::is_alphabetic);
                let integer = (!number.contains('.')).then_some(TypeKind::BigInt);
                let decimal = scale.ok().filter(|scale| *scale <= MAX_DIGITS).map(wide_decimal);
                let mut exact = integer.into_iter().chain(decimal).filter(|_| is_plain);
                match exact.find_map(|kind| self.parsed(&kind, number).ok()) {
                    Some(exact) => exact,
                    None => self.parsed(&TypeKind::Double, number)?,
                }
            }
        })
    }

    pub(super) fn parsed(&self, kind: &TypeKind, text: &str) -> Result<Formula> {
        let value = text::parse(kind, text, &self.zone)?;
        // A timestamp keeps all its digits, whatever the precision of the value that it meets.
        let has_nanos = matches!(value, Datum::Timestamp(nanos) if nanos % 1_000 != 0);
        let kind = match kind {
            TypeKind::Timestamp(_) if has_nanos => TypeKind::Timestamp(9),
            TypeKind::TimestampLtz(_) if has_nanos => TypeKind::TimestampLtz(9),
            _ if kind.is_timestamp() => widened(kind),
            _ => kind.clone(),
        };
        Ok(Formula::constant(kind, value))
    }

    pub(super) fn coerced(&self, formula: Formula, kind: &TypeKind) -> Formula {
        if formula.kind == *kind {
            return formula;
        }
        Formula::new(kind.clone(), Step::Cast(self.zone.clone()), vec![formula])
    }

    fn cast(&self, value: &Expr, to: &TypeKind, step: Step, depth: usize) -> Result<Formula> {
        to.validate()?;
        let value = match value {
            Expr::Literal(Literal::Null) => Formula::constant(to.clone(), Datum::Null),
            _ => self.typed(value, depth)?,
        };
        let follows_java = self.is_for_rules && (matches!(step, Step::Cast(_)) || to.is_text());
        if follows_java && java::can_cast(&value.kind, to) {
            let step = Step::Java(java::Operation::Cast(self.zone.clone()));
            return Ok(Formula::new(to.clone(), step, vec![value]));
        }
        let is_listwise = matches!(step, Step::Cast(_)) && cast::is_of_float_lists(&value.kind, to);
        if !is_listwise && !cast::is_possible(&value.kind, to) {
            return Err(Error::unsupported(format!("{} cannot be cast to {to}", value.kind)));
        }
        Ok(Formula::new(to.clone(), step, vec![value]))
    }

    /// `exprs` as values of one type.
    pub(super) fn unified(&self, exprs: &[&Expr], depth: usize) -> Result<Vec<Formula>> {
        self.unified_with(exprs, depth, |_, _| Ok(()))
    }

    /// `exprs` as values of one type. `check` sees each text constant with the type that it takes.
    fn unified_with(
        &self,
        exprs: &[&Expr],
        depth: usize,
        check: fn(&TypeKind, &str) -> Result<()>,
    ) -> Result<Vec<Formula>> {
        let adapts = |expr: &Expr| matches!(expr, Expr::Literal(Literal::Null | Literal::Text(_)));
        let fixed =
            exprs.iter().map(|expr| (!adapts(expr)).then(|| self.typed(expr, depth)).transpose());
        let fixed = fixed.collect::<Result<Vec<_>>>()?;
        let mut met = common_to(fixed.iter().flatten())?;
        // The width of bytes decides what a text beside them means.
        if let Some(bytes) = fixed.iter().flatten().find(|formula| formula.kind.is_binary()) {
            met = bytes.kind.clone();
        }
        let mut formulas = Vec::with_capacity(exprs.len());
        for (fixed, expr) in fixed.into_iter().zip(exprs) {
            if let Expr::Literal(Literal::Text(text)) = expr {
                check(&met, text)?;
            }
            formulas.push(fixed.map_or_else(|| self.typed_like(expr, &met, depth), Ok)?);
        }
        let kind = common_to(formulas.iter())?;
        Ok(formulas.into_iter().map(|formula| self.coerced(formula, &kind)).collect())
    }

    fn comparable(&self, exprs: &[&Expr], depth: usize) -> Result<Vec<Formula>> {
        let mut exprs = Vec::from_iter(exprs.iter().copied().cloned());
        self.narrow_beside_floats(&mut exprs);
        let operands = self.unified_with(&Vec::from_iter(&exprs), depth, text::check_comparable)?;
        match operands.iter().find(|operand| !operand.kind.is_ordered()) {
            Some(operand) => {
                Err(Error::invalid(format!("cannot compare values of type {}", operand.kind)))
            }
            None => Ok(operands),
        }
    }

    fn membership_of(&self, value: &Expr, literals: &[Literal], depth: usize) -> Result<Formula> {
        let members: Vec<_> = literals.iter().cloned().map(Expr::Literal).collect();
        let mut operands =
            self.comparable(&Vec::from_iter([value].into_iter().chain(&members)), depth)?;
        let constant = |member: Formula| match (member.step, member.operands.first()) {
            (Step::Constant(value), _) => Ok(value),
            (_, Some(Formula { kind, step: Step::Constant(value), .. })) => {
                cast::apply(value, kind, &member.kind, &self.zone)
            }
            _ => Err(Error::internal("a literal is no constant")),
        };
        let mut values = operands.drain(1..).map(constant).collect::<Result<Vec<_>>>()?;
        values.retain(|value| *value != Datum::Null);
        values.sort_by(|a, b| a.compare(b).unwrap_or(Ordering::Equal));
        let has_null = values.len() < literals.len();
        Ok(Formula::new(TypeKind::Boolean, Step::In(values, has_null), operands))
    }

    fn case(&self, branches: &[(Expr, Expr)], otherwise: &Expr, depth: usize) -> Result<Formula> {
        let results = Vec::from_iter(branches.iter().map(|(_, result)| result).chain([otherwise]));
        let results = self.unified(&results, depth)?;
        let (kind, mut operands) = (results[0].kind.clone(), Vec::new());
        for (index, result) in results.into_iter().enumerate() {
            operands
                .extend(branches.get(index).map(|(when, _)| self.truth(when, depth)).transpose()?);
            operands.push(result);
        }
        Ok(Formula::new(kind, Step::Case, operands))
    }

    fn call(&self, name: &str, arguments: &[Expr], depth: usize) -> Result<Formula> {
        let all = || Vec::from_iter(arguments);
        let of_first =
            |step, operands: Vec<Formula>| Formula::new(operands[0].kind.clone(), step, operands);
        let now = || {
            Formula::constant(
                TypeKind::TimestampLtz(6),
                Datum::Timestamp(i128::from(self.now_millis) * NANOS_PER_MILLI),
            )
        };
        let lower = |text: &Expr| Expr::Call("lower".into(), vec![text.clone()]);
        Ok(match (name, arguments) {
            ("+" | "-" | "*" | "/" | "%", [left, right]) => {
                self.arithmetic(name, left, right, depth)?
            }
            ("-", [value]) => self.arithmetic("*", &(-1).into(), value, depth)?,
            ("mod", [left, right]) => self.arithmetic("%", left, right, depth)?,
            ("is_distinct_from", [_, _]) => {
                Formula::new(TypeKind::Boolean, Step::Distinct, self.comparable(&all(), depth)?)
            }
            ("like", [_, _]) => {
                let texts =
                    arguments.iter().map(|text| self.argument(text, Parameter::Text, depth));
                Formula::new(TypeKind::Boolean, Step::Like, texts.collect::<Result<_>>()?)
            }
            (java::LIKE, [_, _]) if self.is_for_rules => Formula {
                step: Step::Java(java::Operation::Like),
                ..self.call("like", arguments, depth)?
            },
            ("ilike", [text, pattern]) => {
                self.call("like", &[lower(text), lower(pattern)], depth)?
            }
            ("coalesce", [_, ..]) | ("ifnull" | "nvl", [_, _]) => {
                of_first(Step::Coalesce, self.unified(&all(), depth)?)
            }
            ("if", [when, then, otherwise]) => {
                self.case(&[(when.clone(), then.clone())], otherwise, depth)?
            }
            ("nullif", [_, _]) => {
                of_first(Step::Call(Function::NullIf), self.comparable(&all(), depth)?)
            }
            ("greatest", [_, ..]) => of_first(
                Step::Call(Function::Extreme(Comparison::Greater)),
                self.comparable(&all(), depth)?,
            ),
            ("least", [_, ..]) => of_first(
                Step::Call(Function::Extreme(Comparison::Less)),
                self.comparable(&all(), depth)?,
            ),
            ("now" | "current_timestamp", []) => now(),
            ("current_date" | "today", []) => self.coerced(now(), &TypeKind::Date),
            _ => self
                .function(name, arguments, depth)
                .map_err(|error| error.within(format!("`{name}`")))?,
        })
    }

    fn function(&self, name: &str, arguments: &[Expr], depth: usize) -> Result<Formula> {
        if let Some(formula) = self.time_call(name, arguments, depth)? {
            return Ok(formula);
        }
        if let Some(formula) = self.text_call(name, arguments, depth)? {
            return Ok(formula);
        }
        if let Some(formula) = self.nested_call(name, arguments, depth)? {
            return Ok(formula);
        }
        let (function, arguments) = Function::resolve(name, arguments)?;
        let parameters = function.parameters(arguments.len())?;
        let operands =
            arguments.iter().zip(parameters).map(|(expr, p)| self.argument(expr, p, depth));
        let mut operands = operands.collect::<Result<Vec<_>>>()?;
        let kind = function.result(&operands);
        // The calendar of an instant is the local one.
        if !function.counts_elapsed_time() {
            if matches!(kind, TypeKind::TimestampLtz(_)) {
                return Ok(Formula::new(kind, Step::CallIn(function, self.zone.clone()), operands));
            }
            let local = |operand: Formula| match operand.kind {
                TypeKind::TimestampLtz(precision) => {
                    self.coerced(operand, &TypeKind::Timestamp(precision))
                }
                _ => operand,
            };
            let operands = operands.into_iter().map(local).collect();
            return Ok(Formula::new(kind, Step::Call(function), operands));
        }
        // A local reading beside an instant is one too, or the zone's offset would count as time.
        if operands.iter().any(|operand| matches!(operand.kind, TypeKind::TimestampLtz(_))) {
            let instant = |operand: Formula| match operand.kind {
                TypeKind::Timestamp(precision) => {
                    self.coerced(operand, &TypeKind::TimestampLtz(precision))
                }
                _ => operand,
            };
            operands = operands.into_iter().map(instant).collect();
        }
        Ok(Formula::new(kind, Step::Call(function), operands))
    }

    /// `exprs` for `parameters`, of which the last `optional` may be left out.
    pub(super) fn arguments(
        &self,
        exprs: &[Expr],
        parameters: &[Parameter],
        optional: usize,
        depth: usize,
    ) -> Result<Vec<Formula>> {
        Parameter::check_count(parameters, optional, exprs.len())?;
        exprs.iter().zip(parameters).map(|(expr, p)| self.argument(expr, *p, depth)).collect()
    }

    pub(super) fn argument(
        &self,
        expr: &Expr,
        parameter: Parameter,
        depth: usize,
    ) -> Result<Formula> {
        self.fitted(self.typed_like(expr, &parameter.default_kind(), depth)?, parameter)
    }

    /// `formula` in the type that `parameter` takes.
    pub(super) fn fitted(&self, formula: Formula, parameter: Parameter) -> Result<Formula> {
        let kind = parameter
            .kind_for(&widened(&formula.kind))
            .ok_or_else(|| Error::invalid(format!("it needs {parameter}, not {}", formula.kind)))?;
        Ok(self.coerced(formula, &kind))
    }

    fn arithmetic(&self, symbol: &str, left: &Expr, right: &Expr, depth: usize) -> Result<Formula> {
        let operator = symbol.chars().next().unwrap_or('+');
        let number = |expr| match expr {
            &Expr::Literal(Literal::Null) => self.typed_like(expr, &TypeKind::BigInt, depth),
            _ => self.typed(expr, depth),
        };
        let (left, right) = (number(left)?, number(right)?);
        let (a, b) = (widened(&left.kind), widened(&right.kind));
        let (kind, left_kind, right_kind) = match (operator, &a, &b) {
            ('+' | '-', TypeKind::Date, TypeKind::BigInt)
            | ('+', TypeKind::BigInt, TypeKind::Date) => (TypeKind::Date, a, b),
            ('-', TypeKind::Date, TypeKind::Date) => (TypeKind::BigInt, a, b),
            _ if !a.is_number() || !b.is_number() => {
                return Err(Error::invalid(format!("cannot compute {a} {operator} {b}")));
            }
            _ => match (operator, common(&a, &b)?, a.scale() + b.scale()) {
                ('/', ..) | ('*', _, 39..) => {
                    (TypeKind::Double, TypeKind::Double, TypeKind::Double)
                }
                ('*', TypeKind::Decimal { .. }, scale) => {
                    (wide_decimal(scale), wide_decimal(a.scale()), wide_decimal(b.scale()))
                }
                (_, kind, _) => (kind.clone(), kind.clone(), kind),
            },
        };
        let operands = vec![self.coerced(left, &left_kind), self.coerced(right, &right_kind)];
        Ok(Formula::new(kind, Step::Arithmetic(operator), operands))
    }
}

fn wide_decimal(scale: u8) -> TypeKind {
    TypeKind::Decimal { precision: MAX_DIGITS, scale }
}

/// The widest type of `kind`'s family, in which computing is done.
pub(super) fn widened(kind: &TypeKind) -> TypeKind {
    match kind {
        _ if kind.is_integer() => TypeKind::BigInt,
        _ if kind.is_float() => TypeKind::Double,
        _ if kind.is_text() => TypeKind::STRING,
        _ if kind.is_binary() => TypeKind::BYTES,
        TypeKind::Decimal { scale, .. } => wide_decimal(*scale),
        TypeKind::Time(_) => TypeKind::Time(3),
        TypeKind::Timestamp(precision) => TypeKind::Timestamp(*precision.max(&6)),
        TypeKind::TimestampLtz(precision) => TypeKind::TimestampLtz(*precision.max(&6)),
        _ => kind.clone(),
    }
}

/// The type that holds the values of all `formulas`; text if there are none.
fn common_to<'a>(formulas: impl Iterator<Item = &'a Formula>) -> Result<TypeKind> {
    let mut kinds = formulas.map(|formula| widened(&formula.kind));
    let first = kinds.next().unwrap_or(TypeKind::STRING);
    kinds.try_fold(first, |all, next| common(&all, &next))
}

/// The type that holds values of two widened types.
pub(super) fn common(a: &TypeKind, b: &TypeKind) -> Result<TypeKind> {
    use TypeKind::*;
    Ok(match (a, b) {
        _ if a == b => a.clone(),
        (Double, other) | (other, Double) if other.is_number() => Double,
        _ if a.is_number() && b.is_number() => wide_decimal(a.scale().max(b.scale())),
        (Date, time) | (time, Date) if time.is_timestamp() => time.clone(),
        (Timestamp(p), Timestamp(q)) => Timestamp(*p.max(q)),
        (Timestamp(p) | TimestampLtz(p), Timestamp(q) | TimestampLtz(q)) => TimestampLtz(*p.max(q)),
        _ => {
            return Err(Error::invalid(format!(
                "values of type {a} and {b} do not go together; cast one"
            )));
        }
    })
}
