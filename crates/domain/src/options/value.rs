//! Option values, spelled as Java's `OptionsUtils`, `MemorySize` and `TimeUtils` take them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::table::OLDER_KEYS;
use super::{Changelog, ExecutorChoice, Options, UpdateStrategy};
use crate::bucket::{BucketFunction, BucketMode};
use crate::stats::StatsMode;
use crate::text::excerpt;
use crate::{Error, Result};

pub(crate) struct Reader<'a>(pub(crate) &'a Options);

impl Reader<'_> {
    /// The value of `key` as it is stored, under that name or an older one.
    fn stored(&self, key: &str) -> Option<&String> {
        let older = OLDER_KEYS.iter().filter(|(name, _)| *name == key).flat_map(|(_, keys)| *keys);
        std::iter::once(&key).chain(older).find_map(|name| self.0.get(*name))
    }

    pub(crate) fn get<T: Value>(&self, key: &str) -> Result<Option<T>> {
        let parse = |text: &String| {
            T::parse(&text.trim().to_lowercase()).ok_or_else(|| {
                Error::invalid(format!("option `{key}`: {} is not {}", excerpt(text), T::EXPECTED))
            })
        };
        self.stored(key).map(parse).transpose()
    }

    pub(crate) fn is_on(&self, key: &str) -> Result<bool> {
        Ok(self.get(key)?.is_some_and(|Flag(on)| on))
    }

    pub(crate) fn period(&self, key: &str) -> Result<Option<Duration>> {
        Ok(self.get(key)?.map(|Period(time)| time))
    }

    /// A value that is one of some words, in lower case.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        self.stored(key).map(|text| text.trim().to_lowercase())
    }

    /// A list of columns. As in Java, the names are not trimmed, and commas at the end do not count.
    pub(crate) fn names(&self, key: &str) -> Vec<String> {
        let listed = self.stored(key).map(|names| names.trim_end_matches(','));
        let listed = listed.into_iter().filter(|names| !names.trim().is_empty());
        listed.flat_map(|names| names.split(',')).map(str::to_owned).collect()
    }

    /// The values of `fields.<column>.<setting>`, by column.
    pub(super) fn per_column<T: Value>(&self, setting: &str) -> Result<BTreeMap<String, T>> {
        let mut values = BTreeMap::new();
        for key in self.0.keys() {
            let rest = key.strip_prefix("fields.").and_then(|rest| rest.strip_suffix(setting));
            if let Some(column) = rest.and_then(|rest| rest.strip_suffix('.')) {
                values.extend(self.get(key)?.map(|value| (column.to_owned(), value)));
            }
        }
        Ok(values)
    }
}

pub(crate) trait Value: Sized {
    const EXPECTED: &str;

    /// `text` is trimmed and in lower case.
    fn parse(text: &str) -> Option<Self>;
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Flag(pub(super) bool);
pub(super) struct Bytes(pub(super) u64);
pub(super) struct Period(pub(super) Duration);
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Probability(pub(super) f64);
pub(super) struct ByLevel<T>(pub(super) BTreeMap<i32, T>);

macro_rules! whole_numbers {
    ($($number:ty),*) => {$(
        impl Value for $number {
            const EXPECTED: &str = "a whole number in range";

            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    )*};
}
whole_numbers!(i32, i64, u32, u64, usize);

impl Value for Flag {
    const EXPECTED: &str = "true or false";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Self)
    }
}

impl Value for Bytes {
    const EXPECTED: &str = "a size such as 64 kb or 256 mb";

    fn parse(text: &str) -> Option<Self> {
        let (count, unit) = quantity(text)?;
        let shift = match unit {
            "" | "b" | "bytes" => 0,
            "k" | "kb" | "kibibytes" => 10,
            "m" | "mb" | "mebibytes" => 20,
            "g" | "gb" | "gibibytes" => 30,
            "t" | "tb" | "tebibytes" => 40,
            _ => return None,
        };
        count.checked_mul(1 << shift).map(Self)
    }
}

impl Value for Period {
    const EXPECTED: &str = "a duration such as 500 ms or 10 min";

    fn parse(text: &str) -> Option<Self> {
        let (count, unit) = quantity(text)?;
        let singular = unit.strip_suffix('s').filter(|word| word.len() > 2).unwrap_or(unit);
        let seconds = |factor: u64| count.checked_mul(factor).map(Duration::from_secs);
        Some(Self(match singular {
            "ns" | "nano" | "nanosecond" => Duration::from_nanos(count),
            "µs" | "micro" | "microsecond" => Duration::from_micros(count),
            "" | "ms" | "milli" | "millisecond" => Duration::from_millis(count),
            "s" | "sec" | "second" => seconds(1)?,
            "m" | "min" | "minute" => seconds(60)?,
            "h" | "hour" => seconds(3_600)?,
            "d" | "day" => seconds(86_400)?,
            _ => return None,
        }))
    }
}

impl Value for Probability {
    const EXPECTED: &str = "a number between 0 and 1";

    fn parse(text: &str) -> Option<Self> {
        text.parse::<f64>().ok().filter(|number| 0.0 < *number && *number < 1.0).map(Self)
    }
}

impl<T: Value> Value for ByLevel<T> {
    const EXPECTED: &str = "a list of `<level>:<value>`, with commas between";

    fn parse(text: &str) -> Option<Self> {
        let entry = |entry: &str| {
            let (level, value) = entry.split_once(':')?;
            let [level, value] = [level, value].map(|part| part.trim_matches([' ', '\'', '"']));
            Some((level.parse::<i32>().ok()?, T::parse(value)?))
        };
        text.split_terminator(',').map(entry).collect::<Option<_>>().map(Self)
    }
}

impl Value for String {
    const EXPECTED: &str = "a name";

    fn parse(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| text.to_owned())
    }
}

impl Value for BucketMode {
    const EXPECTED: &str = "-1, -2 or a positive number";

    fn parse(text: &str) -> Option<Self> {
        Self::from_number(text.parse().ok()?)
    }
}

impl Value for BucketFunction {
    const EXPECTED: &str = "default, mod or hive";

    fn parse(text: &str) -> Option<Self> {
        one_of(text, [("default", Self::Default), ("mod", Self::Mod), ("hive", Self::Hive)])
    }
}

impl Value for ExecutorChoice {
    const EXPECTED: &str = "auto, native or fallback";

    fn parse(text: &str) -> Option<Self> {
        one_of(text, [("auto", Self::Auto), ("native", Self::Native), ("fallback", Self::Fallback)])
    }
}

impl Value for UpdateStrategy {
    const EXPECTED: &str = "rewrite or reinsert";

    fn parse(text: &str) -> Option<Self> {
        one_of(text, [("rewrite", Self::Rewrite), ("reinsert", Self::Reinsert)])
    }
}

impl Value for Changelog {
    const EXPECTED: &str = "none, input, lookup or full-compaction";

    fn parse(text: &str) -> Option<Self> {
        one_of(
            text,
            [
                ("none", Self::None),
                ("input", Self::Input),
                ("lookup", Self::Lookup),
                ("full-compaction", Self::FullCompaction),
            ],
        )
    }
}

impl Value for StatsMode {
    const EXPECTED: &str = "none, counts, truncate(n) or full";

    fn parse(text: &str) -> Option<Self> {
        match text.strip_prefix("truncate(").and_then(|rest| rest.strip_suffix(')')) {
            Some(length) => length.parse().ok().filter(|n| *n > 0).map(Self::Truncate),
            None => {
                one_of(text, [("none", Self::None), ("counts", Self::Counts), ("full", Self::Full)])
            }
        }
    }
}

fn one_of<T, const N: usize>(text: &str, choices: [(&str, T); N]) -> Option<T> {
    choices.into_iter().find_map(|(name, value)| (name == text).then_some(value))
}

fn quantity(text: &str) -> Option<(u64, &str)> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text.strip_suffix(unit)?.parse().ok()?, unit.trim()))
}
