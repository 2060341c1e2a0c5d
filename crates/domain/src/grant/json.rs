//! Grants as a REST catalog spells them. Agrees with Java's `Predicate` and `Transform`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::constants::constant;
use super::{Grant, unusable};
use crate::expr::java::{self, PatternPart};
use crate::expr::{Comparison, Expr, Literal, col};
use crate::types::{DataType, TypeKind};
use crate::{Error, Result};

/// A filter, or a part of one.
#[derive(Deserialize)]
struct Rule {
    kind: String,
    function: String,
    children: Option<Vec<Rule>>,
    #[serde(default)]
    transform: Value,
    literals: Option<Vec<Box<RawValue>>>,
}

/// What a transform computes.
struct Operand {
    value: Expr,
    kind: TypeKind,
}

impl Grant {
    /// From the `filter` and `columnMasking` of a catalog's reply.
    pub fn from_rules(filters: &[String], masks: &BTreeMap<String, String>) -> Result<Self> {
        if filters.is_empty() && masks.is_empty() {
            return Ok(Self::Unrestricted);
        }
        let filter =
            |json: &String| predicate(&serde_json::from_str(json).map_err(Error::invalid_from)?);
        let mask = |(column, json): (&String, &String)| {
            let shown = transform(&serde_json::from_str(json).map_err(Error::invalid_from)?)?;
            Ok((column.clone(), shown.value))
        };
        Ok(Self::Restricted {
            filters: filters.iter().map(filter).collect::<Result<_>>().map_err(unusable)?,
            masks: masks.iter().map(mask).collect::<Result<_>>().map_err(unusable)?,
        })
    }
}

fn predicate(rule: &Rule) -> Result<Expr> {
    let children = rule.children.iter().flatten().map(predicate).collect::<Result<Vec<_>>>()?;
    match (rule.kind.as_str(), rule.function.as_str()) {
        ("COMPOUND", "AND") if !children.is_empty() => Ok(Expr::And(children)),
        ("COMPOUND", "OR") if !children.is_empty() => Ok(Expr::Or(children)),
        ("LEAF", "TRUE") => Ok(true.into()),
        ("LEAF", "FALSE") => Ok(false.into()),
        ("LEAF", function) => leaf(rule).map_err(|error| error.within(format!("`{function}`"))),
        (kind, function) => {
            Err(Error::invalid(format!("{kind} `{function}` of {} rules", children.len())))
        }
    }
}

fn leaf(rule: &Rule) -> Result<Expr> {
    use Comparison::*;
    let operand = transform(&rule.transform)?;
    let constants = rule.literals.iter().flatten().map(|json| constant(json, &operand.kind));
    let constants = constants.collect::<Result<Vec<_>>>()?;
    let value = operand.value.clone();
    Ok(match (rule.function.as_str(), &constants[..]) {
        ("EQUAL", [one]) => operand.compare(Equal, one),
        ("NOT_EQUAL", [one]) => operand.compare(NotEqual, one),
        ("LESS_THAN", [one]) => operand.compare(Less, one),
        ("LESS_OR_EQUAL", [one]) => operand.compare(AtMost, one),
        ("GREATER_THAN", [one]) => operand.compare(Greater, one),
        ("GREATER_OR_EQUAL", [one]) => operand.compare(AtLeast, one),
        ("BETWEEN" | "NOT_BETWEEN" | "LIKE", _) if constants.contains(&Literal::Null) => {
            false.into()
        }
        ("BETWEEN", [low, high]) => {
            operand.compare(AtLeast, low).and(operand.compare(AtMost, high))
        }
        ("NOT_BETWEEN", [low, high]) => {
            operand.compare(Less, low).or(operand.compare(Greater, high))
        }
        ("IN", _) => operand.is_in(&constants),
        ("NOT_IN", _) => (!value.is_null()).and(!operand.is_in(&constants)),
        ("IS_NULL", []) => value.is_null(),
        ("IS_NOT_NULL", []) => !value.is_null(),
        ("IS_NAN", []) => call("isnan", [value]),
        ("LIKE", [Literal::Text(pattern)]) => like(value, pattern)?,
        (function @ ("STARTS_WITH" | "ENDS_WITH" | "CONTAINS"), [one]) => {
            call(&function.to_lowercase(), [value, Expr::Literal(one.clone())])
        }
        _ => {
            let count = constants.len();
            return Err(Error::unsupported(format!("it is not supported with {count} constants")));
        }
    })
}

fn like(value: Expr, pattern: &str) -> Result<Expr> {
    // Without a `_`, SQL's operator gives the same, and statistics can answer it.
    if java::pattern_parts(pattern)?.contains(&PatternPart::AnyCharacter) {
        Ok(call(java::LIKE, [value, pattern.into()]))
    } else {
        Ok(value.like(pattern))
    }
}

impl Operand {
    fn compare(&self, how: Comparison, constant: &Literal) -> Expr {
        let plainly = |how| self.value.clone().compare(how, Expr::Literal(self.typed(constant)));
        let Some(zero) = self.float_zero(constant) else { return plainly(how) };
        // SQL has one zero, and Java puts -0.0 below 0.0. Their spellings tell them apart.
        let passing = [-0.0_f64, 0.0].into_iter().filter(|own| how.holds(own.total_cmp(&zero)));
        let spelled = Expr::Cast(Box::new(self.value.clone()), TypeKind::STRING.into());
        let as_zero = spelled.is_in(passing.map(|own| format!("{own:?}")));
        plainly(Comparison::NotEqual).and(plainly(how)).or(plainly(Comparison::Equal).and(as_zero))
    }

    fn is_in(&self, constants: &[Literal]) -> Expr {
        let (zeros, others): (Vec<_>, Vec<_>) =
            constants.iter().partition(|constant| self.float_zero(constant).is_some());
        let among = self.value.clone().is_in(others.into_iter().map(|other| self.typed(other)));
        zeros.into_iter().map(|zero| self.compare(Comparison::Equal, zero)).fold(among, Expr::or)
    }

    /// A number meets a column in the column's type, but a computed value in a type common to
    /// both, which may round. Text takes the computed value's type.
    fn typed(&self, constant: &Literal) -> Literal {
        match (constant, &self.value) {
            (Literal::Number(digits), Expr::Cast(..)) => Literal::Text(digits.clone()),
            _ => constant.clone(),
        }
    }

    fn float_zero(&self, constant: &Literal) -> Option<f64> {
        match constant {
            Literal::Number(digits) if self.kind.is_float() => {
                digits.parse().ok().filter(|number| *number == 0.0)
            }
            _ => None,
        }
    }
}

fn transform(rule: &Value) -> Result<Operand> {
    let field = &rule["fieldRef"];
    let value = match text(rule, "name")? {
        "FIELD_REF" => {
            return Ok(Operand { value: col(text(field, "name")?), kind: type_of(field)? });
        }
        "CAST" => return cast(field, type_of(rule)?),
        "NULL" => {
            return Ok(Operand { value: Expr::Literal(Literal::Null), kind: TypeKind::Boolean });
        }
        name @ ("UPPER" | "LOWER") => call(&name.to_lowercase(), inputs(rule)?),
        "CONCAT" => call("||", inputs(rule)?.into_iter().chain(["".into()])),
        "CONCAT_WS" => separated(&inputs(rule)?)?,
        other => {
            return Err(Error::unsupported(format!("the transform `{other}` is not supported")));
        }
    };
    Ok(Operand { value, kind: TypeKind::STRING })
}

fn cast(field: &Value, to: TypeKind) -> Result<Operand> {
    let from = type_of(field)?;
    if from != to && !java::can_cast(&from, &to) {
        return Err(Error::unsupported(format!("a `CAST` of {from} to {to} is not supported")));
    }
    let value = Expr::Cast(Box::new(col(text(field, "name")?)), to.clone().into());
    Ok(Operand { value, kind: to })
}

/// Those of the other `inputs` that are not null, with the first between them.
fn separated(inputs: &[Expr]) -> Result<Expr> {
    let (separator, parts) =
        inputs.split_first().ok_or_else(|| Error::invalid("`CONCAT_WS` has no separator"))?;
    let each_after_one = parts.iter().map(|part| call("||", [separator.clone(), part.clone()]));
    let past_the_first = call("length", [separator.clone()]) + 1;
    Ok(call("substring", [call("concat", each_after_one), past_the_first]))
}

/// The columns and texts that a transform of text takes.
fn inputs(rule: &Value) -> Result<Vec<Expr>> {
    let input = |json: &Value| match json {
        Value::Null => Ok(Expr::Literal(Literal::Null)),
        Value::String(constant) => Ok(constant.as_str().into()),
        _ => text(json, "name").map(col),
    };
    let inputs = rule["inputs"].as_array().ok_or_else(|| Error::invalid("it lacks `inputs`"))?;
    inputs.iter().map(input).collect()
}

fn type_of(json: &Value) -> Result<TypeKind> {
    DataType::deserialize(&json["type"]).map(|of| of.kind).map_err(Error::invalid_from)
}

fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::Call(name.to_owned(), arguments.into_iter().collect())
}

fn text<'a>(rule: &'a Value, key: &str) -> Result<&'a str> {
    rule[key].as_str().ok_or_else(|| Error::invalid(format!("it lacks `{key}`")))
}
