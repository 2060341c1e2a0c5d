//! Rowsmith's storage, over the `object_store` crate.

#[cfg(feature = "cloud")]
mod cloud;
mod local;
mod ranges;
mod store;
mod stores;
mod upload;

pub use store::ObjectStorage;
pub use stores::Stores;

#[cfg(not(feature = "cloud"))]
mod cloud {
    use rowsmith_domain::options::{Options, Settings};
    use rowsmith_domain::{Error, Result};

    pub(crate) fn connect(origin: &str, _: &Options, _: &Settings) -> Result<crate::ObjectStorage> {
        Err(Error::unsupported(format!("{origin} needs Rowsmith's `cloud` feature")))
    }
}
