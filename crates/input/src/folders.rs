//! Columns whose values are in the names of folders, as in Hive's `site=north/part-0.parquet`.

use std::borrow::Cow;
use std::path::{Component, Path};

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use percent_encoding::percent_decode;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::files::{DecimalMark, Settings};
use crate::names::Purpose;
use crate::place::Place;
use crate::remedy::Remedy;
use crate::source::Source;
use crate::survey::Survey;
use crate::text::{self, Guess, Value};

/// How Hive, Spark and pyarrow, and how Flink and Paimon, name the folder of a null.
const NULL_NAMES: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "__DEFAULT_PARTITION__"];

/// The value that one of the table's columns has in every row of a file.
#[derive(Clone)]
pub(crate) struct FolderValue {
    pub(crate) column: usize,
    value: Value,
}

impl FolderValue {
    /// The values in `path` for columns that the file does not hold itself, which are `held`.
    pub(crate) fn survey(
        path: &Path,
        source: &Source,
        held: &[usize],
        survey: &mut Survey<'_>,
    ) -> Result<Vec<Self>> {
        let settings = survey.settings;
        if settings.ignores_folder_names || matches!(survey.names.purpose(), Purpose::DeleteIds) {
            return Ok(Vec::new());
        }
        let turn_off = settings.wording.of(Remedy::NoFolderColumns);
        let mut values = Vec::<Self>::new();
        for (name, text) in named_folders(path)? {
            if survey.names.find(&name).is_none() && !survey.names.takes_new_columns() {
                survey.notes.add(format!("the folders `{name}=…` name no column that is read"));
                continue;
            }
            let Some(column) = survey.names.resolve(&name, &[])? else { continue };
            if held.contains(&column) {
                continue;
            }
            let is_null = NULL_NAMES.contains(&text.as_str()) || settings.nulls.contains(&text);
            let value = if is_null { Value::Empty } else { Value::Plain(text) };
            if values.iter().any(|other| other.column == column && other.value != value) {
                return Err(Error::invalid(format!(
                    "its folders give `{name}` two values; give a shorter path, or {turn_off}"
                )));
            }
            if !survey.names.purpose().only_adds_rows() {
                survey.notes.add(format!(
                    "`{name}` is read from the names of the folders, unless you give {turn_off}"
                ));
            }
            let mut guess = Guess::default();
            guess.observe(&value, Place::Folder(source))?;
            guess.settle(Some(settings.decimal.unwrap_or(DecimalMark::Point)));
            survey.learn(column, &guess);
            values.retain(|other| other.column != column);
            values.push(Self { column, value });
        }
        Ok(values)
    }

    /// The value, once for each of `rows`.
    pub(crate) fn array(&self, of: &Field, rows: usize, settings: &Settings) -> Result<ArrayRef> {
        let one = text::lone_value(&self.value, &of.data_type, settings)
            .map_err(|error| error.within(format!("its folder, column `{}`", of.name)))?;
        take(&one, &UInt32Array::from(vec![0; rows]), None).map_err(Error::invalid_from)
    }
}

/// The name and value of each folder in `path`, as it was given, that is called `name=value`.
fn named_folders(path: &Path) -> Result<Vec<(String, String)>> {
    let mut folders = Vec::new();
    for component in path.parent().unwrap_or(path).components() {
        match component {
            Component::Normal(folder) => folders.push(folder),
            Component::ParentDir => drop(folders.pop()),
            _ => {}
        }
    }
    let mut named = Vec::new();
    for folder in folders {
        let bytes = folder.as_encoded_bytes();
        let unescaped = |part| {
            percent_decode(part).decode_utf8().map(Cow::into_owned).map_err(|_| {
                Error::invalid(format!("the name of the folder {folder:?} is not UTF-8 text"))
            })
        };
        if let Some(sign @ 1..) = bytes.iter().position(|byte| *byte == b'=') {
            named.push((unescaped(&bytes[..sign])?, unescaped(&bytes[sign + 1..])?));
        }
    }
    Ok(named)
}
