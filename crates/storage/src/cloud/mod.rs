//! Clients for object stores, from the environment and from Paimon's and Hadoop's option names.

mod aws_credentials;
mod aws_profile;
mod azure;
mod endpoint;
mod gcs;
mod given;
mod http;
mod oss;
mod part_copy;
mod s3;

use std::sync::Arc;

use object_store::limit::LimitStore;
use object_store::multipart::MultipartStore;
use object_store::{ObjectStore, RetryConfig};
use rowsmith_domain::options::{Options, Secrets, Settings};
use rowsmith_domain::{Error, Result};

use self::http::Transport;
use crate::assembly::Copying;
use crate::multipart::Multiparts;
use crate::remote::RemoteStorage;

/// How many requests one client has under way at most, beside those for parts.
const REQUESTS: usize = 64;
/// How the environment variables of the clouds start.
const VARIABLES: [&str; 5] = ["AWS_", "AZURE_", "GOOGLE_", "OSS_", "ALIBABA_CLOUD_"];

/// The clients of one bucket.
struct Clients {
    store: Arc<dyn ObjectStore>,
    multiparts: Multiparts,
    copying: Option<Copying>,
    /// One whose every put fails on a file that exists, for a store without the usual condition.
    creator: Option<Arc<dyn ObjectStore>>,
}

impl Clients {
    fn of(built: object_store::Result<impl ObjectStore + MultipartStore>) -> Result<Self> {
        Ok(Self::sharing(Arc::new(built.map_err(Error::invalid_from)?)))
    }

    fn sharing(store: Arc<impl ObjectStore + MultipartStore>) -> Self {
        let multiparts = Multiparts::new(store.clone());
        let store = Arc::new(LimitStore::new(store, REQUESTS));
        Self { store, multiparts, copying: None, creator: None }
    }
}

/// The storage for `origin`, such as `s3://bucket`.
pub(crate) fn connect(
    origin: &str,
    options: &Options,
    settings: &Settings,
) -> Result<RemoteStorage> {
    let (scheme, authority) = origin.split_once("://").unwrap_or_default();
    let retry = RetryConfig { retry_timeout: settings.retry_timeout, ..RetryConfig::default() };
    let transport = Transport { retry };
    let clients = match scheme {
        "s3" | "s3a" | "s3n" => s3::connect(authority, options, transport),
        "oss" => oss::connect(authority, options, transport),
        "gs" => gcs::connect(authority, options, transport),
        "az" | "abfs" | "abfss" | "wasb" | "wasbs" => azure::connect(authority, options, transport),
        _ => {
            return Err(Error::unsupported(format!(
                "there is no storage for `{scheme}://`; there are file, s3, oss, gs and abfs"
            )));
        }
    };
    let mut all = options.clone();
    all.extend(VARIABLES.into_iter().flat_map(variables));
    let secrets = Secrets::of(&all);
    let Clients { store, multiparts, copying, creator } = clients.map_err(|source| {
        let error = Error::new(source.kind(), secrets.hidden_in(&source)).within(origin);
        secrets.with_source(error, source)
    })?;
    Ok(RemoteStorage {
        copying: if settings.server_copy { copying } else { None },
        creator,
        is_unconditional: settings.unconditional_put,
        secrets,
        ..RemoteStorage::new(store, multiparts)
    })
}

/// The environment variables that start with `prefix` and are not blank.
fn variables(prefix: &str) -> Options {
    std::env::vars_os()
        .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(key, value)| key.starts_with(prefix) && !value.trim().is_empty())
        .collect()
}

/// The environment variable `name`, unless it is blank.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
