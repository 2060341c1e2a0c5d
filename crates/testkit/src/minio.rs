//! The MinIO server that `cargo xtask test` starts.

use rowsmith::Options;
use rowsmith::adapters::RandomIds;
use rowsmith::ports::Ids;

/// How to reach it. With keys given, no client looks for any elsewhere.
pub fn options() -> Options {
    let endpoint = std::env::var("ROWSMITH_S3_ENDPOINT")
        .unwrap_or_else(|_| panic!("ROWSMITH_S3_ENDPOINT is not set"));
    let all = [
        ("s3.endpoint", endpoint.as_str()),
        ("s3.access-key", "rowsmith"),
        ("s3.secret-key", "rowsmith-secret"),
        ("s3.region", "us-east-1"),
    ];
    all.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

/// A directory in it that nothing uses yet.
pub fn fresh_directory() -> String {
    format!("s3://tests/{}", RandomIds::default().next())
}
