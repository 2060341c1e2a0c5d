//! State that a forked process must not share with its parent, such as open connections.

use std::sync::{Mutex, PoisonError};

/// A value that starts anew in each process.
#[derive(Default)]
pub struct PerProcess<T>(Mutex<(u32, T)>);

impl<T: Default> PerProcess<T> {
    /// Runs `work` on this process's value.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let (mut slot, process) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
        if slot.0 != process {
            // Dropping the parent's would wake threads that are not here, and close its connections.
            std::mem::forget(std::mem::replace(&mut *slot, (process, T::default())));
        }
        work(&mut slot.1)
    }
}
