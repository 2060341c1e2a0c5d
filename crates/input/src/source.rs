//! A file or stream that can be read more than once.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use encoding_rs::{DecoderResult, Encoding};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use rowsmith_domain::location::Location;
use rowsmith_domain::{Error, ErrorKind, Result};

use crate::columnar::has_orc_end;
use crate::files::Settings;
use crate::remedy::Wording;
use crate::remote::Remote;
use crate::workbook::Sheet;
use crate::{json_array, paths};

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const ZIP: &[u8] = b"PK\x03\x04";
const CHUNK_BYTES: usize = 64 << 10;

/// What a file is, by its first bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Parquet,
    Orc,
    ArrowFile,
    ArrowStream,
    Text,
}

/// What it takes to open a source.
#[derive(Clone, Copy)]
pub(crate) struct Opening<'a> {
    pub(crate) settings: &'a Arc<Settings>,
    pub(crate) remote: &'a Remote,
    pub(crate) is_abandoned: &'a AtomicBool,
}

impl Opening<'_> {
    pub(crate) fn check_wanted(&self) -> Result<()> {
        if self.is_abandoned.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Cancelled, "the files are no longer wanted"));
        }
        Ok(())
    }
}

pub(crate) struct Source {
    name: String,
    /// Where it can be opened again. A pipe cannot.
    path: Option<PathBuf>,
    content: Content,
    kind: Kind,
    lines: LinesAre,
    pub(crate) wording: Wording,
}

enum Content {
    Path(PathBuf),
    /// A copy of a stream, or of a file in the form that is read. It has no name, so it vanishes
    /// however the process ends.
    Copy(File),
    /// A copy that is made anew for each reading.
    Released(PathBuf, Arc<Settings>, Remote),
}

/// What the lines of a text stand for in the user's file.
enum LinesAre {
    Lines,
    ObjectsOfArray,
    RowsOf(Sheet),
}

impl Source {
    /// Opens `path`, which may be a URL, or `-` for standard input.
    pub(crate) fn open(path: &Path, opening: &Opening<'_>) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let stored = paths::on_a_store(path);
        let is_pipe = is_stdin || (stored.is_none() && !path.is_file());
        let content = match stored {
            Some(location) => download(&location, opening),
            None if is_stdin => copy_of(io::stdin()),
            None if is_pipe => File::open(path).map_err(failure).and_then(copy_of),
            None => Ok(Content::Path(path.to_owned())),
        };
        let mut source = Self {
            content: content.map_err(|error| error.within(&name))?,
            name,
            path: (!is_pipe).then(|| path.to_owned()),
            kind: Kind::Text,
            lines: LinesAre::Lines,
            wording: opening.settings.wording,
        };
        source.prepare(opening).map_err(|error| error.within(&source))?;
        Ok(source)
    }

    /// Finds its kind, and replaces its content with a copy wherever that is not in a form to read.
    fn prepare(&mut self, opening: &Opening<'_>) -> Result<()> {
        let start = start_of(self.reader()?)?;
        if start.starts_with(GZIP) {
            self.rewrite(|file, copy| unpack(MultiGzDecoder::new(file), copy, opening))?;
        } else if start.starts_with(ZSTD) {
            let decoder = |file: File| zstd::Decoder::new(file).map_err(failure);
            self.rewrite(|file, copy| unpack(decoder(file)?, copy, opening))?;
        }
        if start_of(self.reader()?)?.starts_with(ZIP) {
            let sheet = self.rewrite(|file, copy| Sheet::write_lines(file, copy, opening))?;
            self.lines = LinesAre::RowsOf(sheet);
            return Ok(());
        }
        self.kind = self.sniff()?;
        if self.kind != Kind::Text {
            return Ok(());
        }
        if let Some(name) = &opening.settings.encoding {
            let unknown = || Error::invalid(format!("`{name}` is no encoding that is known"));
            // Python and the web spell some names differently, such as `latin-1` and `euc_kr`.
            let spellings = [name.clone(), name.replace('_', "-"), name.replace(['-', '_'], "")];
            let named = |name: &String| Encoding::for_label_no_replacement(name.as_bytes());
            let encoding = spellings.iter().find_map(named).ok_or_else(unknown)?;
            self.rewrite(|file, copy| transcode(file, encoding, copy))?;
        }
        if json_array::starts(&start_of(without_mark(self.reader()?))?) {
            self.rewrite(|file, copy| {
                json_array::write_lines(BufReader::new(without_mark(file)), BufWriter::new(copy))
            })?;
            self.lines = LinesAre::ObjectsOfArray;
        }
        Ok(())
    }

    fn rewrite<T>(&mut self, convert: impl FnOnce(File, &File) -> Result<T>) -> Result<T> {
        let copy = tempfile::tempfile().map_err(failure)?;
        let converted = convert(self.reader()?, &copy)?;
        self.content = Content::Copy(copy);
        Ok(converted)
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    /// The sheet whose rows are its lines, if it is a workbook.
    pub(crate) fn sheet(&self) -> Option<&Sheet> {
        match &self.lines {
            LinesAre::RowsOf(sheet) => Some(sheet),
            _ => None,
        }
    }

    /// The size of its temporary copy, if it has one.
    pub(crate) fn copied_bytes(&self) -> Option<u64> {
        let Content::Copy(file) = &self.content else { return None };
        file.metadata().ok().map(|facts| facts.len())
    }

    /// Gives up its temporary copy, if that can be made again.
    pub(crate) fn release(&mut self, opening: &Opening<'_>) {
        if let Some(path) = self.path.clone() {
            let settings = Arc::clone(opening.settings);
            self.content = Content::Released(path, settings, opening.remote.clone());
        }
    }

    /// The content from its start. Use one at a time: those of a copy share their position.
    pub(crate) fn reader(&self) -> Result<File> {
        let file = match &self.content {
            Content::Path(path) => File::open(path),
            Content::Copy(file) => {
                file.try_clone().and_then(|mut file| file.rewind().map(|()| file))
            }
            Content::Released(path, settings, remote) => {
                let opening = Opening { settings, remote, is_abandoned: &AtomicBool::new(false) };
                return Self::open(path, &opening)?.reader();
            }
        };
        file.map_err(failure)
    }

    /// Whether its name ends in one of `extensions`, in any letter case.
    pub(crate) fn is_named(&self, extensions: &[&str]) -> bool {
        let name = self.name.to_lowercase();
        let unpacked = name.trim_end_matches(".gz").trim_end_matches(".zst");
        extensions.iter().any(|extension| unpacked.ends_with(extension))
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
                Err(Error::invalid("it is compressed twice; unpack it first"))
            }
            [b'O', b'R', b'C', ..]
                if self.is_named(&[".orc"]) || has_orc_end(self.reader()?).map_err(failure)? =>
            {
                Ok(Kind::Orc)
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Err(Error::invalid(
                "it is an xls workbook or has a password; save it as xlsx without one",
            )),
            _ => Ok(Kind::Text),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        match &self.lines {
            LinesAre::Lines => Ok(()),
            LinesAre::ObjectsOfArray => f.write_str(" (with each object as a line)"),
            LinesAre::RowsOf(sheet) => write!(f, " (sheet {:?})", sheet.name),
        }
    }
}

fn copy_of(mut stream: impl Read) -> Result<Content> {
    let mut copy = tempfile::tempfile().map_err(failure)?;
    io::copy(&mut stream, &mut copy).map_err(failure)?;
    Ok(Content::Copy(copy))
}

fn download(location: &Location, opening: &Opening<'_>) -> Result<Content> {
    let mut copy = tempfile::tempfile().map_err(failure)?;
    opening.remote.download(location, |piece| {
        opening.check_wanted()?;
        copy.write_all(piece).map_err(failure)
    })?;
    Ok(Content::Copy(copy))
}

fn start_of(content: impl Read) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    content.take(4 << 10).read_to_end(&mut start).map_err(failure)?;
    Ok(start)
}

/// The text of `file` without a byte-order mark, and as UTF-8 if that says it is UTF-16.
pub(crate) fn without_mark(file: File) -> impl Read + Send {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file)
}

fn unpack(mut packed: impl Read, mut copy: &File, opening: &Opening<'_>) -> Result<()> {
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        opening.check_wanted()?;
        let damaged = |error: io::Error| Error::invalid_from(error).within("it cannot be unpacked");
        match packed.read(&mut chunk).map_err(damaged)? {
            0 => return Ok(()),
            length => copy.write_all(&chunk[..length]).map_err(failure)?,
        }
    }
}

/// Copies `file` as UTF-8. Bytes that `encoding` lacks are refused, not replaced.
fn transcode(mut file: File, encoding: &'static Encoding, mut copy: &File) -> Result<()> {
    let mut decoder = encoding.new_decoder();
    let mut chunk = vec![0; CHUNK_BYTES];
    // No byte becomes more than three, also with those that the last chunk left over.
    let mut text = vec![0; 4 * CHUNK_BYTES];
    let mut line = 1;
    loop {
        let length = file.read(&mut chunk).map_err(failure)?;
        let (result, _, written) =
            decoder.decode_to_utf8_without_replacement(&chunk[..length], &mut text, length == 0);
        line += text[..written].iter().filter(|byte| **byte == b'\n').count();
        if result != DecoderResult::InputEmpty {
            return Err(Error::invalid(format!("line {line} is not {} text", encoding.name())));
        }
        if length == 0 {
            return Ok(());
        }
        copy.write_all(&text[..written]).map_err(failure)?;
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
