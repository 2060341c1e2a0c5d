//! Parquet and Arrow files whose metadata would mislead a reader.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Int64Array, RecordBatch};
use arrow::ipc::writer::{FileWriter, StreamWriter};
use parquet::arrow::ArrowWriter;

use crate::Shell;

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn ids(values: impl IntoIterator<Item = i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("id", integers(values))]).unwrap()
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_file(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_stream(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

const FORMATS: [fn(&RecordBatch) -> Vec<u8>; 3] = [parquet, arrow_file, arrow_stream];

/// A Parquet file of six rows, whose footer gives these counts for the file and for its row group.
fn miscounted(file_rows: u8, group_rows: u8) -> Vec<u8> {
    let mut file = parquet(&ids(101..107));
    // In Thrift's compact form, 0x16 starts the next 64-bit field, and a count is stored doubled.
    let six = |pair: &[u8]| pair == [0x16, 12];
    let length = u32::from_le_bytes(file[file.len() - 8..][..4].try_into().unwrap());
    let start = file.len() - 8 - length as usize;
    let of_file = start + file[start..].windows(2).position(six).unwrap();
    let of_group = start + file[start..].windows(2).rposition(six).unwrap();
    file[of_file + 1] = file_rows * 2;
    file[of_group + 1] = group_rows * 2;
    file
}

#[test]
fn a_parquet_file_gives_all_its_rows_or_is_refused_whatever_its_footer_counts() {
    let shell = Shell::new();
    for file_rows in [0, 2, 6] {
        shell.ok("write|T|--overwrite", miscounted(file_rows, 6));
        assert_eq!(shell.csv(), "id\n101\n102\n103\n104\n105\n106\n");
    }
    for (file_rows, group_rows, words) in [
        (9, 6, "its footer says 9 rows, but its row groups 6"),
        (0, 0, "a row group with values says 0 rows"),
        (4, 4, "its row groups say 4 rows, but hold 6"),
        (9, 9, "its row groups say 9 rows, but hold 6"),
    ] {
        shell.fails("write|T", miscounted(file_rows, group_rows), 2, words);
    }
    shell.ok("write|T|--overwrite", parquet(&ids([])));
    assert_eq!(shell.csv(), "id\n");
}

#[test]
fn files_that_were_joined_end_to_end_are_refused() {
    let shell = Shell::new();
    for format in FORMATS {
        let joined = [format(&ids([1, 2])), format(&ids([3, 4]))].concat();
        shell.fails("write|T", joined, 2, "several files joined end to end");
        assert!(!shell.has("wh/db.db/t/schema"));
    }
}

#[test]
fn an_unnamed_pandas_index_is_dropped_only_if_it_numbers_the_rows() {
    let indexed = |index| {
        RecordBatch::try_from_iter([("id", integers([7])), ("__index_level_0__", index)]).unwrap()
    };
    for format in FORMATS {
        let positions = format(&indexed(integers([3])));
        let days = format(&indexed(Arc::new(Date32Array::from(vec![1]))));
        let shell = Shell::new();
        shell.ok("write|T", &positions);
        shell.ok("write|T", &positions);
        shell.fails("write|T", &days, 2, "there is no column `__index_level_0__`");
        assert_eq!(shell.csv(), "id\n7\n7\n");

        let shell = Shell::new();
        shell.ok("write|T", &days);
        assert_eq!(shell.csv(), "id,__index_level_0__\n7,1970-01-02\n");

        let shell = Shell::new();
        shell.ok("write|T|--type|__index_level_0__=INT", &positions);
        shell.ok("write|T", &positions);
        assert_eq!(shell.csv(), "id,__index_level_0__\n7,3\n7,3\n");
    }
}

#[test]
fn a_named_pandas_index_that_is_saved_as_a_range_becomes_a_column() {
    let indexed = |name: &str, stop: i64| {
        let range = format!(r#""kind": "range", "name": {name}, "start": 10, "stop": {stop}"#);
        let saved = format!(r#"{{"index_columns": [{{{range}, "step": 5}}]}}"#);
        let batch = ids([1, 2]);
        let schema = batch.schema().as_ref().clone();
        batch.with_schema(schema.with_metadata(HashMap::from([("pandas".into(), saved)])).into())
    };
    for format in FORMATS {
        let shell = Shell::new();
        shell.ok("write|T", format(&indexed("\"year\"", 16).unwrap()));
        shell.ok("write|T", format(&indexed("null", 16).unwrap()));
        shell.fails("write|T", format(&indexed("\"day\"", 16).unwrap()), 2, "no column `day`");
        assert_eq!(shell.csv(), "id,year\n1,10\n2,15\n1,\n2,\n");
        shell.fails("write|T", format(&indexed("\"year\"", 99).unwrap()), 0, "of other rows");
    }
}
