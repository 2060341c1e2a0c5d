//! What Iceberg's readers can be shown of a table. Agrees with Java's `IcebergCommitCallback`.

use crate::file::bounds_carry_over;
use crate::ids::BucketId;
use crate::location::Location;
use crate::manifest::ManifestEntry;
use crate::options::{Folder, Settings};
use crate::schema::Schema;
use crate::types::{Field, TypeKind};
use crate::{Error, Result};

/// The directory of the metadata of the table at `root`.
pub fn directory(root: &Location, settings: &Settings) -> Result<Location> {
    if settings.iceberg.folder == Folder::Table {
        return Ok(root.join("metadata"));
    }
    let database = root.parent();
    let name = database.name().strip_suffix(".db").ok_or_else(|| {
        refusal(format!("the table is in no `<database>.db`, but at {root}; use `table-location`"))
    })?;
    Ok(database.parent().join(&format!("iceberg/{name}/{}/metadata", root.name())))
}

/// Whether Iceberg's readers get the file of `entry`. They cannot merge the versions of a key, so
/// they get what the last full compaction of each bucket has left.
pub fn shows(entry: &ManifestEntry, schema: &Schema, settings: &Settings) -> bool {
    schema.primary_keys.is_empty()
        || (entry.bucket != BucketId::POSTPONE && entry.file.level >= settings.buckets.top_level)
}

/// Iceberg's name for a type without parts, if it has that type.
pub fn type_name(kind: &TypeKind) -> Option<String> {
    use TypeKind::*;
    let name = match kind {
        Boolean => "boolean",
        TinyInt | SmallInt | Int => "int",
        BigInt => "long",
        Float => "float",
        Double => "double",
        Decimal { precision, scale } => return Some(format!("decimal({precision}, {scale})")),
        Char(_) | VarChar(_) => "string",
        Binary(_) | VarBinary(_) => "binary",
        Date => "date",
        Time(..=3) => "time",
        Timestamp(3..=6) => "timestamp",
        TimestampLtz(3..=6) => "timestamptz",
        _ => return None,
    };
    Some(name.to_owned())
}

/// Refuses a table with Iceberg metadata that would show other rows than the table has.
pub(crate) fn check(schema: &Schema, settings: &Settings) -> Result<()> {
    use TypeKind::*;
    if !settings.iceberg.is_on {
        return Ok(());
    }
    if settings.data_evolution {
        return Err(refusal("its readers would misread the files of `data-evolution.enabled`"));
    }
    if settings.deletion_vectors && schema.primary_keys.is_empty() {
        return Err(refusal(
            "its readers would show the rows that `deletion-vectors.enabled` hides",
        ));
    }
    let is_lacking = |kind: &TypeKind| {
        !matches!(kind, Array(_) | Multiset(_) | Map { .. } | Row(_)) && type_name(kind).is_none()
    };
    for column in &schema.fields {
        if let Some(kind) = column.kind().find(&is_lacking) {
            return Err(refusal(format!("it has no type for the {kind} of `{}`", column.name)));
        }
    }
    // Java and Iceberg do not agree on how a manifest holds the values of the other types.
    for column in schema.partition_columns()? {
        let kind = column.kind();
        if !(kind.is_integer() || kind.is_text() || matches!(kind, Boolean | Date)) {
            return Err(refusal(format!("`{}` makes partitions of {kind}", column.name)));
        }
    }
    Ok(())
}

/// Refuses a table of which Iceberg's readers could not read the files written under `old`.
pub fn check_files_of(old: &Schema, schema: &Schema) -> Result<()> {
    match schema.fields.iter().find(|column| !reads_field(&old.fields, column)) {
        Some(column) => Err(refusal(format!(
            "some files hold `{}` in a type that its readers do not cast to {}",
            column.name,
            column.kind()
        ))),
        None => Ok(()),
    }
}

fn reads_field(old: &[Field], field: &Field) -> bool {
    old.iter().find(|old| old.id == field.id).is_none_or(|old| reads_as(old.kind(), field.kind()))
}

/// Whether Iceberg reads a stored value of the type `old` as the same value of the type `new`.
pub fn reads_as(old: &TypeKind, new: &TypeKind) -> bool {
    use TypeKind::*;
    match (old, new) {
        (Row(old), Row(new)) => new.iter().all(|field| reads_field(old, field)),
        (Array(old), Array(new)) | (Map { value: old, .. }, Map { value: new, .. }) => {
            reads_as(&old.kind, &new.kind)
        }
        _ => bounds_carry_over(old, new),
    }
}

fn refusal(reason: impl std::fmt::Display) -> Error {
    Error::unsupported(format!(
        "option `metadata.iceberg.storage` is not supported for this table (Iceberg): {reason}"
    ))
}
