//! The machine's own time, randomness and temporary files.
#![expect(clippy::disallowed_methods, reason = "these are the adapters that the rule points to")]

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use rowsmith_domain::zone::Zone;
use rowsmith_ports::{Clock, Ids, Progress, Scratch, ScratchFile};
use uuid::Uuid;

/// The system's clock, in the zone that `TZ` names or else in the system's.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now_millis(&self) -> i64 {
        let elapsed = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        i64::try_from(elapsed.as_millis()).unwrap_or(i64::MAX)
    }

    fn zone(&self) -> Zone {
        let chosen = std::env::var("TZ")
            .ok()
            .filter(|name| !name.is_empty() && !name.ends_with("/etc/localtime"));
        let name = chosen.or_else(|| iana_time_zone::get_timezone().ok());
        name.map_or_else(Zone::unknown, |name| Zone::named(name.trim_start_matches(':')))
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// Random UUIDs.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct RandomIds;

impl Ids for RandomIds {
    fn next(&self) -> Uuid {
        Uuid::new_v4()
    }
}

/// Nameless files in the folder that `TMPDIR` names, or else in the system's.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct TempFiles;

impl Scratch for TempFiles {
    fn place(&self) -> String {
        format!("{} (set TMPDIR to use another folder)", std::env::temp_dir().display())
    }

    fn file(&self) -> std::io::Result<Box<dyn ScratchFile>> {
        Ok(Box::new(tempfile::tempfile()?))
    }
}

pub(crate) struct Unwatched;

impl Progress for Unwatched {}
