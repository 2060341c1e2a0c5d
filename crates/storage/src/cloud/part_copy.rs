//! S3's `UploadPartCopy` with a range, which OSS and MinIO have too.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, AwsAuthorizer};
use object_store::client::{HttpClient, HttpConnector, HttpRequest, HttpRequestBody};
use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::signer::{Method, Signer};
use object_store::{ClientOptions, Error, HeaderValue, MultipartId, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::OnceCell;

use super::aws_credentials::is_true;
use super::http::Transport;
use super::s3::Config;
use crate::assembly::PartCopier;

/// What a key has escaped in a URL.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');
/// The statuses of a store that lacks the request, or does not let this caller make it.
const REFUSALS: [u16; 4] = [400, 403, 405, 501];

/// It repeats no request: a part that fails is sent instead.
pub(super) struct S3Copier {
    store: Arc<AmazonS3>,
    bucket: String,
    region: String,
    is_payer: bool,
    transport: Transport,
    options: ClientOptions,
    /// Made on first use, since loading the certificates takes time.
    client: OnceCell<HttpClient>,
}

impl S3Copier {
    /// For the `store` that `builder` made from `config`. `None` if its parts need what this
    /// request lacks: a customer's key, a checksum, a session of S3 Express, or no signature.
    pub(super) fn new(
        store: &Arc<AmazonS3>,
        builder: &AmazonS3Builder,
        config: &Config,
        transport: &Transport,
    ) -> Option<Self> {
        let value = |key: Key| builder.get_config_value(&key);
        let is_on = |key: Key| value(key).is_some_and(|switch| is_true(&switch));
        let customer_key = value("sse_customer_key_base64".parse().ok()?);
        if customer_key.is_some()
            || value(Key::Checksum).is_some()
            || is_on(Key::S3Express)
            || is_on(Key::SkipSignature)
        {
            return None;
        }
        let mut options = ClientOptions::default();
        for (key, value) in config {
            if let Key::Client(key) = key {
                options = options.with_config(*key, value);
            }
        }
        Some(Self {
            store: Arc::clone(store),
            bucket: value(Key::Bucket)?,
            region: value(Key::Region).unwrap_or("us-east-1".to_owned()),
            is_payer: is_on(Key::RequestPayer) || value(Key::RequestPayer)? == "requester",
            transport: transport.clone(),
            options,
            client: OnceCell::new(),
        })
    }

    /// A request for the part `number` of an upload, without headers.
    async fn request(&self, target: &Path, id: &str, number: usize) -> Result<HttpRequest> {
        // Only a signed URL tells which address the client has chosen for the bucket.
        let mut url = self.store.signed_url(Method::PUT, target, Duration::from_secs(1)).await?;
        url.query_pairs_mut()
            .clear()
            .append_pair("partNumber", &(number + 1).to_string())
            .append_pair("uploadId", id);
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.method_mut() = Method::PUT;
        *request.uri_mut() = url.as_str().parse().map_err(failure)?;
        Ok(request)
    }
}

#[async_trait]
impl PartCopier for S3Copier {
    async fn copy_part(
        &self,
        target: &Path,
        id: &MultipartId,
        number: usize,
        source: &Path,
        range: Range<u64>,
    ) -> Result<PartId> {
        let mut request = self.request(target, id, number).await?;
        let source = format!("/{}/{}", self.bucket, utf8_percent_encode(source.as_ref(), ESCAPED));
        for (name, value) in [
            ("x-amz-copy-source", source),
            ("x-amz-copy-source-range", format!("bytes={}-{}", range.start, range.end - 1)),
            ("content-length", "0".to_owned()),
        ] {
            request.headers_mut().insert(name, HeaderValue::from_str(&value).map_err(failure)?);
        }
        let credential = self.store.credentials().get_credential().await?;
        AwsAuthorizer::new(&credential, "s3", &self.region)
            .with_request_payer(self.is_payer)
            .try_authorize(&mut request, None)?;

        let connect = || std::future::ready(self.transport.connect(&self.options));
        let client = self.client.get_or_try_init(connect).await?;
        let reply = client.execute(request).await.map_err(failure)?;
        let status = reply.status().as_u16();
        let body = reply.into_body().bytes().await.map_err(failure)?;
        part_in(status, &String::from_utf8_lossy(&body))
    }
}

fn part_in(status: u16, body: &str) -> Result<PartId> {
    if status == 200
        && body.contains("<CopyPartResult")
        && let Some(tag) = element(body, "ETag")
    {
        return Ok(PartId { content_id: tag.replace("&quot;", "\"").replace("&#34;", "\"") });
    }
    // S3 may fail after it has sent the status 200, and then says so in the body.
    let code = element(body, "Code");
    let reason = format!("the copy got the status {status} {}", code.unwrap_or("and no part"));
    // A store that passes over the headers takes the request for that of an empty part.
    let is_ignored = status == 200 && code.is_none();
    if is_ignored || REFUSALS.contains(&status) {
        return Err(Error::NotSupported { source: reason.into() });
    }
    Err(failure(reason))
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0)
}

fn failure(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Generic { store: "S3", source: source.into() }
}
