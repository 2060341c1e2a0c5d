//! A rescale, beside the overwrite with which Java did the same.

use std::collections::BTreeSet;

use rowsmith::{Rescale, Table};
use rowsmith_domain::manifest;
use rowsmith_testkit::on_executor;

use super::folder;
use crate::interop::java::copy_folder;
use crate::support::surgery::Patient;

/// The bucket, rows and keys of each file in the partition that the latest snapshot wrote.
async fn last_written(table: &Table) -> BTreeSet<String> {
    let live = manifest::live(Patient::of(table).entries().await);
    let partition = &live.last().unwrap().partition;
    let files = live.iter().filter(|entry| entry.partition == *partition).map(|entry| {
        let keys = (entry.file.rows, &entry.file.min_key, &entry.file.max_key);
        format!("{:?}", (&entry.partition, entry.bucket, entry.total_buckets, keys))
    });
    files.collect()
}

#[test]
#[ignore = "needs ROWSMITH_JAVA_TWINS"]
fn a_rescale_fills_the_buckets_that_java_filled() {
    on_executor("auto", async |sandbox| {
        let open = async |state: &str| {
            let copy = sandbox.root.join("db.db").join(state);
            copy_folder(&folder().join("rescaled_partition").join(state), &copy);
            sandbox.session.open(copy.to_str().unwrap()).await.unwrap()
        };
        let ours = open("start").await;
        let done = ours.rescale(Rescale::new()).await.unwrap();
        assert_eq!(done.outcome.partitions, ["area=south"]);
        assert_eq!(last_written(&ours).await, last_written(&open("end").await).await);
    });
}
