//! A file or stream that can be read more than once.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use rowsmith_domain::{Error, ErrorKind, Result};

/// What a file is, by its first bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Parquet,
    ArrowFile,
    ArrowStream,
    Text,
}

pub(crate) struct Source {
    name: String,
    content: Content,
    kind: Kind,
}

enum Content {
    Path(PathBuf),
    /// A copy of a stream. It has no name, so it vanishes however the process ends.
    Copy(File),
}

impl Source {
    /// Opens `path`, where `-` is standard input.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let copy = |stream: &mut dyn Read| {
            let mut copy = tempfile::tempfile()?;
            io::copy(stream, &mut copy).map(|_| Content::Copy(copy))
        };
        let content = match path {
            _ if is_stdin => copy(&mut io::stdin()),
            _ if path.is_file() => Ok(Content::Path(path.to_owned())),
            _ => File::open(path).and_then(|mut pipe| copy(&mut pipe)),
        };
        let content = content.map_err(|error| failure(error).within(&name))?;
        let mut source = Self { name, content, kind: Kind::Text };
        source.kind = source.sniff().map_err(|error| error.within(&source))?;
        Ok(source)
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    /// The content from its start. Use one at a time: those of a copy share their position.
    pub(crate) fn reader(&self) -> Result<File> {
        let file = match &self.content {
            Content::Path(path) => File::open(path),
            Content::Copy(file) => {
                file.try_clone().and_then(|mut file| file.rewind().map(|()| file))
            }
        };
        file.map_err(failure)
    }

    /// Whether its name ends in one of `extensions`, in any letter case.
    pub(crate) fn is_named(&self, extensions: &[&str]) -> bool {
        extensions.iter().any(|extension| self.name.to_lowercase().ends_with(extension))
    }

    /// An Arrow stream that is cut between two batches reads as a shorter one.
    fn check_stream_end(&self) -> Result<()> {
        let (mut file, mut end) = (self.reader()?, [0; 8]);
        match file.seek(io::SeekFrom::End(-8)).and_then(|_| file.read_exact(&mut end)) {
            Ok(()) if end == [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0] => Ok(()),
            _ => Err(Error::invalid("the Arrow stream is cut short: it has no end marker")),
        }
    }

    fn sniff(&self) -> Result<Kind> {
        let mut start = Vec::new();
        self.reader()?.take(8).read_to_end(&mut start).map_err(failure)?;
        match start.as_slice() {
            [b'P', b'A', b'R', b'1', ..] => Ok(Kind::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] => Ok(Kind::ArrowFile),
            [0xff, 0xff, 0xff, 0xff, ..] => self.check_stream_end().map(|()| Kind::ArrowStream),
            [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                Err(Error::invalid("it is compressed; unpack it first"))
            }
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                Err(Error::invalid("it is a workbook or an archive; save it as CSV"))
            }
            _ => Ok(Kind::Text),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// An error of a local file or stream.
pub(crate) fn failure(error: io::Error) -> Error {
    let kind = match error.kind() {
        io::ErrorKind::NotFound => ErrorKind::NotFound,
        io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
        io::ErrorKind::IsADirectory | io::ErrorKind::InvalidInput => ErrorKind::InvalidInput,
        _ => ErrorKind::Transport,
    };
    Error::caused_by(kind, error)
}
