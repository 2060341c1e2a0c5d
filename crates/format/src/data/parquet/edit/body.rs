//! The inside of a flat column's page: which rows have a value, and then those values.

use parquet::basic::Encoding;

use super::hybrid;
use crate::data::parquet::page::Page;

/// A row of a page, and its new value unless that is null.
pub(super) type Change<T> = (usize, Option<T>);

/// For each row, 1 if it has a value and 0 if it is null.
pub(super) struct Levels {
    levels: Vec<u32>,
    is_stored: bool,
}

impl Levels {
    /// Takes them off the front of the `body` of `page`. A column that is not `nullable` has none.
    pub(super) fn take(page: &Page, body: &mut &[u8], nullable: bool) -> Option<Self> {
        let rows = page.rows().try_into().ok()?;
        let levels = match page.header.encodings[1] {
            _ if !nullable => vec![1; rows],
            Some(Encoding::RLE) => {
                let length = u32::from_le_bytes(body.split_off(..4)?.try_into().ok()?);
                hybrid::decode(body.split_off(..length.try_into().ok()?)?, 1, rows)?
            }
            _ => return None,
        };
        Some(Self { levels, is_stored: nullable })
    }

    /// The start of a body that has these levels.
    pub(super) fn start_body(&self, body: &mut Vec<u8>) -> Option<()> {
        body.clear();
        if self.is_stored {
            body.resize(4, 0);
            hybrid::encode(&self.levels, 1, body);
            let length = u32::try_from(body.len() - 4).ok()?;
            body[..4].copy_from_slice(&length.to_le_bytes());
        }
        Some(())
    }

    pub(super) fn each_has_value(&self) -> impl Iterator<Item = bool> {
        self.levels.iter().map(|level| *level == 1)
    }

    pub(super) fn values(&self) -> usize {
        values_in(&self.levels)
    }

    /// Makes the ascending `changes`, and puts the values that the rows then have into `new`.
    /// `take_old` gives so many of the old values, front to back.
    pub(super) fn change<'a, T: Copy + 'a>(
        &mut self,
        changes: &[Change<impl AsRef<[T]>>],
        mut take_old: impl FnMut(usize) -> Option<&'a [T]>,
        new: &mut Vec<T>,
    ) -> Option<()> {
        new.clear();
        let mut done = 0;
        for (row, value) in changes {
            new.extend_from_slice(take_old(values_in(self.levels.get(done..*row)?))?);
            let level = self.levels.get_mut(*row)?;
            take_old(values_in(&[std::mem::replace(level, value.is_some().into())]))?;
            new.extend_from_slice(value.as_ref().map_or(&[], AsRef::as_ref));
            done = row + 1;
        }
        new.extend_from_slice(take_old(values_in(&self.levels[done..]))?);
        Some(())
    }
}

fn values_in(levels: &[u32]) -> usize {
    levels.iter().filter(|level| **level == 1).count()
}
