//! A request's target and headers. The signature agrees with Java's `DLFDefaultSigner`.

use std::collections::BTreeMap;

use aws_lc_rs::{digest, hmac};
use base64::Engine as _;
use md5::Digest as _;
use reqwest::Method;
use rowsmith_domain::options::Options;
use rowsmith_domain::{Error, Result};
use serde_json::Value;

const ALGORITHM: &str = "DLF4-HMAC-SHA256";
const UNSIGNED: &str = "UNSIGNED-PAYLOAD";

pub(super) struct Request {
    pub(super) method: Method,
    pub(super) path: String,
    query: String,
    pub(super) body: String,
}

impl Request {
    /// Each name of `path` is form-encoded, as Java's `URLEncoder` does it.
    pub(super) fn new<'a>(
        method: Method,
        path: impl IntoIterator<Item = &'a str>,
        query: &[(&str, &str)],
        body: Option<Value>,
    ) -> Self {
        let encoded =
            |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
        let query = BTreeMap::from_iter(query.iter().copied())
            .into_iter()
            .map(|(key, value)| format!("{key}={}", encoded(value)));
        Self {
            method,
            path: path
                .into_iter()
                .fold("/v1".to_owned(), |path, name| format!("{path}/{}", encoded(name))),
            query: Vec::from_iter(query).join("&"),
            body: body.map(|body| body.to_string()).unwrap_or_default(),
        }
    }

    pub(super) fn target(&self) -> String {
        if self.query.is_empty() {
            self.path.clone()
        } else {
            format!("{}?{}", self.path, self.query)
        }
    }
}

type Headers = BTreeMap<String, String>;

/// All headers of `request`, by their names in lower case.
pub(super) fn headers(options: &Options, request: &Request, now_millis: i64) -> Result<Headers> {
    let given = options.iter().filter_map(|(key, value)| {
        Some((key.strip_prefix("header.")?.to_lowercase(), value.clone()))
    });
    let mut own = Headers::from_iter(
        (!request.body.is_empty())
            .then(|| ("content-type".to_owned(), "application/json".to_owned())),
    );
    let authorization =
        match options.get("token.provider").map(|name| name.to_lowercase()).as_deref() {
            None => options.get("token").map(|token| format!("Bearer {token}")),
            Some("bear" | "bearer") => Some(format!("Bearer {}", required(options, "token")?)),
            Some("dlf") => Some(sign(options, request, now_millis, &mut own)?),
            Some(other) => {
                return Err(Error::unsupported(format!(
                    "token provider `{other}` is not supported; there are bear and dlf"
                )));
            }
        };
    Ok(given
        .chain(own)
        .chain(authorization.map(|value| ("authorization".to_owned(), value)))
        .collect())
}

/// Adds the signed headers to `signed`, and returns the authorization.
fn sign(
    options: &Options,
    request: &Request,
    now_millis: i64,
    signed: &mut Headers,
) -> Result<String> {
    let by_uri = if required(options, "uri")?.to_lowercase().contains("dlfnext") {
        "openapi"
    } else {
        "default"
    };
    if options.get("dlf.signing-algorithm").map_or(by_uri, String::as_str) != "default"
        || options.contains_key("dlf.token-loader")
        || options.contains_key("dlf.token-path")
    {
        return Err(Error::unsupported(
            "DLF is supported with its default signature and with keys given as options, not with its OpenAPI endpoints or a token loader",
        ));
    }
    let time = chrono::DateTime::from_timestamp_millis(now_millis)
        .unwrap_or_default()
        .format("%Y%m%dT%H%M%SZ")
        .to_string();
    let checksum = (!request.body.is_empty())
        .then(|| base64::engine::general_purpose::STANDARD.encode(md5::Md5::digest(&request.body)));
    let more = [
        ("x-dlf-date", Some(time.clone())),
        ("x-dlf-version", Some("v1".to_owned())),
        ("x-dlf-content-sha256", Some(UNSIGNED.to_owned())),
        ("x-dlf-security-token", options.get("dlf.security-token").cloned()),
        ("content-md5", checksum),
    ];
    signed.extend(more.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));

    let lines =
        String::from_iter(signed.iter().map(|(name, value)| format!("{name}:{}\n", value.trim())));
    let canonical =
        format!("{}\n{}\n{}\n{lines}{UNSIGNED}", request.method, request.path, request.query);
    let scope = [&time[..8], region(options)?, "DlfNext", "aliyun_v4_request"];
    let text = format!(
        "{ALGORITHM}\n{time}\n{}\n{}",
        scope.join("/"),
        hex::encode(digest::digest(&digest::SHA256, canonical.as_bytes()))
    );
    let first_key =
        format!("aliyun_v4{}", required(options, "dlf.access-key-secret")?).into_bytes();
    let signature = scope.into_iter().chain([text.as_str()]).fold(first_key, |key, part| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    });
    Ok(format!(
        "{ALGORITHM} Credential={}/{},Signature={}",
        required(options, "dlf.access-key-id")?,
        scope.join("/"),
        hex::encode(signature)
    ))
}

/// `dlf.region`, or else the region in the catalog's address, as in `cn-hangzhou-vpc.dlf.…`.
fn region(options: &Options) -> Result<&str> {
    let in_uri = options.get("uri").and_then(|uri| {
        uri.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').find_map(region_in)
    });
    required(options, "dlf.region").or_else(|missing| in_uri.ok_or(missing))
}

/// The two words that start `label`, with any number after them. `pre-` is no such word.
fn region_in(label: &str) -> Option<&str> {
    let is_word = |part: &str| !part.is_empty() && part.bytes().all(|c| c.is_ascii_lowercase());
    let label = label.strip_prefix("pre-").unwrap_or(label);
    let parts = Vec::from_iter(label.split('-'));
    let count = match parts[..] {
        [area, place, ..] if !is_word(area) || !is_word(place) => return None,
        [_, _, number, ..] if number.parse::<u32>().is_ok() => 3,
        [_, _, ..] => 2,
        _ => return None,
    };
    Some(&label[..parts[..count].join("-").len()])
}

fn required<'a>(options: &'a Options, key: &str) -> Result<&'a str> {
    options.get(key).map(String::as_str).ok_or_else(|| {
        Error::invalid(format!("the catalog's authentication needs the option `{key}`"))
    })
}
