//! The names of codecs. Each of Java's file formats takes its own, and fails on the others when it
//! next writes.

use super::{Options, Reader};

const DATA: &str = "file.compression";
const MANIFESTS: &str = "manifest.compression";
const CHANGELOG: &str = "changelog-file.compression";

/// The options that a new schema may hold in another spelling than they were given in.
pub const CODEC_OPTIONS: [&str; 3] = [DATA, MANIFESTS, CHANGELOG];

/// Gives each codec in `options` the name that Java takes for the format of its files.
pub(crate) fn spell_codecs_for_java(options: &mut Options) {
    let data_format = Reader(options).text("file.format").unwrap_or_else(|| "parquet".to_owned());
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

fn java_name(codec: &str, format: &str) -> String {
    match (format, codec.to_lowercase().as_str()) {
        ("avro", "none" | "uncompressed") => "null",
        ("avro", lower) => lower,
        ("orc", "null" | "uncompressed") | ("parquet", "null") => "none",
        _ => codec,
    }
    .to_owned()
}
