//! The address of a store.

use rowsmith_domain::{Error, Result};
use url::{Host, Url};

use super::given::Setting;

pub(super) struct Endpoint(Url);

impl Endpoint {
    /// From a URL, or from a host that is reached by HTTPS if it `is_secure`.
    pub(super) fn parse(setting: &Setting, is_secure: bool) -> Result<Self> {
        let text = match (setting.value.contains("://"), is_secure) {
            (true, _) => setting.value.clone(),
            (false, true) => format!("https://{}", setting.value),
            (false, false) => format!("http://{}", setting.value),
        };
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.query().or(url.fragment()).or(url.password()).is_none()
                && !url.as_str().contains(['"', '{', '}', '`', '^', '|'])
        };
        let unfit = || Error::invalid(format!("`{}` is not the address of a store", setting.key));
        Url::parse(&text).ok().filter(is_plain).map(Self).ok_or_else(unfit)
    }

    pub(super) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    pub(super) fn is_http(&self) -> bool {
        self.0.scheme() == "http"
    }

    pub(super) fn url(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    /// The address of `bucket` as a host of its own. An IP address has no such hosts.
    pub(super) fn of_bucket(&self, bucket: &str) -> Option<Self> {
        let Some(Host::Domain(host)) = self.0.host() else { return None };
        let mut url = self.0.clone();
        url.set_host(Some(&format!("{bucket}.{host}"))).ok()?;
        Some(Self(url))
    }

    /// The region in a host such as `s3.eu-west-1.amazonaws.com` or `s3-eu-west-1.amazonaws.com`.
    pub(super) fn region(&self) -> Option<&str> {
        let is_region = |label: &&str| {
            let words = Vec::from_iter(label.split('-'));
            matches!(words[..], [area, _, .., number] if area.len() == 2 && number.parse::<u8>().is_ok())
        };
        let labels = self.host().split('.').skip_while(|label| !label.starts_with("s3"));
        labels.map(|label| label.trim_start_matches("s3-")).find(is_region)
    }
}

/// Refuses a `name` of a bucket, container or account that would change the meaning of its URL.
pub(super) fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_$".contains(c);
    if name.trim_matches('.').is_empty() || !name.chars().all(is_plain) {
        return Err(Error::invalid("the name of its bucket has a character that it cannot have"));
    }
    Ok(())
}
