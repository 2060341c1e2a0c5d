//! What an authorizer allows the caller to see of a table.

use serde::{Deserialize, Serialize};

use crate::location::TableRef;
use crate::{Error, ErrorKind, Result};

/// The caller's right to a table's rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Grant {
    /// Every row and column.
    Unrestricted,
    /// Nothing.
    Denied,
}

impl Grant {
    /// Refuses unless the caller may see every row and column of `table`.
    pub fn require_unrestricted(&self, table: &TableRef) -> Result<()> {
        match self {
            Self::Unrestricted => Ok(()),
            Self::Denied => Err(Error::new(
                ErrorKind::PermissionDenied,
                format!("no permission to read the rows of {table}"),
            )),
        }
    }
}
