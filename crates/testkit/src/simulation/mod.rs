//! Races writers, deleters and a compactor over storage that fails, delays, loses replies and
//! crashes its caller. One seed decides everything, so a failure can be replayed.

mod operations;
mod world;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Waker};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rowsmith::adapters::NativeExecutor;
use rowsmith::{ErrorKind, Result, Rowsmith, SnapshotId, Table, TableDefinition};

use self::operations::{COLUMNS, Deed, Rows, User, first_rows, to_batch};
use self::world::{Process, World};
use crate::{columns, to_json};

const TABLE: &str = "sim://warehouse/db.db/t";
const USERS: i64 = 4;
const DEEDS_EACH: i64 = 3;

/// Which conflict checks a run's commits get.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Checks {
    /// All of them.
    All,
    /// Staged messages claim the latest snapshot as their baseline, which turns the check of the
    /// history off. The audit must notice.
    WithoutHistory,
}

/// What happened in a run that passed its audit.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Run {
    /// Equal for two runs only if they made the same calls in the same order.
    pub digest: u64,
    /// How many operations ended in each way.
    pub endings: BTreeMap<&'static str, u64>,
}

struct Record {
    deed: Option<Deed>,
    /// None after a crash.
    answer: Option<Result<Option<SnapshotId>>>,
}

/// Runs the scenario of `seed`, and says what the audit found wrong.
pub fn simulate(seed: u64, checks: Checks) -> Result<Run, String> {
    let world = &World::new(seed);
    let (can_delete, calls_per_fault) =
        (world.below(4) > 0, [None, Some(400), Some(80)][world.below(3)]);
    let mut model = Rows::new();
    let table = alone(world, async {
        let definition = TableDefinition::new(columns(COLUMNS))
            .partition_by(["p"])
            .option("deletion-vectors.enabled", can_delete.to_string())
            .option("compaction.min.file-num", "2")
            .option("manifest.merge-min-count", "6");
        let table = session(world, &Process::new(world, None))
            .create(TABLE, definition.with_row_changes())
            .await?;
        for rows in first_rows() {
            table.append(to_batch(&rows)).await?;
            model.extend(rows);
        }
        Ok(table)
    })?;

    let records = RefCell::new(BTreeMap::new());
    let user = async |user: i64| {
        for number in (1..=DEEDS_EACH).map(|deed| user * DEEDS_EACH + deed) {
            let (process, mut deed) = (Process::new(world, calls_per_fault), None);
            let session =
                session(world, &process).with_option("commit.user-prefix", number.to_string());
            let work = async {
                let table = session.open(TABLE).await?;
                User { world, table, number, checks, can_delete, deed: &mut deed }
                    .act(user == 0)
                    .boxed_local()
                    .await
            };
            let answer = process.run(work).await;
            records.borrow_mut().insert(number, Record { deed, answer });
        }
    };
    take_turns(world, (0..USERS).map(|number| user(number).boxed_local()).collect());
    world.settle();
    let records = records.into_inner();
    alone(world, audit(&table, model, &records))??;
    let mut run = Run { digest: world.digest(), ..Run::default() };
    records.values().for_each(|record| *run.endings.entry(record.ending()).or_default() += 1);
    Ok(run)
}

fn session(world: &World, process: &Process) -> Rowsmith {
    Rowsmith::new()
        .with_storage(Arc::new(process.clone()))
        .with_clock(Arc::new(world.clone()))
        .with_ids(Arc::new(world.clone()))
        .with_native_executor(Arc::new(NativeExecutor::in_calling_task()))
        .with_option("rowsmith.executor", ["native", "fallback"][world.below(2)])
}

fn take_turns(world: &World, mut tasks: Vec<LocalBoxFuture<'_, ()>>) {
    while !tasks.is_empty() {
        let turn = world.below(tasks.len());
        if tasks[turn].poll_unpin(&mut Context::from_waker(Waker::noop())).is_ready() {
            drop(tasks.remove(turn));
        }
    }
}

fn alone<T>(world: &World, work: impl Future<Output = Result<T>>) -> Result<T, String> {
    let mut result = None;
    take_turns(world, vec![work.map(|done| result = Some(done)).boxed_local()]);
    result.unwrap().map_err(|error| error.to_string())
}

impl Record {
    fn ending(&self) -> &'static str {
        match self.answer.as_ref().map(|answer| answer.as_ref().map_err(|error| error.kind())) {
            None => "crashed",
            Some(Ok(Some(_))) => "committed",
            Some(Ok(None)) => "changed nothing",
            Some(Err(ErrorKind::Conflict)) => "conflict",
            Some(Err(ErrorKind::Transport)) => "storage failed",
            Some(Err(ErrorKind::OutcomeUnknown)) => "outcome unknown",
            Some(Err(_)) => "unexpected error",
        }
    }
}

/// Replays the history on `model`, and compares it with what each user was told and with the table.
async fn audit(
    table: &Table,
    mut model: Rows,
    records: &BTreeMap<i64, Record>,
) -> Result<Result<(), String>> {
    let mut snapshots = BTreeMap::<i64, Vec<SnapshotId>>::new();
    for snapshot in table.history(None).await?.iter().rev() {
        let Some((number, _)) = snapshot.commit_user.split_once('_') else { continue };
        let number = number.parse().unwrap();
        snapshots.entry(number).or_default().push(snapshot.id);
        records[&number].deed.as_ref().unwrap().apply(&mut model);
    }
    for (number, record @ Record { deed, answer }) in records {
        let found = snapshots.remove(number).unwrap_or_default();
        let is_right = match (record.ending(), answer) {
            ("unexpected error", _) => false,
            // A compaction commits the packs that nobody touched, and then tries the others again.
            _ if matches!(deed, Some(Deed::Compact)) => true,
            (_, Some(Ok(told))) => found == told.as_slice(),
            ("conflict" | "storage failed", _) => found.is_empty(),
            _ => found.len() <= 1,
        };
        if !is_right {
            return Ok(Err(format!(
                "operation {number}, {deed:?}, got {answer:?} and is in snapshots {found:?}"
            )));
        }
    }
    let mut rows: Vec<[i64; 5]> =
        serde_json::from_value(to_json(&table.scan().await?.into_batches().await?)).unwrap();
    rows.sort_unstable();
    let expected =
        Vec::from_iter(model.iter().map(|(uid, [key, a, b, p])| [*uid, *key, *a, *b, *p]));
    if rows != expected {
        return Ok(Err(format!("the rows are {rows:?}, but should be {expected:?}")));
    }
    Ok(table.verify().await?.findings.first().map_or(Ok(()), |finding| Err(format!("{finding:?}"))))
}
