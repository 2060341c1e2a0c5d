//! Rowsmith's storage: local files, and object stores through the `object_store` crate.

mod assembly;
#[cfg(feature = "cloud")]
mod cloud;
mod create;
mod failures;
mod local;
mod multipart;
mod ranges;
mod remote;
mod single;
mod stores;
mod upload;

#[doc(hidden)]
pub use assembly::PartCopier;
pub use single::ObjectStorage;
pub use stores::Stores;

#[cfg(not(feature = "cloud"))]
mod cloud {
    use rowsmith_domain::options::{Options, Settings};
    use rowsmith_domain::{Error, Result};

    pub(crate) fn connect(
        origin: &str,
        _: &Options,
        _: &Settings,
    ) -> Result<crate::remote::RemoteStorage> {
        Err(Error::unsupported(format!("{origin} needs Rowsmith's `cloud` feature")))
    }
}
