//! SQL, parsed into the domain's expressions and merges.

mod expression;
mod statement;

use rowsmith_domain::expr::{Expr, MAX_EXPR_DEPTH};
use rowsmith_domain::merge::Merge;
use rowsmith_domain::text::excerpt;
use rowsmith_domain::{Error, Result};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use self::expression::Translator;

/// The longest text, in bytes.
pub const MAX_SQL_BYTES: usize = 16 << 20;
/// The most operators, keywords and names in a text. Constants in a list do not count.
///
/// The parser's tree is as deep as a chain of operators is long, and is dropped by recursion.
pub const MAX_SQL_TERMS: usize = 5_000;

const STARTS_OF_CONSTANTS: [Keyword; 6] = [
    Keyword::DATE,
    Keyword::TIME,
    Keyword::TIMESTAMP,
    Keyword::NULL,
    Keyword::TRUE,
    Keyword::FALSE,
];

/// Parses an expression such as `label IN ('cat', 'dog') AND score * 2 > 1`.
///
/// `s.x` and `source.x` name a column of a merge's source, `t.x` and `target.x` one of the table.
pub fn parse(sql: &str) -> Result<Expr> {
    let tree = syntax_tree(sql, |parser| parser.parse_expr());
    let expr = tree.and_then(|tree| Translator::default().expr(&tree));
    expr.map_err(|error| error.within(format!("expression {}", excerpt(sql))))
}

/// Parses what follows `SET`, such as `price = price * 1.1, label = 'cat'`.
pub fn parse_assignments(sql: &str) -> Result<Vec<(String, Expr)>> {
    let tree = syntax_tree(sql, |parser| parser.parse_comma_separated(Parser::parse_assignment));
    let values = tree.and_then(|tree| statement::assignments(&tree, &Translator::default()));
    values.map_err(|error| error.within(format!("assignment {}", excerpt(sql))))
}

/// Parses a `MERGE` statement. Its two table names only tell the columns apart.
pub fn parse_merge(sql: &str) -> Result<Merge> {
    let tree = syntax_tree(sql, |parser| parser.parse_statement());
    tree.and_then(|tree| statement::merge(&tree))
        .map_err(|error| error.within("the MERGE statement"))
}

fn syntax_tree<T>(
    sql: &str,
    parse: impl FnOnce(&mut Parser<'_>) -> Result<T, ParserError>,
) -> Result<T> {
    if sql.len() > MAX_SQL_BYTES {
        return Err(Error::invalid(format!("it is longer than {MAX_SQL_BYTES} bytes")));
    }
    let tokens = Tokenizer::new(&GenericDialect, sql).tokenize_with_location();
    let tokens = tokens.map_err(Error::invalid_from)?;
    let significant =
        tokens.iter().map(|t| &t.token).filter(|t| !matches!(t, Token::Whitespace(_)));
    let previous = std::iter::once(&Token::Comma).chain(significant.clone());
    let is_term = |(before, token): &(&Token, &Token)| match token {
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma => false,
        Token::Minus | Token::HexStringLiteral(_) => **before != Token::Comma,
        Token::Word(word) => {
            **before != Token::Comma || !STARTS_OF_CONSTANTS.contains(&word.keyword)
        }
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
    let tree = parse(&mut parser).and_then(|tree| {
        let _ = parser.consume_token(&Token::SemiColon);
        parser.expect_token(&Token::EOF).map(|_| tree)
    });
    tree.map_err(|error| match error {
        ParserError::RecursionLimitExceeded => too_deep(),
        ParserError::ParserError(why) | ParserError::TokenizerError(why) => Error::invalid(why),
    })
}

fn too_deep() -> Error {
    Error::invalid(format!("it nests more than {MAX_EXPR_DEPTH} levels deep"))
}

fn refused(part: &impl ToString) -> Error {
    Error::unsupported(format!("{} is not supported", excerpt(&part.to_string())))
}
