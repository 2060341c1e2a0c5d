//! Values as Java Paimon prints and casts them. That decides the names of partition directories,
//! what a grant's rules show, and what old files hold after a column's type has changed.

pub mod cast;
pub mod default;
pub mod text;

mod digits;
mod parse;
