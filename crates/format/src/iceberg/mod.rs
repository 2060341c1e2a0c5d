//! Version 2 of Iceberg's metadata, in a form that Java Paimon can go on from.

mod avro;
mod folder;
mod list;
mod manifest;
mod schema;
mod version;

pub use self::folder::Folder;
pub use self::list::Manifest;
pub use self::manifest::{Entry, Listed, Status};
pub use self::version::{Published, Version, identity};

/// The id of the first partition field. The others follow.
const FIRST_PARTITION_ID: i32 = 1000;
