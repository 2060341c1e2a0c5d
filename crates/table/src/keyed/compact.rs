//! Merges some of a bucket's files into one sorted run.

use std::sync::Arc;

use futures::TryStreamExt;
use rowsmith_compute::join::{Join, Matching};
use rowsmith_compute::key_bounds::KeyBounds;
use rowsmith_compute::keyed::without_retractions;
use rowsmith_compute::last_numbers;
use rowsmith_domain::commit::Pack;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::file::SOURCE_COMPACTION;
use rowsmith_domain::keyed::expiry::RecordExpiry;
use rowsmith_domain::keyed::{Engine, Keyed, levels};
use rowsmith_domain::plan::Routed;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Item, Job, Output, ReadRequest};

use super::read::merge;
use super::room;
use crate::read::read_files;
use crate::{RollingWriter, Workers};

/// Stages the files that replace those of `pack` at `level`. Afterwards no key has a live row both
/// there and in a level above, so retractions have nothing left to take back and are dropped.
pub(crate) async fn compact(
    job: &Job,
    pack: &Pack,
    level: i32,
    workers: Workers,
) -> Result<Vec<Output>> {
    let (keyed, place, mut job) =
        (Keyed::require(&job.plan.schema)?, pack.groups[0].place(), job.clone());
    let mut plan = job.plan.of_groups([&pack.groups[..], &pack.above].concat());
    plan.number_rows();
    job.plan = Arc::new(plan);
    let (groups, mut outputs) = (&job.plan.groups, Vec::new());
    let mut rows: RowIds =
        groups[..pack.groups.len()].iter().filter_map(|group| group.row_range()).collect();
    if !pack.above.is_empty() {
        let (newer, older) = shared_keys(&job, &keyed, pack.groups.len(), workers).await?;
        if keyed.engine == Engine::FirstRow {
            rows -= &newer;
        } else {
            for found in job.plan.route(&older)? {
                let name = groups[found.group].anchor.name.clone();
                outputs.push(Output::new(
                    place.clone(),
                    Item::Superseded(name, RowIds::at(0, &found.positions)),
                ));
            }
            rows |= &older;
        }
    }
    let mut routed = std::collections::BTreeMap::from_iter(
        job.plan.route(&rows)?.into_iter().map(|rows| (rows.group, rows)),
    );
    let runs = levels::sorted_runs(groups, routed.keys().copied(), &keyed)?;
    let runs = runs
        .iter()
        .map(|run| run.iter().filter_map(|group| routed.remove(group)).collect())
        .collect();
    let mut versions = ReadRequest::default();
    versions.columns.clone_from(&job.plan.schema.fields);
    // Rows expire only where no level stays that could hold another version of them.
    if pack.above.is_empty() {
        let expiry = RecordExpiry::at(&job.plan.schema, job.clock.now_millis())?;
        versions.filter = expiry.map(|expiry| expiry.kept());
    }
    let mut merged = merge(&job, &keyed, runs, versions, workers).await?;
    let mut files = RollingWriter::keyed(&job, &keyed, workers)?;
    while let Some(batch) = merged.try_next().await? {
        files.write_to(&place, &without_retractions(&batch)?).await?;
    }
    for mut output in files.finish().await? {
        if let Item::File(file) = &mut output.item {
            (file.level, file.source) = (level, Some(SOURCE_COMPACTION));
        }
        outputs.push(output);
    }
    Ok(outputs)
}

/// The live rows of the first `count` groups whose key one of the other groups has, and the rows
/// there that have it. Only key columns are read, and there only pages that may hold one.
async fn shared_keys(
    job: &Job,
    keyed: &Keyed,
    count: usize,
    workers: Workers,
) -> Result<(RowIds, RowIds)> {
    let keys_of = |wanted: &dyn Fn(usize) -> Result<bool>, hint: Option<Predicate>| {
        let (mut request, mut rows) = (ReadRequest::default(), Vec::new());
        for (index, group) in job.plan.groups.iter().enumerate() {
            rows.extend(wanted(index)?.then(|| Routed::whole(index, group)));
        }
        (request.columns, request.rows, request.hint) =
            ([&keyed.key[..], &[Field::row_id()]].concat(), Some(rows), hint);
        Ok::<_, Error>(read_files(job, request, workers))
    };
    let matching =
        Matching { nulls_match: vec![true; keyed.key.len()], last_wins: false, zeros_differ: true };
    let (mut join, mut bounds) = (
        Join::new(matching, &room(job, 10)),
        Vec::from_iter(keyed.key.iter().map(|_| KeyBounds::default())),
    );
    let mut batches = keys_of(&|index| Ok(index < count), None)?;
    while let Some(batch) = batches.try_next().await? {
        bounds
            .iter_mut()
            .zip(batch.columns())
            .try_for_each(|(bounds, values)| bounds.add(values))?;
        join.add_source(&batch)?;
    }
    let hint = Predicate::All(
        bounds
            .into_iter()
            .zip(&keyed.key)
            .map(|(bounds, column)| bounds.condition(column, true))
            .collect(),
    );
    let mut batches = keys_of(
        &|index| Ok(index >= count && job.plan.may_match(&job.plan.groups[index], &hint)?),
        Some(hint.clone()),
    )?;
    while let Some(batch) = batches.try_next().await? {
        join.add_target(&batch)?;
    }
    let (mut newer, mut older) = (RowIds::default(), RowIds::default());
    for pairs in join.finish()?.pairs.all() {
        let pairs = pairs?;
        newer.extend(last_numbers(&pairs))?;
        older.extend(last_numbers(&pairs.project(&[0]).map_err(Error::internal_from)?))?;
    }
    Ok((newer, older))
}
