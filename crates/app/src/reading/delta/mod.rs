//! The net change of rows between two plans of one table.
//!
//! First the rows that cannot differ are set aside, by their files and pages. The others are read
//! from both sides and paired: by what names a row, then whole, and then by the caller's key.

mod lines;
mod pairing;
mod suspects;

use arrow::array::RecordBatch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use rowsmith_domain::expr::{Predicate, distinct_columns};
use rowsmith_domain::grant::Lens;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{Batches, ReadRequest};

pub use self::lines::CHANGE;
pub(crate) use self::lines::{change_column, lines_of};
pub(crate) use self::pairing::{Pairing, differing_rows};
use self::suspects::{Side, Suspects};
use super::{View, read_through};
use crate::table::Opened;

/// Some rows that differ between two versions.
pub(crate) enum Step {
    Deleted(RecordBatch),
    Inserted(RecordBatch),
    /// The same rows on both sides, in the same order.
    Updated {
        before: RecordBatch,
        after: RecordBatch,
    },
}

pub(crate) type Steps = BoxStream<'static, Result<Step>>;

/// What to compare. Both views are under the schema of `table`.
pub(crate) struct Delta<'a> {
    pub(crate) table: &'a Opened,
    pub(crate) before: &'a View,
    pub(crate) after: &'a View,
    /// A row is updated if one of these has changed.
    pub(crate) compared: Vec<Field>,
    /// What makes a row whole, where nothing names it.
    pub(crate) whole: Vec<Field>,
    /// Further columns that the steps must have.
    pub(crate) carried: Vec<Field>,
    /// The caller's key; none if there is none.
    pub(crate) on: Vec<Field>,
    pub(crate) lens: Option<Lens>,
}

/// The columns that name a row of a table with `schema`; none in an ordinary append table.
pub(crate) fn identity(schema: &Schema) -> Result<Vec<Field>> {
    if schema.primary_keys.is_empty() && schema.settings()?.row_tracking {
        return Ok(vec![Field::row_id()]);
    }
    schema.columns_named(&schema.primary_keys)
}

/// The columns `names`, which a caller gave to match rows on.
pub(crate) fn key_named(schema: &Schema, names: &[String]) -> Result<Vec<Field>> {
    let key = schema.columns_named(names)?;
    if !key.is_empty() && !schema.primary_keys.is_empty() {
        let mut given = names.to_vec();
        given.extend_from_slice(&schema.partition_keys);
        if schema.primary_keys.iter().all(|name| given.contains(name))
            && names.iter().all(|name| schema.primary_keys.contains(name))
        {
            return Ok(Vec::new());
        }
        return Err(Error::invalid("rows of this table are matched by its primary key, not `on`"));
    }
    match key.iter().find(|column| !column.kind().is_ordered()) {
        Some(column) => Err(Error::invalid(format!(
            "`{}`, of type {}, cannot be a key",
            column.name,
            column.kind()
        ))),
        None => Ok(key),
    }
}

impl<'a> Delta<'a> {
    /// Compares all columns, for a caller from whom nothing is hidden.
    pub(crate) fn of_all_columns(
        table: &'a Opened,
        before: &'a View,
        after: &'a View,
        on: Vec<Field>,
    ) -> Self {
        let compared = table.schema.fields.clone();
        let whole = compared.clone();
        Self { table, before, after, compared, whole, carried: Vec::new(), on, lens: None }
    }

    /// The rows that differ. They have the compared and carried columns, and what names them.
    pub(crate) async fn steps(self) -> Result<Steps> {
        let schema = &self.table.schema;
        let mut identity = identity(schema)?;
        let is_masked = |column: &Field| {
            let mut masks = self.lens.iter().flat_map(|lens| &lens.masks);
            masks.any(|(masked, _)| masked.id == column.id)
        };
        if identity.iter().any(is_masked) {
            identity.clear();
        }
        let is_keyed = !schema.primary_keys.is_empty() && !identity.is_empty();
        let Suspects { before, after, may_be_renamed } = Box::pin(self.suspects(&identity)).await?;
        let compares_whole = !is_keyed && may_be_renamed;
        let mut columns = [&self.compared[..], &self.carried, &identity, &self.on].concat();
        if compares_whole {
            columns.extend_from_slice(&self.whole);
        }
        let columns = distinct_columns(columns);
        let is_one_sided = before.is_empty() || after.is_empty();
        let before = self.read(before, &columns).await?;
        let after = self.read(after, &columns).await?;

        let pairing = |key: &[Field], compared: &[Field]| Pairing {
            key: key.to_vec(),
            compared: Some(compared.to_vec()),
            is_unique: !compared.is_empty(),
            room: self.table.room(),
            zone: self.table.ports.clock.zone(),
        };
        let unpaired = |before: Batches, after: Batches| {
            before.map_ok(Step::Deleted).chain(after.map_ok(Step::Inserted)).boxed()
        };
        if is_one_sided {
            return Ok(unpaired(before, after));
        }
        let mut steps = if identity.is_empty() {
            unpaired(before, after)
        } else if schema.has_data_evolution() {
            pairing(&identity, &self.compared).of_ordered(before, after)
        } else {
            pairing(&identity, &self.compared).of_unpaired(unpaired(before, after))
        };
        if compares_whole {
            steps = pairing(&self.whole, &[]).of_unpaired(steps);
            if !self.on.is_empty() {
                steps = pairing(&self.on, &self.compared).of_unpaired(steps);
            }
        }
        Ok(steps)
    }

    async fn read(&self, side: Side, columns: &[Field]) -> Result<Batches> {
        let mut request = ReadRequest::default();
        request.columns = columns.to_vec();
        request.rows = side.rows;
        if side.keys != Predicate::ALWAYS {
            request.filter = Some(side.keys);
        }
        read_through(self.lens.clone(), &side.view, request).await
    }
}
