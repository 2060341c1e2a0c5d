//! Passes what the library notes on the side to Python's `logging`.

use std::cell::RefCell;
use std::fmt::Debug;
use std::sync::LazyLock;

use pyo3::prelude::*;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Dispatch, Event, Level, Metadata, Subscriber};

thread_local! {
    static WAITING: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Keeps the notes of a call until it ends. In the midst of it, a handler could swallow Ctrl-C.
pub(crate) struct Notes;

impl Notes {
    /// Runs `work` without the GIL, and then logs its notes as warnings.
    pub(crate) fn logging<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
        static DISPATCH: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(Notes));
        // It is made under the GIL, so that no fork finds it half made.
        let dispatch = &*DISPATCH;
        let result = py.detach(|| tracing::dispatcher::with_default(dispatch, work));
        for note in WAITING.take() {
            let logger =
                py.import("logging").and_then(|all| all.call_method1("getLogger", ("rowsmith",)));
            if let Err(raised) = logger.and_then(|logger| logger.call_method1("warning", (note,))) {
                raised.write_unraisable(py, None);
            }
        }
        result
    }
}

impl Subscriber for Notes {
    fn enabled(&self, what: &Metadata<'_>) -> bool {
        what.is_event() && *what.level() <= Level::INFO && what.target().starts_with("rowsmith")
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &Field, words: &dyn Debug| {
            WAITING.with_borrow_mut(|notes| notes.push(format!("{words:?}")));
        });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
