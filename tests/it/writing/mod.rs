//! Creating tables, and what may be written into them.

mod altering;
mod default_values;
mod encodings;
mod file_sizes;
mod files;
mod inputs;
mod properties;
mod writes;
