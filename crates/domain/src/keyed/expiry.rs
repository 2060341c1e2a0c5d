//! Record-level expiry: the rows that a compaction drops for their age. Agrees with Java's
//! `RecordLevelExpire`.

use std::collections::HashMap;

use crate::datum::{Datum, NANOS_PER_SECOND};
use crate::expr::{Comparison, Predicate, Test};
use crate::group::FileGroup;
use crate::options::Reader;
use crate::plan::Plan;
use crate::schema::Schema;
use crate::types::{Field, TypeKind};
use crate::{Error, Result};

/// A `BIGINT` time counts milliseconds from this value on, and seconds below it.
const FIRST_IN_MILLIS: i64 = 1_000_000_000_000;

/// The time before which a table's rows have expired.
#[derive(Debug, Clone)]
pub struct RecordExpiry {
    column: Field,
    /// In seconds since 1970.
    cutoff: i64,
}

impl RecordExpiry {
    /// `None` if the rows of `schema` do not expire.
    pub fn at(schema: &Schema, now_millis: i64) -> Result<Option<Self>> {
        let Some(lifetime) = Reader(&schema.options).period("record-level.expire-time")? else {
            return Ok(None);
        };
        let is_time = |column: &&Field| {
            column.kind().is_timestamp()
                || matches!(column.kind(), TypeKind::Int | TypeKind::BigInt)
        };
        let name = schema.options.get("record-level.time-field");
        let column = name.and_then(|name| schema.column(name).ok()).filter(is_time).ok_or_else(|| {
            Error::invalid(
                "`record-level.expire-time` needs `record-level.time-field` to name an INT, BIGINT or timestamp column",
            )
        })?;
        let cutoff = (now_millis / 1_000).saturating_sub_unsigned(lifetime.as_secs());
        Ok(Some(Self { column: column.clone(), cutoff }))
    }

    /// Whether the statistics of `group`, which is one of `plan`, leave room for an expired row.
    pub fn may_reach(&self, plan: &Plan, group: &FileGroup) -> Result<bool> {
        let mut stats = HashMap::new();
        for source in plan.sources(group, std::slice::from_ref(&self.column))? {
            stats.insert(self.column.id, group.stats(&self.column, &source, &plan.file_schemas)?);
        }
        Ok(self.compared(Comparison::Less).may_match(&stats, group.rows()))
    }

    /// Matches the rows that have not expired, among them those without a time.
    pub fn kept(&self) -> Predicate {
        let timeless = Predicate::Test(self.column.clone(), Test::Null { negated: false });
        Predicate::Any(vec![timeless, self.compared(Comparison::AtLeast)])
    }

    /// Matches the rows whose time compares so with the cutoff.
    fn compared(&self, comparison: Comparison) -> Predicate {
        let test = |comparison, value| {
            Predicate::Test(self.column.clone(), Test::Compare(comparison, value))
        };
        // It must fit an INT column. Only a lifetime of over a century is cut short by that.
        let cutoff = self.cutoff.max(i32::MIN.into());
        match self.column.kind() {
            TypeKind::Int => test(comparison, Datum::Int(cutoff.min(i32::MAX.into()))),
            TypeKind::BigInt => Predicate::Any(vec![
                Predicate::All(vec![
                    test(Comparison::Less, Datum::Int(FIRST_IN_MILLIS)),
                    test(comparison, Datum::Int(cutoff)),
                ]),
                Predicate::All(vec![
                    test(Comparison::AtLeast, Datum::Int(FIRST_IN_MILLIS)),
                    test(comparison, Datum::Int(cutoff * 1_000)),
                ]),
            ]),
            _ => test(comparison, Datum::Timestamp(i128::from(cutoff) * NANOS_PER_SECOND)),
        }
    }
}
