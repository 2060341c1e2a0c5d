//! Avro data files. Agrees with Java's `AvroSchemaConverter`.

mod read;
mod write;

pub(super) use read::parts;
pub(super) use write::AvroLayout;
