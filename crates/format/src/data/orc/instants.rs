//! Instants in tables with `orc.timestamp-ltz.legacy.type`, which is Java's default.
//!
//! Java then stores, for an instant that reads 12:00 in UTC, the one at which its own zone's clocks
//! show 12:00. A reader must move it back by that zone's offset.

use rowsmith_domain::datum::{NANOS_PER_DAY, NANOS_PER_SECOND, to_civil};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};

/// The key under which a file of ours names the zone that moved its instants. Its stripes name
/// UTC, in which its other timestamps are stored.
pub(super) const ZONE_KEY: &str = "rowsmith.instant-zone";

/// The instant that a writer in `zone` meant by the `stored` one.
pub(super) fn meant(stored: i128, zone: &Zone) -> Result<i128> {
    Ok(stored + offset_at(stored, zone)?)
}

/// What a writer in `zone` stores for the instant `wanted`.
pub(super) fn stored(wanted: i128, zone: &Zone) -> Result<i128> {
    for nearby in [wanted - NANOS_PER_DAY, wanted + NANOS_PER_DAY] {
        let candidate = wanted - offset_at(nearby, zone)?;
        if meant(candidate, zone)? == wanted {
            return Ok(candidate);
        }
    }
    Err(Error::unsupported(format!(
        "with `orc.timestamp-ltz.legacy.type`, ORC cannot hold the instant {} UTC, since the clocks of {} skip that time",
        to_civil(wanted)?,
        zone.name()?
    )))
}

fn offset_at(nanos: i128, zone: &Zone) -> Result<i128> {
    Ok(i128::from(zone.java_offset(to_civil(nanos)?)?) * NANOS_PER_SECOND)
}
