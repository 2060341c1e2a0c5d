//! The verbs that make and change a schema.

use rowsmith::{Error, Field, Result, SchemaChange, TableDefinition};

use super::Context;
use crate::args::{Alter, Create};
use crate::output::printable;

pub(super) async fn create(context: &Context, args: Create) -> Result<()> {
    let mut definition = TableDefinition::new(args.columns.0)
        .partition_by(args.partition_by)
        .primary_key(args.primary_key);
    // The catalog's defaults come before our own, which `with_row_changes` adds.
    definition.options = context.session.catalog().table_defaults().await?;
    definition.options.extend(context.options.clone());
    let table =
        context.session.create(&args.named.table, definition.clone().with_row_changes()).await?;
    let words = format!(
        "Created {}:\n{}",
        args.named.table,
        column_lines(&definition.columns, &definition.partition_keys, &definition.primary_keys)
    );
    context.report(&words, &serde_json::json!({"location": table.location()}))
}

pub(super) async fn alter(context: &Context, args: Alter) -> Result<()> {
    let changes: Vec<_> = (args.drop.into_iter().map(SchemaChange::DropColumn))
        .chain(
            args.rename
                .into_iter()
                .map(|(old, new)| SchemaChange::RenameColumn(old, new.trim().to_owned())),
        )
        .chain(args.add.into_iter().flat_map(|columns| columns.0).map(SchemaChange::AddColumn))
        .chain(
            args.widen
                .into_iter()
                .flat_map(|columns| columns.0)
                .map(|c| SchemaChange::WidenColumn(c.name, c.data_type)),
        )
        .chain(args.set.into_iter().map(|(key, value)| SchemaChange::SetOption(key, value)))
        .chain(args.unset.into_iter().map(SchemaChange::RemoveOption))
        .collect();
    if changes.is_empty() {
        return Err(Error::invalid(
            "say what to change: --add, --rename, --drop, --widen, --set or --unset",
        ));
    }
    let schema = context.open(&args.named).await?.alter(changes).await?;
    context.report(
        &format!(
            "Schema {}:\n{}",
            schema.id,
            column_lines(&schema.fields, &schema.partition_keys, &schema.primary_keys)
        ),
        &schema,
    )
}

/// One indented line per column, with its type.
pub(super) fn column_lines(
    columns: &[Field],
    partition_keys: &[String],
    primary_keys: &[String],
) -> String {
    let width =
        columns.iter().map(|column| printable(&column.name).chars().count()).max().unwrap_or(0);
    let line = |column: &Field| {
        let role =
            match (partition_keys.contains(&column.name), primary_keys.contains(&column.name)) {
                (true, _) => "  (partition key)",
                (_, true) => "  (primary key)",
                _ => "",
            };
        format!(
            "  {:width$}  {}{role}",
            printable(&column.name),
            printable(&column.data_type.to_string())
        )
    };
    columns.iter().map(line).collect::<Vec<_>>().join("\n")
}
