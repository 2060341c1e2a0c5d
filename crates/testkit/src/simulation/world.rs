//! Storage, time and names that all follow from one seed.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use fastrand::Rng;
use rowsmith::ports::{Bytes, Clock, Ids, Location, Storage, StoredFile, Upload, Uuid, Zone};
use rowsmith::{Error, ErrorKind, Result, Snapshot, SnapshotId};

/// What all simulated processes share.
#[derive(Clone)]
pub(super) struct World(Arc<Mutex<State>>, Option<i64>);

#[derive(Clone)]
struct State {
    /// Each with the time when it was written.
    files: BTreeMap<String, (Bytes, i64)>,
    /// Every file that was ever written, as it first was.
    archive: BTreeMap<String, Bytes>,
    /// The first snapshot that had each id, with its file.
    published: BTreeMap<SnapshotId, (String, Bytes)>,
    /// The ids that a late request has taken again, after their snapshots had expired.
    strays: BTreeSet<SnapshotId>,
    /// Requests to create a file that timed out, and may still arrive.
    in_flight: Vec<(String, Bytes)>,
    rng: Rng,
    now_millis: i64,
    trace: DefaultHasher,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let (files, archive, published, in_flight, trace) = Default::default();
        Self(
            Arc::new(Mutex::new(State {
                files,
                archive,
                published,
                strays: BTreeSet::new(),
                in_flight,
                rng: Rng::with_seed(seed),
                now_millis: 0,
                trace,
            })),
            None,
        )
    }

    /// Another world that starts as this one is now.
    pub(super) fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(State { in_flight: Vec::new(), ..self.state().clone() })), None)
    }

    /// Another world, in which no file was ever removed.
    pub(super) fn unexpired(&self) -> Self {
        let copy = self.copy();
        let archive = std::mem::take(&mut copy.state().archive);
        copy.state().files = archive.into_iter().map(|(path, bytes)| (path, (bytes, 0))).collect();
        copy
    }

    /// The content of the file with this `name`, in whichever folder it is.
    pub(super) fn file_named(&self, name: &str) -> Option<Bytes> {
        let state = self.state();
        let found = state.files.iter().find(|(path, _)| path.ends_with(name));
        found.map(|(_, (content, _))| content.clone())
    }

    /// The id of the last snapshot that was published.
    pub(super) fn latest(&self) -> SnapshotId {
        *self.state().published.last_key_value().unwrap().0
    }

    /// The same world, to one whose clock stays at `millis`.
    pub(super) fn stopped_at(&self, millis: i64) -> Self {
        Self(Arc::clone(&self.0), Some(millis))
    }

    /// All snapshots that were ever published, expired or not.
    pub(super) fn history(&self) -> Vec<Snapshot> {
        self.state()
            .published
            .values()
            .map(|(_, json)| serde_json::from_slice(json).unwrap())
            .collect()
    }

    /// Those that have not expired.
    pub(super) fn retained(&self) -> Vec<SnapshotId> {
        let state = self.state();
        state
            .published
            .iter()
            .filter(|(id, (path, _))| state.files.contains_key(path) && !state.strays.contains(id))
            .map(|(id, _)| *id)
            .collect()
    }

    /// Whether a late request has taken `id` again, after its snapshot had expired.
    pub(super) fn had_stray(&self, id: SnapshotId) -> bool {
        self.state().strays.contains(&id)
    }

    pub(super) fn has_expired(&self) -> bool {
        self.retained().first() != Some(&SnapshotId::FIRST)
    }

    /// A number below `bound`.
    pub(super) fn below(&self, bound: usize) -> usize {
        self.state().rng.usize(..bound)
    }

    /// Lets every request that is still on its way arrive.
    pub(super) fn settle(&self) {
        let mut state = self.state();
        while let Some((path, content)) = state.in_flight.pop() {
            state.create(path, content).ok();
        }
    }

    /// A digest of every call so far, and of the files.
    pub(super) fn digest(&self) -> u64 {
        let mut state = self.state();
        let State { files, trace, .. } = &mut *state;
        files.iter().for_each(|(path, (content, _))| (path, content.len()).hash(trace));
        trace.finish()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl State {
    fn create(&mut self, path: String, content: Bytes) -> Result<()> {
        if self.files.contains_key(&path) {
            return Err(Error::new(ErrorKind::AlreadyExists, path));
        }
        if let Some((_, id)) = path.rsplit_once("/snapshot-")
            && !path.contains("/branch/")
        {
            let id = SnapshotId(id.parse().unwrap());
            if self.published.contains_key(&id) {
                self.strays.insert(id);
            }
            self.published.entry(id).or_insert((path.clone(), content.clone()));
        }
        self.write(path, content);
        Ok(())
    }

    fn write(&mut self, path: String, content: Bytes) {
        self.archive.entry(path.clone()).or_insert(content.clone());
        self.files.insert(path, (content, self.now_millis));
    }
}

/// Lets the others take `turns` turns.
pub(super) async fn pause(mut turns: usize) {
    std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        turns.checked_sub(1).map_or(Poll::Ready(()), |left| {
            turns = left;
            Poll::Pending
        })
    })
    .await;
}

#[async_trait]
impl Clock for World {
    fn now_millis(&self) -> i64 {
        self.1.unwrap_or(self.state().now_millis)
    }

    fn zone(&self) -> Zone {
        Zone::named("UTC")
    }

    async fn sleep(&self, duration: Duration) {
        let millis = u16::try_from(duration.as_millis()).unwrap();
        self.state().now_millis += i64::from(millis);
        pause(millis.into()).await;
    }
}

impl Ids for World {
    fn next(&self) -> Uuid {
        Uuid::from_u128(self.state().rng.u128(..))
    }
}

/// The storage as one process sees it.
#[derive(Clone)]
pub(super) struct Process {
    world: World,
    /// One call in this many goes wrong, if any does.
    calls_per_fault: Option<usize>,
    has_crashed: Arc<AtomicBool>,
}

impl Process {
    pub(super) fn new(world: &World, calls_per_fault: Option<usize>) -> Self {
        Self { world: world.clone(), calls_per_fault, has_crashed: Arc::default() }
    }

    /// Runs `work` until it ends, or until the process crashes in one of its calls.
    pub(super) async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = Box::pin(work);
        std::future::poll_fn(|context| match self.has_crashed.load(Ordering::Relaxed) {
            true => Poll::Ready(None),
            false => work.as_mut().poll(context).map(Some),
        })
        .await
    }

    async fn call<T>(
        &self,
        method: &str,
        at: &Location,
        effect: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let world = &self.world;
        pause(if world.below(40) == 0 { world.below(400) } else { world.below(3) }).await;
        if world.below(50) == 0 {
            world.settle();
        }
        // The one call that decides a commit deserves more than its share of trouble.
        let odds = self.calls_per_fault.map(|calls| if method == "create" { 6 } else { calls });
        let is_faulty = odds.is_some_and(|odds| world.below(odds) == 0);
        let (takes_effect, crashes) =
            (!is_faulty || world.below(2) == 0, is_faulty && world.below(4) == 0);
        let is_alive = !self.has_crashed.fetch_or(crashes, Ordering::Relaxed);
        let result = {
            let mut state = world.state();
            (method, at, takes_effect, crashes).hash(&mut state.trace);
            state.now_millis += 1;
            (takes_effect && is_alive).then(|| effect(&mut state))
        };
        if crashes || !is_alive {
            std::future::pending::<()>().await;
        }
        let timed_out = || Err(Error::new(ErrorKind::Transport, format!("{at}: timed out")));
        result.filter(|_| !is_faulty).unwrap_or_else(timed_out)
    }
}

fn content(state: &State, file: &Location) -> Result<Bytes> {
    state
        .files
        .get(file.as_str())
        .map(|(content, _)| content.clone())
        .ok_or_else(|| Error::not_found(file))
}

#[async_trait]
impl Storage for Process {
    async fn read(&self, file: &Location) -> Result<Bytes> {
        self.call("read", file, |state| content(state, file)).await
    }

    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let (whole, index) = (self.read(file).await?, |at: u64| usize::try_from(at).unwrap());
        Ok(ranges.iter().map(|range| whole.slice(index(range.start)..index(range.end))).collect())
    }

    async fn size(&self, file: &Location) -> Result<u64> {
        Ok(self.read(file).await?.len() as u64)
    }

    async fn list(&self, directory: &Location) -> Result<Vec<String>> {
        let prefix = format!("{directory}/");
        self.call("list", directory, |state| {
            let below =
                state.files.keys().filter_map(|path| path.strip_prefix(&prefix)?.split('/').next());
            Ok(Vec::from_iter(below.map(str::to_owned).collect::<BTreeSet<_>>()))
        })
        .await
    }

    async fn list_below(&self, directory: &Location) -> Result<Vec<StoredFile>> {
        let file = |(path, (content, millis)): (&String, &(Bytes, i64))| {
            StoredFile::new(Location::new(path), content.len() as u64, *millis)
        };
        self.call("list", directory, |state| {
            Ok(state
                .files
                .iter()
                .map(file)
                .filter(|file| directory.holds(&file.location))
                .collect())
        })
        .await
    }

    async fn write(&self, file: &Location, content: Bytes) -> Result<()> {
        self.call("write", file, |state| {
            state.write(file.to_string(), content);
            Ok(())
        })
        .await
    }

    async fn create(&self, file: &Location, content: Bytes) -> Result<()> {
        let is_late = self.calls_per_fault.is_some() && self.world.below(12) == 0;
        self.call("create", file, |state| {
            if is_late {
                state.in_flight.push((file.to_string(), content));
                return Err(Error::new(ErrorKind::Transport, format!("{file}: still on its way")));
            }
            state.create(file.to_string(), content)
        })
        .await
    }

    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>> {
        Ok(Box::new(Pieces(self.clone(), file.clone(), Vec::new())))
    }

    async fn delete(&self, file: &Location) -> Result<()> {
        self.call("delete", file, |state| Ok(state.files.remove(file.as_str()))).await.map(drop)
    }
}

struct Pieces(Process, Location, Vec<Bytes>);

#[async_trait]
impl Upload for Pieces {
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        self.2.extend(pieces);
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        self.0.write(&self.1, self.2.concat().into()).await
    }
}
