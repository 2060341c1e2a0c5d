//! Applies the clauses of a merge to rows.

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use rowsmith_compute::conform::Conformer;
use rowsmith_compute::datums::datum_at;
use rowsmith_compute::filter::matches_among;
use rowsmith_compute::{column_of, convert, last_numbers, rows_where, sizing};
use rowsmith_domain::expr::{Predicate, cast, distinct_columns};
use rowsmith_domain::merge::{Effect, Rule};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::source::ROW_NUMBER;
use crate::Staged;
use crate::assign::{beside_row_ids, value_for};
use crate::mutation::{Collector, Mutation};

/// Turns rows into a mutation, clause by clause.
pub(super) struct Clauses<'a> {
    pub(super) mutation: Mutation<'a>,
    collector: Collector,
    /// The rows that a clause has updated or deleted.
    acted_on: RowIds,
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
        mutation: Mutation<'a>,
        rules: impl Iterator<Item = &'r Rule>,
        key: Vec<Field>,
    ) -> Self {
        let collector =
            Collector::new(&Vec::from_iter(rules.map(columns_set_by)), &mutation.table.room());
        let most_rows = sizing::most_rows(&arrow_types::schema(
            &mutation.table.schema.fields,
            Nanos::Timestamp,
        ));
        Self { mutation, collector, acted_on: RowIds::default(), key, most_rows }
    }

    /// Applies to each of `rows` the first of `rules` that it meets. For a rule that acts on the
    /// table, their last column is `_ROW_ID`.
    pub(super) async fn apply(&mut self, rules: &[Rule], rows: &RecordBatch) -> Result<()> {
        self.mutation.table.advance(0)?;
        let mut open = BooleanBuffer::new_set(rows.num_rows());
        for rule in rules {
            let met = matches_among(&rule.condition, rows, &open)?;
            open = &open ^ &met;
            if met.count_set_bits() > 0 {
                for rows in sizing::slices(&rows_where(rows, &met)?, self.most_rows) {
                    self.act(rule, &rows).await?;
                }
            }
        }
        Ok(())
    }

    /// Applies `rules`, which read no source, to the live rows that are not among `except`.
    pub(super) async fn sweep(&mut self, rules: &[Rule], except: &RowIds) -> Result<()> {
        let view = self.mutation.view;
        let any = match rules.iter().any(|rule| rule.condition == Predicate::ALWAYS) {
            true => Predicate::ALWAYS,
            false => Predicate::Any(rules.iter().map(|rule| rule.condition.clone()).collect()),
        };
        let (found, columns) = (&view.matching(&any).await? - except, target_columns(rules));
        self.mutation.premises.read(&any.columns(), &view.job.plan.row_ids());
        self.mutation.premises.read(&columns, &found);
        let mut batches = view.rows(&columns, &found).await?;
        while let Some(rows) = batches.try_next().await? {
            self.apply(rules, &rows).await?;
        }
        Ok(())
    }

    /// Stages it all. With `reinserted`, the columns that the user's clauses set, each updating
    /// rule has been given a value for every column.
    pub(super) async fn finish(mut self, reinserted: Option<Vec<Field>>) -> Result<Staged> {
        for values in self.collector.finish()? {
            match &reinserted {
                Some(assigned) => self.mutation.reinsert(&values, assigned).await?,
                None => self.mutation.set_changed(&values).await?,
            }
        }
        self.mutation.updated |= &(&self.acted_on - &self.mutation.deletes);
        self.mutation.finish().await
    }

    async fn act(&mut self, rule: &Rule, rows: &RecordBatch) -> Result<()> {
        let (table, columns) = (self.mutation.table, columns_set_by(rule));
        let values = rule.values().iter().map(|(column, value)| value_for(column, value, rows));
        let values = values.collect::<Result<Vec<ArrayRef>>>()?;
        match rule.effect {
            Effect::Nothing => Ok(()),
            Effect::Delete => self
                .claim(rows)
                .and_then(|()| self.mutation.deletes.extend(last_numbers(rows)).map(drop)),
            Effect::Update(_) => {
                self.claim(rows)?;
                let zone = table.ports.clock.zone();
                let convert = |(column, values)| convert::input(values, column, &zone, 0);
                let values = columns.iter().zip(&values).map(convert).collect::<Result<_>>();
                let values = values.map_err(|error| placed(error, rows))?;
                self.collector.push(&beside_row_ids(&columns, values, rows)?, 0)
            }
            Effect::Insert(_) => {
                let named = RecordBatch::try_from_iter(
                    columns.iter().map(|column| &column.name).zip(values),
                );
                let mut conformer =
                    Conformer::new(table.schema.fields.clone(), table.ports.clock.zone());
                let conformed = conformer.conform_new(&named.map_err(Error::invalid)?);
                self.mutation.insert(conformed.map_err(|error| placed(error, rows))?).await
            }
        }
    }

    /// Refuses a second change of one row: which of the two should hold is anyone's guess.
    fn claim(&mut self, rows: &RecordBatch) -> Result<()> {
        let Some(row) = self.acted_on.extend(last_numbers(rows))? else { return Ok(()) };
        let zone = self.mutation.table.ports.clock.zone();
        let spell = |column: &Field| {
            let value =
                cast::spell(&datum_at(column_of(rows, column)?, row)?, column.kind(), &zone);
            Ok(format!("{} = {}", column.name, value.unwrap_or_else(|_| "…".to_owned())))
        };
        let key = self.key.iter().map(spell).collect::<Result<Vec<_>>>()?.join(", ");
        Err(Error::invalid(format!(
            "more than one source row with the key {key} changes row id {}; remove the duplicates",
            last_numbers(rows)[row]
        )))
    }
}

/// Makes an error about one of `rows` name the source's row, or else the table's.
pub(super) fn placed(error: Error, rows: &RecordBatch) -> Error {
    let Some(numbers) = rows.column_by_name(ROW_NUMBER) else {
        return crate::assign::by_row_id(error, rows);
    };
    let numbers = numbers.as_primitive::<Int64Type>().values();
    match error
        .cell()
        .and_then(|cell| Some((cell.column.clone(), numbers.get(usize::try_from(cell.row).ok()?)?)))
    {
        Some((column, number)) => error.at_cell(&column, number.cast_unsigned()),
        None => error,
    }
}
