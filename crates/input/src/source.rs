//! A file or stream that can be read more than once.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use encoding_rs::{DecoderResult, Encoding};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use rowsmith_domain::{Error, ErrorKind, Result};

use crate::json_array;
use crate::remedy::Wording;
use crate::survey::Survey;

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
const CHUNK_BYTES: usize = 64 << 10;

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
    /// Whether it was a JSON array, whose objects are now its lines.
    was_array: bool,
    pub(crate) wording: Wording,
}

enum Content {
    Path(PathBuf),
    /// A copy of a stream, or of a file in the form that is read. It has no name, so it vanishes however the process ends.
    Copy(File),
}

impl Source {
    /// Opens `path`, where `-` is standard input.
    pub(crate) fn open(path: &Path, survey: &Survey<'_>) -> Result<Self> {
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
        let wording = survey.settings.wording;
        let mut source = Self { name, content, kind: Kind::Text, was_array: false, wording };
        source.prepare(survey).map_err(|error| error.within(&source))?;
        Ok(source)
    }

    /// Finds its kind, and replaces its content with a copy wherever that is not in a form to read.
    fn prepare(&mut self, survey: &Survey<'_>) -> Result<()> {
        let start = start_of(self.reader()?)?;
        if start.starts_with(GZIP) {
            self.rewrite(|file, copy| unpack(MultiGzDecoder::new(file), copy, survey))?;
        } else if start.starts_with(ZSTD) {
            let decoder = |file: File| zstd::Decoder::new(file).map_err(failure);
            self.rewrite(|file, copy| unpack(decoder(file)?, copy, survey))?;
        }
        self.kind = self.sniff()?;
        if self.kind != Kind::Text {
            return Ok(());
        }
        if let Some(name) = &survey.settings.encoding {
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
            self.was_array = true;
        }
        Ok(())
    }

    fn rewrite(&mut self, convert: impl FnOnce(File, &File) -> Result<()>) -> Result<()> {
        let copy = tempfile::tempfile().map_err(failure)?;
        convert(self.reader()?, &copy)?;
        self.content = Content::Copy(copy);
        Ok(())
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
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                Err(Error::invalid("it is a workbook or an archive; save it as CSV"))
            }
            _ => Ok(Kind::Text),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if self.was_array { f.write_str(" (with each object as a line)") } else { Ok(()) }
    }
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

fn unpack(mut packed: impl Read, mut copy: &File, survey: &Survey<'_>) -> Result<()> {
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        survey.check_wanted()?;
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
