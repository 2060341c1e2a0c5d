//! A caller's files, and how to read them.

use std::path::PathBuf;

use pyo3::prelude::*;
use rowsmith::{DataType, DateOrder, DecimalMark, Remedy};
use serde::Deserialize;

use crate::json::Json;

/// A [`rowsmith::Files`].
#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Files(pub(crate) rowsmith::Files);

/// The arguments of `read_files`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    encoding: Option<String>,
    sheet: Option<String>,
    #[serde(default)]
    ignore_surplus: bool,
    delimiter: Option<char>,
    quoting: Option<bool>,
    header_line: Option<u64>,
    footer_lines: Option<usize>,
    null: Vec<String>,
    date_order: Option<Order>,
    decimal: Option<Mark>,
    types: Vec<(String, DataType)>,
    folder_columns: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Order {
    Dmy,
    Mdy,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mark {
    Point,
    Comma,
}

#[pymethods]
impl Files {
    #[new]
    fn new(paths: Vec<PathBuf>, settings: Json<Settings>) -> Self {
        let settings = settings.0;
        let mut files = rowsmith::Files::new(paths)
            .worded_by(as_argument)
            .ignore_surplus(settings.ignore_surplus)
            .folder_columns(settings.folder_columns);
        files = settings.encoding.into_iter().fold(files, rowsmith::Files::encoding);
        files = settings.sheet.into_iter().fold(files, rowsmith::Files::sheet);
        files = settings.delimiter.into_iter().fold(files, rowsmith::Files::delimiter);
        files = settings.quoting.into_iter().fold(files, rowsmith::Files::quoting);
        files = settings.header_line.into_iter().fold(files, rowsmith::Files::header_line);
        files = settings.footer_lines.into_iter().fold(files, rowsmith::Files::footer_lines);
        files = settings.null.into_iter().fold(files, rowsmith::Files::null);
        files = match settings.date_order {
            Some(Order::Dmy) => files.date_order(DateOrder::Dmy),
            Some(Order::Mdy) => files.date_order(DateOrder::Mdy),
            None => files,
        };
        files = match settings.decimal {
            Some(Mark::Point) => files.decimal(DecimalMark::Point),
            Some(Mark::Comma) => files.decimal(DecimalMark::Comma),
            None => files,
        };
        for (column, of) in settings.types {
            files = files.column_type(column, of);
        }
        Self(files)
    }
}

fn as_argument(remedy: Remedy<'_>) -> String {
    let argument = match remedy {
        Remedy::Encoding => "encoding=…".to_owned(),
        Remedy::Sheet => "sheet=…".to_owned(),
        Remedy::Delimiter => "delimiter=…".to_owned(),
        Remedy::Quoting(true) => "quoting=True".to_owned(),
        Remedy::Quoting(false) => "quoting=False".to_owned(),
        Remedy::HeaderLine => "header_line=…".to_owned(),
        Remedy::FooterLines(lines) => format!("footer_lines={lines}"),
        Remedy::Null(text) => format!("null={text:?}"),
        Remedy::DateOrder(order) => format!("date_order=\"{order:?}\"").to_lowercase(),
        Remedy::Decimal(mark) => format!("decimal=\"{mark:?}\"").to_lowercase(),
        Remedy::Type { column, of } => format!("types={{{column:?}: {of:?}}}"),
        Remedy::NoFolderColumns => "folder_columns=False".to_owned(),
        Remedy::IgnoreSurplus => "ignore_surplus=True".to_owned(),
        Remedy::ScanRowIds => return "`scan([\"_ROW_ID\", …])`".to_owned(),
        Remedy::UpsertByKey => return "`update(data, on=…)`".to_owned(),
        Remedy::DeleteByKey => return "`delete(keys=…)`".to_owned(),
    };
    format!("`read_files(…, {argument})`")
}
