//! Narrows conditions to the rows that a group's file indexes leave possible.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;
use rowsmith_domain::Result;
use rowsmith_domain::expr::{Comparison, Predicate, Test};
use rowsmith_domain::file::bounds_carry_over;
use rowsmith_domain::group::{ColumnSource, FileGroup};
use rowsmith_domain::ids::FieldId;
use rowsmith_domain::options::FileIndexKind;
use rowsmith_domain::types::Field;
use rowsmith_format::index::file::{LoadedIndex, StoredIndexes};
use rowsmith_ports::{Claim, Job};

/// Positions of `group` among which are all that match all `filters`. `None` if its indexes rule
/// none out.
pub(crate) async fn indexed_rows(
    job: &Job,
    group: &FileGroup,
    filters: &[&Predicate],
) -> Result<Option<RoaringBitmap>> {
    if !job.settings.files.reads_indexes || !group.files().any(StoredIndexes::exist) {
        return Ok(None);
    }
    let mut tested = Vec::new();
    filters.iter().for_each(|filter| note_tested(filter, &mut tested));
    let indexes = Indexes(Box::pin(load(job, group, &tested)).await?);
    indexes.in_all(filters.iter().copied())
}

/// A column that a condition tests.
struct Tested {
    column: Field,
    /// Whether a test names the values that pass, as a bloom filter needs.
    names_values: bool,
}

fn note_tested(filter: &Predicate, tested: &mut Vec<Tested>) {
    match filter {
        Predicate::All(parts) | Predicate::Any(parts) => {
            parts.iter().for_each(|part| note_tested(part, tested))
        }
        Predicate::Test(column, test) => {
            let names_values = matches!(
                test,
                Test::Compare(Comparison::Equal, _) | Test::In { negated: false, .. }
            );
            match tested.iter_mut().find(|known| known.column.id == column.id) {
                Some(known) => known.names_values |= names_values,
                None => tested.push(Tested { column: column.clone(), names_values }),
            }
        }
        _ => {}
    }
}

/// The indexes of the files that hold the present values of the `tested` columns.
async fn load(
    job: &Job,
    group: &FileGroup,
    tested: &[Tested],
) -> Result<Vec<(FieldId, LoadedIndex)>> {
    let storage = job.storage.as_ref();
    let columns = Vec::from_iter(tested.iter().map(|tested| tested.column.clone()));
    let mut opened: BTreeMap<String, Option<StoredIndexes>> = BTreeMap::new();
    let mut room = job.memory.step(Claim::Waiting).free() as u64;
    let mut loaded = Vec::new();
    for (tested, source) in tested.iter().zip(job.plan.sources(group, &columns)?) {
        let ColumnSource::File(file, stored) = source else { continue };
        if !bounds_carry_over(stored.kind(), tested.column.kind()) {
            continue;
        }
        if !opened.contains_key(&file.name) {
            let indexes = StoredIndexes::open(storage, file, &group.directory).await?;
            opened.insert(file.name.clone(), indexes);
        }
        let Some(indexes) = &opened[&file.name] else { continue };
        for listed in indexes.listed() {
            let size = listed.bytes.end - listed.bytes.start;
            let can_answer = tested.names_values || listed.kind != FileIndexKind::Bloom;
            if listed.name == stored.name && can_answer && size <= room {
                room -= size;
                let index = indexes.load(storage, listed, stored.kind()).await?;
                loaded.extend(index.map(|index| (tested.column.id, index)));
            }
        }
    }
    Ok(loaded)
}

struct Indexes(Vec<(FieldId, LoadedIndex)>);

impl Indexes {
    fn rows(&self, filter: &Predicate) -> Result<Option<RoaringBitmap>> {
        match filter {
            Predicate::All(parts) => self.in_all(parts.iter()),
            Predicate::Any(parts) => {
                let mut found = RoaringBitmap::new();
                for part in parts {
                    let Some(rows) = self.rows(part)? else { return Ok(None) };
                    found |= rows;
                }
                Ok(Some(found))
            }
            Predicate::Test(column, test) => {
                let own = self.0.iter().filter(|(id, _)| *id == column.id);
                common(own.map(|(_, index)| index.rows(test)))
            }
            _ => Ok(None),
        }
    }

    fn in_all<'a>(
        &self,
        parts: impl Iterator<Item = &'a Predicate>,
    ) -> Result<Option<RoaringBitmap>> {
        common(parts.map(|part| self.rows(part)))
    }
}

/// The rows that all `answers` leave.
fn common(
    answers: impl Iterator<Item = Result<Option<RoaringBitmap>>>,
) -> Result<Option<RoaringBitmap>> {
    let mut found: Option<RoaringBitmap> = None;
    for rows in answers {
        found = match (found, rows?) {
            (Some(earlier), Some(rows)) => Some(earlier & rows),
            (earlier, rows) => earlier.or(rows),
        };
    }
    Ok(found)
}
