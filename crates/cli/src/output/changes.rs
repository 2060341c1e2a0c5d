//! The lines of a diff, for a person: cell by cell, or counted.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use indicatif::HumanCount;
use rowsmith::{CHANGE, Result};
use serde::Serialize;

use super::cells::Cells;
use super::{Grid, failure, printable};

/// An update of a row that has no key is shown with so many of its first columns.
const CONTEXT_COLUMNS: usize = 3;

/// One changed row. Each cell is its text, or `None` for null.
enum Line {
    Insert(Vec<Option<String>>),
    Delete(Vec<Option<String>>),
    Update(Vec<Option<String>>, Vec<Option<String>>),
}

/// The changed rows of a batch of a diff, in which an update's two lines follow each other.
fn lines_in(batch: &RecordBatch) -> Result<Vec<Line>> {
    let read = || -> Result<Vec<Line>, ArrowError> {
        let Some((changes, values)) = batch.columns().split_last() else { return Ok(Vec::new()) };
        let columns = values.iter().map(|column| Cells::new(column));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let cells = |row: usize| -> Result<Vec<_>, ArrowError> {
            columns.iter().map(|cells| cells.literal(row)).collect()
        };
        let mut lines = Vec::new();
        for (row, change) in changes.as_string::<i32>().iter().enumerate() {
            match change {
                Some("insert") => lines.push(Line::Insert(cells(row)?)),
                Some("delete") => lines.push(Line::Delete(cells(row)?)),
                Some("update_after") => lines.push(Line::Update(cells(row - 1)?, cells(row)?)),
                _ => {}
            }
        }
        Ok(lines)
    };
    read().map_err(|error| failure(&error))
}

/// One text for each changed row of `batch`. An update is named by its `key`, and shows old → new
/// for each cell that it changes.
pub(crate) fn changed_cells(batch: &RecordBatch, key: &[String]) -> Result<Vec<String>> {
    let names = Vec::from_iter(batch.schema_ref().fields().iter().map(|field| field.name()));
    let shown = |cell: &Option<String>| cell.clone().unwrap_or_else(|| "null".to_owned());
    let assigned = |column: usize, cells: &[Option<String>]| {
        format!("{} = {}", names[column], shown(&cells[column]))
    };
    let whole = |cells: &[Option<String>]| {
        Vec::from_iter((0..cells.len()).map(|column| assigned(column, cells))).join(", ")
    };
    let text = |line: Line| match line {
        Line::Insert(cells) => format!("+ {}", whole(&cells)),
        Line::Delete(cells) => format!("- {}", whole(&cells)),
        Line::Update(old, new) => {
            let (same, changed): (Vec<_>, Vec<_>) =
                (0..old.len()).partition(|column| old[*column] == new[*column]);
            let mut naming = same;
            if key.is_empty() {
                naming.truncate(CONTEXT_COLUMNS);
            } else {
                naming.retain(|column| key.contains(names[*column]));
            }
            let naming = Vec::from_iter(naming.into_iter().map(|column| assigned(column, &old)));
            let cell =
                |at: usize| format!("{} {} → {}", names[at], shown(&old[at]), shown(&new[at]));
            let cells = Vec::from_iter(changed.into_iter().map(cell));
            format!("~ {}: {}", naming.join(", "), cells.join(", "))
        }
    };
    Ok(lines_in(batch)?.into_iter().map(|line| printable(&text(line)).into_owned()).collect())
}

/// How many rows and cells a diff changes.
#[derive(Serialize)]
pub(crate) struct Tally {
    inserted: u64,
    updated: u64,
    deleted: u64,
    columns: Vec<ColumnTally>,
}

#[derive(Serialize)]
struct ColumnTally {
    name: String,
    updated: u64,
}

impl Tally {
    pub(crate) fn new(schema: &Schema) -> Self {
        let names = schema.fields().iter().map(|field| field.name().clone());
        let columns = names.filter(|name| name != CHANGE);
        let columns = columns.map(|name| ColumnTally { name, updated: 0 }).collect();
        Self { inserted: 0, updated: 0, deleted: 0, columns }
    }

    pub(crate) fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        for line in lines_in(batch)? {
            match line {
                Line::Insert(_) => self.inserted += 1,
                Line::Delete(_) => self.deleted += 1,
                Line::Update(old, new) => {
                    self.updated += 1;
                    for (column, (old, new)) in self.columns.iter_mut().zip(old.iter().zip(&new)) {
                        column.updated += u64::from(old != new);
                    }
                }
            }
        }
        Ok(())
    }

    pub(crate) fn words(&self) -> String {
        let [inserted, updated, deleted] =
            [self.inserted, self.updated, self.deleted].map(HumanCount);
        let mut lines =
            vec![format!("Rows: {inserted} inserted, {updated} updated, {deleted} deleted")];
        let changed = self.columns.iter().filter(|column| column.updated > 0);
        let row = |column: &ColumnTally| {
            vec![column.name.clone(), HumanCount(column.updated).to_string()]
        };
        let rows = Vec::from_iter(changed.map(row));
        if !rows.is_empty() {
            let header = ["column", "updated cells"].map(str::to_owned);
            let grid = Grid::fitting(&header, &rows);
            lines.push(grid.heading(&header));
            lines.extend(rows.iter().map(|row| grid.line(row)));
        }
        lines.join("\n")
    }
}
