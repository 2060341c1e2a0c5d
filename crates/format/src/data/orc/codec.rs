//! Compresses the streams and footers of an ORC file, block by block.

use std::io::Write;

use bytes::Bytes;
use flate2::write::DeflateEncoder;
use orc_rust::proto::CompressionKind;
use rowsmith_domain::options::Settings;
use rowsmith_domain::{Error, Result};

use crate::damage::checked_zstd;

/// Readers take no block above this size, compressed or not.
pub(super) const BLOCK_BYTES: usize = 256 << 10;
/// How much goes into one block. Bytes that zstd cannot compress grow by a few.
const BLOCK_CONTENT: usize = BLOCK_BYTES - 1024;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    None,
    Zlib,
    Snappy,
    Lz4,
    Zstd(i32),
}

impl Codec {
    pub(super) fn of(settings: &Settings) -> Result<Self> {
        match settings.codec() {
            "zstd" => Ok(Self::Zstd(settings.zstd_level)),
            "zlib" => Ok(Self::Zlib),
            "snappy" => Ok(Self::Snappy),
            "lz4" => Ok(Self::Lz4),
            "none" | "uncompressed" => Ok(Self::None),
            other => Err(Error::unsupported(format!(
                "compression `{other}` is not supported for writing ORC"
            ))),
        }
    }

    pub(super) fn kind(self) -> CompressionKind {
        match self {
            Self::None => CompressionKind::None,
            Self::Zlib => CompressionKind::Zlib,
            Self::Snappy => CompressionKind::Snappy,
            Self::Lz4 => CompressionKind::Lz4,
            Self::Zstd(_) => CompressionKind::Zstd,
        }
    }

    pub(super) fn compress(self, bytes: Vec<u8>) -> Result<Bytes> {
        if matches!(self, Self::None) {
            return Ok(bytes.into());
        }
        let mut framed = Vec::new();
        for block in bytes.chunks(BLOCK_CONTENT) {
            let compressed = self.compress_block(block)?;
            // A zstd frame is worth its checksum even where it saves nothing.
            let stays_plain = compressed.len() >= block.len() && !matches!(self, Self::Zstd(_));
            let stored = if stays_plain { block } else { &compressed };
            let header = stored.len() << 1 | usize::from(stays_plain);
            framed.extend_from_slice(&header.to_le_bytes()[..3]);
            framed.extend_from_slice(stored);
        }
        Ok(framed.into())
    }

    fn compress_block(self, block: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::None => Ok(block.to_vec()),
            Self::Zlib => {
                let mut encoder = DeflateEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(block).map_err(Error::internal_from)?;
                encoder.finish().map_err(Error::internal_from)
            }
            Self::Snappy => {
                snap::raw::Encoder::new().compress_vec(block).map_err(Error::internal_from)
            }
            Self::Lz4 => Ok(lz4_flex::block::compress(block)),
            Self::Zstd(level) => checked_zstd(block, level),
        }
    }
}
