//! Azure's blob storage. Agrees with Hadoop's ABFS and WASB on their options.

use object_store::ClientConfigKey;
use object_store::azure::{AzureConfigKey as Key, MicrosoftAzureBuilder};
use rowsmith_domain::options::{Options, Store};
use rowsmith_domain::{Error, Result};

use super::endpoint::{Endpoint, check_name};
use super::given::{Given, Reach, Setting};
use super::http::Transport;
use super::{Clients, variable};

type Config = Vec<(Key, String)>;

/// `authority` is `container`, or `container@account.dfs.domain`.
pub(super) fn connect(authority: &str, options: &Options, transport: Transport) -> Result<Clients> {
    let (container, host) = authority.split_once('@').unwrap_or((authority, ""));
    let account = match host.split_once('.') {
        Some((account, _)) => Some(account.to_owned()),
        None => Given::of(options, Store::Azure, |name| Reach::All(name.to_owned()))?
            .take_value(&["account_name", "azure_storage_account_name"])
            .or(variable("AZURE_STORAGE_ACCOUNT_NAME")),
    };
    account.iter().map(String::as_str).chain([container]).try_for_each(check_name)?;
    let mut given = Given::of(options, Store::Azure, |name| {
        reach(name, account.as_deref().unwrap_or_default(), container)
    })?;
    let mut environment = Given::of_environment("AZURE_")?;

    let mut config = credentials(&mut given)?;
    config.extend(account.map(|account| (Key::AccountName, account)));
    let endpoint = given.take(&["endpoint", "azure_storage_endpoint"]);
    let endpoint = match endpoint.or(environment.take(&["storage_endpoint", "endpoint"])) {
        None if host.contains('.') && !given.has("use_fabric_endpoint") => {
            Some(Setting::new(host, "host", &host.replacen(".dfs.", ".blob.", 1))?)
        }
        set => set,
    };
    if let Some(endpoint) = endpoint {
        let endpoint = Endpoint::parse(&endpoint, true)?;
        config.push((Key::Endpoint, endpoint.url().to_owned()));
        if endpoint.is_http() {
            config.push((Key::Client(ClientConfigKey::AllowHttp), "true".to_owned()));
        }
    }
    let mut builder = MicrosoftAzureBuilder::from_env();
    for (key, value) in [environment.into_native_variables(), given.into_native()?, config].concat()
    {
        builder = builder.with_config(key, value);
    }
    let builder = builder.with_container_name(container).with_retry(transport.retry.clone());
    Clients::of(builder.with_http_connector(transport).build())
}

/// Hadoop ends the name of an option for one account with its host, and of an option for one
/// container with that container and the host.
fn reach(name: &str, account: &str, container: &str) -> Reach {
    let Some((before, _)) = name.split_once(".dfs.").or(name.split_once(".blob.")) else {
        return match name.strip_prefix("account.key.").and_then(|host| host.split('.').next()) {
            Some(named) if named == account => Reach::Ours("account.key".to_owned()),
            Some(_) => Reach::Others,
            None => Reach::All(name.to_owned()),
        };
    };
    let Some(name) = before.strip_suffix(&format!(".{account}")) else { return Reach::Others };
    match name.rsplit_once('.') {
        Some((option @ ("sas" | "sas.fixed.token"), named)) if named == container => {
            Reach::Ours(option.to_owned())
        }
        Some(("sas" | "sas.fixed.token", _)) => Reach::Others,
        _ => Reach::Ours(name.to_owned()),
    }
}

/// The settings for the way to sign in that the options choose. The environment's cannot outrank it.
fn credentials(given: &mut Given) -> Result<Config> {
    let key = given.take_value(&["account.key", "access_key"]);
    let signature = given.take_value(&["sas", "sas.fixed.token", "sas_token", "sas_key"]);
    given
        .take_usual("sas.token.provider.type", |class| class.ends_with("FixedSASTokenProvider"))?;
    given.take_usual("account.keyprovider", |class| class.ends_with("SimpleKeyProvider"))?;
    let oauth = OAuth::take(given);
    let way = given.take(&["account.auth.type"]);
    let chosen = way.as_ref().map(|way| way.value.to_lowercase());
    let (kind, config) = match (chosen.as_deref(), key, signature) {
        (None | Some("sharedkey"), Some(key), _) => ("access_key", vec![(Key::AccessKey, key)]),
        (None | Some("sas"), _, Some(token)) => ("sas_token", vec![(Key::SasKey, token)]),
        (Some("sharedkey"), None, _) => ("access_key", Config::new()),
        (Some("sas"), _, None) => ("sas_token", Config::new()),
        (Some("oauth"), ..) => oauth.into_config()?,
        (None, ..) if oauth.provider.is_some() => oauth.into_config()?,
        _ => return way.map_or(Ok(Config::new()), |way| Err(way.unsupported())),
    };
    if given.has("credential_type") {
        return Ok(config);
    }
    Ok([config, vec![(Key::CredentialType, kind.to_owned())]].concat())
}

struct OAuth {
    provider: Option<Setting>,
    /// Where tokens come from: `https://<authority>/<tenant>/oauth2/token`.
    token_url: Option<Setting>,
    config: Config,
}

impl OAuth {
    fn take(given: &mut Given) -> Self {
        let names = [
            (Key::ClientId, "account.oauth2.client.id"),
            (Key::ClientSecret, "account.oauth2.client.secret"),
            (Key::AuthorityId, "account.oauth2.msi.tenant"),
            (Key::AuthorityHost, "account.oauth2.msi.authority"),
            (Key::MsiEndpoint, "account.oauth2.msi.endpoint"),
            (Key::FederatedTokenFile, "account.oauth2.token.file"),
        ];
        let value = |(key, name)| {
            given.take_value(&[name]).map(|value| match key {
                Key::AuthorityHost => (key, value.trim_end_matches('/').to_owned()),
                _ => (key, value),
            })
        };
        Self {
            config: names.into_iter().filter_map(value).collect(),
            provider: given.take(&["account.oauth.provider.type"]),
            token_url: given.take(&["account.oauth2.client.endpoint"]),
        }
    }

    /// The kind of credential in `object_store`'s words, and its settings.
    fn into_config(mut self) -> Result<(&'static str, Config)> {
        let provider = self
            .provider
            .ok_or_else(|| Error::invalid("OAuth needs `fs.azure.account.oauth.provider.type`"))?;
        let kind = match provider.value.rsplit('.').next() {
            Some("ClientCredsTokenProvider") => "client_secret",
            Some("MsiTokenProvider") => "managed_identity",
            Some("WorkloadIdentityTokenProvider") => "workload_identity",
            _ => return Err(provider.unsupported()),
        };
        if let Some(url) = self.token_url {
            let before = url.value.split_once("/oauth2/").map(|(before, _)| before);
            let (authority, tenant) = before
                .and_then(|before| before.rsplit_once('/'))
                .ok_or_else(|| url.unsupported())?;
            self.config.push((Key::AuthorityHost, authority.to_owned()));
            self.config.push((Key::AuthorityId, tenant.to_owned()));
        }
        Ok((kind, self.config))
    }
}
