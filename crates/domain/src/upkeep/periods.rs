//! The periods that automatic tags are named after, and the clock that they go by. Agrees with
//! Java's `TagPeriodHandler` and `TagTimeExtractor`. Times are local, in nanoseconds since 1970.

use chrono::{Datelike, NaiveDate};

use super::dates::{take_number, time_of_day};
use super::{local_nanos, nanos_at, nanos_in};
use crate::datum::{NANOS_PER_DAY, from_civil, to_civil};
use crate::options::Reader;
use crate::snapshot::Snapshot;
use crate::zone::Zone;
use crate::{Error, Result};

const HOUR: i128 = NANOS_PER_DAY / 24;

/// The length of a period, and how its start is spelled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Period {
    pub(super) nanos: i128,
    format: &'static str,
}

impl Period {
    pub(super) fn of(read: &Reader<'_>) -> Result<Self> {
        if let Some(length) = read.period("tag.creation-period-duration")? {
            return Ok(Self { nanos: nanos_in(length), format: "%Y%m%d%H%M" });
        }
        let key = "tag.period-formatter";
        let (day, hour) = match read.text(key).as_deref() {
            None | Some("with_dashes") => ("%Y-%m-%d", "%Y-%m-%d %H"),
            Some("without_dashes") => ("%Y%m%d", "%Y%m%d %H"),
            Some("without_dashes_and_spaces") => ("%Y%m%d", "%Y%m%d%H"),
            Some(other) => {
                return Err(not_one_of(
                    key,
                    other,
                    "with_dashes, without_dashes or without_dashes_and_spaces",
                ));
            }
        };
        let key = "tag.creation-period";
        match read.text(key).as_deref() {
            None | Some("daily") => Ok(Self { nanos: NANOS_PER_DAY, format: day }),
            Some("hourly") => Ok(Self { nanos: HOUR, format: hour }),
            Some("two-hours") => Ok(Self { nanos: 2 * HOUR, format: "%Y-%m-%d %H" }),
            Some(other) => Err(not_one_of(key, other, "daily, hourly or two-hours")),
        }
    }

    /// The start of the last period that has ended at `time`.
    pub(super) fn last_ended(&self, time: i128) -> i128 {
        (time / self.nanos - 1) * self.nanos
    }

    /// The name of the tag for the period that begins at `start`.
    pub(super) fn name(&self, start: i128) -> Result<String> {
        let start = to_civil(start)?;
        if !(0..10_000).contains(&start.year()) {
            return Err(Error::invalid(format!("no automatic tag can be named after {start}")));
        }
        Ok(start.format(self.format).to_string())
    }

    /// The start of the period that a tag is named after, if it is an automatic one.
    pub(super) fn start_of(&self, tag: &str) -> Option<i128> {
        // As in Java, whatever follows a day after a space is ignored.
        let name = if self.format.ends_with("%d") { tag.split(' ').next()? } else { tag };
        let digits = format!("{:0<12}", name.replace(['-', ' '], ""));
        let mut rest = digits.as_str();
        let mut next = |width| take_number(&mut rest, width..=width);
        let date = NaiveDate::from_ymd_opt(i32::try_from(next(4)?).ok()?, next(2)?, next(2)?)?;
        let start = from_civil(date.and_hms_opt(next(2)?, next(2)?, 0)?);
        (self.name(start).ok()? == name).then_some(start)
    }
}

/// Gives each snapshot its time.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct TagClock {
    reads_watermarks: bool,
    place: Place,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Place {
    /// The caller's zone.
    Here,
    Zone(Zone),
    /// So many nanoseconds ahead of UTC.
    Ahead(i128),
}

impl TagClock {
    /// `None` if no tags are made by period. Those of the mode `batch` are made by a Flink job.
    pub(super) fn of(read: &Reader<'_>) -> Result<Option<Self>> {
        let key = "tag.automatic-creation";
        let (reads_watermarks, place) = match read.text(key).as_deref() {
            None | Some("none" | "batch") => return Ok(None),
            Some("process-time") => {
                (false, Place::of(read, "sink.process-time-zone")?.unwrap_or(Place::Here))
            }
            Some("watermark") => {
                (true, Place::of(read, "sink.watermark-time-zone")?.unwrap_or(Place::Ahead(0)))
            }
            Some(other) => {
                return Err(not_one_of(key, other, "none, process-time, watermark or batch"));
            }
        };
        Ok(Some(Self { reads_watermarks, place }))
    }

    /// The time of `snapshot`, if it has one, for a caller in the zone `here`.
    pub(super) fn time_of(&self, snapshot: &Snapshot, here: &Zone) -> Result<Option<i128>> {
        let millis = match snapshot.watermark {
            _ if !self.reads_watermarks => snapshot.time_millis,
            None | Some(i64::MIN) => return Ok(None),
            Some(watermark) => watermark,
        };
        Ok(Some(match &self.place {
            Place::Here => local_nanos(millis, here)?,
            Place::Zone(zone) => local_nanos(millis, zone)?,
            Place::Ahead(nanos) => nanos_at(millis) + nanos,
        }))
    }
}

impl Place {
    fn of(read: &Reader<'_>, key: &str) -> Result<Option<Self>> {
        let Some(name) = read.0.get(key) else { return Ok(None) };
        let zone = Zone::named(name);
        if zone.is_known() {
            return Ok(Some(Self::Zone(zone)));
        }
        let expected = "a zone such as Europe/Oslo or GMT+08:00";
        let ahead = offset(name).ok_or_else(|| not_one_of(key, name, expected))?;
        Ok(Some(Self::Ahead(ahead)))
    }
}

/// The nanoseconds of an offset such as `+08:00`, `GMT-8` or `Z`.
fn offset(name: &str) -> Option<i128> {
    if name == "Z" {
        return Some(0);
    }
    let signed = ["GMT", "UTC", "UT", ""].iter().find_map(|prefix| name.strip_prefix(prefix))?;
    let (sign, mut rest) = match signed.split_at_checked(1)? {
        ("+", rest) => (1, rest),
        ("-", rest) => (-1, rest),
        _ => return None,
    };
    let hours = take_number(&mut rest, 1..=2)?;
    let mut minutes = 0;
    if !rest.is_empty() {
        rest = rest.strip_prefix(':').unwrap_or(rest);
        minutes = take_number(&mut rest, 2..=2)?;
    }
    (rest.is_empty() && hours <= 18 && minutes < 60).then(|| sign * time_of_day(hours, minutes, 0))
}

fn not_one_of(key: &str, value: &str, expected: &str) -> Error {
    Error::invalid(format!("option `{key}`: `{value}` is not {expected}"))
}
