//! Finds the rows in which two readings differ.

use futures::{StreamExt, TryStreamExt};
use rowsmith_compute::filter::differing;
use rowsmith_compute::last_numbers;
use rowsmith_domain::Result;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_ports::Batches;

use super::View;

impl View {
    /// Those of `rows`, live both here and in `before`, in which one of `columns` differs.
    pub(crate) async fn changed_since(
        &self,
        before: &Self,
        columns: &[Field],
        rows: &RowIds,
    ) -> Result<RowIds> {
        let rows = before.live(&self.live(rows).await?).await?;
        let old = before.cells(columns, &rows).await?;
        let new = self.cells(columns, &rows).await?;
        let mut changed = RowIds::default();
        for in_column in differences(old, new, columns.len(), rows.len()).await? {
            changed |= &in_column;
        }
        Ok(changed)
    }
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
