//! Positions in a file group, handed out run by run, so that adjacent ones cost next to nothing.

use std::ops::Range;

use roaring::RoaringBitmap;

/// The positions of a bitmap, front to back.
pub struct Positions {
    /// What is left of the current run. It is empty only at the end.
    run: Range<u32>,
    rest: roaring::bitmap::IntoIter,
    /// Where most positions stand alone, a search for the end of each run would be wasted.
    looks_for_runs: bool,
}

impl Positions {
    /// All of `positions`, which lie below `u32::MAX`.
    pub fn new(positions: RoaringBitmap) -> Self {
        let span = positions.min().zip(positions.max()).map_or(0, |(min, max)| max - min);
        let looks_for_runs = positions.len() > u64::from(span / 16);
        let mut all = Self { run: 0..0, rest: positions.into_iter(), looks_for_runs };
        all.start_run();
        all
    }

    /// The next one.
    pub fn peek(&self) -> Option<u32> {
        self.run.clone().next()
    }

    /// Takes up to `count` of those below `end`, as runs.
    pub fn take(&mut self, count: usize, end: u64) -> impl Iterator<Item = Range<u32>> {
        let [mut left, end] = [count as u64, end].map(|n| u32::try_from(n).unwrap_or(u32::MAX));
        std::iter::from_fn(move || {
            let start = self.peek().filter(|start| *start < end && left > 0)?;
            self.run.start = self.run.end.min(end).min(start.saturating_add(left));
            let taken = start..self.run.start;
            left -= taken.end - taken.start;
            if self.run.is_empty() {
                self.start_run();
            }
            Some(taken)
        })
    }

    fn start_run(&mut self) {
        let next = match self.looks_for_runs {
            true => self.rest.next_range(),
            false => self.rest.next().map(|position| position..=position),
        };
        self.run = next.map_or(0..0, |run| *run.start()..run.end().saturating_add(1));
    }
}
