//! Removing the files that nothing names: those of crashed or abandoned writers.

use std::time::Duration;

use rowsmith_domain::Result;
use rowsmith_domain::location::Location;
use rowsmith_domain::options::Use;

use super::named::{Files, Kept};
use super::{Freed, open, remove_unless_kept};
use crate::table::{Handle, Opened};

/// Removes the orphans that were written at least `age` ago.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn clean(handle: &Handle, age: Duration) -> Result<Freed> {
    let table = open(handle).await?;
    table.schema.check_options(Use::Cleaning)?;
    let cutoff = table
        .ports
        .clock
        .now_millis()
        .saturating_sub(i64::try_from(age.as_millis()).unwrap_or(i64::MAX));
    let settings = &table.settings;
    let mut files = Files::new();
    for root in [table.table().root()]
        .into_iter()
        .chain(&settings.external_roots)
        .chain(&settings.indexes.external_path)
    {
        let listed = table.files.storage.list_below(root).await?.into_iter();
        files.extend(
            listed
                .filter(|file| {
                    file.modified_millis <= cutoff && is_ours(&table, root, &file.location)
                })
                .map(|file| (file.location, Some(file.size))),
        );
    }
    // The names are read after the listing, so a file that was committed meanwhile is among them.
    let mut kept = Kept::default();
    kept.look(&table).await?;
    remove_unless_kept(&table, files, &kept).await
}

/// Whether `file` is where the table would put one below `root`. Others are not ours to judge.
fn is_ours(table: &Opened, root: &Location, file: &Location) -> bool {
    let parent = file.parent();
    if root == table.table().root()
        && ["manifest", "index", "statistics"].iter().any(|name| root.join(name) == parent)
    {
        return true;
    }
    if parent == *root {
        return table.settings.indexes.external_path.as_ref() == Some(root)
            && file.name().contains("-global-index-");
    }
    table.partitioning.is_bucket_below(root, &parent)
}
