//! Encodes rows as blocks, on any thread, and lays blocks out as files.

use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use rowsmith_domain::file::FileFormat;
use rowsmith_domain::options::Settings;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Pieces;

use super::avro::AvroLayout;
use super::not_built;
#[cfg(feature = "orc")]
use super::orc::{OrcLayout, Stripe};
use super::parquet::{Assembler, Encoder, RowGroup};

/// Encoded rows on their way into a file.
pub enum Block {
    /// Of a Parquet file.
    Parquet(RowGroup),
    /// Of an ORC or Avro file.
    Run(Run),
}

/// An ORC stripe, or some Avro blocks.
pub struct Run {
    /// Each column's statistics. These encoders gather none, so the caller may put its own here.
    pub stats: Vec<ColumnStats>,
    pub(super) rows: u64,
    pub(super) part: Part,
}

pub(super) enum Part {
    #[cfg(feature = "orc")]
    Orc(Stripe),
    Avro(Bytes),
}

impl Block {
    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        match self {
            Self::Parquet(group) => group.rows,
            Self::Run(run) => run.rows,
        }
    }
}

/// Lays blocks out as one file.
pub trait Layout: Send {
    /// The bytes that `block` adds.
    fn append(&mut self, block: Block) -> Result<Pieces>;

    /// The last bytes, and each column's statistics if the format has them at hand.
    fn finish(&mut self) -> Result<(Bytes, Option<Vec<ColumnStats>>)>;
}

/// How a table's settings say that some columns are written.
pub struct Encoding {
    columns: Vec<Field>,
    settings: Settings,
    format: Format,
}

/// For ORC and Avro, the layout of an empty file, which each new file starts as a clone of.
enum Format {
    Parquet(Arc<Encoder>),
    #[cfg(feature = "orc")]
    Orc(Box<OrcLayout>),
    Avro(Box<AvroLayout>),
}

impl Encoding {
    /// Refuses settings that cannot be followed, before any file is started.
    pub fn new(columns: &[Field], settings: &Settings) -> Result<Self> {
        let format = match FileFormat::named(&settings.file_format)? {
            FileFormat::Parquet => Format::Parquet(Arc::new(Encoder::new(columns, settings)?)),
            #[cfg(feature = "orc")]
            FileFormat::Orc => Format::Orc(Box::new(OrcLayout::new(columns, settings)?)),
            FileFormat::Avro => Format::Avro(Box::new(AvroLayout::new(columns, settings)?)),
            other => return Err(not_built(other)),
        };
        Ok(Self { columns: columns.to_vec(), settings: settings.clone(), format })
    }

    /// The columns.
    pub fn columns(&self) -> &[Field] {
        &self.columns
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The Parquet encoder, if that is the format.
    pub fn parquet(&self) -> Option<&Arc<Encoder>> {
        match &self.format {
            Format::Parquet(encoder) => Some(encoder),
            _ => None,
        }
    }

    /// Makes `batches` one row group, stripe or run of blocks. This is the costly part of writing.
    pub fn block(&self, batches: &[RecordBatch]) -> Result<Block> {
        let part = match &self.format {
            Format::Parquet(encoder) => return encoder.encode(batches).map(Block::Parquet),
            #[cfg(feature = "orc")]
            Format::Orc(layout) => Part::Orc(layout.encode(batches)?),
            Format::Avro(layout) => Part::Avro(layout.encode(batches)?),
        };
        let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        Ok(Block::Run(Run { stats: Vec::new(), rows, part }))
    }

    /// Starts a file.
    pub fn layout(&self) -> Box<dyn Layout> {
        match &self.format {
            Format::Parquet(encoder) => Box::new(Assembler::new(Arc::clone(encoder))),
            #[cfg(feature = "orc")]
            Format::Orc(empty) => empty.clone(),
            Format::Avro(empty) => empty.clone(),
        }
    }
}

pub(super) fn wrong_block() -> Error {
    Error::internal("a block of one format was appended to a file of another")
}
