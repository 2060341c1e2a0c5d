//! A change in the columns of the table that takes it, with one row for each row that it changes.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int8Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int8Type;
use futures::{StreamExt, stream};
use rowsmith_compute::{column_of, convert};
use rowsmith_domain::commit::Conflict;
use rowsmith_domain::types::{Field, ROW_ID};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Batches;
use rowsmith_ports::arrow_types::Nanos;

use super::Change;
use crate::changing::require_row_ids;
use crate::reading::identity;
use crate::table::Opened;

/// No table may have columns whose names start so.
const EFFECT: &str = "_KEY_effect";
const AFTER: &str = "_KEY_after_";

/// What an edit does to its row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Insert,
    Update,
    Delete,
}

impl Effect {
    /// Which of `edits` have it.
    pub(super) fn among(self, edits: &RecordBatch) -> Result<BooleanBuffer> {
        let effects = named(edits, EFFECT)?.as_primitive::<Int8Type>().values();
        Ok(effects.iter().map(|effect| *effect == self as i8).collect())
    }
}

/// The rows of a change. Each has its values before under the names of the table's columns, its
/// values after the change, its [`Effect`], and its `_ROW_ID` if that names it.
pub(super) struct Edits<'a> {
    change: &'a Change,
    shape: Arc<Shape>,
    /// The table's columns that the change knows of.
    pub(super) columns: Vec<Field>,
    /// Those that some update sets.
    pub(super) changed: Vec<Field>,
    /// What the table knows a row by; none if a mutation has no lasting name for it.
    pub(super) identity: Vec<Field>,
    pub(super) on: Vec<Field>,
}

/// How a change's columns become the table's.
struct Shape {
    columns: Vec<Mapping>,
    has_row_id: bool,
    zone: Zone,
}

struct Mapping {
    source: Field,
    target: Field,
    /// Whether both have the same id, and so have their nested fields.
    is_shared: bool,
    is_changed: bool,
}

impl<'a> Edits<'a> {
    /// A column that the table has dropped is left out, unless the change needs it.
    pub(super) fn new(change: &'a Change, table: &Opened) -> Result<Self> {
        let mut mappings = Vec::new();
        for source in &change.columns {
            let is_shared = source.id <= change.last_shared_column;
            let is_changed = change.changed.contains(&source.id);
            let target = if is_shared {
                table.schema.column_with(source.id)
            } else {
                table.schema.column(&source.name).ok()
            };
            match target.cloned() {
                Some(target) => {
                    mappings.push(Mapping {
                        source: source.clone(),
                        target,
                        is_shared,
                        is_changed,
                    });
                }
                None if is_changed || change.on.contains(source) => {
                    return Err(Conflict::schema_changed(source).into());
                }
                None => {}
            }
        }
        let targets = |is_wanted: &dyn Fn(&Mapping) -> bool| {
            let wanted = mappings.iter().filter(|mapping| is_wanted(mapping));
            Vec::from_iter(wanted.map(|mapping| mapping.target.clone()))
        };
        let mut identity = identity(&table.schema)?;
        if require_row_ids(table, "finding a row by its id").is_err() {
            identity.retain(|column| !column.is_row_id());
        }
        Ok(Self {
            change,
            columns: targets(&|_| true),
            changed: targets(&|mapping| mapping.is_changed),
            on: targets(&|mapping| change.on.contains(&mapping.source)),
            shape: Arc::new(Shape {
                columns: mappings,
                has_row_id: identity.iter().any(Field::is_row_id),
                zone: table.ports.clock.zone(),
            }),
            identity,
        })
    }

    pub(super) fn all(&self) -> Batches {
        let shape = Arc::clone(&self.shape);
        let steps = stream::iter(self.change.steps.clone());
        steps.map(move |(effect, old, new)| shape.edits(effect, &old.get()?, &new.get()?)).boxed()
    }
}

impl Shape {
    fn edits(
        &self,
        effect: Effect,
        before: &RecordBatch,
        after: &RecordBatch,
    ) -> Result<RecordBatch> {
        let effects: ArrayRef = Arc::new(Int8Array::from_value(effect as i8, before.num_rows()));
        let mut columns = vec![(EFFECT.to_owned(), effects, false)];
        for mapping in &self.columns {
            let name = &mapping.target.name;
            columns.push((name.clone(), self.values(mapping, before)?, true));
            if mapping.is_changed {
                columns.push((format!("{AFTER}{name}"), self.values(mapping, after)?, true));
            }
        }
        if self.has_row_id {
            columns.push((ROW_ID.to_owned(), Arc::clone(named(before, ROW_ID)?), false));
        }
        RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::internal_from)
    }

    fn values(&self, mapping: &Mapping, rows: &RecordBatch) -> Result<ArrayRef> {
        let Mapping { source, target, .. } = mapping;
        let values = column_of(rows, source)?;
        if source.data_type == target.data_type {
            Ok(Arc::clone(values))
        } else if mapping.is_shared {
            convert::stored_in(values, &source.data_type, target, Nanos::Timestamp, &self.zone)
        } else {
            convert::input(values, target, &self.zone, 0)
        }
    }
}

/// What `edits` leave in `column`, which some update sets.
pub(super) fn after<'b>(edits: &'b RecordBatch, column: &Field) -> Result<&'b ArrayRef> {
    named(edits, &format!("{AFTER}{}", column.name))
}

fn named<'b>(rows: &'b RecordBatch, name: &str) -> Result<&'b ArrayRef> {
    rows.column_by_name(name).ok_or_else(|| Error::internal(format!("an edit lacks `{name}`")))
}
