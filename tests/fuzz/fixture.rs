//! What one version of Rowsmith stored, from `tests/fixtures`.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rowsmith::adapters::ObjectStorage;
use rowsmith::ports::{Bytes, Location, Storage};
use rowsmith::{Result, Rowsmith, Table};

const TABLE: &str = "/tmp/lake/db.db/pets";

/// A small table, with a plan of it and a message that is not committed.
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
        Rowsmith::new().with_storage(Arc::new(storage.clone())).open(TABLE).await
    }

    pub(crate) fn find(&self, start: &str) -> Option<Location> {
        self.files.iter().map(|(file, _)| file).find(|file| file.name().starts_with(start)).cloned()
    }

    pub(crate) fn content(&self, wanted: &Location) -> &Bytes {
        self.files.iter().find(|(file, _)| file == wanted).map(|(_, content)| content).unwrap()
    }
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
