//! The native half of the Python package. It only translates: Arrow data crosses by the C
//! interfaces, and metadata as JSON. `python/rowsmith/_native.pyi` describes it for Python.

mod blob_reader;
mod blobs;
mod buckets;
mod call;
mod catalog;
mod change;
mod cluster;
mod data;
mod files;
mod index;
mod json;
mod live;
mod notes;
mod plan;
mod preview;
mod spread;
mod staging;
mod table;
mod upkeep;
mod versions;

use pyo3::prelude::*;

/// The system's allocator keeps freed memory per thread, which takes several times the limit.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::blob_reader::BlobReader;
    #[pymodule_export]
    use crate::blobs::{decode_descriptor, encode_descriptor};
    #[pymodule_export]
    use crate::buckets::BucketPlanner;
    #[pymodule_export]
    use crate::catalog::{Session, configured_options, is_catalog_option, is_connection_option};
    #[pymodule_export]
    use crate::change::{Change, parse_expression, parse_merge};
    #[pymodule_export]
    use crate::data::{Stream, arrow_schema, columns_for};
    #[pymodule_export]
    use crate::files::Files;
    #[pymodule_export]
    use crate::plan::{Plan, Split};
    #[pymodule_export]
    use crate::spread::{BucketRouter, KeyRouter, Spread};
    #[pymodule_export]
    use crate::staging::{Deleter, ShardUpdater, Updater, Writer};
    #[pymodule_export]
    use crate::table::Table;
    #[pymodule_export]
    use crate::upkeep::Upkeep;
    #[pymodule_export]
    use crate::versions::Versions;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `rowsmith` command.
    #[pyfunction]
    fn run_command(py: Python<'_>, args: Vec<std::ffi::OsString>) -> PyResult<u8> {
        crate::call::compute(py, || Ok(rowsmith_cli::run(args)))
    }
}
