//! Rows keep their ids and sequence numbers in a table with row tracking but no data evolution.

use std::sync::Arc;

use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rowsmith::arrow::array::RecordBatch;
use rowsmith::{Assignments, Compaction, Table, merge_sql, sql};
use rowsmith_testkit::{batch, on_both_executors, read, to_json};
use serde_json::{Value, json};

use super::append_tables::{Options, TRACKING, VECTORS, two_files};
use crate::support::surgery::{Patient, live_files};
use crate::support::*;

/// Each key with its `n` and its row id.
async fn ids(table: &Table) -> Value {
    let mut rows = read(table.scan().columns(["k", "n", "_ROW_ID"])).await;
    rows.as_array_mut().unwrap().sort_by_key(|row| row[0].as_i64());
    rows
}

/// Each file that stores row ids, with its lowest and highest sequence number, and the id and
/// sequence number of each of its rows.
async fn stored_ids(table: &Table) -> Value {
    let mut files = Vec::new();
    for file in live_files(table).await.iter().filter(|file| file.first_row_id.is_none()) {
        let names = file.write_columns.as_ref().unwrap();
        assert_eq!(names, &["k", "v", "n", "_ROW_ID", "_SEQUENCE_NUMBER"]);
        let content = std::fs::File::open(Patient::of(table).path_of(&file.name)).unwrap();
        let batches = ParquetRecordBatchReaderBuilder::try_new(content).unwrap().build().unwrap();
        let batches = Vec::from_iter(batches.map(|rows| rows.unwrap().project(&[3, 4]).unwrap()));
        files.push(json!([file.min_sequence, file.max_sequence, to_json(&batches)]));
    }
    files.into()
}

#[test]
fn rows_keep_their_ids_through_changes_and_compaction() {
    let kinds: [Options<'_>; 4] = [
        &[TRACKING],
        &[TRACKING, VECTORS],
        &[TRACKING, ("file.format", "orc")],
        &[TRACKING, VECTORS, ("file.format", "avro")],
    ];
    on_both_executors(async |sandbox| {
        for options in kinds {
            let table = two_files(sandbox, options).await;
            table.delete_where(sql("k = 1").unwrap()).await.unwrap();
            table.upsert(batch(KEYED, json!([[3, "x", 1], [5, "e", 0]])), ["k"]).await.unwrap();
            assert_eq!(ids(&table).await, json!([[2, 0, 1], [3, 1, 2], [4, 0, 3], [5, 0, 4]]));

            // From here on, no row is where its id would put it.
            let from_id = Assignments::new().set_sql("n = _ROW_ID * 10").unwrap();
            table.update_where(sql("_ROW_ID IN (1, 4)").unwrap(), from_id).await.unwrap();
            let id = |rows: RecordBatch| async move {
                Ok(vec![Arc::clone(rows.column_by_name("_ROW_ID").unwrap())])
            };
            let from_callback = Assignments::new().compute(["n"], ["v"], id);
            table.update_where(sql("k = 4").unwrap(), from_callback).await.unwrap();
            let by_id = "MERGE INTO t USING s ON t._ROW_ID = s.id \
                WHEN MATCHED THEN UPDATE SET n = s.n + t._ROW_ID";
            let source = batch("id BIGINT, n INT", json!([[0, 100], [2, 200]]));
            Box::pin(table.merge(source, merge_sql(by_id).unwrap())).await.unwrap();
            let expected = json!([[2, 10, 1], [3, 202, 2], [4, 3, 3], [5, 40, 4]]);
            assert_eq!(ids(&table).await, expected);

            assert_eq!(compact(&table, Compaction::new()).await.files_added, 1);
            assert_eq!(ids(&table).await, expected);
            table.delete_where(sql("_ROW_ID = 2").unwrap()).await.unwrap();
            table.append(batch(KEYED, json!([[6, "f", 0]]))).await.unwrap();
            compact(&table, Compaction::new().materialize_deletions()).await;
            assert_eq!(ids(&table).await, json!([[2, 10, 1], [4, 3, 3], [5, 40, 4], [6, 0, 5]]));
            let found = table.scan().columns(["k"]).filter_sql("_ROW_ID = 3").unwrap();
            assert_eq!(read(found).await, json!([[4]]));
        }
    });
}

#[test]
fn a_changed_row_has_the_sequence_number_of_its_snapshot_as_spark_stores_it() {
    on_both_executors(async |sandbox| {
        let set = || Assignments::new().set("n", 1);
        let table = two_files(sandbox, &[TRACKING]).await;
        table.update_where(sql("k = 2").unwrap(), set()).await.unwrap();
        assert_eq!(stored_ids(&table).await, json!([[1, 3, [[0, 1], [1, null]]]]));
        table.update_where(sql("k = 1").unwrap(), set()).await.unwrap();
        assert_eq!(stored_ids(&table).await, json!([[1, 4, [[0, null], [1, 3]]]]));
        table.delete_where(sql("k = 2").unwrap()).await.unwrap();
        assert_eq!(stored_ids(&table).await, json!([[1, 4, [[0, 4]]]]));
        compact(&table, Compaction::new()).await;
        assert_eq!(stored_ids(&table).await, json!([[1, 4, [[0, 4], [2, 2], [3, 2]]]]));

        let table = two_files(sandbox, &[TRACKING, VECTORS]).await;
        table.update_where(sql("k = 2").unwrap(), set()).await.unwrap();
        assert_eq!(stored_ids(&table).await, json!([[3, 3, [[1, null]]]]));
        compact(&table, Compaction::new().materialize_deletions()).await;
        assert_eq!(stored_ids(&table).await, json!([[1, 3, [[1, 3], [0, 1], [2, 2], [3, 2]]]]));
    });
}
