//! The verbs that list, drop and rename the tables of a catalog.

use rowsmith::Result;
use serde_json::json;

use super::Context;
use crate::args::{List, Listed, Rename};
use crate::output::{print, printable};

pub(super) async fn list(context: &Context, args: List) -> Result<()> {
    let names = context.session.tables(args.database.as_deref()).await?;
    if context.json {
        return context.report("", &names);
    }
    names.iter().try_for_each(|name| print(&printable(name)))
}

pub(super) async fn drop(context: &Context, Listed { table }: Listed) -> Result<()> {
    context.session.drop_table(&table).await?;
    context.report(&format!("Dropped {table}."), &json!({"dropped": table}))
}

pub(super) async fn rename(context: &Context, Rename { listed, name }: Rename) -> Result<()> {
    let table = listed.table;
    context.session.rename_table(&table, &name).await?;
    context.report(&format!("Renamed {table} to {name}."), &json!({"renamed": table, "to": name}))
}
