//! Alibaba's OSS, through its S3 interface. Agrees with Java's `OSSFileIO` on its options, and on
//! the condition of a create.

use object_store::aws::AmazonS3ConfigKey as Key;
use object_store::{ClientOptions, HeaderMap, HeaderValue};
use rowsmith_domain::options::{Options, Store};
use rowsmith_domain::{Error, ErrorKind, Result};

use super::Clients;
use super::aws_credentials::Keys;
use super::endpoint::{Endpoint, check_name};
use super::given::Given;
use super::http::Transport;
use super::s3::{self, Config};

pub(super) fn connect(bucket: &str, options: &Options, transport: Transport) -> Result<Clients> {
    check_name(bucket)?;
    let mut given = Given::of_bucket(options, Store::Oss, bucket)?;
    let is_secure = given.take_switch(&["connection.secure.enabled"])?.unwrap_or(true);
    let endpoint = given
        .take(&["endpoint"])
        .ok_or_else(|| Error::invalid("OSS needs the option `fs.oss.endpoint`"))?;
    let endpoint = Endpoint::parse(&endpoint, is_secure)?;

    let mut config = keys(&mut given)?;
    let by_path = given.take_switch(&["sld.enabled", "path.style.access"])? == Some(true);
    let is_alias =
        given.take_switch(&["cname.enabled"])? == Some(true) && !is_alibabas(endpoint.host());
    config.extend(s3::address(bucket, Some(&endpoint), !by_path && !is_alias));
    if is_alias && !by_path {
        config.push((Key::VirtualHostedStyleRequest, "true".to_owned()));
    }
    config.extend(given.take_value(&s3::REGION).map(|region| (Key::Region, region)));
    config.extend(s3::proxy(&mut given));
    let methods =
        ["server-side-encryption", "server-side-encryption-algorithm", "encryption.algorithm"];
    if let Some(method) = given.take(&methods) {
        // The others need headers of OSS's own interface.
        if !method.value.eq_ignore_ascii_case("AES256") {
            return Err(method.unsupported());
        }
        config.push((s3::named("server_side_encryption")?, "AES256".to_owned()));
    }
    let config = [given.into_native()?, config].concat();
    s3::check_encryption(&config)?;
    clients(bucket, &config, &transport)
}

pub(super) fn is_alibabas(host: &str) -> bool {
    host.ends_with(".aliyuncs.com")
}

/// OSS refuses `If-None-Match` on a put, and has a header of its own for that.
pub(super) fn clients(bucket: &str, config: &Config, transport: &Transport) -> Result<Clients> {
    let mut condition = HeaderMap::new();
    condition.insert("x-oss-forbid-overwrite", HeaderValue::from_static("true"));
    let conditional = ClientOptions::default().with_default_headers(condition);
    let creator = s3::client(bucket, config, transport, conditional)?.store;
    let clients = s3::client(bucket, config, transport, ClientOptions::default())?;
    Ok(Clients { creator: Some(creator), ..clients })
}

/// The keys in the options, or else in the variables of Alibaba's tools. Amazon's are never taken.
fn keys(given: &mut Given) -> Result<Config> {
    let takes_keys = |class: &str| {
        ["Simple", "Temporary", ".AliyunCredentialsProvider", "Environment"]
            .iter()
            .any(|word| class.contains(word))
    };
    given.take_usual("credentials.provider", takes_keys)?;
    if given.take_switch(&["skip_signature"])? == Some(true) {
        return Ok(vec![(Key::SkipSignature, "true".to_owned())]);
    }
    let mut keys = Keys::take(given);
    for prefix in ["OSS_", "ALIBABA_CLOUD_"] {
        if keys.is_empty() {
            keys = Keys::take(&mut Given::of_environment(prefix)?);
        }
    }
    if keys.is_empty() {
        let reason =
            "there are no credentials; set `fs.oss.accessKeyId` and `fs.oss.accessKeySecret`";
        return Err(Error::new(ErrorKind::PermissionDenied, reason));
    }
    keys.into_config()
}
