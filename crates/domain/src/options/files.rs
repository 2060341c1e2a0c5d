//! The options that refine a data file's format, codec and statistics.

use std::collections::{BTreeMap, BTreeSet};

use super::Settings;
use super::codecs::OWN_CODECS;
use super::value::{ByLevel, Bytes, Flag, Probability, Reader, Value};
use crate::Result;
use crate::stats::StatsMode;

/// What data files have besides their table's format and codec.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct FileSettings {
    /// Whether `parquet.writer.version` asks for version 2 pages.
    pub version_2_pages: bool,
    /// `file-index.in-manifest-threshold`.
    pub embedded_index_bytes: u64,
    /// `file-index.read.enabled`.
    pub reads_indexes: bool,
    /// Whether new files get the file indexes that the table asks for. Changelog files do not.
    pub writes_indexes: bool,
    formats: BTreeMap<i32, String>,
    codecs: BTreeMap<i32, String>,
    stats_modes: BTreeMap<i32, StatsMode>,
    /// By format.
    own_codecs: BTreeMap<&'static str, String>,
    all_have_blooms: bool,
    /// This and the next two are by the path of a Parquet leaf.
    has_bloom: BTreeMap<String, Flag>,
    bloom_values: BTreeMap<String, u64>,
    bloom_rates: BTreeMap<String, Probability>,
}

/// The size of a Parquet bloom filter.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ParquetBloom {
    /// How many distinct values a row group is expected to have.
    pub values: Option<u64>,
    /// The share of absent values that it may take for present.
    pub false_positives: f64,
}

struct SecondVersion(bool);

impl Value for SecondVersion {
    const EXPECTED: &str = "v1 or v2";

    fn parse(text: &str) -> Option<Self> {
        match text {
            "" | "v1" | "parquet_1_0" => Some(Self(false)),
            "v2" | "parquet_2_0" => Some(Self(true)),
            _ => None,
        }
    }
}

impl FileSettings {
    pub(super) fn parse(read: &Reader<'_>) -> Result<Self> {
        let own_codecs = OWN_CODECS.iter().filter_map(|(key, format)| {
            let codec = read.text(key).filter(|codec| !codec.is_empty())?;
            Some((*format, codec))
        });
        Ok(Self {
            version_2_pages: read
                .get("parquet.writer.version")?
                .is_some_and(|SecondVersion(is)| is),
            embedded_index_bytes: read
                .get("file-index.in-manifest-threshold")?
                .map_or(500, |Bytes(bytes)| bytes),
            reads_indexes: read.get("file-index.read.enabled")?.is_none_or(|Flag(on)| on),
            writes_indexes: true,
            formats: by_level(read, "file.format.per.level")?,
            codecs: by_level(read, "file.compression.per.level")?,
            stats_modes: by_level(read, "metadata.stats-mode.per.level")?,
            own_codecs: own_codecs.collect(),
            all_have_blooms: read.is_on("parquet.bloom.filter.enabled")?,
            has_bloom: by_leaf(read, "parquet.bloom.filter.enabled#")?,
            bloom_values: by_leaf(read, "parquet.bloom.filter.expected.ndv#")?,
            bloom_rates: by_leaf(read, "parquet.bloom.filter.fpp#")?,
        })
    }

    /// The bloom filter of the Parquet leaf with the dotted `path`, if it is to have one.
    pub fn parquet_bloom(&self, path: &str) -> Option<ParquetBloom> {
        let values = self.bloom_values.get(path).copied();
        // Parquet's Java writer also takes an expected count as a wish for a filter.
        let by_default = self.all_have_blooms || values.is_some();
        let is_wanted = self.has_bloom.get(path).map_or(by_default, |Flag(on)| *on);
        let false_positives = self.bloom_rates.get(path).map_or(0.01, |Probability(rate)| *rate);
        is_wanted.then_some(ParquetBloom { values, false_positives })
    }
}

impl Settings {
    /// The codec of new data files. A format's own option wins over all others.
    #[doc(hidden)]
    pub fn codec(&self) -> &str {
        self.files.own_codecs.get(self.file_format.as_str()).unwrap_or(&self.compression)
    }

    /// These settings as they hold for the files of `level` of a primary-key table.
    #[doc(hidden)]
    #[must_use]
    pub fn for_level(&self, level: i32) -> Self {
        let files = &self.files;
        Self {
            file_format: files.formats.get(&level).unwrap_or(&self.file_format).clone(),
            compression: files.codecs.get(&level).unwrap_or(&self.compression).clone(),
            stats_mode: files.stats_modes.get(&level).copied().unwrap_or(self.stats_mode),
            ..self.clone()
        }
    }

    /// The settings of each level that has a format or codec of its own.
    #[doc(hidden)]
    pub fn of_special_levels(&self) -> Vec<Self> {
        let levels = BTreeSet::from_iter(self.files.formats.keys().chain(self.files.codecs.keys()));
        levels.into_iter().map(|level| self.for_level(*level)).collect()
    }
}

pub(super) fn by_level<T: Value>(read: &Reader<'_>, key: &str) -> Result<BTreeMap<i32, T>> {
    Ok(read.get(key)?.map(|ByLevel(values)| values).unwrap_or_default())
}

/// The values of the options that start with `prefix`, by the rest of their keys.
fn by_leaf<T: Value>(read: &Reader<'_>, prefix: &str) -> Result<BTreeMap<String, T>> {
    let mut values = BTreeMap::new();
    for key in read.0.keys() {
        if let Some(path) = key.strip_prefix(prefix) {
            values.extend(read.get(key)?.map(|value| (path.to_owned(), value)));
        }
    }
    Ok(values)
}
