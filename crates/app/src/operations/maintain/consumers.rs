//! Removing the consumers that have stopped reading.

use rowsmith_domain::Result;
use rowsmith_domain::upkeep::ConsumerRules;

use crate::table::Opened;

/// The names of those that have not saved their position within `consumer.expiration-time`.
pub(super) async fn idle(table: &Opened) -> Result<Vec<String>> {
    let rules = ConsumerRules::of(&table.schema)?;
    if rules.idle_time.is_none() {
        return Ok(Vec::new());
    }
    let now_millis = table.ports.clock.now_millis();
    let directory = table.table().consumer_directory();
    let mut names = Vec::new();
    for file in table.files.storage.list_below(&directory).await? {
        if let Some(name) = file.location.name().strip_prefix("consumer-")
            && file.location.parent() == directory
            && rules.is_expired(file.modified_millis, now_millis)
        {
            names.push(name.to_owned());
        }
    }
    names.sort();
    Ok(names)
}

pub(super) async fn remove(table: &Opened, names: &[String]) -> Result<()> {
    if !table.dry_run {
        for name in names {
            table.files.storage.delete(&table.table().consumer_file(name)?).await?;
        }
    }
    Ok(())
}
