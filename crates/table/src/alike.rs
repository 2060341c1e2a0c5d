//! Tells from files and pages, without decoding a value, where two groups cannot differ.

use roaring::RoaringBitmap;
use rowsmith_domain::Result;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::types::Field;
use rowsmith_format::data::OpenFile;
use rowsmith_ports::Job;

use crate::{GroupReader, Origin, Workers};

/// The positions of the rows of `group` in which all of `columns` are certainly what `other` has.
/// Each group belongs to the plan of the job beside it. Rows line up by their ids, if they have any.
pub async fn rows_alike(
    (job, group): (&Job, &FileGroup),
    other: (&Job, &FileGroup),
    columns: &[Field],
) -> Result<RoaringBitmap> {
    let by_column = rows_alike_by_column((job, group), other, columns).await?;
    Ok(by_column.into_iter().fold(Routed::whole(0, group).positions, |all, rows| all & rows))
}

/// What [`rows_alike`] gives for each of `columns` alone.
pub async fn rows_alike_by_column(
    (job, group): (&Job, &FileGroup),
    (other_job, other): (&Job, &FileGroup),
    columns: &[Field],
) -> Result<Vec<RoaringBitmap>> {
    let (ours, theirs) = futures::try_join!(
        GroupReader::open(job, group, columns, Workers::Inline),
        GroupReader::open(other_job, other, columns, Workers::Inline)
    )?;
    let first_id = |group: &FileGroup| group.anchor.first_row_id.unwrap_or(0);
    let start = first_id(group) - first_id(other);
    let mut alike = Vec::new();
    for column in columns {
        alike.push(match (ours.origin(column), theirs.origin(column)) {
            (Some(Origin::Constant(value)), Some(Origin::Constant(other_value)))
                if value.is_same(other_value) =>
            {
                ours.all_rows()
            }
            (
                Some(Origin::File(OpenFile::Parquet(file), stored)),
                Some(Origin::File(OpenFile::Parquet(other_file), other_stored)),
            ) if stored.kind() == other_stored.kind() => {
                file.rows_alike(&stored.name, other_file, &other_stored.name, start).await?
            }
            _ => RoaringBitmap::new(),
        });
    }
    Ok(alike)
}
