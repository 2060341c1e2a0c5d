//! A table's columns, keys and options at one point in time. Agrees with Java's `TableSchema`.

mod by_name;
mod change;
mod copy;
mod keys;
mod nested;
mod retype;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use by_name::{ColumnsByName, column_finder};
pub use change::{Position, SchemaChange};

use crate::file::{DataFile, FileFormat};
use crate::ids::{FieldId, SchemaId};
use crate::keyed::Keyed;
use crate::options::{self, Options, Settings, Use};
use crate::types::{DataType, Field, ROW_ID, TypeKind};
use crate::{Error, Result};

const FORMAT_VERSION: u32 = 3;
const SEQUENCE_NUMBER: &str = "_SEQUENCE_NUMBER";
const RESERVED_NAMES: [&str; 5] = [ROW_ID, SEQUENCE_NUMBER, "_VALUE_KIND", "_LEVEL", "rowkind"];

/// What a new table looks like.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableDefinition {
    /// The columns. Their ids are assigned on creation.
    pub columns: Vec<Field>,
    /// The columns whose values name a row's directory.
    pub partition_keys: Vec<String>,
    /// The primary key, partition columns included; none for an append table.
    pub primary_keys: Vec<String>,
    /// Paimon's table options, and Rowsmith's.
    pub options: Options,
    /// A comment on the table.
    pub comment: Option<String>,
}

impl TableDefinition {
    /// An unpartitioned append table with Paimon's default options.
    pub fn new(columns: impl IntoIterator<Item = Field>) -> Self {
        Self { columns: columns.into_iter().collect(), ..Self::default() }
    }

    /// Partitions the table by `columns`.
    #[must_use]
    pub fn partition_by(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.partition_keys = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Gives the table a primary key, whose columns become NOT NULL.
    #[must_use]
    pub fn primary_key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.primary_keys = columns.into_iter().map(Into::into).collect();
        self
    }

    /// Sets a table option.
    #[must_use]
    pub fn option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.options.insert(key.into(), value.into());
        self
    }

    /// Turns on what changing rows by row id needs, except where an option or a primary key
    /// rules it out.
    #[must_use]
    pub fn with_row_changes(mut self) -> Self {
        if self.primary_keys.is_empty() {
            options::enable_row_changes(&mut self.options);
        }
        self
    }
}

/// One version of a table's schema, as its file holds it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Schema {
    #[serde(default)]
    version: u32,
    /// This version's number.
    pub id: SchemaId,
    /// The columns.
    pub fields: Vec<Field>,
    /// The highest id that any field of any version had.
    pub highest_field_id: FieldId,
    /// The partition columns, in directory order.
    pub partition_keys: Vec<String>,
    /// The primary key; empty on an append table.
    pub primary_keys: Vec<String>,
    /// The table options.
    pub options: Options,
    /// A comment on the table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// When this version was made, in milliseconds since 1970.
    #[serde(default)]
    pub time_millis: i64,
}

impl Schema {
    /// The first schema of a new table.
    #[doc(hidden)]
    pub fn create(definition: TableDefinition, now_millis: i64) -> Result<Self> {
        let TableDefinition { mut columns, partition_keys, primary_keys, mut options, comment } =
            definition;
        if !options::Reader(&options).is_on("primary-key.nullable")? {
            columns.iter_mut().for_each(|column| {
                column.data_type.nullable &= !primary_keys.contains(&column.name)
            });
        }
        if options.get("file.format").is_some_and(|format| format.eq_ignore_ascii_case("orc")) {
            // By default Java shifts the instants in an ORC file by its own zone's offset.
            options.entry("orc.timestamp-ltz.legacy.type".into()).or_insert_with(|| "false".into());
        }
        options.keys().try_for_each(|key| check_storable(key))?;
        options::spell_codecs_for_java(&mut options);
        let blobs = ["blob-field", "blob-descriptor-field"]
            .map(|key| options::Reader(&options).names(key))
            .concat();
        for name in blobs {
            let index = find_column(&columns, name.trim())?;
            match &mut columns[index].data_type.kind {
                kind if kind.is_binary() => *kind = TypeKind::Blob,
                kind if kind.holds_blobs() => {}
                kind => {
                    return Err(Error::invalid(format!(
                        "column `{name}`, of type {kind}, cannot hold blobs"
                    )));
                }
            }
        }
        columns.iter().try_for_each(crate::java::default::check)?;
        let mut highest_field_id = FieldId(-1);
        columns.iter_mut().for_each(|column| assign_ids(column, &mut highest_field_id));
        let schema = Self {
            version: FORMAT_VERSION,
            id: SchemaId(0),
            fields: columns,
            highest_field_id,
            partition_keys,
            primary_keys,
            options,
            comment,
            time_millis: now_millis,
        };
        schema.validate()?;
        schema.require_bucket_key().map(|()| schema)
    }

    /// Spells out the defaults that older versions of the file format implied.
    #[must_use]
    #[doc(hidden)]
    pub fn upgraded(mut self) -> Self {
        for (last_version, key, value) in [(1, "bucket", "1"), (2, "file.format", "orc")] {
            if self.version <= last_version {
                self.options.entry(key.to_owned()).or_insert_with(|| value.to_owned());
            }
        }
        Self { version: FORMAT_VERSION, ..self }
    }

    /// This schema with some options replaced for one caller. Nothing is stored.
    #[doc(hidden)]
    pub fn with_overrides(mut self, overrides: &Options) -> Result<Self> {
        let stored = self.options.clone();
        for (key, value) in overrides.iter().filter(|(key, _)| options::is_storable(key)) {
            options::check_override(&stored, key, value)?;
            self.options.insert(key.clone(), value.clone());
        }
        Ok(self)
    }

    /// The options, parsed.
    #[doc(hidden)]
    pub fn settings(&self) -> Result<Settings> {
        Settings::parse(&self.options)
    }

    /// Whether `data-evolution.enabled` is on.
    #[doc(hidden)]
    pub fn has_data_evolution(&self) -> bool {
        options::Reader(&self.options).is_on("data-evolution.enabled").unwrap_or(false)
    }

    /// The column of that name.
    pub fn column(&self, name: &str) -> Result<&Field> {
        find_column(&self.fields, name).map(|index| &self.fields[index])
    }

    /// The column with that id, unless it was dropped.
    #[doc(hidden)]
    pub fn column_with(&self, id: FieldId) -> Option<&Field> {
        self.fields.iter().find(|column| column.id == id)
    }

    /// The column of that name, or `_ROW_ID` where rows are tracked.
    #[doc(hidden)]
    pub fn readable_column(&self, name: &str) -> Result<Field> {
        match name {
            ROW_ID if self.settings()?.row_tracking => Ok(Field::row_id()),
            ROW_ID => Err(Error::invalid("`_ROW_ID` needs `row-tracking.enabled` on the table")),
            _ => self.column(name).cloned(),
        }
    }

    /// The partition columns, in key order.
    pub fn partition_columns(&self) -> Result<Vec<Field>> {
        self.columns_named(&self.partition_keys)
    }

    /// Refuses a table whose rows Rowsmith would not read as Java does.
    #[doc(hidden)]
    pub fn check_readable(&self) -> Result<()> {
        Keyed::of(self)?;
        options::check_use(&self.options, Use::Reading)
    }

    /// Refuses a table whose `columns` Rowsmith would not write as Java does.
    #[doc(hidden)]
    pub fn check_writable(&self, columns: &[Field]) -> Result<()> {
        if let Some(keyed) = Keyed::of(self)? {
            keyed.engine.check_merges(columns)?;
        }
        options::check_use(&self.options, Use::Writing)?;
        options::check_file_names(&self.options)?;
        let settings = self.settings()?;
        self.check_routable(&settings)?;
        crate::iceberg::check(self, &settings)?;
        if !columns.is_empty() {
            options::FileIndex::all_of(self)?;
        }
        self.file_settings()?.iter().try_for_each(|settings| Self::check_held(columns, settings))
    }

    /// The settings of its data files: the table's, and those of levels that have their own.
    #[doc(hidden)]
    pub fn file_settings(&self) -> Result<Vec<Settings>> {
        let mut all = vec![self.settings()?];
        if !self.primary_keys.is_empty() {
            all.extend(all[0].of_special_levels());
        }
        Ok(all)
    }

    /// Refuses `columns` whose values the files of `settings` cannot hold.
    fn check_held(columns: &[Field], settings: &Settings) -> Result<()> {
        let format = FileFormat::named(&settings.file_format)?;
        for column in columns {
            let is_vector = settings.dedicated.is_vector(column);
            if (is_vector || column.kind().holds_blobs()) && !settings.data_evolution {
                return Err(Error::unsupported(format!(
                    "column `{}`: {} in files of its own needs `data-evolution.enabled`",
                    column.name,
                    column.kind()
                )));
            }
            let format = match &settings.dedicated.vector_format {
                Some(name) if is_vector => FileFormat::named(name)?,
                _ if *column.kind() == TypeKind::Blob || settings.dedicated.is_blob(column) => {
                    continue;
                }
                _ => format,
            };
            if let Some(kind) = column.kind().find(&|kind| !format.holds(kind)) {
                return Err(Error::unsupported(format!(
                    "column `{}`: {kind} cannot be written to {format} files",
                    column.name
                )));
            }
        }
        Ok(())
    }

    /// Refuses a table with an option that stands in the way of the `intended` use.
    #[doc(hidden)]
    pub fn check_options(&self, intended: Use) -> Result<()> {
        options::check_use(&self.options, intended)?;
        if intended == Use::Committing && self.options.contains_key("metadata.iceberg.storage") {
            crate::iceberg::check(self, &self.settings()?)?;
        }
        Ok(())
    }

    /// Refuses a table whose files Rowsmith would not compact as Java does.
    #[doc(hidden)]
    pub fn check_compactable(&self) -> Result<()> {
        self.check_writable(&self.fields)?;
        options::check_use(&self.options, Use::Compaction)
    }

    fn validate(&self) -> Result<()> {
        validate_fields(&self.fields)?;
        let is_reserved = |name: &str| RESERVED_NAMES.contains(&name) || name.starts_with("_KEY_");
        if let Some(column) = self.fields.iter().find(|column| is_reserved(&column.name)) {
            return Err(Error::invalid(format!(
                "Paimon reserves the column name `{}`",
                column.name
            )));
        }
        let mut seen = HashSet::new();
        for column in self.partition_columns()? {
            let (name, kind) = (&column.name, column.kind());
            if !kind.is_ordered() || kind.is_binary() {
                return Err(Error::invalid(format!(
                    "cannot partition by `{name}`, of type {kind}"
                )));
            }
            if !seen.insert(column.id) {
                return Err(Error::invalid(format!("`{name}` is a partition key twice")));
            }
        }
        let settings = self.settings()?;
        settings.validate()?;
        options::check_stale_indexes(&options::Reader(&self.options))?;
        self.validate_keys(&settings)
    }
}

/// The position of the field called `name`, or an error that lists similar names.
pub fn find_column(fields: &[Field], name: &str) -> Result<usize> {
    let names = || fields.iter().map(|field| field.name.as_str());
    names().position(|known| known == name).ok_or_else(|| Error::unknown_column(name, names()))
}

fn check_storable(key: &str) -> Result<()> {
    if !options::is_storable(key) {
        return Err(Error::invalid(format!(
            "option `{key}` says how to reach a store or catalog, and is not stored in a table"
        )));
    }
    Ok(())
}

fn validate_fields(fields: &[Field]) -> Result<()> {
    if fields.is_empty() {
        return Err(Error::invalid("a table needs at least one column"));
    }
    let mut seen = HashSet::new();
    for field in fields {
        if field.name.trim().is_empty() {
            return Err(Error::invalid(format!("column {} has no name", seen.len() + 1)));
        }
        if !seen.insert(&field.name) {
            return Err(Error::invalid(format!("column `{}` appears twice", field.name)));
        }
        let checked = field.kind().validate().and_then(|()| validate_rows_in(field.kind()));
        checked.map_err(|error| error.within(format!("column `{}`", field.name)))?;
    }
    Ok(())
}

fn validate_rows_in(kind: &TypeKind) -> Result<()> {
    match kind {
        TypeKind::Row(fields) => validate_fields(fields),
        _ => kind.children().iter().try_for_each(|child| validate_rows_in(&child.kind)),
    }
}

fn assign_ids(field: &mut Field, highest: &mut FieldId) {
    highest.0 += 1;
    field.id = *highest;
    assign_nested_ids(&mut field.data_type, highest);
}

fn assign_nested_ids(data_type: &mut DataType, highest: &mut FieldId) {
    match &mut data_type.kind {
        TypeKind::Row(fields) => fields.iter_mut().for_each(|field| assign_ids(field, highest)),
        TypeKind::Array(element) | TypeKind::Multiset(element) => {
            assign_nested_ids(element, highest);
        }
        TypeKind::Map { key, value } => {
            assign_nested_ids(key, highest);
            assign_nested_ids(value, highest);
        }
        _ => {}
    }
}

/// The versions of a schema that some data files were written with.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schemas(BTreeMap<SchemaId, Arc<Schema>>);

impl Schemas {
    /// Adds a version.
    pub fn insert(&mut self, schema: Schema) {
        self.0.insert(schema.id, Arc::new(schema));
    }

    /// Adds the versions of `other`.
    pub fn absorb(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    /// Just the versions `ids`.
    #[must_use]
    pub fn only(&self, ids: impl Iterator<Item = SchemaId>) -> Self {
        Self(ids.filter_map(|id| Some((id, Arc::clone(self.0.get(&id)?)))).collect())
    }

    /// The version `id`.
    pub fn get(&self, id: SchemaId) -> Result<&Schema> {
        let schema = self.0.get(&id).map(Arc::as_ref);
        schema.ok_or_else(|| Error::internal(format!("schema {id} was not loaded")))
    }

    /// The columns that `file` holds, with the names and types they had then.
    pub fn columns_of(&self, file: &DataFile) -> Result<Vec<Field>> {
        let schema = self.get(file.schema_id)?;
        let Some(names) = &file.write_columns else { return Ok(schema.fields.clone()) };
        let find = column_finder(&schema.fields, names.len());
        let column = |name: &String| match name.as_str() {
            ROW_ID => Ok(Field::row_id()),
            SEQUENCE_NUMBER => Ok(crate::tracking::sequence_column()),
            _ => find(name).cloned().map_err(|e| Error::corrupt(e).within(&file.name)),
        };
        names.iter().map(column).collect()
    }
}
