//! A change that runs on many machines: a driver cuts it into shares, and workers route rows to
//! them. A share is then staged like any other change, from its own plan.

mod buckets;
mod cluster;
mod drive;
mod route;

use rowsmith_domain::commit::{CommitMessage, Tally};
use rowsmith_domain::plan::Plan;
use rowsmith_domain::{Error, Result};

pub use self::buckets::{BucketShares, SourceRouter, plan_buckets};
pub use self::cluster::{BackfillShare, Cluster, Finished};
pub(super) use self::drive::conclude_shares;
pub use self::drive::{commit_shares, run_shares};
pub use self::route::{BucketRouter, KeyRouter, Parts, by_row_id, plan_write};
use crate::changing::{Basis, Intent, Staged, kind_of, require_row_ids};
use crate::reading::{Extent, require_own_rows};
use crate::table::{Handle, Opened};

/// Captures the latest snapshot for a caller who may change its rows: `by_row_id`, or as it finds them.
pub async fn plan_change(handle: &Handle, by_row_id: bool) -> Result<Plan> {
    let basis = Basis::open(handle).await?;
    if by_row_id {
        require_row_ids(&basis.table, "a distributed change")?;
    } else {
        require_shares_of_files(&basis.table)?;
        require_own_rows(&basis.table, Extent::Everything).await?;
    }
    let mut plan = basis.plan(Extent::Everything).await?;
    plan.schema = basis.stored_schema().await?;
    Ok(plan)
}

/// Refuses a table whose rows cannot be changed file by file, each by one worker.
fn require_shares_of_files(table: &Opened) -> Result<()> {
    let kind = kind_of(&table.schema);
    if kind.writes_versions() {
        return Err(Error::invalid("a table with a primary key is changed bucket by bucket"));
    }
    kind.check(table, Intent::Match)
}

/// Makes what all shares of `plan` have `staged` one operation, without messages if no share changed
/// a row. A share that got no rows of the source was still searched for the keys.
pub fn as_one(mut staged: Staged, plan: &Plan) -> Staged {
    let (mut idle, busy): (Vec<_>, Vec<_>) =
        std::mem::take(&mut staged.messages).into_iter().partition(CommitMessage::is_idle);
    staged.messages = busy;
    let Some((first, others)) = staged.messages.split_first_mut() else { return staged };
    for message in others.iter_mut().chain(&mut idle) {
        message.operation = first.operation;
        message.tally = None;
        let premises = std::mem::take(&mut message.premises);
        // Each message says for itself whether its bucket was read.
        message.premises.reads_bucket = premises.reads_bucket;
        first.premises.absorb(premises);
    }
    for cells in first.premises.cells.iter_mut().filter(|cells| cells.are_keys) {
        cells.rows = plan.row_ids();
    }
    Tally::attach(staged.changes, &mut staged.messages);
    staged
}
