//! Where a table and its files are. Agrees with Java's `FileStorePathFactory`.

use std::fmt;
use std::sync::Arc;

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

    /// The scheme and bucket, such as `s3://lake`; none for a local file.
    pub fn origin(&self) -> Option<&str> {
        let (scheme, rest) = self
            .0
            .split_once("://")
            .filter(|(scheme, _)| *scheme != "file" && !scheme.contains('/'))?;
        Some(&self.0[..scheme.len() + "://".len() + rest.find('/').unwrap_or(rest.len())])
    }

    /// What follows the origin, or a local file's path.
    pub fn path(&self) -> &str {
        let local =
            || self.0.strip_prefix("file://").or(self.0.strip_prefix("file:")).unwrap_or(&self.0);
        self.origin().map_or_else(local, |origin| &self.0[origin.len()..])
    }

    /// The directory that holds it.
    #[must_use]
    pub fn parent(&self) -> Self {
        Self::new(&self.0[..self.0.len() - self.name().len()])
    }

    /// Whether `file` lies below this directory, by a path that does not step out of it.
    pub fn holds(&self, file: &Self) -> bool {
        let below = file.path().strip_prefix(self.path()).and_then(|rest| rest.strip_prefix('/'));
        self.origin() == file.origin()
            && below.is_some_and(|rest| rest.split(['/', '\\']).all(|part| part != ".."))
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

/// What a catalog server knows a table by.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// Its database.
    pub database: String,
    /// Its name there.
    pub name: String,
    /// Tells it from an earlier table of that name.
    pub id: Option<String>,
    /// Whether it keeps its snapshots by itself, and the server only lists it.
    pub is_external: bool,
    is_placed: bool,
}

/// One branch of one table. Two are equal if they have the same directory and branch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TableRef {
    root: Location,
    branch: Option<String>,
    #[serde(skip)]
    listing: Option<Arc<Listing>>,
}

impl PartialEq for TableRef {
    fn eq(&self, other: &Self) -> bool {
        (&self.root, &self.branch) == (&other.root, &other.branch)
    }
}

impl Eq for TableRef {}

impl TableRef {
    /// The main branch of the table in the directory `root`.
    pub fn new(root: Location) -> Self {
        Self { root, branch: None, listing: None }
    }

    /// A table that gets its directory from a server, once it is created.
    pub fn unplaced(database: &str, name: &str) -> Self {
        let listing = Listing {
            database: database.to_owned(),
            name: name.to_owned(),
            id: None,
            is_external: false,
            is_placed: false,
        };
        Self {
            listing: Some(listing.into()),
            ..Self::new(Location::new(&format!("{database}.{name}")))
        }
    }

    /// The same table, as its server describes it.
    #[must_use]
    pub fn placed(self, root: Location, id: Option<String>, is_external: bool) -> Self {
        let listing = self.listing.map(|listing| {
            Listing { id, is_external, is_placed: true, ..Arc::unwrap_or_clone(listing) }.into()
        });
        Self { root, branch: self.branch, listing }
    }

    /// What its server knows it by, if it has one.
    pub fn listing(&self) -> Option<&Listing> {
        self.listing.as_deref()
    }

    /// Whether its directory is known.
    pub fn is_placed(&self) -> bool {
        self.listing().is_none_or(|listing| listing.is_placed)
    }

    /// Another branch of the same table.
    pub fn on_branch(&self, name: &str) -> Result<Self> {
        check_name("branch name", name)?;
        let branch = (name != MAIN_BRANCH).then(|| name.to_owned());
        Ok(Self { branch, ..self.clone() })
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

    /// The hint that names the earliest snapshot.
    pub fn earliest_hint(&self) -> Location {
        self.snapshot_directory().join("EARLIEST")
    }

    /// The directory of the changelogs that have outlived their snapshots.
    pub fn changelog_directory(&self) -> Location {
        self.branch_root().join("changelog")
    }

    /// The copy of a snapshot that keeps its changelog after it has expired.
    #[doc(hidden)]
    pub fn changelog_file(&self, id: SnapshotId) -> Location {
        self.changelog_directory().join(&format!("changelog-{id}"))
    }

    /// The directory of the consumers' positions.
    pub fn consumer_directory(&self) -> Location {
        self.branch_root().join("consumer")
    }

    /// The directory of the values that jobs have saved. It is none of those in which Java's
    /// `OrphanFilesClean` looks.
    #[doc(hidden)]
    pub fn job_directory(&self) -> Location {
        self.branch_root().join("rowsmith-jobs")
    }

    /// A tag's file.
    pub fn tag_file(&self, name: &str) -> Result<Location> {
        check_name("tag name", name)?;
        Ok(self.tag_directory().join(&format!("tag-{name}")))
    }

    /// The file in which a reader that follows the branch keeps its position.
    pub fn consumer_file(&self, name: &str) -> Result<Location> {
        check_name("consumer name", name)?;
        Ok(self.consumer_directory().join(&format!("consumer-{name}")))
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
