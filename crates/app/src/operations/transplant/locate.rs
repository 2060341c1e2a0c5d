//! Finds the row of the table that each edit is about.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use futures::future::ready;
use futures::{StreamExt, TryStreamExt, stream};
use rowsmith_compute::key_bounds::KeyBounds;
use rowsmith_compute::sort::{Sorted, Sorter};
use rowsmith_compute::spill::{Shelf, Shelved};
use rowsmith_compute::{column_of, last_numbers, numbered, rows_where};
use rowsmith_domain::Result;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::expr::{Comparison, Predicate, Test};
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_ports::Batches;

use super::Lineage;
use super::edits::{Edits, Effect};
use crate::changing::Mutation;
use crate::reading::{Pairing, Step};

/// The column in which an edit has the number of its row.
const NUMBER: &str = "_KEY_number";
/// So many columns of a key narrow the search. Further ones would cost more than they spare.
const SEARCHED_COLUMNS: usize = 4;

/// Edits, by whether the table has their rows.
pub(super) struct Located {
    /// The rows that were found.
    pub(super) rows: RowIds,
    /// Their edits in the same order, each with that number last.
    pub(super) found: Sorted,
    pub(super) missing: Vec<Shelved>,
    /// Whether a missing row is certainly deleted. Else it may live on with other values.
    pub(super) are_missing_deleted: bool,
}

/// A way to recognise a row.
struct Search<'a> {
    key: &'a [Field],
    /// Which of the table's rows may be meant.
    among: Predicate,
    /// Whether the key names one row. Else any of the equal rows will do, and a new row is new
    /// although it equals another.
    is_unique: bool,
}

/// Looks by what names a row, and then by the caller's key or by all its values.
pub(super) async fn locate(
    mutation: &mut dyn Mutation,
    edits: &Edits<'_>,
    lineage: &Lineage,
) -> Result<Located> {
    let ids = |comparison| {
        let end = Datum::Int(lineage.shared_ids_end);
        Predicate::Test(Field::row_id(), Test::Compare(comparison, end))
    };
    let by = |key, among| Search { key, among, is_unique: true };
    let whole = |among| Search { key: &edits.columns, among, is_unique: false };
    let mut searches = Vec::new();
    let has_ids = edits.identity.iter().any(Field::is_row_id);
    if has_ids {
        searches.push(by(&edits.identity[..], ids(Comparison::Less)));
    } else if !edits.identity.is_empty() {
        searches.push(by(&edits.identity[..], Predicate::ALWAYS));
    }
    if !edits.on.is_empty() {
        searches.push(by(&edits.on[..], Predicate::ALWAYS));
    } else if edits.identity.is_empty() {
        searches.push(whole(Predicate::ALWAYS));
    } else if has_ids && lineage.rows_may_have_moved {
        searches.push(whole(ids(Comparison::AtLeast)));
    }

    let room = mutation.table().room();
    let mut finder = Finder { rows: RowIds::default(), found: Sorter::new(&room) };
    let mut missing: Option<Vec<Shelved>> = None;
    for search in &searches {
        let open = || match &missing {
            Some(shelved) => stream::iter(shelved.clone()).map(|edits| edits.get()).boxed(),
            None => edits.all(),
        };
        let (for_bounds, for_pairs) = (open(), open());
        let condition = search.condition(for_bounds).await?;
        missing = Some(finder.find(mutation, search, condition, for_pairs).await?);
    }
    Ok(Located {
        rows: finder.rows,
        found: finder.found.finish()?,
        missing: missing.unwrap_or_default(),
        are_missing_deleted: searches.iter().all(|search| search.is_unique),
    })
}

impl Search<'_> {
    /// Which of `edits` it looks for.
    fn wanted(&self, edits: &RecordBatch) -> Result<BooleanBuffer> {
        if self.is_unique {
            return Ok(BooleanBuffer::new_set(edits.num_rows()));
        }
        Ok(!&Effect::Insert.among(edits)?)
    }

    /// A condition that the rows of `edits` meet; none if it looks for none.
    async fn condition(&self, mut edits: Batches) -> Result<Option<Predicate>> {
        // A condition knows one zero and one NaN, and a key more.
        let is_searchable =
            |column: &&Field| column.kind().is_ordered() && !column.kind().is_float();
        let columns = Vec::from_iter(self.key.iter().filter(is_searchable).take(SEARCHED_COLUMNS));
        let mut bounds = Vec::from_iter(columns.iter().map(|_| KeyBounds::default()));
        let mut count = 0;
        while let Some(batch) = edits.try_next().await? {
            let wanted = rows_where(&batch, &self.wanted(&batch)?)?;
            count += wanted.num_rows();
            for (bounds, column) in bounds.iter_mut().zip(&columns) {
                bounds.add(column_of(&wanted, column)?)?;
            }
        }
        if count == 0 {
            return Ok(None);
        }
        let tests = columns.iter().zip(bounds).map(|(column, of)| of.condition(column, true));
        Ok(Some(Predicate::All(tests.chain([self.among.clone()]).collect())))
    }
}

/// What the searches have found so far.
struct Finder {
    rows: RowIds,
    found: Sorter,
}

impl Finder {
    /// Pairs `edits` with the rows that meet `condition` and that no other edit has. Returns the
    /// edits that are left.
    async fn find(
        &mut self,
        mutation: &mut dyn Mutation,
        search: &Search<'_>,
        condition: Option<Predicate>,
        mut edits: Batches,
    ) -> Result<Vec<Shelved>> {
        let room = mutation.table().room();
        let mut shelf = Shelf::new(&room);
        let mut missing = Vec::new();
        let mut wanted = Vec::new();
        while let Some(batch) = edits.try_next().await? {
            let is_wanted = search.wanted(&batch)?;
            missing.push(shelf.put(rows_where(&batch, &!&is_wanted)?)?);
            wanted.push(shelf.put(rows_where(&batch, &is_wanted)?)?);
        }
        let Some(condition) = condition else { return Ok(missing) };

        let mut stored_key = search.key.to_vec();
        stored_key.retain(|column| !column.is_row_id());
        let taken = self.rows.clone();
        let free = move |rows: RecordBatch| {
            let is_free = last_numbers(&rows).iter().map(|number| !taken.contains(*number));
            ready(rows_where(&rows, &is_free.collect()).map(Step::Inserted))
        };
        let candidates = mutation.keys(&stored_key, &condition, condition.clone()).await?;
        let wanted = stream::iter(wanted).map(|edits| edits.get().map(Step::Deleted));
        let pairing = Pairing {
            key: search.key.to_vec(),
            compared: None,
            is_unique: search.is_unique,
            room,
            zone: mutation.table().ports.clock.zone(),
        };
        let mut steps = pairing.of_unpaired(wanted.chain(candidates.and_then(free)).boxed());
        while let Some(step) = steps.try_next().await? {
            mutation.table().advance(0)?;
            match step {
                Step::Updated { before: edits, after: rows } => {
                    self.rows.extend(last_numbers(&rows))?;
                    let numbers = Arc::clone(rows.column(rows.num_columns() - 1));
                    self.found.push(numbered(&edits, NUMBER, numbers)?)?;
                }
                Step::Deleted(edits) => missing.push(shelf.put(edits)?),
                Step::Inserted(_) => {}
            }
        }
        Ok(missing)
    }
}
