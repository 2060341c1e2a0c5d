//! Numbers kept as one bitmap of rows for each of their bits.

use std::ops::Range;

use roaring::RoaringBitmap;
use rowsmith_domain::Result;

use super::values::Values;
use super::wire::{Cursor, serialized};

/// Each span costs two passes over all slices, so more than this many are looked up as one.
const MAX_SPANS: usize = 16;

/// One bit for each row of a file. Unlike a compressed bitmap, it is quickly set in any order.
#[derive(Clone)]
pub(super) struct Bits(Vec<u32>);

impl Bits {
    pub(super) fn new(rows: u32) -> Self {
        Self(vec![0; rows.div_ceil(u32::BITS) as usize])
    }

    pub(super) fn set(&mut self, row: u32) {
        self.0[(row / u32::BITS) as usize] |= 1 << (row % u32::BITS);
    }

    pub(super) fn to_bitmap(&self) -> RoaringBitmap {
        let rows = self.0.iter().zip(0_u32..).flat_map(|(word, number)| {
            ones(u64::from(*word)).map(move |bit| number * u32::BITS + bit)
        });
        rows.collect()
    }
}

/// The places of the bits that are set in `word`, ascending.
fn ones(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(bit)
    })
}

/// Shows some rows of a file, each with its number.
pub(super) type Pass<'a> = &'a dyn Fn(&mut dyn FnMut(u32, u64)) -> Result<()>;

/// Shows the stored form of the `count` slices of the numbers of `pass`, the lowest first. Each
/// pass makes as many as fit the memory of `values`.
pub(super) fn each_slice(
    values: &Values<'_>,
    count: u32,
    pass: Pass<'_>,
    mut visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let at_once = (values.memory / (values.rows as usize / 8 + 1)).max(1);
    for first in (0..count).step_by(at_once) {
        let mut slices = vec![Bits::new(values.rows); at_once.min((count - first) as usize)];
        pass(&mut |row, number| {
            for bit in ones(number >> first) {
                let Some(slice) = slices.get_mut(bit as usize) else { break };
                slice.set(row);
            }
        })?;
        for slice in slices {
            visit(&serialized(slice.to_bitmap())?)?;
        }
    }
    Ok(())
}

/// How many slices hold the numbers up to `max`.
pub(super) fn count_for(max: u64) -> u32 {
    u64::BITS - max.leading_zeros()
}

#[derive(Default)]
pub(super) struct Slices {
    /// The rows that have a number.
    pub(super) present: RoaringBitmap,
    slices: Vec<RoaringBitmap>,
}

impl Slices {
    /// Reads `count` slices of the rows `present`, which are among so many `rows`.
    pub(super) fn parse(
        cursor: &mut Cursor<'_>,
        present: RoaringBitmap,
        count: usize,
        rows: u32,
    ) -> Option<Self> {
        if count > u64::BITS as usize {
            return None;
        }
        let slices = (0..count).map(|_| cursor.bitmap(rows)).collect::<Option<_>>()?;
        Some(Self { present, slices })
    }

    /// The rows whose numbers are in one of `spans`, and perhaps some between those.
    pub(super) fn within(&self, mut spans: Vec<Range<i128>>) -> RoaringBitmap {
        spans.retain(|span| !span.is_empty() && span.end > 0);
        if spans.len() > MAX_SPANS {
            let hull = spans.drain(..).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            spans.extend(hull);
        }
        let mut rows = RoaringBitmap::new();
        for span in spans {
            rows |= self.at_least(span.start) - self.at_least(span.end);
        }
        rows
    }

    fn at_least(&self, bound: i128) -> RoaringBitmap {
        if bound >= 1 << self.slices.len() {
            return RoaringBitmap::new();
        }
        // After each step these are the rows whose bits so far are at least the bound's.
        let mut rows = self.present.clone();
        if bound > 0 {
            for (bit, slice) in self.slices.iter().enumerate() {
                if (bound >> bit) & 1 == 1 { rows &= slice } else { rows |= slice }
            }
        }
        rows
    }

    pub(super) fn number_of(&self, row: u32) -> u64 {
        let bits = self.slices.iter().rev().map(|slice| u64::from(slice.contains(row)));
        bits.fold(0, |higher, bit| (higher << 1) | bit)
    }
}
