//! The sizes that a table is created with, so that changing one row rewrites little.

use super::Options;

const FILE_SIZE: &str = "target-file-size";

/// Sets a small file size, unless `options` have one. A file ends with the row group that reaches
/// that size, and a row group has about 16 MiB at most, so a file stays within about 32 MiB.
pub fn prefer_small_files(options: &mut Options, has_blobs: bool) {
    if options.contains_key(FILE_SIZE) {
        return;
    }
    options.insert(FILE_SIZE.to_owned(), "16 mb".to_owned());
    // A compaction counts each file as at least this. With Paimon's 4 MiB it would join only five.
    options.entry("source.split.open-file-cost".into()).or_insert_with(|| "1 mb".into());
    if has_blobs {
        // No change rewrites a blob file, and its size would follow that of the others.
        options.entry("blob.target-file-size".into()).or_insert_with(|| "256 mb".into());
    }
}
