//! Arrow IPC input, as a file or as a stream.

use std::fs::File;
use std::io::{self, BufRead};

use arrow::ipc::reader::{FileReader, StreamReader};
use arrow::ipc::root_as_footer;
use rowsmith_domain::{Error, Result};

use super::{Stored, joined};
use crate::source::failure;

const MAGIC: &str = "ARROW1";

pub(super) fn open_file(mut file: File) -> Result<Stored> {
    if follows_another_file(&mut file).map_err(failure)? {
        return Err(joined::refusal());
    }
    let reader = FileReader::try_new_buffered(file, None).map_err(Error::invalid_from)?;
    let schema = reader.schema();
    let batches = Box::new(reader.map(|batch| batch.map_err(Error::invalid_from)));
    Ok(Stored { schema, batches, rows: None })
}

/// A damaged footer is left for the reader to refuse.
fn follows_another_file(file: &mut File) -> io::Result<bool> {
    let range = joined::footer_range(file, MAGIC)?;
    let bytes = joined::read(file, range)?;
    let Ok(footer) = root_as_footer(&bytes) else { return Ok(false) };
    let mut data_end = 0;
    for block in footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten() {
        let length = block.bodyLength().saturating_add(block.metaDataLength().into());
        data_end = data_end.max(block.offset().saturating_add(length));
    }
    joined::follows_another(file, MAGIC, data_end)
}

pub(super) fn open_stream(file: File) -> Result<Stored> {
    let mut reader = StreamReader::try_new_buffered(file, None).map_err(Error::invalid_from)?;
    let schema = reader.schema();
    let batches = std::iter::from_fn(move || {
        if let Some(batch) = reader.next() {
            return Some(batch.map_err(Error::invalid_from));
        }
        match reader.get_mut().fill_buf() {
            Ok([]) => None,
            Ok(_) => Some(Err(joined::refusal())),
            Err(error) => Some(Err(failure(error))),
        }
    });
    Ok(Stored { schema, batches: Box::new(batches), rows: None })
}
