//! Grants as a REST catalog spells them. Agrees with Java's `Predicate` and `Transform`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Grant, unusable};
use crate::datum::to_civil;
use crate::expr::{Comparison, Expr, Literal, col};
use crate::types::{DataType, TypeKind};
use crate::{Error, Result};

impl Grant {
    /// From the `filter` and `columnMasking` of a catalog's reply.
    pub fn from_rules(filters: &[String], masks: &BTreeMap<String, String>) -> Result<Self> {
        if filters.is_empty() && masks.is_empty() {
            return Ok(Self::Unrestricted);
        }
        let parse = |text: &String| serde_json::from_str::<Value>(text).map_err(Error::invalid);
        let filters = filters.iter().map(|text| predicate(&parse(text)?)).collect::<Result<_>>();
        let masks = masks
            .iter()
            .map(|(column, text)| Ok((column.clone(), transform(&parse(text)?)?.0)))
            .collect::<Result<_>>();
        Ok(Self::Restricted {
            filters: filters.map_err(unusable)?,
            masks: masks.map_err(unusable)?,
        })
    }
}

fn predicate(rule: &Value) -> Result<Expr> {
    let function = text(rule, "function")?;
    if text(rule, "kind")? == "COMPOUND" {
        let children = list(rule, "children")?.iter().map(predicate).collect::<Result<Vec<_>>>()?;
        return match function {
            "AND" if !children.is_empty() => Ok(Expr::And(children)),
            "OR" if !children.is_empty() => Ok(Expr::Or(children)),
            _ => Err(Error::invalid(format!("`{function}` of {} rules", children.len()))),
        };
    }
    if let "TRUE" | "FALSE" = function {
        return Ok((function == "TRUE").into());
    }
    let (value, kind) = transform(&rule["transform"])?;
    let literals = rule["literals"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|json| literal(json, &kind))
        .collect::<Result<Vec<_>>>()?;
    let compare =
        |how, constant: &Literal| value.clone().compare(how, Expr::Literal(constant.clone()));
    let between =
        |low, high| compare(Comparison::AtLeast, low).and(compare(Comparison::AtMost, high));
    Ok(match (function, &literals[..]) {
        ("EQUAL", [one]) => compare(Comparison::Equal, one),
        ("NOT_EQUAL", [one]) => compare(Comparison::NotEqual, one),
        ("LESS_THAN", [one]) => compare(Comparison::Less, one),
        ("LESS_OR_EQUAL", [one]) => compare(Comparison::AtMost, one),
        ("GREATER_THAN", [one]) => compare(Comparison::Greater, one),
        ("GREATER_OR_EQUAL", [one]) => compare(Comparison::AtLeast, one),
        ("BETWEEN" | "NOT_BETWEEN", bounds) if bounds.contains(&Literal::Null) => false.into(),
        ("BETWEEN", [low, high]) => between(low, high),
        ("NOT_BETWEEN", [low, high]) => !between(low, high),
        ("IN", _) => value.is_in(literals),
        ("NOT_IN", _) => (!value.clone().is_null()).and(!value.is_in(literals)),
        ("IS_NULL", []) => value.is_null(),
        ("IS_NOT_NULL", []) => !value.is_null(),
        ("IS_NAN", []) => call("isnan", [value]),
        ("LIKE", [Literal::Text(pattern)]) => value.like(pattern),
        ("STARTS_WITH" | "ENDS_WITH" | "CONTAINS", [one]) => {
            call(&function.to_lowercase(), [value, Expr::Literal(one.clone())])
        }
        _ => {
            return Err(Error::unsupported(format!(
                "`{function}` with {} constants",
                literals.len()
            )));
        }
    })
}

/// The value, and the type that constants are spelled for.
fn transform(rule: &Value) -> Result<(Expr, TypeKind)> {
    let inputs = || {
        let input = |json: &Value| {
            if json.is_object() {
                Ok(col(text(json, "name")?))
            } else {
                literal(json, &TypeKind::STRING).map(Expr::Literal)
            }
        };
        list(rule, "inputs")?.iter().map(input).collect::<Result<Vec<_>>>()
    };
    let kind_of = |json: &Value| {
        serde_json::from_value::<DataType>(json["type"].clone())
            .map(|of| of.kind)
            .map_err(Error::invalid)
    };
    let (field, joined) = (&rule["fieldRef"], |a: Expr, b: Expr| call("||", [a, b]));
    let value = match text(rule, "name")? {
        "FIELD_REF" => return Ok((col(text(field, "name")?), kind_of(field)?)),
        "CAST" => {
            let (mut value, to) = (col(text(field, "name")?), kind_of(rule)?);
            // Java cuts a fraction off, where SQL rounds.
            if kind_of(field)?.is_number() && to.is_integer() {
                value = Expr::Case(
                    vec![(value.clone().less_than(0), call("ceil", [value.clone()]))],
                    Box::new(call("floor", [value])),
                );
            }
            return Ok((Expr::Cast(Box::new(value), to.clone().into()), to));
        }
        "NULL" => Expr::Literal(Literal::Null),
        name @ ("UPPER" | "LOWER") => call(&name.to_lowercase(), inputs()?),
        "CONCAT" => inputs()?.into_iter().fold("".into(), joined),
        "CONCAT_WS" => {
            let inputs = inputs()?;
            let (separator, parts) = inputs
                .split_first()
                .ok_or_else(|| Error::invalid("`CONCAT_WS` has no separator"))?;
            let each_after_one =
                call("concat", parts.iter().map(|part| joined(separator.clone(), part.clone())));
            call(
                "substring",
                [each_after_one, call("+", [call("length", [separator.clone()]), 1.into()])],
            )
        }
        other => {
            return Err(Error::unsupported(format!("the transform `{other}` is not supported")));
        }
    };
    Ok((value, TypeKind::STRING))
}

/// A time may be ISO text, its parts as numbers, or seconds since 1970.
fn literal(json: &Value, kind: &TypeKind) -> Result<Literal> {
    let parts = json
        .as_array()
        .and_then(|parts| parts.iter().map(Value::as_u64).collect::<Option<Vec<_>>>());
    let part = |at: usize| parts.as_ref().and_then(|parts| parts.get(at).copied()).unwrap_or(0);
    let date = || format!("{:04}-{:02}-{:02}", part(0), part(1), part(2));
    let time =
        |at| format!("{:02}:{:02}:{:02}.{:09}", part(at), part(at + 1), part(at + 2), part(at + 3));
    let offset = if matches!(kind, TypeKind::TimestampLtz(_)) { "Z" } else { "" };
    Ok(match (json, kind) {
        (Value::Null, _) => Literal::Null,
        (Value::Bool(truth), _) => Literal::Bool(*truth),
        (Value::String(text), _) if !kind.is_binary() => Literal::Text(text.clone()),
        (Value::Number(seconds), _) if kind.is_timestamp() => {
            let nanos = crate::text::parse(
                &TypeKind::Decimal { precision: 38, scale: 9 },
                &seconds.to_string(),
                &crate::zone::Zone::unknown(),
            )?;
            Literal::Text(format!("{}{offset}", to_civil(nanos.number().unwrap_or(0))?))
        }
        (Value::Number(number), _) => Literal::Number(number.to_string()),
        (_, TypeKind::Date) if parts.is_some() => Literal::Text(date()),
        (_, TypeKind::Time(_)) if parts.is_some() => Literal::Text(time(0)),
        _ if parts.is_some() && kind.is_timestamp() => {
            Literal::Text(format!("{} {}{offset}", date(), time(3)))
        }
        _ => return Err(Error::unsupported(format!("a constant for {kind} in this form"))),
    })
}

fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::Call(name.to_owned(), arguments.into_iter().collect())
}

fn text<'a>(rule: &'a Value, key: &str) -> Result<&'a str> {
    rule[key].as_str().ok_or_else(|| Error::invalid(format!("it lacks `{key}`")))
}

fn list<'a>(rule: &'a Value, key: &str) -> Result<&'a Vec<Value>> {
    rule[key].as_array().ok_or_else(|| Error::invalid(format!("it lacks `{key}`")))
}
