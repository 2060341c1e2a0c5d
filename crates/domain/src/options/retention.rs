//! Which snapshots expire. Agrees with Java's `ExpireSnapshotsImpl`.

use std::time::Duration;

use super::value::{Period, Reader, Value};
use crate::ids::SnapshotId;
use crate::snapshot::Snapshot;
use crate::text::excerpt;
use crate::{Error, Result};

/// How much history a table keeps.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retention {
    /// `snapshot.num-retained.min`.
    pub fewest: u64,
    /// `snapshot.num-retained.max`.
    pub most: u64,
    /// `snapshot.time-retained`.
    pub time: Duration,
    /// `snapshot.expire.limit`.
    pub limit: u64,
}

impl Retention {
    pub(super) fn parse(read: &Reader<'_>) -> Result<Self> {
        Ok(Self {
            fewest: read.get("snapshot.num-retained.min")?.unwrap_or(10),
            most: read.get("snapshot.num-retained.max")?.unwrap_or(u64::MAX),
            time: read
                .get("snapshot.time-retained")?
                .map_or(Duration::from_secs(3_600), |Period(time)| time),
            limit: read.get("snapshot.expire.limit")?.unwrap_or(u64::MAX),
        })
    }

    /// Refuses limits that contradict each other.
    pub fn check(&self) -> Result<()> {
        if self.fewest == 0 || self.most < self.fewest {
            return Err(Error::invalid(format!(
                "cannot keep at least {} snapshots and at most {}; the latest always stays",
                self.fewest, self.most
            )));
        }
        Ok(())
    }

    /// How many of `snapshots`, which are in order and end with the latest, expire. None does
    /// from `needed` on. A snapshot's age counts from its successor's commit.
    pub fn expired(
        &self,
        snapshots: &[Snapshot],
        needed: Option<SnapshotId>,
        now_millis: i64,
    ) -> Result<usize> {
        self.check()?;
        let goes = |([snapshot, next], before): &(&[Snapshot; 2], u64)| {
            let (newer, age) = (
                snapshots.len() as u64 - before - 1,
                now_millis.saturating_sub(next.time_millis).max(0),
            );
            let is_old =
                newer >= self.most || u128::from(age.cast_unsigned()) >= self.time.as_millis();
            is_old
                && newer >= self.fewest
                && *before < self.limit
                && needed.is_none_or(|needed| snapshot.id < needed)
        };
        Ok(snapshots.array_windows().zip(0..).take_while(goes).count())
    }
}

/// A duration such as `30 min` or `7 d`. Unlike in an option, only 0 goes without its unit: a
/// bare number would be milliseconds, and so remove far more than was meant.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let spelled = text.trim().to_lowercase();
    let parsed = Period::parse(&spelled)
        .filter(|Period(time)| time.is_zero() || spelled.contains(char::is_alphabetic));
    parsed.map(|Period(time)| time).ok_or_else(|| {
        Error::invalid(format!("{} is not a duration such as 30 min, 12 h or 7 d", excerpt(text)))
    })
}
