//! A REST catalog on loopback, written from Paimon's OpenAPI file, with grants and faults.
//!
//! Another process steers it with `POST /test/script` and reads its log with `GET /test/log`.

mod partitions;
mod routes;

use std::collections::{HashMap, VecDeque};
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard};

use rowsmith::Options;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The bearer token that it accepts. It also accepts any DLF signature.
pub const TOKEN: &str = "bearer-s3cr3t";

/// How the server behaves.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Script {
    /// The reply to `auth`; `false` denies.
    pub grant: Value,
    /// The options that it gives a client that does not set them.
    pub defaults: Options,
    /// The storage options to vend. Without any, data tokens are off.
    pub vended: Options,
    /// How long such a token lasts.
    pub token_millis: i64,
    /// What happens to the next requests whose paths end so.
    pub faults: VecDeque<(String, RestFault)>,
}

/// What happens to a request.
#[derive(Debug, Clone, Copy, Deserialize)]
pub enum RestFault {
    /// It has no effect, and gets this status.
    Refuse(u16),
    /// It has no effect, and gets `success: false`.
    Decline,
    /// It has its effect, and gets this status.
    FailAfter(u16),
    /// It has its effect, and gets `success: false`, as when a proxy sends it twice.
    Replay,
    /// It has its effect, and its reply is cut short.
    CutReply,
    /// It has its effect, and gets a success that is no answer, as from a proxy's sign-in page.
    Page,
}

/// One request.
#[derive(Debug, Clone, Serialize)]
pub struct Logged {
    /// Its method.
    pub method: String,
    /// Its path and query, as sent.
    pub target: String,
    /// Its headers, by their names in lower case.
    pub headers: Options,
    /// Its body.
    pub body: String,
}

#[derive(Default)]
struct State {
    /// How the server itself reaches its warehouse.
    options: Options,
    script: Script,
    log: Vec<Logged>,
    /// How often the table of each name has been dropped.
    drops: HashMap<String, usize>,
    /// By the directory and the branch of their table.
    partitions: HashMap<(String, String), partitions::Partitions>,
}

/// The server. It stops when dropped.
pub struct RestServer {
    server: Arc<tiny_http::Server>,
    state: Arc<Mutex<State>>,
}

impl RestServer {
    /// Serves the warehouse that `options` name and reach.
    pub fn start(options: Options) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let state = Arc::new(Mutex::new(State { options, ..State::default() }));
        let (serving, shared) = (Arc::clone(&server), Arc::clone(&state));
        std::thread::spawn(move || {
            serving
                .incoming_requests()
                .for_each(|request| serve(&mut shared.lock().unwrap(), request))
        });
        Self { server, state }
    }

    /// Its URL.
    pub fn uri(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// The catalog options of a client.
    pub fn client_options(&self) -> Options {
        let fixed = [
            ("metastore", "rest"),
            ("warehouse", "main house"),
            ("token.provider", "bear"),
            ("token", TOKEN),
            ("header.Connection", "close"),
        ];
        fixed
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .into_iter()
            .chain([("uri".to_owned(), self.uri())])
            .collect()
    }

    /// Changes how it behaves.
    pub fn script(&self, change: impl FnOnce(&mut Script)) {
        change(&mut self.state().script);
    }

    /// What it knows of the partitions of `table`, in the form of the call that lists them.
    pub fn partitions(&self, table: &rowsmith::Table) -> Vec<Value> {
        self.state().partitions.entry(routes::place_of(table)).or_default().list()
    }

    /// The requests since this was last asked.
    pub fn take_log(&self) -> Vec<Logged> {
        std::mem::take(&mut self.state().log)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for RestServer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(state: &mut State, mut request: tiny_http::Request) {
    let logged = Logged {
        method: request.method().to_string(),
        target: request.url().to_owned(),
        headers: request
            .headers()
            .iter()
            .map(|header| (header.field.to_string().to_lowercase(), header.value.to_string()))
            .collect(),
        body: std::io::read_to_string(request.as_reader()).unwrap(),
    };
    let faults = &mut state.script.faults;
    let fault = faults
        .pop_front_if(|(end, _)| logged.target.ends_with(end.as_str()))
        .map(|(_, fault)| fault);
    let sent = logged.headers.get("authorization").cloned().unwrap_or_default();
    let mut reply = match (logged.target.as_str(), fault) {
        ("/test/script", _) => {
            state.script = serde_json::from_str(&logged.body).unwrap();
            (200, json!({}))
        }
        ("/test/log", _) => (200, json!(std::mem::take(&mut state.log))),
        (_, Some(RestFault::Refuse(status))) => (status, json!({"message": "injected"})),
        (_, Some(RestFault::Decline)) => (200, json!({"success": false})),
        _ if sent != format!("Bearer {TOKEN}") && !sent.starts_with("DLF4-") => {
            (401, json!({"message": format!("{sent} is not known")}))
        }
        _ => crate::block_on(routes::answer(state, &logged)),
    };
    state.log.extend(logged.target.starts_with("/v1").then_some(logged));
    match fault {
        Some(RestFault::FailAfter(status)) => reply = (status, json!({"message": "injected"})),
        Some(RestFault::Replay) => reply = (200, json!({"success": false})),
        Some(RestFault::Page) => reply = (200, json!("<html>")),
        _ => {}
    }
    let (status, body) = (reply.0, reply.1.to_string());
    let sent = if matches!(fault, Some(RestFault::CutReply)) { &body[..1] } else { &body };
    // Written out, since `tiny_http` closes without saying so, and a client may reuse the socket.
    let head = format!("HTTP/1.1 {status} \r\nConnection: close\r\nContent-Length: {}", body.len());
    let mut writer = request.into_writer();
    drop(write!(writer, "{head}\r\n\r\n{sent}").and_then(|()| writer.flush()));
}
