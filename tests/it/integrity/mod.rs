//! Damaged and forged files, and what `verify` finds.

mod checksums;
mod damage;
mod forgeries;
mod full_disk;
mod sources;
mod traps;
