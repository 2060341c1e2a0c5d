//! Writes the rows of several groups to one group.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_domain::Result;
use rowsmith_domain::commit::Pack;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::tracking::rewritten_columns;
use rowsmith_domain::types::Field;
use rowsmith_format::data::Block;
use rowsmith_format::deletion::deleted_rows;
use rowsmith_ports::arrow_types::Nanos;
use rowsmith_ports::{Batches, Item, Job, Output};

use crate::dedicated::DedicatedWriter;
use crate::read::started;
use crate::{GroupReader, RollingWriter, Workers};

/// All rows of a group, encoded.
pub type Blocks<'a> = BoxStream<'a, Result<Block>>;

/// The columns that the compaction of `pack` writes. Blob files stay, unless rows are left out.
pub fn compacted_columns(job: &Job, pack: &Pack) -> Vec<Field> {
    let mut columns = rewritten_columns(&job.plan.schema, &job.settings);
    columns.retain(|column| pack.materializes || !job.settings.dedicated.is_blob(column));
    columns
}

/// Stages what replaces `pack`.
///
/// `copy` may give the blocks of a whole group in a quicker way than by decoding its rows. It
/// also gets the new file's [`least_copy`](crate::FileSink::least_copy).
pub async fn compact(
    job: &Job,
    pack: &Pack,
    workers: Workers,
    copy: impl Fn(&GroupReader, Option<u64>) -> Option<Blocks<'_>> + Sync,
) -> Result<Vec<Output>> {
    if let Some(level) = pack.level {
        return crate::keyed::compact(job, pack, level, workers).await;
    }
    let (columns, place) = (compacted_columns(job, pack), pack.groups[0].place());
    let mut dedicated =
        DedicatedWriter::new(job, &columns, workers)?.map(DedicatedWriter::without_rolling);
    let (mut writer, may_copy) =
        (RollingWriter::new(job, &columns, workers)?.without_rolling(), dedicated.is_none());
    let can_copy = |reader: &GroupReader| may_copy && copy(reader, None).is_some();
    let opening = Vec::from_iter(
        pack.groups
            .iter()
            .map(|group| open(job, group, (&columns, pack.materializes), workers, &can_copy)),
    );
    let mut opened = stream::iter(opening).buffered(workers.depth());
    while let Some((reader, rows)) = opened.try_next().await? {
        if let Some(mut rows) = rows {
            while let Some(batch) = rows.try_next().await? {
                match &mut dedicated {
                    Some(dedicated) => Box::pin(dedicated.write_to(&place, &batch)).await?,
                    None => writer.write_to(&place, &batch).await?,
                }
            }
            continue;
        }
        let least_copy = writer.least_copy(&place).await?;
        if let Some(mut blocks) = copy(&reader, least_copy) {
            while let Some(block) = blocks.try_next().await? {
                writer.write_block(&place, block).await?;
            }
        }
    }
    let mut outputs = match &mut dedicated {
        Some(dedicated) => Box::pin(dedicated.finish()).await?,
        None => writer.finish().await?,
    };
    for output in &mut outputs {
        if let Item::File(file) = &mut output.item {
            pack.inherit(file);
        }
    }
    Ok(outputs)
}

/// The group, with the rows to keep unless it can be copied.
async fn open(
    job: &Job,
    group: &FileGroup,
    (columns, drops_deleted): (&[Field], bool),
    workers: Workers,
    can_copy: &(impl Fn(&GroupReader) -> bool + Sync),
) -> Result<(GroupReader, Option<Batches>)> {
    let reader = GroupReader::open(job, group, columns, workers).await?;
    let mut kept = reader.all_rows();
    if drops_deleted {
        kept -= deleted_rows(job.storage.as_ref(), group).await?;
    }
    if kept.len() == group.rows() && can_copy(&reader) {
        return Ok((reader, None));
    }
    let rows = started(reader.read(columns, kept, Nanos::Timestamp)?, group).await;
    Ok((reader, Some(rows)))
}
