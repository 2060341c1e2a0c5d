//! State that belongs to the threads and open files of one process.

use std::sync::Mutex;

use rowsmith::{Error, ErrorKind, Result};

use crate::call::lock;

/// A value that one call at a time may use, and only in the process that made it.
pub(crate) struct Live<T> {
    process: u32,
    value: Mutex<Option<T>>,
}

impl<T> Live<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { process: std::process::id(), value: Mutex::new(Some(value)) }
    }

    /// Takes the value for good.
    pub(crate) fn take(&self) -> Result<T> {
        self.check_process()?;
        lock(&self.value)
            .take()
            .ok_or_else(|| Error::invalid("it is used up, or in use by another thread"))
    }

    /// Lends the value to `work`.
    pub(crate) async fn with<R>(&self, work: impl AsyncFnOnce(&mut T) -> Result<R>) -> Result<R> {
        let mut value = self.take()?;
        let result = work(&mut value).await;
        *lock(&self.value) = Some(value);
        result
    }

    pub(crate) fn check_process(&self) -> Result<()> {
        if self.process != std::process::id() {
            let advice = "this object was made before a fork; \
                          open the table and make a new one in the child";
            return Err(Error::new(ErrorKind::ForkSafety, advice));
        }
        Ok(())
    }
}

impl<T> Drop for Live<T> {
    fn drop(&mut self) {
        // Dropping it in a child would remove the files that the parent is still writing.
        if self.check_process().is_err() {
            std::mem::forget(self.value.get_mut().map(Option::take));
        }
    }
}
