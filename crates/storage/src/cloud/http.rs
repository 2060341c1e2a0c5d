//! What lies between a store's client and the network: time limits, and a record of each attempt.

use std::time::Duration;

use async_trait::async_trait;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions, RetryConfig};

use crate::create::{Attempt, Attempts};

/// How long a small request waits for the start of its reply. Then it is repeated.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
const SMALL_BYTES: usize = 256 << 10;

/// How every store's requests are sent.
#[derive(Debug, Clone)]
pub(super) struct Transport {
    pub(super) retry: RetryConfig,
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let timeout = |options: &ClientOptions| options.get_config_value(&ClientConfigKey::Timeout);
        let mut options = options.clone();
        let mut reply_timeout = Duration::MAX;
        // Unless the user has set a limit, a large transfer may take all the time for repeats.
        if timeout(&options) == timeout(&ClientOptions::default()) {
            options = options.with_timeout(self.retry.retry_timeout.max(REPLY_TIMEOUT));
            reply_timeout = REPLY_TIMEOUT;
        }
        let client = ReqwestConnector::default().connect(&options)?;
        Ok(HttpClient::new(Watched { client, reply_timeout }))
    }
}

#[derive(Debug)]
struct Watched {
    client: HttpClient,
    reply_timeout: Duration,
}

#[async_trait]
impl HttpService for Watched {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let attempts = request.extensions().get::<Attempts>().cloned();
        let is_small = request.body().content_length() <= SMALL_BYTES;
        let limit = if is_small { self.reply_timeout } else { Duration::MAX };
        let reply = tokio::time::timeout(limit, self.client.execute(request)).await;
        let reply = reply.unwrap_or_else(|late| Err(HttpError::new(HttpErrorKind::Timeout, late)));
        if let Some(attempts) = attempts {
            attempts.record(match &reply {
                Ok(reply) => Attempt::Answered(reply.status().as_u16()),
                Err(error) if error.kind() == HttpErrorKind::Connect => Attempt::Unsent,
                Err(_) => Attempt::Unanswered,
            });
        }
        reply
    }
}
