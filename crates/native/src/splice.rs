//! Replaces the pages of one column of one row group that hold a changed or removed row.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use rowsmith_compute::patch::{Patch, Removal};
use rowsmith_compute::{batch_of, convert};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use rowsmith_format::data::Fetched;
use rowsmith_format::data::parquet::{
    Chunk, ColumnEncoder, LeafValues, LeafWriter, Outline, ParquetFile,
};
use rowsmith_ports::arrow_types::{self, Nanos};

/// One column of one row group, with the new values for it.
pub(crate) struct Splice {
    pub(crate) file: Arc<ParquetFile>,
    pub(crate) fetched: Fetched,
    pub(crate) row_group: usize,
    pub(crate) leaves: Vec<usize>,
    /// By leaf, which pages are left unread for the store to copy. Without one, all are fetched.
    pub(crate) outlines: Vec<Option<Outline>>,
    /// By leaf, the stored bloom filter that stays true because no row changes. It is fetched too.
    pub(crate) blooms: Vec<Option<Range<u64>>>,
    pub(crate) stored: Field,
    pub(crate) patch: Patch,
    pub(crate) removal: Removal,
}

impl Splice {
    /// One chunk per leaf, or `None` if the column is better encoded anew.
    pub(crate) fn run(self, encoder: &ColumnEncoder) -> Result<Option<Vec<Chunk>>> {
        let Some(mut chunks) = self.chunks(encoder)? else { return Ok(None) };
        self.file.source().decoding(|| {
            for (chunk, bloom) in chunks.iter_mut().zip(&self.blooms) {
                if let Some(bloom) = bloom {
                    chunk.keep_bloom(self.fetched.slice(bloom.clone())?);
                }
            }
            encoder.with_blooms(chunks).map(Some)
        })
    }

    fn chunks(&self, encoder: &ColumnEncoder) -> Result<Option<Vec<Chunk>>> {
        let rows = self.file.row_groups()[self.row_group].clone();
        let Some(chunks) = self.old_chunks()? else { return Ok(None) };
        if !chunks.iter().all(|chunk| encoder.can_copy(chunk)) {
            return Ok(None);
        }
        if !self.touches(&rows) {
            return Ok(Some(chunks));
        }
        // Encoding such a chunk whole keeps its bounds exact, and gives it pages for next time.
        if chunks.iter().any(Chunk::has_only_overall_bounds) {
            return Ok(None);
        }
        let changed = self.patch.positions().map(|position| position - rows.start);
        let values = self.patch.values().map(|batch| Arc::clone(batch.column(0)));
        if let [chunk] = &chunks[..]
            && self.removal.count(&rows) == 0
            && let Some(edited) = chunk.edited(changed, values, encoder)
        {
            return Ok(Some(vec![edited]));
        }
        let plan = |(index, chunk)| Leaf::new(index, chunk, rows.start, self);
        let mut leaves: Vec<Leaf> = chunks.into_iter().enumerate().map(plan).collect();
        self.encode_runs(&mut leaves, encoder)?;
        leaves.into_iter().map(Leaf::finish).collect::<Result<_>>().map(Some)
    }

    /// `None` if the footer has described their pages wrongly.
    fn old_chunks(&self) -> Result<Option<Vec<Chunk>>> {
        let chunk = |(leaf, outline): (&usize, &Option<Outline>)| match outline {
            Some(outline) => outline.chunk(&self.file, &self.fetched),
            None => self.file.chunk(&self.fetched, self.row_group, *leaf).map(Some),
        };
        self.leaves.iter().zip(&self.outlines).map(chunk).collect()
    }

    fn touches(&self, rows: &Range<u64>) -> bool {
        self.patch.count(rows) + self.removal.count(rows) > 0
    }

    /// Decodes the rows that any leaf must encode anew, once, and hands each leaf its share.
    fn encode_runs(&self, leaves: &mut [Leaf], encoder: &ColumnEncoder) -> Result<()> {
        let runs = leaves.iter().flat_map(|leaf| &leaf.runs);
        let edges = Vec::from_iter(
            runs.flat_map(|run| [run.rows.start, run.rows.end]).collect::<BTreeSet<_>>(),
        );
        // Between two edges, a leaf needs either all rows or none.
        let spans = edges.windows(2).map(|pair| pair[0]..pair[1]);
        let spans: Vec<_> =
            spans.filter(|span| leaves.iter().any(|leaf| leaf.needs(span))).collect();
        let mut decoder =
            self.file.decode(self.fetched.clone(), self.row_group, &self.leaves, &spans);

        let column = encoder.column();
        let schema = arrow_types::schema(std::slice::from_ref(column), Nanos::Timestamp);
        let mut decoded = RecordBatch::new_empty(schema.clone());
        for mut span in spans {
            while !span.is_empty() {
                if decoded.num_rows() == 0 {
                    let batch = decoder
                        .next()
                        .ok_or_else(|| Error::internal("a decoder ended early"))??;
                    let array = convert::stored(
                        batch.column(0),
                        &self.stored.data_type,
                        column,
                        Nanos::Timestamp,
                    )?;
                    decoded = batch_of(&schema, vec![array], batch.num_rows())?;
                }
                let count = decoded
                    .num_rows()
                    .min(usize::try_from(span.end - span.start).unwrap_or(usize::MAX));
                for new in self.patch.apply(span.start, &decoded.slice(0, count))? {
                    let rows = span.start..span.start + new.num_rows() as u64;
                    let left = self.removal.apply(span.start, &new)?;
                    if left.num_rows() > 0 {
                        for (leaf, values) in leaves.iter_mut().zip(encoder.leaves(left.column(0))?)
                        {
                            leaf.write(&rows, &values, encoder)?;
                        }
                    }
                    leaves.iter_mut().try_for_each(|leaf| leaf.end_run_at(rows.end))?;
                    span.start = rows.end;
                }
                decoded = decoded.slice(count, decoded.num_rows() - count);
            }
        }
        Ok(())
    }
}

/// Consecutive pages that are encoded anew.
struct Run {
    pages: Range<usize>,
    rows: Range<u64>,
}

/// One leaf column's new chunk, put together front to back.
struct Leaf {
    index: usize,
    old: Chunk,
    /// Those not encoded yet.
    runs: VecDeque<Run>,
    writer: Option<LeafWriter>,
    parts: Vec<Chunk>,
    /// How many of the old pages `parts` stand for.
    pages_done: usize,
}

impl Leaf {
    fn new(index: usize, old: Chunk, first_row: u64, splice: &Splice) -> Self {
        // Pages that use the dictionary are kept or replaced together: a new value would need a
        // new dictionary, and a plain page among them would make Java misread the chunk.
        let dictionary_pages = old.pages().iter().take_while(|page| page.uses_dictionary()).count();
        let ends = (dictionary_pages.max(1)..=old.pages().len())
            .scan(0, |start, end| Some(std::mem::replace(start, end)..end));
        let (mut runs, mut row) = (VecDeque::<Run>::new(), first_row);
        for pages in ends {
            let rows =
                row..row + old.pages()[pages.clone()].iter().map(|page| page.rows()).sum::<u64>();
            row = rows.end;
            match runs.back_mut() {
                _ if !splice.touches(&rows) => {}
                Some(run) if run.pages.end == pages.start => {
                    (run.pages.end, run.rows.end) = (pages.end, rows.end)
                }
                _ => runs.push_back(Run { pages, rows }),
            }
        }
        Self { index, old, runs, writer: None, parts: Vec::new(), pages_done: 0 }
    }

    fn needs(&self, span: &Range<u64>) -> bool {
        let run = self.runs.partition_point(|run| run.rows.end <= span.start);
        self.runs.get(run).is_some_and(|run| run.rows.start <= span.start)
    }

    fn write(
        &mut self,
        rows: &Range<u64>,
        values: &LeafValues,
        encoder: &ColumnEncoder,
    ) -> Result<()> {
        let Some(run) = self.runs.front().filter(|run| run.rows.start <= rows.start) else {
            return Ok(());
        };
        let mut writer = match self.writer.take() {
            Some(writer) => writer,
            None => encoder
                .leaf_writers(self.old.pages()[run.pages.start].uses_dictionary())?
                .swap_remove(self.index),
        };
        writer.write(values)?;
        self.writer = Some(writer);
        Ok(())
    }

    /// Completes the run that ends at `row`, if one does. It may have lost all its rows.
    fn end_run_at(&mut self, row: u64) -> Result<()> {
        let Some(run) = self.runs.pop_front_if(|run| run.rows.end == row) else { return Ok(()) };
        self.copy_until(run.pages.start);
        if let Some(writer) = self.writer.take() {
            self.parts.push(writer.finish()?);
        }
        self.pages_done = run.pages.end;
        Ok(())
    }

    fn copy_until(&mut self, page: usize) {
        if self.pages_done < page {
            self.parts.push(self.old.part(self.pages_done..page));
        }
    }

    fn finish(mut self) -> Result<Chunk> {
        self.copy_until(self.old.pages().len());
        Chunk::join(self.parts)
    }
}
