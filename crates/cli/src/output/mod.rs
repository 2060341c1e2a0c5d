//! Rows and results as text or files.

mod cells;
mod changes;
mod grid;
mod notes;
mod printer;

use std::borrow::Cow;
use std::io::{self, Write};

use rowsmith::{Error, ErrorKind, Result};

pub(crate) use self::changes::{Tally, changed_cells};
pub(crate) use self::grid::Grid;
pub(crate) use self::notes::AsNote;
pub(crate) use self::printer::Printer;

/// Prints `text` as a line of standard output.
pub(crate) fn print(text: &str) -> Result<()> {
    writeln!(io::stdout(), "{text}").map_err(|error| failure(&error))
}

/// Tells the user of something that is no error, but that they may not expect.
pub(crate) fn note(text: &str) {
    let _ = writeln!(io::stderr(), "note: {}", printable(text));
}

/// `text` with control characters spelled out, so that data cannot steer a terminal.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect::<String>()
        .into()
}

/// The reader of our output has seen enough, as `head` does. That is no failure.
pub(crate) fn closed_pipe() -> Error {
    Error::new(ErrorKind::Transport, "the output was closed")
}

/// An error of a local file or stream, or of an encoder that wraps one.
pub(crate) fn failure(error: &(dyn std::error::Error + 'static)) -> Error {
    let mut causes = std::iter::successors(Some(error), |cause| cause.source());
    match causes.find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind) {
        Some(io::ErrorKind::BrokenPipe) => closed_pipe(),
        Some(io::ErrorKind::NotFound) => Error::not_found(error),
        Some(io::ErrorKind::PermissionDenied) => Error::new(ErrorKind::PermissionDenied, error),
        Some(io::ErrorKind::IsADirectory) | None => Error::invalid(error),
        Some(_) => Error::new(ErrorKind::Transport, error),
    }
}
