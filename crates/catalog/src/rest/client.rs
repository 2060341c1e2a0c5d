//! Requests to the server. This is the only layer that repeats them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::{Method, StatusCode, Url};
use rowsmith_domain::options::{Options, Secrets, Settings};
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::{Clock, PerProcess};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::signing::{self, Request};

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

/// Why a request has no result.
pub(super) enum Failure {
    /// It certainly had no effect.
    Refused(Error),
    /// It may have had one.
    Unanswered(Error),
}

impl From<Failure> for Error {
    fn from((Failure::Refused(error) | Failure::Unanswered(error)): Failure) -> Self {
        error
    }
}

pub(super) struct Client {
    given: Options,
    /// With the server's defaults and overrides.
    merged: OnceLock<Options>,
    http: PerProcess<Option<reqwest::Client>>,
    secrets: Secrets,
    deadline: Duration,
    pub(super) clock: Arc<dyn Clock>,
}

struct Reply {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Value,
}

impl Client {
    pub(super) fn new(mut given: Options, clock: Arc<dyn Clock>) -> Result<Self> {
        given.extend(
            std::env::var("ROWSMITH_TOKEN")
                .ok()
                .filter(|_| !given.contains_key("token"))
                .map(|token| ("token".to_owned(), token)),
        );
        base_url(&given)?;
        let (secrets, deadline) = (Secrets::of(&given), Settings::parse(&given)?.retry_timeout);
        Ok(Self {
            given,
            merged: OnceLock::new(),
            http: PerProcess::default(),
            secrets,
            deadline,
            clock,
        })
    }

    /// The caller's options between the server's defaults and its overrides.
    pub(super) async fn options(&self) -> Result<&Options> {
        #[derive(Deserialize)]
        struct Config {
            defaults: Option<BTreeMap<String, Option<String>>>,
            overrides: Option<BTreeMap<String, Option<String>>>,
        }
        if let Some(merged) = self.merged.get() {
            return Ok(merged);
        }
        let query =
            Vec::from_iter(self.given.get("warehouse").map(|name| ("warehouse", name.as_str())));
        let reply = self
            .send(&self.given, &Request::new(Method::GET, ["config"], &query, None), true)
            .await?;
        // As `NotFound`, this would pass for a missing table, which a write then tries to create.
        if reply.status == StatusCode::NOT_FOUND {
            return Err(Error::invalid(format!(
                "the options `uri` and `warehouse` name no catalog; the server answered {}: {}",
                reply.status,
                self.reason_in(&reply.body)
            )));
        }
        let Config { defaults, overrides } = self.parsed(self.accepted(reply)?)?;
        let given = self.given.iter().map(|(key, value)| (key.clone(), Some(value.clone())));
        let all = BTreeMap::from_iter(
            defaults.into_iter().flatten().chain(given).chain(overrides.into_iter().flatten()),
        );
        Ok(self.merged.get_or_init(|| {
            all.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
        }))
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        path: &[String],
        query: &[(&str, &str)],
    ) -> Result<T> {
        self.parsed(self.accepted(self.call(Method::GET, path, query, None, true).await?)?)
    }

    /// `None` if what is missing is a `resource`, and not something that holds it.
    pub(super) async fn get_unless_missing(
        &self,
        path: &[String],
        resource: &str,
    ) -> Result<Option<Value>> {
        match self.call(Method::GET, path, &[], None, true).await? {
            reply
                if reply.status == StatusCode::NOT_FOUND
                    && reply.body["resourceType"] == resource =>
            {
                Ok(None)
            }
            reply => self.parsed(self.accepted(reply)?).map(Some),
        }
    }

    /// A POST that changes nothing.
    pub(super) async fn ask<T: DeserializeOwned>(&self, path: &[String], body: Value) -> Result<T> {
        self.parsed(self.accepted(self.call(Method::POST, path, &[], Some(body), true).await?)?)
    }

    /// A request that is repeated only if it certainly had no effect.
    pub(super) async fn change(
        &self,
        method: Method,
        path: &[String],
        body: Option<Value>,
    ) -> Result<Value, Failure> {
        self.accepted(self.call(method, path, &[], body, false).await?)
    }

    pub(super) fn unparsed(&self, source: serde_json::Error) -> Error {
        self.secrets.with_source(self.unreadable(&source), source)
    }

    pub(super) fn unreadable(&self, cause: impl ToString) -> Error {
        Error::new(
            ErrorKind::Transport,
            format!("the catalog's reply cannot be read: {}", self.secrets.hidden_in(cause)),
        )
    }

    fn parsed<T: DeserializeOwned>(&self, body: Value) -> Result<T> {
        // A proxy's page must not pass for an empty answer. The parser's message may quote a token.
        let parsed =
            Some(body).filter(Value::is_object).and_then(|body| serde_json::from_value(body).ok());
        parsed.ok_or_else(|| self.unreadable("it is not of the expected form"))
    }

    async fn call(
        &self,
        method: Method,
        path: &[String],
        query: &[(&str, &str)],
        body: Option<Value>,
        is_repeatable: bool,
    ) -> Result<Reply, Failure> {
        let options = self.options().await.map_err(Failure::Refused)?;
        if let Some(name) = path.iter().find(|name| matches!(name.as_str(), "" | "." | "..")) {
            return Err(Failure::Refused(Error::invalid(format!("{name:?} cannot be a name"))));
        }
        let path = options.get("prefix").into_iter().chain(path).map(String::as_str);
        self.send(options, &Request::new(method, path, query, body), is_repeatable).await
    }

    async fn send(
        &self,
        options: &Options,
        request: &Request,
        is_repeatable: bool,
    ) -> Result<Reply, Failure> {
        let (started, mut wait) = (self.clock.now_millis(), FIRST_WAIT);
        loop {
            let sent = exchange(self.build(options, request).map_err(Failure::Refused)?).await;
            let may_repeat = match &sent {
                Ok(reply) => {
                    reply.status == StatusCode::TOO_MANY_REQUESTS
                        || (is_repeatable && matches!(reply.status.as_u16(), 500 | 502..=504))
                }
                Err(error) => is_repeatable || error.is_connect(),
            };
            let pause =
                wait.max(sent.as_ref().ok().and_then(|reply| reply.retry_after).unwrap_or(wait));
            let waited = Duration::from_millis(self.clock.now_millis().abs_diff(started));
            if !may_repeat || waited.saturating_add(pause) > self.deadline {
                return sent.map_err(|error| self.unreachable(request, error));
            }
            self.clock.sleep(pause).await;
            wait = LONGEST_WAIT.min(wait * 2);
        }
    }

    fn build(&self, options: &Options, request: &Request) -> Result<reqwest::RequestBuilder> {
        // A redirect would carry the headers to wherever it points.
        let new = || {
            reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .timeout(REPLY_TIMEOUT.min(self.deadline))
                .build()
        };
        let http = self
            .http
            .with(|http| http.clone().map_or_else(|| new().map(|new| http.insert(new).clone()), Ok))
            .map_err(Error::internal_from)?;
        let url =
            format!("{}{}", base_url(options)?.as_str().trim_end_matches('/'), request.target());
        let mut headers = reqwest::header::HeaderMap::new();
        for (name, value) in signing::headers(options, request, self.clock.now_millis())? {
            let unfit = || {
                Error::invalid(format!("the header `{name}` has a character that it cannot have"))
            };
            let mut value = reqwest::header::HeaderValue::try_from(value).map_err(|_| unfit())?;
            value.set_sensitive(true);
            headers
                .insert(reqwest::header::HeaderName::try_from(&name).map_err(|_| unfit())?, value);
        }
        Ok(http.request(request.method.clone(), url).headers(headers).body(request.body.clone()))
    }

    fn unreachable(&self, request: &Request, error: reqwest::Error) -> Failure {
        let (was_sent, error) = (!error.is_connect(), error.without_url());
        let cause =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
                .last()
                .map(ToString::to_string);
        let reason = format!(
            "the catalog did not answer {} {}: {}",
            request.method,
            request.path,
            self.secrets.hidden_in(cause.unwrap_or_default())
        );
        let error = self.secrets.with_source(Error::new(ErrorKind::Transport, reason), error);
        if was_sent { Failure::Unanswered(error) } else { Failure::Refused(error) }
    }

    fn reason_in(&self, body: &Value) -> String {
        self.secrets.hidden_in(body["message"].as_str().unwrap_or("it gave no reason"))
    }

    fn accepted(&self, Reply { status, body, .. }: Reply) -> Result<Value, Failure> {
        let kind = match status.as_u16() {
            200..=299 => return Ok(body),
            400 => ErrorKind::InvalidInput,
            401 | 403 => ErrorKind::PermissionDenied,
            404 => ErrorKind::NotFound,
            409 => ErrorKind::AlreadyExists,
            501 => ErrorKind::Unsupported,
            _ => ErrorKind::Transport,
        };
        let reason = format!("the catalog answered {status}: {}", self.reason_in(&body));
        let error = Error::new(kind, reason);
        let is_open = kind == ErrorKind::Transport
            && (status.is_server_error() || status == StatusCode::REQUEST_TIMEOUT);
        Err(if is_open { Failure::Unanswered(error) } else { Failure::Refused(error) })
    }
}

async fn exchange(request: reqwest::RequestBuilder) -> reqwest::Result<Reply> {
    let response = request.send().await?;
    let seconds =
        response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
    let (status, body) = (response.status(), response.bytes().await?);
    Ok(Reply {
        status,
        retry_after: seconds.map(Duration::from_secs),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

fn base_url(options: &Options) -> Result<Url> {
    let uri = options
        .get("uri")
        .ok_or_else(|| Error::invalid("a REST catalog needs the option `uri`"))?;
    let url = Url::parse(&if uri.contains("://") { uri.clone() } else { format!("http://{uri}") });
    url.map_err(|error| Error::invalid_from(error).within("option `uri`"))
}
