//! What a primary-key table should hold: each key's merged row, with no files, levels or buckets.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// The modelled table's columns. Its key is `p` and `k`.
pub const COLUMNS: &str = "p INT NOT NULL, k INT NOT NULL, n BIGINT, v STRING, s INT";

/// A row of [`COLUMNS`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Row {
    /// The values of `p` and `k`.
    pub key: (i64, i64),
    /// A number, which `aggregation` sums.
    pub n: Option<i64>,
    /// A text, which `aggregation` lists.
    pub v: Option<String>,
    /// The sequence field or group, where there is one. `aggregation` keeps the greatest.
    pub s: Option<i64>,
}

impl Row {
    /// Its values in the order of [`COLUMNS`].
    pub fn cells(&self) -> Vec<Value> {
        vec![json!(self.key.0), json!(self.key.1), json!(self.n), json!(self.v), json!(self.s)]
    }
}

/// A merge engine with its options.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Engine {
    /// The last row counts.
    Deduplicate,
    /// The row with the greatest `s` counts, and of those the last.
    Sequenced,
    /// The first row counts.
    FirstRow,
    /// Each column's last value that is not null counts. A delete removes the row.
    PartialUpdate,
    /// `v` comes from the row with the greatest `s`, and `n` is its last value that is not null.
    SequenceGroup,
    /// Columns are aggregated. A delete removes the row.
    Aggregation,
    /// Columns are aggregated. A retraction is subtracted from `n`, and the others ignore it.
    Subtraction,
}

impl Engine {
    /// The table options that set it up.
    pub fn options(self) -> Vec<(&'static str, &'static str)> {
        let mut options = match self {
            Self::Deduplicate => vec![],
            Self::Sequenced => vec![("sequence.field", "s")],
            Self::FirstRow => vec![("merge-engine", "first-row")],
            Self::PartialUpdate => vec![
                ("merge-engine", "partial-update"),
                ("partial-update.remove-record-on-delete", "true"),
            ],
            Self::SequenceGroup => {
                vec![("merge-engine", "partial-update"), ("fields.s.sequence-group", "v")]
            }
            Self::Aggregation => vec![("aggregation.remove-record-on-delete", "true")],
            Self::Subtraction => {
                vec![("fields.v.ignore-retract", "true"), ("fields.s.ignore-retract", "true")]
            }
        };
        if matches!(self, Self::Aggregation | Self::Subtraction) {
            options.extend([
                ("merge-engine", "aggregation"),
                ("fields.n.aggregate-function", "sum"),
                ("fields.v.aggregate-function", "listagg"),
                ("fields.s.aggregate-function", "max"),
            ]);
        }
        options
    }

    /// Whether a new version is a whole row.
    pub fn replaces_rows(self) -> bool {
        matches!(self, Self::Deduplicate | Self::Sequenced)
    }

    /// Whether an update can make the row `new` out of `old`, which has the same `s`.
    pub fn can_set(self, old: &Row, new: &Row) -> bool {
        let keeps_number = new.n.is_some() || old.n.is_none();
        match self {
            Self::Deduplicate | Self::Sequenced => true,
            Self::FirstRow => old == new,
            Self::PartialUpdate => keeps_number && (new.v.is_some() || old.v.is_none()),
            Self::SequenceGroup => keeps_number && (old.s.is_some() || old.v == new.v),
            Self::Aggregation | Self::Subtraction => {
                let is_longer = |old: &String| {
                    new.v.as_ref().is_some_and(|new| new.starts_with(&format!("{old},")))
                };
                keeps_number && (old.v == new.v || old.v.as_ref().is_none_or(is_longer))
            }
        }
    }

    /// Whether a key can be deleted.
    pub fn deletes(self) -> bool {
        self.replaces_rows() || matches!(self, Self::PartialUpdate | Self::Aggregation)
    }

    fn merged(self, old: Row, new: Row) -> Row {
        let key = old.key;
        match self {
            Self::Sequenced if new.s < old.s => old,
            Self::Deduplicate | Self::Sequenced => new,
            Self::FirstRow => old,
            Self::PartialUpdate => {
                Row { key, n: new.n.or(old.n), v: new.v.or(old.v), s: new.s.or(old.s) }
            }
            Self::SequenceGroup if new.s.is_none() || new.s < old.s => {
                Row { n: new.n.or(old.n), ..old }
            }
            Self::SequenceGroup => Row { n: new.n.or(old.n), ..new },
            Self::Aggregation | Self::Subtraction => Row {
                key,
                n: old.n.into_iter().chain(new.n).reduce(|a, b| a + b),
                v: old.v.into_iter().chain(new.v).reduce(|a, b| format!("{a},{b}")),
                s: old.s.max(new.s),
            },
        }
    }
}

/// Merged rows by key.
#[derive(Debug, Clone)]
pub struct KeyedModel {
    engine: Engine,
    rows: BTreeMap<(i64, i64), Row>,
    /// The greatest `s` with which each key was deleted.
    deleted_at: BTreeMap<(i64, i64), Option<i64>>,
}

impl KeyedModel {
    /// An empty table.
    pub fn new(engine: Engine) -> Self {
        Self { engine, rows: BTreeMap::new(), deleted_at: BTreeMap::new() }
    }

    /// The rows in key order.
    pub fn rows(&self) -> Vec<Row> {
        self.rows.values().cloned().collect()
    }

    /// The merged row of `key`.
    pub fn get(&self, key: (i64, i64)) -> Option<&Row> {
        self.rows.get(&key)
    }

    /// Whether writing `row` has one right result. In Paimon, a row that is older than a delete
    /// shows only if a compaction has dropped that delete, and a value without a place in its
    /// sequence group stays only while it is its key's only row.
    pub fn can_write(&self, row: &Row) -> bool {
        match self.engine {
            Engine::Sequenced => self.deleted_at.get(&row.key).is_none_or(|s| row.s >= *s),
            Engine::SequenceGroup => row.s.is_some() || row.v.is_none(),
            _ => true,
        }
    }

    /// Hands a row of kind `+I` or `+U` to the engine.
    pub fn write(&mut self, row: Row) {
        let merged = match self.rows.remove(&row.key) {
            Some(old) => self.engine.merged(old, row),
            None => row,
        };
        self.rows.insert(merged.key, merged);
    }

    /// Makes `row` that of its key, whatever the engine.
    pub fn set(&mut self, row: Row) {
        self.rows.insert(row.key, row);
    }

    /// Hands a retraction to the engine. Under [`Engine::Subtraction`], its key must have a row.
    pub fn retract(&mut self, row: &Row) {
        if self.engine == Engine::Subtraction {
            let old = self.rows.get_mut(&row.key).unwrap();
            if let Some(taken) = row.n {
                old.n = Some(old.n.unwrap_or(0) - taken);
            }
            return;
        }
        let is_too_old = self.get(row.key).is_some_and(|old| row.s < old.s);
        if self.engine == Engine::Sequenced && is_too_old {
            return;
        }
        self.rows.remove(&row.key);
        let latest = self.deleted_at.entry(row.key).or_default();
        *latest = row.s.max(*latest);
    }
}
