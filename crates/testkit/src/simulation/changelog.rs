//! Follows a table's changelog from its first snapshot, as a streaming reader would.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int8Type, Int64Type};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use rowsmith::ports::Bytes;
use rowsmith_domain::keyed::{RowKind, VALUE_KIND};
use rowsmith_format::metadata::Metadata;

use super::audit::Fault;
use super::deeds::{Deed, Rows};
use super::design::Design;
use super::world::World;

/// One row of a changelog.
#[derive(Debug)]
struct Entry {
    retracts: bool,
    uid: i64,
    row: [i64; 4],
}

/// The rows that the reader holds in the end. `files` are those of `unexpired`.
pub(super) async fn follow(
    world: &World,
    unexpired: &World,
    files: &Metadata,
    design: &Design,
) -> Result<Rows, Fault> {
    let retained = world.retained();
    let mut rows = Rows::new();
    for snapshot in world.history() {
        let id = snapshot.id;
        for entry in files.entries(&files.changelog_manifests(&snapshot).await?).await? {
            let name = &entry.file.name;
            if retained.contains(&id) && world.file_named(name).is_none() {
                return Err(Fault(format!("the changelog file {name} of snapshot {id} is gone")));
            }
            for entry in entries_in(unexpired.file_named(name).unwrap()) {
                if !take_in(&mut rows, &entry, design) {
                    return Err(Fault(format!(
                        "snapshot {id} logs {entry:?} to a reader who holds {rows:?}"
                    )));
                }
            }
        }
    }
    Ok(rows)
}

/// Applies `entry`, and says whether it fits the `rows` so far. A writer's input need not.
fn take_in(rows: &mut Rows, entry: &Entry, design: &Design) -> bool {
    let has_key = |row: &[i64; 4]| row[0] == entry.row[0];
    let held = rows.iter().find(|(_, row)| has_key(row)).map(|(uid, row)| (*uid, *row));
    let expected = entry.retracts.then_some((entry.uid, entry.row));
    if design.compactions_write_changelog() && held != expected {
        return false;
    }
    if entry.retracts {
        rows.retain(|_, row| !has_key(row));
    } else {
        Deed::Write(Rows::from([(entry.uid, entry.row)])).apply(rows, design);
    }
    true
}

/// Reads a file without Rowsmith's reader. A null counts as zero.
fn entries_in(file: Bytes) -> Vec<Entry> {
    let number = |batch: &RecordBatch, column: &str, row: usize| {
        batch[column].as_primitive::<Int64Type>().iter().nth(row).flatten().unwrap_or(0)
    };
    let mut entries = Vec::new();
    for batch in ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap() {
        let batch = batch.unwrap();
        for (row, kind) in batch[VALUE_KIND].as_primitive::<Int8Type>().values().iter().enumerate()
        {
            entries.push(Entry {
                retracts: RowKind::retracts(*kind),
                uid: number(&batch, "uid", row),
                row: ["key", "a", "b", "p"].map(|column| number(&batch, column, row)),
            });
        }
    }
    entries
}
