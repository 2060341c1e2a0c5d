//! The project's own rules: its layers and its public API.

mod architecture;
mod surface;
