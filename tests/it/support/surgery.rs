//! Looks into a table's files, and edits them as a faulty writer would.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Arc;

use rowsmith::adapters::ObjectStorage;
use rowsmith::ports::{DataFile, Location, Storage, TableRef};
use rowsmith::{Snapshot, Table};
use rowsmith_domain::manifest::{self, IndexEntry, ManifestEntry, ManifestMeta};
use rowsmith_domain::types::Field;
use rowsmith_format::manifest as avro;
use rowsmith_format::metadata::Metadata;
use rowsmith_testkit::files_below;
use serde_json::{Value, json};

pub(crate) struct Patient {
    pub(crate) root: String,
    files: Metadata,
}

/// The live data files, in the order they were added.
pub(crate) async fn live_files(table: &Table) -> Vec<DataFile> {
    manifest::live(Patient::of(table).entries().await).into_iter().map(|entry| entry.file).collect()
}

/// The file indexes of `file`, wherever they are.
pub(crate) fn index_bytes(table: &Table, file: &DataFile) -> Vec<u8> {
    let beside = || fs::read(Patient::of(table).path_of(&file.extra_files[0])).unwrap();
    file.embedded_index.clone().unwrap_or_else(beside)
}

/// The data, manifest and index files that no snapshot names.
pub(crate) async fn unreferenced_files(table: &Table) -> Vec<String> {
    let (files, mut named) = (Patient::of(table).files, BTreeSet::new());
    for snapshot in table.history(None).await.unwrap() {
        let manifests = files.manifests(&snapshot).await.unwrap();
        named.extend(
            files.entries(&manifests).await.unwrap().into_iter().map(|entry| entry.file.name),
        );
        named.extend(files.indexes(&snapshot).await.unwrap().into_iter().map(|index| index.name));
        named.extend(manifests.into_iter().map(|manifest| manifest.name));
        named.extend(
            [snapshot.base_manifest_list, snapshot.delta_manifest_list]
                .into_iter()
                .chain(snapshot.index_manifest),
        );
    }
    let is_loose = |path: &String| {
        !path.starts_with("schema/")
            && !path.starts_with("snapshot/")
            && !named.contains(path.rsplit('/').next().unwrap())
    };
    files_below(table.location()).into_iter().filter(is_loose).collect()
}

impl Patient {
    pub(crate) fn of(table: &Table) -> Self {
        let storage: Arc<dyn Storage> = Arc::new(ObjectStorage::local(false));
        Self {
            root: table.location().to_owned(),
            files: Metadata::new(&storage, &TableRef::new(Location::new(table.location()))),
        }
    }

    /// The path of the one file whose name is `name`.
    pub(crate) fn path_of(&self, name: &str) -> String {
        let found =
            files_below(&self.root).into_iter().find(|path| path.rsplit('/').next() == Some(name));
        format!("{}/{}", self.root, found.unwrap())
    }

    pub(crate) async fn snapshot(&self) -> Snapshot {
        self.files
            .snapshot(self.files.snapshot_ids().await.unwrap().pop().unwrap())
            .await
            .unwrap()
            .unwrap()
    }

    pub(crate) async fn manifests(&self) -> Vec<ManifestMeta> {
        self.files.manifests(&self.snapshot().await).await.unwrap()
    }

    pub(crate) async fn entries(&self) -> Vec<ManifestEntry> {
        self.files.entries(&self.manifests().await).await.unwrap()
    }

    pub(crate) async fn indexes(&self) -> Vec<IndexEntry> {
        self.files.indexes(&self.snapshot().await).await.unwrap()
    }

    pub(crate) fn edit_json(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut json = serde_json::from_slice(&fs::read(self.path_of(name)).unwrap()).unwrap();
        edit(&mut json);
        fs::write(self.path_of(name), json.to_string()).unwrap();
    }

    pub(crate) async fn edit_snapshot(&self, edit: impl FnOnce(&mut Value)) {
        self.edit_json(&format!("snapshot-{}", self.snapshot().await.id), edit);
    }

    /// Replaces the latest commit's manifest with `content`, which holds `entries`.
    pub(crate) async fn replace_manifest(&self, entries: &[ManifestEntry], content: &[u8]) {
        let keys = self
            .files
            .schema(self.snapshot().await.schema_id)
            .await
            .unwrap()
            .partition_columns()
            .unwrap();
        let meta = ManifestMeta::describe(
            "manifest-edited".into(),
            content.len() as u64,
            entries,
            &Vec::from_iter(keys.iter().map(Field::kind)),
        );
        let list = avro::list::encode(&[meta.unwrap()], "zstd").unwrap();
        fs::write(format!("{}/manifest/manifest-edited", self.root), content).unwrap();
        fs::write(format!("{}/manifest/manifest-list-edited", self.root), &list).unwrap();
        self.edit_snapshot(|json| {
            (json["deltaManifestList"], json["deltaManifestListSize"]) =
                (json!("manifest-list-edited"), json!(list.len()))
        })
        .await;
    }

    pub(crate) async fn latest_entries(&self) -> Vec<ManifestEntry> {
        self.files.delta_entries(&self.snapshot().await).await.unwrap()
    }

    /// Edits the entries of the latest commit.
    pub(crate) async fn edit_entries(&self, edit: impl FnOnce(&mut Vec<ManifestEntry>)) {
        let mut entries = self.latest_entries().await;
        edit(&mut entries);
        self.replace_manifest(&entries, &avro::entries::encode(&entries, "zstd").unwrap()).await;
    }

    pub(crate) async fn edit_indexes(&self, edit: impl FnOnce(&mut Vec<IndexEntry>)) {
        let mut indexes = self.indexes().await;
        edit(&mut indexes);
        fs::write(
            self.path_of(&self.snapshot().await.index_manifest.unwrap()),
            avro::index::encode(&indexes, "zstd").unwrap(),
        )
        .unwrap();
    }

    /// Replaces the latest commit's first data file with `content`, of the same rows.
    pub(crate) async fn replace_data_file(&self, content: &[u8]) {
        self.edit_entries(|entries| {
            fs::write(self.path_of(&entries[0].file.name), content).unwrap();
            entries[0].file.size = content.len() as u64;
        })
        .await;
    }
}

/// `batch` as another writer would store it.
pub(crate) fn foreign_parquet(
    batch: &arrow::array::RecordBatch,
    properties: parquet::file::properties::WriterPropertiesBuilder,
) -> Vec<u8> {
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build()))
            .unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

/// Where the pages of the first column of each row group are.
pub(crate) fn page_ranges(file: &[u8]) -> Vec<std::ops::Range<usize>> {
    let reader = parquet::file::metadata::ParquetMetaDataReader::new()
        .with_page_index_policy(parquet::file::metadata::PageIndexPolicy::Required);
    let footer = reader.parse_and_finish(&bytes::Bytes::copy_from_slice(file)).unwrap();
    let pages =
        footer.offset_index().unwrap().iter().flat_map(|row_group| &row_group[0].page_locations);
    pages
        .map(|page| {
            usize::try_from(page.offset).unwrap()
                ..usize::try_from(page.offset + i64::from(page.compressed_page_size)).unwrap()
        })
        .collect()
}
