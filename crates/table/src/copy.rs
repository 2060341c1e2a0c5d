//! Writes the rows of one table's groups to new files of another.

use futures::TryStreamExt;
use roaring::RoaringBitmap;
use rowsmith_domain::Result;
use rowsmith_domain::bucket::{BucketMode, BucketRef};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::BucketId;
use rowsmith_domain::partition::Partitioning;
use rowsmith_format::deletion::deleted_rows;
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_ports::{Job, Output};

use crate::{Blocks, GroupReader, RollingWriter, Workers};

/// Stages the live rows of `source` for `target`, which keeps no column in files of its own. See
/// [`Executor::copy`](rowsmith_ports::Executor::copy) for what else holds of the two.
///
/// `blocks_of` may give the blocks of a group without some positions, in a quicker way than by
/// decoding its rows.
pub async fn copy_rows(
    source: &Job,
    target: &Job,
    workers: Workers,
    blocks_of: impl Fn(&GroupReader, RoaringBitmap) -> Option<Blocks<'_>> + Sync,
) -> Result<Vec<Output>> {
    let columns = &source.plan.schema.fields;
    let plan = &target.plan;
    let partitioning = Partitioning::new(&plan.table, &plan.schema, target.clock.zone())?;
    let mut writer = RollingWriter::new(target, &plan.schema.fields, workers)?;
    // A writer keeps only so many files open, so each bucket's groups come together.
    let mut groups = Vec::from_iter(&source.plan.groups);
    groups.sort_by_key(|group| (&group.partition, group.bucket));
    for group in groups {
        let place = place_in(target, &partitioning, group)?;
        let (reader, deleted) = futures::try_join!(
            GroupReader::open(source, group, columns, workers),
            deleted_rows(source.storage.as_ref(), group)
        )?;
        let live = reader.all_rows() - &deleted;
        let blocks = blocks_of(&reader, deleted);
        if let Some(mut blocks) = blocks {
            while let Some(block) = blocks.try_next().await? {
                writer.write_block(&place, block).await?;
            }
            continue;
        }
        let mut rows = reader.read(columns, live, Nanos::Timestamp)?;
        while let Some(batch) = rows.try_next().await? {
            writer.write_to(&place, &batch).await?;
        }
    }
    writer.finish().await
}

fn place_in(target: &Job, partitioning: &Partitioning, group: &FileGroup) -> Result<BucketRef> {
    let partition = partitioning.canonical(&group.partition)?;
    Ok(match target.settings.bucket_mode {
        BucketMode::Unfixed => BucketRef { partition, bucket: BucketId(0), total_buckets: -1 },
        _ => BucketRef { partition, ..group.place() },
    })
}
