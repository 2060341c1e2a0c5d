//! The one error type. Its [`ErrorKind`] tells the caller what to do next.

use std::error::Error as StdError;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::commit::Conflict;

/// The result of every fallible Rowsmith call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in the terms a caller can act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request or its data is wrong. Correct it and try again.
    InvalidInput,
    /// The table, snapshot, tag or file does not exist.
    NotFound,
    /// The table or database exists already.
    AlreadyExists,
    /// The table needs a Paimon feature that Rowsmith does not have.
    Unsupported,
    /// Another commit collided with this one, which changed nothing. Run the operation again.
    Conflict,
    /// The commit may or may not have been published. Keep its files and check the history.
    OutcomeUnknown,
    /// The storage or the authorizer refused.
    PermissionDenied,
    /// The storage or catalog failed or could not be reached.
    Transport,
    /// A file of the table is damaged or missing.
    Corrupt,
    /// The caller cancelled the operation. The change under way was not committed.
    Cancelled,
    /// Live state was used on the other side of a `fork`.
    ForkSafety,
    /// A fault in Rowsmith or in an adapter.
    Internal,
}

/// The place of a refused input value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cell {
    /// The top-level column.
    pub column: String,
    /// The row, counted from 0 over the operation's whole input.
    pub row: u64,
}

/// An error that names its cause and its place.
///
/// Its message is complete: print it alone. The I/O, HTTP or format error behind it is its
/// [`source`](StdError::source), for code that needs that error's type or fields. Comparisons leave
/// the source out, and so does serialization, by which an error crosses processes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Error {
    kind: ErrorKind,
    reason: String,
    cell: Option<Box<Cell>>,
    conflict: Option<Box<Conflict>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    had_no_effect: bool,
    #[serde(skip)]
    source: Source,
}

type AnyError = dyn StdError + Send + Sync;

/// The error that ours was made from. It is only ever read, so a panic cannot leave it half changed.
#[derive(Default)]
struct Source(AssertUnwindSafe<Option<Arc<AnyError>>>);

impl Clone for Source {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(self.0.clone()))
    }
}

impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Source {
    /// The reason holds the source's words already.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "Some(..)" } else { "None" })
    }
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, reason: impl fmt::Display) -> Self {
        Self {
            kind,
            reason: reason.to_string(),
            cell: None,
            conflict: None,
            had_no_effect: false,
            source: Source::default(),
        }
    }

    /// An error of the given kind with the words of `source`, which it keeps.
    pub fn caused_by(kind: ErrorKind, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let source = source.into();
        Self::new(kind, &source).with_source(source)
    }

    /// An [`ErrorKind::InvalidInput`] error.
    pub fn invalid(reason: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidInput, reason)
    }

    /// An [`ErrorKind::NotFound`] error.
    pub fn not_found(reason: impl fmt::Display) -> Self {
        Self::new(ErrorKind::NotFound, reason)
    }

    /// An [`ErrorKind::Unsupported`] error.
    pub fn unsupported(reason: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, reason)
    }

    /// An [`ErrorKind::Corrupt`] error.
    pub fn corrupt(reason: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, reason)
    }

    /// An [`ErrorKind::Internal`] error.
    pub fn internal(reason: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, reason)
    }

    /// An [`ErrorKind::InvalidInput`] error that is [caused by](Self::caused_by) `source`.
    #[doc(hidden)]
    pub fn invalid_from(source: impl Into<Box<AnyError>>) -> Self {
        Self::caused_by(ErrorKind::InvalidInput, source)
    }

    /// An [`ErrorKind::Corrupt`] error that is [caused by](Self::caused_by) `source`.
    #[doc(hidden)]
    pub fn corrupt_from(source: impl Into<Box<AnyError>>) -> Self {
        Self::caused_by(ErrorKind::Corrupt, source)
    }

    /// An [`ErrorKind::Internal`] error that is [caused by](Self::caused_by) `source`.
    #[doc(hidden)]
    pub fn internal_from(source: impl Into<Box<AnyError>>) -> Self {
        Self::caused_by(ErrorKind::Internal, source)
    }

    /// For a column `name` that is not among the `known`. Of many, it lists the most similar.
    #[doc(hidden)]
    pub fn unknown_column<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Self {
        const MOST_LISTED: usize = 12;
        // A name may be a whole line of a file, and comparing takes the product of two lengths.
        let start = |name: &str| String::from_iter(name.chars().take(64)).to_lowercase();
        let (wanted, mut known) = (start(name), Vec::from_iter(known));
        let mut heading = "there are".to_owned();
        if known.len() > MOST_LISTED {
            heading = format!("the most similar of {} are", known.len());
            known.sort_by_cached_key(|known| strsim::osa_distance(&wanted, &start(known)));
            known.truncate(MOST_LISTED);
        }
        Self::invalid(format!("there is no column `{name}`; {heading}: {}", known.join(", ")))
    }

    /// Puts `place` in front of the reason.
    #[must_use]
    pub fn within(mut self, place: impl fmt::Display) -> Self {
        self.reason = format!("{place}: {}", self.reason);
        self
    }

    /// Keeps `source` as the error behind this one. The message stays as it is.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        self.source = Source(AssertUnwindSafe(Some(source.into().into())));
        self
    }

    /// An error with another kind and reason and no cell, which keeps this one's source.
    #[doc(hidden)]
    #[must_use]
    pub fn restated(&self, kind: ErrorKind, reason: impl fmt::Display) -> Self {
        Self { source: self.source.clone(), ..Self::new(kind, reason) }
    }

    /// Names the input value that was refused.
    #[must_use]
    pub fn at_cell(mut self, column: &str, row: u64) -> Self {
        self.cell = Some(Box::new(Cell { column: column.to_owned(), row }));
        self
    }

    /// Says that the failed request certainly changed nothing, which a [`ErrorKind::Transport`]
    /// error otherwise leaves open.
    #[must_use]
    pub fn without_effect(self) -> Self {
        Self { had_no_effect: true, ..self }
    }

    /// Whether it was marked as [`without_effect`](Self::without_effect).
    #[doc(hidden)]
    pub fn had_no_effect(&self) -> bool {
        self.had_no_effect
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause in words, without the [`cell`](Self::cell).
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The input value that was refused, if the error is about one.
    pub fn cell(&self) -> Option<&Cell> {
        self.cell.as_deref()
    }

    /// The details of an [`ErrorKind::Conflict`], or of a commit's [`ErrorKind::OutcomeUnknown`].
    pub fn conflict(&self) -> Option<&Conflict> {
        self.conflict.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cell) = &self.cell {
            write!(f, "column `{}`, row {}: ", cell.column, cell.row)?;
        }
        f.write_str(&self.reason)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.source.0.as_deref()?)
    }
}

impl From<Conflict> for Error {
    fn from(conflict: Conflict) -> Self {
        let kind = match conflict {
            Conflict::OutcomeUnknown { .. } => ErrorKind::OutcomeUnknown,
            _ => ErrorKind::Conflict,
        };
        let error = Self::new(kind, &conflict);
        Self { conflict: Some(Box::new(conflict)), ..error }
    }
}
