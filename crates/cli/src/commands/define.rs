//! The verbs that make and change a schema.

use rowsmith::{Error, Field, Position, Result, SchemaChange, TableDefinition};

use super::Context;
use crate::args::{Alter, Columns, Create};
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
    let changes = changes_in(&args);
    if changes.is_empty() {
        return Err(Error::invalid(
            "say what to change, such as --add, --rename, --drop, --retype or --set; --help lists all",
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

/// What `args` ask for, in an order in which a name can be freed and taken again.
fn changes_in(args: &Alter) -> Vec<SchemaChange> {
    let fields = |lists: &[Columns]| Vec::from_iter(lists.iter().flat_map(|list| list.0.clone()));
    let mut changes = Vec::from_iter(args.drop.iter().cloned().map(SchemaChange::DropColumn));
    for (old, new) in &args.rename {
        changes.push(SchemaChange::RenameColumn(old.clone(), new.trim().to_owned()));
    }
    changes.extend(fields(&args.add).into_iter().map(SchemaChange::AddColumn));
    for name in &args.drop_default {
        changes.push(SchemaChange::SetDefault(name.clone(), None));
    }
    for field in fields(&args.widen) {
        changes.push(SchemaChange::WidenColumn(field.name, field.data_type));
    }
    for field in fields(&args.retype) {
        changes.push(SchemaChange::ChangeType(field.name, field.data_type));
    }
    for (name, value) in &args.default {
        changes.push(SchemaChange::SetDefault(name.clone(), Some(value.clone())));
    }
    for name in &args.nullable {
        changes.push(SchemaChange::SetNullable(name.clone(), true));
    }
    for name in &args.not_null {
        changes.push(SchemaChange::SetNullable(name.clone(), false));
    }
    if let Some(name) = &args.first {
        changes.push(SchemaChange::MoveColumn(name.clone(), Position::First));
    }
    for (name, other) in &args.after {
        let position = Position::After(other.trim().to_owned());
        changes.push(SchemaChange::MoveColumn(name.clone(), position));
    }
    let comment = |text: &String| (!text.is_empty()).then(|| text.clone());
    for (name, text) in &args.comment {
        changes.push(SchemaChange::CommentColumn(name.clone(), comment(text)));
    }
    let of_table = args.table_comment.as_ref().map(comment).map(SchemaChange::CommentTable);
    let of_columns = changes.into_iter().map(|change| change.inside(&args.inside));
    let set = args.set.iter().cloned().map(|(key, value)| SchemaChange::SetOption(key, value));
    let unset = args.unset.iter().cloned().map(SchemaChange::RemoveOption);
    of_columns.chain(of_table).chain(set).chain(unset).collect()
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
        let default = column.default_value.as_ref().map(|value| format!(" DEFAULT {value}"));
        format!(
            "  {:width$}  {}{role}",
            printable(&column.name),
            printable(&format!("{}{}", column.data_type, default.unwrap_or_default()))
        )
    };
    columns.iter().map(line).collect::<Vec<_>>().join("\n")
}
