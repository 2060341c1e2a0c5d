//! What an authorizer allows the caller to see of a table.

mod constants;
mod json;
mod lens;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::lens::Lens;
use crate::expr::{Expr, Literal};
use crate::location::TableRef;
use crate::{Error, ErrorKind, Result};

/// The caller's right to a table's rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Grant {
    /// Every row and column.
    Unrestricted,
    /// Reads of some rows, or of other values than the stored ones, and no change of any row.
    ///
    /// A cast in a rule is Java's: it cuts text to its type's length, and a fraction off a number.
    Restricted {
        /// What every visible row matches, by its stored values.
        filters: Vec<Expr>,
        /// What some columns show, computed from the stored values.
        masks: BTreeMap<String, Expr>,
    },
    /// Nothing.
    Denied,
}

impl Grant {
    /// Refuses unless the caller may see every row and column of `table`.
    pub fn require_unrestricted(&self, table: &TableRef) -> Result<()> {
        match self {
            Self::Restricted { .. } => Err(denied(format!(
                "no permission for this: it needs every row and value of {table}, and some are hidden"
            ))),
            _ => self.require_some(table),
        }
    }

    /// Refuses unless the caller may see something of `table`.
    pub fn require_some(&self, table: &TableRef) -> Result<()> {
        match self {
            Self::Denied => Err(denied(format!("no permission to read the rows of {table}"))),
            _ => Ok(()),
        }
    }

    /// What both this and `other` allow. A column that they mask differently is null.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unrestricted, either) | (either, Self::Unrestricted) => either,
            (
                Self::Restricted { mut filters, mut masks },
                Self::Restricted { filters: more, masks: others },
            ) => {
                filters.extend(more);
                filters.dedup();
                for (column, mask) in others {
                    let is_shared = masks.get(&column).is_none_or(|own| *own == mask);
                    masks.insert(
                        column,
                        if is_shared { mask } else { Expr::Literal(Literal::Null) },
                    );
                }
                Self::Restricted { filters, masks }
            }
            _ => Self::Denied,
        }
    }
}

fn denied(reason: String) -> Error {
    Error::new(ErrorKind::PermissionDenied, reason)
}

/// A rule that is not understood must not be passed over.
fn unusable(error: impl std::fmt::Display) -> Error {
    denied(format!("no permission, since a rule of the grant cannot be applied: {error}"))
}
