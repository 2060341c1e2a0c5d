//! The partitions of a table, as a server knows them from the statistics of its commits.

use std::collections::BTreeMap;

use serde_json::{Value, json};

const SUMS: [&str; 3] = ["recordCount", "fileSizeInBytes", "fileCount"];

/// Each as the OpenAPI file's `Partition`, by its `spec`.
#[derive(Default)]
pub(super) struct Partitions(BTreeMap<String, Value>);

impl Partitions {
    /// Adds the `statistics` of one commit. A partition without files is no more.
    pub(super) fn add(&mut self, statistics: &Value) {
        for change in statistics.as_array().into_iter().flatten() {
            let known = self.0.entry(change["spec"].to_string()).or_default();
            let mut sum = change.clone();
            for key in SUMS {
                sum[key] = json!(known[key].as_i64().unwrap_or(0) + change[key].as_i64().unwrap());
            }
            *known = sum;
        }
        self.0.retain(|_, partition| partition["fileCount"] != 0);
    }

    pub(super) fn list(&self) -> Vec<Value> {
        self.0.values().cloned().collect()
    }
}
