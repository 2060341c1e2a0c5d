//! A local file that gets its name only once it is whole.

use std::fs::{self, File};
use std::io::{self, IoSlice, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tempfile::TempPath;

/// Only cleaning lists such a file, to remove one that a killed writer has left.
pub(super) const DRAFT_PREFIX: &str = ".draft-";

/// A file beside its target, under a name of its own. It is removed when dropped.
pub(super) struct Draft {
    file: Arc<File>,
    path: TempPath,
    target: PathBuf,
    /// Whether the file and its name reach the disk before it counts as written.
    syncs: bool,
}

impl Draft {
    /// Starts an empty file, and makes its directory if that is missing.
    pub(super) fn start(target: PathBuf, syncs: bool) -> io::Result<Self> {
        let directory = directory_of(&target);
        make_directory(directory, syncs)?;
        let (file, path) = tempfile::Builder::new()
            .prefix(DRAFT_PREFIX)
            .make_in(directory, |path| File::create_new(path))?
            .into_parts();
        Ok(Self { file: file.into(), path, target, syncs })
    }

    /// A draft with all its `content`, ready to get its name.
    pub(super) fn of(target: PathBuf, content: Bytes, syncs: bool) -> io::Result<Self> {
        let draft = Self::start(target, syncs)?;
        write_all(draft.file(), &[content])?;
        draft.sync()?;
        Ok(draft)
    }

    pub(super) fn file(&self) -> &Arc<File> {
        &self.file
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        if self.syncs { self.file().sync_all() } else { Ok(()) }
    }

    /// Gives it its name, in place of any file that has it.
    pub(super) fn replace(self) -> io::Result<()> {
        self.path.persist(&self.target)?;
        sync_name(&self.target, self.syncs)
    }

    /// Gives it its name, unless that is taken. The caller must still call [`sync_name`].
    pub(super) fn link(self) -> io::Result<()> {
        fs::hard_link(&self.path, &self.target)
    }
}

/// Makes `directory` and any missing one above it.
pub(super) fn make_directory(directory: &Path, syncs: bool) -> io::Result<()> {
    let missing = Vec::from_iter(directory.ancestors().take_while(|above| !above.is_dir()));
    if missing.is_empty() {
        return Ok(());
    }
    fs::create_dir_all(directory)?;
    missing.into_iter().try_for_each(|made| sync_name(made, syncs))
}

/// Makes the name of `path` last through a power cut, if the caller `syncs`.
pub(super) fn sync_name(path: &Path, syncs: bool) -> io::Result<()> {
    if syncs && cfg!(unix) { File::open(directory_of(path))?.sync_all() } else { Ok(()) }
}

fn directory_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

pub(super) fn write_all(mut file: &File, pieces: &[Bytes]) -> io::Result<()> {
    let mut slices = Vec::from_iter(
        pieces.iter().filter(|piece| !piece.is_empty()).map(|piece| IoSlice::new(piece)),
    );
    let mut rest = slices.as_mut_slice();
    while !rest.is_empty() {
        match file.write_vectored(rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut rest, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
