//! Damaged and forged files, and what `verify` finds.

mod damage;
mod forgeries;
mod sources;
mod traps;
