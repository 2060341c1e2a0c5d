//! The fields of a full-text query. The library passes over those that it does not know, so a
//! misspelled one would quietly give other rows.

use serde_json::Value;

use crate::{Error, Result};

/// Each kind of query with its fields, as `paimon-ftindex-core` 0.1 reads them.
const KINDS: [(&str, &[&str]); 5] = [
    (
        "match",
        &["query", "column", "operator", "boost", "fuzziness", "max_expansions", "prefix_length"],
    ),
    (
        "multi_match",
        &[
            "query",
            "columns",
            "operator",
            "boost",
            "boosts",
            "fuzziness",
            "max_expansions",
            "prefix_length",
        ],
    ),
    ("match_phrase", &["query", "column", "slop"]),
    ("boolean", &["must", "should", "must_not", "queries"]),
    ("boost", &["positive", "negative", "negative_boost"]),
];

/// Refuses a query in `json` that has an unknown field. Its other faults are the library's to find.
pub fn check_text_query(json: &str) -> Result<()> {
    let query = serde_json::from_str(json).map_err(Error::invalid_from);
    query.and_then(|query| check(&query)).map_err(|error| error.within("the query"))
}

/// The parser's limit on nesting bounds this recursion.
fn check(value: &Value) -> Result<()> {
    match value {
        Value::Array(items) => items.iter().try_for_each(check),
        Value::Object(kinds) => kinds.iter().try_for_each(|(kind, body)| check_fields(kind, body)),
        _ => Ok(()),
    }
}

fn check_fields(kind: &str, body: &Value) -> Result<()> {
    let Some((_, known)) = KINDS.iter().find(|(name, _)| *name == usual_name(kind)) else {
        return Ok(());
    };
    for (field, value) in body.as_object().into_iter().flatten() {
        if !known.contains(&usual_name(field)) {
            let known = known.join(", ");
            return Err(Error::invalid(format!(
                "`{kind}` has no field `{field}`; there are: {known}"
            )));
        }
        check(value)?;
    }
    Ok(())
}

fn usual_name(name: &str) -> &str {
    match name {
        "phrase" => "match_phrase",
        "terms" => "query",
        "maxExpansions" => "max_expansions",
        "prefixLength" => "prefix_length",
        other => other,
    }
}
