//! Setting cells in place: each touched group gets a file with the columns that are set.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures::TryStreamExt;
use rowsmith_compute::datums::datum_at;
use rowsmith_compute::last_numbers;
use rowsmith_domain::commit::rules;
use rowsmith_domain::ids::RowRange;
use rowsmith_domain::options::OnUpdate;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::{ChangeSet, Item};

use super::RowIdMutation;
use crate::changing::NewValues;
use crate::changing::whole_rows::changed_rows;
use crate::reading::View;

/// How many rows of a group are compared first. Mostly they show that a column must be written.
const PROBED_ROWS: usize = 8;

impl RowIdMutation<'_> {
    /// Stages `values` whatever the rows hold now, and counts the rows that had them already.
    pub(crate) async fn set(&mut self, values: &NewValues) -> Result<()> {
        let view = self.view.clone();
        let counting = Box::pin(changed_rows(&view, std::slice::from_ref(values)));
        // Both run to their end, so that no file is finished after a failure's clean-up.
        let (staged, changed) = futures::join!(Box::pin(self.set_uncounted(values)), counting);
        staged?;
        self.updated |= &values.rows;
        self.changed |= &changed?;
        Ok(())
    }

    /// Stages `values`, which the operation that first staged them has counted.
    pub(crate) async fn set_uncounted(&mut self, values: &NewValues) -> Result<()> {
        let routed = self.view.plan().route(&values.rows)?;
        let columns = self.columns_to_store(values).await?;
        self.apply(values, columns, &routed).await
    }

    /// Stages `values`, but in each group only the columns in which one of them is new.
    pub(crate) async fn set_changed(&mut self, values: &NewValues) -> Result<()> {
        let routed = self.view.plan().route(&values.rows)?;
        let columns = self.columns_to_store(values).await?;
        let new_in = self.compare(values, &columns, &routed).await?;
        self.updated |= &values.rows;
        let mut by_columns = BTreeMap::<Vec<usize>, Vec<Routed>>::new();
        for rows in routed {
            let range = self.view.plan().groups[rows.group].require_row_range()?;
            let written = (0..columns.len()).filter(|column| new_in[*column].overlaps(range));
            by_columns.entry(written.collect()).or_default().push(rows);
        }
        // A cell that is not written must still have its value when this commits.
        if by_columns.keys().any(|written| written.len() < columns.len()) {
            self.premises.read(&columns, &values.rows);
        }
        by_columns.remove(&Vec::new());
        for (written, routed) in by_columns {
            let written = written.iter().map(|column| columns[*column].clone()).collect();
            self.apply(values, written, &routed).await?;
        }
        Ok(())
    }

    /// For each of `columns`, rows in which `values` are new: enough of them to show every group
    /// that needs the column written. It also notes every row that changes.
    async fn compare(
        &mut self,
        values: &NewValues,
        columns: &[Field],
        routed: &[Routed],
    ) -> Result<Vec<RowIds>> {
        let mut ranges = Vec::new();
        let mut probed = RowIds::default();
        for rows in routed {
            let range = self.view.plan().groups[rows.group].require_row_range()?;
            probed |= &RowIds::at(range.first, &rows.positions.iter().take(PROBED_ROWS).collect());
            ranges.push(range);
        }
        let mut new_in = values.new_in_each(&self.view, columns, &probed).await?;
        new_in.iter().for_each(|rows| self.changed |= rows);
        let others = &values.rows - &probed;
        let places = columns.iter().enumerate().map(|(index, column)| (column.id, index));
        let places = HashMap::<_, _>::from_iter(places);
        let index_of = |column: &Field| places.get(&column.id).copied();
        for mut round in values.rounds_of_comparing() {
            round.retain(|column| places.contains_key(&column.id));
            let indexes = Vec::from_iter(round.iter().filter_map(index_of));
            let is_in_doubt =
                |range: &RowRange| indexes.iter().any(|index| !new_in[*index].overlaps(*range));
            let in_doubt: RowIds = ranges.iter().copied().filter(is_in_doubt).collect();
            let mut unsettled = &others - &self.changed;
            unsettled |= &(&others & &in_doubt);
            let found = values.new_in_each(&self.view, &round, &unsettled).await?;
            for (index, new) in indexes.into_iter().zip(found) {
                self.changed |= &new;
                new_in[index] |= &new;
            }
        }
        Ok(new_in)
    }

    /// The columns of `values` without those of the partition. A row's partition is its directory,
    /// so they may only repeat it.
    pub(super) async fn columns_to_store(&self, values: &NewValues) -> Result<Vec<Field>> {
        let is_partition_key =
            |column: &Field| self.table.schema.partition_keys.contains(&column.name);
        let (keys, columns): (Vec<_>, Vec<_>) =
            values.columns.iter().cloned().partition(is_partition_key);
        self.table.schema.check_writable(&columns)?;
        if !keys.is_empty() {
            for rows in self.view.plan().route(&values.rows)? {
                self.check_partition(values, &keys, rows).await?;
            }
        }
        Ok(columns)
    }

    async fn check_partition(
        &self,
        values: &NewValues,
        keys: &[Field],
        rows: Routed,
    ) -> Result<()> {
        let plan = self.view.plan();
        let partitioning = &self.table.partitioning;
        let group = &plan.groups[rows.group];
        let stored = partitioning.values(&group.partition)?;
        let rows = RowIds::at(group.require_row_range()?.first, &rows.positions);
        let mut batches = values.read(plan, &[keys, &[Field::row_id()]].concat(), &rows)?;
        while let Some(batch) = batches.try_next().await? {
            for (key, value) in partitioning.columns().iter().zip(&stored) {
                let Some(given) = batch.column_by_name(&key.name) else { continue };
                for (row, row_id) in last_numbers(&batch).iter().enumerate() {
                    if !datum_at(given, row)?.is_same(value) {
                        return Err(moved(*row_id, &partitioning.describe(&group.partition)?, key));
                    }
                }
            }
        }
        Ok(())
    }

    /// Ordinary columns, blobs and vectors go to different files.
    async fn apply(
        &mut self,
        values: &NewValues,
        columns: Vec<Field>,
        routed: &[Routed],
    ) -> Result<()> {
        let settings = &self.table.settings;
        if settings.indexes.on_update == OnUpdate::Refuse {
            let groups = &self.view.plan().groups;
            let partitions = routed.iter().map(|rows| &groups[rows.group].partition);
            let partitions = HashSet::<_>::from_iter(partitions);
            let indexes = self.indexes.iter().filter(|index| partitions.contains(&index.partition));
            rules::check_unindexed(&columns, indexes)?;
        }
        if columns.is_empty() {
            return self.write(values, columns, routed).await;
        }
        let mut by_files = BTreeMap::<_, Vec<Field>>::new();
        for column in columns {
            let files =
                (settings.dedicated.is_blob(&column), settings.dedicated.is_vector(&column));
            by_files.entry(files).or_default().push(column);
        }
        for columns in by_files.into_values() {
            self.write(values, columns, routed).await?;
        }
        Ok(())
    }

    /// Stages one file for each of the `routed` groups. Without `columns`, it only checks that the
    /// rows are live.
    async fn write(
        &mut self,
        values: &NewValues,
        columns: Vec<Field>,
        routed: &[Routed],
    ) -> Result<()> {
        let View { executor, job, .. } = &self.view;
        let mut changes = ChangeSet::default();
        for rows in routed {
            changes.updates.push(values.cells(&job.plan, &columns, rows.clone())?);
        }
        changes.columns = columns;
        let outputs = if changes.columns.is_empty() {
            rowsmith_table::screen(job, &changes).await?
        } else {
            executor.apply(job, changes).await?
        };
        for output in &outputs {
            if let Item::File(file) = &output.item
                && let Some(range) = file.row_range()
            {
                self.assigned.insert(file.name.clone(), values.rows.within(range));
            }
        }
        self.outputs.extend(outputs);
        Ok(())
    }
}

fn moved(row_id: i64, partition: &str, key: &Field) -> Error {
    Error::invalid(format!(
        "row id {row_id} is in partition {partition}, so `{}` cannot be changed; delete the row and \
         write it anew",
        key.name
    ))
}
