//! Opens a caller's files for the change that takes them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rowsmith_app::Handle;
use rowsmith_input::{Input, Purpose, Remote};

use crate::{Error, ErrorKind, Field, Files, Result, Rows, Table, TypeKind, VALUE_KIND};

/// How often the first reading of the files is checked for a cancellation.
const CHECK_EVERY: Duration = Duration::from_millis(50);

impl Rows {
    /// Runs `change` on the rows. Files are first opened for `purpose` in the table of `handle`.
    pub(crate) async fn feed<T, F: Future<Output = Result<T>>>(
        mut self,
        handle: &Handle,
        purpose: Purpose,
        change: impl FnOnce(Self) -> F,
    ) -> Result<T> {
        let Some(files) = self.files.take() else { return change(self).await };
        let schema = handle.schema().await?;
        let files = files.finding_rows_by(schema.primary_keys.iter().chain(&schema.partition_keys));
        let mut columns = schema.fields;
        if matches!(purpose, Purpose::Append | Purpose::WiderAppend)
            && !schema.primary_keys.is_empty()
        {
            columns.push(Field::new(VALUE_KIND, TypeKind::STRING));
        }
        let input = open(handle, files, purpose, columns).await?;
        feed_from(input, change).await
    }
}

impl Table {
    /// The row ids that `files` list, in a `_ROW_ID` column or one to a line, for
    /// [`delete`](Self::delete) or [`take`](Self::take).
    pub async fn row_ids_in(&self, files: Files) -> Result<Vec<i64>> {
        let input = open(&self.handle, files, Purpose::DeleteIds, Vec::new()).await?;
        tokio::task::spawn_blocking(move || input.row_ids()).await.map_err(|_| damaged())?
    }
}

/// Surveys `files` for a table with `columns`, and logs what the user should know of them.
pub(crate) async fn open(
    handle: &Handle,
    files: Files,
    purpose: Purpose,
    columns: Vec<Field>,
) -> Result<Input> {
    let waiter = Waiter::default();
    let is_abandoned = Arc::clone(&waiter.has_left);
    let remote = Remote::new(Arc::clone(&handle.ports.storage), handle.overrides.clone());
    let mut survey = tokio::task::spawn_blocking(move || {
        Input::open(files, purpose, columns, &remote, &is_abandoned)
    });
    // It may be waiting for a pipe, so a cancelled caller walks away from it.
    let input = loop {
        if let Ok(done) = tokio::time::timeout(CHECK_EVERY, &mut survey).await {
            break done.map_err(|_| damaged())??;
        }
        if handle.ports.progress.is_cancelled() {
            let reason = "cancelled; the change under way was not committed";
            return Err(Error::new(ErrorKind::Cancelled, reason));
        }
    };
    for note in input.notes() {
        tracing::warn!("{note}");
    }
    Ok(input)
}

/// Runs `change` on the rows of `input`. An error about one of them gets its file and line.
pub(crate) async fn feed_from<T, F: Future<Output = Result<T>>>(
    input: Input,
    change: impl FnOnce(Rows) -> F,
) -> Result<T> {
    let error = match change(Rows::from_reader(input.reader())).await {
        Ok(done) => return Ok(done),
        Err(error) => error,
    };
    let unplaced = error.clone();
    Err(tokio::task::spawn_blocking(move || input.locate(error)).await.unwrap_or(unplaced))
}

/// Tells a blocking task when nobody waits for it any more.
#[derive(Default)]
struct Waiter {
    has_left: Arc<AtomicBool>,
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.has_left.store(true, Ordering::Relaxed);
    }
}

/// A decoder panics on some damaged files.
fn damaged() -> Error {
    Error::invalid("the input is damaged")
}
