//! Random histories of every kind of table, against the model.

use rowsmith::{Conflict, Outcome, Result, SnapshotId, Version};
use rowsmith_testkit::{on_executor, three_way};
use serde_json::Value;

use super::model::{Kind, Rows, Subject, expected_lines, lines, listed, sorted_lines};

/// Runs `test` with each kind and `count` seeds, which take turns on the executors.
fn for_seeds(count: u64, test: impl AsyncFn(Subject, Kind, fastrand::Rng, String)) {
    for (seed, executor) in (0..count).zip(["native", "fallback"].into_iter().cycle()) {
        on_executor(executor, async |sandbox| {
            for kind in Kind::ALL {
                let subject = Subject::new(sandbox, kind).await;
                let random = fastrand::Rng::with_seed(seed * 10 + kind as u64);
                Box::pin(test(subject, kind, random, format!("seed {seed}, {kind:?}"))).await;
            }
        });
    }
}

/// `rows` without the lines of a diff that go, and with those that come.
fn applied(rows: &Rows, lines: Vec<Value>) -> Value {
    let mut rows = listed(rows).as_array().unwrap().clone();
    let mut coming = Vec::new();
    for mut line in lines {
        let change = line.as_array_mut().unwrap().pop().unwrap();
        if change == "delete" || change == "update_before" {
            rows.remove(rows.iter().position(|row| *row == line).unwrap());
        } else {
            coming.push(line);
        }
    }
    rows.extend(coming);
    rows.sort_by_key(|row| row[0].as_i64());
    rows.into()
}

/// Whether `outcome` was a conflict. Either way the table must have what the model says.
async fn check_merge(
    subject: &Subject,
    outcome: Result<Outcome>,
    merged: Option<Rows>,
    context: &str,
) -> bool {
    match (&outcome, &merged) {
        (Ok(_), Some(_)) => {}
        (Err(error), None) if matches!(error.conflict(), Some(Conflict::Diverged { .. })) => {}
        _ => panic!("{context}: got {outcome:?}, but the model has {merged:?}"),
    }
    subject.assert_has(merged.as_ref().unwrap_or(&subject.rows), context).await;
    merged.is_none()
}

#[test]
fn applying_a_diff_to_one_version_gives_the_other() {
    for_seeds(2, async |mut subject, _, mut random, context| {
        subject.renumbers = true;
        let mut versions = vec![(SnapshotId(0), Rows::new())];
        for _ in 0..7 {
            subject.change_at_random(&mut random).await;
            versions.push((subject.latest().await, subject.rows.clone()));
        }
        for _ in 0..7 {
            let (start, before) = random.choice(&versions).unwrap();
            let (end, after) = random.choice(&versions).unwrap();
            let context = format!("{context}, from {start} to {end}");
            let diff = subject.table.diff(*start).to(*end);
            let expected = expected_lines(before, after);
            let unkeyed = lines(diff.clone()).await;
            assert_eq!(unkeyed.len(), expected.as_array().unwrap().len(), "{context}");
            assert_eq!(applied(before, unkeyed), listed(after), "{context}");
            assert_eq!(sorted_lines(diff.on(["k"])).await, expected, "{context}");
        }
    });
}

#[test]
fn reverting_the_latest_change_gives_the_version_before_it() {
    for_seeds(2, async |mut subject, _, mut random, context| {
        subject.renumbers = true;
        for _ in 0..3 {
            subject.change_at_random(&mut random).await;
            let (start, before) = (subject.latest().await, subject.rows.clone());
            subject.change_at_random(&mut random).await;
            // A write to a primary-key table may be followed by a compaction.
            if subject.latest().await > start {
                subject.table.revert(start.next()).await.unwrap();
            }
            subject.assert_has(&before, &context).await;
            subject.rows = before;
        }
    });
}

#[test]
fn reverting_an_earlier_change_is_a_three_way_merge() {
    let conflicts = std::cell::Cell::new([0, 0]);
    for_seeds(3, async |mut subject, kind, mut random, context| {
        let (start, before) = (subject.latest().await, subject.rows.clone());
        while subject.latest().await == start {
            subject.change_at_random(&mut random).await;
        }
        let base = subject.rows.clone();
        let is_keyed = !kind.names_its_rows() || random.bool();
        subject.renumbers = is_keyed;
        for _ in 0..4 {
            subject.change_at_random(&mut random).await;
        }
        // Chance alone seldom comes back to a row of the reverted change.
        let changed = base.iter().find(|(k, row)| before.get(k) != Some(row));
        if let Some((k, _)) = changed
            && random.bool()
        {
            subject.set(*k, random.usize(..2), 7).await;
        }
        let outcome = subject.table.revert_on(start.next(), is_keyed.then_some("k")).await;
        let merged = three_way(&base, &subject.rows, &before);
        let mut counts = conflicts.get();
        counts[usize::from(check_merge(&subject, outcome, merged, &context).await)] += 1;
        conflicts.set(counts);
    });
    assert!(conflicts.get().iter().all(|count| *count > 0), "{conflicts:?}");
}

#[test]
fn publishing_is_a_three_way_merge() {
    let conflicts = std::cell::Cell::new([0, 0]);
    for_seeds(3, async |mut main, kind, mut random, context| {
        let is_keyed = !kind.names_its_rows() || random.bool();
        main.renumbers = is_keyed;
        main.table.create_branch("work", Version::Latest).await.unwrap();
        let table = main.table.on_branch("work").await.unwrap();
        let mut branch = Subject { table, next_key: 100, ..main.clone() };
        let base = main.rows.clone();
        for _ in 0..3 {
            main.change_at_random(&mut random).await;
            branch.change_at_random(&mut random).await;
        }
        let outcome = main.table.publish_on("work", is_keyed.then_some("k")).await;
        let merged = three_way(&base, &main.rows, &branch.rows);
        let mut counts = conflicts.get();
        counts[usize::from(check_merge(&main, outcome, merged, &context).await)] += 1;
        conflicts.set(counts);
        branch.assert_has(&branch.rows, &context).await;
    });
    assert!(conflicts.get().iter().all(|count| *count > 0), "{conflicts:?}");
}
