//! Writes the rows of several groups to one file.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::Result;
use rowsmith_domain::commit::Pack;

use rowsmith_domain::group::FileGroup;
use rowsmith_format::data::Block;
use rowsmith_format::deletion::deleted_rows;
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_ports::{Batches, Item, Job, Output};

use crate::read::started;
use crate::{GroupReader, RollingWriter, Workers};

/// All rows of a group, encoded.
pub type Blocks<'a> = BoxStream<'a, Result<Block>>;

/// Stages what replaces `pack`.
///
/// `copy` may give the blocks of a whole group in a quicker way than by decoding its rows.
pub async fn compact(
    job: &Job,
    pack: &Pack,
    workers: Workers,
    copy: impl Fn(&GroupReader) -> Option<Blocks<'_>> + Sync,
) -> Result<Vec<Output>> {
    if let Some(level) = pack.level {
        return crate::keyed::compact(job, pack, level, workers).await;
    }
    let mut writer = RollingWriter::new(job, &job.plan.schema.fields, workers)?.without_rolling();
    let opening: Vec<_> = pack
        .groups
        .iter()
        .map(|group| open(job, group, pack.materializes, workers, &copy))
        .collect();
    let mut opened = stream::iter(opening).buffered(workers.depth());
    while let Some((group, reader, rows)) = opened.try_next().await? {
        if let Some(mut rows) = rows {
            while let Some(batch) = rows.try_next().await? {
                writer.write_to(&group.place(), &batch).await?;
            }
        } else if let Some(mut blocks) = copy(&reader) {
            while let Some(block) = blocks.try_next().await? {
                writer.write_block(&group.place(), block).await?;
            }
        }
    }
    let output = |mut file| {
        pack.inherit(&mut file);
        Output::new(pack.groups[0].place(), Item::File(Box::new(file)))
    };
    Ok(writer.finish_one().await?.into_iter().map(output).collect())
}

/// The group, with the rows to keep unless it can be copied.
async fn open<'a>(
    job: &Job,
    group: &'a FileGroup,
    drops_deleted: bool,
    workers: Workers,
    copy: &(impl Fn(&GroupReader) -> Option<Blocks<'_>> + Sync),
) -> Result<(&'a FileGroup, GroupReader, Option<Batches>)> {
    let columns = &job.plan.schema.fields;
    let reader = GroupReader::open(job, group, columns, workers).await?;
    let mut kept = reader.all_rows();
    if drops_deleted {
        kept -= deleted_rows(job.storage.as_ref(), group).await?;
    }
    if kept.len() == group.rows() && copy(&reader).is_some() {
        return Ok((group, reader, None));
    }
    let rows = started(reader.read(columns, kept, Nanos::Timestamp)?, group).await;
    Ok((group, reader, Some(rows)))
}
