//! Creating tables, and what may be written into them.

mod files;
mod inputs;
mod properties;
mod writes;
