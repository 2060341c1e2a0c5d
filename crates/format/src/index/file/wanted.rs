//! A condition's test, as the keys that a passing row may have.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use rowsmith_domain::datum::Datum;
use rowsmith_domain::expr::{Comparison, Test};
use rowsmith_domain::types::TypeKind;

use super::key::Key;

/// The keys from one bound to another.
pub(super) type Span<'a> = (Bound<Key<'a>>, Bound<Key<'a>>);

pub(super) enum Wanted<'a> {
    Null,
    /// Ascending.
    OneOf(Vec<Key<'a>>),
    /// Ascending.
    Within(Vec<Span<'a>>),
}

impl<'a> Wanted<'a> {
    /// For a column that is stored as `kind`. `None` if keys say nothing about `test`.
    pub(super) fn of(test: &'a Test, kind: &TypeKind) -> Option<Self> {
        // Other values may share the key of a constant of these types.
        let is_rounded = kind.is_float() || kind.is_timestamp();
        let strictly = |key| if is_rounded { Included(key) } else { Excluded(key) };
        let any_value = || Self::Within(vec![(Unbounded, Unbounded)]);
        let among = |values: &'a [Datum], negated: bool| match negated {
            false => keys(values, kind).map(Self::OneOf),
            true if is_rounded => Some(any_value()),
            true => keys(values, kind).map(|keys| Self::Within(gaps(keys))),
        };
        match test {
            Test::Null { negated: false } => Some(Self::Null),
            Test::Null { negated: true } | Test::Like { .. } => Some(any_value()),
            Test::In { values, negated } => among(values, *negated),
            Test::Compare(op, value) => {
                let (lowest, highest) = equal_keys(value, kind)?;
                let span = match op {
                    Comparison::Equal => return among(std::slice::from_ref(value), false),
                    Comparison::NotEqual => return among(std::slice::from_ref(value), true),
                    Comparison::Less => (Unbounded, strictly(highest)),
                    Comparison::AtMost => (Unbounded, Included(highest)),
                    Comparison::Greater => (strictly(lowest), Unbounded),
                    Comparison::AtLeast => (Included(lowest), Unbounded),
                };
                Some(Self::Within(vec![span]))
            }
            _ => None,
        }
    }

    /// The wanted keys, ascending. `None` if it is null that is wanted.
    pub(super) fn spans(&self) -> Option<Vec<Span<'a>>> {
        let point = |key: &Key<'a>| (Included(key.clone()), Included(key.clone()));
        match self {
            Self::Null => None,
            Self::OneOf(keys) => Some(keys.iter().map(point).collect()),
            Self::Within(spans) => Some(spans.clone()),
        }
    }
}

/// The lowest and highest key of the values that equal `value`. Only zero has two.
fn equal_keys<'a>(value: &'a Datum, kind: &TypeKind) -> Option<(Key<'a>, Key<'a>)> {
    match Key::of(value, kind)? {
        Key::Number(-1 | 0) if kind.is_float() => Some((Key::Number(-1), Key::Number(0))),
        key => Some((key.clone(), key)),
    }
}

fn keys<'a>(values: &'a [Datum], kind: &TypeKind) -> Option<Vec<Key<'a>>> {
    let mut keys = Vec::new();
    for value in values {
        let (lowest, highest) = equal_keys(value, kind)?;
        keys.extend([lowest, highest]);
    }
    keys.sort();
    keys.dedup();
    Some(keys)
}

/// All but the ascending `keys`.
fn gaps(keys: Vec<Key<'_>>) -> Vec<Span<'_>> {
    let starts = [Unbounded].into_iter().chain(keys.clone().into_iter().map(Excluded));
    starts.zip(keys.into_iter().map(Excluded).chain([Unbounded])).collect()
}
