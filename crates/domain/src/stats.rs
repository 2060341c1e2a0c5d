//! Bounds and null counts of columns. Agrees with Java's `SimpleColStatsCollector`.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::binary_row::BinaryRow;
use crate::datum::Datum;
use crate::expr::cast;
use crate::types::TypeKind;
use crate::zone::Zone;
use crate::{Error, Result};

/// How much of a column's statistics a manifest keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StatsMode {
    /// Nothing.
    None,
    /// The null count.
    Counts,
    /// Also bounds, with text and bytes cut to this length.
    Truncate(usize),
    /// Also whole bounds.
    Full,
}

/// What is known of one column's values in some rows. `None` means unknown.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ColumnStats {
    /// No value is below this one.
    pub min: Option<Datum>,
    /// No value is above this one.
    pub max: Option<Datum>,
    /// How many values are null.
    pub nulls: Option<u64>,
}

impl ColumnStats {
    /// The statistics of no rows, to [`absorb`](Self::absorb) others into.
    pub fn empty() -> Self {
        Self { nulls: Some(0), ..Self::default() }
    }

    /// The statistics of `rows` rows that all hold `value`.
    pub fn constant(value: Datum, rows: u64) -> Self {
        match value {
            Datum::Null => Self { nulls: Some(rows), ..Self::default() },
            _ => Self { min: Some(value.clone()), max: Some(value), nulls: Some(0) },
        }
    }

    /// Takes in more rows. On both sides, a missing bound must mean that there is no value.
    pub fn absorb(&mut self, other: Self) {
        let pick = |ours: Option<Datum>, theirs: Option<Datum>, wanted| match (ours, theirs) {
            (Some(a), Some(b)) => Some(if b.compare(&a) == Some(wanted) { b } else { a }),
            (a, b) => a.or(b),
        };
        self.min = pick(self.min.take(), other.min, Ordering::Less);
        self.max = pick(self.max.take(), other.max, Ordering::Greater);
        self.nulls = self.nulls.zip(other.nulls).map(|(a, b)| a.saturating_add(b));
    }

    /// Whether these bounds, where there are any, hold the values that `seen` spans.
    pub fn encloses(&self, seen: &Self) -> bool {
        let passes = |bound: &Option<Datum>, value: &Option<Datum>, beyond| {
            let pair = bound.as_ref().filter(|bound| !bound.is_nan()).zip(value.as_ref());
            pair.is_some_and(|(bound, value)| {
                value.compare(bound).is_none_or(|order| order == beyond)
            })
        };
        !passes(&self.min, &seen.min, Ordering::Less)
            && !passes(&self.max, &seen.max, Ordering::Greater)
    }

    /// The bounds of a column of type `kind`, for a message: `2013-01-01 to 2013-01-31`.
    #[doc(hidden)]
    pub fn span(&self, kind: &TypeKind, zone: &Zone) -> String {
        let describe = |bound: &Option<Datum>| match bound {
            // A timestamp may have been read in its wide form.
            Some(Datum::Decimal(nanos)) if kind.is_timestamp() => {
                cast::describe(&Datum::Timestamp(*nanos), kind, zone)
            }
            Some(value) => cast::describe(value, kind, zone),
            None => "none".to_owned(),
        };
        format!("{} to {}", describe(&self.min), describe(&self.max))
    }

    /// The null count alone.
    #[must_use]
    pub fn without_bounds(&self) -> Self {
        Self { nulls: self.nulls, ..Self::default() }
    }

    /// What a manifest keeps of these statistics of `rows` rows.
    ///
    /// Spark answers `MIN` and `MAX` from the bounds, so a column that should have them and does
    /// not is left out whole.
    #[must_use]
    pub fn reduced(self, mode: StatsMode, rows: u64) -> Self {
        let length = match mode {
            StatsMode::None => return Self::default(),
            _ if mode == StatsMode::Counts || self.nulls == Some(rows) => {
                return self.without_bounds();
            }
            StatsMode::Truncate(length) => length,
            _ => usize::MAX,
        };
        let min = self.min.as_ref().map(|min| prefix(min, length));
        let max =
            self.max.as_ref().filter(|max| !max.is_nan()).and_then(|m| upper_bound(m, length));
        if min.is_some() && max.is_some() { Self { min, max, ..self } } else { Self::default() }
    }
}

fn prefix(value: &Datum, length: usize) -> Datum {
    match value {
        Datum::Text(text) => Datum::Text(text.chars().take(length).collect()),
        Datum::Bytes(bytes) => Datum::Bytes(bytes.iter().copied().take(length).collect()),
        _ => value.clone(),
    }
}

fn upper_bound(value: &Datum, length: usize) -> Option<Datum> {
    match value {
        Datum::Text(text) if text.chars().nth(length).is_some() => {
            let next = |c: char| (c..=char::MAX).nth(1);
            raise(text.chars().take(length).collect(), next).map(String::from_iter).map(Datum::Text)
        }
        Datum::Bytes(bytes) if bytes.len() > length => {
            raise(bytes[..length].to_vec(), |byte: u8| byte.checked_add(1)).map(Datum::Bytes)
        }
        _ => Some(value.clone()),
    }
}

/// Raises the last unit that has a successor, and drops those after it.
fn raise<T>(mut units: Vec<T>, next: impl Fn(T) -> Option<T>) -> Option<Vec<T>> {
    loop {
        if let Some(raised) = next(units.pop()?) {
            units.push(raised);
            return Some(units);
        }
    }
}

/// The statistics of several columns, as manifests hold them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredStats {
    /// Each column's lower bound, or null.
    pub min: BinaryRow,
    /// Each column's upper bound, or null.
    pub max: BinaryRow,
    /// Each column's null count. It may be empty when none is known.
    pub nulls: Vec<Option<i64>>,
}

impl StoredStats {
    /// Encodes one column's statistics per kind.
    pub fn encode(kinds: &[&TypeKind], columns: &[ColumnStats]) -> Result<Self> {
        let row = |bound: fn(&ColumnStats) -> &Option<Datum>| {
            let values: Vec<_> =
                columns.iter().map(|stats| bound(stats).clone().unwrap_or(Datum::Null)).collect();
            BinaryRow::encode(kinds, &values)
        };
        let nulls = columns.iter().map(|stats| stats.nulls.map(u64::cast_signed)).collect();
        Ok(Self { min: row(|stats| &stats.min)?, max: row(|stats| &stats.max)?, nulls })
    }

    /// Decodes the statistics of column `index` out of `arity`.
    pub fn column(&self, index: usize, arity: usize, kind: &TypeKind) -> Result<ColumnStats> {
        let bound = |row: &BinaryRow| match kind.is_ordered() {
            true => row.field(index, arity, kind).map(|v| (v != Datum::Null).then_some(v)),
            false => Ok::<_, Error>(None),
        };
        let nulls = self.nulls.get(index).copied().flatten().and_then(|n| n.try_into().ok());
        Ok(ColumnStats { min: bound(&self.min)?, max: bound(&self.max)?, nulls })
    }
}
