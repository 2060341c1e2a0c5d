//! The flags that settle what an input file leaves open.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use rowsmith::{DataType, Files, Remedy};

#[derive(Args)]
#[command(next_help_heading = "Input files")]
pub(crate) struct TextOptions {
    /// The encoding of text that is not UTF-8, such as latin1 or shift_jis
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet to read from a workbook that has several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Leave out the columns that the table lacks
    #[arg(long)]
    ignore_surplus: bool,
    /// The character between cells, or "tab" [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,
    /// Whether " encloses a cell, or is plain text [default: on, unless that is in doubt]
    #[arg(long)]
    quoting: Option<Switch>,
    /// The line that holds the column names [default: detected]
    #[arg(long, value_name = "LINE")]
    header_line: Option<u64>,
    /// Leave out this many lines at the end of each text file
    #[arg(long, value_name = "LINES")]
    footer_lines: Option<usize>,
    /// A cell that means null, besides the empty one
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    nulls: Vec<String>,
    /// How to read a date such as 01/02/2026
    #[arg(long)]
    date_order: Option<DateOrder>,
    /// What stands before a number's fraction
    #[arg(long)]
    decimal: Option<DecimalMark>,
    /// Take no column from a folder named like site=north
    #[arg(long)]
    no_folder_columns: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, ValueEnum)]
enum DateOrder {
    /// Day first
    Dmy,
    /// Month first
    Mdy,
}

#[derive(Clone, Copy, ValueEnum)]
enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl TextOptions {
    /// The files at `paths`, or standard input if there is none, with `types` for new columns.
    pub(crate) fn files(self, mut paths: Vec<PathBuf>, types: Vec<(String, DataType)>) -> Files {
        if paths.is_empty() {
            paths.push("-".into());
        }
        let mut files =
            Files::new(paths).worded_by(as_flag).folder_columns(!self.no_folder_columns);
        files = files.ignore_surplus(self.ignore_surplus);
        if let Some(name) = self.encoding {
            files = files.encoding(name);
        }
        if let Some(name) = self.sheet {
            files = files.sheet(name);
        }
        if let Some(delimiter) = self.delimiter {
            files = files.delimiter(delimiter);
        }
        if let Some(quoting) = self.quoting {
            files = files.quoting(quoting == Switch::On);
        }
        if let Some(line) = self.header_line {
            files = files.header_line(line);
        }
        if let Some(lines) = self.footer_lines {
            files = files.footer_lines(lines);
        }
        if let Some(order) = self.date_order {
            files = files.date_order(match order {
                DateOrder::Dmy => rowsmith::DateOrder::Dmy,
                DateOrder::Mdy => rowsmith::DateOrder::Mdy,
            });
        }
        if let Some(mark) = self.decimal {
            files = files.decimal(match mark {
                DecimalMark::Point => rowsmith::DecimalMark::Point,
                DecimalMark::Comma => rowsmith::DecimalMark::Comma,
            });
        }
        for (column, of) in types {
            files = files.column_type(column, of);
        }
        self.nulls.into_iter().fold(files, Files::null)
    }
}

fn as_flag(remedy: Remedy<'_>) -> String {
    match remedy {
        Remedy::Encoding => "--encoding".to_owned(),
        Remedy::Sheet => "--sheet".to_owned(),
        Remedy::Delimiter => "--delimiter".to_owned(),
        Remedy::Quoting(true) => "--quoting on".to_owned(),
        Remedy::Quoting(false) => "--quoting off".to_owned(),
        Remedy::HeaderLine => "--header-line".to_owned(),
        Remedy::FooterLines(lines) => format!("--footer-lines {lines}"),
        Remedy::Null(text) => format!("--null {}", for_a_shell(text)),
        Remedy::DateOrder(order) => format!("--date-order {order:?}").to_lowercase(),
        Remedy::Decimal(mark) => format!("--decimal {mark:?}").to_lowercase(),
        Remedy::Type { column, of } => format!("--type {}", for_a_shell(&format!("{column}={of}"))),
        Remedy::NoFolderColumns => "--no-folder-columns".to_owned(),
        Remedy::IgnoreSurplus => "--ignore-surplus".to_owned(),
        Remedy::ScanRowIds => "`scan --columns _ROW_ID,…`".to_owned(),
        Remedy::UpsertByKey => "`update --on COLUMN`".to_owned(),
        Remedy::DeleteByKey => "`delete --on COLUMN`".to_owned(),
    }
}

/// `text` as one word of a command that the user may paste.
fn for_a_shell(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "_-./=".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        _ => text.parse().map_err(|_| "expected one character, or tab"),
    }
}
