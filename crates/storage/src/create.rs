//! Creating a file on an object store only if it is absent, and knowing whether that happened.

use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use object_store::{PutMode, PutOptions};
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::Storage;

use crate::failures::{exists_already, io_cause};
use crate::remote::{RemoteStorage, path};

/// The file by which a store shows that it refuses to create one that exists.
const PROBE: &str = ".conditional-put";
/// How often a put is sent again, where the client does not do that by itself.
const RESENDS: u32 = 6;
const FIRST_WAIT: Duration = Duration::from_millis(20);
const CONFLICT: u16 = 409;
const NOT_IMPLEMENTED: u16 = 501;
const STORAGE_FULL: u16 = 507;

/// How one request ended.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "cloud"), expect(dead_code, reason = "only HTTP has attempts"))]
pub(crate) enum Attempt {
    Unsent,
    Unanswered,
    /// With this status.
    Answered(u16),
}

impl Attempt {
    fn may_have_stored(self) -> bool {
        !matches!(self, Self::Unsent | Self::Answered(300..=407 | 409..=499 | NOT_IMPLEMENTED | STORAGE_FULL))
    }
}

/// The requests of one create. It travels with them, since the client repeats them unseen.
#[derive(Debug, Clone, Default)]
pub(crate) struct Attempts(Arc<Mutex<Vec<Attempt>>>);

impl Attempts {
    #[cfg(feature = "cloud")]
    pub(crate) fn record(&self, attempt: Attempt) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(attempt);
    }

    fn all(&self) -> Vec<Attempt> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl RemoteStorage {
    pub(crate) async fn create_file(&self, file: &Location, content: Bytes) -> Result<()> {
        if self.is_unconditional {
            return match self.size(file).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    self.write(file, content).await
                }
                Err(error) => Err(error.without_effect()),
                Ok(_) => Err(exists_already(file)),
            };
        }
        if !self.is_proven.load(Ordering::Relaxed) {
            self.prove_conditional(&file.parent()).await.map_err(Error::without_effect)?;
        }
        self.put_if_absent(file, content).await
    }

    /// The probe stays, so that racing writers cannot disturb each other's.
    async fn prove_conditional(&self, directory: &Location) -> Result<()> {
        for _ in 0..2 {
            match self.put_if_absent(&directory.join(PROBE), Bytes::new()).await {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    self.is_proven.store(true, Ordering::Relaxed);
                    return Ok(());
                }
                Err(error) if error.reason().replace(' ', "").contains("NotImplemented") => break,
                other => other?,
            }
        }
        Err(Error::unsupported(format!(
            "the store of {directory} has no conditional put, so two writers could overwrite each other's commit; use a REST catalog or, for a single writer, set `rowsmith.unconditional-put` = true"
        )))
    }

    async fn put_if_absent(&self, file: &Location, content: Bytes) -> Result<()> {
        let path = path(file)?;
        let attempts = Attempts::default();
        let (store, mut options) = match &self.creator {
            Some(creator) => (creator, PutOptions::default()),
            None => (&self.store, PutMode::Create.into()),
        };
        options.extensions.insert(attempts.clone());
        let mut resends = 0;
        loop {
            let Err(cause) = store.put_opts(&path, content.clone().into(), options.clone()).await
            else {
                return Ok(());
            };
            // MinIO resets the connection of each put that it refuses, and the next put may
            // already have taken that connection.
            let is_reset = io_cause(&cause).is_some_and(is_broken);
            let error = self.failure(file, cause);
            let attempts = attempts.all();
            let is_in_doubt = attempts.iter().any(|attempt| attempt.may_have_stored());
            // S3 also says this while another's put of the file is under way, which may yet fail.
            let is_conflict = attempts.last() == Some(&Attempt::Answered(CONFLICT));
            let may_resend = if error.kind() == ErrorKind::AlreadyExists {
                if !is_in_doubt && !is_conflict {
                    return Err(error);
                }
                match self.read(file).await {
                    Ok(stored) if is_in_doubt && stored == content && file.name() != PROBE => {
                        return Ok(());
                    }
                    Ok(_) => return Err(error),
                    Err(unread) => is_conflict && unread.kind() == ErrorKind::NotFound,
                }
            } else {
                is_reset
            };
            if !may_resend || resends == RESENDS {
                return Err(final_failure(error, is_in_doubt));
            }
            #[expect(clippy::disallowed_methods, reason = "the client's own repeats wait so too")]
            tokio::time::sleep(FIRST_WAIT * (1 << resends)).await;
            resends += 1;
        }
    }
}

/// The last reply says nothing of an earlier request that may have stored the file.
fn final_failure(error: Error, is_in_doubt: bool) -> Error {
    match error.kind() {
        _ if is_in_doubt => error.restated(ErrorKind::Transport, &error),
        ErrorKind::AlreadyExists => error.restated(ErrorKind::Transport, &error).without_effect(),
        _ => error.without_effect(),
    }
}

fn is_broken(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe)
}
