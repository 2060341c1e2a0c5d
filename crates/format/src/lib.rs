//! Paimon's bytes, once: metadata files, deletion vectors, and Parquet, ORC and Avro data files.
//!
//! Whatever a file holds, reading it gives an error that names the file, never a panic.

pub mod blob;
pub mod blob_collection;
pub mod container;
pub mod data;
pub mod deletion;
pub mod iceberg;
pub mod index;
pub mod manifest;
pub mod metadata;
pub mod saved;

mod avro_blocks;
mod avro_header;
mod damage;
mod varint;
