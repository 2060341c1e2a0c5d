//! The next version of a schema. No change here rewrites or endangers stored values.

use serde::{Deserialize, Serialize};

use super::{Schema, assign_ids, find_column};
use crate::ids::SchemaId;
use crate::options;
use crate::types::{DataType, Field, TypeKind};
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
    /// Says whether a column may hold nulls. One that may cannot become `NOT NULL`.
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
        next.validate().map(|()| next)
    }

    fn apply(&mut self, change: &SchemaChange) -> Result<()> {
        match change {
            SchemaChange::AddColumn(column) => self.add(column.clone())?,
            SchemaChange::RenameColumn(from, to) => self.rename(from, to)?,
            SchemaChange::DropColumn(name) => {
                let index = self.ordinary_column(name, "dropped")?;
                self.take_settings(name);
                self.fields.remove(index);
            }
            SchemaChange::WidenColumn(name, wider) => self.widen(name, &wider.kind)?,
            SchemaChange::SetNullable(name, nullable) => {
                let index = self.ordinary_column(name, "given another nullability")?;
                if std::mem::replace(&mut self.fields[index].data_type.nullable, *nullable)
                    && !nullable
                {
                    return Err(Error::invalid(format!(
                        "column `{name}` may hold nulls, so it cannot become NOT NULL"
                    )));
                }
            }
            SchemaChange::MoveColumn(name, position) => self.reposition(name, position)?,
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
        if !column.data_type.nullable {
            return Err(Error::invalid(format!(
                "new column `{}` cannot be NOT NULL: existing rows have no value for it",
                column.name
            )));
        }
        self.check_unused(&column.name)?;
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
        if *self.fields[index].kind() == TypeKind::Blob {
            return Err(Error::invalid(format!("BLOB column `{from}` cannot be renamed")));
        }
        self.check_unused(to)?;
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

    fn widen(&mut self, name: &str, wider: &TypeKind) -> Result<()> {
        let index = self.ordinary_column(name, "given another type")?;
        let DataType { kind, .. } = &mut self.fields[index].data_type;
        if !kind.widens_to(wider) {
            return Err(Error::invalid(format!(
                "column `{name}`: {wider} does not hold every {kind} value"
            )));
        }
        *kind = wider.clone();
        Ok(())
    }

    fn reposition(&mut self, name: &str, position: &Position) -> Result<()> {
        let column = self.fields.remove(find_column(&self.fields, name)?);
        let index = match position {
            Position::First => 0,
            Position::Last => self.fields.len(),
            Position::Before(other) => find_column(&self.fields, other)?,
            Position::After(other) => find_column(&self.fields, other)? + 1,
        };
        self.fields.insert(index, column);
        Ok(())
    }

    fn check_unused(&self, name: &str) -> Result<()> {
        match self.column(name) {
            Ok(_) => Err(Error::invalid(format!("column `{name}` exists already"))),
            Err(_) => Ok(()),
        }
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
