//! Where a value of the input stands, in terms that the user can look up.

use std::fmt;

use rowsmith_domain::text::excerpt;

use crate::source::Source;

#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Line(&'a Source, u64),
    /// A row of a file that has no lines, counted from 1.
    Row(&'a Source, u64),
    /// The name of a folder above the file.
    Folder(&'a Source),
}

impl Place<'_> {
    pub(crate) fn sighting(self, text: &str) -> Sighting {
        Sighting { place: self.to_string(), shown: excerpt(text) }
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(source, line) => write!(f, "{source}: line {line}"),
            Self::Row(source, row) => write!(f, "{source}: row {row}"),
            Self::Folder(source) => write!(f, "{source}: its folder"),
        }
    }
}

/// A value that is kept for a message.
#[derive(Debug, Clone)]
pub(crate) struct Sighting {
    place: String,
    /// The value in quotes, shortened if it is long.
    pub(crate) shown: String,
}

impl Sighting {
    /// The start of a sentence about the value, which stands in `column`.
    pub(crate) fn in_column(&self, column: &str) -> String {
        format!("{}, column `{column}`: {}", self.place, self.shown)
    }
}
