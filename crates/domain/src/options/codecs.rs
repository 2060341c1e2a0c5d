//! The names of codecs. Each of Java's file formats takes its own, and fails on the others when it
//! next writes.

use std::collections::BTreeSet;

use super::files::by_level;
use super::{Options, Reader};

const DATA: &str = "file.compression";
const MANIFESTS: &str = "manifest.compression";
const CHANGELOG: &str = "changelog-file.compression";
const LEVELS: &str = "file.compression.per.level";

/// The options that set the codec of all files of one format, each with that format.
pub(super) const OWN_CODECS: [(&str, &str); 3] =
    [("parquet.compression", "parquet"), ("orc.compress", "orc"), ("avro.codec", "avro")];

/// The options that a new schema may hold in another spelling than they were given in.
pub const CODEC_OPTIONS: [&str; 7] =
    [DATA, MANIFESTS, CHANGELOG, LEVELS, OWN_CODECS[0].0, OWN_CODECS[1].0, OWN_CODECS[2].0];

/// Gives each codec in `options` the name that Java takes for the format of its files.
pub(crate) fn spell_codecs_for_java(options: &mut Options) {
    let data_format = Reader(options).text("file.format").unwrap_or_else(|| "parquet".to_owned());
    spell_levels(options, &data_format);
    for (key, format) in OWN_CODECS {
        if let Some(codec) = options.get_mut(key) {
            *codec = match java_name(codec, format) {
                // Only Paimon's own options know the short name.
                name if format == "avro" && name == "zstd" => "zstandard".to_owned(),
                name => name,
            };
        }
    }
    let changelog_format =
        Reader(options).text("changelog-file.format").unwrap_or_else(|| data_format.clone());
    for (key, format) in
        [(DATA, &*data_format), (MANIFESTS, "avro"), (CHANGELOG, &changelog_format)]
    {
        let inherited = if key == CHANGELOG { options.get(DATA) } else { None };
        let Some(codec) = options.get(key).or(inherited) else { continue };
        let name = java_name(codec, format);
        if name != *codec {
            options.insert(key.to_owned(), name);
        }
    }
}

/// Gives a level a codec of its own where its format has another name for the one that it has.
fn spell_levels(options: &mut Options, data_format: &str) {
    let read = Reader(options);
    // The parsing of the settings names a value that is no list of levels.
    let (Ok(formats), Ok(given)) =
        (by_level::<String>(&read, "file.format.per.level"), by_level::<String>(&read, LEVELS))
    else {
        return;
    };
    let inherited = options.get(DATA).map(|codec| java_name(codec, data_format));
    let mut codecs = given.clone();
    for level in BTreeSet::from_iter(formats.keys().chain(given.keys())) {
        let Some(codec) = given.get(level).or(inherited.as_ref()) else { continue };
        let name = java_name(codec, formats.get(level).map_or(data_format, String::as_str));
        if name != *codec {
            codecs.insert(*level, name);
        }
    }
    if codecs != given {
        let entries = codecs.iter().map(|(level, codec)| format!("{level}:{codec}"));
        options.insert(LEVELS.to_owned(), Vec::from_iter(entries).join(","));
    }
}

fn java_name(codec: &str, format: &str) -> String {
    match (format, codec.to_lowercase().as_str()) {
        ("avro", "none" | "uncompressed") => "null",
        ("avro", lower) => lower,
        ("orc", "null" | "uncompressed") | ("parquet", "null") => "none",
        _ => codec,
    }
    .to_owned()
}
