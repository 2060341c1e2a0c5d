//! What a backfill is asked to compute, and the columns that it must add for that.

use rowsmith_domain::expr::Expr;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::{DataType, Field};
use rowsmith_domain::{Error, Result};
use rowsmith_format::saved::digest;

use super::save::Saving;
use crate::changing::Assignments;
use crate::operations::jobs::SavedFiles;
use crate::reading::View;
use crate::table::Opened;

const ROWS_PER_COMMIT: u64 = 1_000_000;

/// What to compute for all rows of a table.
#[derive(Clone)]
#[must_use]
pub struct Backfill {
    pub(super) values: Assignments,
    types: Vec<Field>,
    pub(super) filter: Option<Expr>,
    pub(super) job: Option<String>,
    pub(super) rows_per_commit: u64,
}

impl Backfill {
    /// Computes `values`. A column that the table lacks is added, with the type of its values.
    pub fn new(values: Assignments) -> Self {
        Self {
            values,
            types: Vec::new(),
            filter: None,
            job: None,
            rows_per_commit: ROWS_PER_COMMIT,
        }
    }

    /// Adds `column` with this type instead, if the table lacks it.
    pub fn column_type(
        mut self,
        column: impl Into<String>,
        data_type: impl Into<DataType>,
    ) -> Self {
        self.types.push(Field::new(column.into(), data_type));
        self
    }

    /// Computes only the rows that match.
    pub fn filter(self, condition: Expr) -> Self {
        Self { filter: Some(condition), ..self }
    }

    /// Stores the finished rows under this name with each commit, and saves the values that wait
    /// for one. A later run under that name computes only the other rows.
    pub fn job(self, name: impl Into<String>) -> Self {
        Self { job: Some(name.into()), ..self }
    }

    /// Commits after each run of whole file groups that reaches this many rows, instead of a
    /// million. A [job](Self::job) also saves its values inside a group, so that a crash loses at
    /// most this many; its callbacks get no more rows at a time.
    pub fn rows_per_commit(self, rows: u64) -> Self {
        Self { rows_per_commit: rows, ..self }
    }

    /// Refuses a request that `table` cannot take.
    pub(super) fn check(&self, table: &Opened) -> Result<()> {
        if self.values.is_positional() {
            return Err(Error::invalid("a backfill takes expressions and callbacks, not arrays"));
        }
        for given in &self.types {
            if self.values.names().all(|name| *name != given.name) {
                return Err(Error::invalid(format!(
                    "a type is given for `{}`, which is not computed",
                    given.name
                )));
            }
            if let Ok(stored) = table.schema.column(&given.name)
                && stored.kind() != given.kind()
            {
                return Err(Error::invalid(format!(
                    "column `{}` exists already, with the type {}",
                    stored.name,
                    stored.kind()
                )));
            }
        }
        Ok(())
    }

    /// Where its job saves values, if it has one.
    pub(super) fn saving(&self, table: &Opened) -> Result<Option<Saving>> {
        let Some(job) = &self.job else { return Ok(None) };
        let formula = digest(&self.values.outline());
        Ok(Some(Saving { files: SavedFiles::of(table, job)?, formula }))
    }

    /// The columns that `table` lacks.
    pub(super) async fn new_columns(&self, table: &Opened, view: &View) -> Result<Vec<Field>> {
        let mut columns = Vec::new();
        for name in self.values.names().filter(|name| table.schema.column(name).is_err()) {
            columns.push(match self.types.iter().find(|given| given.name == *name) {
                Some(given) => given.clone(),
                None => Field::new(name, self.type_of(name, table, view).await?),
            });
        }
        Ok(columns)
    }

    /// The type of the values that the job has saved for `name`, or else of that for a row of `view`.
    async fn type_of(&self, name: &String, table: &Opened, view: &View) -> Result<DataType> {
        if let Some(saving) = self.saving(table)?
            && let Some(data_type) = saving.type_of(name).await?
        {
            return Ok(data_type);
        }
        let rows = view.matching(&table.condition(self.filter.as_ref())?).await?;
        let sample = RowIds::given(rows.first_from(0).as_slice())?;
        self.values.type_of(name, table, view, &sample).await
    }
}
