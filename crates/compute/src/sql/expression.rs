//! From the parser's expressions to the domain's.

use std::cell::Cell;

use rowsmith_domain::expr::{Comparison, Expr, Literal, MAX_EXPR_DEPTH, col, source, target};
use rowsmith_domain::types::{DataType, TypeKind};
use rowsmith_domain::{Error, Result};
use sqlparser::ast::{self, BinaryOperator, UnaryOperator, Value};

use super::{MAX_SQL_TERMS, refused, too_deep};

/// `BETWEEN`, `IN` and `CASE x` repeat their operand, which nesting would multiply.
const MAX_NODES: usize = 20 * MAX_SQL_TERMS;

pub(super) struct Translator {
    /// The qualifiers of the table's columns, and of the source's.
    sides: [Vec<String>; 2],
    depth: Cell<usize>,
    nodes: Cell<usize>,
}

impl Default for Translator {
    fn default() -> Self {
        Self::new([["t", "target"], ["s", "source"]].map(|names| names.map(str::to_owned).to_vec()))
    }
}

impl Translator {
    pub(super) fn new(sides: [Vec<String>; 2]) -> Self {
        Self { sides, depth: Cell::new(0), nodes: Cell::new(0) }
    }

    pub(super) fn expr(&self, tree: &ast::Expr) -> Result<Expr> {
        if self.nodes.replace(self.nodes.get() + 1) > MAX_NODES {
            return Err(Error::invalid(format!("written out, it has more than {MAX_NODES} parts")));
        }
        let depth = self.depth.replace(self.depth.get() + 1);
        let expr = if depth > MAX_EXPR_DEPTH { Err(too_deep()) } else { self.condition(tree) };
        self.depth.set(depth);
        expr
    }

    /// The column that a name with or without a qualifier stands for.
    pub(super) fn column(&self, parts: &[&ast::Ident]) -> Result<Expr> {
        let names = |side: usize, given: &ast::Ident| {
            self.sides[side].iter().any(|name| name.eq_ignore_ascii_case(&given.value))
        };
        match parts {
            [name] => Ok(col(&name.value)),
            [side, name] if names(0, side) => Ok(target(&name.value)),
            [side, name] if names(1, side) => Ok(source(&name.value)),
            _ => {
                let spelled =
                    Vec::from_iter(parts.iter().map(|part| part.value.as_str())).join(".");
                Err(Error::unsupported(format!(
                    "`{spelled}` is no column of `{}` or `{}`; put a name with a dot in double quotes",
                    self.sides[0][0], self.sides[1][0]
                )))
            }
        }
    }

    /// The column that `parts` start with, and the fields of it that the others name.
    fn path(&self, parts: &[&ast::Ident]) -> Result<Expr> {
        let is_side = |name: &String| name.eq_ignore_ascii_case(&parts[0].value);
        let is_qualified = parts.len() > 1 && self.sides.iter().flatten().any(is_side);
        let (column, fields) = parts.split_at(if is_qualified { 2 } else { 1 });
        if self.depth.get() + fields.len() > MAX_EXPR_DEPTH {
            return Err(too_deep());
        }
        Ok(fields.iter().copied().fold(self.column(column)?, field_of))
    }

    /// `root` with its fields, elements and slices taken in turn, as in `t.tags[1].name`.
    fn accessed(&self, root: &ast::Expr, chain: &[ast::AccessExpr]) -> Result<Expr> {
        use ast::AccessExpr::{Dot, Subscript};
        if self.depth.get() + chain.len() > MAX_EXPR_DEPTH {
            return Err(too_deep());
        }
        let (mut value, chain) = match (root, chain) {
            (ast::Expr::Identifier(first), [Dot(ast::Expr::Identifier(second)), rest @ ..]) => {
                (self.path(&[first, second])?, rest)
            }
            _ => (self.expr(root)?, chain),
        };
        let bound = |given: &Option<ast::Expr>, default: i32| {
            given.as_ref().map_or(Ok(default.into()), |bound| self.expr(bound))
        };
        for access in chain {
            value = match access {
                Dot(ast::Expr::Identifier(name)) => field_of(value, name),
                Subscript(ast::Subscript::Index { index }) => {
                    call("[]", [value, self.expr(index)?])
                }
                Subscript(ast::Subscript::Slice { lower_bound, upper_bound, stride: None }) => {
                    call("list_slice", [value, bound(lower_bound, 1)?, bound(upper_bound, -1)?])
                }
                other => return Err(refused(other)),
            };
        }
        Ok(value)
    }

    fn condition(&self, tree: &ast::Expr) -> Result<Expr> {
        use ast::Expr::*;
        let unless = |negated: &bool, expr: Expr| if *negated { !expr } else { expr };
        let differs = |value, truth: bool| {
            Ok::<_, Error>(call("is_distinct_from", [self.expr(value)?, truth.into()]))
        };
        Ok(match tree {
            UnaryOp { op: UnaryOperator::Not, expr } => !self.expr(expr)?,
            BinaryOp { op: op @ BinaryOperator::And, .. } => Expr::And(self.each(chain(tree, op))?),
            BinaryOp { op: op @ BinaryOperator::Or, .. } => Expr::Or(self.each(chain(tree, op))?),
            IsNull(value) | IsUnknown(value) => self.expr(value)?.is_null(),
            IsNotNull(value) | IsNotUnknown(value) => !self.expr(value)?.is_null(),
            IsTrue(value) => !differs(value, true)?,
            IsNotTrue(value) => differs(value, true)?,
            IsFalse(value) => !differs(value, false)?,
            IsNotFalse(value) => differs(value, false)?,
            IsDistinctFrom(a, b) => self.call("is_distinct_from", [&**a, b])?,
            IsNotDistinctFrom(a, b) => !self.call("is_distinct_from", [&**a, b])?,
            In { expr, target: ast::InTarget::List(list), negated, .. } => {
                unless(negated, self.membership(expr, list)?)
            }
            Between { expr, negated, low, high } => {
                let above = self.expr(expr)?.at_least(self.expr(low)?);
                unless(negated, above.and(self.expr(expr)?.at_most(self.expr(high)?)))
            }
            Like { negated, any: false, expr, pattern, escape_char: None } => unless(
                negated,
                match literal(pattern) {
                    Some(Literal::Text(pattern)) => self.expr(expr)?.like(pattern),
                    _ => self.call("like", [&**expr, pattern])?,
                },
            ),
            ILike { negated, any: false, expr, pattern, escape_char: None } => {
                unless(negated, self.call("ilike", [&**expr, pattern])?)
            }
            _ => self.value(tree)?,
        })
    }

    fn value(&self, tree: &ast::Expr) -> Result<Expr> {
        use ast::Expr::*;
        if let Some(constant) = literal(tree) {
            return Ok(Expr::Literal(constant));
        }
        match tree {
            Nested(inner) | UnaryOp { op: UnaryOperator::Plus, expr: inner } => self.expr(inner),
            Identifier(name) => self.column(&[name]),
            CompoundIdentifier(parts) => self.path(&Vec::from_iter(parts)),
            CompoundFieldAccess { root, access_chain } => self.accessed(root, access_chain),
            Array(list) => self.call("list_value", &list.elem),
            UnaryOp { op: UnaryOperator::Minus, expr } => self.call("-", [&**expr]),
            BinaryOp { left, op, right } => self.binary(left, op, right),
            TypedString(typed) => {
                let text = typed.value.value.clone().into_string().ok_or_else(|| refused(tree))?;
                let of = literal_type(&typed.data_type, &text)?;
                Ok(Expr::Cast(Box::new(text.into()), of))
            }
            Cast { kind, expr, data_type: to, format: None } => {
                let is_lenient = matches!(kind, ast::CastKind::TryCast | ast::CastKind::SafeCast);
                let cast = if is_lenient { Expr::TryCast } else { Expr::Cast };
                Ok(cast(Box::new(self.expr(expr)?), data_type(to)?))
            }
            Case { operand, conditions, else_result, .. } => {
                let branch = |when: &ast::CaseWhen| {
                    let condition = match operand {
                        Some(operand) => self.expr(operand)?.equals(self.expr(&when.condition)?),
                        None => self.expr(&when.condition)?,
                    };
                    Ok((condition, self.expr(&when.result)?))
                };
                let otherwise = else_result
                    .as_ref()
                    .map_or(Ok(Literal::Null.into()), |value| self.expr(value))?;
                Ok(Expr::Case(
                    conditions.iter().map(branch).collect::<Result<_>>()?,
                    Box::new(otherwise),
                ))
            }
            _ => self.function(tree),
        }
    }

    /// A function, in the usual syntax or in one of its own.
    fn function(&self, tree: &ast::Expr) -> Result<Expr> {
        use ast::Expr::*;
        const PLAIN: ast::CeilFloorKind =
            ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);
        match tree {
            Ceil { expr, field } if *field == PLAIN => self.call("ceil", [&**expr]),
            Floor { expr, field } if *field == PLAIN => self.call("floor", [&**expr]),
            Position { expr, r#in } => self.call("strpos", [&**r#in, expr]),
            Extract { field, expr, .. } => {
                Ok(call("date_part", [field.to_string().into(), self.expr(expr)?]))
            }
            Substring { expr, substring_from, substring_for, .. } => {
                let start =
                    substring_from.as_ref().map_or(Ok(1.into()), |start| self.expr(start))?;
                let count = self.each(substring_for.as_deref())?;
                Ok(call("substring", [self.expr(expr)?, start].into_iter().chain(count)))
            }
            Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(ast::TrimWhereField::Leading) => "ltrim",
                    Some(ast::TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                self.call(
                    name,
                    [&**expr]
                        .into_iter()
                        .chain(trim_what.as_deref())
                        .chain(trim_characters.iter().flatten()),
                )
            }
            Function(function) => self.call(
                &function.name.to_string(),
                arguments(function).ok_or_else(|| refused(tree))?,
            ),
            _ => Err(refused(tree)),
        }
    }

    fn binary(&self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr) -> Result<Expr> {
        use BinaryOperator::*;
        let comparison = match (op, right) {
            (Plus | Minus, ast::Expr::Interval(interval)) => {
                return self.shifted(left, *op == Minus, interval);
            }
            (Plus | Minus | Multiply | Divide | Modulo, _) => {
                return self.call(&op.to_string(), [left, right]);
            }
            (StringConcat, _) => {
                return self.call("||", chain(left, op).into_iter().chain([right]));
            }
            (Arrow, _) => return self.call("json_extract", [left, right]),
            (LongArrow, _) => return self.call("json_extract_string", [left, right]),
            (Eq, _) => Comparison::Equal,
            (NotEq, _) => Comparison::NotEqual,
            (Lt, _) => Comparison::Less,
            (LtEq, _) => Comparison::AtMost,
            (Gt, _) => Comparison::Greater,
            (GtEq, _) => Comparison::AtLeast,
            _ => return Err(Error::unsupported(format!("operator {op} is not supported"))),
        };
        Ok(self.expr(left)?.compare(comparison, self.expr(right)?))
    }

    /// `INTERVAL 3 DAY`, `INTERVAL '3' DAY` or `INTERVAL '3 days'`, added or taken away.
    fn shifted(
        &self,
        moment: &ast::Expr,
        backwards: bool,
        interval: &ast::Interval,
    ) -> Result<Expr> {
        let number = |text: &str| Expr::Literal(Literal::Number(text.trim().to_owned()));
        let (count, unit) =
            match (literal(&interval.value), &interval.leading_field, &interval.last_field) {
                (Some(Literal::Text(count)), Some(unit), None) => {
                    (number(&count), unit.to_string())
                }
                (_, Some(unit), None) => (self.expr(&interval.value)?, unit.to_string()),
                (Some(Literal::Text(both)), None, None) => {
                    let (count, unit) =
                        both.trim().split_once(' ').ok_or_else(|| refused(interval))?;
                    (number(count), unit.to_owned())
                }
                _ => return Err(refused(interval)),
            };
        let count = if backwards { call("-", [count]) } else { count };
        Ok(call("date_add", [unit.into(), count, self.expr(moment)?]))
    }

    fn membership(&self, value: &ast::Expr, list: &[ast::Expr]) -> Result<Expr> {
        let constant = |member: &ast::Expr| match member {
            ast::Expr::TypedString(typed) => {
                typed.value.value.clone().into_string().map(Literal::Text)
            }
            _ => literal(member),
        };
        if let Some(constants) = list.iter().map(constant).collect::<Option<Vec<_>>>() {
            return Ok(self.expr(value)?.is_in(constants));
        }
        let equals = |member| Ok(self.expr(value)?.equals(self.expr(member)?));
        list.iter().map(equals).collect::<Result<_>>().map(Expr::Or)
    }

    fn call<'a>(
        &self,
        name: &str,
        arguments: impl IntoIterator<Item = &'a ast::Expr>,
    ) -> Result<Expr> {
        Ok(call(name, self.each(arguments)?))
    }

    pub(super) fn each<'a>(
        &self,
        trees: impl IntoIterator<Item = &'a ast::Expr>,
    ) -> Result<Vec<Expr>> {
        trees.into_iter().map(|tree| self.expr(tree)).collect()
    }
}

fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::Call(name.to_owned(), Vec::from_iter(arguments))
}

fn field_of(row: Expr, name: &ast::Ident) -> Expr {
    call("struct_extract", [row, name.value.as_str().into()])
}

/// The arguments of a call that has nothing but them.
fn arguments(function: &ast::Function) -> Option<Vec<&ast::Expr>> {
    let is_plain =
        function.over.is_none() && function.filter.is_none() && function.within_group.is_empty();
    match &function.args {
        ast::FunctionArguments::None if is_plain => Some(Vec::new()),
        ast::FunctionArguments::List(list)
            if is_plain && list.duplicate_treatment.is_none() && list.clauses.is_empty() =>
        {
            let plain = list.args.iter().map(|argument| match argument {
                ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(value)) => Some(value),
                _ => None,
            });
            plain.collect()
        }
        _ => None,
    }
}

/// The operands of `a op b op c`, gathered without recursion.
fn chain<'a>(mut tree: &'a ast::Expr, wanted: &BinaryOperator) -> Vec<&'a ast::Expr> {
    let mut operands = Vec::new();
    while let ast::Expr::BinaryOp { left, op, right } = tree
        && op == wanted
    {
        operands.push(right.as_ref());
        tree = left;
    }
    operands.push(tree);
    operands.reverse();
    operands
}

fn literal(tree: &ast::Expr) -> Option<Literal> {
    let (sign, value) = match tree {
        ast::Expr::Value(value) => ("", &value.value),
        ast::Expr::UnaryOp { op, expr } => match (op, expr.as_ref()) {
            (UnaryOperator::Minus, ast::Expr::Value(value)) => ("-", &value.value),
            (UnaryOperator::Plus, ast::Expr::Value(value)) => ("+", &value.value),
            _ => return None,
        },
        _ => return None,
    };
    Some(match (sign, value) {
        (_, Value::Number(digits, _)) => Literal::Number(format!("{sign}{digits}")),
        ("", Value::SingleQuotedString(text)) => Literal::Text(text.clone()),
        ("", Value::HexStringLiteral(digits)) => Literal::Bytes(hex::decode(digits).ok()?),
        ("", Value::Boolean(truth)) => Literal::Bool(*truth),
        ("", Value::Null) => Literal::Null,
        _ => return None,
    })
}

/// The type of a literal such as `DATE '2026-03-01'`. A timestamp keeps all digits of its `text`,
/// unless its type states a precision.
fn literal_type(given: &ast::DataType, text: &str) -> Result<DataType> {
    let mut of = data_type(given)?;
    let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
    let has_nanos = fraction.chars().take_while(char::is_ascii_digit).skip(6).any(|c| c != '0');
    if let TypeKind::Timestamp(precision) | TypeKind::TimestampLtz(precision) = &mut of.kind
        && has_nanos
        && !given.to_string().contains('(')
    {
        *precision = 9;
    }
    Ok(of)
}

/// Paimon's type names, and those that other engines have for the same types.
fn data_type(given: &ast::DataType) -> Result<DataType> {
    let spelled = given.to_string().to_uppercase();
    let kind = match spelled.as_str() {
        "TEXT" | "VARCHAR" => TypeKind::STRING,
        "BOOL" => TypeKind::Boolean,
        "REAL" => TypeKind::Float,
        "DOUBLE PRECISION" => TypeKind::Double,
        "TIME" => TypeKind::Time(3),
        "TIMESTAMPTZ" | "TIMESTAMP WITH TIME ZONE" => TypeKind::TimestampLtz(6),
        _ => spelled.parse::<DataType>().map_err(|_| refused(given))?.kind,
    };
    kind.validate().map(|()| kind.into())
}
