//! Clients for object stores, from the environment and from Paimon's option names.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::limit::LimitStore;
use object_store::{ObjectStore, RetryConfig};
use rowsmith_domain::options::{Options, Secrets, Settings};
use rowsmith_domain::{Error, Result};

use crate::remote::RemoteStorage;

/// How many requests one client has under way at most.
const REQUESTS: usize = 64;

/// Hadoop's names, without their dots and dashes, for what `object_store` calls otherwise.
const RENAMED: [(&str, &str); 7] = [
    ("accesskey", "access_key_id"),
    ("accesskeyid", "access_key_id"),
    ("secretkey", "secret_access_key"),
    ("accesskeysecret", "secret_access_key"),
    ("securitytoken", "session_token"),
    ("endpointregion", "region"),
    ("authserviceaccountjsonkeyfile", "service_account_path"),
];

/// The storage for `origin`, such as `s3://bucket`. Its client is the only layer that retries.
pub(crate) fn connect(
    origin: &str,
    options: &Options,
    settings: &Settings,
) -> Result<RemoteStorage> {
    let (scheme, authority) = origin.split_once("://").unwrap_or_default();
    let retry = RetryConfig { retry_timeout: settings.retry_timeout, ..RetryConfig::default() };
    let store = match scheme {
        "s3" | "s3a" | "s3n" => {
            s3(authority, named(options, &["fs.s3a.", "s3a.", "fs.s3.", "s3."]), false)
                .with_retry(retry)
                .build()
                .map(limited)
        }
        "oss" => {
            s3(authority, named(options, &["fs.oss."]), true).with_retry(retry).build().map(limited)
        }
        "gs" => {
            let known = named(options, &["fs.gs.", "gs."])
                .into_iter()
                .filter_map(|(key, value)| Some((key.parse().ok()?, value)));
            let builder = known
                .fold(GoogleCloudStorageBuilder::from_env(), |builder, (key, value)| {
                    builder.with_config(key, value)
                });
            builder.with_bucket_name(authority).with_retry(retry).build().map(limited)
        }
        "az" | "abfs" | "abfss" | "wasb" | "wasbs" => {
            azure(authority, options).with_retry(retry).build().map(limited)
        }
        _ => {
            return Err(Error::unsupported(format!(
                "there is no storage for `{scheme}://`; there are file, s3, oss, gs and abfs"
            )));
        }
    };
    let mut given = options.clone();
    given.extend(
        std::env::vars_os()
            .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(key, _)| {
                ["AWS_", "AZURE_", "GOOGLE_"].iter().any(|prefix| key.starts_with(prefix))
            }),
    );
    let secrets = Secrets::of(&given);
    let store = store.map_err(|error| {
        secrets.with_source(Error::invalid(secrets.hidden_in(&error)).within(origin), error)
    })?;
    Ok(RemoteStorage::new(store, settings.unconditional_put).hiding(secrets))
}

fn limited(store: impl ObjectStore) -> Arc<dyn ObjectStore> {
    Arc::new(LimitStore::new(store, REQUESTS))
}

/// The options under `prefixes`, of which a later one wins, by `object_store`'s names.
fn named(options: &Options, prefixes: &[&str]) -> Options {
    let rename = |key: &str| {
        let bare = key.replace(['.', '-', '_'], "").to_lowercase();
        RENAMED
            .iter()
            .find(|(theirs, _)| *theirs == bare)
            .map_or_else(|| key.replace(['.', '-'], "_"), |(_, ours)| (*ours).to_owned())
    };
    let under =
        |prefix: &&str| {
            Vec::from_iter(options.iter().filter_map(|(key, value)| {
                Some((rename(key.strip_prefix(*prefix)?), value.clone()))
            }))
        };
    prefixes.iter().flat_map(under).collect()
}

fn s3(bucket: &str, given: Options, by_host: bool) -> AmazonS3Builder {
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
    // A session token of the environment does not go with keys from elsewhere.
    if given.contains_key("access_key_id") && builder.get_config_value(&S3::Token).is_some() {
        let kept = [S3::Region, S3::DefaultRegion, S3::Endpoint, S3::S3Endpoint]
            .map(|key| builder.get_config_value(&key).map(|value| (key, value)));
        builder = kept
            .into_iter()
            .flatten()
            .fold(AmazonS3Builder::new().with_bucket_name(bucket), |builder, (key, value)| {
                builder.with_config(key, value)
            });
    }
    builder = given
        .iter()
        .filter_map(|(key, value)| Some((key.parse().ok()?, value)))
        .fold(builder, |builder, (key, value)| builder.with_config(key, value));
    let by_host = given
        .get("path_style_access")
        .map_or(by_host, |by_path| by_path.eq_ignore_ascii_case("false"));
    let endpoint = given
        .get("endpoint")
        .cloned()
        .or(builder.get_config_value(&S3::S3Endpoint))
        .or(builder.get_config_value(&S3::Endpoint));
    if let Some(endpoint) = endpoint {
        let (scheme, host) = endpoint.split_once("://").unwrap_or(("https", &endpoint));
        let url = if by_host {
            format!("{scheme}://{bucket}.{host}")
        } else {
            format!("{scheme}://{host}")
        };
        builder = builder.with_config(S3::S3Endpoint, url).with_allow_http(scheme == "http");
    }
    if by_host { builder.with_virtual_hosted_style_request(true) } else { builder }
}

/// `authority` is `container`, or `container@account.host`.
fn azure(authority: &str, options: &Options) -> MicrosoftAzureBuilder {
    let (container, host) = authority.split_once('@').unwrap_or((authority, ""));
    let known = options.iter().filter_map(|(key, value)| {
        Some((key.strip_prefix("azure.")?.replace(['.', '-'], "_").parse().ok()?, value))
    });
    let mut builder = known.fold(MicrosoftAzureBuilder::from_env(), |builder, (key, value)| {
        builder.with_config(key, value)
    });
    if let Some((account, _)) = host.split_once('.') {
        let key = options
            .iter()
            .find(|(key, _)| key.starts_with(&format!("fs.azure.account.key.{account}.")));
        builder = key
            .into_iter()
            .fold(builder.with_account(account), |builder, (_, key)| builder.with_access_key(key));
    }
    builder.with_container_name(container)
}
