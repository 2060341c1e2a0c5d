//! Parsers for the values of flags.

use rowsmith::{DataType, Field, TypeKind};

#[derive(Clone)]
pub(crate) struct Columns(pub(crate) Vec<Field>);

pub(super) fn columns(text: &str) -> Result<Columns, String> {
    match format!("ROW<{text}>").parse().map_err(|error: rowsmith::Error| error.to_string())? {
        DataType { kind: TypeKind::Row(fields), .. } => Ok(Columns(fields)),
        _ => Err("expected NAME TYPE".to_owned()),
    }
}

pub(super) fn pair(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected an = between two parts")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

pub(super) fn typed_column(text: &str) -> Result<(String, DataType), String> {
    let (name, spelling) = pair(text)?;
    Ok((name, spelling.parse().map_err(|error: rowsmith::Error| error.to_string())?))
}

pub(super) fn row_id(text: &str) -> Result<i64, std::num::ParseIntError> {
    text.trim().parse()
}
