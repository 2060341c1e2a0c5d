//! The errors that the storage port promises, from those of files and stores.

use std::error::Error as _;
use std::io;

use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, ErrorKind};

pub(crate) fn exists_already(file: &Location) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("{file} exists already"))
}

pub(crate) fn ends_early(file: &Location, size: u64) -> Error {
    Error::corrupt(format!("{file} is damaged: it ends early, after {size} bytes"))
}

fn missing(location: &Location) -> Error {
    Error::not_found(format!("{location} does not exist"))
}

pub(crate) fn io_failure(location: &Location, error: &io::Error) -> Error {
    let kind = match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::IsADirectory => return missing(location),
        io::ErrorKind::NotADirectory => ErrorKind::NotFound,
        io::ErrorKind::InvalidFilename => ErrorKind::InvalidInput,
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            ErrorKind::PermissionDenied
        }
        _ => ErrorKind::Transport,
    };
    Error::new(kind, error).within(location)
}

pub(crate) fn store_failure(location: &Location, error: &object_store::Error) -> Error {
    use object_store::Error::{AlreadyExists, NotFound, PermissionDenied, Unauthenticated};
    let kind = match (error, io_cause(error)) {
        (NotFound { .. }, _) => return missing(location),
        (AlreadyExists { .. }, _) => ErrorKind::AlreadyExists,
        (PermissionDenied { .. } | Unauthenticated { .. }, _) => ErrorKind::PermissionDenied,
        _ if is_refusal(error) => ErrorKind::PermissionDenied,
        (_, Some(cause)) => return io_failure(location, cause),
        _ => ErrorKind::Transport,
    };
    Error::new(kind, error).within(location)
}

/// For a listing or a removal, `object_store` gives the store's refusal only in words.
fn is_refusal(error: &object_store::Error) -> bool {
    let message = error.to_string();
    ["status code: 401", "status code: 403", "(code: AccessDenied)"]
        .iter()
        .any(|words| message.contains(words))
}

pub(crate) fn io_cause(error: &object_store::Error) -> Option<&io::Error> {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.filter_map(|cause| cause.downcast_ref()).last()
}
