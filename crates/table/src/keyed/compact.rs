//! Merges some of a bucket's files into one sorted run.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryStreamExt;
use rowsmith_compute::join::{Join, Matching};
use rowsmith_compute::key_bounds::KeyBounds;
use rowsmith_compute::keyed::{Differ, Folder, without_retractions};
use rowsmith_compute::last_numbers;
use rowsmith_compute::spill::Room;
use rowsmith_domain::commit::Pack;
use rowsmith_domain::expr::Predicate;
use rowsmith_domain::file::SOURCE_COMPACTION;
use rowsmith_domain::keyed::expiry::RecordExpiry;
use rowsmith_domain::keyed::{Engine, Keyed, levels};
use rowsmith_domain::options::Changelog;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Item, Job, Output, ReadRequest};

use super::changelog::ChangelogWriter;
use super::merge::{add_merge_columns, versions};
use crate::read::read_files;
use crate::{RollingWriter, Workers};

/// Stages the files that replace those of `pack` at `level`, and their changelog.
pub(crate) async fn compact(
    job: &Job,
    pack: &Pack,
    level: i32,
    workers: Workers,
) -> Result<Vec<Output>> {
    let place = pack.groups[0].place();
    let known_level = known_level(job, pack, level);
    let job = narrowed(job, pack);
    let schema = &job.plan.schema;
    let mut keyed = Keyed::require(schema)?;
    keyed.merges_lone_rows = keyed.looks_up(&job.settings)
        && !keyed.picks_one_version()
        && pack.groups.iter().any(|group| group.anchor.level == 0);
    let Input { runs, mut outputs } = input(&job, &keyed, pack, workers).await?;

    let mut request = ReadRequest::default();
    request.columns.clone_from(&schema.fields);
    // Rows expire only where no level stays that could hold another version of them.
    if pack.above.is_empty() {
        let expiry = RecordExpiry::at(schema, job.clock.now_millis())?;
        request.filter = expiry.map(|expiry| expiry.kept());
    }
    let folder = Folder::new(&keyed, &add_merge_columns(&keyed, &mut request));
    // A retraction is needed as long as a level that stays may have a live row of its key.
    let keeps_retractions = !pack.above.is_empty() && !job.settings.deletion_vectors;
    let mut files = RollingWriter::keyed(&job, &keyed, level, workers)?;
    let mut changelog = None;
    if let Some(known_level) = known_level {
        let differ = Differ::new(&keyed, &schema.fields, &job.settings.buckets, known_level);
        changelog = Some((differ, ChangelogWriter::new(&job, &keyed, level, workers)?));
    }
    let mut stored = versions(&job, &keyed, runs, request, workers).await?;
    while let Some(versions) = stored.try_next().await? {
        let merged = versions.merged(&folder)?;
        if let Some((differ, writer)) = &mut changelog {
            writer.write_to(&place, &differ.changelog(&versions, &merged)?).await?;
        }
        let kept = if keeps_retractions { merged } else { without_retractions(&merged)? };
        files.write_to(&place, &kept).await?;
    }

    for mut output in files.finish().await? {
        if let Item::File(file) = &mut output.item {
            file.level = level;
            file.source = Some(SOURCE_COMPACTION);
        }
        outputs.push(output);
    }
    if let Some((_, writer)) = &mut changelog {
        outputs.extend(writer.finish().await?);
    }
    Ok(outputs)
}

/// If merging `pack` into `level` writes a changelog, the lowest level whose rows are in one already.
fn known_level(job: &Job, pack: &Pack, level: i32) -> Option<i32> {
    match job.settings.buckets.changelog {
        _ if pack.skips_changelog => None,
        Changelog::Lookup => Some(1),
        Changelog::FullCompaction if pack.above.is_empty() => Some(level),
        Changelog::FullCompaction | Changelog::Input | Changelog::None => None,
    }
}

/// `job` on just the bucket of `pack`, with its rows numbered and the pack's own files first.
fn narrowed(job: &Job, pack: &Pack) -> Job {
    let mut plan = job.plan.of_groups([&pack.groups[..], &pack.above].concat());
    plan.number_rows();
    let mut job = job.clone();
    job.plan = Arc::new(plan);
    job
}

/// The rows that a compaction merges.
struct Input {
    runs: Vec<Vec<Routed>>,
    /// Those of them that it deletes from the files that stay.
    outputs: Vec<Output>,
}

/// The rows of `pack`, and on a table that looks keys up, their keys' rows in the levels that stay.
async fn input(job: &Job, keyed: &Keyed, pack: &Pack, workers: Workers) -> Result<Input> {
    let groups = &job.plan.groups;
    let mut outputs = Vec::new();
    let mut rows: RowIds =
        groups[..pack.groups.len()].iter().filter_map(|group| group.row_range()).collect();
    if keyed.looks_up(&job.settings) && !pack.above.is_empty() {
        let (newer, older) = shared_keys(job, keyed, pack.groups.len(), workers).await?;
        if keyed.engine == Engine::FirstRow {
            rows -= &newer;
        } else {
            rows |= &older;
        }
        if job.settings.deletion_vectors {
            for found in job.plan.route(&older)? {
                let group = &groups[found.group];
                let positions = RowIds::at(0, &found.positions);
                let item = Item::Superseded(group.anchor.name.clone(), positions);
                outputs.push(Output::new(pack.groups[0].place(), item));
            }
        }
    }
    let mut routed =
        BTreeMap::from_iter(job.plan.route(&rows)?.into_iter().map(|rows| (rows.group, rows)));
    let runs = levels::sorted_runs(groups, routed.keys().copied(), keyed)?;
    let runs = runs
        .iter()
        .map(|run| run.iter().filter_map(|group| routed.remove(group)).collect())
        .collect();
    Ok(Input { runs, outputs })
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
        Join::new(matching, &Room::of(job)),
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
