//! A table's Iceberg metadata, read with none of the code that writes it.

use std::path::{Path, PathBuf};

use serde_json::Value;

/// The latest version in a directory of Iceberg metadata.
pub(crate) struct Iceberg {
    directory: PathBuf,
    pub(crate) metadata: Value,
}

impl Iceberg {
    pub(crate) fn of(table: impl AsRef<Path>) -> Self {
        let directory = table.as_ref().join("metadata");
        let hint = std::fs::read_to_string(directory.join("version-hint.text")).unwrap();
        let file = std::fs::read(directory.join(format!("v{hint}.metadata.json"))).unwrap();
        Self { directory, metadata: serde_json::from_slice(&file).unwrap() }
    }

    pub(crate) fn snapshots(&self) -> &[Value] {
        self.metadata["snapshots"].as_array().unwrap()
    }

    /// The content of the file whose name ends `path`.
    pub(crate) fn bytes(&self, path: &Value) -> Vec<u8> {
        let name = Path::new(path.as_str().unwrap()).file_name().unwrap();
        std::fs::read(self.directory.join(name)).unwrap()
    }

    /// The records of the manifest or list at `path`.
    pub(crate) fn records(&self, path: &Value) -> Vec<Value> {
        let bytes = self.bytes(path);
        let records = apache_avro::Reader::new(bytes.as_slice()).unwrap();
        records.map(|record| record.unwrap().try_into().unwrap()).collect()
    }

    /// The entries of all manifests of `snapshot`.
    pub(crate) fn entries(&self, snapshot: &Value) -> Vec<Value> {
        let manifests = self.records(&snapshot["manifest-list"]);
        manifests.iter().flat_map(|manifest| self.records(&manifest["manifest_path"])).collect()
    }
}
