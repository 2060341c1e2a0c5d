//! Writes one sheet of an xlsx workbook as text, which is then read as a CSV file is.
//!
//! Row 3 of the sheet becomes line 3, a JSON array of its cells. So titles, empty rows and totals
//! are found by the same rules in both formats, and a message names the row that the user sees.

mod cells;
mod choice;

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};

use calamine::{Dimensions, Reader, Xlsx, XlsxError};
use rowsmith_domain::{Error, Result};

pub(crate) use self::cells::FIRST_INEXACT;
use crate::source::{Opening, failure};

/// The size of a sheet in every spreadsheet program. A cell beyond it is damage.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

type Workbook = Xlsx<BufReader<File>>;

/// What is known of a sheet besides its lines.
pub(crate) struct Sheet {
    pub(crate) name: String,
    pub(crate) columns: Columns,
    /// The merged areas that span several rows.
    tall_merges: Vec<Dimensions>,
    /// What the user should know of the choice of this sheet.
    pub(crate) note: Option<String>,
}

/// The columns of a sheet from the first to the last that holds a value, counted from 0.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Columns {
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Sheet {
    /// Writes the rows of the workbook in `file` to `lines`.
    pub(crate) fn write_lines(file: File, lines: &File, opening: &Opening<'_>) -> Result<Self> {
        let mut workbook = Workbook::new(BufReader::new(file)).map_err(|error| {
            unreadable(error).within("it is a zip archive, but no xlsx workbook")
        })?;
        let (name, note) = choice::sheet_to_read(&mut workbook, opening.settings)?;
        let columns = write_rows(&mut workbook, &name, BufWriter::new(lines), opening)
            .map_err(|error| error.within(format!("sheet {name:?}")))?;
        let mut tall_merges = workbook.merge_cells_by_sheet_name(&name).map_err(unreadable)?;
        tall_merges.retain(|area| area.start.0 < area.end.0);
        Ok(Self { name, columns, tall_merges, note })
    }

    /// Refuses rows that share a cell. Only the first of them holds its value, which may be meant
    /// for each, as a name is, or for all together, as a sum is.
    pub(crate) fn check_merges(&self, header_line: u64, footer_line: Option<u64>) -> Result<()> {
        let line = |(row, _): (u32, u32)| u64::from(row) + 1;
        let is_among_rows = |area: &&Dimensions| {
            line(area.end) > header_line && footer_line.is_none_or(|first| line(area.start) < first)
        };
        match self.tall_merges.iter().find(is_among_rows) {
            Some(area) => Err(Error::invalid(format!(
                "the cells {}:{} are merged; unmerge them, and give each row its own value",
                cells::address(area.start),
                cells::address(area.end)
            ))),
            None => Ok(()),
        }
    }
}

fn write_rows(
    workbook: &mut Workbook,
    sheet: &str,
    mut lines: impl Write,
    opening: &Opening<'_>,
) -> Result<Columns> {
    let counts_from_1904 = workbook.has_1904_epoch();
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let mut columns = Columns { start: usize::MAX, end: 0 };
    let mut values = Vec::new();
    let mut current_row = 0;
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(unreadable)? {
        opening.check_wanted()?;
        let (row, column) = cell.pos;
        let in_cell = |error: Error| error.within(format!("cell {}", cells::address(cell.pos)));
        let value = cells::value(&cell, counts_from_1904, opening.settings).map_err(in_cell)?;
        let Some(value) = value else { continue };
        let is_early = (row, column as usize) < (current_row, values.len());
        if is_early || row >= MAX_ROWS || column >= MAX_COLUMNS {
            return Err(in_cell(Error::invalid("it is out of place, so the file is damaged")));
        }
        while current_row < row {
            write_line(&mut values, &mut lines)?;
            current_row += 1;
        }
        values.resize(column as usize, "null".to_owned());
        columns.start = columns.start.min(values.len());
        values.push(value);
        columns.end = columns.end.max(values.len());
    }
    write_line(&mut values, &mut lines)?;
    lines.flush().map_err(failure)?;
    Ok(columns)
}

/// Writes and clears `values`. A row without any becomes an empty line.
fn write_line(values: &mut Vec<String>, lines: &mut impl Write) -> Result<()> {
    if !values.is_empty() {
        write!(lines, "[{}]", values.join(",")).map_err(failure)?;
        values.clear();
    }
    lines.write_all(b"\n").map_err(failure)
}

fn unreadable(error: XlsxError) -> Error {
    Error::invalid(error)
}
