//! Decides which sheet of a workbook holds the rows.

use calamine::{DataRef, Reader, SheetType, SheetVisible};
use rowsmith_domain::{Error, Result};

use super::{Workbook, unreadable};
use crate::files::Settings;
use crate::remedy::Remedy;

/// The sheet that the user named, or else the only visible one with values. The second result is
/// a note on hidden sheets that this passes over.
pub(super) fn sheet_to_read(
    workbook: &mut Workbook,
    settings: &Settings,
) -> Result<(String, Option<String>)> {
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    if let Some(wanted) = &settings.sheet {
        let names = Vec::from_iter(sheets.into_iter().map(|sheet| sheet.name));
        // No workbook has two names that differ only in letter case.
        return match names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase()) {
            Some(name) => Ok((name.clone(), None)),
            None => {
                Err(Error::invalid(format!("it has no sheet {wanted:?}, but {}", listed(&names))))
            }
        };
    }
    let mut visible = Vec::new();
    let mut hidden = Vec::new();
    for sheet in sheets {
        if has_values(workbook, &sheet.name)? {
            match sheet.visible {
                SheetVisible::Visible => visible.push(sheet.name),
                _ => hidden.push(sheet.name),
            }
        }
    }
    let remedy = settings.wording.of(Remedy::Sheet);
    match (&visible[..], &hidden[..]) {
        ([], []) => Err(Error::invalid("it is empty")),
        ([only], []) => Ok((only.clone(), None)),
        ([only], _) => {
            let note = format!("hidden sheets are not loaded: {}", listed(&hidden));
            Ok((only.clone(), Some(note)))
        }
        _ => Err(Error::invalid(format!(
            "it has the sheets {}; say with {remedy} which one holds the rows",
            listed(&[visible.as_slice(), hidden.as_slice()].concat())
        ))),
    }
}

fn has_values(workbook: &mut Workbook, sheet: &str) -> Result<bool> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
    while let Some(cell) = reader.next_cell().map_err(unreadable)? {
        if *cell.get_value() != DataRef::Empty {
            return Ok(true);
        }
    }
    Ok(false)
}

fn listed(names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("{name:?}"))).join(", ")
}
