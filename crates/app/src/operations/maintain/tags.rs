//! Making tags, and finding those that are due to be made or to go.

use std::collections::BTreeMap;

use rowsmith_domain::location::Location;
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::upkeep::{DueTags, TagFile, TagRules};
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::metadata::{if_found, to_json};

use crate::table::Opened;

/// What is due on a table with these `snapshots`, which are in order.
pub(super) async fn due(table: &Opened, snapshots: &[Snapshot]) -> Result<DueTags> {
    let rules = TagRules::of(&table.schema)?;
    let mut tags = BTreeMap::new();
    for name in table.files.tags().await? {
        tags.extend(table.files.whole_tag(&name).await?.map(|tag| (name, tag)));
    }
    let clock = &table.ports.clock;
    rules.due(&table.schema, &tags, snapshots, clock.now_millis(), &clock.zone())
}

/// Makes the new ones of the `due` tags, and returns the names of those that it made.
pub(super) async fn create(table: &Opened, due: &DueTags) -> Result<Vec<String>> {
    let mut created = Vec::new();
    for (name, tag) in &due.created {
        table.advance(0)?;
        match store_tag(table, name, tag, &table.table().snapshot_file(tag.snapshot.id)).await {
            Ok(()) => created.push(name.clone()),
            // Another expiry, or a Java writer, has come first.
            Err(error)
                if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(created)
}

/// Stores `tag` under a `name` that is free. Its snapshot was read from the file `source`.
pub(crate) async fn store_tag(
    table: &Opened,
    name: &str,
    tag: &TagFile,
    source: &Location,
) -> Result<()> {
    let storage = table.files.storage.as_ref();
    let file = table.table().tag_file(name)?;
    let taken = || Error::new(ErrorKind::AlreadyExists, format!("tag `{name}` exists already"));
    if table.dry_run {
        return table.files.tag(name).await?.map_or(Ok(()), |_| Err(taken()));
    }
    storage
        .create(&file, to_json(tag)?)
        .await
        .map_err(|error| if error.kind() == ErrorKind::AlreadyExists { taken() } else { error })?;
    // An expiry that did not see the tag has removed the snapshot by now.
    if if_found(storage.size(source).await)?.is_none() {
        storage.delete(&file).await?;
        return Err(Error::not_found(format!("snapshot {} expired meanwhile", tag.snapshot.id)));
    }
    Ok(())
}
