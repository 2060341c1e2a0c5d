//! A file's first records, as one delimiter splits them.

use std::collections::BTreeMap;

use rowsmith_domain::Error;

use super::csv::{Cell, Dialect, filled};
use super::lines::Lines;
use crate::names::Names;

const SAMPLE_RECORDS: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;

pub(super) struct Sample {
    pub(super) dialect: Dialect,
    /// Those that are not blank.
    pub(super) records: Vec<Sampled>,
    /// Why there are no more.
    pub(super) error: Option<Error>,
}

pub(super) struct Sampled {
    pub(super) line: u64,
    pub(super) cells: Vec<Cell>,
    /// Whether a blank record stands right above it.
    pub(super) follows_gap: bool,
}

impl Sampled {
    pub(super) fn filled(&self) -> usize {
        filled(&self.cells)
    }

    /// How many of its cells name a column of the table.
    pub(super) fn known(&self, names: &Names) -> usize {
        self.cells.iter().filter(|cell| names.find(&cell.text).is_some()).count()
    }
}

impl Sample {
    pub(super) fn read(mut lines: Lines, dialect: Dialect) -> Self {
        let mut sample = Self { dialect, records: Vec::new(), error: None };
        let mut bytes = 0;
        let mut follows_gap = false;
        while sample.records.len() < SAMPLE_RECORDS && bytes < SAMPLE_BYTES {
            match dialect.next_record(&mut lines) {
                Ok(Some(split)) if filled(&split.cells) == 0 => follows_gap = true,
                Ok(Some(split)) => {
                    bytes += split.cells.iter().map(|cell| cell.text.len() + 1).sum::<usize>();
                    sample.records.push(Sampled {
                        line: split.line,
                        cells: split.cells,
                        follows_gap,
                    });
                    follows_gap = false;
                }
                Ok(None) => break,
                Err(error) => {
                    sample.error = Some(error);
                    break;
                }
            }
        }
        sample
    }

    /// The commonest number of cells.
    pub(super) fn width(&self) -> usize {
        let mut counts = BTreeMap::<usize, usize>::new();
        for record in &self.records {
            *counts.entry(record.cells.len()).or_default() += 1;
        }
        let commonest = counts.into_iter().max_by_key(|(width, count)| (*count, *width));
        commonest.map_or(0, |(width, _)| width)
    }

    /// Higher for a delimiter that splits more of the records alike.
    pub(super) fn regularity(&self) -> (usize, bool, usize) {
        let width = self.width();
        let alike = self.records.iter().filter(|record| width > 1 && record.cells.len() == width);
        (alike.count(), self.error.is_none(), width)
    }

    /// The most names of the table's columns in one record.
    pub(super) fn most_known(&self, names: &Names) -> usize {
        self.records.iter().map(|record| record.known(names)).max().unwrap_or(0)
    }
}
