//! The next version of a schema. No change here rewrites stored values.

use serde::{Deserialize, Serialize};

use super::{Schema, assign_ids, find_column, retype};
use crate::ids::SchemaId;
use crate::java::default;
use crate::options::{self, Options};
use crate::types::{DataType, Field};
use crate::{Error, Result};

/// One change to a table's schema.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SchemaChange {
    /// Adds a nullable column at the end, or where `add-column-before-partition` puts it. Existing
    /// rows read it as null.
    AddColumn(Field),
    /// Renames the first column to the second name.
    RenameColumn(String, String),
    /// Drops a column.
    DropColumn(String),
    /// Gives a column a type that holds all its values. It stays nullable or `NOT NULL`.
    WidenColumn(String, DataType),
    /// Says whether a column may hold nulls. One that may becomes `NOT NULL` only on a table with
    /// `alter-column-null-to-not-null.disabled` = false.
    SetNullable(String, bool),
    /// Moves a column.
    MoveColumn(String, Position),
    /// Sets or removes a column's comment.
    CommentColumn(String, Option<String>),
    /// Sets or removes the table's comment.
    CommentTable(Option<String>),
    /// Sets a table option.
    SetOption(String, String),
    /// Returns a table option to its default.
    RemoveOption(String),
    /// Gives a column any type that Java casts it to. Old rows are cast whenever they are read,
    /// which may cut text or wrap numbers round. It stays nullable or `NOT NULL`.
    ChangeType(String, DataType),
    /// Sets or removes the value that is stored in place of a null, such as `42` or `'none'`.
    SetDefault(String, Option<String>),
    /// Makes a change of a column to a field inside one. The path starts with the column, and goes
    /// on through a row by a field's name, an array by `element`, and a map by `value`.
    Inside(Vec<String>, Box<SchemaChange>),
}

impl SchemaChange {
    /// This change, for the fields of what `path` leads to.
    #[must_use]
    pub fn inside(self, path: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut path = Vec::from_iter(path.into_iter().map(Into::into));
        match self {
            Self::Inside(further, change) => {
                path.extend(further);
                Self::Inside(path, change)
            }
            change if path.is_empty() => change,
            change => Self::Inside(path, Box::new(change)),
        }
    }
}

/// Where a column goes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Position {
    /// Before all others.
    First,
    /// After all others.
    Last,
    /// Just before this column.
    Before(String),
    /// Just after this column.
    After(String),
}

impl Schema {
    /// The version that follows from applying `changes` in order.
    #[doc(hidden)]
    pub fn altered(&self, changes: &[SchemaChange], now_millis: i64) -> Result<Self> {
        let mut next =
            Self { id: SchemaId(self.id.0 + 1), time_millis: now_millis, ..self.clone() };
        changes.iter().try_for_each(|change| next.apply(change))?;
        options::spell_codecs_for_java(&mut next.options);
        // With deletion vectors, readers no longer merge the levels that earlier writers left.
        if !self.primary_keys.is_empty()
            && self.settings()?.deletion_vectors != next.settings()?.deletion_vectors
        {
            return Err(Error::invalid(
                "`deletion-vectors.enabled` cannot change on a table with a primary key",
            ));
        }
        // Indexes that another writer asked for and Rowsmith lacks do not stand in the way.
        if options::FileIndex::all_of(self).is_ok() {
            options::FileIndex::all_of(&next)?;
        }
        next.validate().map(|()| next)
    }

    pub(super) fn apply(&mut self, change: &SchemaChange) -> Result<()> {
        match change {
            SchemaChange::AddColumn(column) => self.add(column.clone())?,
            SchemaChange::RenameColumn(from, to) => self.rename(from, to)?,
            SchemaChange::DropColumn(name) => {
                let index = self.ordinary_column(name, "dropped")?;
                self.take_settings(name);
                self.fields.remove(index);
            }
            SchemaChange::WidenColumn(name, wider) => {
                self.retype(name, "given another type", |of, _| retype::widen(of, &wider.kind))?;
            }
            SchemaChange::ChangeType(name, new) => {
                self.retype(name, "given another type", |of, options| {
                    retype::cast(of, &new.kind, options)
                })?;
            }
            SchemaChange::SetNullable(name, nullable) => {
                self.retype(name, "given another nullability", |of, options| {
                    retype::set_nullable(of, *nullable, options)
                })?;
            }
            SchemaChange::SetDefault(name, value) => {
                let index = find_column(&self.fields, name)?;
                self.fields[index].default_value.clone_from(value);
                default::check(&self.fields[index])?;
            }
            SchemaChange::Inside(path, change) => self.change_inside(path, change)?,
            SchemaChange::MoveColumn(name, position) => {
                reposition(&mut self.fields, name, position)?;
            }
            SchemaChange::CommentColumn(name, comment) => {
                let index = find_column(&self.fields, name)?;
                self.fields[index].description.clone_from(comment);
            }
            SchemaChange::CommentTable(comment) => self.comment.clone_from(comment),
            SchemaChange::SetOption(key, value) => {
                super::check_storable(key)?;
                options::check_change(&self.options, key, Some(value))?;
                self.options.insert(key.clone(), value.clone());
            }
            SchemaChange::RemoveOption(key) => {
                options::check_change(&self.options, key, None)?;
                self.options.remove(key);
            }
        }
        Ok(())
    }

    fn add(&mut self, mut column: Field) -> Result<()> {
        check_addable(&self.fields, &column)?;
        default::check(&column)?;
        assign_ids(&mut column, &mut self.highest_field_id);
        let goes_before_keys =
            options::Reader(&self.options).is_on("add-column-before-partition")?;
        let is_key = |field: &Field| self.partition_keys.contains(&field.name);
        let index = match self.fields.iter().position(is_key) {
            Some(first_key) if goes_before_keys => first_key,
            _ => self.fields.len(),
        };
        self.fields.insert(index, column);
        Ok(())
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        let index = self.ordinary_column(from, "renamed")?;
        // As in Java: options name such a column.
        if self.fields[index].kind().holds_blobs() {
            return Err(Error::invalid(format!("BLOB column `{from}` cannot be renamed")));
        }
        check_unused(&self.fields, to)?;
        for (setting, value) in self.take_settings(from) {
            self.options.insert(format!("fields.{to}.{setting}"), value);
        }
        to.clone_into(&mut self.fields[index].name);
        Ok(())
    }

    /// Removes the options `fields.<column>.<setting>`, and returns each setting with its value.
    fn take_settings(&mut self, column: &str) -> Vec<(String, String)> {
        // A name may hold a dot, so a key belongs to the longest name that fits it.
        let owner = |key: &str| {
            let names = self.fields.iter().map(|field| field.name.as_str());
            names
                .filter(|name| options::column_setting(key, name).is_some())
                .max_by_key(|name| name.len())
        };
        let taken = self.options.extract_if(.., |key, _| owner(key) == Some(column));
        let setting = |(key, value): (String, _)| {
            Some((options::column_setting(&key, column)?.to_owned(), value))
        };
        taken.filter_map(setting).collect()
    }

    /// Lets `change` give the column `name` another type, of which its default must be a value.
    fn retype(
        &mut self,
        name: &str,
        action: &str,
        change: impl FnOnce(&mut DataType, &Options) -> Result<()>,
    ) -> Result<()> {
        let index = self.ordinary_column(name, action)?;
        change(&mut self.fields[index].data_type, &self.options)
            .map_err(|error| error.within(format!("column `{name}`")))?;
        default::check(&self.fields[index])
    }

    /// The position of a column that places no row: no partition, primary or bucket key.
    fn ordinary_column(&self, name: &str, action: &str) -> Result<usize> {
        let listed =
            ["bucket-key", "sequence.field"].into_iter().filter_map(|k| self.options.get(k));
        let keys = self.partition_keys.iter().chain(&self.primary_keys).map(String::as_str);
        if keys.chain(listed.flat_map(|names| names.split(','))).any(|key| key == name) {
            return Err(Error::invalid(format!("key column `{name}` cannot be {action}")));
        }
        let is_named = |names: &str| names.split(',').any(|named| named == name);
        for (key, members) in &self.options {
            let orders =
                key.strip_prefix("fields.").and_then(|key| key.strip_suffix(".sequence-group"));
            if orders.is_some_and(|orders| is_named(orders) || is_named(members)) {
                return Err(Error::invalid(format!(
                    "column `{name}` cannot be {action}: option `{key}` names it"
                )));
            }
        }
        find_column(&self.fields, name)
    }
}

pub(super) fn check_addable(fields: &[Field], new: &Field) -> Result<()> {
    if !new.data_type.nullable {
        return Err(Error::invalid(format!(
            "new column `{}` cannot be NOT NULL: existing rows have no value for it",
            new.name
        )));
    }
    check_unused(fields, &new.name)
}

pub(super) fn check_unused(fields: &[Field], name: &str) -> Result<()> {
    if fields.iter().any(|field| field.name == name) {
        return Err(Error::invalid(format!("column `{name}` exists already")));
    }
    Ok(())
}

pub(super) fn reposition(fields: &mut Vec<Field>, name: &str, position: &Position) -> Result<()> {
    let field = fields.remove(find_column(fields, name)?);
    let index = match position {
        Position::First => 0,
        Position::Last => fields.len(),
        Position::Before(other) => find_column(fields, other)?,
        Position::After(other) => find_column(fields, other)? + 1,
    };
    fields.insert(index, field);
    Ok(())
}
