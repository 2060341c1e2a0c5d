//! Types from SQL text, as schema files and users spell them.

use std::str::FromStr;

use super::{DataType, Field, TypeKind, check_depth};
use crate::text::excerpt;
use crate::{Error, Result};

impl FromStr for DataType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text };
        let parsed = parser.data_type(1).and_then(|data_type| match parser.rest.trim() {
            "" => data_type.kind.validate().map(|()| data_type),
            _ => Err(parser.expected("the end")),
        });
        parsed.map_err(|error| error.within(format!("type {}", excerpt(text))))
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn data_type(&mut self, depth: usize) -> Result<DataType> {
        check_depth(depth)?;
        let kind = self.kind(depth)?;
        let nullable = !self.words(&["NOT", "NULL"]);
        if nullable {
            self.words(&["NULL"]);
        }
        Ok(DataType { kind, nullable })
    }

    fn kind(&mut self, depth: usize) -> Result<TypeKind> {
        let keyword = self.word().to_ascii_uppercase();
        Ok(match keyword.as_str() {
            "BOOLEAN" | "BOOL" => TypeKind::Boolean,
            "TINYINT" => TypeKind::TinyInt,
            "SMALLINT" => TypeKind::SmallInt,
            "INT" | "INTEGER" => TypeKind::Int,
            "BIGINT" => TypeKind::BigInt,
            "FLOAT" => TypeKind::Float,
            "DOUBLE" => {
                self.words(&["PRECISION"]);
                TypeKind::Double
            }
            "DECIMAL" | "DEC" | "NUMERIC" => self.decimal()?,
            "CHAR" => TypeKind::Char(self.parameter(1)?),
            "VARCHAR" => TypeKind::VarChar(self.parameter(1)?),
            "STRING" => TypeKind::STRING,
            "BINARY" => TypeKind::Binary(self.parameter(1)?),
            "VARBINARY" => TypeKind::VarBinary(self.parameter(1)?),
            "BYTES" => TypeKind::BYTES,
            "DATE" => TypeKind::Date,
            "TIME" => {
                let precision = self.parameter(0)?;
                self.words(&["WITHOUT", "TIME", "ZONE"]);
                TypeKind::Time(precision)
            }
            "TIMESTAMP" => {
                let precision = self.parameter(6)?;
                if self.words(&["WITH", "LOCAL", "TIME", "ZONE"]) {
                    return Ok(TypeKind::TimestampLtz(precision));
                }
                self.words(&["WITHOUT", "TIME", "ZONE"]);
                TypeKind::Timestamp(precision)
            }
            "TIMESTAMP_LTZ" => TypeKind::TimestampLtz(self.parameter(6)?),
            "BLOB" => TypeKind::Blob,
            "VARIANT" => TypeKind::Variant,
            "GEOMETRY" | "GEOGRAPHY" => TypeKind::Spatial(keyword + self.parenthesised()),
            "ARRAY" | "MULTISET" | "VECTOR" | "MAP" | "ROW" => {
                self.require('<')?;
                let kind = self.nested(&keyword, depth + 1)?;
                self.require('>')?;
                kind
            }
            "" => return Err(self.expected("a type")),
            _ => return Err(Error::invalid(format!("Paimon has no type {}", excerpt(&keyword)))),
        })
    }

    fn nested(&mut self, keyword: &str, depth: usize) -> Result<TypeKind> {
        if keyword == "ROW" {
            let mut fields = vec![Field::new(self.name()?, self.data_type(depth)?)];
            while self.symbol(',') {
                fields.push(Field::new(self.name()?, self.data_type(depth)?));
            }
            return Ok(TypeKind::Row(fields));
        }
        let first = Box::new(self.data_type(depth)?);
        Ok(match keyword {
            "ARRAY" => TypeKind::Array(first),
            "MULTISET" => TypeKind::Multiset(first),
            "VECTOR" => {
                self.require(',')?;
                TypeKind::Vector { element: first, length: self.number()? }
            }
            _ => {
                self.require(',')?;
                TypeKind::Map { key: first, value: Box::new(self.data_type(depth)?) }
            }
        })
    }

    fn decimal(&mut self) -> Result<TypeKind> {
        let (mut precision, mut scale) = (10, 0);
        if self.symbol('(') {
            precision = self.number()?;
            if self.symbol(',') {
                scale = self.number()?;
            }
            self.require(')')?;
        }
        Ok(TypeKind::Decimal { precision, scale })
    }

    fn parameter<T: FromStr>(&mut self, default: T) -> Result<T> {
        if !self.symbol('(') {
            return Ok(default);
        }
        let value = self.number()?;
        self.require(')')?;
        Ok(value)
    }

    fn parenthesised(&mut self) -> &'a str {
        let closing = self.rest.find(')').filter(|_| self.rest.starts_with('('));
        self.advance(closing.map_or(0, |at| at + 1))
    }

    fn name(&mut self) -> Result<String> {
        if !self.symbol('`') {
            return match self.word() {
                "" => Err(self.expected("a field name")),
                word => Ok(word.to_owned()),
            };
        }
        let mut name = String::new();
        loop {
            let end = self.rest.find('`').ok_or_else(|| self.expected("a closing backtick"))?;
            name.push_str(self.advance(end));
            self.advance(1);
            if !self.rest.starts_with('`') {
                return Ok(name);
            }
            name.push_str(self.advance(1));
        }
    }

    fn number<T: FromStr>(&mut self) -> Result<T> {
        let expected = self.expected("a number in range");
        self.word().parse().map_err(|_| expected)
    }

    fn word(&mut self) -> &'a str {
        self.rest = self.rest.trim_start();
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_');
        self.advance(end.unwrap_or(self.rest.len()))
    }

    /// Takes all of `words` or none.
    fn words(&mut self, words: &[&str]) -> bool {
        let start = self.rest;
        let found = words.iter().all(|word| self.word().eq_ignore_ascii_case(word));
        if !found {
            self.rest = start;
        }
        found
    }

    fn symbol(&mut self, symbol: char) -> bool {
        let rest = self.rest.trim_start().strip_prefix(symbol);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn require(&mut self, symbol: char) -> Result<()> {
        if self.symbol(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    fn expected(&self, what: &str) -> Error {
        Error::invalid(format!("expected {what} at {}", excerpt(self.rest.trim())))
    }
}
