//! A profile in the files `~/.aws/config` and `~/.aws/credentials`.
//!
//! Amazon's own crate for them would bring its whole SDK into the build.

use std::path::PathBuf;

use object_store::aws::AmazonS3ConfigKey as Key;
use rowsmith_domain::{Error, Result};

use super::aws_credentials::Keys;
use super::given::{Given, Setting};
use super::s3::Config;

const DEFAULT: &str = "default";
/// The ways to get credentials that need other services or programs.
const UNSUPPORTED: [&str; 5] =
    ["role_arn", "credential_process", "sso_session", "sso_start_url", "login_session"];

pub(super) struct Profile {
    name: String,
    /// Whether either file has a section for it.
    exists: bool,
    settings: Given,
}

impl Profile {
    /// The profile that the `environment` names, or else the default one.
    pub(super) fn chosen(environment: &mut Given) -> Result<Self> {
        let name = environment.take_value(&["profile", "default_profile"]);
        let name = name.unwrap_or(DEFAULT.to_owned());
        let mut profile = Self { name: name.clone(), exists: false, settings: Given::default() };
        let mut text_of = |variable: &str, usual: &str| {
            let at_home = || std::env::home_dir().map(|home| home.join(".aws").join(usual));
            let path = environment.take_value(&[variable]).map(PathBuf::from).or_else(at_home);
            // Amazon's tools pass over a file that they cannot read, too.
            path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default()
        };
        let config = text_of("config_file", "config");
        if name == DEFAULT {
            profile.read(&config, &[DEFAULT])?;
        }
        profile.read(&config, &["profile", &name])?;
        profile.read(&text_of("shared_credentials_file", "credentials"), &[&name])?;
        Ok(profile)
    }

    /// Takes in the section of `text` whose heading has these `words`.
    fn read(&mut self, text: &str, words: &[&str]) -> Result<()> {
        let mut is_inside = false;
        // An indented line belongs to a setting without a value, such as `s3 =`.
        let mut is_nested = false;
        for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
            if let Some(heading) = line.trim_start().strip_prefix('[') {
                let heading = heading.split(']').next().unwrap_or_default();
                is_inside = Vec::from_iter(heading.split_whitespace()).join(" ") == words.join(" ");
                is_nested = false;
                self.exists |= is_inside;
            } else if let Some((key, value)) = line.split_once('=')
                && is_inside
                && !(is_nested && line.starts_with([' ', '\t']))
            {
                is_nested = value.trim().is_empty();
                self.settings.insert(key.trim(), key.trim(), value)?;
            }
        }
        Ok(())
    }

    pub(super) fn region(&mut self) -> Option<String> {
        self.settings.take_value(&["region"])
    }

    pub(super) fn endpoint(&mut self) -> Result<Option<Setting>> {
        match self.settings.take(&["services"]) {
            Some(services) => Err(self.unsupported(&services)),
            None => Ok(self.settings.take(&["endpoint_url"])),
        }
    }

    pub(super) fn credentials(&mut self) -> Result<Option<Config>> {
        if !self.exists && self.name != DEFAULT {
            return Err(Error::invalid(format!("there is no AWS profile `{}`", self.name)));
        }
        if let Some(file) = self.settings.take_value(&["web_identity_token_file"])
            && let Some(role) = self.settings.take_value(&["role_arn"])
        {
            return Ok(Some(vec![(Key::WebIdentityTokenFile, file), (Key::RoleArn, role)]));
        }
        let keys = Keys::take(&mut self.settings);
        // A role is assumed even where there are keys. The other ways come after them.
        let ways = if keys.is_empty() { &UNSUPPORTED[..] } else { &["role_arn"] };
        match self.settings.take(ways) {
            Some(way) => Err(self.unsupported(&way)),
            None if keys.is_empty() => Ok(None),
            None => keys.into_config().map(Some),
        }
    }

    fn unsupported(&self, setting: &Setting) -> Error {
        Error::unsupported(format!(
            "`{}` in the AWS profile `{}` is not supported; set options or variables in its place, as `aws configure export-credentials` prints them",
            setting.key, self.name
        ))
    }
}
