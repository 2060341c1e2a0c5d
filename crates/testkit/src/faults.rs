//! A storage that records its calls and fails the ones it is told to.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::future::BoxFuture;
use rowsmith::adapters::ObjectStorage;
use rowsmith::ports::{Bytes, Location, Storage, StoredFile, Upload};
use rowsmith::{Error, ErrorKind, Result};

/// One call to the storage.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    /// The method's name.
    pub method: &'static str,
    /// The location.
    pub path: String,
    /// How many bytes it asked for by range.
    pub bytes: u64,
}

impl Call {
    /// Whether it publishes a snapshot.
    pub fn publishes(&self) -> bool {
        self.method == "create" && self.path.contains("/snapshot/")
    }

    /// Whether it touches a data file.
    pub fn is_data(&self) -> bool {
        self.path.contains("/bucket-")
    }
}

/// What happens to a call.
pub enum Fault {
    /// It fails without effect.
    Fail(ErrorKind),
    /// It takes effect, but its reply is lost.
    LoseReply,
    /// This happens first, and then the call goes through.
    After(BoxFuture<'static, ()>),
}

type Rule = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

/// Local storage, watched and with injected faults.
pub struct FaultyStorage {
    inner: Arc<dyn Storage>,
    calls: Mutex<Vec<Call>>,
    rule: Mutex<Rule>,
}

impl FaultyStorage {
    /// A storage without faults yet.
    pub fn new() -> Arc<Self> {
        Self::over(Arc::new(ObjectStorage::local(false)))
    }

    /// The same, for the files of `inner`.
    pub fn over(inner: Arc<dyn Storage>) -> Arc<Self> {
        Arc::new(Self { inner, calls: Mutex::default(), rule: Mutex::new(Box::new(|_| None)) })
    }

    /// Lets `rule` decide on every later call.
    pub fn inject(&self, rule: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    /// Gives the next publications of a snapshot these `faults`, one each.
    pub fn on_publish(&self, faults: impl IntoIterator<Item = Fault>) {
        let mut faults = Vec::from_iter(faults).into_iter();
        self.inject(move |call| if call.publishes() { faults.next() } else { None });
    }

    /// The calls since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    async fn call<T>(
        &self,
        method: &'static str,
        at: &Location,
        bytes: u64,
        real: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let call = Call { method, path: at.to_string(), bytes };
        let fault = (self.rule.lock().unwrap())(&call);
        self.calls.lock().unwrap().push(call);
        match fault {
            None => real.await,
            Some(Fault::Fail(kind)) => Err(Error::new(kind, format!("{at}: injected failure"))),
            Some(Fault::LoseReply) => {
                real.await.and(Err(Error::new(ErrorKind::Transport, format!("{at}: timed out"))))
            }
            Some(Fault::After(first)) => {
                first.await;
                real.await
            }
        }
    }
}

#[async_trait]
impl Storage for FaultyStorage {
    async fn read(&self, file: &Location) -> Result<Bytes> {
        self.call("read", file, 0, self.inner.read(file)).await
    }

    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let bytes = ranges.iter().map(|range| range.end - range.start).sum();
        self.call("read_ranges", file, bytes, self.inner.read_ranges(file, ranges)).await
    }

    async fn size(&self, file: &Location) -> Result<u64> {
        self.call("size", file, 0, self.inner.size(file)).await
    }

    async fn list(&self, directory: &Location) -> Result<Vec<String>> {
        self.call("list", directory, 0, self.inner.list(directory)).await
    }

    async fn list_below(&self, directory: &Location) -> Result<Vec<StoredFile>> {
        self.call("list_below", directory, 0, self.inner.list_below(directory)).await
    }

    async fn write(&self, file: &Location, content: Bytes) -> Result<()> {
        self.call("write", file, 0, self.inner.write(file, content)).await
    }

    async fn create(&self, file: &Location, content: Bytes) -> Result<()> {
        self.call("create", file, 0, self.inner.create(file, content)).await
    }

    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>> {
        self.call("upload", file, 0, self.inner.upload(file)).await
    }

    async fn delete(&self, file: &Location) -> Result<()> {
        self.call("delete", file, 0, self.inner.delete(file)).await
    }
}
