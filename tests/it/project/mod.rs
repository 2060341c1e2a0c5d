//! The project's own rules: its layers, its build and its public API.

mod architecture;
mod features;
mod floors;
mod matrix;
mod surface;
