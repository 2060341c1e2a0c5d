//! The end of an ORC file, which is checked before `orc-rust` gets it. That trusts what it says,
//! and a type that contains itself would overflow the stack.

use std::io::Read;
use std::ops::Range;

use bytes::Bytes;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CompressionKind, Footer, PostScript, StripeInformation, Type};
use orc_rust::reader::metadata::read_metadata;
use prost::Message;
use rowsmith_domain::types::MAX_TYPE_DEPTH;
use rowsmith_domain::{Error, Result};

/// How much of the end `orc-rust` reads before it knows the footer's length.
pub(super) const TAIL_BYTES: u64 = 16 << 10;
/// A block's header has 23 bits for its size.
const MAX_BLOCK_BYTES: u64 = 1 << 23;
/// With room to spare, so that a column that is a little too deep is refused by its name.
const MAX_LEVELS: usize = 2 * MAX_TYPE_DEPTH;

/// What the last bytes of a file say.
pub(super) struct Tail {
    pub(super) script: PostScript,
    /// Where the stripes' statistics start, which the footer follows.
    pub(super) start: u64,
}

impl Tail {
    /// From the `end` of a file of `size` bytes.
    pub(super) fn of(end: &[u8], size: u64) -> Result<Self> {
        let tail = Self::parse(end, size).ok_or_else(|| Error::corrupt("it has no ORC footer"))?;
        check_codec(&tail.script)?;
        Ok(tail)
    }

    fn parse(end: &[u8], size: u64) -> Option<Self> {
        let (length, rest) = end.split_last()?;
        let script = PostScript::decode(&rest[rest.len().checked_sub((*length).into())?..]).ok()?;
        let footer_end = size.checked_sub(u64::from(*length) + 1)?;
        let footer_start = footer_end.checked_sub(script.footer_length?)?;
        Some(Self { start: footer_start.checked_sub(script.metadata_length?)?, script })
    }

    pub(super) fn footer_range(&self) -> Range<u64> {
        let start = self.start + self.script.metadata_length();
        start..start + self.script.footer_length()
    }

    /// Decodes and checks the bytes in the [`footer_range`](Self::footer_range).
    pub(super) fn footer(&self, stored: Bytes) -> Result<Footer> {
        let footer: Footer = message(stored, self.compression()?)?;
        check_types(&footer.types)?;
        let end_of = |stripe: &StripeInformation| {
            let lengths = [stripe.index_length(), stripe.data_length(), stripe.footer_length()];
            lengths.into_iter().try_fold(stripe.offset(), u64::checked_add)
        };
        if !footer.stripes.iter().all(|stripe| end_of(stripe).is_some_and(|end| end <= self.start))
        {
            return Err(Error::corrupt("a stripe ends behind the start of the footer"));
        }
        Ok(footer)
    }

    /// `orc-rust` gives this only for a file that it has read, so it reads one without columns.
    fn compression(&self) -> Result<Option<Compression>> {
        if self.script.compression() == CompressionKind::None {
            return Ok(None);
        }
        let root = Type { kind: Some(Kind::Struct.into()), ..Type::default() };
        let footer = Footer { types: vec![root], ..Footer::default() }.encode_to_vec();
        let uncompressed_block = footer.len() << 1 | 1;
        let mut file = [&uncompressed_block.to_le_bytes()[..3], &footer].concat();
        let script = PostScript {
            footer_length: Some(file.len() as u64),
            metadata_length: Some(0),
            compression: self.script.compression,
            compression_block_size: self.script.compression_block_size,
            ..PostScript::default()
        };
        file.extend(script.encode_to_vec());
        file.push(script.encoded_len().to_le_bytes()[0]);
        Ok(read_metadata(&mut Bytes::from(file)).map_err(Error::internal_from)?.compression())
    }
}

/// The types must form a tree, in which each comes after its parent.
fn check_types(types: &[Type]) -> Result<()> {
    // Zero until a type's parent has been seen.
    let mut levels = vec![0; types.len()];
    for (index, parent) in types.iter().enumerate() {
        let level = levels[index] + 1;
        if level > MAX_LEVELS {
            return Err(Error::corrupt(format!(
                "types nest more than {MAX_TYPE_DEPTH} levels deep"
            )));
        }
        for child in parent.subtypes.iter().map(|child| *child as usize) {
            if child <= index || levels.get(child) != Some(&0) {
                return Err(Error::corrupt("its types do not form a tree"));
            }
            levels[child] = level;
        }
    }
    Ok(())
}

/// `orc-rust` would take a codec that it does not know for none, and allocate any block.
fn check_codec(script: &PostScript) -> Result<()> {
    const BROTLI: i32 = 6;
    if script.compression_block_size() > MAX_BLOCK_BYTES {
        return Err(Error::corrupt("its blocks are larger than ORC allows"));
    }
    match script.compression {
        Some(BROTLI) => Err(Error::unsupported("compression `brotli` is not supported for ORC")),
        Some(codec) => CompressionKind::try_from(codec).map(drop).map_err(Error::corrupt_from),
        None => Ok(()),
    }
}

/// Decodes a `stored` footer, of which `orc-rust` shows only a part.
pub(super) fn message<M: Message + Default>(
    stored: Bytes,
    compression: Option<Compression>,
) -> Result<M> {
    let mut bytes = Vec::new();
    let mut plain = Decompressor::new(stored, compression, Vec::new());
    plain.read_to_end(&mut bytes).map_err(Error::corrupt_from)?;
    M::decode(&bytes[..]).map_err(Error::corrupt_from)
}
