//! An object store on loopback with one bucket, written from the services' documentation. It checks
//! no signature. It also serves as a proxy, for tests in which the host's name matters.

mod bucket;
mod wire;

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use rowsmith::Options;

use self::bucket::Bucket;
pub(crate) use self::bucket::Copies;
use self::wire::Reply;
pub(crate) use self::wire::Request;

const BUCKET: &str = "lake";
const MODIFIED: &str = "Wed, 01 Jan 2020 00:00:00 GMT";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    S3,
    Oss,
    /// OSS ignores its condition in a bucket with versions.
    VersionedOss,
    Gcs,
    Azure,
}

/// What happens to a request.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Upset {
    /// It has no effect, and gets this status.
    Refuse(u16),
    /// It has its effect, and gets this status.
    FailAfter(u16),
    /// It has its effect, and gets its reply only after this time.
    Delay(Duration),
}

pub(crate) struct State {
    pub(crate) bucket: Bucket,
    pub(crate) log: Vec<Request>,
    /// What happens to the next requests with this method whose paths end so.
    pub(crate) upsets: VecDeque<(&'static str, &'static str, Upset)>,
}

pub(crate) struct MockStore {
    state: Arc<Mutex<State>>,
    /// After `state`, so that it is dropped later.
    address: Listening,
}

/// Wakes the listener when dropped, which then ends if the state is gone.
struct Listening(SocketAddr);

impl MockStore {
    pub(crate) fn start(dialect: Dialect) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let bucket = Bucket::new(dialect);
        let state =
            Arc::new(Mutex::new(State { bucket, log: Vec::new(), upsets: VecDeque::new() }));
        let shared = Arc::downgrade(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| shared.strong_count() > 0) {
                let shared = shared.clone();
                std::thread::spawn(move || serve(&shared, &stream.unwrap()));
            }
        });
        Self { state, address: Listening(address) }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address.0)
    }

    /// The URL of its bucket.
    pub(crate) fn root(&self) -> &'static str {
        match self.state().bucket.dialect {
            Dialect::S3 => "s3://lake",
            Dialect::Oss | Dialect::VersionedOss => "oss://lake",
            Dialect::Gcs => "gs://lake",
            Dialect::Azure => "abfss://lake@account.dfs.localhost",
        }
    }

    /// How to reach it, with fixed keys. A client that looked for others would ask it too.
    pub(crate) fn options(&self) -> Options {
        let url = self.url();
        let url = url.as_str();
        let pairs = match self.state().bucket.dialect {
            Dialect::S3 => vec![
                ("fs.s3a.endpoint", url),
                ("fs.s3a.metadata_endpoint", url),
                ("fs.s3a.access.key", "own-id"),
                ("fs.s3a.secret.key", "own-s3cr3t"),
            ],
            Dialect::Oss | Dialect::VersionedOss => vec![
                ("fs.oss.endpoint", url),
                ("fs.oss.metadata_endpoint", url),
                ("fs.oss.accessKeyId", "own-id"),
                ("fs.oss.accessKeySecret", "own-s3cr3t"),
            ],
            Dialect::Gcs => {
                vec![("fs.gs.storage.root.url", url), ("gs.bearer_token", "own-s3cr3t")]
            }
            Dialect::Azure => vec![
                ("azure.endpoint", url),
                ("azure.msi_endpoint", url),
                ("fs.azure.account.key.account.dfs.localhost", "czNjcjN0"),
            ],
        };
        pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        drop(TcpStream::connect(self.0));
    }
}

fn serve(state: &Weak<Mutex<State>>, stream: &TcpStream) -> Option<()> {
    let request = Request::read(stream)?;
    let state = state.upgrade()?;
    let mut state = state.lock().unwrap();
    let upset = state
        .upsets
        .pop_front_if(|(method, end, _)| request.method == *method && request.path.ends_with(*end));
    let reply = match upset {
        Some((.., Upset::Refuse(status))) => Reply::error(status, "Injected"),
        Some((.., Upset::FailAfter(status))) => {
            state.bucket.answer(&request);
            Reply::error(status, "Injected")
        }
        None if request.path.ends_with("/oauth2/v2.0/token") => {
            Reply::ok(r#"{"access_token": "from-oauth", "expires_in": 3600}"#)
        }
        Some((.., Upset::Delay(_))) | None => state.bucket.answer(&request),
    };
    state.log.push(request.clone());
    drop(state);
    if let Some((.., Upset::Delay(time))) = upset {
        std::thread::sleep(time);
    }
    reply.send(&request, stream);
    Some(())
}
