//! Puts new values into old rows, and takes rows out.

use arrow::array::{
    Array, ArrayData, ArrayRef, BooleanBufferBuilder, Capacities, MutableArrayData, RecordBatch,
    make_array,
};
use arrow::datatypes::DataType;
use roaring::RoaringBitmap;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Values;

use crate::batch_of;
use crate::positions::Positions;
use crate::sizing::batch_bytes;

/// All new values for a file group, handed out front to back.
pub struct Patches {
    positions: Positions,
    values: Values,
    held: Option<RecordBatch>,
}

impl Patches {
    /// `values` hold one row for each of the `positions`.
    pub fn new(positions: RoaringBitmap, values: Values) -> Self {
        Self { positions: Positions::new(positions), values, held: None }
    }

    /// No new values.
    pub fn none() -> Self {
        Self::new(RoaringBitmap::new(), Box::new(std::iter::empty()))
    }

    /// The patch for the rows from the last call's end up to `end`, or up to an earlier position
    /// if it has reached `max_bytes` there. Returns that end too.
    pub fn until(&mut self, end: u64, max_bytes: u64) -> Result<(u64, Patch)> {
        let (mut positions, mut values, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some(next) = self.positions.peek().filter(|next| u64::from(*next) < end) {
            if bytes > max_bytes {
                return Ok((next.into(), Patch::new(&positions, &values)));
            }
            let batch = self.held.take().map(Ok).or_else(|| self.values.next());
            let batch =
                batch.ok_or_else(|| Error::internal("an update has fewer values than rows"))??;
            let before = positions.len();
            self.positions.take(batch.num_rows(), end).for_each(|run| positions.extend(run));
            let (count, rows) = (positions.len() - before, batch.num_rows());
            self.held = (count < rows).then(|| batch.slice(count, rows - count));
            bytes += batch_bytes(&batch.slice(0, count)) as u64;
            values.extend((count > 0).then(|| batch.slice(0, count)));
        }
        Ok((end, Patch::new(&positions, &values)))
    }
}

/// New values for some positions of a file group.
#[derive(Debug, Clone, Default)]
pub struct Patch {
    positions: std::sync::Arc<[u32]>,
    /// Each batch, after the index in `positions` of its first row.
    values: Vec<(usize, RecordBatch)>,
}

impl Patch {
    /// `values` hold one row for each of the ascending `positions`.
    pub fn new(positions: &[u32], values: &[RecordBatch]) -> Self {
        let indexed = values.iter().scan(0, |next, batch| {
            Some((std::mem::replace(next, *next + batch.num_rows()), batch.clone()))
        });
        Self { positions: positions.into(), values: indexed.collect() }
    }

    /// The patch of one of the columns.
    pub fn column(&self, index: usize) -> Result<Self> {
        let project = |(first, batch): &(usize, RecordBatch)| {
            Ok((*first, batch.project(&[index]).map_err(Error::internal_from)?))
        };
        let values = self.values.iter().map(project).collect::<Result<_>>()?;
        Ok(Self { positions: self.positions.clone(), values })
    }

    /// How many positions in `rows` it changes.
    pub fn count(&self, rows: &std::ops::Range<u64>) -> u64 {
        (self.rank(rows.end) - self.rank(rows.start)) as u64
    }

    /// The positions that it changes.
    pub fn positions(&self) -> impl Iterator<Item = u64> {
        self.positions.iter().map(|position| u64::from(*position))
    }

    /// Their values.
    pub fn values(&self) -> impl Iterator<Item = &RecordBatch> {
        self.values.iter().map(|(_, batch)| batch)
    }

    /// Its values, if it has one for each of `rows` and so needs no old ones.
    pub fn replacing(&self, rows: &std::ops::Range<u64>) -> Option<Vec<RecordBatch>> {
        let count = rows.end - rows.start;
        (self.positions.len() as u64 == count && self.count(rows) == count)
            .then(|| self.values().cloned().collect())
    }

    /// The rows of `old`, which start at position `start`, with the new values in place.
    ///
    /// It returns several batches where one could grow too large.
    pub fn apply(&self, start: u64, old: &RecordBatch) -> Result<Vec<RecordBatch>> {
        let (mut next, end) = (self.rank(start), self.rank(start + old.num_rows() as u64));
        let offset = |index: usize| {
            usize::try_from(u64::from(self.positions[index]) - start).map_err(Error::internal)
        };
        let (mut patched, mut done) = (Vec::new(), 0);
        while next < end {
            let holder = self.values.partition_point(|(first, _)| *first <= next) - 1;
            let (first, new) = &self.values[holder];
            let last = end.min(first + new.num_rows());
            let until = if last == end { old.num_rows() } else { offset(last)? };
            let rows = (next..last).map(|index| Ok(offset(index)? - done));
            let rows = rows.collect::<Result<Vec<_>>>()?;
            let (old, new) = (old.slice(done, until - done), new.slice(next - first, rows.len()));
            let columns = old.columns().iter().zip(new.columns());
            let columns =
                columns.map(|(old, new)| replace(old, &rows, new)).collect::<Result<_>>()?;
            patched.push(batch_of(new.schema_ref(), columns, old.num_rows())?);
            (next, done) = (last, until);
        }
        patched.extend((done < old.num_rows()).then(|| old.clone()));
        Ok(patched)
    }

    fn rank(&self, position: u64) -> usize {
        self.positions.partition_point(|changed| u64::from(*changed) < position)
    }
}

fn replace(old: &ArrayRef, rows: &[usize], new: &ArrayRef) -> Result<ArrayRef> {
    const OLD: usize = 0;
    const NEW: usize = 1;
    if rows.len() == old.len() {
        return Ok(new.clone());
    }
    let (old_data, new_data) = (old.to_data(), new.to_data());
    // Left to grow by doubling, the bytes would be copied twice more and fragment the heap.
    let capacity = match old.data_type() {
        DataType::Utf8 | DataType::Binary => {
            let bytes =
                |data: &ArrayData| data.get_slice_memory_size().map_err(Error::internal_from);
            Capacities::Binary(old.len(), Some(bytes(&old_data)? + bytes(&new_data)?))
        }
        _ => Capacities::Array(old.len()),
    };
    let mut merged = MutableArrayData::with_capacities(vec![&old_data, &new_data], false, capacity);
    let (mut copied, mut taken) = (0, 0);
    for run in rows.chunk_by(|a, b| a + 1 == *b) {
        merged.try_extend(OLD, copied, run[0]).map_err(Error::internal_from)?;
        merged.try_extend(NEW, taken, taken + run.len()).map_err(Error::internal_from)?;
        (copied, taken) = (run[0] + run.len(), taken + run.len());
    }
    merged.try_extend(OLD, copied, old.len()).map_err(Error::internal_from)?;
    Ok(make_array(merged.freeze()))
}

/// The positions of a file group's rows that are left out.
#[derive(Debug, Clone, Default)]
pub struct Removal(std::sync::Arc<RoaringBitmap>);

impl Removal {
    /// Leaves out the rows at `positions`.
    pub fn new(positions: RoaringBitmap) -> Self {
        Self(positions.into())
    }

    /// How many of `rows` it leaves out.
    pub fn count(&self, rows: &std::ops::Range<u64>) -> u64 {
        self.0.range_cardinality(narrow(rows.start)..narrow(rows.end))
    }

    /// What is left of `rows`, which start at position `start`.
    pub fn apply(&self, start: u64, rows: &RecordBatch) -> Result<RecordBatch> {
        let span = start..start + rows.num_rows() as u64;
        if self.count(&span) == 0 {
            return Ok(rows.clone());
        }
        let mut kept = BooleanBufferBuilder::new(rows.num_rows());
        kept.append_n(rows.num_rows(), true);
        for position in self.0.range(narrow(span.start)..narrow(span.end)) {
            kept.set_bit((position - narrow(start)) as usize, false);
        }
        crate::rows_where(rows, &kept.finish())
    }
}

fn narrow(position: u64) -> u32 {
    u32::try_from(position).unwrap_or(u32::MAX)
}
