//! Amazon S3, and the stores that speak its protocol. Agrees with Hadoop's S3A on its options.

use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::{ClientConfigKey, ClientOptions};
use rowsmith_domain::options::{Options, Store};
use rowsmith_domain::{Error, Result};

use super::aws_profile::Profile;
use super::endpoint::{Endpoint, check_name};
use super::given::Given;
use super::http::Transport;
use super::part_copy::S3Copier;
use super::{Clients, aws_credentials, oss};
use crate::assembly::Copying;

const ENDPOINT: [&str; 3] = ["endpoint_url_s3", "endpoint", "endpoint_url"];
pub(super) const REGION: [&str; 3] = ["region", "endpoint.region", "default_region"];

/// Settings of `object_store`. Of two for one key, the later counts.
pub(super) type Config = Vec<(Key, String)>;

pub(super) fn connect(bucket: &str, options: &Options, transport: Transport) -> Result<Clients> {
    check_name(bucket)?;
    let mut given = Given::of_bucket(options, Store::S3, bucket)?;
    let mut environment = Given::of_environment("AWS_")?;
    let mut profile = Profile::chosen(&mut environment)?;
    let mut config = aws_credentials::choose(&mut given, &mut environment, &mut profile)?;

    let is_secure = given.take_switch(&["connection.ssl.enabled"])?.unwrap_or(true);
    let endpoint = match given.take(&ENDPOINT).or(environment.take(&ENDPOINT)) {
        Some(setting) => Some(setting),
        None => profile.endpoint()?,
    };
    let endpoint = endpoint.map(|setting| Endpoint::parse(&setting, is_secure)).transpose()?;
    let surrounding = environment.take_value(&REGION).or(profile.region());
    let region = given.take_value(&REGION).or(region_of(endpoint.as_ref(), surrounding));
    if let Some(region) = region {
        check_name(&region).map_err(|_| Error::invalid(format!("{region:?} is not a region")))?;
        config.push((Key::Region, region));
    }
    let by_host = given.take_switch(&["path.style.access"])? == Some(false);
    config.extend(address(bucket, endpoint.as_ref(), by_host));
    config.extend(encryption(&mut given)?);
    config.extend(proxy(&mut given));
    for name in ["signing-algorithm", "signer-type"] {
        given.take_usual(name, |signer| signer.contains("AWS4") || signer.contains("V4"))?;
    }
    if given.take_switch(&["requester.pays.enabled"])? == Some(true) {
        config.push((Key::RequestPayer, "true".to_owned()));
    }
    let config = [environment.into_native_variables(), given.into_native()?, config].concat();
    check_encryption(&config)?;
    if endpoint.is_some_and(|endpoint| oss::is_alibabas(endpoint.host())) {
        return oss::clients(bucket, &config, &transport);
    }
    client(bucket, &config, &transport, ClientOptions::default())
}

pub(super) fn client(
    bucket: &str,
    config: &Config,
    transport: &Transport,
    options: ClientOptions,
) -> Result<Clients> {
    let mut builder = AmazonS3Builder::new().with_client_options(options);
    for (key, value) in config {
        builder = builder.with_config(*key, value);
    }
    let builder = builder.with_bucket_name(bucket).with_retry(transport.retry.clone());
    let store = builder.clone().with_http_connector(transport.clone()).build();
    let store = Arc::new(store.map_err(Error::invalid_from)?);
    let copier = S3Copier::new(&store, &builder, config, transport);
    let copying = copier.map(|copier| Copying::new(Arc::new(copier)));
    Ok(Clients { copying, ..Clients::sharing(store) })
}

/// An endpoint of Amazon's takes only its own region, whatever the `surrounding` one is.
fn region_of(endpoint: Option<&Endpoint>, surrounding: Option<String>) -> Option<String> {
    let named = endpoint.and_then(Endpoint::region).map(str::to_owned);
    if endpoint.is_some_and(|endpoint| endpoint.host().contains(".amazonaws.com")) {
        named.or(surrounding)
    } else {
        surrounding.or(named)
    }
}

/// Where the requests for `bucket` go: to a host of its own if `by_host`, where that can be.
pub(super) fn address(bucket: &str, endpoint: Option<&Endpoint>, by_host: bool) -> Config {
    let own_host = endpoint.filter(|_| by_host).and_then(|endpoint| endpoint.of_bucket(bucket));
    let mut config = Config::new();
    if own_host.is_some() || (by_host && endpoint.is_none()) {
        config.push((Key::VirtualHostedStyleRequest, "true".to_owned()));
    }
    if let Some(endpoint) = own_host.as_ref().or(endpoint) {
        config.push((Key::S3Endpoint, endpoint.url().to_owned()));
        config.push((Key::Client(ClientConfigKey::AllowHttp), endpoint.is_http().to_string()));
    }
    config
}

pub(super) fn proxy(given: &mut Given) -> Option<(Key, String)> {
    let port = given.take_value(&["proxy.port"]).unwrap_or("80".to_owned());
    let host = given.take_value(&["proxy.host"])?;
    Some((Key::Client(ClientConfigKey::ProxyUrl), format!("http://{host}:{port}")))
}

/// `object_store` does not export its keys for encryption, but it parses their names.
pub(super) fn named(name: &str) -> Result<Key> {
    name.parse().map_err(Error::internal_from)
}

fn encryption(given: &mut Given) -> Result<Config> {
    let Some(algorithm) = given.take(&["encryption.algorithm", "server-side-encryption-algorithm"])
    else {
        return Ok(Config::new());
    };
    let (method, key_name) = match algorithm.value.to_uppercase().as_str() {
        "AES256" | "SSE-S3" => ("AES256", None),
        "SSE-KMS" => ("aws:kms", Some("sse_kms_key_id")),
        "DSSE-KMS" => ("aws:kms:dsse", Some("sse_kms_key_id")),
        "SSE-C" => ("sse-c", Some("sse_customer_key_base64")),
        _ => return Err(algorithm.unsupported()),
    };
    let mut config = vec![(named("server_side_encryption")?, method.to_owned())];
    // A key that is not taken here is refused as left over.
    if let Some(name) = key_name
        && let Some(key) = given.take_value(&["encryption.key", "server-side-encryption.key"])
    {
        config.push((named(name)?, key));
    }
    Ok(config)
}

/// `object_store` would pass over a key without a method, and write in the clear.
pub(super) fn check_encryption(config: &Config) -> Result<()> {
    let has = |name: &str| named(name).map(|wanted| config.iter().any(|(key, _)| *key == wanted));
    for key in ["sse_kms_key_id", "sse_customer_key_base64"] {
        if has(key)? && !has("server_side_encryption")? {
            return Err(Error::invalid(format!("`{key}` needs `server_side_encryption`")));
        }
    }
    Ok(())
}
