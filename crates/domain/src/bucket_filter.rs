//! Which buckets can hold a row that matches a condition. Agrees with Java's
//! `BucketSelectConverter`.

use std::collections::HashMap;

use crate::Result;
use crate::bucket::BucketFunction;
use crate::datum::Datum;
use crate::expr::{Comparison, Predicate, Test};
use crate::group::FileGroup;
use crate::ids::BucketId;
use crate::keyed::compare_keys;
use crate::options::Settings;
use crate::schema::Schema;
use crate::types::{Field, TypeKind};

/// More keys than this reach about every page of every bucket, and are not worth hashing.
const MOST_KEYS: usize = 10_000;

/// The few bucket keys that a condition leaves possible.
pub struct BucketFilter {
    function: BucketFunction,
    columns: Vec<Field>,
    keys: Vec<Vec<Datum>>,
    /// The indexes of each bucket's keys, by the bucket count, which partitions need not share.
    buckets: HashMap<i32, HashMap<BucketId, Vec<usize>>>,
}

impl BucketFilter {
    /// `None` unless `filter` pins every column of the bucket key to a few values.
    pub fn new(schema: &Schema, settings: &Settings, filter: &Predicate) -> Result<Option<Self>> {
        let columns = schema.bucket_key(settings)?;
        if columns.is_empty() || !columns.iter().all(|column| hashes_by_value(column.kind())) {
            return Ok(None);
        }
        let mut keys = vec![Vec::new()];
        for column in &columns {
            let Some(values) = possible_values(filter, column) else { return Ok(None) };
            if keys.len() * values.len() > MOST_KEYS {
                return Ok(None);
            }
            let extended = |key: &Vec<Datum>| {
                Vec::from_iter(
                    values.iter().map(|value| [&key[..], std::slice::from_ref(value)].concat()),
                )
            };
            keys = keys.iter().flat_map(extended).collect();
        }
        Ok(Some(Self {
            function: settings.bucket_function,
            columns,
            keys,
            buckets: HashMap::new(),
        }))
    }

    /// Whether one of the keys belongs to the bucket of `group`, or may.
    pub fn admits(&mut self, group: &FileGroup) -> bool {
        self.keys_of(group).is_none_or(|keys| !keys.is_empty())
    }

    /// `filter`, from which this was made, without the values that belong to other buckets than
    /// that of `group`. Buckets span the same keys, so those values would keep most of its pages.
    pub fn narrowed(&mut self, filter: &Predicate, group: &FileGroup) -> Predicate {
        let mut narrowed = filter.clone();
        let Some(keys) = self.keys_of(group).map(<[usize]>::to_vec) else { return narrowed };
        for (position, column) in self.columns.iter().enumerate() {
            let mut kept =
                Vec::from_iter(keys.iter().map(|key| &self.keys[*key][position..=position]));
            kept.sort_by(|a, b| compare_keys(a, b));
            let is_kept = |value: &Datum| {
                kept.binary_search_by(|kept| compare_keys(kept, std::slice::from_ref(value)))
                    .is_ok()
            };
            keep_values(&mut narrowed, column, &is_kept);
        }
        narrowed
    }

    /// The indexes of the keys that belong to the bucket of `group`, if buckets follow from keys.
    fn keys_of(&mut self, group: &FileGroup) -> Option<&[usize]> {
        let count = group.place().count()?;
        let buckets = self.buckets.entry(count.get()).or_insert_with(|| {
            let kinds = Vec::from_iter(self.columns.iter().map(Field::kind));
            let mut buckets = HashMap::<_, Vec<_>>::new();
            for (index, key) in self.keys.iter().enumerate() {
                // A constant that cannot be hashed is outside its column's type, so no row has it.
                if let Ok(bucket) = self.function.bucket(&kinds, key, count) {
                    buckets.entry(bucket).or_default().push(index);
                }
            }
            buckets
        });
        Some(buckets.get(&group.bucket).map_or(&[], Vec::as_slice))
    }
}

/// Makes `filter` list no other values of `column` than those which are kept.
fn keep_values(filter: &mut Predicate, column: &Field, is_kept: &dyn Fn(&Datum) -> bool) {
    match filter {
        Predicate::All(parts) | Predicate::Any(parts) => {
            parts.iter_mut().for_each(|part| keep_values(part, column, is_kept));
        }
        Predicate::Test(tested, Test::Compare(Comparison::Equal, value))
            if tested.id == column.id && !is_kept(value) =>
        {
            *filter = Predicate::NEVER;
        }
        Predicate::Test(tested, Test::In { values, negated: false }) if tested.id == column.id => {
            values.retain(is_kept);
            if values.is_empty() {
                *filter = Predicate::NEVER;
            }
        }
        _ => {}
    }
}

/// Whether equal values have equal hashes, whoever wrote them. The two zeros of a float do not,
/// and writers disagree on the bytes of decimals and timestamps.
fn hashes_by_value(kind: &TypeKind) -> bool {
    use TypeKind::{BigInt, Boolean, Date, Int, SmallInt, TinyInt, VarBinary, VarChar};
    matches!(kind, Boolean | TinyInt | SmallInt | Int | BigInt | Date | VarChar(_) | VarBinary(_))
}

/// All values that `column` can have in a matching row, if `filter` lists them.
fn possible_values(filter: &Predicate, column: &Field) -> Option<Vec<Datum>> {
    match filter {
        Predicate::All(parts) => {
            parts.iter().filter_map(|part| possible_values(part, column)).min_by_key(Vec::len)
        }
        Predicate::Any(parts) => {
            let each = parts.iter().map(|part| possible_values(part, column));
            Some(each.collect::<Option<Vec<_>>>()?.concat())
        }
        Predicate::Test(tested, test) if tested.id == column.id => match test {
            Test::Compare(Comparison::Equal, value) => Some(vec![value.clone()]),
            Test::In { values, negated: false } if values.len() <= MOST_KEYS => {
                Some(values.clone())
            }
            _ => None,
        },
        _ => None,
    }
}
