//! Each kind of object store, against a mock, and what a store can do to a commit.

use std::sync::Arc;

use rowsmith::adapters::Stores;
use rowsmith::ports::{Location, Storage, StorageFactory, TableRef};
use rowsmith::{ErrorKind, Rowsmith, SchemaChange, SnapshotId, Table};
use rowsmith_testkit::{
    TinyParts, assert_clean, batch, block_on, catalogs, refused, storage_contract,
};
use serde_json::json;

use crate::support::store::{Dialect, MockStore, Upset};

async fn place(dialect: Dialect) -> (Arc<dyn Storage>, Location, MockStore) {
    let store = MockStore::start(dialect);
    let root = Location::new(store.root()).join("t");
    let storage = Stores::default().open(&TableRef::new(root.clone()), &store.options()).await;
    (storage.unwrap(), root, store)
}

storage_contract!(s3_storage, place(Dialect::S3).await);
storage_contract!(oss_storage, place(Dialect::Oss).await);
storage_contract!(gcs_storage, place(Dialect::Gcs).await);
storage_contract!(azure_storage, place(Dialect::Azure).await);

fn session(store: &MockStore) -> Rowsmith {
    let session = Rowsmith::new().with_catalog_options(store.options()).unwrap();
    session.with_warehouse(store.root()).unwrap()
}

fn row() -> arrow::array::RecordBatch {
    batch("x INT", json!([[1]]))
}

async fn table(store: &MockStore) -> Table {
    session(store).write("db.t", row()).await.unwrap();
    session(store).open("db.t").await.unwrap()
}

#[test]
fn a_warehouse_on_oss_does_a_catalogs_duties() {
    let store = MockStore::start(Dialect::Oss);
    block_on(catalogs::check(&session(&store)));
    let log = &store.state().log;
    let commit = log.iter().find(|sent| sent.method == "PUT" && sent.path.ends_with("snapshot-1"));
    assert!(commit.unwrap().header("authorization").contains("x-oss-forbid-overwrite"));
}

#[test]
fn oss_with_versions_is_refused_and_leaves_nothing_in_doubt() {
    let store = MockStore::start(Dialect::VersionedOss);
    let written = block_on(session(&store).write("db.t", row()).into_future());
    refused(written, ErrorKind::Unsupported, "no conditional put");
}

#[test]
fn a_conflict_or_a_failure_after_success_is_not_taken_for_anothers_file() {
    for dialect in [Dialect::S3, Dialect::Oss] {
        for upset in [Upset::Refuse(409), Upset::FailAfter(500)] {
            block_on(async {
                let store = MockStore::start(dialect);
                let files = ["schema-0", "snapshot-1", "tag-v1", "schema-1"];
                store.state().upsets = files.map(|file| ("PUT", file, upset)).into();
                let table = table(&store).await;
                table.create_tag("v1", None).await.unwrap();
                table.alter([SchemaChange::SetOption("owner".into(), "a".into())]).await.unwrap();
                assert!(store.state().upsets.is_empty());
                assert_eq!(table.schema().await.unwrap().id.0, 1);
                assert_eq!(table.history(None).await.unwrap().len(), 1);
                refused(table.create_tag("v1", None).await, ErrorKind::AlreadyExists, "v1");
            });
        }
    }
}

#[test]
fn a_refused_commit_leaves_nothing_unless_an_earlier_attempt_may_have_stored_it() {
    block_on(async {
        let store = MockStore::start(Dialect::S3);
        let table = table(&store).await;
        let files = || {
            let keys = Vec::from_iter(store.state().bucket.objects.keys().cloned());
            Vec::from_iter(keys.into_iter().filter(|key| !key.ends_with(".conditional-put")))
        };
        let before = files();
        store.state().upsets = [("PUT", "snapshot-2", Upset::Refuse(400))].into();
        refused(table.append(row()).await, ErrorKind::Transport, "400");
        assert_eq!(files(), before);

        store.state().upsets = [Upset::FailAfter(500), Upset::Refuse(403)]
            .map(|upset| ("PUT", "snapshot-2", upset))
            .into();
        assert_eq!(table.append(row()).await.unwrap().snapshot, Some(SnapshotId(2)));
        assert_clean(&table).await;
    });
}

#[test]
fn directory_markers_are_no_files_and_go_with_their_directory() {
    block_on(async {
        let store = MockStore::start(Dialect::S3);
        let table = table(&store).await;
        for marker in ["db.db/", "db.db/t/", "db.db/t/changelog/", "db.db/t/manifest/"] {
            store.state().bucket.objects.insert(marker.to_owned(), Vec::new());
        }
        assert_eq!(table.clean(std::time::Duration::from_secs(86_400)).await.unwrap().files, 0);
        assert_eq!(session(&store).catalog().tables("db").await.unwrap(), ["t"]);
        session(&store).catalog().drop_database("db").await.unwrap();
        assert_eq!(Vec::from_iter(store.state().bucket.objects.keys()), [""; 0]);
    });
}

#[test]
fn a_refused_listing_or_removal_is_a_matter_of_permission() {
    block_on(async {
        let (storage, root, store) = place(Dialect::S3).await;
        store.state().upsets =
            ["GET", "GET", "POST"].map(|verb| (verb, "", Upset::Refuse(403))).into();
        refused(storage.list(&root).await, ErrorKind::PermissionDenied, "403");
        refused(storage.list_below(&root).await, ErrorKind::PermissionDenied, "403");
        refused(storage.delete(&root.join("file")).await, ErrorKind::PermissionDenied, "403");
    });
}

#[test]
fn a_failed_part_leaves_no_open_upload() {
    block_on(async {
        let (storage, root, store) = place(Dialect::S3).await;
        store.state().upsets = [("PUT", "file", Upset::Refuse(403))].into();
        let mut upload = storage.upload(&root.join("file")).await.unwrap();
        upload.append(vec![vec![0; 6 << 20].into()]).await.unwrap();
        refused(upload.finish().await, ErrorKind::PermissionDenied, "file");
        assert!(store.state().log.iter().any(|sent| sent.method == "DELETE"));
        assert!(store.state().bucket.objects.is_empty());
    });
}

#[test]
fn parts_grow_so_that_a_file_needs_no_more_than_a_store_takes() {
    block_on(async {
        let storage = TinyParts::new(10).storage();
        let file = Location::new("/file");
        // These would be 10,040 parts of the first size.
        let content = Vec::from_iter(0..=250).repeat(400);
        let mut upload = storage.upload(&file).await.unwrap();
        upload.append(vec![content.clone().into()]).await.unwrap();
        upload.finish().await.unwrap();
        assert!(storage.read(&file).await.unwrap() == content);
    });
}

mod large {
    use super::*;

    #[test]
    #[ignore = "waits for half a minute"]
    fn a_slow_part_has_the_whole_retry_timeout_and_is_sent_once() {
        block_on(async {
            let (storage, root, store) = place(Dialect::S3).await;
            let delay = Upset::Delay(std::time::Duration::from_secs(32));
            store.state().upsets = [("PUT", "file", delay)].into();
            let mut upload = storage.upload(&root.join("file")).await.unwrap();
            upload.append(vec![vec![0; 6 << 20].into()]).await.unwrap();
            upload.finish().await.unwrap();
            assert_eq!(store.state().log.iter().filter(|sent| sent.method == "PUT").count(), 2);
        });
    }
}
