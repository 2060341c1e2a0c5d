//! The verb that changes the number of buckets.

use rowsmith::{Rescale, Result};

use super::change::costs;
use super::{Context, counted};
use crate::args;

pub(super) async fn rescale(context: &Context, args: args::Rescale) -> Result<()> {
    let mut request = args.buckets.into_iter().fold(Rescale::new(), Rescale::buckets);
    if let Some(condition) = &args.condition {
        request = request.partitions(rowsmith::sql(condition)?);
    }
    let done = context.open(&args.named).await?.rescale(request).await?;
    let outcome = &done.outcome;
    let rows = counted(outcome.rows, "row");
    let words = match outcome.partitions.len() as u64 {
        _ if done.files_removed == 0 => "No partition needs rescaling.".to_owned(),
        0 => format!("Rescaled {rows}: {}.", costs(outcome)),
        count => format!("Rescaled {rows} in {}: {}.", counted(count, "partition"), costs(outcome)),
    };
    context.report(&words, &done)
}
