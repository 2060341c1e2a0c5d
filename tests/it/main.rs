//! Tests across Rowsmith's crates, in one binary so that Arrow is linked once.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod changing;
mod committing;
mod deployments;
mod integrity;
mod interop;
mod keyed;
mod large;
mod project;
mod reading;
mod shapes;
mod support;
mod upkeep;
mod versions;
mod writing;

use rowsmith::adapters::ObjectStorage;
use rowsmith_testkit::contract::in_folder;

rowsmith_testkit::storage_contract!(local_storage, in_folder(ObjectStorage::local(true)));
rowsmith_testkit::storage_contract!(memory_storage, in_folder(ObjectStorage::memory()));

/// One column of every type that all three file formats hold.
const PORTABLE_TYPES: &str = "flag BOOLEAN, tiny TINYINT, small SMALLINT, number INT, big BIGINT NOT NULL, \
    single FLOAT, wide DOUBLE, cents DECIMAL(9, 2), money DECIMAL(18, 4), huge DECIMAL(38, 10), text STRING, \
    bytes BYTES, day DATE, clock TIME(3), millis TIMESTAMP(3), instant TIMESTAMP_LTZ(6), tags ARRAY<STRING>, \
    counts MULTISET<STRING>, lookup MAP<INT, ARRAY<DOUBLE>>, nested ROW<a INT NOT NULL, b ARRAY<ROW<c STRING>>>";
