//! A file's lines, numbered and of bounded length.

use std::io::{BufRead, BufReader, Read};

use rowsmith_domain::{Error, Result};

use crate::remedy::{Remedy, Wording};
use crate::source::{Source, failure, without_mark};

/// The longest record. It stops a stray quote or a file without line ends from filling memory.
pub(super) const MAX_RECORD_BYTES: usize = 64 << 20;

pub(super) struct Lines {
    reader: BufReader<Box<dyn Read + Send>>,
    number: u64,
    footer_line: Option<u64>,
    wording: Wording,
}

impl Lines {
    /// The lines of `source` that come before its `footer_line`.
    pub(super) fn new(source: &Source, footer_line: Option<u64>) -> Result<Self> {
        let decoded = without_mark(source.reader()?);
        let reader = BufReader::with_capacity(64 << 10, Box::new(decoded) as _);
        Ok(Self { reader, number: 0, footer_line, wording: source.wording })
    }

    /// The number of the line that was read last, from 1.
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    /// Passes over the lines up to and including `line`.
    pub(super) fn skip_through(&mut self, line: u64) -> Result<()> {
        while self.number < line && self.next()?.is_some() {}
        Ok(())
    }

    /// The next line with its end, which is LF, CRLF or CR.
    pub(super) fn next(&mut self) -> Result<Option<String>> {
        if self.footer_line == Some(self.number + 1) {
            return Ok(None);
        }
        let mut line = Vec::new();
        loop {
            let buffer = self.reader.fill_buf().map_err(failure)?;
            let taken = match (line.last(), buffer.first()) {
                (Some(b'\r'), Some(b'\n')) => 1,
                (Some(b'\r' | b'\n'), _) | (_, None) => break,
                _ => buffer
                    .iter()
                    .position(|byte| matches!(byte, b'\r' | b'\n'))
                    .map_or(buffer.len(), |end| end + 1),
            };
            line.extend_from_slice(&buffer[..taken]);
            self.reader.consume(taken);
            if line.len() > MAX_RECORD_BYTES {
                return Err(too_long(self.number + 1));
            }
        }
        if line.is_empty() {
            return Ok(None);
        }
        self.number += 1;
        let text =
            String::from_utf8(line).ok().filter(|text| self.number > 1 || !text.contains('\0'));
        text.map(Some).ok_or_else(|| {
            Error::invalid(format!(
                "line {} is not UTF-8 text; name its encoding with {}",
                self.number,
                self.wording.of(Remedy::Encoding)
            ))
        })
    }
}

pub(super) fn too_long(line: u64) -> Error {
    Error::invalid(format!("line {line}: the record is longer than {} MiB", MAX_RECORD_BYTES >> 20))
}
