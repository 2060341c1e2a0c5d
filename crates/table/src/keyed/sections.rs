//! Decides which files of a primary-key table a read opens, and which of them it merges.

use std::sync::Arc;

use rowsmith_domain::Result;
use rowsmith_domain::bucket_filter::BucketFilter;
use rowsmith_domain::expr::{Comparison, Predicate, Test};
use rowsmith_domain::keyed::{Keyed, levels, ranges};
use rowsmith_domain::plan::Routed;
use rowsmith_domain::types::Field;
use rowsmith_ports::Job;

/// Files of one bucket that have all versions of their keys.
pub(super) struct Section {
    /// Each run's files by their index in the plan, in the order of their keys.
    runs: Vec<Vec<usize>>,
    /// What the keys of wanted rows meet. A key that fails it may have its latest version elsewhere,
    /// so none of its versions may be read.
    pub(super) keys: Arc<Predicate>,
    /// Whether no key has two live rows here, so that any column can rule a row out.
    pub(super) has_each_key_once: bool,
}

impl Section {
    /// All rows of each of its runs.
    pub(super) fn runs(&self, job: &Job) -> Vec<Vec<Routed>> {
        let whole = |index: &usize| Routed::whole(*index, &job.plan.groups[*index]);
        self.runs.iter().map(|run| run.iter().map(whole).collect()).collect()
    }

    /// The size of each of its runs.
    pub(super) fn run_bytes(&self, job: &Job) -> Vec<u64> {
        let bytes = |index: &usize| job.plan.groups[*index].bytes();
        self.runs.iter().map(|run| run.iter().map(bytes).sum()).collect()
    }

    /// Whether its stored rows are the merged ones.
    pub(super) fn needs_no_merge(&self, job: &Job) -> bool {
        let is_clean = |index: &usize| job.plan.groups[*index].anchor.retractions == Some(0);
        matches!(&self.runs[..], [run] if run.iter().all(is_clean))
    }
}

/// The sections that may hold a row that meets `condition`, by bucket and then by key.
pub(super) fn sections(job: &Job, keyed: &Keyed, condition: &Predicate) -> Result<Vec<Section>> {
    let plan = &job.plan;
    // Only a key is the same in every version of a row, so only it can rule a version out.
    let on_keys = Arc::new(condition.only_on(&keyed.key));
    let mut bucket_filter = BucketFilter::new(&plan.schema, &job.settings, &on_keys)?;
    let mut sections = Vec::new();
    for bucket in levels::by_bucket(&plan.groups) {
        let groups = || bucket.iter().map(|index| &plan.groups[*index]);
        let first = &plan.groups[bucket[0]];
        let keys = match &mut bucket_filter {
            Some(filter) if groups().all(|group| group.total_buckets == first.total_buckets) => {
                Arc::new(filter.narrowed(&on_keys, first))
            }
            _ => Arc::clone(&on_keys),
        };
        // A compaction that lifts a row out of level 0 marks its older version as deleted.
        let is_unique =
            job.settings.deletion_vectors && groups().all(|group| group.anchor.level > 0);
        let mut members = Vec::new();
        for index in &bucket {
            let group = &plan.groups[*index];
            if plan.may_match(group, &keys)? && (!is_unique || plan.may_store(group, condition)?) {
                members.push(*index);
            }
        }
        for files in ranges::sections(&plan.groups, members.into_iter(), &keyed.key)? {
            let is_alone = files.len() == 1;
            if is_alone && !plan.may_store(&plan.groups[files[0]], condition)? {
                continue;
            }
            sections.push(Section {
                runs: levels::sorted_runs(&plan.groups, files.into_iter(), keyed)?,
                keys: Arc::clone(&keys),
                has_each_key_once: is_unique || is_alone,
            });
        }
    }
    Ok(sections)
}

/// Whether `condition` lists the values of every column of `key`, so that few rows meet it.
pub(super) fn lists_keys(condition: &Predicate, key: &[Field]) -> bool {
    !key.is_empty() && key.iter().all(|column| lists_values(condition, column))
}

fn lists_values(condition: &Predicate, column: &Field) -> bool {
    match condition {
        Predicate::All(parts) => parts.iter().any(|part| lists_values(part, column)),
        Predicate::Any(parts) => parts.iter().all(|part| lists_values(part, column)),
        Predicate::Test(
            tested,
            Test::Compare(Comparison::Equal, _)
            | Test::In { negated: false, .. }
            | Test::Null { negated: false },
        ) => tested.id == column.id,
        _ => false,
    }
}
