//! The operations that a grant's rules compute as Java does, where SQL would give another value.

use crate::datum::Datum;
use crate::java::cast;
pub(crate) use crate::java::cast::can_cast;
use crate::types::TypeKind;
use crate::zone::Zone;
use crate::{Error, Result};

/// The name under which a rule calls [`Operation::Like`].
pub(crate) const LIKE: &str = "java_like";

/// What Java's regular expressions take for the end of a line.
const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// One such operation. A null operand makes the result null.
#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    /// The operand as another type, with local times in this zone.
    Cast(Zone),
    /// Whether text fits a pattern, in which `_` is any character but the end of a line.
    Like,
}

impl Operation {
    /// Its result, of the type `to`, for `operands`, the first of which has the type `from`.
    pub fn apply(&self, operands: &[Datum], from: &TypeKind, to: &TypeKind) -> Result<Datum> {
        match (self, operands) {
            _ if operands.contains(&Datum::Null) => Ok(Datum::Null),
            (Self::Cast(zone), [value]) => cast::apply(value, from, to, zone),
            (Self::Like, [Datum::Text(text), Datum::Text(pattern)]) => {
                Ok(Datum::Bool(fits(text, &pattern_parts(pattern)?)))
            }
            _ => Err(Error::internal(format!("{self:?} has the wrong operands"))),
        }
    }
}

/// One place of a `LIKE` pattern.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PatternPart {
    AnyText,
    AnyCharacter,
    Exactly(char),
}

/// The places of `pattern`, unless it has an escape that Java refuses.
pub(crate) fn pattern_parts(pattern: &str) -> Result<Vec<PatternPart>> {
    let mut parts = Vec::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        parts.push(match character {
            '%' => PatternPart::AnyText,
            '_' => PatternPart::AnyCharacter,
            '\\' => match characters.next() {
                Some(escaped @ ('%' | '_' | '\\')) => PatternPart::Exactly(escaped),
                _ => {
                    return Err(Error::invalid("in `LIKE`, `\\` escapes only `%`, `_` and itself"));
                }
            },
            _ => PatternPart::Exactly(character),
        });
    }
    Ok(parts)
}

fn fits(text: &str, pattern: &[PatternPart]) -> bool {
    let text = Vec::from_iter(text.chars());
    // For each length, whether the parts so far match that many characters.
    let mut matched = vec![false; text.len() + 1];
    matched[0] = true;
    for part in pattern {
        let mut next = vec![false; matched.len()];
        next[0] = matched[0] && *part == PatternPart::AnyText;
        for (index, character) in text.iter().enumerate() {
            next[index + 1] = match part {
                PatternPart::AnyText => next[index] || matched[index + 1],
                PatternPart::AnyCharacter => matched[index] && !LINE_ENDS.contains(character),
                PatternPart::Exactly(wanted) => matched[index] && character == wanted,
            };
        }
        matched = next;
    }
    matched[text.len()]
}
