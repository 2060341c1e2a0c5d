//! Finds the few rows that meet a condition, so that other columns are read only there.

use futures::TryStreamExt;
use roaring::RoaringBitmap;
use rowsmith_compute::filter;
use rowsmith_compute::positions::Positions;
use rowsmith_domain::Result;
use rowsmith_domain::expr::Predicate;
use rowsmith_ports::arrow_types::Nanos;

use crate::GroupReader;

/// Those of the positions `among` whose rows match `condition`. It reads just that one's columns.
pub(crate) async fn matching_positions(
    group: &GroupReader,
    condition: &Predicate,
    among: RoaringBitmap,
    nanos: Nanos,
) -> Result<RoaringBitmap> {
    let mut batches = group.read(&condition.columns(), among.clone(), nanos)?;
    let mut positions = Positions::new(among);
    let mut found = RoaringBitmap::new();
    while let Some(batch) = batches.try_next().await? {
        let matches = filter::matches(condition, &batch)?;
        let mut done = 0;
        for run in positions.take(batch.num_rows(), u64::MAX) {
            let in_run = matches.slice(done, run.len());
            found.extend(in_run.set_indices_u32().map(|row| run.start + row));
            done += run.len();
        }
    }
    Ok(found)
}
