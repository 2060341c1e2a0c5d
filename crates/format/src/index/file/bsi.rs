//! The `bsi` index: the bit slices of the numbers from zero up, and then those of the magnitudes of
//! the negative ones. Agrees with Java's `BitSliceIndexBitmapFileIndex`.

use std::ops::{Bound, Range};

use roaring::RoaringBitmap;
use rowsmith_domain::Result;

use super::key::Key;
use super::slices::{Bits, Slices, count_for, each_slice};
use super::values::Values;
use super::wanted::{Span, Wanted};
use super::wire::{Cursor, Out, serialized};
use super::{RowIndex, all_rows};

const VERSION: u8 = 1;

/// Writes nothing if a value is the least 64-bit integer, which Java's reader takes to be absent.
pub(super) fn write(values: &Values<'_>, out: &mut Out<'_>) -> Result<()> {
    let positive = Half::survey(values, false)?;
    let negative = Half::survey(values, true)?;
    if negative.max == i64::MIN.unsigned_abs() {
        return Ok(());
    }
    out.byte(VERSION)?;
    out.int(values.rows)?;
    positive.write(values, out)?;
    negative.write(values, out)
}

/// The rows whose numbers have one sign.
struct Half {
    is_negative: bool,
    present: RoaringBitmap,
    max: u64,
}

impl Half {
    fn survey(values: &Values<'_>, is_negative: bool) -> Result<Self> {
        let mut present = Bits::new(values.rows);
        let mut max = 0;
        each_magnitude(values, is_negative, &mut |row, magnitude| {
            present.set(row);
            max = magnitude.max(max);
        })?;
        Ok(Self { is_negative, present: present.to_bitmap(), max })
    }

    fn write(self, values: &Values<'_>, out: &mut Out<'_>) -> Result<()> {
        out.byte(u8::from(!self.present.is_empty()))?;
        if self.present.is_empty() {
            return Ok(());
        }
        let is_negative = self.is_negative;
        let count = count_for(self.max);
        out.byte(VERSION)?;
        // The format can take a base off every number. Java's is always zero.
        out.long(0)?;
        out.long(self.max)?;
        out.bytes(&serialized(self.present)?)?;
        out.int(count)?;
        let pass = |visit: &mut dyn FnMut(u32, u64)| each_magnitude(values, is_negative, visit);
        each_slice(values, count, &pass, |slice| out.bytes(slice))
    }
}

fn each_magnitude(
    values: &Values<'_>,
    is_negative: bool,
    visit: &mut dyn FnMut(u32, u64),
) -> Result<()> {
    values.each(|row, key| {
        if let Key::Number(number) = key
            && number.is_negative() == is_negative
        {
            visit(row, number.unsigned_abs());
        }
        Ok(())
    })
}

pub(super) struct SignedSlices {
    positive: Magnitudes,
    negative: Magnitudes,
    rows: u32,
}

#[derive(Default)]
struct Magnitudes {
    /// What has been taken off each.
    base: i128,
    slices: Slices,
}

impl Magnitudes {
    fn parse(cursor: &mut Cursor<'_>, rows: u32) -> Option<Self> {
        if cursor.byte()? == 0 {
            return Some(Self::default());
        }
        cursor.byte().filter(|version| *version == VERSION)?;
        let base = cursor.long()?.into();
        let _max = cursor.long()?;
        let present = cursor.bitmap(rows)?;
        let count = cursor.count()?;
        Some(Self { base, slices: Slices::parse(cursor, present, count, rows)? })
    }

    fn within(&self, spans: impl Iterator<Item = Range<i128>>) -> RoaringBitmap {
        self.slices.within(spans.map(|span| span.start - self.base..span.end - self.base).collect())
    }
}

impl SignedSlices {
    pub(super) fn parse(bytes: &[u8], rows: u32) -> Option<Self> {
        let mut cursor = Cursor::at(bytes, 1)?;
        cursor.expect_rows(rows)?;
        let positive = Magnitudes::parse(&mut cursor, rows)?;
        let negative = Magnitudes::parse(&mut cursor, rows)?;
        Some(Self { positive, negative, rows })
    }

    fn nulls(&self) -> RoaringBitmap {
        all_rows(self.rows) - &self.positive.slices.present - &self.negative.slices.present
    }
}

fn numbers_in(span: &Span<'_>) -> Range<i128> {
    let start = match &span.0 {
        Bound::Included(Key::Number(number)) => i128::from(*number),
        Bound::Excluded(Key::Number(number)) => i128::from(*number) + 1,
        _ => i128::from(i64::MIN),
    };
    let end = match &span.1 {
        Bound::Included(Key::Number(number)) => i128::from(*number) + 1,
        Bound::Excluded(Key::Number(number)) => i128::from(*number),
        _ => i128::from(i64::MAX) + 1,
    };
    start..end
}

impl RowIndex for SignedSlices {
    fn rows(&self, wanted: &Wanted<'_>) -> Option<RoaringBitmap> {
        let Some(spans) = wanted.spans() else { return Some(self.nulls()) };
        let numbers = spans.iter().map(numbers_in);
        let mirrored = spans.iter().map(numbers_in).map(|span| 1 - span.end..1 - span.start);
        Some(self.positive.within(numbers) | self.negative.within(mirrored))
    }

    fn each_row(&self, visit: &mut dyn FnMut(u32, Option<Key<'_>>)) -> Option<()> {
        self.nulls().iter().for_each(|row| visit(row, None));
        for (half, sign) in [(&self.positive, 1), (&self.negative, -1)] {
            for row in &half.slices.present {
                let magnitude = half.base + i128::from(half.slices.number_of(row));
                visit(row, Some(Key::Number(i64::try_from(magnitude * sign).ok()?)));
            }
        }
        Some(())
    }
}
