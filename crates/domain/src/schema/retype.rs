//! Which type a column or field may be given. Agrees with Java's `DataTypeCasts`.

use crate::java::cast::can_cast;
use crate::options::{Options, Reader};
use crate::types::{DataType, TypeKind};
use crate::{Error, Result};

const NO_EXPLICIT_CASTS: &str = "disable-explicit-type-casting";
const STAYS_NULLABLE: &str = "alter-column-null-to-not-null.disabled";

/// Gives `of` a type that holds all its values.
pub(super) fn widen(of: &mut DataType, wider: &TypeKind) -> Result<()> {
    if !of.kind.widens_to(wider) {
        return Err(Error::invalid(format!("{wider} does not hold every {} value", of.kind)));
    }
    of.kind = wider.clone();
    Ok(())
}

/// Gives `of` a type to which Java casts its values, if the table's `options` allow that cast.
pub(super) fn cast(of: &mut DataType, to: &TypeKind, options: &Options) -> Result<()> {
    if !of.kind.widens_to(to) {
        check_cast(of, to, options)?;
    }
    of.kind = to.clone();
    Ok(())
}

pub(super) fn set_nullable(of: &mut DataType, nullable: bool, options: &Options) -> Result<()> {
    let is_allowed = Reader(options).text(STAYS_NULLABLE).is_some_and(|value| value == "false");
    if of.nullable && !nullable && !is_allowed {
        return Err(Error::invalid(format!(
            "it may hold nulls, so it cannot become NOT NULL unless `{STAYS_NULLABLE}` = false"
        )));
    }
    of.nullable = nullable;
    Ok(())
}

fn check_cast(of: &DataType, to: &TypeKind, options: &Options) -> Result<()> {
    let from = &of.kind;
    let is_nested = !from.children().is_empty();
    if is_nested && to.is_text() {
        return Err(Error::unsupported(format!("changing {from} to {to} is not supported")));
    }
    if !can_cast(from, to) {
        let remedy = if is_nested { "; change the fields inside it one by one" } else { "" };
        return Err(Error::invalid(format!("{from} cannot be changed to {to}{remedy}")));
    }
    // Java has no other cast from these to text, and would fail to read the old files.
    let is_temporal = from.is_moment() || matches!(from, TypeKind::Time(_));
    if is_temporal && to.is_text() && (*to != TypeKind::STRING || !of.nullable) {
        return Err(Error::invalid(format!(
            "the only text that {from} becomes is a nullable STRING"
        )));
    }
    if Reader(options).is_on(NO_EXPLICIT_CASTS)? && !is_implicit(from, to) {
        return Err(Error::invalid(format!(
            "{from} to {to} is an explicit cast, and the table has `{NO_EXPLICIT_CASTS}` on"
        )));
    }
    Ok(())
}

/// Whether Java makes this cast, which does not widen, without being asked to.
fn is_implicit(from: &TypeKind, to: &TypeKind) -> bool {
    use TypeKind::*;
    match to {
        Char(_) => matches!(from, Char(_)),
        VarChar(_) => from.is_text(),
        Binary(_) => matches!(from, Binary(_)),
        VarBinary(_) => from.is_binary(),
        Decimal { .. } | Double => from.is_number(),
        Float => from.is_number() && *from != Double,
        Date | Time(_) => matches!(from, Timestamp(_)),
        Timestamp(_) | TimestampLtz(_) => from.is_timestamp(),
        _ => false,
    }
}
