//! Keeps an index's type and metric in the table's options. An update or a compaction may drop all
//! its files, and neither a search nor the next build must then change its meaning.

use rowsmith_domain::Result;
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::index::{IndexFile, IndexKind, default_type, type_option};

use rowsmith_domain::schema::SchemaChange;
use rowsmith_domain::types::Field;
use rowsmith_format::index::vector_metric;

use crate::operations::define::alter;
use crate::table::Opened;

/// One new file of each index that a commit adds to.
pub(super) struct BuiltIndexes(Vec<(Field, IndexFile)>);

impl BuiltIndexes {
    pub(super) fn of(messages: &[CommitMessage]) -> Self {
        let mut built = Vec::from_iter(messages.iter().filter_map(|message| message.index.clone()));
        built.dedup_by_key(|(column, _)| column.id);
        Self(built)
    }

    pub(super) async fn remember(self, table: &Opened) -> Result<()> {
        for (column, file) in &self.0 {
            remember(table, column, file).await?;
        }
        Ok(())
    }
}

async fn remember(table: &Opened, column: &Field, file: &IndexFile) -> Result<()> {
    let schema = &table.schema;
    let mut changes = Vec::new();
    if default_type(&schema.options, column) != file.index_type {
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
