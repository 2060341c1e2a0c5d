//! The user's time zone, as a value.

use chrono::{DateTime, Datelike, Days, LocalResult, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{OffsetComponents, Tz};

use crate::{Error, Result};

/// An IANA time zone, or the knowledge that there is none.
///
/// Few values need a zone, so a missing one is an error only when such a value appears.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Zone(Result<Tz, String>);

impl Zone {
    /// The zone of that IANA name, such as `Europe/Oslo`.
    pub fn named(name: &str) -> Self {
        Self(name.parse().map_err(|_| format!("`{name}` is not an IANA time zone")))
    }

    /// Stands for a zone that could not be found out.
    pub fn unknown() -> Self {
        Self(Err("the system's time zone is unknown".to_owned()))
    }

    /// Its IANA name, unless it is unknown.
    #[doc(hidden)]
    pub fn name(&self) -> Option<&'static str> {
        self.0.as_ref().ok().map(|zone| zone.name())
    }

    /// The instant, in UTC, at which the zone's clocks show `local`.
    pub fn to_utc(&self, local: NaiveDateTime) -> Result<NaiveDateTime> {
        let zone = self.rules()?;
        let fault = match zone.from_local_datetime(&local) {
            LocalResult::Single(instant) => return Ok(instant.naive_utc()),
            LocalResult::Ambiguous(..) => "occurs twice",
            LocalResult::None => "does not exist",
        };
        Err(Error::invalid(format!("{local} {fault} in {zone}; add an offset such as +01:00")))
    }

    /// The same for a `local` time that was computed from the instant `origin`. Of two instants it
    /// takes the one with that offset, else the first; a skipped time moves on by the gap.
    pub(crate) fn to_utc_from(
        &self,
        local: NaiveDateTime,
        origin: NaiveDateTime,
    ) -> Result<Option<NaiveDateTime>> {
        let zone = self.rules()?;
        let offset_at = |utc: NaiveDateTime| zone.offset_from_utc_datetime(&utc).fix();
        let offset = match zone.offset_from_local_datetime(&local).map(|offset| offset.fix()) {
            LocalResult::Ambiguous(_, later) if later == offset_at(origin) => Some(later),
            LocalResult::Single(offset) | LocalResult::Ambiguous(offset, _) => Some(offset),
            LocalResult::None => local.checked_sub_days(Days::new(1)).map(offset_at),
        };
        Ok(offset.and_then(|offset| local.checked_sub_offset(offset)))
    }

    /// The first instant at which the zone's clocks show `local`, as in Java. A skipped time moves
    /// on by the gap.
    pub(crate) fn to_utc_leniently(&self, local: NaiveDateTime) -> Result<NaiveDateTime> {
        let before = local.checked_sub_days(Days::new(2)).unwrap_or(local);
        self.to_utc_from(local, before)?
            .ok_or_else(|| Error::invalid(format!("{local} is outside the calendar")))
    }

    /// The seconds by which `java.util.TimeZone` puts the zone ahead of UTC at the instant `utc`.
    /// That class knows no rules before 1900, and takes the present standard time there.
    #[doc(hidden)]
    pub fn java_offset(&self, utc: NaiveDateTime) -> Result<i64> {
        let zone = self.rules()?;
        if utc.year() < 1900 {
            return Ok(zone
                .offset_from_utc_datetime(&NaiveDateTime::MAX)
                .base_utc_offset()
                .num_seconds());
        }
        Ok(zone.offset_from_utc_datetime(&utc).fix().local_minus_utc().into())
    }

    /// Whether it is an IANA zone.
    #[doc(hidden)]
    pub fn is_known(&self) -> bool {
        self.0.is_ok()
    }

    /// What the zone's clocks show at the instant `utc`.
    pub fn to_local(&self, utc: NaiveDateTime) -> Result<NaiveDateTime> {
        let zoned: DateTime<Tz> = self.rules()?.from_utc_datetime(&utc);
        Ok(zoned.naive_local())
    }

    fn rules(&self) -> Result<Tz> {
        self.0.clone().map_err(|why| {
            Error::invalid(format!("{why}; set TZ to a name such as Europe/Oslo or UTC"))
        })
    }
}
