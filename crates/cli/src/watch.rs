//! Progress on a terminal or in a log, and Ctrl-C.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use indicatif::{HumanBytes, HumanCount, HumanDuration, ProgressBar};
use rowsmith::ErrorKind;
use rowsmith::adapters::SystemClock;
use rowsmith::ports::{Clock, Headway, Progress};

use crate::output::{changed_cells, note};

/// How many changed rows a dry run shows.
const PREVIEW_ROWS: usize = 10;

pub(crate) struct Watch {
    bar: ProgressBar,
    rows: AtomicU64,
    bytes: AtomicU64,
    /// None unless the verb knows its total.
    headway: Mutex<Option<Headway>>,
    cancelled: AtomicBool,
    /// The first rows that a dry run would change, as text.
    preview: Mutex<Vec<String>>,
}

impl Watch {
    /// The first Ctrl-C stops the work and lets it clean up; a second ends the process.
    pub(crate) fn start() -> Arc<Self> {
        let watch = Arc::new(Self {
            bar: ProgressBar::new_spinner(),
            rows: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            headway: Mutex::default(),
            cancelled: AtomicBool::new(false),
            preview: Mutex::default(),
        });
        let listener = Arc::clone(&watch);
        tokio::spawn(async move {
            while tokio::signal::ctrl_c().await.is_ok() {
                if listener.cancelled.swap(true, Ordering::Relaxed) {
                    std::process::exit(crate::exit_code(ErrorKind::Cancelled).into());
                }
            }
        });
        watch
    }

    /// Writes a line to standard error after each `period`, until the command ends.
    pub(crate) fn log_every(self: &Arc<Self>, period: Duration) {
        let watch = Arc::clone(self);
        let started = Instant::now();
        tokio::spawn(async move {
            let clock = SystemClock::default();
            loop {
                clock.sleep(period).await;
                let seconds = started.elapsed().as_secs();
                let line = format!("progress: {} after {seconds} s", watch.so_far());
                let _ = watch.bar.suspend(|| writeln!(std::io::stderr(), "{line}"));
            }
        });
    }

    fn so_far(&self) -> String {
        let headway = *self.headway.lock().unwrap_or_else(PoisonError::into_inner);
        let rows = match headway {
            Some(headway) => spelled(headway),
            None => format!("{} rows", HumanCount(self.rows.load(Ordering::Relaxed))),
        };
        format!("{rows}, {} written", HumanBytes(self.bytes.load(Ordering::Relaxed)))
    }

    /// Takes the progress line off the terminal for good.
    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
    }

    /// Takes the lines that show what a dry run would change.
    pub(crate) fn take_preview(&self) -> Vec<String> {
        std::mem::take(&mut self.preview.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn show(&self) {
        if !self.bar.is_hidden() && !self.bar.is_finished() {
            self.bar.set_message(self.so_far());
            self.bar.tick();
        }
    }
}

/// Such as `1,200 of 5,000 rows, 3 minutes left`.
fn spelled(headway: Headway) -> String {
    let rows = format!("{} of {} rows", HumanCount(headway.done), HumanCount(headway.total));
    match headway.time_left {
        Some(left) if headway.done < headway.total => {
            format!("{rows}, {} left", HumanDuration(left))
        }
        _ => rows,
    }
}

impl Progress for Watch {
    fn rows(&self, count: u64) {
        self.rows.fetch_add(count, Ordering::Relaxed);
        self.show();
    }

    fn bytes(&self, count: u64) {
        self.bytes.fetch_add(count, Ordering::Relaxed);
        self.show();
    }

    fn headway(&self, headway: Headway) {
        *self.headway.lock().unwrap_or_else(PoisonError::into_inner) = Some(headway);
        self.show();
    }

    fn preview_rows(&self) -> usize {
        let shown = self.preview.lock().unwrap_or_else(PoisonError::into_inner).len();
        PREVIEW_ROWS.saturating_sub(shown)
    }

    fn preview(&self, lines: &RecordBatch, key: &[String]) {
        match changed_cells(lines, key) {
            Ok(lines) => self.preview.lock().unwrap_or_else(PoisonError::into_inner).extend(lines),
            Err(error) => note(&format!("the changed rows cannot be shown: {error}")),
        }
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}
