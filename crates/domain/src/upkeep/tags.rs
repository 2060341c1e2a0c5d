//! Which tags are due to be made, and which to go. Agrees with Java's `TagAutoCreation` and
//! `TagTimeExpire`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};
use serde::{Deserialize, Serialize};

use super::periods::{Period, TagClock};
use super::{local_nanos, nanos_in};
use crate::datum::{from_civil, to_civil};
use crate::ids::SnapshotId;
use crate::options::{Reader, Use};
use crate::schema::Schema;
use crate::snapshot::Snapshot;
use crate::zone::Zone;
use crate::{Error, Result};

/// A tag, as its file holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TagFile {
    /// The snapshot that it keeps.
    #[serde(flatten)]
    pub snapshot: Snapshot,
    /// A local time, from its year to its nanosecond. The last two may be left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    tag_create_time: Option<Vec<u32>>,
    /// In seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    tag_time_retained: Option<f64>,
}

impl TagFile {
    /// A tag that stays until it is deleted.
    pub fn lasting(snapshot: Snapshot) -> Self {
        Self { snapshot, tag_create_time: None, tag_time_retained: None }
    }

    /// A tag that is made now, and lasts for the `tag.default-time-retained` of `schema`.
    pub fn new(snapshot: Snapshot, schema: &Schema, now_millis: i64, zone: &Zone) -> Result<Self> {
        let Some(lifetime) = Reader(&schema.options).period("tag.default-time-retained")? else {
            return Ok(Self::lasting(snapshot));
        };
        let now = to_civil(local_nanos(now_millis, zone)?)?;
        let date = [now.year().unsigned_abs(), now.month(), now.day()];
        let time = [now.hour(), now.minute(), now.second(), now.nanosecond()];
        Ok(Self {
            snapshot,
            tag_create_time: Some([&date[..], &time[..]].concat()),
            tag_time_retained: Some(lifetime.as_secs_f64()),
        })
    }

    /// The local time at which it was made. Only a tag with a lifetime records that.
    pub fn created(&self) -> Result<Option<NaiveDateTime>> {
        let Some(parts) = &self.tag_create_time else { return Ok(None) };
        let part = |index: usize| parts.get(index).copied().unwrap_or(0);
        let created = NaiveDate::from_ymd_opt(part(0).cast_signed(), part(1), part(2))
            .and_then(|date| date.and_hms_nano_opt(part(3), part(4), part(5), part(6)))
            .ok_or_else(|| Error::corrupt(format!("{parts:?} is not a time")))?;
        Ok(Some(created))
    }

    /// Its lifetime in ISO 8601, as Java prints it: `PT36H` or `PT1M0.5S`.
    pub fn spelled_lifetime(&self) -> Result<Option<String>> {
        let Some(lifetime) = self.lifetime()? else { return Ok(None) };
        let minutes = lifetime.as_secs() / 60;
        let seconds = (lifetime - Duration::from_secs(minutes * 60)).as_secs_f64();
        let mut spelled = "PT".to_owned();
        for (count, unit) in [(minutes / 60, 'H'), (minutes % 60, 'M')] {
            if count > 0 {
                spelled += &format!("{count}{unit}");
            }
        }
        if seconds > 0.0 || minutes == 0 {
            spelled += &format!("{seconds}S");
        }
        Ok(Some(spelled))
    }

    fn lifetime(&self) -> Result<Option<Duration>> {
        let lifetime = self.tag_time_retained.map(Duration::try_from_secs_f64);
        lifetime.transpose().map_err(Error::corrupt_from)
    }

    fn is_expired(&self, now_millis: i64, zone: &Zone) -> Result<bool> {
        let (Some(created), Some(lifetime)) = (self.created()?, self.lifetime()?) else {
            return Ok(false);
        };
        Ok(local_nanos(now_millis, zone)? > from_civil(created) + nanos_in(lifetime))
    }
}

/// When a table's tags come and go.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TagRules {
    expires_by_time: bool,
    automatic: Option<Automatic>,
}

/// One tag for each period.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Automatic {
    clock: TagClock,
    period: Period,
    /// How long after a period's end its tag is made, in nanoseconds.
    delay: i128,
    /// Whether the periods without a commit are made up for, one with each later snapshot.
    skips_no_period: bool,
    most: usize,
}

/// What an expiry does to a table's tags.
#[derive(Debug, Default)]
pub struct DueTags {
    /// The tags to make, oldest first.
    pub created: Vec<(String, TagFile)>,
    /// The names of those to remove.
    pub removed: BTreeSet<String>,
}

impl TagRules {
    /// The rules of the table with `schema`.
    pub fn of(schema: &Schema) -> Result<Self> {
        let read = Reader(&schema.options);
        let key = "tag.time-expire-enabled";
        Ok(Self {
            expires_by_time: read.text(key).is_none() || read.is_on(key)?,
            automatic: Automatic::of(&read)?,
        })
    }

    /// What is due on a table with `schema`, these `tags`, and these `snapshots`, which are in order.
    pub fn due(
        &self,
        schema: &Schema,
        tags: &BTreeMap<String, TagFile>,
        snapshots: &[Snapshot],
        now_millis: i64,
        zone: &Zone,
    ) -> Result<DueTags> {
        let mut due = DueTags::default();
        if let Some(automatic) = &self.automatic {
            let missing = automatic.missing(tags, snapshots, zone)?;
            if !missing.is_empty() {
                check_needs_no_callback(schema)?;
                due.removed = automatic.surplus(tags, &missing);
            }
            for (name, snapshot) in missing {
                if !due.removed.remove(&name) {
                    due.created
                        .push((name, TagFile::new(snapshot.clone(), schema, now_millis, zone)?));
                }
            }
        }
        if self.expires_by_time {
            for (name, tag) in tags {
                let is_expired = tag.is_expired(now_millis, zone);
                if is_expired.map_err(|error| error.within(format!("tag `{name}`")))? {
                    due.removed.insert(name.clone());
                }
            }
        }
        Ok(due)
    }
}

/// Java takes its steps for a tag only when it makes the tag itself.
fn check_needs_no_callback(schema: &Schema) -> Result<()> {
    let key = "metastore.tag-to-partition";
    let checked = match schema.options.get(key) {
        Some(_) => Err(Error::unsupported(format!("option `{key}` is not supported for it"))),
        None => schema.check_options(Use::Tagging),
    };
    checked.map_err(|error| error.within("an automatic tag is due"))
}

impl Automatic {
    fn of(read: &Reader<'_>) -> Result<Option<Self>> {
        let Some(clock) = TagClock::of(read)? else { return Ok(None) };
        let period = Period::of(read)?;
        let delay = nanos_in(read.period("tag.creation-delay")?.unwrap_or_default());
        if delay >= period.nanos {
            return Err(Error::invalid(
                "option `tag.creation-delay` must be shorter than the period of the tags",
            ));
        }
        Ok(Some(Self {
            clock,
            period,
            delay,
            skips_no_period: read.is_on("tag.automatic-completion")?,
            most: read.get("tag.num-retained-max")?.unwrap_or(usize::MAX),
        }))
    }

    /// The tags that follow the newest automatic one. A period's tag goes to the first snapshot
    /// after its end.
    fn missing<'a>(
        &self,
        tags: &BTreeMap<String, TagFile>,
        snapshots: &'a [Snapshot],
        zone: &Zone,
    ) -> Result<Vec<(String, &'a Snapshot)>> {
        let dated =
            |(name, tag): (&String, &TagFile)| Some((self.period.start_of(name)?, tag.snapshot.id));
        let newest = tags.iter().filter_map(dated).max();
        let last_tagged = newest.map(|(_, id)| id);
        let mut next_start = newest.map(|(start, _)| start + self.period.nanos);
        let mut missing = Vec::<(String, &Snapshot)>::new();
        for snapshot in snapshots.iter().filter(|snapshot| Some(snapshot.id) > last_tagged) {
            let Some(time) = self.clock.time_of(snapshot, zone)? else { continue };
            let start = match next_start {
                Some(next) if time < next + self.period.nanos + self.delay => continue,
                Some(next) if self.skips_no_period => next,
                _ => self.period.last_ended(time),
            };
            next_start = Some(start + self.period.nanos);
            // Periods of less than a minute share names.
            let name = self.period.name(start)?;
            if !tags.contains_key(&name) && missing.last().is_none_or(|(last, _)| *last != name) {
                missing.push((name, snapshot));
            }
        }
        Ok(missing)
    }

    /// The automatic ones among `tags` and the `new` that are not of the newest tagged snapshots.
    fn surplus(
        &self,
        tags: &BTreeMap<String, TagFile>,
        new: &[(String, &Snapshot)],
    ) -> BTreeSet<String> {
        let old = tags.iter().map(|(name, tag)| (name, tag.snapshot.id));
        let mut by_snapshot = BTreeMap::<SnapshotId, Vec<String>>::new();
        for (name, id) in old.chain(new.iter().map(|(name, snapshot)| (name, snapshot.id))) {
            if self.period.start_of(name).is_some() {
                by_snapshot.entry(id).or_default().push(name.clone());
            }
        }
        by_snapshot.into_values().rev().skip(self.most).flatten().collect()
    }
}
