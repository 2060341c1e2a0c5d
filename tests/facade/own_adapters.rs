//! A program that depends on the facade alone brings its own executor, storage and authorizer.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rowsmith::adapters::FallbackExecutor;
use rowsmith::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use rowsmith::ports::*;
use rowsmith::{Error, ErrorKind, Result, Rowsmith, Schema};

#[derive(Clone, Default)]
struct MapStorage(Arc<Mutex<BTreeMap<String, Bytes>>>);

#[async_trait]
impl Storage for MapStorage {
    async fn read(&self, file: &Location) -> Result<Bytes> {
        self.0.lock().unwrap().get(file.as_str()).cloned().ok_or_else(|| Error::not_found(file))
    }

    async fn read_ranges(&self, file: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let (content, at) =
            (self.read(file).await?, |offset: u64| usize::try_from(offset).unwrap());
        Ok(ranges.iter().map(|range| content.slice(at(range.start)..at(range.end))).collect())
    }

    async fn size(&self, file: &Location) -> Result<u64> {
        Ok(self.read(file).await?.len() as u64)
    }

    async fn list(&self, directory: &Location) -> Result<Vec<String>> {
        let (files, prefix) = (self.0.lock().unwrap(), format!("{directory}/"));
        Ok(files
            .keys()
            .filter_map(|path| Some(path.strip_prefix(&prefix)?.split('/').next()?.to_owned()))
            .collect())
    }

    async fn write(&self, file: &Location, content: Bytes) -> Result<()> {
        self.0.lock().unwrap().insert(file.to_string(), content);
        Ok(())
    }

    async fn create(&self, file: &Location, content: Bytes) -> Result<()> {
        let mut files = self.0.lock().unwrap();
        if files.contains_key(file.as_str()) {
            return Err(Error::new(ErrorKind::AlreadyExists, file));
        }
        files.insert(file.to_string(), content);
        Ok(())
    }

    async fn upload(&self, file: &Location) -> Result<Box<dyn Upload>> {
        Ok(Box::new(MapUpload(self.clone(), file.clone(), Vec::new())))
    }

    async fn delete(&self, file: &Location) -> Result<()> {
        self.0.lock().unwrap().remove(file.as_str());
        Ok(())
    }
}

struct MapUpload(MapStorage, Location, Vec<Bytes>);

#[async_trait]
impl Upload for MapUpload {
    async fn append(&mut self, pieces: Vec<Bytes>) -> Result<()> {
        self.2.extend(pieces);
        Ok(())
    }

    async fn finish(self: Box<Self>) -> Result<()> {
        self.0.write(&self.1, self.2.concat().into()).await
    }
}

/// Notes the work that it is given, and hands it on.
#[derive(Default)]
struct Auditing(Mutex<Vec<(Work, usize)>>, FallbackExecutor);

#[async_trait]
impl Executor for Auditing {
    fn name(&self) -> &str {
        "auditing"
    }

    async fn prepare(&self, job: &Job) -> Result<Readiness> {
        self.0.lock().unwrap().push((job.work, job.plan.groups.len()));
        Ok(Readiness::Ready)
    }

    async fn read(&self, job: &Job, request: ReadRequest) -> Result<Batches> {
        self.1.read(job, request).await
    }

    async fn writer(&self, job: &Job, request: &WriteRequest) -> Result<Box<dyn RowWriter>> {
        self.1.writer(job, request).await
    }

    async fn apply(&self, job: &Job, changes: ChangeSet) -> Result<Vec<Output>> {
        self.1.apply(job, changes).await
    }

    async fn compact(&self, job: &Job, pack: &Pack) -> Result<Vec<Output>> {
        self.1.compact(job, pack).await
    }

    async fn build_index(
        &self,
        job: &Job,
        shard: &rowsmith::IndexShard,
    ) -> Result<Option<rowsmith::ports::IndexFile>> {
        self.1.build_index(job, shard).await
    }
}

#[derive(Default)]
struct Lockable(AtomicBool);

#[async_trait]
impl Authorizer for Lockable {
    async fn grant(&self, _: &TableRef, _: &Schema, _: &[String]) -> Result<Grant> {
        Ok(if self.0.load(Ordering::SeqCst) { Grant::Denied } else { Grant::Unrestricted })
    }
}

fn numbers(columns: &[(&str, &[i64])]) -> RecordBatch {
    RecordBatch::try_from_iter(
        columns
            .iter()
            .map(|(name, values)| (name, Arc::new(Int64Array::from(values.to_vec())) as ArrayRef)),
    )
    .unwrap()
}

#[tokio::test]
async fn the_main_job_runs_on_adapters_of_ones_own() -> Result<()> {
    const TABLE: &str = "map://warehouse/db.db/t";
    let (storage, executor, authorizer) =
        (MapStorage::default(), Arc::<Auditing>::default(), Arc::<Lockable>::default());
    let session = Rowsmith::new()
        .with_storage(Arc::new(storage.clone()))
        .with_native_executor(executor.clone())
        .with_authorizer(authorizer.clone());

    session.write(TABLE, numbers(&[("x", &[1, 2, 3])])).await?;
    let table = session.open(TABLE).await?;
    let outcome = table.update(numbers(&[("_ROW_ID", &[2]), ("x", &[30])])).await?;
    table.delete([0]).await?;

    assert_eq!(table.scan().await?.into_batches().await?, [numbers(&[("x", &[2, 30])])]);
    assert_eq!(table.verify().await?.findings, []);
    assert_eq!(outcome.executor.unwrap().name, "auditing");
    assert_eq!(
        *executor.0.lock().unwrap(),
        [(Work::Write, 0), (Work::Update, 1), (Work::Delete, 1), (Work::Read, 1)]
    );
    assert!(storage.0.lock().unwrap().contains_key(&format!("{TABLE}/snapshot/snapshot-3")));

    authorizer.0.store(true, Ordering::SeqCst);
    assert_eq!(table.delete([1]).await.unwrap_err().kind(), ErrorKind::PermissionDenied);
    Ok(())
}
