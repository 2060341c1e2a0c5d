//! What every storage must do. [`storage_contract!`](crate::storage_contract) runs all of it.

use std::sync::Arc;

use rowsmith::ErrorKind;
use rowsmith::ports::{Bytes, Location, Storage, StoredRange};

use crate::refused;

/// Defines a module `$name` with one test per duty. `$place` gives a storage and a new directory
/// in it; it may await, and its result is kept to the end of the test.
#[macro_export]
macro_rules! storage_contract {
    ($(#[$attribute:meta])? $name:ident, $place:expr) => {
        mod $name {
            use super::*;
            $crate::storage_contract!(
                [$(#[$attribute])?] $place;
                reads_what_was_written,
                reads_many_ranges,
                keeps_what_it_evicts,
                reports_missing_files,
                refuses_ranges_past_the_end,
                lets_one_racing_creator_win,
                shows_an_upload_only_when_finished,
                takes_names_literally,
                creates_and_removes_directories
            );

            #[test]
            $(#[$attribute])?
            fn copies_ranges_into_an_upload() {
                $crate::block_on(async {
                    let place = $place;
                    $crate::contract::copies_ranges_into_an_upload(&place.0, &place.1).await;
                });
            }
        }
    };
    ([$(#[$attribute:meta])?] $place:expr; $case:ident $(, $rest:ident)*) => {
        #[test]
        $(#[$attribute])?
        fn $case() {
            $crate::block_on(async {
                let place = $place;
                $crate::contract::$case(&*place.0, &place.1).await;
            });
        }
        $crate::storage_contract!([$(#[$attribute])?] $place; $($rest),*);
    };
    ([$(#[$attribute:meta])?] $place:expr;) => {};
}

/// A place for [`storage_contract!`](crate::storage_contract) in a temporary folder.
pub fn in_folder(
    storage: impl Storage + 'static,
) -> (Arc<dyn Storage>, Location, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Arc::new(storage), Location::new(folder.path().to_str().unwrap()), folder)
}

const CONTENT: Bytes = Bytes::from_static(b"0123456789");

/// Whole files and ranges come back as written, and a write replaces.
pub async fn reads_what_was_written(storage: &dyn Storage, root: &Location) {
    let file = root.join("a/b/file");
    storage.write(&file, "old".into()).await.unwrap();
    storage.write(&file, CONTENT).await.unwrap();
    assert_eq!(storage.read(&file).await.unwrap(), CONTENT);
    assert_eq!(storage.size(&file).await.unwrap(), 10);
    assert_eq!(storage.read_ranges(&file, &[7..10, 0..2]).await.unwrap(), ["789", "01"]);
    assert_eq!(storage.list(&root.join("a")).await.unwrap(), ["b"]);
}

/// Ranges may be many, far apart, unordered and overlapping.
pub async fn reads_many_ranges(storage: &dyn Storage, root: &Location) {
    let (file, content) =
        (root.join("long"), Bytes::from_iter((0..3_000_000_u32).flat_map(u32::to_le_bytes)));
    storage.write(&file, content.clone()).await.unwrap();
    let ranges =
        [9, 0, 1, 3, 3, 7, 5, 8].map(|step| step * 1_300_000 + step..step * 1_300_000 + 20);
    let wanted = ranges.clone().map(|range| range.start as u64..range.end as u64);
    assert_eq!(
        storage.read_ranges(&file, &wanted).await.unwrap(),
        ranges.map(|range| content.slice(range))
    );
}

/// Eviction is only a hint, whatever range or file it names.
#[allow(deprecated, reason = "programs may still call it")]
pub async fn keeps_what_it_evicts(storage: &dyn Storage, root: &Location) {
    let file = root.join("kept");
    storage.write(&file, CONTENT).await.unwrap();
    for range in [0..10, 3..3, 5..u64::MAX] {
        storage.evict(&file, range.clone()).await;
        storage.evict(&root.join("absent"), range).await;
    }
    assert_eq!(storage.read(&file).await.unwrap(), CONTENT);
    assert_eq!(storage.list(root).await.unwrap(), ["kept"]);
}

/// A missing file is `NotFound`, except to a listing or a removal.
pub async fn reports_missing_files(storage: &dyn Storage, root: &Location) {
    let file = root.join("gone");
    storage.write(&file, CONTENT).await.unwrap();
    storage.delete(&file).await.unwrap();
    storage.delete(&file).await.unwrap();
    refused(storage.read(&file).await, ErrorKind::NotFound, "gone");
    refused(storage.size(&file).await, ErrorKind::NotFound, "gone");
    refused(storage.read_ranges(&file, &[0..1, 2..3]).await, ErrorKind::NotFound, "gone");
    assert!(storage.list(&file).await.unwrap().is_empty());
}

/// A range is never cut short.
pub async fn refuses_ranges_past_the_end(storage: &dyn Storage, root: &Location) {
    let file = root.join("short");
    storage.write(&file, CONTENT).await.unwrap();
    for range in [8..11, 10..12, 50..60] {
        refused(storage.read_ranges(&file, &[0..1, range]).await, ErrorKind::Corrupt, "short");
    }
}

/// Of eight creators one succeeds, and its content stays.
pub async fn lets_one_racing_creator_win(storage: &dyn Storage, root: &Location) {
    let file = root.join("snapshot/snapshot-1");
    let results = futures::future::join_all(
        (0..8).map(|n: usize| storage.create(&file, n.to_string().into())),
    )
    .await;
    let winner = results.iter().position(Result::is_ok).unwrap();
    for (_, result) in results.into_iter().enumerate().filter(|(n, _)| *n != winner) {
        refused(result, ErrorKind::AlreadyExists, "snapshot-1");
    }
    assert_eq!(storage.read(&file).await.unwrap(), winner.to_string());
}

/// An unfinished upload is no file.
pub async fn shows_an_upload_only_when_finished(storage: &dyn Storage, root: &Location) {
    let pieces: Vec<Bytes> = (0..9).map(|n| vec![n; 700_000].into()).collect();
    let (mut kept, mut dropped) = (
        storage.upload(&root.join("kept")).await.unwrap(),
        storage.upload(&root.join("dropped")).await.unwrap(),
    );
    kept.append(pieces.clone()).await.unwrap();
    dropped.append(pieces.clone()).await.unwrap();
    assert!(storage.list(root).await.unwrap().is_empty());
    kept.finish().await.unwrap();
    drop(dropped);
    assert_eq!(storage.list(root).await.unwrap(), ["kept"]);
    assert!(storage.read(&root.join("kept")).await.unwrap() == pieces.concat());
}

/// Ranges of another file take their places among new bytes, and nothing else stays behind.
pub async fn copies_ranges_into_an_upload(storage: &Arc<dyn Storage>, root: &Location) {
    let directory = root.join("p=é %2F+");
    let old = directory.join("old");
    let content = Bytes::from(Vec::from_iter(0..=250).repeat(25_000));
    storage.write(&old, content.clone()).await.unwrap();
    let stored = |range| StoredRange::new(Arc::clone(storage), old.clone(), range);

    let mut upload = storage.upload(&directory.join("new")).await.unwrap();
    upload.copy(stored(7..6_200_000)).await.unwrap();
    upload.append(vec![CONTENT]).await.unwrap();
    upload.copy(stored(100..1_500_000)).await.unwrap();
    upload.finish().await.unwrap();
    let expected = [&content[7..6_200_000], &CONTENT[..], &content[100..1_500_000]].concat();
    assert!(storage.read(&directory.join("new")).await.unwrap() == expected);

    let past_the_end = async {
        let mut upload = storage.upload(&directory.join("long")).await?;
        upload.copy(stored(6_200_000..6_300_000)).await?;
        upload.finish().await
    };
    refused(past_the_end.await, ErrorKind::Corrupt, "old");
    let mut names = storage.list(&directory).await.unwrap();
    names.sort();
    assert_eq!(names, ["new", "old"]);
}

/// A name is neither encoded nor decoded.
pub async fn takes_names_literally(storage: &dyn Storage, root: &Location) {
    let names = ["p=50%25", "p=a b", "p=a%2Fb", "p=é~<|>"];
    for name in names {
        storage.write(&root.join(name).join("file"), name.into()).await.unwrap();
        assert_eq!(storage.read(&root.join(name).join("file")).await.unwrap(), name);
    }
    let mut listed = storage.list(root).await.unwrap();
    listed.sort();
    assert_eq!(listed, names);
    for file in storage.list_below(root).await.unwrap() {
        assert_eq!(storage.read(&file.location).await.unwrap().len() as u64, file.size);
        listed.retain(|name| root.join(name).join("file") != file.location);
    }
    assert!(listed.is_empty());
}

/// A directory can be empty, and is removed with all that is in it.
pub async fn creates_and_removes_directories(storage: &dyn Storage, root: &Location) {
    storage.create_directory(&root.join("empty")).await.unwrap();
    storage.write(&root.join("full/a/file"), CONTENT).await.unwrap();
    storage.delete_directory(&root.join("full")).await.unwrap();
    assert_eq!(storage.list(root).await.unwrap(), ["empty"]);
}
