//! Primary-key tables: the columns of their files, the order of their rows, and how the rows of
//! one key are merged. Agrees with Java's `KeyValue` and `MergeFunction` implementations.

pub mod dynamic;
pub mod expiry;
pub mod levels;
pub mod moving;
pub mod postpone;
pub mod ranges;
pub mod universal;

mod aggregate;
mod engine;

use std::cmp::Ordering;

pub use aggregate::{Aggregate, Blank, Collection, Function, NestedKey, NullKey};
pub use engine::{ColumnRule, Engine, SequenceGroup};

use crate::datum::Datum;
use crate::group::FileGroup;
use crate::ids::{BucketId, FieldId};
use crate::options::{Changelog, Reader, Settings};
use crate::schema::Schema;
use crate::types::{Field, TypeKind};
use crate::{Error, Result};

/// The column that holds each row's [`RowKind`], in a file and in a writer's input.
pub const VALUE_KIND: &str = "_VALUE_KIND";
const KEY_ID_OFFSET: i32 = i32::MAX / 2;

/// What a row does to its key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    /// `+I`
    Insert = 0,
    /// `-U`, the row before an update.
    UpdateBefore = 1,
    /// `+U`, the row after an update.
    UpdateAfter = 2,
    /// `-D`
    Delete = 3,
}

impl RowKind {
    /// The kind that is spelled so, or has this number.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_uppercase().as_str() {
            "+I" | "0" => Self::Insert,
            "-U" | "1" => Self::UpdateBefore,
            "+U" | "2" => Self::UpdateAfter,
            "-D" | "3" => Self::Delete,
            _ => return None,
        })
    }

    /// How the kind with this number is spelled.
    pub fn spelling(number: i8) -> Option<&'static str> {
        ["+I", "-U", "+U", "-D"].get(usize::try_from(number).ok()?).copied()
    }

    /// Whether the kind with this number takes a row back.
    pub fn retracts(number: i8) -> bool {
        number & 1 == 1
    }
}

/// The `_SEQUENCE_NUMBER` column.
pub fn sequence_column() -> Field {
    Field {
        id: FieldId(i32::MAX - 1),
        ..Field::new("_SEQUENCE_NUMBER", TypeKind::BigInt.not_null())
    }
}

/// The `_VALUE_KIND` column.
pub fn kind_column() -> Field {
    Field { id: FieldId(i32::MAX - 2), ..Field::new(VALUE_KIND, TypeKind::TinyInt.not_null()) }
}

/// What a schema with a primary key says about its rows.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Keyed {
    /// The primary key without the partition columns: what files are sorted by.
    pub key: Vec<Field>,
    /// `sequence.field`: what orders the rows of one key before their arrival does.
    pub ordering: Vec<Field>,
    /// Whether the lowest of those values counts as the latest.
    pub descending: bool,
    /// How they are merged.
    pub engine: Engine,
    /// `rowkind.field`.
    pub kind_field: Option<Field>,
    /// `ignore-delete`.
    pub ignores_deletes: bool,
    /// Whether a key's only row goes through the engine too, as it does when a key is looked up.
    pub merges_lone_rows: bool,
    ignores_update_before: bool,
}

impl Keyed {
    /// `None` for an append table. An engine that Rowsmith lacks is refused by name; for a
    /// function, see [`Engine::check_merges`].
    pub fn of(schema: &Schema) -> Result<Option<Self>> {
        if schema.primary_keys.is_empty() {
            return Ok(None);
        }
        let read = Reader(&schema.options);
        let ordering = schema.columns_named(&read.names("sequence.field"))?;
        Ok(Some(Self {
            key: schema.sort_key()?,
            descending: read
                .text("sequence.field.sort-order")
                .is_some_and(|order| order == "descending"),
            engine: Engine::of(schema, &ordering)?,
            ordering,
            kind_field: schema
                .options
                .get("rowkind.field")
                .map(|name| schema.column(name).cloned())
                .transpose()?,
            ignores_deletes: read.is_on("ignore-delete")?,
            merges_lone_rows: false,
            ignores_update_before: read.is_on("ignore-update-before")?,
        }))
    }

    /// The same, where the table is known to have a primary key.
    pub fn require(schema: &Schema) -> Result<Self> {
        Self::of(schema)?.ok_or_else(|| Error::invalid("this needs a table with a primary key"))
    }

    /// The columns of a data file: copies of the key, the sequence number, the kind, and `values`.
    pub fn file_columns(&self, values: &[Field], settings: &Settings) -> Vec<Field> {
        let copy = |column: &Field| Field {
            id: FieldId(column.id.0 + KEY_ID_OFFSET),
            ..Field::new(format!("_KEY_{}", column.name), column.data_type.clone())
        };
        let keys = self.key.iter().filter(|_| !settings.buckets.thin_files).map(copy);
        keys.chain([sequence_column(), kind_column()]).chain(values.iter().cloned()).collect()
    }

    /// Whether readers skip level 0, so that written rows show only after a compaction.
    pub fn hides_level_zero(&self, settings: &Settings) -> bool {
        match settings.deletion_vectors {
            true => !settings.buckets.merges_on_read,
            false => self.engine == Engine::FirstRow,
        }
    }

    /// Whether a compaction merges each row of level 0 with its key's row in the levels that stay.
    /// Of a key's rows above level 0, only the lowest then counts.
    pub fn looks_up(&self, settings: &Settings) -> bool {
        settings.deletion_vectors
            || settings.buckets.forces_lookup
            || settings.buckets.changelog == Changelog::Lookup
            || self.engine == Engine::FirstRow
    }

    /// Whether a writer leaves no file at level 0.
    pub fn lifts_level_zero(&self, settings: &Settings) -> bool {
        self.looks_up(settings) || settings.buckets.forces_lifting
    }

    /// Whether a writer keeps a row of `kind`. One that the engine cannot take is refused.
    pub fn admits(&self, kind: RowKind) -> Result<bool> {
        match kind {
            RowKind::Insert | RowKind::UpdateAfter => Ok(true),
            _ if self.ignores_deletes => Ok(false),
            RowKind::UpdateBefore if self.ignores_update_before => Ok(false),
            _ => self.engine.check_retraction(kind).map(|()| true),
        }
    }

    /// Whether a new row just replaces its key's, so that a row can be read, changed and written.
    pub fn replaces_rows(&self) -> bool {
        self.engine == Engine::Deduplicate && self.kind_field.is_none()
    }

    /// Whether a key's row is one of its stored versions, and not made of several.
    pub fn picks_one_version(&self) -> bool {
        !matches!(self.engine, Engine::ByColumn { .. })
    }

    /// What a row of kind `-D` holds in `column`, if not the row's last value. An engine that
    /// merges by column starts a key's next life from that row, so it must leave nothing behind.
    pub fn value_in_deletes(&self, column: &Field, schema: &Schema) -> Option<Blank> {
        let Engine::ByColumn { rules, .. } = &self.engine else { return None };
        let places_row = schema.primary_keys.contains(&column.name)
            || schema.partition_keys.contains(&column.name)
            || self.ordering.contains(column)
            || self.engine.removing_columns().contains(column);
        if places_row {
            return None;
        }
        if column.data_type.nullable {
            return Some(Blank::Value(Datum::Null));
        }
        rules.get(&column.id)?.aggregate.as_ref()?.function.neutral(column.kind())
    }

    /// Whether a scan returns the rows of `group`.
    pub fn shows(&self, group: &FileGroup, settings: &Settings) -> bool {
        group.bucket != BucketId::POSTPONE
            && (group.anchor.level > 0 || !self.hides_level_zero(settings))
    }

    /// Refuses to delete rows where a row of kind `-D` would not remove its key.
    pub fn check_deletes(&self) -> Result<()> {
        if self.ignores_deletes {
            return Err(Error::invalid(
                "the table has `ignore-delete` on, so no row can be deleted",
            ));
        }
        self.engine.check_removal()
    }
}

/// Java's order of keys: null first, and -0.0 before 0.0.
pub fn compare_keys(left: &[Datum], right: &[Datum]) -> Ordering {
    let order = |(a, b): (&Datum, &Datum)| match (a, b) {
        (Datum::Float(a), Datum::Float(b)) if !a.is_nan() && !b.is_nan() => a.total_cmp(b),
        _ => a.compare(b).unwrap_or_else(|| (*a != Datum::Null).cmp(&(*b != Datum::Null))),
    };
    left.iter().zip(right).map(order).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}
