//! The branch whose rows a scan returns beside a table's own. Agrees with Java's
//! `FallbackReadFileStoreTable`.

use super::Options;
use crate::{Error, Result};

const FALLBACK: &str = "scan.fallback-branch";
const PRIMARY: &str = "scan.primary-branch";

/// A second branch. A scan reads each partition whole from one of the two.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct OtherBranch {
    /// Its name.
    pub name: String,
    /// Whether a partition that both have is read from this one.
    pub is_primary: bool,
}

impl OtherBranch {
    pub(super) fn parse(options: &Options) -> Result<Option<Self>> {
        let named = |key: &str| options.get(key).filter(|name| !name.trim().is_empty()).cloned();
        match (named(FALLBACK), named(PRIMARY)) {
            (None, None) => Ok(None),
            (Some(name), None) => Ok(Some(Self { name, is_primary: false })),
            (None, Some(name)) => Ok(Some(Self { name, is_primary: true })),
            (Some(_), Some(_)) => {
                Err(Error::invalid(format!("`{FALLBACK}` and `{PRIMARY}` cannot both be set")))
            }
        }
    }

    /// The key of the option that names it.
    pub fn option(&self) -> &'static str {
        if self.is_primary { PRIMARY } else { FALLBACK }
    }
}
