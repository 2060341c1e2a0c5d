//! A publication that certainly failed is no unknown outcome, and leaves nothing.

use std::fs;

use rowsmith::ErrorKind;
use rowsmith_testkit::{batch, files_below, on_both_executors, refused};
use serde_json::json;

#[test]
fn a_snapshot_file_that_cannot_be_written_is_a_definite_failure() {
    on_both_executors(async |sandbox| {
        let table = sandbox.table("x INT").await;
        // Like a full disk, a file in the directory's place stops the snapshot before it is named.
        let obstacle = format!("{}/snapshot", table.location());
        fs::write(&obstacle, "").unwrap();
        let before = files_below(table.location());
        let append = async || table.append(batch("x INT", json!([[1]]))).await;
        refused(append().await, ErrorKind::Transport, "snapshot-1");
        assert_eq!(files_below(table.location()), before);
        fs::remove_file(obstacle).unwrap();
        append().await.unwrap();
    });
}
