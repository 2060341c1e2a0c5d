//! Which files to read, and the settings for what they leave open.

use std::path::PathBuf;

use rowsmith_domain::expr::Expr;
use rowsmith_domain::types::DataType;

use crate::remedy::{Remedy, Wording};

/// Files to take rows from: Parquet, ORC, Arrow IPC, CSV, TSV, JSON or xlsx, also in gzip or zstd.
///
/// Give them to any change that takes rows. Text is read in the types of the table's columns, and
/// an error names the file, line and column. A file with two plausible readings is refused, with
/// the name of the method here that settles it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Files {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) settings: Settings,
}

/// How to read every one of the files. What is `None` is detected.
#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    pub(crate) encoding: Option<String>,
    pub(crate) sheet: Option<String>,
    pub(crate) delimiter: Option<char>,
    pub(crate) quoting: Option<bool>,
    pub(crate) header_line: Option<u64>,
    pub(crate) footer_lines: Option<usize>,
    pub(crate) nulls: Vec<String>,
    pub(crate) date_order: Option<DateOrder>,
    pub(crate) decimal: Option<DecimalMark>,
    pub(crate) types: Vec<(String, DataType)>,
    pub(crate) ignores_folder_names: bool,
    pub(crate) ignores_surplus: bool,
    /// For a change feed, the expressions whose columns are no surplus, though the table lacks them.
    pub(crate) steering: Option<Vec<Expr>>,
    /// For a change feed with deletes, the expressions whose columns are all that a delete needs.
    pub(crate) of_deletes: Option<Vec<Expr>>,
    pub(crate) keys: Vec<String>,
    pub(crate) wording: Wording,
}

/// How to read a date such as `01/02/2026`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    /// The day comes first.
    Dmy,
    /// The month comes first.
    Mdy,
}

/// What stands before a number's fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// As in `1,234.5`.
    Point,
    /// As in `1.234,5`.
    Comma,
}

impl Files {
    /// These files, in this order. A folder, or a pattern such as `export/*/*.csv`, stands for its
    /// files in the order of their paths. Each may be a URL such as `s3://lake/export`, which is
    /// reached with the session's options. `-` is standard input.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), settings: Settings::default() }
    }

    /// Names the encoding of text that is not UTF-8, such as `latin1` or `shift_jis`. A file with
    /// a byte-order mark is still read by that.
    pub fn encoding(mut self, name: impl Into<String>) -> Self {
        self.settings.encoding = Some(name.into());
        self
    }

    /// Names the sheet to read from each workbook. One with a single sheet of values needs no name.
    pub fn sheet(mut self, name: impl Into<String>) -> Self {
        self.settings.sheet = Some(name.into());
        self
    }

    /// Says whether columns that the table lacks are left out, with a note, instead of refused.
    pub fn ignore_surplus(mut self, is_on: bool) -> Self {
        self.settings.ignores_surplus = is_on;
        self
    }

    /// Sets the character between cells.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.settings.delimiter = Some(delimiter);
        self
    }

    /// Says whether `"` encloses a cell, or is a character like any other.
    pub fn quoting(mut self, is_on: bool) -> Self {
        self.settings.quoting = Some(is_on);
        self
    }

    /// Says which line or row of a sheet, counted from 1, names the columns. Those above it are
    /// left out.
    pub fn header_line(mut self, line: u64) -> Self {
        self.settings.header_line = Some(line);
        self
    }

    /// Leaves out this many lines at the end of each text file, not counting empty ones.
    pub fn footer_lines(mut self, lines: usize) -> Self {
        self.settings.footer_lines = Some(lines);
        self
    }

    /// Adds a text that means null, in every column. An empty cell always does.
    pub fn null(mut self, text: impl Into<String>) -> Self {
        self.settings.nulls.push(text.into());
        self
    }

    /// Says whether the day or the month comes first in a date.
    pub fn date_order(mut self, order: DateOrder) -> Self {
        self.settings.date_order = Some(order);
        self
    }

    /// Says what stands before a number's fraction.
    pub fn decimal(mut self, mark: DecimalMark) -> Self {
        self.settings.decimal = Some(mark);
        self
    }

    /// Gives a column this type instead of the inferred one. If the table has the column, it must
    /// have this type.
    pub fn column_type(mut self, column: impl Into<String>, of: impl Into<DataType>) -> Self {
        self.settings.types.push((column.into(), of.into()));
        self
    }

    /// Says whether a folder named like `site=north` gives its files a column, as it does by default.
    pub fn folder_columns(mut self, is_on: bool) -> Self {
        self.settings.ignores_folder_names = !is_on;
        self
    }

    /// Makes a delete by keys read just these columns, which every file must have.
    #[doc(hidden)]
    pub fn keys(mut self, columns: Vec<String>) -> Self {
        self.settings.keys = columns;
        self
    }

    /// Says that of the columns which the table lacks, the change uses just those in `expressions`.
    #[doc(hidden)]
    pub fn steered_by(mut self, expressions: Vec<Expr>) -> Self {
        self.settings.steering = Some(expressions);
        self
    }

    /// Says that some lines are deletes, which need just the columns in `expressions`.
    #[doc(hidden)]
    pub fn with_deletes_by(mut self, expressions: Vec<Expr>) -> Self {
        self.settings.of_deletes = Some(expressions);
        self
    }

    /// Says that such a delete may also have these `columns`, which find its row.
    #[doc(hidden)]
    pub fn finding_rows_by<'a>(mut self, columns: impl Iterator<Item = &'a String>) -> Self {
        if let Some(expressions) = &mut self.settings.of_deletes {
            expressions.extend(columns.map(rowsmith_domain::expr::col));
        }
        self
    }

    /// Makes messages spell their remedies for another front than Rust.
    #[doc(hidden)]
    pub fn worded_by(mut self, spell: fn(Remedy<'_>) -> String) -> Self {
        self.settings.wording = Wording(spell);
        self
    }
}
