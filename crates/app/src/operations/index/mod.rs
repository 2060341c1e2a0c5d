//! Building and dropping global indexes. A build is a plan of shards, each staged on its own.

mod search;

use futures::{StreamExt, stream};
use rowsmith_domain::commit::CommitMessage;
use rowsmith_domain::expr::Expr;
use rowsmith_domain::file::DataFile;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::index::{IndexKind, IndexShard, default_type, library_options, shards};
use rowsmith_domain::options::Options;
use rowsmith_domain::plan::Plan;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Work;
use serde::Serialize;

pub use self::search::{SCORE, Search, search};
use crate::changing::{Basis, ByBucket, Outcome, Staged, messages_for};
use crate::commit::Replanning;
use crate::operations::conclude::conclude;
use crate::reading::{Chooser, Extent, View, in_partitions, select};
use crate::table::{Handle, Opened};

/// The library trains on so many vectors of a shard, unless it has over a thousand lists.
const TRAINING_ROWS: u64 = 65_536;
/// It holds them as its sample, normalised, and once more for k-means.
const TRAINING_COPIES: u64 = 3;
/// Afterwards it holds all vectors, in lists that grow by doubling.
const INDEX_COPIES: u64 = 2;
/// What a sorter, a text indexer or a shard of arrays is taken to hold.
const SHARD_BYTES: u64 = 100 << 20;

/// Which index to build or drop.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Index {
    column: String,
    index_type: Option<String>,
    options: Options,
    partitions: Option<Expr>,
}

impl Index {
    /// The index that `column` has or had, or else `ivf-flat` for vectors and `btree` for the rest.
    pub fn on(column: impl Into<String>) -> Self {
        Self { column: column.into(), index_type: None, options: Options::new(), partitions: None }
    }

    /// `btree`, `full-text`, `ivf-flat`, `ivf-pq`, `ivf-sq`, `ivf-rq` or `diskann`.
    pub fn of_type(self, index_type: impl Into<String>) -> Self {
        Self { index_type: Some(index_type.into().trim().to_lowercase()), ..self }
    }

    /// Sets an option of its type, such as `metric`.
    pub fn option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.insert(key.into(), value.into());
        self
    }

    /// Only in the partitions that match a condition on the partition columns.
    pub fn partitions(self, condition: Expr) -> Self {
        Self { partitions: Some(condition), ..self }
    }

    /// Its column, and the groups and index files of its partitions.
    async fn find(&self, basis: &Basis) -> Result<(Field, Plan)> {
        let table = &basis.table;
        basis.require_whole("indexing")?;
        require_row_ids(table)?;
        let column = table.schema.column(&self.column)?.clone();
        let filter = table.partition_condition(self.partitions.as_ref())?;
        let plan = basis.plan(Extent::Matching(&filter)).await?;
        let mut plan = plan.of_groups(in_partitions(table, plan.groups.clone(), &filter)?);
        plan.indexes.retain(|index| index.column == column.id);
        Ok((column, plan))
    }

    async fn shards(&self, basis: &Basis) -> Result<(Plan, Vec<IndexShard>)> {
        let (column, plan) = self.find(basis).await?;
        let table = &basis.table;
        let existing = plan.indexes.first();
        let usual = default_type(&table.schema.options, &column);
        let index_type = self
            .index_type
            .as_deref()
            .or(existing.map(|index| index.index_type.as_str()))
            .unwrap_or(usual);
        let kind = IndexKind::of(index_type)?;
        let limits = &table.settings.indexes;
        kind.check(&column)?;
        if let Some(other) = plan.indexes.iter().find(|index| index.index_type != index_type) {
            return Err(Error::invalid(format!(
                "column `{}` has an index of the type {}; drop that first",
                column.name, other.index_type
            )));
        }
        let mut options =
            library_options(index_type, &column, &table.schema.options, &self.options)?;
        if let Some(existing) = existing {
            search::agree_with(table, existing, &mut options, &self.options).await?;
        }
        let size = match kind {
            IndexKind::Btree => limits.sorted_rows,
            _ => {
                let row_bytes = vector_bytes(&plan, &column).unwrap_or(1) * TRAINING_COPIES;
                limits.shard_rows.min(table.settings.memory_limit / row_bytes)
            }
        };
        let shards =
            shards(&plan, &column, (index_type, &options), size.clamp(1, u32::MAX.into()))?;
        Ok((plan, shards))
    }
}

/// What a build or a drop did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Indexed {
    /// The rows that the files were given, and the snapshot.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// How many index files it built or dropped.
    pub files: u64,
}

/// The size of a value of `column`, if that holds vectors.
fn vector_bytes(plan: &Plan, column: &Field) -> Option<u64> {
    let holds_column = |file: &&DataFile| {
        let columns = plan.file_schemas.columns_of(file);
        columns.is_ok_and(|columns| columns.iter().any(|held| held.id == column.id))
    };
    let bytes = match column.kind() {
        TypeKind::Vector { length, .. } => u64::from(*length) * 4,
        // An array has no declared length. Floats hardly compress, so their files give a bound.
        TypeKind::Array(_) => {
            let files = plan.groups.iter().flat_map(FileGroup::files).filter(holds_column);
            files.map(|file| file.size.div_ceil(file.rows.max(1))).max()?
        }
        _ => return None,
    };
    Some(bytes.max(1))
}

fn require_row_ids(table: &Opened) -> Result<()> {
    if !table.schema.primary_keys.is_empty() {
        return Err(Error::unsupported(
            "indexes and searches are not supported on a table with a primary key",
        ));
    }
    table.settings.require_data_evolution("an index or a search")
}

/// The tasks for the rows that `index` lacks, or has old values of.
pub async fn plan_index(handle: &Handle, index: &Index) -> Result<Vec<IndexShard>> {
    let basis = Basis::open(handle).await?;
    let stored = basis.stored_schema().await?;
    let mut shards = index.shards(&basis).await?.1;
    shards.iter_mut().for_each(|shard| shard.plan.schema = stored.clone());
    Ok(shards)
}

/// Stages the file of `shard`, and reads no snapshot or manifest.
pub async fn build_shard(handle: &Handle, shard: &IndexShard) -> Result<Staged> {
    let basis = Basis::open(&handle.with_plan(shard.plan.clone())?).await?;
    let view = select(&basis.table, Work::Index, basis.plan(Extent::Everything).await?).await?;
    view.staging.settle(stage(&basis.table, &view, std::slice::from_ref(shard)).await).await
}

/// Builds what `index` lacks, and commits. After an update of its column, it starts over.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn build_index(handle: &Handle, index: &Index) -> Result<Indexed> {
    let mut chooser = Chooser::default();
    let mut replanning = Replanning::new(handle);
    loop {
        let basis = Basis::open(handle).await?;
        match Box::pin(build_once(&basis, &mut chooser, index)).await {
            Err(error) => replanning.after(error, &basis.table).await?,
            indexed => return indexed,
        }
    }
}

async fn build_once(basis: &Basis, chooser: &mut Chooser, index: &Index) -> Result<Indexed> {
    let (plan, shards) = index.shards(basis).await?;
    let view = chooser.choose(&basis.table, Work::Index, plan).await?;
    let staged = chooser.settle(stage(&basis.table, &view, &shards).await).await?;
    let files = staged.messages.iter().filter(|message| message.index.is_some()).count() as u64;
    Ok(Indexed { outcome: conclude(basis, staged).await?, files })
}

async fn stage(table: &Opened, view: &View, shards: &[IndexShard]) -> Result<Staged> {
    let bytes = |shard: &IndexShard| {
        let rows = shard.range.count;
        let held = (rows.min(TRAINING_ROWS) * TRAINING_COPIES).max(rows * INDEX_COPIES);
        vector_bytes(&shard.plan, &shard.column)
            .map_or(SHARD_BYTES, |each| each * held)
            .max(1 << 20)
    };
    let at_once =
        usize::try_from(table.settings.memory_limit / shards.iter().map(bytes).max().unwrap_or(1))
            .unwrap_or(usize::MAX);
    let builds = Vec::from_iter(shards.iter().map(|shard| stage_one(table, view, shard)));
    let mut staged = messages_for(view, Vec::new())?;
    let mut built = stream::iter(builds).buffered(at_once.clamp(1, 8));
    while let Some(message) = built.next().await {
        let message = message?;
        staged.rows += message.index.as_ref().map_or(0, |(_, file)| file.rows);
        staged.bytes_written += message.bytes();
        if message.index.is_some() || !message.dropped_indexes.is_empty() {
            staged.messages.push(message);
        }
    }
    Ok(staged)
}

async fn stage_one(table: &Opened, view: &View, shard: &IndexShard) -> Result<CommitMessage> {
    let first =
        shard.plan.groups.first().ok_or_else(|| Error::invalid("an index shard has no rows"))?;
    let mut message = view.message(first.place());
    message.index =
        view.executor.build_index(&view.job, shard).await?.map(|file| (shard.column.clone(), file));
    message.dropped_indexes.clone_from(&shard.replaces);
    message.premises.read(std::slice::from_ref(&shard.column), &RowIds::from_iter([shard.range]));
    table.advance(usize::try_from(shard.range.count).unwrap_or(usize::MAX)).map(|()| message)
}

/// Drops the files of `index`, and commits.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn drop_index(handle: &Handle, index: &Index) -> Result<Indexed> {
    let basis = Basis::open(handle).await?;
    let view = select(&basis.table, Work::Delete, index.find(&basis).await?.1).await?;
    let plan = &view.job.plan;
    let mut staged = messages_for(&view, Vec::new())?;
    let mut messages = ByBucket::of(&view, &mut staged.messages);
    for file in plan
        .indexes
        .iter()
        .filter(|file| index.index_type.as_ref().is_none_or(|wanted| *wanted == file.index_type))
    {
        staged.rows += file.rows;
        messages
            .message_for(plan.groups[0].place())
            .dropped_indexes
            .push(file.file.name().to_owned());
    }
    let files = staged.messages.iter().map(|message| message.dropped_indexes.len() as u64).sum();
    Ok(Indexed { outcome: Box::pin(conclude(&basis, staged)).await?, files })
}
