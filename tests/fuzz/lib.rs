//! Feeds damaged input to the parsers that Rowsmith has of its own. None may panic, hang or ask
//! for much memory. The fuzzer and a quick seeded test both start here.
#![expect(clippy::unwrap_used, reason = "a broken fixture fails by panicking")]

mod files;
mod fixture;
mod indexes;
mod sample;
mod tasks;
mod texts;
mod values;

use std::sync::LazyLock;

use rowsmith::{DataType, Field, Result};
use tokio::runtime::{Builder, Runtime};

pub use self::fixture::Fixture;
use self::sample::Sample;

type MakeSamples = fn() -> Vec<Sample>;

const PARSERS: [(&str, MakeSamples); 22] = [
    ("binary-row", values::binary_row),
    ("descriptor", values::descriptor),
    ("blob-map", values::blob_map),
    ("aggregates", values::aggregates),
    ("variant", values::variant),
    ("type", texts::data_type),
    ("grant", texts::grant),
    ("sql", texts::sql),
    ("options", texts::options),
    ("input", texts::input),
    ("deletions", files::deletions),
    ("blobs", files::blobs),
    ("pages", files::pages),
    ("page-edits", files::page_edits),
    ("orc", files::orc),
    ("iceberg", files::iceberg),
    ("btree", indexes::btree),
    ("file-index", indexes::file_index),
    ("plan", tasks::plan),
    ("message", tasks::message),
    ("split", tasks::split),
    ("job", tasks::job),
];

/// One parser, or a few that belong together, with valid inputs.
pub struct Parser {
    samples: Vec<Sample>,
}

impl Parser {
    /// All their names.
    pub fn names() -> impl Iterator<Item = &'static str> {
        PARSERS.into_iter().map(|(name, _)| name)
    }

    /// The parser of this name.
    pub fn named(name: &str) -> Option<Self> {
        let (_, make_samples) = PARSERS.into_iter().find(|(known, _)| *known == name)?;
        Some(Self { samples: make_samples() })
    }

    /// Parses each valid input, and uses what that gives.
    pub fn feed_sound(&self) -> Result<()> {
        self.samples.iter().try_for_each(|sample| sample.feed(&[]))
    }

    /// Parses one input after damage. The first of `changes` picks the input, and each four bytes
    /// after it change that in one place.
    pub fn feed_damaged(&self, changes: &[u8]) -> Result<()> {
        let Some((choice, changes)) = changes.split_first() else { return Ok(()) };
        self.samples[usize::from(*choice) % self.samples.len()].feed(changes)
    }
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());
    RUNTIME.block_on(Box::pin(work))
}

fn column(name: &str, data_type: &str) -> Field {
    Field::new(name, data_type.parse::<DataType>().unwrap())
}
