//! How many rows a commit changed, as results, messages and the history tell it.

use std::collections::HashMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::CommitMessage;
use crate::snapshot::Snapshot;
use crate::{Result, versioned};

const CHANGES_PROPERTY: &str = "rowsmith.changes";

/// How many rows an operation acted on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Changes {
    /// New rows.
    pub inserted: u64,
    /// Rows that were given values, even the ones they had.
    pub updated: u64,
    /// Those of the updated rows that had all their values already.
    pub unchanged: u64,
    /// Rows that were live and no longer are.
    pub deleted: u64,
}

impl Changes {
    /// The rows inserted, updated or deleted.
    #[doc(hidden)]
    pub fn rows(&self) -> u64 {
        self.inserted + self.updated + self.deleted
    }

    /// Notes them in `snapshot`, unless no row changed.
    #[doc(hidden)]
    pub fn record_in(&self, snapshot: &mut Snapshot) -> Result<()> {
        if self.rows() > 0 {
            let properties = snapshot.properties.get_or_insert_default();
            properties.insert(CHANGES_PROPERTY.to_owned(), versioned::to_json(self)?);
        }
        Ok(())
    }
}

impl AddAssign for Changes {
    fn add_assign(&mut self, more: Self) {
        self.inserted += more.inserted;
        self.updated += more.updated;
        self.unchanged += more.unchanged;
        self.deleted += more.deleted;
    }
}

impl Snapshot {
    /// The rows that its commit changed, if it changed any and its writer counted them.
    pub fn changes(&self) -> Option<Changes> {
        serde_json::from_str(self.properties.as_ref()?.get(CHANGES_PROPERTY)?).ok()
    }
}

/// What an operation changed. Its first message carries this to the committer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    changes: Changes,
    /// How many messages make those changes together.
    messages: usize,
}

impl Tally {
    /// Notes that `messages`, which one operation staged, make `changes`.
    pub fn attach(changes: Changes, messages: &mut [CommitMessage]) {
        let tally = Self { changes, messages: messages.len() };
        if let Some(first) = messages.first_mut() {
            first.tally = Some(tally);
        }
    }

    /// What `messages` change. That is unknown if they are only some of an operation's, or come
    /// from a release that did not count.
    pub fn sum(messages: &[CommitMessage]) -> Option<Changes> {
        let mut operations = HashMap::<_, Vec<&CommitMessage>>::new();
        for message in messages {
            operations.entry(message.operation).or_default().push(message);
        }
        let mut sum = Changes::default();
        for members in operations.values() {
            let tally = members.iter().find_map(|message| message.tally)?;
            if tally.messages != members.len() {
                return None;
            }
            sum += tally.changes;
        }
        Some(sum)
    }
}
