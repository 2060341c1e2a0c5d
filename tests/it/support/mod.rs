//! Helpers that tests of several subjects share. There are no tests here.

pub(crate) mod disk;
pub(crate) mod iceberg;
pub(crate) mod proxy;
mod steps;
pub(crate) mod store;
pub(crate) mod surgery;
pub(crate) mod written;
pub(crate) mod zones;

pub(crate) use steps::*;
