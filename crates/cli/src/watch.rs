//! Progress on a terminal or in a log, and Ctrl-C.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, ProgressBar};
use rowsmith::ErrorKind;
use rowsmith::ports::Progress;

pub(crate) struct Watch {
    bar: ProgressBar,
    rows: AtomicU64,
    bytes: AtomicU64,
    cancelled: AtomicBool,
}

impl Watch {
    /// The first Ctrl-C stops the work and lets it clean up; a second ends the process.
    pub(crate) fn start() -> Arc<Self> {
        let watch = Arc::new(Self {
            bar: ProgressBar::new_spinner(),
            rows: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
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
            loop {
                tokio::time::sleep(period).await;
                let seconds = started.elapsed().as_secs();
                let line = format!("progress: {} after {seconds} s", watch.so_far());
                let _ = watch.bar.suspend(|| writeln!(std::io::stderr(), "{line}"));
            }
        });
    }

    fn so_far(&self) -> String {
        let rows = HumanCount(self.rows.load(Ordering::Relaxed));
        let bytes = HumanBytes(self.bytes.load(Ordering::Relaxed));
        format!("{rows} rows, {bytes} written")
    }

    /// Takes the progress line off the terminal for good.
    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
    }

    fn show(&self) {
        if !self.bar.is_hidden() && !self.bar.is_finished() {
            self.bar.set_message(self.so_far());
            self.bar.tick();
        }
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

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}
