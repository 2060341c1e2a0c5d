//! ORC input.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::data::Standalone;

use super::Stored;

/// Whether `file`, which starts with `ORC`, also ends as ORC does. A CSV file may start with `ORCID`.
pub(crate) fn has_orc_end(mut file: File) -> io::Result<bool> {
    let mut end = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(5)))?;
    file.read_to_end(&mut end)?;
    Ok(matches!(end[..], [3, b'O', b'R', b'C', _]))
}

pub(super) fn open(file: File) -> Result<Stored> {
    let Standalone { schema, rows, batches } = Standalone::orc(file).map_err(as_bad_input)?;
    let batches = Box::new(batches.map(|batch| batch.map_err(as_bad_input)));
    Ok(Stored { schema, batches, rows: Some(rows) })
}

/// The kind `Corrupt` would tell the user that the table is damaged.
fn as_bad_input(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Corrupt => error.restated(ErrorKind::InvalidInput, &error),
        _ => error,
    }
}
