//! SQL conditions, parsed into the domain's expressions.

use rowsmith_domain::expr::{Comparison, Expr, Literal, MAX_EXPR_DEPTH, col};
use rowsmith_domain::text::excerpt;
use rowsmith_domain::{Error, Result};
use sqlparser::ast::{self, BinaryOperator, UnaryOperator, Value};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

/// The longest condition, in bytes.
pub const MAX_SQL_BYTES: usize = 16 << 20;
/// The most operators, keywords and names in a condition. Constants in a list do not count.
///
/// The parser's tree is as deep as a chain of operators is long, and is dropped by recursion.
pub const MAX_SQL_TERMS: usize = 5_000;

/// Parses a condition such as `label IN ('cat', 'dog') AND score > 0.5`.
pub fn parse(sql: &str) -> Result<Expr> {
    let tree = syntax_tree(sql).and_then(|tree| translate(&tree));
    tree.map_err(|error| error.within(format!("condition {}", excerpt(sql))))
}

fn syntax_tree(sql: &str) -> Result<ast::Expr> {
    if sql.len() > MAX_SQL_BYTES {
        return Err(Error::invalid(format!("it is longer than {MAX_SQL_BYTES} bytes")));
    }
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
    let tokens = tokens.map_err(Error::invalid)?;
    let significant =
        tokens.iter().map(|t| &t.token).filter(|t| !matches!(t, Token::Whitespace(_)));
    let previous = std::iter::once(&Token::Comma).chain(significant.clone());
    let is_term = |(before, token): &(&Token, &Token)| match token {
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma => false,
        Token::Minus => **before != Token::Comma,
        _ => true,
    };
    if previous.zip(significant).filter(is_term).count() > MAX_SQL_TERMS {
        return Err(Error::invalid(format!(
            "it has more than {MAX_SQL_TERMS} operators and names; use IN for a list of values"
        )));
    }
    let mut parser = Parser::new(&GenericDialect)
        .with_recursion_limit(MAX_EXPR_DEPTH)
        .with_tokens_with_locations(tokens);
    let tree = parser.parse_expr().and_then(|tree| parser.expect_token(&Token::EOF).map(|_| tree));
    tree.map_err(|error| match error {
        ParserError::RecursionLimitExceeded => {
            Error::invalid(format!("it nests more than {MAX_EXPR_DEPTH} levels deep"))
        }
        ParserError::ParserError(why) | ParserError::TokenizerError(why) => Error::invalid(why),
    })
}

fn translate(tree: &ast::Expr) -> Result<Expr> {
    let unless = |negated: &bool, expr: Expr| if *negated { !expr } else { expr };
    Ok(match tree {
        ast::Expr::Nested(inner) => translate(inner)?,
        ast::Expr::UnaryOp { op: UnaryOperator::Not, expr } => !translate(expr)?,
        ast::Expr::BinaryOp { op: op @ BinaryOperator::And, .. } => Expr::And(chain(tree, op)?),
        ast::Expr::BinaryOp { op: op @ BinaryOperator::Or, .. } => Expr::Or(chain(tree, op)?),
        ast::Expr::BinaryOp { left, op, right } => {
            let comparison = comparison(op)?;
            operand(left)?.compare(comparison, operand(right)?)
        }
        ast::Expr::IsNull(value) => operand(value)?.is_null(),
        ast::Expr::IsNotNull(value) => !operand(value)?.is_null(),
        ast::Expr::In { expr, target: ast::InTarget::List(list), negated, .. } => {
            let values = list.iter().map(literal).collect::<Result<Vec<_>>>()?;
            unless(negated, operand(expr)?.is_in(values))
        }
        ast::Expr::Between { expr, negated, low, high } => {
            let value = operand(expr)?;
            unless(
                negated,
                value.clone().at_least(operand(low)?).and(value.at_most(operand(high)?)),
            )
        }
        ast::Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
            let Literal::Text(pattern) = literal(pattern)? else {
                return Err(Error::invalid("LIKE needs a pattern in quotes"));
            };
            unless(negated, operand(expr)?.like(pattern))
        }
        _ => operand(tree)?,
    })
}

/// The operands of `a op b op c`, gathered without recursion.
fn chain(mut tree: &ast::Expr, wanted: &BinaryOperator) -> Result<Vec<Expr>> {
    let mut operands = Vec::new();
    while let ast::Expr::BinaryOp { left, op, right } = tree
        && op == wanted
    {
        operands.push(right.as_ref());
        tree = left;
    }
    operands.push(tree);
    operands.into_iter().rev().map(translate).collect()
}

fn comparison(op: &BinaryOperator) -> Result<Comparison> {
    Ok(match op {
        BinaryOperator::Eq => Comparison::Equal,
        BinaryOperator::NotEq => Comparison::NotEqual,
        BinaryOperator::Lt => Comparison::Less,
        BinaryOperator::LtEq => Comparison::AtMost,
        BinaryOperator::Gt => Comparison::Greater,
        BinaryOperator::GtEq => Comparison::AtLeast,
        _ => return Err(Error::unsupported(format!("operator {op} is not supported"))),
    })
}

fn operand(tree: &ast::Expr) -> Result<Expr> {
    match tree {
        ast::Expr::Identifier(name) => Ok(col(&name.value)),
        ast::Expr::Nested(inner) => operand(inner),
        _ => literal(tree).map(Expr::Literal),
    }
}

fn literal(tree: &ast::Expr) -> Result<Literal> {
    let refused = || Error::unsupported(format!("{} is not supported", excerpt(&tree.to_string())));
    let (sign, value) = match tree {
        ast::Expr::Value(value) => ("", &value.value),
        ast::Expr::TypedString(typed) => ("", &typed.value.value),
        ast::Expr::UnaryOp { op, expr } => match (op, expr.as_ref()) {
            (UnaryOperator::Minus, ast::Expr::Value(value)) => ("-", &value.value),
            (UnaryOperator::Plus, ast::Expr::Value(value)) => ("+", &value.value),
            _ => return Err(refused()),
        },
        _ => return Err(refused()),
    };
    Ok(match (sign, value) {
        (_, Value::Number(digits, _)) => Literal::Number(format!("{sign}{digits}")),
        ("", Value::SingleQuotedString(text)) => Literal::Text(text.clone()),
        ("", Value::HexStringLiteral(digits)) => {
            Literal::Bytes(hex::decode(digits).map_err(Error::invalid)?)
        }
        ("", Value::Boolean(truth)) => Literal::Bool(*truth),
        ("", Value::Null) => Literal::Null,
        _ => return Err(refused()),
    })
}
