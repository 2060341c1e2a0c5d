//! The value of one cell of a sheet: what is stored, and not what its format shows.

use std::time::Duration;

use calamine::{DataRef, ExcelDateTime, XlsxCellFormulaMetadataRecord};
use chrono::{Days, NaiveDate};
use rowsmith_domain::{Error, Result};
use serde_json::Value;

use crate::files::Settings;
use crate::remedy::Remedy;

const SECONDS_PER_DAY: f64 = 86_400.0;
const MILLIS_PER_DAY: u128 = 86_400_000;
/// From here on, a double does not hold every integer.
pub(crate) const FIRST_INEXACT: f64 = 9_007_199_254_740_992.0;

/// The cell in JSON, unless it is empty. Dates and times become strings.
pub(super) fn value(
    cell: &XlsxCellFormulaMetadataRecord<'_>,
    counts_from_1904: bool,
    settings: &Settings,
) -> Result<Option<String>> {
    let text = |text: &str| (!text.is_empty()).then(|| Value::from(text).to_string());
    Ok(match &cell.value {
        DataRef::Empty if cell.formula.is_some() => {
            return Err(Error::invalid(
                "its formula has no saved result; save the file with a spreadsheet program",
            ));
        }
        DataRef::Empty => None,
        DataRef::Int(integer) => Some(integer.to_string()),
        DataRef::Float(float) if float.is_finite() => Some(number(*float)),
        DataRef::Float(float) => text(&float.to_string()),
        DataRef::Bool(boolean) => Some(boolean.to_string()),
        DataRef::SharedString(shared) => text(shared),
        DataRef::String(own) | DataRef::DateTimeIso(own) | DataRef::DurationIso(own) => text(own),
        DataRef::DateTime(serial) => text(&moment(serial, counts_from_1904)?),
        DataRef::Error(error) => {
            let shown = error.to_string();
            if !settings.nulls.contains(&shown) {
                return Err(Error::invalid(format!(
                    "it holds the error {shown}; if that means null, give {}",
                    settings.wording.of(Remedy::Null(&shown))
                )));
            }
            text(&shown)
        }
    })
}

/// A number that may have lost digits is spelled as `1.2E+18`, which no integer column takes.
fn number(float: f64) -> String {
    if float.abs() < FIRST_INEXACT {
        // Adding zero turns -0 into 0.
        return (float + 0.0).to_string();
    }
    let spelled = format!("{float:E}");
    spelled.replace('E', if spelled.contains('.') { "E+" } else { ".0E+" })
}

/// A date, a time of day, both, or a duration, to the millisecond as spreadsheets keep them.
fn moment(serial: &ExcelDateTime, counts_from_1904: bool) -> Result<String> {
    let count = serial.as_f64();
    let no_date = || Error::invalid(format!("it is shown as a date, but {count} stands for none"));
    let span = Duration::try_from_secs_f64(count.abs() * SECONDS_PER_DAY).map_err(|_| no_date())?;
    let millis = (span.as_micros() + 500) / 1000;
    if serial.is_duration() {
        return Ok(format!("{}{}", if count < 0.0 { "-" } else { "" }, clock(millis)));
    }
    if count < 0.0 {
        return Err(no_date());
    }
    let days = u64::try_from(millis / MILLIS_PER_DAY).map_err(|_| no_date())?;
    let day_zero = match days {
        0 => return Ok(clock(millis)),
        _ if counts_from_1904 => NaiveDate::from_ymd_opt(1904, 1, 1),
        // The count includes 29 February 1900, a day that never was.
        1..60 => NaiveDate::from_ymd_opt(1899, 12, 31),
        60 => None,
        _ => NaiveDate::from_ymd_opt(1899, 12, 30),
    };
    let date =
        day_zero.and_then(|zero| zero.checked_add_days(Days::new(days))).ok_or_else(no_date)?;
    Ok(match millis % MILLIS_PER_DAY {
        0 => date.to_string(),
        time => format!("{date} {}", clock(time)),
    })
}

fn clock(millis: u128) -> String {
    let seconds = millis / 1000;
    let whole = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    match millis % 1000 {
        0 => whole,
        fraction => format!("{whole}.{fraction:03}"),
    }
}

/// A cell's name, such as `AB12`, for its row and column counted from 0.
pub(super) fn address((row, column): (u32, u32)) -> String {
    let mut name = (u64::from(row) + 1).to_string();
    let mut rest = Some(column);
    while let Some(column) = rest {
        name.insert(0, ('A'..='Z').nth(column as usize % 26).unwrap_or('A'));
        rest = (column / 26).checked_sub(1);
    }
    name
}
