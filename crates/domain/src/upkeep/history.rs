//! How long changelogs and consumers stay. Agrees with Java's `ExpireChangelogImpl`.

use std::time::Duration;

use super::{nanos_at, nanos_in};
use crate::ids::SnapshotId;
use crate::options::Reader;
use crate::schema::Schema;
use crate::snapshot::Snapshot;
use crate::{Error, Result};

/// How many commits a table keeps the changelog of, also after their snapshots have expired.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangelogRetention {
    fewest: u64,
    most: u64,
    time: Duration,
    limit: u64,
}

impl ChangelogRetention {
    /// `None` if a changelog goes with its snapshot. What the `changelog.*` options leave open,
    /// the `snapshot.*` options say.
    pub fn of(schema: &Schema) -> Result<Option<Self>> {
        let read = Reader(&schema.options);
        let fewest = read.get::<u64>("changelog.num-retained.min")?;
        let most = read.get::<u64>("changelog.num-retained.max")?;
        let time = read.period("changelog.time-retained")?;
        if fewest.is_none() && most.is_none() && time.is_none() {
            return Ok(None);
        }
        let snapshots = schema.settings()?.retention;
        let fewest = fewest.unwrap_or(snapshots.fewest);
        let most = most.unwrap_or(snapshots.most);
        if fewest == 0 || most < fewest {
            return Err(Error::invalid(format!(
                "`changelog.num-retained.min` is {fewest}, but must be from 1 to \
                 `changelog.num-retained.max`, which is {most}"
            )));
        }
        let time = time.unwrap_or(snapshots.time);
        Ok(Some(Self { fewest, most, time, limit: snapshots.limit }))
    }

    /// How many of `commits`, which are in order, lose their changelog. None does from `needed` on.
    pub fn expired(
        &self,
        commits: &[Snapshot],
        latest: SnapshotId,
        needed: Option<SnapshotId>,
        now_millis: i64,
    ) -> usize {
        let goes = |commit: &&Snapshot| {
            let newer = latest.0.saturating_sub(commit.id.0).max(0).cast_unsigned();
            let age = nanos_at(now_millis.saturating_sub(commit.time_millis).max(0));
            (newer >= self.most || age >= nanos_in(self.time))
                && newer >= self.fewest
                && needed.is_none_or(|needed| commit.id < needed)
        };
        let limit = usize::try_from(self.limit).unwrap_or(usize::MAX);
        commits.iter().take(limit).take_while(goes).count()
    }
}

/// What a consumer holds back, and for how long.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConsumerRules {
    /// Whether it keeps the snapshots that it has yet to read, and not just their changelogs.
    pub keeps_snapshots: bool,
    /// How long it may go without saving its position.
    pub idle_time: Option<Duration>,
}

impl ConsumerRules {
    /// The rules of the table with `schema`.
    pub fn of(schema: &Schema) -> Result<Self> {
        let read = Reader(&schema.options);
        Ok(Self {
            keeps_snapshots: !read.is_on("consumer.changelog-only")?,
            idle_time: read.period("consumer.expiration-time")?,
        })
    }

    /// Whether a consumer that last saved its position at `saved_millis` goes.
    pub fn is_expired(&self, saved_millis: i64, now_millis: i64) -> bool {
        let idle = nanos_at(now_millis.saturating_sub(saved_millis));
        self.idle_time.is_some_and(|most| idle > nanos_in(most))
    }
}
