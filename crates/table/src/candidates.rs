//! Narrows a filter to the pages that may hold a match.

use roaring::RoaringBitmap;
use rowsmith_domain::datum::Datum;
use rowsmith_domain::expr::{Comparison, Predicate, Test};
use rowsmith_domain::file::bounds_carry_over;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::Field;
use rowsmith_format::data::{OpenFile, positions};

use crate::{GroupReader, Origin};

/// The positions of the group's rows that statistics do not rule out.
pub(crate) fn candidates(group: &GroupReader, filter: &Predicate) -> RoaringBitmap {
    match filter {
        Predicate::All(parts) => {
            parts.iter().fold(group.all_rows(), |rows, part| rows & candidates(group, part))
        }
        Predicate::Any(parts) => {
            parts.iter().fold(RoaringBitmap::new(), |rows, part| rows | candidates(group, part))
        }
        Predicate::Test(column, test) => {
            passing(group, column, test).unwrap_or_else(|| group.all_rows())
        }
        _ => group.all_rows(),
    }
}

fn passing(group: &GroupReader, column: &Field, test: &Test) -> Option<RoaringBitmap> {
    let mut rows = group.all_rows();
    match group.origin(column)? {
        Origin::File(OpenFile::Parquet(file), stored)
            if bounds_carry_over(stored.kind(), column.kind()) =>
        {
            for (page, stats) in file.page_stats(stored) {
                if !test.may_pass(&stats, page.end.saturating_sub(page.start)) {
                    rows.remove_range(positions(&page));
                }
            }
        }
        Origin::Constant(value) if !test.may_pass(&ColumnStats::constant(value.clone(), 1), 1) => {
            rows.clear()
        }
        Origin::Position(first) => {
            // The position of a row id, or the nearer end if the group does not hold it.
            let at = |id: &Datum, past: i128| {
                Some(
                    u32::try_from((id.number()? + past - i128::from(*first)).max(0))
                        .unwrap_or(u32::MAX),
                )
            };
            match test {
                Test::In { values, negated: false } => {
                    rows &= values.iter().filter_map(|id| at(id, 0)).collect::<RoaringBitmap>()
                }
                Test::Compare(op, id) => {
                    let (from, to) = match op {
                        Comparison::Equal => (at(id, 0)?, at(id, 1)?),
                        Comparison::Less | Comparison::AtMost => (0, at(id, 1)?),
                        Comparison::Greater | Comparison::AtLeast => (at(id, 0)?, u32::MAX),
                        Comparison::NotEqual => return None,
                    };
                    rows.remove_range(..from);
                    rows.remove_range(to..);
                }
                _ => {}
            }
        }
        _ => {}
    }
    Some(rows)
}
