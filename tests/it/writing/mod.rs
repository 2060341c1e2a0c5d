//! Creating tables, and what may be written into them.

mod inputs;
mod properties;
mod writes;
