//! Reads file groups: each column from its newest file, zipped by position.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use futures::future::ready;
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;
use rowsmith_compute::positions::Positions;
use rowsmith_compute::{batch_of, datums, filter, rows_where, sizing};
use rowsmith_domain::datum::Datum;
use rowsmith_domain::expr::{Predicate, distinct_columns};
use rowsmith_domain::group::{ColumnSource, FileGroup};
use rowsmith_domain::ids::FieldId;
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::data::{OpenFile, Reading};
use rowsmith_format::deletion::deleted_rows;
use rowsmith_format::metadata::CONCURRENT_FILES;
use rowsmith_ports::arrow_types::{self, Nanos};
use rowsmith_ports::{Batches, Claim, Job, Memory, ReadRequest};

use crate::candidates::candidates;
use crate::columns::read_at_pace;
use crate::dedicated::{Pieces, with_payloads};
use crate::file_index::indexed_rows;
use crate::pace::{Demand, STEP_BYTES, paces};
use crate::probe::matching_positions;
use crate::zip::zip;
use crate::{Workers, holding};

/// Groups up to this size are decoded ahead, beside the one being consumed.
pub(crate) const SMALL_GROUP_BYTES: u64 = 2 << 20;
/// So are up to this many chosen rows of a larger group.
const FEW_ROWS: u64 = 64;

/// Streams the live rows that `request` asks for.
pub fn read(job: &Job, request: ReadRequest, workers: Workers) -> Result<Batches> {
    Ok(match Keyed::of(&job.plan.schema)?.filter(|_| !request.unmerged) {
        Some(keyed) => {
            keyed.engine.check_merges(&request.columns)?;
            if let Some(filter) = &request.filter {
                keyed.engine.check_merges(&filter.columns())?;
            }
            crate::keyed::read(job, keyed, request, workers)?
        }
        None => read_files(job, request, workers),
    })
}

/// The same as their files hold them, group by group.
pub(crate) fn read_files(job: &Job, mut request: ReadRequest, workers: Workers) -> Batches {
    let groups: Vec<(usize, Option<RoaringBitmap>)> = match request.rows.take() {
        Some(routed) => routed.into_iter().map(|rows| (rows.group, Some(rows.positions))).collect(),
        None => (0..job.plan.groups.len()).map(|group| (group, None)).collect(),
    };
    // A group that is opened ahead has its footers in memory, and perhaps its first step.
    let ahead = job.memory.step(Claim::Streaming).free();
    let ahead = workers.depth_within(ahead as u64, 2 * STEP_BYTES as u64);
    let (job, request) = (job.clone(), Arc::new(request));
    let open = move |(group, positions)| {
        read_group(job.clone(), group, positions, Arc::clone(&request), workers)
    };
    stream::iter(groups).map(open).buffered(ahead).try_flatten().boxed()
}

async fn read_group(
    job: Job,
    group: usize,
    positions: Option<RoaringBitmap>,
    request: Arc<ReadRequest>,
    workers: Workers,
) -> Result<Batches> {
    let group = &job.plan.groups[group];
    let are_few = positions.as_ref().is_some_and(|positions| positions.len() <= FEW_ROWS);
    let batches = open_group(&job, group, positions, request, None, workers).await?;
    Ok(if are_few { with_first_decoded(batches).await } else { started(batches, group).await })
}

/// Opens `group` to read `request` at `positions`, or everywhere. With a `probe`, it first finds the
/// rows that meet that condition, and reads no others.
pub(crate) async fn open_group(
    job: &Job,
    group: &FileGroup,
    positions: Option<RoaringBitmap>,
    request: Arc<ReadRequest>,
    probe: Option<&Predicate>,
    workers: Workers,
) -> Result<Batches> {
    let filters = Vec::from_iter(request.filter.iter().chain(&request.hint).chain(probe));
    let indexed = indexed_rows(job, group, &filters).await?;
    if indexed.as_ref().is_some_and(RoaringBitmap::is_empty) {
        return Ok(stream::empty().boxed());
    }
    let filtered = request.filter.iter().flat_map(|filter| filter.columns());
    let extra = filtered.filter(|column| !request.columns.contains(column));
    let columns: Vec<Field> = request.columns.iter().cloned().chain(extra).collect();
    let probed = probe.map(Predicate::columns).unwrap_or_default();
    let opened = distinct_columns([columns.clone(), probed].concat());
    let (reader, deleted) = futures::try_join!(
        GroupReader::open(job, group, &opened, workers),
        deleted_rows(job.storage.as_ref(), group)
    )?;
    let mut rows = positions.unwrap_or_else(|| reader.all_rows()) - deleted;
    if let Some(indexed) = indexed {
        rows &= indexed;
    }
    for filter in filters {
        rows &= candidates(&reader, filter);
    }
    let nanos = Nanos::wide_if(request.wide_timestamps);
    if let Some(probe) = probe {
        rows = matching_positions(&reader, probe, rows, nanos).await?;
    }
    let batches = reader.read(&columns, rows, nanos)?;
    let asked = Arc::clone(&request);
    let matching = batches.and_then(move |batch| ready(select(&batch, &asked)));
    let matching = matching.try_filter(|batch| ready(batch.num_rows() > 0)).boxed();
    Ok(if request.descriptors { matching } else { with_payloads(job, &request.columns, matching) })
}

/// `batches`, with the first one decoded if their `group` is small.
pub(crate) async fn started(batches: Batches, group: &FileGroup) -> Batches {
    if group.bytes() <= SMALL_GROUP_BYTES { with_first_decoded(batches).await } else { batches }
}

async fn with_first_decoded(batches: Batches) -> Batches {
    let mut batches = Box::pin(batches.peekable());
    batches.as_mut().peek().await;
    batches
}

/// The matching rows of `batch`, without the columns that only the filter reads.
fn select(batch: &RecordBatch, request: &ReadRequest) -> Result<RecordBatch> {
    let wanted =
        batch.project(&Vec::from_iter(0..request.columns.len())).map_err(Error::internal_from)?;
    let Some(predicate) = &request.filter else { return Ok(wanted) };
    rows_where(&wanted, &filter::matches(predicate, batch)?)
}

/// Where an open group's column comes from.
#[derive(Clone)]
pub enum Origin {
    /// This file, under this name and type.
    File(OpenFile, Field),
    /// These blob or vector files. A blob is read as its descriptor.
    Pieces(Pieces),
    /// Every row has this value.
    Constant(Datum),
    /// It is the row id: this first one plus the position.
    Position(i64),
    /// This file, under this name and type. A null there stands for this number.
    FileOr(OpenFile, Field, i64),
}

/// A group whose files for some columns are open.
pub struct GroupReader {
    origins: HashMap<FieldId, Origin>,
    rows: u32,
    workers: Workers,
    pool: Memory,
}

impl GroupReader {
    /// Opens the files of `group` that hold `columns`, and no others.
    pub async fn open(
        job: &Job,
        group: &FileGroup,
        columns: &[Field],
        workers: Workers,
    ) -> Result<Self> {
        let rows = u32::try_from(group.rows()).map_err(|_| {
            Error::unsupported(format!("{} has more than 2^32 rows", group.anchor.name))
        })?;
        let sources = job.plan.sources(group, columns)?;
        let used = HashSet::<_>::from_iter(sources.iter().filter_map(|source| match source {
            ColumnSource::File(file, _) | ColumnSource::FileOr(file, ..) => Some(&file.name),
            _ => None,
        }));
        let files = Vec::from_iter(group.files().filter(|file| used.contains(&file.name)));
        let reading = Reading::new(&job.settings, job.clock.zone());
        let opening = Vec::from_iter(
            files
                .iter()
                .map(|file| OpenFile::open(&job.storage, file, &group.directory, reading.clone())),
        );
        let opened: Vec<_> = stream::iter(opening).buffered(CONCURRENT_FILES).try_collect().await?;
        let opened = HashMap::<_, _>::from_iter(files.iter().map(|file| &file.name).zip(opened));
        let origin = |source: ColumnSource<'_>| match source {
            ColumnSource::File(file, stored) => {
                Some(Origin::File(opened.get(&file.name)?.clone(), stored))
            }
            ColumnSource::FileOr(file, stored, number) => {
                Some(Origin::FileOr(opened.get(&file.name)?.clone(), stored, number))
            }
            ColumnSource::CountedFrom(first) => Some(Origin::Position(first)),
            ColumnSource::Pieces(files) => Some(Origin::Pieces(Pieces::new(job, group, &files))),
            ColumnSource::Constant(value) => Some(Origin::Constant(value)),
            _ => group.anchor.first_row_id.map(Origin::Position),
        };
        let mut origins = HashMap::new();
        for (column, source) in columns.iter().zip(sources) {
            let origin = origin(source).ok_or_else(|| Error::internal("a column has no origin"))?;
            origins.entry(column.id).or_insert(origin);
        }
        Ok(Self { origins, rows, workers, pool: job.memory.clone() })
    }

    /// The pool of the operation that reads it.
    pub fn pool(&self) -> &Memory {
        &self.pool
    }

    /// Every position, deleted or not.
    pub fn all_rows(&self) -> RoaringBitmap {
        let mut all = RoaringBitmap::new();
        all.insert_range(0..self.rows);
        all
    }

    /// Where `column` comes from, if the group was opened for it.
    pub fn origin(&self, column: &Field) -> Option<&Origin> {
        self.origins.get(&column.id)
    }

    /// Streams `columns` at the positions `rows`.
    pub fn read(&self, columns: &[Field], rows: RoaringBitmap, nanos: Nanos) -> Result<Batches> {
        let mut files: Vec<FileColumns> = Vec::new();
        let mut numbers = HashMap::new();
        let (mut slots, mut dedicated) = (Vec::new(), Vec::new());
        for column in columns {
            slots.push(
                match self
                    .origin(column)
                    .ok_or_else(|| Error::internal("a column was not opened"))?
                {
                    Origin::File(file, stored) => {
                        let index = *numbers.entry(file.source().location()).or_insert_with(|| {
                            files.push((file.clone(), Vec::new()));
                            files.len() - 1
                        });
                        files[index].1.push((stored.clone(), column.clone()));
                        Slot::Read { file: index, column: files[index].1.len() - 1 }
                    }
                    Origin::Pieces(pieces) => {
                        dedicated.push(pieces.read(column, &rows, self.workers));
                        Slot::Dedicated(dedicated.len() - 1)
                    }
                    Origin::FileOr(file, stored, number) => {
                        files.push((file.clone(), vec![(stored.clone(), column.clone())]));
                        Slot::ReadOr { file: files.len() - 1, number: *number }
                    }
                    Origin::Constant(value) => Slot::Constant(value.clone()),
                    Origin::Position(first) => {
                        Slot::RowIds(*first, Box::new(Positions::new(rows.clone())))
                    }
                },
            );
        }
        let rows = Arc::new(rows);
        let ordinary = files.len();
        let schema = arrow_types::schema(columns, nanos);
        // A constant is not paced by a file, and a null vector is as large as any other.
        let most_rows = sizing::most_rows(&schema);
        let assemble = move |(count, parts): (usize, Vec<RecordBatch>)| {
            let arrays = slots.iter_mut().zip(schema.fields()).map(|(slot, field)| match slot {
                Slot::Read { file, column } => Ok(Arc::clone(parts[*file].column(*column))),
                Slot::ReadOr { file, number } => Ok(nulls_as(parts[*file].column(0), *number)),
                Slot::Dedicated(at) => Ok(Arc::clone(parts[ordinary + *at].column(0))),
                Slot::Constant(value) => datums::repeated(field.data_type(), value, count),
                Slot::RowIds(first, positions) => Ok(row_ids(*first, positions, count)),
            });
            ready(arrays.collect::<Result<_>>().and_then(|arrays| batch_of(&schema, arrays, count)))
        };
        let workers = self.workers;
        let memory = self.pool.step(Claim::Streaming);
        // A group may be opened long before it is read, and reserves only then.
        let start = async move {
            let demand = |(file, columns): &FileColumns| Demand::of(file, columns, &rows, workers);
            let demands = Vec::from_iter(files.iter().map(demand));
            let (paces, reserved) = paces(&demands, workers.depth(), &memory);
            let mut streams = Vec::new();
            for ((file, columns), pace) in files.into_iter().zip(paces) {
                streams.push(read_at_pace(&file, columns, &rows, nanos, (workers, pace)));
            }
            streams.extend(dedicated);
            holding(zip(streams, rows.len(), most_rows).and_then(assemble).boxed(), reserved)
        };
        Ok(stream::once(start).flatten().boxed())
    }
}

/// A file, with each column that is read of it as stored and as wanted.
type FileColumns = (OpenFile, Vec<(Field, Field)>);

/// How one column of a batch is filled.
enum Slot {
    Read { file: usize, column: usize },
    ReadOr { file: usize, number: i64 },
    Dedicated(usize),
    Constant(Datum),
    RowIds(i64, Box<Positions>),
}

fn nulls_as(numbers: &ArrayRef, number: i64) -> ArrayRef {
    let numbers = numbers.as_primitive::<Int64Type>().iter();
    Arc::new(Int64Array::from_iter_values(numbers.map(|stored| stored.unwrap_or(number))))
}

fn row_ids(first: i64, positions: &mut Positions, count: usize) -> ArrayRef {
    let mut ids = Vec::with_capacity(count);
    for run in positions.take(count, u64::MAX) {
        ids.extend(first + i64::from(run.start)..first + i64::from(run.end));
    }
    Arc::new(Int64Array::from(ids))
}
