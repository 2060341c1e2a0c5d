//! The verb that copies a table.

use rowsmith::{Cloning, Result, SnapshotId};

use super::Context;
use super::change::summary;
use crate::args::CloneTable;

pub(super) async fn clone(context: &Context, args: CloneTable) -> Result<()> {
    let mut request = Cloning::new();
    if let Some(id) = args.snapshot {
        request = request.snapshot(SnapshotId(id));
    }
    if let Some(name) = args.tag {
        request = request.tag(name);
    }
    if args.drop_primary_key {
        request = request.without_primary_key();
    }
    for key in args.unset {
        request = request.without_option(key);
    }
    for (key, value) in &context.options {
        request = request.option(key, value);
    }
    let source = context.session.open(&args.named.table).await?;
    let outcome = context.session.clone_table(&source, &args.target, request).await?;
    context.report(&format!("Created {}. {}", args.target, summary("Copied", &outcome)), &outcome)
}
