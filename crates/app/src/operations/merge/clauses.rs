//! Applies the clauses of a merge to rows.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use rowsmith_compute::conform::Conformer;
use rowsmith_compute::datums::spell_row;
use rowsmith_compute::filter::matches_among;
use rowsmith_compute::sizing::Stride;
use rowsmith_compute::{ArraysByName, convert, defaults, last_numbers, rows_where, sizing};
use rowsmith_domain::expr::{Formula, Predicate, Step, distinct_columns};
use rowsmith_domain::merge::{Effect, Rule};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::source::ROW_NUMBER;
use crate::changing::{Collector, Mutation, Staged, beside_row_ids, naming_the_row, value_for};

/// Turns rows into a mutation, clause by clause.
pub(super) struct Clauses<'a> {
    pub(super) mutation: Box<dyn Mutation + 'a>,
    collector: Collector,
    /// The rows that a clause has updated or deleted.
    acted_on: RowIds,
    deleted: RowIds,
    /// The source's key columns, to name a key.
    key: Vec<Field>,
    /// How many rows a clause acts on at once. It may give them far more than they came with.
    most_rows: usize,
}

/// The table's columns that `rules` read. The source's have negative ids.
pub(super) fn target_columns(rules: &[Rule]) -> Vec<Field> {
    distinct_columns(
        columns_read_by(rules).filter(|column| column.id.0 >= 0 && !column.is_row_id()),
    )
}

/// The source's columns that `rules` read, and those that name a row in an error.
pub(super) fn source_columns(rules: &[Rule], key: Vec<Field>) -> Vec<Field> {
    let read = columns_read_by(rules).filter(|column| column.id.0 < 0);
    let mut columns = distinct_columns(read.chain(key));
    columns.push(Field::new(ROW_NUMBER, TypeKind::BigInt.not_null()));
    columns
}

pub(super) fn columns_read_by(rules: &[Rule]) -> impl Iterator<Item = Field> {
    rules.iter().flat_map(|rule| rule.condition.columns().into_iter().chain(rule.inputs()))
}

fn columns_set_by(rule: &Rule) -> Vec<Field> {
    rule.values().iter().map(|(column, _)| column.clone()).collect()
}

impl<'a> Clauses<'a> {
    /// For `rules`, which are all that act on rows of the table.
    pub(super) fn new<'r>(
        mutation: Box<dyn Mutation + 'a>,
        rules: impl Iterator<Item = &'r Rule>,
        key: Vec<Field>,
    ) -> Self {
        let updated_by = |rule: &Rule| match rule.effect {
            Effect::Update(_) => columns_set_by(rule),
            _ => Vec::new(),
        };
        let collector =
            Collector::new(&Vec::from_iter(rules.map(updated_by)), &mutation.table().room());
        let most_rows = sizing::most_rows(&arrow_types::schema(
            &mutation.table().schema.fields,
            Nanos::Timestamp,
        ));
        Self {
            mutation,
            collector,
            acted_on: RowIds::default(),
            deleted: RowIds::default(),
            key,
            most_rows,
        }
    }

    /// Applies to each of `rows` the first of `rules` that it meets. For a rule that acts on the
    /// table, their last column is `_ROW_ID`.
    pub(super) async fn apply(&mut self, rules: &[Rule], rows: &RecordBatch) -> Result<()> {
        self.mutation.table().advance(0)?;
        let mut open = BooleanBuffer::new_set(rows.num_rows());
        for rule in rules {
            let met = matches_among(&rule.condition, rows, &open)?;
            open = &open ^ &met;
            if met.count_set_bits() > 0 {
                self.apply_one(rule, &rows_where(rows, &met)?).await?;
            }
        }
        Ok(())
    }

    /// Applies `rule` to all `rows`, to as many at a time as keeps their new values small.
    async fn apply_one(&mut self, rule: &Rule, rows: &RecordBatch) -> Result<()> {
        let is_copy = |(_, value): &(Field, Formula)| matches!(value.step, Step::Column(_));
        let only_copies = rule.values().iter().all(is_copy);
        let mut stride = Stride::default();
        let mut done = 0;
        while done < rows.num_rows() {
            let most = if only_copies { self.most_rows } else { self.most_rows.min(stride.rows()) };
            let piece = rows.slice(done, most.min(rows.num_rows() - done));
            let values = values_of(rule, &piece)?;
            stride.observe(&values);
            self.act(rule, &piece, values).await?;
            done += piece.num_rows();
        }
        Ok(())
    }

    /// Applies `rules`, which read no source, to the live rows that are not among `except`.
    pub(super) async fn sweep(&mut self, rules: &[Rule], except: &RowIds) -> Result<()> {
        let conditions = Vec::from_iter(rules.iter().map(|rule| rule.condition.clone()));
        let any = if conditions.contains(&Predicate::ALWAYS) {
            Predicate::ALWAYS
        } else {
            Predicate::Any(conditions)
        };
        let found = &self.mutation.matching(&any).await? - except;
        let mut batches = self.mutation.read(&target_columns(rules), &found).await?;
        while let Some(rows) = batches.try_next().await? {
            self.apply(rules, &rows).await?;
        }
        Ok(())
    }

    /// Stages it all.
    pub(super) async fn finish(mut self) -> Result<Staged> {
        let updated = &self.acted_on - &self.deleted;
        self.mutation.update(&updated, &self.collector.finish()?).await?;
        self.mutation.delete(&self.deleted);
        self.mutation.finish().await
    }

    async fn act(&mut self, rule: &Rule, rows: &RecordBatch, values: Vec<ArrayRef>) -> Result<()> {
        let columns = columns_set_by(rule);
        let zone = self.mutation.table().ports.clock.zone();
        match rule.effect {
            Effect::Nothing => Ok(()),
            Effect::Delete => {
                self.claim(rows).await?;
                self.deleted.extend(last_numbers(rows)).map(drop)
            }
            Effect::Update(_) => {
                self.claim(rows).await?;
                let convert = |(column, values)| {
                    defaults::fill(convert::input(values, column, &zone, 0)?, column, &zone)
                };
                let converted = columns.iter().zip(&values).map(convert).collect();
                match converted {
                    Ok(values) => self.collector.push(&beside_row_ids(&columns, values, rows)?, 0),
                    Err(error) if has_source(rows) => Err(at_source_row(error, rows)),
                    Err(error) => Err(naming_the_row(self.mutation.as_ref(), error, rows).await),
                }
            }
            Effect::Insert(_) | Effect::Move(_) => {
                if matches!(rule.effect, Effect::Move(_)) {
                    self.claim(rows).await?;
                    self.deleted.extend(last_numbers(rows))?;
                    self.mutation.note_moved_rows();
                }
                let names = columns.iter().map(|column| &column.name);
                let named =
                    RecordBatch::try_from_iter(names.zip(values)).map_err(Error::invalid_from)?;
                let mut conformer =
                    Conformer::new(self.mutation.table().schema.fields.clone(), zone);
                let new =
                    conformer.conform_new(&named).map_err(|error| at_source_row(error, rows))?;
                self.mutation.insert(new).await
            }
        }
    }

    /// Refuses a second change of one row: which of the two should hold is anyone's guess.
    async fn claim(&mut self, rows: &RecordBatch) -> Result<()> {
        let Some(row) = self.acted_on.extend(last_numbers(rows))? else { return Ok(()) };
        let key = spell_row(rows, row, &self.key, &self.mutation.table().ports.clock.zone())?;
        let target = self.mutation.name_of(last_numbers(rows)[row]).await?;
        Err(Error::invalid(format!(
            "more than one source row with the key {key} changes {target}; remove the duplicates"
        )))
    }
}

/// The values that `rule` gives `rows`.
fn values_of(rule: &Rule, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
    let arrays = ArraysByName::new(rows);
    let value = |(column, formula): &(Field, Formula)| {
        value_for(column, formula, &arrays.select(&formula.columns())?)
    };
    rule.values().iter().map(value).collect()
}

fn has_source(rows: &RecordBatch) -> bool {
    rows.column_by_name(ROW_NUMBER).is_some()
}

/// Makes an error about one of `rows` name the row of the source that it came from.
pub(super) fn at_source_row(error: Error, rows: &RecordBatch) -> Error {
    let (Some(cell), Some(numbers)) = (error.cell().cloned(), rows.column_by_name(ROW_NUMBER))
    else {
        return error;
    };
    let numbers = numbers.as_primitive::<Int64Type>().values();
    match usize::try_from(cell.row).ok().and_then(|row| numbers.get(row)) {
        Some(number) => error.at_cell(&cell.column, number.cast_unsigned()),
        None => error,
    }
}
