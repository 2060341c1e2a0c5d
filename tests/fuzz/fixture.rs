//! Small tables: what one version of Rowsmith stored in `tests/fixtures`, or new ones.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rowsmith::adapters::ObjectStorage;
use rowsmith::arrow::array::RecordBatch;
use rowsmith::ports::{Bytes, Location, Storage};
use rowsmith::{Plan, Result, Rowsmith, Table, TableDefinition};

use crate::block_on;

pub(crate) const TABLE: &str = "/tmp/lake/db.db/pets";

/// A small table, with a plan of it and a message that is not committed.
#[derive(Clone)]
pub struct Fixture {
    /// As JSON.
    pub plan: String,
    /// As JSON.
    pub message: String,
    files: Vec<(Location, Bytes)>,
}

impl Fixture {
    /// The one in the folder of this name.
    pub fn of_version(version: &str) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures").join(version);
        let text = |name| fs::read_to_string(folder.join(name)).unwrap();
        let files = files_below(&folder.join("table"), &Location::new(TABLE));
        Self { plan: text("plan.json"), message: text("message.json"), files }
    }

    /// A new table of `rows`. It has no message.
    pub(crate) fn written(definition: TableDefinition, rows: RecordBatch) -> Self {
        block_on(async {
            let storage = ObjectStorage::memory();
            let table = session(&storage).create(TABLE, definition).await.unwrap();
            table.append(rows).await.unwrap();
            let plan = table.plan().await.unwrap().to_json().unwrap();
            let mut files = Vec::new();
            for file in storage.list_below(&Location::new(TABLE)).await.unwrap() {
                let content = storage.read(&file.location).await.unwrap();
                files.push((file.location, content));
            }
            Self { plan, message: String::new(), files }
        })
    }

    /// A new storage in memory with the table.
    pub async fn storage(&self) -> ObjectStorage {
        let storage = ObjectStorage::memory();
        for (file, content) in &self.files {
            storage.write(file, content.clone()).await.unwrap();
        }
        storage
    }

    /// The table in such a storage.
    pub async fn open(storage: &ObjectStorage) -> Result<Table> {
        session(storage).open(TABLE).await
    }

    pub(crate) fn parsed_plan(&self) -> Plan {
        Plan::from_json(&self.plan).unwrap()
    }

    /// The first file whose name contains `part`.
    pub(crate) fn find(&self, part: &str) -> Location {
        self.files
            .iter()
            .map(|(file, _)| file)
            .find(|file| file.name().contains(part))
            .cloned()
            .unwrap()
    }

    pub(crate) fn content(&self, wanted: &Location) -> &Bytes {
        self.files.iter().find(|(file, _)| file == wanted).map(|(_, content)| content).unwrap()
    }
}

pub(crate) fn session(storage: &ObjectStorage) -> Rowsmith {
    Rowsmith::new().with_storage(Arc::new(storage.clone()))
}

fn files_below(folder: &Path, place: &Location) -> Vec<(Location, Bytes)> {
    let of_entry = |entry: fs::DirEntry| {
        let place = place.join(entry.file_name().to_str().unwrap());
        match entry.path() {
            path if path.is_dir() => files_below(&path, &place),
            path => vec![(place, fs::read(path).unwrap().into())],
        }
    };
    fs::read_dir(folder).unwrap().map(Result::unwrap).flat_map(of_entry).collect()
}
