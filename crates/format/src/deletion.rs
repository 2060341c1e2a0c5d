//! Deletion vectors in index files. Agrees with Java's `DeletionFileWriter`.

use bytes::Bytes;
use roaring::{RoaringBitmap, RoaringTreemap};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::location::Location;
use rowsmith_domain::manifest::VectorSlot;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Storage;

use crate::damage::{check_count, decoding, has_checksum, required};

const VERSION: u8 = 1;
const MAGIC_32: [u8; 4] = 1_581_511_376_u32.to_be_bytes();
const MAGIC_64: [u8; 4] = 1_681_511_377_u32.to_le_bytes();
/// A record's size in front of its payload, and its checksum after.
const FRAME: u32 = 8;

/// The positions of the deleted rows of `group`.
pub async fn deleted_rows(storage: &dyn Storage, group: &FileGroup) -> Result<RoaringBitmap> {
    let Some(vector) = &group.deletions else { return Ok(RoaringBitmap::new()) };
    let start = u64::from(vector.slot.offset).min(vector.file_size);
    let end = (start + u64::from(vector.slot.length) + u64::from(FRAME)).min(vector.file_size);
    let read = storage.read_ranges(&vector.file, std::slice::from_ref(&(start..end))).await;
    let record = required(&vector.file, read)?.concat();
    decoding(&vector.file, || {
        let deleted = decode(&record, &vector.slot)?;
        match deleted.max().filter(|last| u64::from(*last) >= group.rows()) {
            Some(last) => Err(Error::corrupt(format!("it deletes row {last} of {}", group.rows()))),
            None => Ok(deleted),
        }
    })
}

/// The vectors in these `slots` of an index file of `size` bytes.
pub async fn read_file(
    storage: &dyn Storage,
    file: &Location,
    size: u64,
    slots: &[VectorSlot],
) -> Result<Vec<RoaringBitmap>> {
    let bytes = required(file, storage.read(file).await)?;
    decoding(file, || {
        check_count("bytes", bytes.len() as u64, size)?;
        if bytes.first() != Some(&VERSION) {
            return Err(Error::corrupt("it is no file of deletion vectors"));
        }
        let record = |slot: &VectorSlot| bytes.get(slot.offset as usize..).unwrap_or_default();
        slots.iter().map(|slot| decode(record(slot), slot)).collect()
    })
}

fn decode(record: &[u8], slot: &VectorSlot) -> Result<RoaringBitmap> {
    let fault = |what| Error::corrupt(format!("the vector of {} {what}", slot.data_file));
    let unframe = || {
        let (size, rest) = record.split_first_chunk()?;
        let (payload, rest) = rest.split_at_checked(u32::from_be_bytes(*size) as usize)?;
        Some((payload, u32::from_be_bytes(*rest.first_chunk()?)))
    };
    let (payload, checksum) = unframe().ok_or_else(|| fault("is cut short"))?;
    if !has_checksum(payload, checksum) {
        return Err(fault("fails its checksum"));
    }
    let (deleted, counted_frame) = match payload.split_first_chunk() {
        Some((&MAGIC_32, bits)) => (RoaringBitmap::deserialize_from(bits).ok(), 0),
        Some((&MAGIC_64, bits)) => (narrowed(bits), FRAME),
        _ => return Err(fault("has an unknown magic number")),
    };
    let deleted = deleted.ok_or_else(|| fault("is no bitmap of row positions"))?;
    let length = payload.len() as u64 + u64::from(counted_frame);
    check_count("bytes in a vector", length, slot.length.into())?;
    slot.cardinality.map_or(Ok(()), |count| check_count("deleted rows", deleted.len(), count))?;
    Ok(deleted)
}

fn narrowed(bits: &[u8]) -> Option<RoaringBitmap> {
    let wide = RoaringTreemap::deserialize_from(bits).ok()?;
    let mut parts = wide.bitmaps().filter(|(_, bitmap)| !bitmap.is_empty());
    match (parts.next(), parts.next()) {
        (None, _) => Some(RoaringBitmap::new()),
        (Some((0, low)), None) => Some(low.clone()),
        _ => None,
    }
}

/// An index file being put together.
#[derive(Debug)]
pub struct VectorFile {
    bytes: Vec<u8>,
    slots: Vec<VectorSlot>,
    wide: bool,
}

impl VectorFile {
    /// An empty file of 64-bit vectors if `wide`, else of 32-bit ones.
    pub fn new(wide: bool) -> Self {
        Self { bytes: vec![VERSION], slots: Vec::new(), wide }
    }

    /// Its size so far.
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// Adds the vector of `data_file`.
    pub fn push(&mut self, data_file: String, mut deleted: RoaringBitmap) -> Result<()> {
        deleted.optimize();
        let cardinality = Some(deleted.len());
        let mut payload = if self.wide { MAGIC_64 } else { MAGIC_32 }.to_vec();
        let written = match self.wide {
            true => RoaringTreemap::from_bitmaps([(0, deleted)]).serialize_into(&mut payload),
            false => deleted.serialize_into(&mut payload),
        };
        written.map_err(Error::internal_from)?;
        let as_int = |n: usize| i32::try_from(n).map(i32::cast_unsigned).map_err(Error::internal);
        let (offset, size) = (as_int(self.bytes.len())?, as_int(payload.len())?);
        let checksum = crc32fast::hash(&payload);
        self.bytes.extend([&size.to_be_bytes(), &payload[..], &checksum.to_be_bytes()].concat());
        let length = if self.wide { size + FRAME } else { size };
        self.slots.push(VectorSlot { data_file, offset, length, cardinality });
        Ok(())
    }

    /// The file's content, and where each vector is.
    pub fn finish(self) -> (Bytes, Vec<VectorSlot>) {
        (self.bytes.into(), self.slots)
    }
}
