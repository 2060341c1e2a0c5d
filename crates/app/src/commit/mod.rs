//! The fourth floor: the commit loop. An attempt is won, lost, or of unknown outcome; only the
//! history settles it.
//!
//! It applies messages and keeps the metadata true. It starts no other work: what follows a commit
//! is the business of the operation.

mod attempt;
mod buckets;
mod catch_up;
mod effect;
mod entry;
mod examine;
mod files;
mod forget_job;
mod hash_indexes;
mod history;
mod iceberg;
mod indexes;
mod jobs;
mod manifests;
mod messages;
mod moving;
mod new_files;
mod patch;
mod rebase;
mod replan;
mod rescaled;
mod restage;
mod restore;
mod run;
mod schema;
mod shared_keys;
mod vectors;

pub(crate) use self::effect::count_dropped;
pub use self::entry::{CommitOptions, abort, check};
pub(crate) use self::entry::{Committed, commit_handed, commit_keeping_files, commit_own};
pub(crate) use self::forget_job::commit_without_job;
pub(crate) use self::iceberg::{check_for_iceberg, refresh_iceberg};
pub(crate) use self::jobs::read_progress;
pub(crate) use self::manifests::{commit_bare_snapshot, commit_live_manifests};
pub(crate) use self::messages::{discard, hand_over};
pub(crate) use self::replan::Replanning;
pub(crate) use self::rescaled::commit_rescaled;
pub(crate) use self::restage::plan_restaging;
pub use self::restage::{Restaging, restage_share};
pub(crate) use self::restore::commit_restore;
use self::run::{Commit, Origin, Subject};
pub(crate) use self::schema::{
    publish_added_columns, publish_first_schema, publish_schema, publish_wider_schema,
};
