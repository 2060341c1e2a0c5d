//! Cases of gigabytes. `cargo xtask test --large` runs them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith::Rows;
use rowsmith_testkit::{batch, on_both_executors};
use serde_json::json;

use crate::surgery::live_files;

#[test]
#[ignore = "takes gigabytes"]
fn more_than_two_gibibytes_of_text_in_one_file() {
    const ROWS: usize = 2200;
    on_both_executors(async |sandbox| {
        // Distinct values fill pages. One repeated value makes a tiny file that decodes to as much.
        for distinct in [ROWS, 1] {
            let text = move |row: usize| format!("{:08}", row % distinct).repeat(1 << 17);
            let one = move |row| {
                RecordBatch::try_from_iter([(
                    "v",
                    Arc::new(StringArray::from(vec![text(row)])) as ArrayRef,
                )])
                .unwrap()
            };
            let table = sandbox
                .table_with("v STRING", &[], &[("parquet.dictionary.page.size", "2 mb")])
                .await;
            table
                .append(Rows::from_stream(one(0).schema(), stream::iter(0..ROWS).map(one).map(Ok)))
                .await
                .unwrap();
            assert_eq!(live_files(&table).await.len(), 1);
            table
                .update(batch("_ROW_ID BIGINT, v STRING", json!([[ROWS - 1, "last"]])))
                .await
                .unwrap();

            let (mut rows, mut row) = (table.scan().await.unwrap(), 0);
            while let Some(batch) = rows.try_next().await.unwrap() {
                for value in batch.column(0).as_string::<i32>() {
                    assert!(
                        value.unwrap()
                            == if row == ROWS - 1 { "last".to_owned() } else { text(row) },
                        "row {row}"
                    );
                    row += 1;
                }
            }
            assert_eq!(row, ROWS);
        }
    });
}
