//! The second floor: from a snapshot to pruned splits, and from those to batches. It does not know
//! who asks.

mod added;
mod branches;
mod changelog;
mod compare;
mod count;
mod delta;
mod history;
mod narrow;
mod prune;
mod readable;
mod rows;
mod select;
mod split;
mod state;
mod version;
mod view;

pub(crate) use self::branches::{
    require_droppable, require_other_branch, require_own_rows, whole_scan,
};
pub(crate) use self::compare::{FEW_ROWS, differences, in_any};
pub use self::delta::CHANGE;
pub(crate) use self::delta::{
    Delta, Pairing, Step, change_column, differing_rows, identity, key_named, lines_of,
};
pub(crate) use self::history::{
    newest_snapshots, next_needed, next_snapshot_for, save_next_snapshot, snapshots_after,
};
pub(crate) use self::narrow::fresh_indexes;
pub(crate) use self::prune::{in_partitions, prune, retained};
pub use self::readable::Query;
pub(crate) use self::readable::{Readable, columns_named};
pub use self::rows::Reading;
pub(crate) use self::rows::{chained, in_given_order, limited, read_through};
pub use self::select::Selection;
pub(crate) use self::select::{Chooser, select};
pub use self::split::Split;
pub(crate) use self::state::{Extent, State, latest_groups};
pub(crate) use self::version::{snapshot_at, snapshot_or_start};
pub(crate) use self::view::{View, deleted_count, live_rows};
