//! The name of a file of saved values, which tells without reading it whether it can be of use.

use std::fmt;

use rowsmith_domain::ids::RowRange;

const SUFFIX: &str = ".values";
/// Stands in place of a data file where rows have ids.
const BY_ID: &str = "ids";

/// Spelled `FORMULA-FILE-FIRST-COUNT-ROWS-ID.values`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SavedName {
    /// The [digest](super::digest) of what was computed from what.
    pub formula: u64,
    /// The digest of the name of the data file in which the rows are positions. None if they have ids.
    pub data_file: Option<u64>,
    /// The ids or positions from the first row to the last.
    pub span: RowRange,
    /// How many of those it has.
    pub rows: u64,
    /// What makes the name unique.
    pub id: String,
}

impl SavedName {
    /// The parts of `name`, if it is such a name.
    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.strip_suffix(SUFFIX)?.splitn(6, '-');
        let formula = u64::from_str_radix(parts.next()?, 16).ok()?;
        let data_file = match parts.next()? {
            BY_ID => None,
            digest => Some(u64::from_str_radix(digest, 16).ok()?),
        };
        let first: i64 = parts.next()?.parse().ok()?;
        let count: u32 = parts.next()?.parse().ok()?;
        let rows: u32 = parts.next()?.parse().ok()?;
        // No table comes near this, and sums of row numbers stay clear of overflow below it.
        if first > i64::MAX / 4 {
            return None;
        }
        let span = RowRange { first, count: count.into() };
        let id = parts.next()?.to_owned();
        let parsed = Self { formula, data_file, span, rows: rows.into(), id };
        (parsed.to_string() == name).then_some(parsed)
    }
}

impl fmt::Display for SavedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-", self.formula)?;
        match self.data_file {
            Some(digest) => write!(f, "{digest:016x}")?,
            None => f.write_str(BY_ID)?,
        }
        write!(f, "-{}-{}-{}-{}{SUFFIX}", self.span.first, self.span.count, self.rows, self.id)
    }
}
