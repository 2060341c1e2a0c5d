//! Finds the rows in which two readings differ.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt};
use rowsmith_compute::filter::differing;
use rowsmith_compute::last_numbers;
use rowsmith_domain::Result;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::index::overlapping;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_ports::Batches;
use rowsmith_table::rows_alike_by_column;

use super::View;

/// So many rows of a group cost less to decode than all its pages cost to compare.
pub(crate) const FEW_ROWS: u64 = 64;

impl View {
    /// Those of `rows`, live both here and in `before`, in which one of `columns` differs.
    pub(crate) async fn changed_since(
        &self,
        before: &Self,
        columns: &[Field],
        rows: &RowIds,
    ) -> Result<RowIds> {
        Ok(in_any(&self.changed_by_column(before, columns, rows).await?))
    }

    /// For each of `columns`, those of `rows`, live both here and in `before`, in which it differs.
    /// Files and pages that both have are not decoded.
    pub(crate) async fn changed_by_column(
        &self,
        before: &Self,
        columns: &[Field],
        rows: &RowIds,
    ) -> Result<Vec<RowIds>> {
        let mut doubts = BTreeMap::<Vec<usize>, RowIds>::new();
        for group in &self.plan().groups {
            let range = group.require_row_range()?;
            if !rows.overlaps(range) {
                continue;
            }
            for earlier in overlapping(&before.plan().groups, range) {
                let shared = rows.within(range).within(earlier.require_row_range()?);
                let doubt = self.in_doubt(group, (before, earlier), columns, shared).await?;
                *doubts.entry(doubt.columns).or_default() |= &doubt.rows;
            }
        }
        let mut changed = vec![RowIds::default(); columns.len()];
        for (places, rows) in doubts.into_iter().filter(|(places, _)| !places.is_empty()) {
            let columns = Vec::from_iter(places.iter().map(|at| columns[*at].clone()));
            let rows = before.live(&self.live(&rows).await?).await?;
            let old = before.cells(&columns, &rows).await?;
            let new = self.cells(&columns, &rows).await?;
            let found = differences(old, new, columns.len(), rows.len()).await?;
            places.into_iter().zip(found).for_each(|(at, rows)| changed[at] |= &rows);
        }
        Ok(changed)
    }

    /// What files and pages leave open of `columns` of `rows`, which `group` and `earlier` hold.
    async fn in_doubt(
        &self,
        group: &FileGroup,
        (before, earlier): (&Self, &FileGroup),
        columns: &[Field],
        rows: RowIds,
    ) -> Result<Doubt> {
        let sources = self.plan().sources(group, columns)?;
        let earlier_sources = before.plan().sources(earlier, columns)?;
        let is_moved = |at: &usize| sources[*at] != earlier_sources[*at];
        let moved = Vec::from_iter((0..columns.len()).filter(is_moved));
        if moved.is_empty() || rows.len() <= FEW_ROWS {
            return Ok(Doubt { columns: moved, rows });
        }
        let columns = Vec::from_iter(moved.iter().map(|at| columns[*at].clone()));
        let alike = rows_alike_by_column((&self.job, group), (&before.job, earlier), &columns);
        let first = group.require_row_range()?.first;
        let mut doubt = Doubt::default();
        for (at, alike) in moved.into_iter().zip(alike.await?) {
            let open = &rows - &RowIds::at(first, &alike);
            if !open.is_empty() {
                doubt.columns.push(at);
                doubt.rows |= &open;
            }
        }
        Ok(doubt)
    }
}

/// Cells that must be decoded to be compared.
#[derive(Default)]
struct Doubt {
    /// Their positions among those that are compared.
    columns: Vec<usize>,
    rows: RowIds,
}

/// The rows that are in any of `sets`.
pub(crate) fn in_any<'a>(sets: impl IntoIterator<Item = &'a RowIds>) -> RowIds {
    let mut all = RowIds::default();
    sets.into_iter().for_each(|rows| all |= rows);
    all
}

/// For each of `width` columns, the rows in which two streams of the same `count` rows differ, bit
/// for bit. `old` comes from [`View::cells`], which names its rows.
pub(crate) async fn differences(
    old: Batches,
    new: Batches,
    width: usize,
    count: u64,
) -> Result<Vec<RowIds>> {
    let mut changed = vec![RowIds::default(); width];
    let mut pairs = rowsmith_table::zip(vec![old, new], count, usize::MAX).boxed();
    while let Some((_, pair)) = pairs.try_next().await? {
        let row_ids = last_numbers(&pair[0]);
        for (column, rows) in changed.iter_mut().enumerate() {
            let differs = differing(pair[0].column(column), pair[1].column(column))?;
            rows.extend(&Vec::from_iter(differs.set_indices().map(|row| row_ids[row])))?;
        }
    }
    Ok(changed)
}
