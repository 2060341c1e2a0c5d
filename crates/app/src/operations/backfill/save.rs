//! Saves a job's values as they are computed, so that a later run need not compute them again.

use arrow::array::RecordBatch;
use futures::future::try_join_all;
use rowsmith_compute::{last_numbers, sizing};
use rowsmith_domain::Result;
use rowsmith_domain::ids::RowRange;
use rowsmith_domain::plan::Plan;
use rowsmith_format::metadata::CONCURRENT_FILES;
use rowsmith_format::saved::{SavedName, SavedWriter, fingerprints};

use super::origins::Origin;
use crate::changing::Assigner;
use crate::operations::jobs::SavedFiles;
use crate::table::Opened;

/// Values are saved once they take this much, however few rows they are. It bounds the memory that
/// they take, here and when they are read back.
const UNSAVED_BYTES: usize = 4 << 20;

/// Where one job saves its values, and how they are computed.
pub(super) struct Saving {
    pub(super) files: SavedFiles,
    /// As in [`SavedName`].
    pub(super) formula: u64,
}

/// Holds the values of at most `most_rows` rows of a plan, and saves them to make room.
pub(super) struct Saver<'a> {
    table: &'a Opened,
    plan: &'a Plan,
    assigner: &'a Assigner,
    saving: &'a Saving,
    most_rows: u64,
    /// One file for each group, with that group's index.
    unsaved: Vec<(usize, SavedWriter)>,
    unsaved_rows: u64,
    unsaved_bytes: usize,
    pub(super) bytes_written: u64,
}

impl<'a> Saver<'a> {
    pub(super) fn new(
        table: &'a Opened,
        plan: &'a Plan,
        assigner: &'a Assigner,
        saving: &'a Saving,
        most_rows: u64,
    ) -> Self {
        Self {
            table,
            plan,
            assigner,
            saving,
            most_rows,
            unsaved: Vec::new(),
            unsaved_rows: 0,
            unsaved_bytes: 0,
            bytes_written: 0,
        }
    }

    /// Saves what it holds if a crash while `rows` more are computed would lose too many.
    pub(super) async fn make_room(&mut self, rows: usize) -> Result<()> {
        if self.unsaved_rows + rows as u64 > self.most_rows {
            self.save().await?;
        }
        Ok(())
    }

    /// Takes the `values` that were computed from `inputs`. Both end in the rows' numbers.
    pub(super) async fn take(&mut self, inputs: &RecordBatch, values: &RecordBatch) -> Result<()> {
        let fingerprints = fingerprints(inputs, &self.assigner.inputs)?;
        let mut taken = 0;
        for piece in sizing::split(values, UNSAVED_BYTES) {
            self.hold(&piece, &fingerprints[taken..][..piece.num_rows()])?;
            taken += piece.num_rows();
            if self.unsaved_bytes >= UNSAVED_BYTES {
                self.save().await?;
            }
        }
        Ok(())
    }

    /// Adds each row of `values` to the file of its group.
    fn hold(&mut self, values: &RecordBatch, fingerprints: &[i64]) -> Result<()> {
        let columns = &self.assigner.columns;
        let numbers = last_numbers(values);
        let mut start = 0;
        while let Some(first) = numbers.get(start) {
            let group = self.plan.group_of(*first)?;
            let group_end = self.plan.groups[group].require_row_range()?.end();
            let end = numbers.partition_point(|number| *number < group_end);
            let mut writer = match self.unsaved.pop_if(|(last, _)| *last == group) {
                Some((_, writer)) => writer,
                None => SavedWriter::new(columns, *first)?,
            };
            let bytes_before = writer.bytes();
            let rows = values.slice(start, end - start);
            let arrays = &rows.columns()[..columns.len()];
            writer.push(&numbers[start..end], arrays, &fingerprints[start..end])?;
            self.unsaved_rows += rows.num_rows() as u64;
            self.unsaved_bytes += writer.bytes() - bytes_before;
            self.unsaved.push((group, writer));
            start = end;
        }
        Ok(())
    }

    /// Saves all that it holds.
    pub(super) async fn save(&mut self) -> Result<()> {
        self.unsaved_rows = 0;
        self.unsaved_bytes = 0;
        let mut files = Vec::new();
        for (group, writer) in std::mem::take(&mut self.unsaved) {
            files.push((self.name_for(group, &writer)?, writer.finish()?));
        }
        for some in files.chunks(CONCURRENT_FILES) {
            let mut writes = Vec::new();
            for (name, content) in some {
                writes.push(self.saving.files.write(name, content.clone()));
            }
            try_join_all(writes).await?;
        }
        let bytes: u64 = files.iter().map(|(_, content)| content.len() as u64).sum();
        self.table.ports.progress.bytes(bytes);
        self.bytes_written += bytes;
        Ok(())
    }

    fn name_for(&self, group: usize, writer: &SavedWriter) -> Result<SavedName> {
        let origin = Origin::of(self.plan, &self.plan.groups[group])?;
        let numbers = writer.span();
        Ok(SavedName {
            formula: self.saving.formula,
            data_file: origin.data_file,
            span: RowRange { first: numbers.first - origin.zero, count: numbers.count },
            rows: writer.rows(),
            id: self.table.ports.ids.next().to_string(),
        })
    }
}
