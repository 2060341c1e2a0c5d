//! Keeps an index's type and metric in the table's options. An update or a compaction may drop all
//! its files, and neither a search nor the next build must then change its meaning.

use rowsmith_domain::Result;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::index::{IndexFile, IndexKind};
use rowsmith_domain::schema::{Schema, SchemaChange};
use rowsmith_domain::types::Field;
use rowsmith_format::index::vector_metric;

use crate::define::alter;
use crate::handle::Opened;

fn type_option(column: &Field) -> String {
    format!("fields.{}.rowsmith.index-type", column.name)
}

/// The type of an index of `column` that has no file, and for which none is asked for.
pub(super) fn default_type<'a>(schema: &'a Schema, column: &Field) -> &'a str {
    let usual = if column.kind().float_element().is_some() { "ivf-flat" } else { "btree" };
    schema.options.get(&type_option(column)).map_or(usual, String::as_str)
}

/// For `messages` that are committed, which a failure here must not seem to undo.
pub(crate) async fn remember_indexes(table: &Opened, messages: &[CommitMessage]) {
    let mut built = Vec::from_iter(messages.iter().flat_map(|message| &message.index));
    built.dedup_by_key(|(column, _)| column.id);
    for (column, file) in built {
        if let Err(error) = remember(table, column, file).await {
            tracing::warn!("the type and metric of the index are not stored: {error}");
        }
    }
}

async fn remember(table: &Opened, column: &Field, file: &IndexFile) -> Result<()> {
    let (schema, mut changes) = (&table.schema, Vec::new());
    if default_type(schema, column) != file.index_type {
        changes.push(SchemaChange::SetOption(type_option(column), file.index_type.clone()));
    }
    if IndexKind::of(&file.index_type)? == IndexKind::Vector {
        let metric = vector_metric(table.files.storage.as_ref(), file).await?.name();
        // Without an index file, Java takes the first of these, or else another column's or `l2`.
        for setting in ["distance.metric", "metric"] {
            let key = format!("fields.{}.{setting}", column.name);
            let stored = schema.options.get(&key);
            if stored.map_or(setting == "metric", |stored| stored != metric) {
                changes.push(SchemaChange::SetOption(key, metric.to_owned()));
            }
        }
    }
    alter(&table.handle(), &changes).await.map(drop)
}
