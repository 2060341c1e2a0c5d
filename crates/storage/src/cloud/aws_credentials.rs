//! Whose keys sign the requests to S3. The order is that of Hadoop, and then of Amazon's tools.

use object_store::aws::AmazonS3ConfigKey as Key;
use rowsmith_domain::{Error, ErrorKind, Result};

use super::aws_profile::Profile;
use super::given::{Given, Setting};
use super::s3::Config;

/// A place that may have credentials.
#[derive(Clone, Copy)]
enum Source {
    Options,
    Environment,
    WebIdentity,
    Profile,
    Container,
    /// The metadata service of the machine.
    Instance,
    Anonymous,
}

const USUAL_ORDER: [Source; 6] = [
    Source::Options,
    Source::Environment,
    Source::WebIdentity,
    Source::Profile,
    Source::Container,
    Source::Instance,
];

/// The parts of one identity.
pub(super) struct Keys {
    id: Option<String>,
    secret: Option<String>,
    token: Option<String>,
}

impl Keys {
    pub(super) fn take(given: &mut Given) -> Self {
        Self {
            id: given.take_value(&["access.key", "access_key_id"]),
            secret: given.take_value(&["secret.key", "secret_access_key", "accessKeySecret"]),
            token: given.take_value(&["session.token", "securityToken", "token"]),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.id.is_none() && self.secret.is_none() && self.token.is_none()
    }

    /// With what it lacks from `other`. A session token goes only with its own access key.
    fn completed_by(self, other: Self) -> Self {
        let token = if self.id.is_some() { self.token } else { self.token.or(other.token) };
        Self { id: self.id.or(other.id), secret: self.secret.or(other.secret), token }
    }

    pub(super) fn into_config(self) -> Result<Config> {
        let Self { id: Some(id), secret: Some(secret), token } = self else {
            return Err(Error::invalid("the credentials need both an access key and a secret key"));
        };
        let mut config = vec![(Key::AccessKeyId, id), (Key::SecretAccessKey, secret)];
        config.extend(token.map(|token| (Key::Token, token)));
        Ok(config)
    }
}

/// The settings for the first source that has credentials. Those of all others are taken out of
/// `given` and `environment`, since `object_store` would mix them in.
pub(super) fn choose(
    given: &mut Given,
    environment: &mut Given,
    profile: &mut Profile,
) -> Result<Config> {
    let own_keys = Keys::take(given);
    let surrounding_keys = Keys::take(environment);
    let is_disabled = environment.take(&["ec2_metadata_disabled"]);
    let is_disabled = is_disabled.is_some_and(|switch| switch.value.eq_ignore_ascii_case("true"));
    let mut order = match given.take(&["aws.credentials.provider"]) {
        Some(classes) => sources_of(&classes)?,
        None => USUAL_ORDER.to_vec(),
    };
    let token_file = "web_identity_token_file";
    if given.has("role_arn") && !given.has(token_file) && !environment.has(token_file) {
        return Err(Error::unsupported("`s3.role_arn` is supported only with a web identity"));
    }
    let mut either = |name: &str| given.take_value(&[name]).or(environment.take_value(&[name]));
    if either("skip_signature").is_some_and(|switch| is_true(&switch)) {
        order = vec![Source::Anonymous];
    }
    let web_identity = either(token_file).zip(either("role_arn"));
    let container = Container {
        relative_uri: either("container_credentials_relative_uri"),
        full_uri: either("container_credentials_full_uri"),
        token_file: either("container_authorization_token_file"),
    };
    let service = either("metadata_endpoint").or(either("ec2_metadata_service_endpoint"));
    for source in order {
        match source {
            Source::Options if !own_keys.is_empty() => {
                return own_keys.completed_by(surrounding_keys).into_config();
            }
            Source::Environment if surrounding_keys.id.is_some() => {
                return surrounding_keys.into_config();
            }
            Source::WebIdentity if let Some((file, role)) = web_identity => {
                return Ok(vec![(Key::WebIdentityTokenFile, file), (Key::RoleArn, role)]);
            }
            Source::Profile if let Some(config) = profile.credentials()? => return Ok(config),
            Source::Container if let Some(config) = container.config()? => return Ok(config),
            Source::Instance if !is_disabled => {
                let address = service.map(|url| url.trim_end_matches('/').to_owned());
                return Ok(address.map(|url| (Key::MetadataEndpoint, url)).into_iter().collect());
            }
            Source::Anonymous => return Ok(vec![(Key::SkipSignature, "true".to_owned())]),
            _ => {}
        }
    }
    let reason = "there are no credentials; set `s3.access-key` and `s3.secret-key`, or a profile";
    Err(Error::new(ErrorKind::PermissionDenied, reason))
}

/// As `object_store` reads a switch.
pub(super) fn is_true(switch: &str) -> bool {
    ["1", "true", "on", "yes", "y"].contains(&switch.to_lowercase().as_str())
}

/// The sources that a list of Hadoop's and Amazon's provider classes stands for.
fn sources_of(classes: &Setting) -> Result<Vec<Source>> {
    let mut sources = Vec::new();
    for class in classes.value.split(',') {
        let name = class.trim().rsplit('.').next().unwrap_or_default().replace("AWS", "");
        sources.extend_from_slice(match name.replace("Credentials", "").as_str() {
            "SimpleProvider" | "TemporaryProvider" => &[Source::Options],
            "EnvironmentVariableProvider" => &[Source::Environment],
            "WebIdentityTokenProvider" | "WebIdentityTokenFileProvider" => &[Source::WebIdentity],
            "ProfileProvider" => &[Source::Profile],
            "ContainerProvider" => &[Source::Container],
            "InstanceProfileProvider" => &[Source::Instance],
            "IAMInstanceProvider" | "EC2ContainerProviderWrapper" => &USUAL_ORDER[4..],
            "DefaultProvider" | "DefaultProviderChain" => &USUAL_ORDER[1..],
            "AnonymousProvider" => &[Source::Anonymous],
            _ => return Err(classes.unsupported()),
        });
    }
    Ok(sources)
}

/// Where a container gets the keys of its role.
struct Container {
    relative_uri: Option<String>,
    full_uri: Option<String>,
    token_file: Option<String>,
}

impl Container {
    fn config(&self) -> Result<Option<Config>> {
        Ok(Some(match (&self.relative_uri, &self.full_uri, &self.token_file) {
            (Some(uri), ..) => vec![(Key::ContainerCredentialsRelativeUri, uri.clone())],
            (None, Some(uri), Some(file)) => vec![
                (Key::ContainerCredentialsFullUri, uri.clone()),
                (Key::ContainerAuthorizationTokenFile, file.clone()),
            ],
            (None, Some(_), None) => {
                return Err(Error::unsupported(
                    "`AWS_CONTAINER_CREDENTIALS_FULL_URI` is supported only with `AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE`",
                ));
            }
            (None, None, _) => return Ok(None),
        }))
    }
}
