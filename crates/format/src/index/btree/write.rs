//! Writes a btree from keys in order.

use roaring::RoaringTreemap;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::types::TypeKind;
use rowsmith_domain::{Error, Result};

use super::FOOTER_END;
use super::block::{BlockEncoder, TRAILER_BYTES};
use crate::index::keys;
use crate::varint;

const BLOCK_BYTES: usize = 64 << 10;

/// Takes rows in the order of their keys, and gives the file piece by piece.
pub struct BtreeEncoder {
    kind: TypeKind,
    first_key: Option<Vec<u8>>,
    /// The last key, with the positions of its rows so far.
    open: Option<(Vec<u8>, Vec<u64>)>,
    block: BlockEncoder,
    index: BlockEncoder,
    nulls: RoaringTreemap,
    ready: Vec<u8>,
    size: u64,
}

impl BtreeEncoder {
    /// For keys of `kind`.
    pub fn new(kind: TypeKind) -> Self {
        let (block, index, nulls) = Default::default();
        Self { kind, first_key: None, open: None, block, index, nulls, ready: Vec::new(), size: 0 }
    }

    /// Takes the row at `position`.
    pub fn push(&mut self, key: &Datum, position: u64) -> Result<()> {
        if *key == Datum::Null {
            self.nulls.insert(position);
            return Ok(());
        }
        let key = keys::encode(&self.kind, key);
        if self.open.as_ref().is_some_and(|(open, _)| *open != key) {
            self.end_key(BLOCK_BYTES)?;
        }
        self.first_key.get_or_insert_with(|| key.clone());
        self.open.get_or_insert((key, Vec::new())).1.push(position);
        Ok(())
    }

    /// The next bytes of the file.
    pub fn take_ready(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.ready)
    }

    /// The last bytes of the file, and its metadata.
    pub fn finish(mut self) -> Result<(Vec<u8>, Vec<u8>)> {
        let mut meta = Vec::new();
        for key in [self.first_key.as_ref(), self.open.as_ref().map(|(key, _)| key)]
            .map(|key| key.map_or(&[][..], Vec::as_slice))
        {
            meta.extend(
                u32::try_from(key.len()).map_err(Error::internal)?.to_le_bytes().iter().chain(key),
            );
        }
        meta.extend([
            (!self.nulls.is_empty()).into(),
            1,
            if self.first_key.is_none() { 3 } else { 0 },
        ]);
        self.end_key(0)?;

        let mut nulls = (0, 0);
        if !self.nulls.is_empty() {
            let mut bitmap = Vec::new();
            self.nulls.serialize_into(&mut bitmap).map_err(Error::internal_from)?;
            bitmap.extend(crc32fast::hash(&bitmap).to_le_bytes());
            nulls = self.emit(bitmap, 4);
        }
        let index = std::mem::take(&mut self.index).finish()?;
        let index = self.emit(index, TRAILER_BYTES);
        // There is no bloom filter.
        self.ready.extend([0; 20]);
        for (offset, size) in [index, nulls] {
            self.ready.extend(
                offset
                    .to_le_bytes()
                    .into_iter()
                    .chain(u32::try_from(size).map_err(Error::internal)?.to_le_bytes()),
            );
        }
        self.ready.extend(FOOTER_END);
        Ok((self.ready, meta))
    }

    /// Also ends the block if that has reached `block_bytes`.
    fn end_key(&mut self, block_bytes: usize) -> Result<()> {
        let Some((key, positions)) = self.open.take() else { return Ok(()) };
        self.block.push(&key, &varints([positions.len() as u64].into_iter().chain(positions)));
        if self.block.size() >= block_bytes {
            let block = std::mem::take(&mut self.block).finish()?;
            let (offset, size) = self.emit(block, TRAILER_BYTES);
            self.index.push(&key, &varints([offset, size]));
        }
        Ok(())
    }

    /// Appends `bytes`, and returns their offset and their size without their `trailer`.
    fn emit(&mut self, bytes: Vec<u8>, trailer: u64) -> (u64, u64) {
        let handle = (self.size, bytes.len() as u64 - trailer);
        self.size += bytes.len() as u64;
        self.ready.extend(bytes);
        handle
    }
}

fn varints(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.into_iter().for_each(|number| varint::put_unsigned(&mut bytes, number.into()));
    bytes
}
