//! Numeric constants beside floats, which hold only some numbers.

use super::{Expr, Literal, Scope};
use crate::datum::Datum;
use crate::types::TypeKind;
use crate::zone::Zone;
use crate::{Error, Result, text};

/// From 2^53 on, a double stands for several integers.
const FIRST_AMBIGUOUS_DOUBLE: f64 = 9_007_199_254_740_992.0;

/// Functions whose result is one of their arguments, apart from its sign.
const PASSING_ON: [&str; 7] = ["abs", "coalesce", "greatest", "ifnull", "least", "nullif", "nvl"];

impl Scope<'_> {
    /// Where `operands` are made of `FLOAT`s and constants, rounds the constants as those values
    /// were rounded. So `score = 0.1` and `coalesce(score, 0) = 0.1` find what was written as 0.1.
    pub(super) fn narrow_beside_floats(&self, operands: &mut [Expr]) {
        let (constants, others): (Vec<_>, Vec<_>) =
            outcomes(operands).into_iter().partition(|expr| matches!(expr, Expr::Literal(_)));
        if !others.is_empty() && others.iter().all(|expr| self.is_float(expr)) {
            constants.into_iter().for_each(narrow);
        }
    }

    fn is_float(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Cast(_, to) | Expr::TryCast(_, to) => to.kind == TypeKind::Float,
            _ => matches!(self.column(expr), Some(Ok(column)) if *column.kind() == TypeKind::Float),
        }
    }
}

/// The parts of `exprs` that their values are picked from.
fn outcomes(exprs: &mut [Expr]) -> Vec<&mut Expr> {
    let mut open = Vec::from_iter(exprs);
    let mut found = Vec::new();
    while let Some(expr) = open.pop() {
        match (arguments_before_outcomes(expr), expr) {
            (Some(skipped), Expr::Call(_, arguments)) => {
                open.extend(arguments.iter_mut().skip(skipped));
            }
            (_, Expr::Case(branches, otherwise)) => {
                open.extend(branches.iter_mut().map(|(_, result)| result));
                open.push(otherwise);
            }
            (_, other) => found.push(other),
        }
    }
    found
}

/// For a call whose result is one of its later arguments, how many come before those.
fn arguments_before_outcomes(expr: &Expr) -> Option<usize> {
    let Expr::Call(name, arguments) = expr else { return None };
    match name.to_lowercase().as_str() {
        "if" => Some(1),
        "-" if arguments.len() == 1 => Some(0),
        name => PASSING_ON.contains(&name).then_some(0),
    }
}

fn narrow(constant: &mut Expr) {
    if let Expr::Literal(Literal::Number(number) | Literal::Text(number)) = constant
        && let Ok(float) = number.trim().parse::<f32>()
        && float.is_finite()
    {
        *number = format!("{:e}", f64::from(float));
    }
}

/// Refuses a whole `number` that a float column of `kind` would change. One with a point or an
/// exponent is taken for a float, and may round.
pub(super) fn check_assignable(kind: &TypeKind, number: &str) -> Result<()> {
    let is_whole = number.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit());
    match text::parse(kind, number, &Zone::unknown())? {
        Datum::Float(float) if is_whole && !text::is_spelled_by(float, number) => {
            Err(Error::invalid(format!("{} does not fit {kind} exactly", text::excerpt(number))))
        }
        _ => Ok(()),
    }
}

/// A double as a constant. A large one gets all its digits, since its shortest spelling is
/// another integer, and a point, which says that it is a float.
pub(super) fn spell_double(double: f64) -> String {
    if double.abs() >= FIRST_AMBIGUOUS_DOUBLE { format!("{double:.1}") } else { double.to_string() }
}
