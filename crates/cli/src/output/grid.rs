//! Aligned columns for a terminal.

use super::printable;

/// One very long value should not push every row's later columns off the screen.
const WIDEST_PADDING: usize = 60;

/// Column widths. A longer value is printed whole, and shifts the rest of its line.
pub(crate) struct Grid(Vec<usize>);

impl Grid {
    pub(crate) fn fitting(header: &[String], rows: &[Vec<String>]) -> Self {
        let width = |column: usize| {
            let cells = rows.iter().map(|row| &row[column]).chain([&header[column]]);
            cells.map(|cell| printable(cell).chars().count().min(WIDEST_PADDING)).max().unwrap_or(0)
        };
        Self((0..header.len()).map(width).collect())
    }

    /// The header's line, and a rule under it.
    pub(crate) fn heading(&self, header: &[String]) -> String {
        let rule: Vec<_> = self.0.iter().map(|width| "-".repeat(*width)).collect();
        format!("{}\n{}", self.line(header), self.line(&rule))
    }

    pub(crate) fn line(&self, cells: &[String]) -> String {
        let padded =
            cells.iter().zip(&self.0).map(|(cell, width)| format!("{:width$}", printable(cell)));
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    }
}
