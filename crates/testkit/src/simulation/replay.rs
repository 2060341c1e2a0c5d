//! Replays a run's commits on the model.
//!
//! With row ids, a change must have the result that it would have had at its commit. Other tables
//! promise less: a change may have found its rows in any snapshot that was the latest while it ran,
//! as long as those that it changes are still as they were. So a history may have several results.

use std::collections::{BTreeMap, BTreeSet};

use rowsmith::SnapshotId;

use super::deeds::{Deed, Rows};
use super::design::{Design, Kind};

/// What a snapshot did.
pub(super) enum Event<'a> {
    /// It commits the deed of the operation `number`, which began when `started_at` was the latest.
    Done { number: i64, deed: &'a Deed, started_at: SnapshotId },
    /// It changes no row, but gives buckets to the rows that these operations have postponed.
    Placed(BTreeSet<i64>),
}

/// The table at one snapshot.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct State {
    pub(super) rows: Rows,
    /// The postponed rows in the order of their commits, each after its operation's number.
    pending: Vec<(i64, Rows)>,
}

/// One way in which the table may have gone through its snapshots.
pub(super) type Course = BTreeMap<SnapshotId, State>;

/// All courses that `events` allow. In the first, each change found its rows at its commit.
pub(super) fn courses(
    design: &Design,
    first_rows: Rows,
    events: &[(SnapshotId, Event<'_>)],
) -> Vec<Course> {
    let first = State { rows: first_rows, pending: Vec::new() };
    let mut courses = vec![Course::from([(SnapshotId(0), first)])];
    for (id, event) in events {
        let mut longer = Vec::new();
        for course in &courses {
            for state in next_states(design, course, event) {
                let mut course = course.clone();
                course.insert(*id, state);
                longer.push(course);
            }
        }
        courses = longer;
    }
    courses
}

fn next_states(design: &Design, course: &Course, event: &Event<'_>) -> Vec<State> {
    let latest = course.values().next_back().unwrap();
    let mut next = latest.clone();
    let (number, deed, started_at) = match event {
        Event::Done { number, deed, started_at } => (*number, *deed, *started_at),
        Event::Placed(numbers) => {
            for (_, rows) in next.pending.extract_if(.., |(number, _)| numbers.contains(number)) {
                Deed::Write(rows).apply(&mut next.rows, design);
            }
            return vec![next];
        }
    };
    let deed = &resolved(deed, course, design);
    deed.apply(&mut next.rows, design);
    match deed {
        Deed::Restore(id) => return vec![course[id].clone()],
        Deed::Postpone(rows) => next.pending.push((number, rows.clone())),
        // For a changelog, the rows are found and deleted one by one instead.
        Deed::DropPartition(p) if !design.has_changelog() => {
            next.pending.retain(|(_, rows)| rows.values().all(|row| row[3] != *p));
            return vec![next];
        }
        _ => {}
    }
    let mut states = vec![next];
    if design.kind == Kind::RowIds && matches!(deed, Deed::UpdateWhere(_) | Deed::DeleteWhere(_)) {
        for state in sparing_returned_rows(design, course, deed, started_at) {
            if !states.contains(&state) {
                states.push(state);
            }
        }
    }
    // A merge relies on nothing about the rows that it finds gone, as it wants them.
    let may_read_earlier = design.kind != Kind::RowIds || matches!(deed, Deed::Merge(..));
    if may_read_earlier && !deed.only_writes() {
        for (_, earlier) in course.range(started_at..) {
            let mut changed = earlier.rows.clone();
            deed.apply(&mut changed, design);
            let Some(rows) = carried_over(&earlier.rows, &changed, &latest.rows) else { continue };
            let state = State { rows, pending: latest.pending.clone() };
            if !states.contains(&state) {
                states.push(state);
            }
        }
    }
    states
}

/// The results of a `deed` by condition that misses the rows which a revert has brought back since
/// it was planned. They are new rows, and so count as coming after it.
fn sparing_returned_rows(
    design: &Design,
    course: &Course,
    deed: &Deed,
    started_at: SnapshotId,
) -> Vec<State> {
    let latest = course.values().next_back().unwrap();
    let mut returned = Rows::new();
    let mut found = latest.rows.clone();
    let mut states = Vec::new();
    for (_, planned) in course.range(started_at..).rev() {
        returned.extend(found.extract_if(.., |uid, _| !planned.rows.contains_key(uid)));
        let mut rows = found.clone();
        deed.apply(&mut rows, design);
        rows.extend(&returned);
        states.push(State { rows, pending: Vec::new() });
    }
    states
}

/// `deed` in terms of rows, if it names snapshots of `course` to merge.
fn resolved(deed: &Deed, course: &Course, design: &Design) -> Deed {
    match deed {
        Deed::Revert(id) => {
            Deed::Merge(course[id].rows.clone(), course[&id.previous()].rows.clone())
        }
        Deed::Publish(fork, deeds) => {
            let mut theirs = course[fork].rows.clone();
            deeds.iter().for_each(|deed| deed.apply(&mut theirs, design));
            Deed::Merge(course[fork].rows.clone(), theirs)
        }
        other => other.clone(),
    }
}

/// `latest` with the changes from `before` to `after`, if there are some and it has those keys as
/// they were before.
fn carried_over(before: &Rows, after: &Rows, latest: &Rows) -> Option<Rows> {
    let row_with = |rows: &Rows, key: i64| {
        rows.iter().find(|(_, row)| row[0] == key).map(|(uid, row)| (*uid, *row))
    };
    let mut keys = BTreeSet::from_iter(before.values().chain(after.values()).map(|row| row[0]));
    keys.retain(|key| row_with(before, *key) != row_with(after, *key));
    if keys.is_empty() || keys.iter().any(|key| row_with(before, *key) != row_with(latest, *key)) {
        return None;
    }
    let mut rows = latest.clone();
    rows.retain(|_, row| !keys.contains(&row[0]));
    rows.extend(keys.iter().filter_map(|key| row_with(after, *key)));
    Some(rows)
}
