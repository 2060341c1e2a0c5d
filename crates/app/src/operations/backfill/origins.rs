//! Between the numbers that rows have in one plan, and the names under which their values are saved.

use std::collections::HashMap;

use rowsmith_domain::Result;
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::ids::RowRange;
use rowsmith_domain::plan::Plan;
use rowsmith_format::saved::{SavedName, digest};

use crate::changing::{RowNames, kind_of};

/// What the saved rows of a group are counted from.
pub(super) struct Origin {
    /// As in [`SavedName`].
    pub(super) data_file: Option<u64>,
    /// The number that the plan has for the id or position 0.
    pub(super) zero: i64,
}

impl Origin {
    pub(super) fn of(plan: &Plan, group: &FileGroup) -> Result<Self> {
        if kind_of(&plan.schema).row_names() == RowNames::Ids {
            return Ok(Self { data_file: None, zero: 0 });
        }
        let zero = group.require_row_range()?.first;
        Ok(Self { data_file: Some(digest(&group.anchor.name)), zero })
    }
}

/// The origins of all groups of a plan.
pub(super) struct Origins(HashMap<Option<u64>, i64>);

impl Origins {
    pub(super) fn of(plan: &Plan) -> Result<Self> {
        let mut zeros = HashMap::new();
        for group in &plan.groups {
            let origin = Origin::of(plan, group)?;
            zeros.insert(origin.data_file, origin.zero);
        }
        Ok(Self(zeros))
    }

    /// The numbers from the first row of the file `name` to its last, unless the plan lacks their
    /// data file.
    pub(super) fn span_of(&self, name: &SavedName) -> Option<RowRange> {
        let zero = self.0.get(&name.data_file)?;
        Some(RowRange { first: zero + name.span.first, count: name.span.count })
    }
}
