//! What a table's options say about its upkeep: which changelogs, consumers, partitions and tags
//! are due, and which schema changes they allow.
//!
//! These options are parsed only by the operation that acts on them, so a value that Rowsmith
//! cannot follow stops nothing else.

mod altering;
mod dates;
mod history;
mod partitions;
mod periods;
mod tags;

use std::time::Duration;

pub use self::altering::without_standing_refusals;
pub use self::history::{ChangelogRetention, ConsumerRules};
pub use self::partitions::{DuePartitions, PartitionExpiry};
pub use self::tags::{DueTags, TagFile, TagRules};
use crate::Result;
use crate::datum::{NANOS_PER_MILLI, from_civil, to_civil};
use crate::zone::Zone;

/// What the clocks of `zone` show at the instant `millis`, in nanoseconds since 1970.
fn local_nanos(millis: i64, zone: &Zone) -> Result<i128> {
    zone.to_local(to_civil(nanos_at(millis))?).map(from_civil)
}

fn nanos_at(millis: i64) -> i128 {
    i128::from(millis) * NANOS_PER_MILLI
}

fn nanos_in(time: Duration) -> i128 {
    time.as_nanos().cast_signed()
}
