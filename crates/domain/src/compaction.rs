//! Which groups a compaction joins, and when it may commit. Packs agree with Java's
//! `DataEvolutionCompactCoordinator`.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::binary_row::BinaryRow;
use crate::commit::{CommitMessage, Conflict, Pack};
use crate::file::{DataFile, MAX_FILE_ROWS, SOURCE_COMPACTION};
use crate::group::FileGroup;
use crate::ids::BucketId;
use crate::options::Settings;
use crate::partition::Partitioning;
use crate::{Result, tracking};

/// Groups of one bucket that can become one file, and keep their row ids.
type Run<'a> = Vec<&'a FileGroup>;

/// The packs worth rewriting among `groups`, which are in the order of a plan.
///
/// With `materialize`, a pack that has deleted rows is rewritten without them, however few its
/// files are, and small files are also joined where other rows have the ids between theirs.
pub fn packs(groups: &[FileGroup], settings: &Settings, materialize: bool) -> Vec<Pack> {
    let mut packs = Vec::new();
    for mut runs in runs_by_bucket(groups, settings) {
        if materialize {
            for joined in take_interleaved(&mut runs, settings) {
                packs.push(Pack::new(joined.into_iter().flatten().cloned().collect(), true));
            }
        }
        for run in runs {
            let materializes = materialize && run.iter().any(|group| group.deletions.is_some());
            if materializes || is_due(&run, settings) {
                packs.push(Pack::new(run.into_iter().cloned().collect(), materializes));
            }
        }
    }
    packs
}

/// How many small files of `groups` stay apart unless their rows get new ids.
pub fn interleaved_files(groups: &[FileGroup], settings: &Settings) -> u64 {
    let buckets = runs_by_bucket(groups, settings).into_iter();
    let runs = buckets.flat_map(|mut runs| take_interleaved(&mut runs, settings)).flatten();
    runs.map(|run| if is_due(&run, settings) { 1 } else { files_of(&run).count() as u64 }).sum()
}

fn is_due(run: &[&FileGroup], settings: &Settings) -> bool {
    files_of(run).count() >= settings.compaction_files.max(2)
}

fn files_of<'a>(run: &[&'a FileGroup]) -> impl Iterator<Item = &'a DataFile> {
    run.iter().flat_map(|group| group.files()).filter(|file| !file.is_blob())
}

/// Takes those of a bucket's `runs` that are small, and many enough with gaps between their row
/// ids. Each list of them fits one file.
fn take_interleaved<'a>(runs: &mut Vec<Run<'a>>, settings: &Settings) -> Vec<Vec<Run<'a>>> {
    if !settings.data_evolution {
        return Vec::new();
    }
    let most_rows = settings.file_rows.min(MAX_FILE_ROWS);
    let bytes_of = |run: &Run<'_>| files_of(run).map(|file| file.size).sum::<u64>();
    let rows_of = |run: &Run<'_>| run.iter().map(|group| group.rows()).sum::<u64>();
    let is_small = |run: &mut Run<'_>| {
        bytes_of(run) <= settings.file_bytes / 2 && rows_of(run) <= most_rows / 2
    };
    let mut lists = Vec::<Vec<Run<'a>>>::new();
    let mut bytes = 0;
    let mut rows = 0;
    for run in runs.extract_if(.., is_small) {
        bytes += bytes_of(&run);
        rows += rows_of(&run);
        let fits = bytes <= settings.file_bytes && rows <= most_rows;
        match lists.last_mut() {
            Some(list) if fits && blob_columns(list[0][0]) == blob_columns(run[0]) => {
                list.push(run)
            }
            _ => {
                bytes = bytes_of(&run);
                rows = rows_of(&run);
                lists.push(vec![run]);
            }
        }
    }
    let has_few_gaps = |list: &mut Vec<Run<'_>>| {
        let gaps = list.array_windows().filter(|[before, after]| !ends_at(before, after[0]));
        gaps.count() + 1 < settings.compaction_files.max(2)
    };
    runs.extend(lists.extract_if(.., has_few_gaps).flatten());
    runs.sort_by_key(|run| run[0].anchor.first_row_id);
    lists
}

/// Whether the row ids of `next` go on from those of `run`, or neither has any.
fn ends_at(run: &[&FileGroup], next: &FileGroup) -> bool {
    run.last().and_then(|last| last.row_range()).map(|range| range.end())
        == next.anchor.first_row_id
}

fn runs_by_bucket<'a>(groups: &'a [FileGroup], settings: &Settings) -> Vec<Vec<Run<'a>>> {
    let mut buckets = BTreeMap::<_, Vec<Run<'a>>>::new();
    let mut filled = HashMap::new();
    for group in groups {
        let key = (&group.partition, group.bucket);
        let weight: u64 = group
            .files()
            .filter(|file| !file.is_blob())
            .map(|file| file.size.max(settings.open_file_bytes))
            .sum();
        let (runs, (bytes, rows)) =
            (buckets.entry(key).or_default(), filled.entry(key).or_insert((0, 0)));
        let follows = |run: &&mut Vec<&FileGroup>| {
            (tracking::stores_ids(settings) || ends_at(run, group))
                && blob_columns(run[0]) == blob_columns(group)
                && weight.max(*bytes) <= settings.file_bytes
                && *rows + group.rows() <= settings.file_rows.min(MAX_FILE_ROWS)
        };
        match runs.last_mut().filter(follows) {
            Some(run) => run.push(group),
            None => {
                runs.push(vec![group]);
                (*bytes, *rows) = (0, 0);
            }
        }
        (*bytes, *rows) = (*bytes + weight, *rows + group.rows());
    }
    buckets.into_values().collect()
}

/// Java needs a column's blob files to cover all of a group, or none of it.
fn blob_columns(group: &FileGroup) -> HashSet<&Option<Vec<String>>> {
    group.files().filter(|file| file.is_blob()).map(|file| &file.write_columns).collect()
}

impl Pack {
    /// The files that it replaces. Blob files stay, unless rows are left out.
    pub fn files(&self) -> impl Iterator<Item = &DataFile> {
        self.groups
            .iter()
            .flat_map(FileGroup::files)
            .filter(|file| self.materializes || !file.is_blob())
    }

    /// Makes `file`, which has the pack's rows, take its place in the table.
    ///
    /// It keeps the sequence numbers, so that an update committed meanwhile stays on top. Rows
    /// that get new ids are new rows to the commit, as in Java.
    pub fn inherit(&self, file: &mut DataFile) {
        let first = self.groups.first().filter(|_| !tracking::has_ids(file));
        let first_row_id = first.and_then(|group| group.anchor.first_row_id);
        if self.materializes && first_row_id.is_some() {
            return;
        }
        file.source = Some(SOURCE_COMPACTION);
        file.first_row_id = first_row_id;
        file.min_sequence = self.files().map(|old| old.min_sequence).min().unwrap_or(0);
        file.max_sequence = self.files().map(|old| old.max_sequence).max().unwrap_or(0);
    }
}

/// The latest groups, as compactions look them up.
pub struct Live<'a> {
    by_file: HashMap<&'a str, &'a FileGroup>,
    /// How many files each bucket has above level 0.
    levelled: HashMap<(&'a BinaryRow, BucketId), usize>,
}

impl<'a> Live<'a> {
    /// Indexes `groups`.
    pub fn new(groups: &'a [FileGroup]) -> Self {
        let mut levelled = HashMap::new();
        for group in groups.iter().filter(|group| group.anchor.level > 0) {
            *levelled.entry((&group.partition, group.bucket)).or_default() += 1;
        }
        let files = groups
            .iter()
            .flat_map(|group| group.files().map(move |file| (file.name.as_str(), group)));
        Self { by_file: files.collect(), levelled }
    }

    /// The group that has the file `name`.
    pub fn with_file(&self, name: &str) -> Option<&'a FileGroup> {
        self.by_file.get(name).copied()
    }
}

/// The groups of the compaction `message` as they are now, unless replacing them would lose a
/// change or let two files of a level overlap.
pub fn current_groups<'a>(
    message: &CommitMessage,
    pack: &Pack,
    live: &Live<'a>,
    partitioning: &Partitioning,
) -> Result<Vec<&'a FileGroup>> {
    let known = pack.groups.iter().chain(&pack.above);
    let levelled = live.levelled.get(&(&message.partition, message.bucket)).copied().unwrap_or(0);
    let has_same_levels = pack.level.is_none()
        || known.clone().filter(|group| group.anchor.level > 0).count() == levelled;
    // Only a file with the very same row ids can lie under an update that came meanwhile.
    let keeps_bounds = pack.groups.len() == 1 && !pack.materializes;
    let current = |planned: &FileGroup| {
        let found = live.with_file(&planned.anchor.name);
        let is_intact = |now: &&FileGroup| {
            let names: HashSet<_> = now.files().map(|file| &file.name).collect();
            has_same_levels
                && (now.row_range(), now.anchor.level)
                    == (planned.row_range(), planned.anchor.level)
                && planned.files().all(|file| names.contains(&file.name))
                && (keeps_bounds || now.overlays.len() == planned.overlays.len())
                && (!pack.materializes || now.has_deletions_of(planned))
        };
        match found.filter(is_intact) {
            Some(now) => Ok(now),
            None => Err(Conflict::Layout {
                file: Some(planned.anchor.name.clone()),
                partition: partitioning.path(&message.partition)?,
                bucket: message.bucket,
                planned: planned.row_range(),
                current: found.and_then(FileGroup::row_range),
            }
            .into()),
        }
    };
    let mut current = known.map(current).collect::<Result<Vec<_>>>()?;
    current.truncate(pack.groups.len());
    Ok(current)
}
