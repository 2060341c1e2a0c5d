//! What a store can do to its copy of a range into a part.

use std::sync::Arc;

use rowsmith::adapters::Stores;
use rowsmith::ports::{Location, Storage, StorageFactory, StoredRange, TableRef, Upload};
use rowsmith::{ErrorKind, Result};
use rowsmith_testkit::{block_on, refused};

use crate::support::store::{Copies, Dialect, MockStore, Upset};

const MIB: usize = 1 << 20;
/// The first part of the new file is one range of the old, and its last is two.
const RANGES: [std::ops::Range<usize>; 2] = [1..6 * MIB, 7 * MIB..8 * MIB];
const OLD: &str = "p=a b%2F/old";

struct Scene {
    store: MockStore,
    storage: Arc<dyn Storage>,
    root: Location,
}

impl Scene {
    async fn new(dialect: Dialect, copies: Copies, more: &[(&str, &str)]) -> Self {
        let store = MockStore::start(dialect);
        store.state().bucket.copies = copies;
        let content = Vec::from_iter(0..=250).repeat(8 * MIB / 250);
        store.state().bucket.objects.insert(OLD.to_owned(), content);
        let root = Location::new(store.root());
        let mut options = store.options();
        options.extend(more.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        let storage = Stores::default().open(&TableRef::new(root.clone()), &options).await.unwrap();
        Self { store, storage, root }
    }

    async fn start(&self) -> Result<Box<dyn Upload>> {
        let mut upload = self.storage.upload(&self.root.join("new")).await?;
        for range in RANGES {
            let range = range.start as u64..range.end as u64;
            upload.copy(StoredRange::new(self.storage.clone(), self.root.join(OLD), range)).await?;
        }
        Ok(upload)
    }

    /// Makes the new file, checks it, and gives the MiB that were sent for it.
    async fn assemble(&self) -> usize {
        self.start().await.unwrap().finish().await.unwrap();
        self.assert_holds(&["new", OLD]);
        let state = self.store.state();
        let objects = &state.bucket.objects;
        assert!(objects["new"] == RANGES.map(|range| &objects[OLD][range]).concat());
        state.log.iter().map(|request| request.body.len()).sum::<usize>() / MIB
    }

    #[track_caller]
    fn assert_holds(&self, files: &[&str]) {
        let state = self.store.state();
        assert_eq!(Vec::from_iter(state.bucket.objects.keys()), files);
        assert_eq!(Vec::from_iter(state.bucket.uploads.keys()), [""; 0]);
    }

    async fn offers_copies(&self) -> bool {
        self.storage.upload(&self.root.join("next")).await.unwrap().least_copy().is_some()
    }
}

#[test]
fn s3_and_oss_are_sent_none_of_the_bytes_that_they_have() {
    for dialect in [Dialect::S3, Dialect::Oss] {
        block_on(async {
            let scene = Scene::new(dialect, Copies::Ranges, &[]).await;
            assert_eq!(scene.assemble().await, 0);
            assert!(scene.offers_copies().await);
        });
    }
}

#[test]
fn a_store_that_refuses_or_ignores_a_copy_is_sent_the_bytes_and_not_asked_again() {
    for (copies, is_asked_again) in [
        (Copies::Refused(501), false),
        (Copies::Refused(403), false),
        (Copies::Ignored, false),
        (Copies::Refused(503), true),
        (Copies::Refused(200), true),
    ] {
        block_on(async {
            let scene = Scene::new(Dialect::S3, copies, &[]).await;
            assert_eq!(scene.assemble().await, 7, "{copies:?}");
            assert_eq!(scene.offers_copies().await, is_asked_again, "{copies:?}");
        });
    }
}

#[test]
fn a_store_that_copies_more_than_the_range_leaves_no_file() {
    block_on(async {
        let scene = Scene::new(Dialect::S3, Copies::WholeFiles, &[]).await;
        let finished = scene.start().await.unwrap().finish().await;
        refused(finished, ErrorKind::Transport, "rowsmith.server-copy");
        scene.assert_holds(&[OLD]);
    });
}

#[test]
fn a_bucket_with_versions_gets_no_temporary_file() {
    block_on(async {
        let scene = Scene::new(Dialect::VersionedOss, Copies::Ranges, &[]).await;
        assert_eq!(scene.assemble().await, 2);
        assert!(!scene.store.state().log.iter().any(|request| request.path.contains(".part-")));
    });
}

#[test]
fn some_options_turn_copies_off() {
    for more in [
        &[("rowsmith.server-copy", "false")][..],
        &[("s3.encryption.algorithm", "SSE-C"), ("s3.encryption.key", "a2V5")],
        &[("s3.checksum_algorithm", "sha256")],
    ] {
        block_on(async {
            let scene = Scene::new(Dialect::S3, Copies::Ranges, more).await;
            assert!(!scene.offers_copies().await, "{more:?}");
        });
    }
}

#[test]
fn a_failed_or_dropped_assembly_leaves_no_upload_and_no_temporary_file() {
    block_on(async {
        let scene = Scene::new(Dialect::S3, Copies::Ranges, &[]).await;
        let mut dropped = scene.start().await.unwrap();
        // This fills the second part, so that the store starts to join its pieces.
        let more = StoredRange::new(scene.storage.clone(), scene.root.join(OLD), 0..4 << 20);
        dropped.copy(more).await.unwrap();
        drop(dropped);
        scene.storage.delete(&scene.root.join("new")).await.unwrap();
        assert!(scene.store.state().log.iter().any(|request| request.path.contains(".part-")));
        scene.assert_holds(&[OLD]);

        let upload = scene.start().await.unwrap();
        scene.store.state().upsets = [("POST", "new", Upset::Refuse(403))].into();
        refused(upload.finish().await, ErrorKind::PermissionDenied, "403");
        scene.assert_holds(&[OLD]);
    });
}
