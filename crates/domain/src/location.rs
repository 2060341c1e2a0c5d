//! Where a table and its files are. Agrees with Java's `FileStorePathFactory`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::{SchemaId, SnapshotId};
use crate::{Error, Result};

/// The branch that lives in the table's own directory.
pub const MAIN_BRANCH: &str = "main";

/// A file or directory: an absolute path, or a URL such as `file:/data/t`.
///
/// The text is literal. A `%` in it is part of the name and is never encoded or decoded.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Location(String);

impl Location {
    /// Wraps `text`, dropping slashes at its end.
    pub fn new(text: &str) -> Self {
        Self(text.trim_end_matches('/').to_owned())
    }

    /// The location of `child` below this one.
    #[must_use]
    pub fn join(&self, child: &str) -> Self {
        Self(format!("{}/{child}", self.0))
    }

    /// The last part of the path.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// The location as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Refuses a name that would leave, or change the meaning of, the path it is put into.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    let is_special = |c: char| matches!(c, '/' | '\\') || c.is_control();
    if name.trim().is_empty() || name == "." || name == ".." || name.contains(is_special) {
        return Err(Error::invalid(format!(
            "{name:?} cannot be a {what}: it is blank, a dot path, or holds a slash or control \
             character"
        )));
    }
    Ok(())
}

/// One branch of one table.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TableRef {
    root: Location,
    branch: Option<String>,
}

impl TableRef {
    /// The main branch of the table in the directory `root`.
    pub fn new(root: Location) -> Self {
        Self { root, branch: None }
    }

    /// Another branch of the same table.
    pub fn on_branch(&self, name: &str) -> Result<Self> {
        check_name("branch name", name)?;
        let branch = (name != MAIN_BRANCH).then(|| name.to_owned());
        Ok(Self { root: self.root.clone(), branch })
    }

    /// The table's directory, which all its branches share.
    pub fn root(&self) -> &Location {
        &self.root
    }

    /// The branch's name.
    pub fn branch(&self) -> &str {
        self.branch.as_deref().unwrap_or(MAIN_BRANCH)
    }

    /// The directory that holds a directory for each branch but the main one.
    pub fn branch_directory(&self) -> Location {
        self.root.join("branch")
    }

    /// The directory of the branch's schema files.
    pub fn schema_directory(&self) -> Location {
        self.branch_root().join("schema")
    }

    /// The directory of the branch's snapshot files and hints.
    pub fn snapshot_directory(&self) -> Location {
        self.branch_root().join("snapshot")
    }

    /// The directory of the branch's tags.
    pub fn tag_directory(&self) -> Location {
        self.branch_root().join("tag")
    }

    /// A schema's file.
    pub fn schema_file(&self, id: SchemaId) -> Location {
        self.schema_directory().join(&format!("schema-{id}"))
    }

    /// A snapshot's file.
    pub fn snapshot_file(&self, id: SnapshotId) -> Location {
        self.snapshot_directory().join(&format!("snapshot-{id}"))
    }

    /// The hint that names the latest snapshot.
    pub fn latest_hint(&self) -> Location {
        self.snapshot_directory().join("LATEST")
    }

    /// A tag's file.
    pub fn tag_file(&self, name: &str) -> Result<Location> {
        check_name("tag name", name)?;
        Ok(self.tag_directory().join(&format!("tag-{name}")))
    }

    /// The file in which a reader that follows the branch keeps its position.
    pub fn consumer_file(&self, name: &str) -> Result<Location> {
        check_name("consumer name", name)?;
        Ok(self.branch_root().join(&format!("consumer/consumer-{name}")))
    }

    /// A manifest, manifest list or index manifest.
    pub fn manifest_file(&self, name: &str) -> Location {
        self.root.join("manifest").join(name)
    }

    fn branch_root(&self) -> Location {
        match &self.branch {
            None => self.root.clone(),
            Some(name) => self.branch_directory().join(&format!("branch-{name}")),
        }
    }
}

impl fmt::Display for TableRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.branch {
            None => write!(f, "{}", self.root),
            Some(name) => write!(f, "{} (branch {name})", self.root),
        }
    }
}
