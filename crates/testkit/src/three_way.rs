//! The model of reverting and publishing.

use std::collections::{BTreeMap, BTreeSet};

/// `ours` with what `theirs` has changed since `base`, unless both changed a cell differently. Each
/// has its rows by their keys.
pub fn three_way<const N: usize>(
    base: &BTreeMap<i64, [i64; N]>,
    ours: &BTreeMap<i64, [i64; N]>,
    theirs: &BTreeMap<i64, [i64; N]>,
) -> Option<BTreeMap<i64, [i64; N]>> {
    let mut merged = BTreeMap::new();
    for key in BTreeSet::from_iter(base.keys().chain(ours.keys()).chain(theirs.keys())) {
        let row = match [base, ours, theirs].map(|rows| rows.get(key).copied()) {
            [Some(base), Some(mut ours), Some(theirs)] => {
                for cell in 0..N {
                    ours[cell] = pick(base[cell], ours[cell], theirs[cell])?;
                }
                Some(ours)
            }
            [base, ours, theirs] => pick(base, ours, theirs)?,
        };
        merged.extend(row.map(|row| (*key, row)));
    }
    Some(merged)
}

fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if theirs == base || theirs == ours { Some(ours) } else { (ours == base).then_some(theirs) }
}
