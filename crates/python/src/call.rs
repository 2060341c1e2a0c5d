//! Runs Rust's work without the GIL, while Python can still interrupt and watch it.

use std::error::Error as _;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::exceptions::PySystemExit;
use pyo3::prelude::*;
use rowsmith::arrow::array::RecordBatch;
use rowsmith::ports::{Headway, Progress};
use rowsmith::{Compacted, Error, ErrorKind, Indexed, Outcome, Result, SnapshotId};
use tokio::runtime::Runtime;

use crate::json::Json;
use crate::notes::Notes;
use crate::preview::{Preview, Previewed};

/// How often the GIL is taken to look for Ctrl-C and to report progress.
const CHECK_EVERY: Duration = Duration::from_millis(40);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// This process's runtime. A forked child has none of its parent's threads, and builds its own.
///
/// It needs the GIL because `fork` holds that too, so the lock is never inherited in a held state.
pub(crate) fn runtime(_gil: Python<'_>) -> PyResult<&'static Runtime> {
    static RUNTIME: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let (mut slot, process) = (lock(&RUNTIME), std::process::id());
    if let Some((_, runtime)) = slot.filter(|(owner, _)| *owner == process) {
        return Ok(runtime);
    }
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    Ok(slot.insert((process, Box::leak(Box::new(runtime)))).1)
}

/// `error` as the Python exception for its kind. If Python code caused it, that is its `__cause__`.
pub(crate) fn raise(py: Python<'_>, error: &Error) -> PyErr {
    let made = py
        .import("rowsmith.errors")
        .and_then(|errors| errors.call_method1("_from_native", (error.to_string(), Json(error))));
    let exception = made.map_or_else(|failure| failure, PyErr::from_value);
    if let Some(cause) = error.source().and_then(|source| source.downcast_ref::<PyErr>()) {
        exception.set_cause(py, Some(cause.clone_ref(py)));
    }
    exception
}

/// Runs `work`, and makes an error of a panic. PyO3 would raise an exception that `except
/// Exception` misses, and under a C interface the process would end.
pub(crate) fn unpanicked<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let literal = panic.downcast_ref::<&str>().copied();
        let words = literal.or_else(|| panic.downcast_ref::<String>().map(String::as_str));
        Err(Error::internal(format!("a check failed in Rowsmith: {}", words.unwrap_or("unknown"))))
    })
}

/// Runs short `work` under the GIL.
pub(crate) fn attempt<T>(py: Python<'_>, work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    unpanicked(work).map_err(|error| raise(py, &error))
}

/// Runs `work` that only computes, without the GIL.
pub(crate) fn compute<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    attempt(py, || py.detach(work))
}

/// The result of work that may have committed.
pub(crate) trait Commits {
    fn snapshot(&self) -> Option<SnapshotId>;
}

impl Commits for Outcome {
    fn snapshot(&self) -> Option<SnapshotId> {
        self.snapshot
    }
}

impl Commits for Compacted {
    fn snapshot(&self) -> Option<SnapshotId> {
        self.outcome.snapshot
    }
}

impl Commits for Indexed {
    fn snapshot(&self) -> Option<SnapshotId> {
        self.outcome.snapshot
    }
}

/// Stands between an operation and the Python code that runs during it.
pub(crate) struct Watch {
    on_progress: Option<Py<PyAny>>,
    rows: AtomicU64,
    bytes: AtomicU64,
    /// None unless the operation knows its total.
    headway: Mutex<Option<Headway>>,
    preview: Mutex<Preview>,
    last_check: Mutex<Instant>,
    /// What Python raised: Ctrl-C, or an error of the input or of the progress callback.
    raised: Mutex<Option<PyErr>>,
}

impl Watch {
    pub(crate) fn new(on_progress: Option<Py<PyAny>>) -> Arc<Self> {
        Arc::new(Self {
            on_progress,
            rows: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            headway: Mutex::new(None),
            preview: Mutex::default(),
            last_check: Mutex::new(Instant::now()),
            raised: Mutex::new(None),
        })
    }

    /// Runs `work` to its end. If Python raised meanwhile, the work cleans up and that is raised.
    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl Future<Output = Result<T>> + Send,
    ) -> PyResult<T> {
        let runtime = runtime(py)?;
        self.finish(py, Notes::logging(py, || unpanicked(|| block_on(runtime, work))))
    }

    /// Runs `work` that may commit. Once it has, it returns its result even after Ctrl-C: a caller
    /// who saw an exception would make the change again.
    pub(crate) fn commit<T: Commits + Send>(
        &self,
        py: Python<'_>,
        work: impl Future<Output = Result<T>> + Send,
    ) -> PyResult<T> {
        let runtime = runtime(py)?;
        let result = Notes::logging(py, || {
            let result = unpanicked(|| block_on(runtime, work));
            if let Some(snapshot) = result.as_ref().ok().and_then(Commits::snapshot) {
                Python::attach(|py| self.excuse(py, snapshot));
            }
            result
        });
        self.finish(py, result)
    }

    /// Runs `work` as [`commit`](Self::commit) does. In a dry run its result has the first rows that
    /// it would change.
    pub(crate) fn change_rows(
        &self,
        py: Python<'_>,
        work: impl Future<Output = Result<Outcome>> + Send,
    ) -> PyResult<Previewed<Outcome>> {
        let outcome = self.commit(py, work)?;
        Ok(Previewed(outcome, std::mem::take(&mut *lock(&self.preview))))
    }

    /// Turns what Python raised too late to stop `snapshot` into a warning, unless it wants to exit.
    fn excuse(&self, py: Python<'_>, snapshot: SnapshotId) {
        let earlier = lock(&self.raised).take();
        for raised in earlier.into_iter().chain(py.check_signals().err()) {
            if raised.is_instance_of::<PySystemExit>(py) {
                self.keep(raised);
            } else {
                tracing::warn!(
                    target: "rowsmith",
                    "snapshot {snapshot} was committed before this could stop it: {raised}"
                );
            }
        }
    }

    fn finish<T>(&self, py: Python<'_>, result: Result<T>) -> PyResult<T> {
        let raised = lock(&self.raised).take();
        if let Some(raised) = raised {
            return Err(PyErr::from_value(
                py.import("rowsmith.errors")?.call_method1("_most_telling", (raised,))?,
            ));
        }
        let value = result.map_err(|error| raise(py, &error))?;
        // The work is done. A caller that saw an exception now would do it again.
        if let Err(raised) = self.report(py) {
            raised
                .write_unraisable(py, self.on_progress.as_ref().map(|callback| callback.bind(py)));
        }
        Ok(value)
    }

    /// Keeps `raised` for the caller, and returns the error that stops the work.
    pub(crate) fn keep(&self, raised: PyErr) -> Error {
        lock(&self.raised).get_or_insert(raised);
        Error::new(ErrorKind::Cancelled, "Python raised an exception")
    }

    fn report(&self, py: Python<'_>) -> PyResult<()> {
        let Some(callback) = &self.on_progress else { return Ok(()) };
        let rows = self.rows.load(Ordering::Relaxed);
        let bytes = self.bytes.load(Ordering::Relaxed);
        let headway = *lock(&self.headway);
        let Some(Headway { done, total, time_left, .. }) = headway else {
            return callback.call1(py, (rows, bytes)).map(drop);
        };
        let seconds_left = time_left.map(|left| left.as_secs_f64());
        callback.call1(py, (rows, bytes, (done, total, seconds_left))).map(drop)
    }
}

/// Runs `work` that has no input and reports no progress.
pub(crate) fn run<T: Send>(
    py: Python<'_>,
    work: impl Future<Output = Result<T>> + Send,
) -> PyResult<T> {
    Watch::new(None).run(py, work)
}

/// Unlike Tokio's own, this may be nested, as when a write's input is one of our scans.
pub(crate) fn block_on<T>(runtime: &Runtime, work: impl Future<Output = T>) -> T {
    struct Unpark(std::thread::Thread);

    impl std::task::Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let _context = runtime.enter();
    let waker = Arc::new(Unpark(std::thread::current())).into();
    let mut work = std::pin::pin!(work);
    loop {
        match work.as_mut().poll(&mut std::task::Context::from_waker(&waker)) {
            std::task::Poll::Ready(value) => return value,
            // A nested call may have used up the wake-up that was meant for this one.
            std::task::Poll::Pending => std::thread::park_timeout(CHECK_EVERY),
        }
    }
}

impl Progress for Watch {
    fn rows(&self, count: u64) {
        self.rows.fetch_add(count, Ordering::Relaxed);
    }

    fn bytes(&self, count: u64) {
        self.bytes.fetch_add(count, Ordering::Relaxed);
    }

    fn headway(&self, headway: Headway) {
        *lock(&self.headway) = Some(headway);
        // This reports it if a report is due. A driver that waits for workers has no other occasion.
        self.is_cancelled();
    }

    fn preview_rows(&self) -> usize {
        lock(&self.preview).rows_wanted()
    }

    fn preview(&self, lines: &RecordBatch, _key: &[String]) {
        lock(&self.preview).push(lines);
    }

    fn is_cancelled(&self) -> bool {
        if lock(&self.last_check).elapsed() >= CHECK_EVERY && lock(&self.raised).is_none() {
            if let Err(raised) =
                Python::attach(|py| py.check_signals().and_then(|()| self.report(py)))
            {
                self.keep(raised);
            }
            *lock(&self.last_check) = Instant::now();
        }
        lock(&self.raised).is_some()
    }

    fn is_cancelled_now(&self) -> bool {
        if let Err(raised) = Python::attach(|py| py.check_signals()) {
            self.keep(raised);
        }
        self.is_cancelled()
    }
}
