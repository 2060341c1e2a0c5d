//! The header of an Avro container file. `apache-avro` would parse the schema in each file anew,
//! which takes longer than all else in reading a small manifest.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use apache_avro::{Codec, Schema};
use rowsmith_domain::{Error, Result};

use crate::avro_blocks::MARKER_BYTES;
use crate::varint;

const MAGIC: &[u8] = b"Obj\x01";
/// A table has three kinds of manifest, each with a schema for each writer that it has had.
const MOST_KNOWN_SCHEMAS: usize = 16;

/// The start of a file, and the rest of it.
pub(crate) struct Header<'a> {
    entries: HashMap<&'a [u8], &'a [u8]>,
    /// What ends each block.
    pub(crate) marker: &'a [u8],
    pub(crate) blocks: &'a [u8],
}

impl<'a> Header<'a> {
    pub(crate) fn of(file: &'a [u8]) -> Result<Self> {
        let rest = file.strip_prefix(MAGIC).ok_or_else(|| Error::corrupt("it is not Avro"))?;
        Self::after_magic(rest).ok_or_else(|| Error::corrupt("its header is malformed"))
    }

    fn after_magic(mut rest: &'a [u8]) -> Option<Self> {
        let mut entries = HashMap::new();
        loop {
            let count = varint::take_signed(&mut rest)?;
            if count == 0 {
                let marker = rest.split_off(..MARKER_BYTES)?;
                return Some(Self { entries, marker, blocks: rest });
            }
            // A negative count is followed by the size of its entries.
            if count < 0 {
                varint::take_signed(&mut rest)?;
            }
            for _ in 0..count.unsigned_abs() {
                entries.insert(varint::take_sized(&mut rest)?, varint::take_sized(&mut rest)?);
            }
        }
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&'a [u8]> {
        self.entries.get(key.as_bytes()).copied()
    }

    pub(crate) fn codec(&self) -> Result<Codec> {
        let name = String::from_utf8_lossy(self.entry("avro.codec").unwrap_or(b"null"));
        name.parse().map_err(|_| Error::corrupt(format!("`{name}` is no compression of Avro")))
    }

    pub(crate) fn schema(&self) -> Result<Rc<Schema>> {
        let json = self.entry("avro.schema").ok_or_else(|| Error::corrupt("it has no schema"))?;
        parsed_schema(json)
    }
}

/// The schema that `json` spells. Each thread remembers the last few.
pub(crate) fn parsed_schema(json: &[u8]) -> Result<Rc<Schema>> {
    thread_local! {
        static KNOWN: RefCell<Vec<(Vec<u8>, Rc<Schema>)>> = RefCell::default();
    }
    KNOWN.with_borrow_mut(|known| {
        if let Some((_, schema)) = known.iter().find(|(spelling, _)| spelling == json) {
            return Ok(Rc::clone(schema));
        }
        let value = serde_json::from_slice(json).map_err(Error::corrupt_from)?;
        let schema = Rc::new(Schema::parse(value).map_err(Error::corrupt_from)?);
        known.truncate(MOST_KNOWN_SCHEMAS - 1);
        known.insert(0, (json.to_vec(), Rc::clone(&schema)));
        Ok(schema)
    })
}
