//! New values for the rows that an operation has found: expressions, arrays and callbacks.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use async_trait::async_trait;
use futures::TryStreamExt;
use futures::future::BoxFuture;
use rowsmith_compute::evaluate::evaluate;
use rowsmith_compute::{batch_of, column_of, convert, defaults, numbered, select, sizing};
use rowsmith_domain::expr::{Expr, Formula, distinct_columns};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{DataType, Field, ROW_ID};
use rowsmith_domain::{Error, Result, tracking};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::{Collector, Mutation, naming_the_row};
use crate::reading::View;
use crate::table::Opened;

/// How many rows a callback gets at most, unless it is told otherwise.
const BATCH_ROWS: usize = 8 << 10;

type Callback = Arc<dyn Fn(RecordBatch) -> BoxFuture<'static, Result<Vec<ArrayRef>>> + Send + Sync>;

/// Columns to set, each with where its values come from.
#[derive(Clone, Default)]
#[must_use]
pub struct Assignments {
    parts: Vec<(Vec<String>, Source<Expr, String>)>,
    batch_rows: Option<usize>,
}

#[derive(Clone)]
enum Source<E, C> {
    Expression(E),
    Array(ArrayRef),
    Callback(Vec<C>, Callback),
}

impl Assignments {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Parses what follows SQL's `SET`, such as `price = price * 1.1, label = 'cat'`.
    pub fn set_sql(self, sql: &str) -> Result<Self> {
        let values = rowsmith_compute::sql::parse_assignments(sql)?;
        Ok(values.into_iter().fold(self, |all, (column, value)| all.set(column, value)))
    }

    /// Sets `column` to a constant, or to an expression over the row as it was.
    pub fn set(mut self, column: impl Into<String>, value: impl Into<Expr>) -> Self {
        self.parts.push((vec![column.into()], Source::Expression(value.into())));
        self
    }

    /// Sets `column` to `values`, which has one for each row that is found, in the table's order.
    pub fn set_each(mut self, column: impl Into<String>, values: ArrayRef) -> Self {
        self.parts.push((vec![column.into()], Source::Array(values)));
        self
    }

    /// Sets `columns` to what `callback` returns: one array for each, with a value for each row.
    ///
    /// It gets batches of `inputs` and `_ROW_ID`, in the table's order and one at a time. After a
    /// conflict it may get a row again. Doubles are rounded where a column has floats.
    pub fn compute<F>(
        mut self,
        columns: impl IntoIterator<Item = impl Into<String>>,
        inputs: impl IntoIterator<Item = impl Into<String>>,
        callback: impl Fn(RecordBatch) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<ArrayRef>>> + Send + 'static,
    {
        let inputs = inputs.into_iter().map(Into::into).collect();
        let source = Source::Callback(inputs, Arc::new(move |batch| Box::pin(callback(batch))));
        self.parts.push((columns.into_iter().map(Into::into).collect(), source));
        self
    }

    /// Gives a callback at most this many rows at a time, instead of 8,192.
    pub fn batch_rows(self, rows: usize) -> Self {
        Self { batch_rows: Some(rows.max(1)), ..self }
    }

    /// The columns that it sets.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.parts.iter().flat_map(|(names, _)| names)
    }

    /// Says what it computes from what. Two callbacks with the same columns look alike.
    pub(crate) fn outline(&self) -> String {
        let part = |(names, source): &(Vec<String>, Source<Expr, String>)| match source {
            Source::Expression(expr) => serde_json::json!([names, format!("{expr:?}")]),
            Source::Array(_) => serde_json::json!([names]),
            Source::Callback(inputs, _) => serde_json::json!([names, inputs]),
        };
        serde_json::Value::from_iter(self.parts.iter().map(part)).to_string()
    }

    /// Whether its values only fit the very rows that were found once.
    pub(crate) fn is_positional(&self) -> bool {
        self.parts.iter().any(|(_, source)| matches!(source, Source::Array(_)))
    }

    /// The type of the values for the column `name`. A callback is tried on the row `sample`.
    pub(crate) async fn type_of(
        &self,
        name: &String,
        table: &Opened,
        view: &View,
        sample: &RowIds,
    ) -> Result<DataType> {
        let unknown =
            || Error::invalid(format!("the type of the new column `{name}` must be given"));
        let (names, source) =
            self.parts.iter().find(|(names, _)| names.contains(name)).ok_or_else(unknown)?;
        let values = match source {
            Source::Expression(expr) => return Ok(table.scope().formula(expr)?.kind.into()),
            Source::Array(values) => Arc::clone(values),
            Source::Callback(inputs, callback) => {
                let inputs = callback_inputs(table, inputs)?;
                let mut rows = view.rows(&inputs, sample).await?;
                let batch = rows.try_next().await?.ok_or_else(unknown)?;
                let all = call(callback, arguments(&batch, &inputs)?, names.len()).await?;
                names
                    .iter()
                    .zip(all)
                    .find_map(|(other, values)| (other == name).then_some(values))
                    .ok_or_else(unknown)?
            }
        };
        let field = arrow::datatypes::Field::new(name, values.data_type().clone(), true);
        let column = arrow_types::columns_for(&arrow::datatypes::Schema::new(vec![field]))?.pop();
        column
            .map(|column| column.data_type)
            .filter(|_| !values.data_type().is_null())
            .ok_or_else(unknown)
    }

    pub(crate) fn bind(&self, table: &Opened) -> Result<Assigner> {
        let scope = table.scope();
        let mut columns = Vec::<Field>::new();
        let mut sources = Vec::new();
        for (names, source) in &self.parts {
            for column in names.iter().map(|name| table.schema.column(name)) {
                match column? {
                    twice if columns.contains(twice) => {
                        return Err(Error::invalid(format!(
                            "column `{}` is given two values",
                            twice.name
                        )));
                    }
                    column => columns.push(column.clone()),
                }
            }
            let source = match source {
                Source::Expression(expr) => {
                    Source::Expression(scope.assignment(expr, &columns[columns.len() - 1])?)
                }
                Source::Array(values) => Source::Array(Arc::clone(values)),
                Source::Callback(inputs, callback) => {
                    Source::Callback(callback_inputs(table, inputs)?, Arc::clone(callback))
                }
            };
            sources.push((names.len(), source));
        }
        if columns.is_empty() {
            return Err(Error::invalid("an update needs a column to set"));
        }
        let read = sources.iter().flat_map(|(_, source)| match source {
            Source::Expression(formula) => formula.columns(),
            Source::Array(_) => Vec::new(),
            Source::Callback(inputs, _) => inputs.clone(),
        });
        let inputs = distinct_columns(read.filter(|column| !column.is_row_id()));
        Ok(Assigner { columns, inputs, sources, batch_rows: self.batch_rows.unwrap_or(BATCH_ROWS) })
    }
}

/// What must be read for a callback that asks for the columns `names`. Every reading has `_ROW_ID`
/// anyway, but that may not be the id which the rows keep.
fn callback_inputs(table: &Opened, names: &[String]) -> Result<Vec<Field>> {
    let mut columns =
        names.iter().map(|name| table.schema.readable_column(name)).collect::<Result<Vec<_>>>()?;
    columns.retain(|column| !column.is_row_id());
    if tracking::stores_ids(&table.settings) {
        columns.push(tracking::operand(&table.schema, Field::row_id())?);
    }
    Ok(columns)
}

/// What a callback with these `inputs` gets of `rows`: its columns, and then `_ROW_ID`.
fn arguments(rows: &RecordBatch, inputs: &[Field]) -> Result<RecordBatch> {
    match inputs.split_last() {
        Some((id, columns)) if tracking::is_id(id) => {
            numbered(&select(rows, columns)?, ROW_ID, Arc::clone(column_of(rows, id)?))
        }
        _ => select(rows, &[inputs, &[Field::row_id()]].concat()),
    }
}

async fn call(callback: &Callback, batch: RecordBatch, width: usize) -> Result<Vec<ArrayRef>> {
    let rows = batch.num_rows();
    let arrays = callback(batch).await?;
    if let Some(values) = arrays.iter().find(|values| values.len() != rows) {
        return Err(Error::invalid(format!(
            "a callback got {rows} rows and returned {} values",
            values.len()
        )));
    }
    if arrays.len() != width {
        return Err(Error::invalid(format!(
            "a callback for {width} columns returned {}",
            arrays.len()
        )));
    }
    Ok(arrays)
}

/// Follows an [`Assigner`] from one piece of rows to the next.
#[async_trait]
pub(crate) trait Observer: Send {
    /// How many rows a piece may have. It is at least one.
    fn most_rows(&self) -> usize {
        usize::MAX
    }

    /// So many rows are about to be computed.
    async fn before(&mut self, _rows: usize) -> Result<()> {
        Ok(())
    }

    /// These values were computed from these inputs. Both end in the rows' numbers.
    async fn after(&mut self, _inputs: &RecordBatch, _values: &RecordBatch) -> Result<()> {
        Ok(())
    }
}

struct Unobserved;

impl Observer for Unobserved {}

/// [`Assignments`] bound to a table.
pub(crate) struct Assigner {
    pub(crate) columns: Vec<Field>,
    pub(crate) inputs: Vec<Field>,
    /// Each with the number of `columns` that it gives.
    sources: Vec<(usize, Source<Formula, Field>)>,
    batch_rows: usize,
}

impl Assigner {
    /// Gives `collector` the new values of `rows`, which `mutation` has found.
    pub(crate) async fn compute(
        &self,
        mutation: &mut dyn Mutation,
        rows: &RowIds,
        collector: &mut Collector,
    ) -> Result<()> {
        self.compute_observed(mutation, rows, collector, &mut Unobserved).await
    }

    /// Does the work of [`compute`](Self::compute), and tells `observer` of each piece.
    pub(crate) async fn compute_observed(
        &self,
        mutation: &mut dyn Mutation,
        rows: &RowIds,
        collector: &mut Collector,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        for (_, source) in &self.sources {
            if let Source::Array(values) = source
                && values.len() as u64 != rows.len()
            {
                return Err(Error::invalid(format!(
                    "{} rows match, but an array has {} values for them",
                    rows.len(),
                    values.len()
                )));
            }
        }
        let mut batches = mutation.read(&self.inputs, rows).await?;
        let mut done = 0;
        // A callback was promised its `batch_rows`. What an expression gives shows only afterwards.
        let has_callback =
            self.sources.iter().any(|(_, source)| matches!(source, Source::Callback(..)));
        let mut stride = sizing::Stride::default();
        while let Some(mut rest) = batches.try_next().await? {
            while rest.num_rows() > 0 {
                let mut count = rest.num_rows().min(self.batch_rows).min(observer.most_rows());
                if !has_callback {
                    count = count.min(stride.rows());
                }
                let piece = rest.slice(0, count);
                rest = rest.slice(count, rest.num_rows() - count);
                observer.before(piece.num_rows()).await?;
                let arrays = self.arrays(mutation, &piece, done).await?;
                stride.observe(&arrays);
                let values = beside_row_ids(&self.columns, arrays, &piece)?;
                observer.after(&piece, &values).await?;
                sizing::split(&values, sizing::BATCH_BYTES)
                    .iter()
                    .try_for_each(|values| collector.push(values, 0))?;
                mutation.table().advance(piece.num_rows())?;
                done += piece.num_rows();
            }
        }
        Ok(())
    }

    /// The new values of `rows`, in the types of their columns.
    async fn arrays(
        &self,
        mutation: &dyn Mutation,
        rows: &RecordBatch,
        rows_before: usize,
    ) -> Result<Vec<ArrayRef>> {
        let mut arrays = Vec::new();
        let zone = mutation.table().ports.clock.zone();
        for (width, source) in &self.sources {
            let columns = &self.columns[arrays.len()..][..*width];
            let given = match source {
                Source::Expression(formula) => vec![value_for(&columns[0], formula, rows)?],
                Source::Array(values) => vec![values.slice(rows_before, rows.num_rows())],
                Source::Callback(inputs, callback) => {
                    call(callback, arguments(rows, inputs)?, *width).await?
                }
            };
            for (column, values) in columns.iter().zip(&given) {
                let converted = match source {
                    Source::Callback(..) => convert::computed(values, column, &zone),
                    _ => convert::input(values, column, &zone, 0),
                };
                match converted {
                    Ok(values) => arrays.push(defaults::fill(values, column, &zone)?),
                    Err(error) => return Err(naming_the_row(mutation, error, rows).await),
                }
            }
        }
        Ok(arrays)
    }
}

/// The values of `formula` for `column` of `rows`.
pub(crate) fn value_for(column: &Field, formula: &Formula, rows: &RecordBatch) -> Result<ArrayRef> {
    evaluate(formula, rows)
        .map_err(|error| error.within(format!("the value for `{}`", column.name)))
}

/// The `arrays` of `columns`, and then the `_ROW_ID` that is the last column of `rows`.
pub(crate) fn beside_row_ids(
    columns: &[Field],
    mut arrays: Vec<ArrayRef>,
    rows: &RecordBatch,
) -> Result<RecordBatch> {
    arrays.push(Arc::clone(rows.column(rows.num_columns() - 1)));
    let schema = arrow_types::schema(&[columns, &[Field::row_id()]].concat(), Nanos::Timestamp);
    batch_of(&schema, arrays, rows.num_rows())
}
