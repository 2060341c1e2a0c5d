//! For changes that store a changed row anew: which rows do change, and all their columns then.

use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::{ArraysByName, batch_of};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Batches;
use rowsmith_ports::arrow_types::{self, Nanos};

use super::NewValues;
use crate::reading::View;

/// The rows of `view` in which one of `values` is new.
pub(super) async fn changed_rows(view: &View, values: &[NewValues]) -> Result<RowIds> {
    let mut changed = RowIds::default();
    for values in values {
        for columns in values.rounds_of_comparing() {
            let unsettled = &values.rows - &changed;
            for rows in values.new_in_each(view, &columns, &unsettled).await? {
                changed |= &rows;
            }
        }
    }
    Ok(changed)
}

/// All of the table's columns of `rows`, with `values` in place of the stored ones.
pub(super) async fn whole_rows(view: &View, values: &[NewValues], rows: RowIds) -> Result<Batches> {
    new_cells(view, values, &view.plan().schema.fields, rows).await
}

/// `columns` of `rows`, in any order, with `values` in place of the stored ones. `_ROW_ID` may be one.
pub(super) async fn new_cells(
    view: &View,
    values: &[NewValues],
    columns: &[Field],
    rows: RowIds,
) -> Result<Batches> {
    let mut streams = Vec::new();
    for class in classes(values, rows) {
        streams.push(class.read(view, columns.to_vec()).await?);
    }
    Ok(stream::iter(streams).flatten().boxed())
}

/// Parts `rows` by which of `values` they have.
pub(super) fn classes(values: &[NewValues], rows: RowIds) -> Vec<Class<'_>> {
    let mut classes = vec![Class { rows, values: Vec::new() }];
    for values in values {
        classes = classes.into_iter().flat_map(|class| class.part_by(values)).collect();
        classes.retain(|class| !class.rows.is_empty());
    }
    classes
}

/// Rows that have new values for the same columns.
pub(super) struct Class<'a> {
    pub(super) rows: RowIds,
    pub(super) values: Vec<&'a NewValues>,
}

impl<'a> Class<'a> {
    /// Its rows that `values` set, and the others.
    fn part_by(self, values: &'a NewValues) -> [Self; 2] {
        let with = Self {
            rows: &self.rows & &values.rows,
            values: [&self.values[..], &[values]].concat(),
        };
        [with, Self { rows: &self.rows - &values.rows, values: self.values }]
    }

    async fn read(self, view: &View, columns: Vec<Field>) -> Result<Batches> {
        let mut kept = columns.clone();
        kept.retain(|column| !column.is_row_id());
        let mut streams = Vec::new();
        for values in &self.values {
            kept.retain(|column| !values.columns.contains(column));
            let given = [&values.columns[..], &[Field::row_id()]].concat();
            streams.push(values.read(view.plan(), &given, &self.rows)?);
        }
        if !kept.is_empty() {
            streams.push(view.rows(&kept, &self.rows).await?);
        }
        let schema = arrow_types::schema(&columns, Nanos::Timestamp);
        let parts = rowsmith_table::zip(streams, self.rows.len(), usize::MAX);
        let whole = parts.map(move |step| {
            let (count, parts) = step?;
            let parts = Vec::from_iter(parts.iter().map(ArraysByName::new));
            let find = |column: &Field| {
                let found = parts.iter().find_map(|part| part.get(&column.name));
                found.cloned().ok_or_else(|| Error::internal("a column was neither set nor read"))
            };
            batch_of(&schema, columns.iter().map(find).collect::<Result<_>>()?, count)
        });
        Ok(whole.into_stream().boxed())
    }
}
