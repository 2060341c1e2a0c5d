//! Narrows two plans to the rows that may differ, reading as little as it can.

use std::collections::{HashMap, HashSet};

use futures::TryStreamExt;
use roaring::RoaringBitmap;
use rowsmith_compute::key_bounds::KeyBounds;
use rowsmith_domain::Result;
use rowsmith_domain::expr::{Predicate, distinct_columns};
use rowsmith_domain::group::FileGroup;
use rowsmith_domain::plan::Routed;
use rowsmith_domain::rows::RowIds;
use rowsmith_domain::types::Field;
use rowsmith_format::deletion::deleted_rows;
use rowsmith_ports::ReadRequest;
use rowsmith_table::rows_alike;

use super::Delta;
use crate::reading::View;

/// The rows that may differ. All others are the same on both sides.
pub(super) struct Suspects {
    pub(super) before: Side,
    pub(super) after: Side,
    /// Whether a row that is gone under its name may live on under another, or under none.
    pub(super) may_be_renamed: bool,
}

/// Some rows of a view.
pub(super) struct Side {
    pub(super) view: View,
    /// Their places, unless they are all of its rows.
    pub(super) rows: Option<Vec<Routed>>,
    /// What their primary keys meet.
    pub(super) keys: Predicate,
}

impl Side {
    fn at(view: &View, rows: Vec<Routed>) -> Self {
        Self { view: view.clone(), rows: Some(rows), keys: Predicate::ALWAYS }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.as_ref().map_or(self.view.plan().groups.is_empty(), Vec::is_empty)
    }
}

impl Delta<'_> {
    pub(super) async fn suspects(&self, identity: &[Field]) -> Result<Suspects> {
        let schema = &self.table.schema;
        if !schema.primary_keys.is_empty() {
            self.by_bucket().await
        } else if schema.has_data_evolution() {
            self.by_row_id().await
        } else {
            self.by_file(identity).await
        }
    }

    /// `columns`, and those that decide whether and how the caller sees them.
    fn watched(&self, columns: &[Field]) -> Vec<Field> {
        let of_lens = self.lens.iter().flat_map(|lens| lens.inputs());
        distinct_columns(columns.iter().cloned().chain(of_lens))
    }

    async fn by_row_id(&self) -> Result<Suspects> {
        let Self { before, after, .. } = *self;
        let old = by_name(before);
        let new = by_name(after);
        let mut touched = RowIds::default();
        for (groups, others) in [(&old, &new), (&new, &old)] {
            for (name, group) in groups {
                if others.get(name) != Some(group) {
                    touched.insert_range(group.require_row_range()?);
                }
            }
        }
        let old = before.live(&touched).await?;
        let new = after.live(&touched).await?;
        let watched = self.watched(&self.compared);
        let changed = after.changed_since(before, &watched, &(&old & &new)).await?;
        let mut gone = &old - &new;
        let mut added = &new - &old;
        let may_be_renamed = !gone.is_empty() && !added.is_empty();
        gone |= &changed;
        added |= &changed;
        Ok(Suspects {
            before: Side::at(before, before.plan().route(&gone)?),
            after: Side::at(after, after.plan().route(&added)?),
            may_be_renamed,
        })
    }

    /// A file is compared with itself, or else with one of as many rows that has taken its place.
    async fn by_file(&self, identity: &[Field]) -> Result<Suspects> {
        let Self { before, after, .. } = *self;
        let watched = self.watched(&[&self.whole[..], identity].concat());
        let old_groups = &before.plan().groups;
        let new_names = by_name(after);
        let mut kept = HashMap::new();
        let mut replaced = HashMap::<_, Vec<usize>>::new();
        for (index, group) in old_groups.iter().enumerate().rev() {
            if new_names.contains_key(group.anchor.name.as_str()) {
                kept.insert(&group.anchor.name, index);
            } else {
                replaced.entry((group.place(), group.rows())).or_default().push(index);
            }
        }
        let mut old = Vec::new();
        let mut new = Vec::new();
        for (index, group) in after.plan().groups.iter().enumerate() {
            let same_file = kept.get(&group.anchor.name).copied();
            let forerunner = || replaced.get_mut(&(group.place(), group.rows()))?.pop();
            let Some(old_index) = same_file.or_else(forerunner) else {
                new.push(Routed::whole(index, group));
                continue;
            };
            let earlier = &old_groups[old_index];
            if earlier == group {
                continue;
            }
            let old_rows = live_in(before, old_index).await?;
            let new_rows = live_in(after, index).await?;
            let mut alike = &old_rows.positions & &new_rows.positions;
            if earlier.row_range() != group.row_range() {
                alike = RoaringBitmap::new();
            } else if same_file.is_none() {
                alike &= rows_alike((&after.job, group), (&before.job, earlier), &watched).await?;
            }
            old.push(old_rows.narrowed(&old_rows.positions - &alike));
            new.push(new_rows.narrowed(&new_rows.positions - &alike));
        }
        let mut gone = Vec::from_iter(replaced.into_values().flatten());
        gone.sort_unstable();
        old.extend(gone.into_iter().map(|index| Routed::whole(index, &old_groups[index])));
        old.retain(|rows| !rows.positions.is_empty());
        new.retain(|rows| !rows.positions.is_empty());
        Ok(Suspects {
            before: Side::at(before, old),
            after: Side::at(after, new),
            may_be_renamed: true,
        })
    }

    /// Only a key that is in a file of just one side can have changed.
    async fn by_bucket(&self) -> Result<Suspects> {
        let Self { table, before, after, .. } = *self;
        let only_in = |view: &View, other: &View| {
            let others = by_name(other);
            let is_own = |group: &&FileGroup| others.get(group.anchor.name.as_str()) != Some(group);
            let own = view.plan().groups.iter().filter(is_own).cloned().collect();
            view.on(table, view.plan().of_groups(own))
        };
        let differing = [only_in(before, after), only_in(after, before)];
        let groups = || differing.iter().flat_map(|view| &view.plan().groups);
        let buckets =
            HashSet::<_>::from_iter(groups().map(|group| (&group.partition, group.bucket)));
        let in_buckets = |view: &View| {
            let mut groups = view.plan().groups.clone();
            groups.retain(|group| buckets.contains(&(&group.partition, group.bucket)));
            view.on(table, view.plan().of_groups(groups))
        };
        let [before, after] = [in_buckets(before), in_buckets(after)];
        let all_rows: u64 = after.plan().groups.iter().map(FileGroup::rows).sum();
        let are_few = groups().map(FileGroup::rows).sum::<u64>() < all_rows / 2;
        let key = table.schema.sort_key()?;
        // A condition takes -0.0 for 0.0, and meets a masked key only as the caller sees it.
        let is_plain = self.lens.is_none() && !key.iter().any(|column| column.kind().is_float());
        let mut keys = Predicate::ALWAYS;
        if are_few && is_plain {
            keys = keys_in(&differing, &key).await?;
        }
        Ok(Suspects {
            before: Side { view: before, rows: None, keys: keys.clone() },
            after: Side { view: after, rows: None, keys },
            may_be_renamed: true,
        })
    }
}

fn by_name(view: &View) -> HashMap<&str, &FileGroup> {
    view.plan().groups.iter().map(|group| (group.anchor.name.as_str(), group)).collect()
}

/// The rows of the group `index` that are not deleted.
async fn live_in(view: &View, index: usize) -> Result<Routed> {
    let group = &view.plan().groups[index];
    let all = Routed::whole(index, group);
    let deleted = deleted_rows(view.job.storage.as_ref(), group).await?;
    Ok(all.narrowed(&all.positions - deleted))
}

/// A condition that every `key` in the files of `views` meets.
async fn keys_in(views: &[View], key: &[Field]) -> Result<Predicate> {
    let mut bounds = Vec::from_iter(key.iter().map(|_| KeyBounds::default()));
    for view in views {
        let mut request = ReadRequest::default();
        request.columns = key.to_vec();
        request.unmerged = true;
        let mut batches = view.executor.read(&view.job, request).await?;
        while let Some(batch) = batches.try_next().await? {
            for (bounds, values) in bounds.iter_mut().zip(batch.columns()) {
                bounds.add(values)?;
            }
        }
    }
    let tests = key.iter().zip(bounds).map(|(column, bounds)| bounds.condition(column, true));
    Ok(Predicate::All(tests.collect()))
}
