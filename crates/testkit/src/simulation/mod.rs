//! Races writers, deleters, a compactor and maintenance over storage that fails, delays, loses replies and
//! crashes its caller. One seed decides everything, the kind of table too, so a failure can be replayed.

mod audit;
mod changelog;
mod deeds;
mod design;
mod operations;
mod replay;
mod world;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Waker};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use rowsmith::adapters::NativeExecutor;
use rowsmith::ports::Clock;
use rowsmith::{Result, Rowsmith};

use self::audit::{Fault, Record, all_readable, audit, check_answers};
use self::deeds::{Rows, to_batch};
use self::design::Design;
pub use self::design::Kind;
use self::operations::User;
use self::world::{Process, World};

const TABLE: &str = "sim://warehouse/db.db/t";
const USERS: i64 = 4;
const MAINTAINERS: i64 = 2;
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

/// Runs the scenario of `seed`, and says what the audit found wrong.
pub fn simulate(seed: u64, checks: Checks) -> Result<Run, String> {
    let world = &World::new(seed);
    let design = &Design::of(seed, world);
    run(world, design, checks).map_err(|fault| format!("{fault}, in {design:?}"))
}

fn run(world: &World, design: &Design, checks: Checks) -> Result<Run, String> {
    let calls_per_fault = [None, Some(400), Some(80)][world.below(3)];
    let mut first_rows = Rows::new();
    let table = alone(world, async {
        let session = session(world, &Process::new(world, None));
        let table = session.create(TABLE, design.definition()).await?;
        for rows in design.first_commits() {
            table.append(to_batch(&rows)).await?;
            first_rows.extend(rows);
        }
        Ok(table)
    })?;
    let filled = world.latest();

    let (records, starts, losses) =
        (RefCell::new(BTreeMap::new()), RefCell::new(BTreeMap::new()), RefCell::new(Vec::new()));
    let is_maintained = checks == Checks::All && (world.below(2) == 0 || design.merges_versions);
    let maintainers = if is_maintained { MAINTAINERS } else { 0 };
    let user = async |user: i64| {
        for number in (1..=DEEDS_EACH).map(|deed| user * DEEDS_EACH + deed) {
            let (process, mut deed) = (Process::new(world, calls_per_fault), None);
            let session =
                session(world, &process).with_option("commit.user-prefix", number.to_string());
            starts.borrow_mut().insert(user, world.now_millis());
            // Cleaning is safe with a cutoff before every running write, and every request on its way.
            let horizon = starts.borrow().values().min().map_or(0, |start| start - 1);
            let session = if user < USERS {
                session
            } else {
                world.settle();
                session.with_clock(Arc::new(world.stopped_at(horizon)))
            };
            let started_at = world.latest();
            let work = async {
                let actor = User {
                    world,
                    table: session.open(TABLE).await?,
                    number,
                    checks,
                    design,
                    deed: &mut deed,
                };
                if user < USERS {
                    actor.act(user == 0).boxed_local().await
                } else {
                    actor.maintain(filled).boxed_local().await
                }
            };
            let answer = process.run(work).await;
            starts.borrow_mut().remove(&user);
            if user >= USERS {
                let copy = &world.copy();
                let look = async {
                    all_readable(
                        copy,
                        &self::session(copy, &Process::new(copy, None)).open(TABLE).await?,
                    )
                    .await
                };
                losses.borrow_mut().extend(alone(copy, look).err());
            }
            records.borrow_mut().insert(
                number,
                Record { deed, started_at, answer, meets_expiry: world.has_expired() },
            );
        }
    };
    take_turns(world, (0..USERS + maintainers).map(|number| user(number).boxed_local()).collect());
    world.settle();
    let records = records.into_inner();
    check_answers(&world.history(), &records).map_err(|Fault(fault)| fault)?;
    let mut run = Run::default();
    if records.values().any(|record| record.may_have_used_stray(world)) {
        run.endings.insert("rows not audited, since a stray snapshot was named", 1);
    } else {
        losses.into_inner().pop().map_or(Ok(()), Err)?;
        let audited = audit(world, design, &table, first_rows, &records).boxed_local();
        alone(world, audited.map(Ok))?.map_err(|Fault(fault)| fault)?;
    }
    run.digest = world.digest();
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
