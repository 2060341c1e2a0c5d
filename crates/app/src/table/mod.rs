//! The lowest floor: a table with its ports, schema, settings and grant.

mod access;
mod expired;
mod handle;
mod opened;
mod schemas;
mod staging;

pub(crate) use self::expired::unless_expired;
pub use self::handle::{Handle, Ports};
pub(crate) use self::opened::Opened;
pub(crate) use self::schemas::{first_schema, next_schema, only_in};
pub(crate) use self::staging::{Staging, cancelled, check_cancelled, remove};
