//! A MERGE as the user describes it, and as it is carried out.

mod bind;

use serde::{Deserialize, Serialize};

pub use bind::{Effect, Rule, rules};

use crate::expr::Expr;

/// How to combine a source's rows with a table's. For each row the first clause applies whose
/// condition is true.
///
/// ```
/// use rowsmith_domain::expr::{source, target};
/// use rowsmith_domain::merge::{Clause, Merge};
///
/// let newer = source("version").greater_than(target("version"));
/// let merge = Merge::on(["id"])
///     .when_matched(Clause::update_all().when(newer))
///     .when_not_matched(Clause::insert_all());
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Merge {
    /// The columns that must be equal for two rows to match.
    pub keys: Vec<Key>,
    /// A condition that a row of the table must meet to match at all.
    pub target_condition: Option<Expr>,
    /// For pairs of rows that match.
    pub matched: Vec<Clause>,
    /// For source rows that match no row.
    pub not_matched: Vec<Clause>,
    /// For rows of the table that no source row matches.
    pub not_matched_by_source: Vec<Clause>,
    /// Whether source columns that the table lacks are added to it.
    pub adds_columns: bool,
}

/// One column of the table, and the source's column that it is compared with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Key {
    /// The table's column.
    pub target: String,
    /// The source's column.
    pub source: String,
    /// Whether a null equals a null.
    pub nulls_match: bool,
}

impl Key {
    /// `target = source`.
    pub fn new(target: impl Into<String>, source: impl Into<String>) -> Self {
        Self { target: target.into(), source: source.into(), nulls_match: false }
    }

    /// `target IS NOT DISTINCT FROM source`.
    #[must_use]
    pub fn matching_nulls(self) -> Self {
        Self { nulls_match: true, ..self }
    }
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self::new(name, name)
    }
}

/// An action, perhaps under a condition.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Clause {
    /// When it applies, if not always.
    pub condition: Option<Expr>,
    /// What it does.
    pub action: Action,
}

/// What a clause does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Action {
    /// Sets these columns.
    Update(Vec<(String, Expr)>),
    /// Sets every column that the source has.
    UpdateAll,
    /// Deletes the row.
    Delete,
    /// Adds a row with these columns. It also gets the keys, and is null elsewhere.
    Insert(Vec<(String, Expr)>),
    /// Adds a row with one value for each column of the table, in order.
    InsertRow(Vec<Expr>),
    /// Adds a row with every column that the source has.
    InsertAll,
    /// Leaves the row alone, and keeps later clauses from it.
    Nothing,
}

impl Merge {
    /// A merge on these keys, which does nothing until it has a clause.
    pub fn on(keys: impl IntoIterator<Item = impl Into<Key>>) -> Self {
        Self {
            keys: keys.into_iter().map(Into::into).collect(),
            target_condition: None,
            matched: Vec::new(),
            not_matched: Vec::new(),
            not_matched_by_source: Vec::new(),
            adds_columns: false,
        }
    }

    /// Lets only those rows of the table match that meet `condition`. Others are not read.
    pub fn target_where(self, condition: Expr) -> Self {
        Self { target_condition: Some(condition), ..self }
    }

    /// Adds a clause that updates or deletes a row which a source row matches.
    pub fn when_matched(mut self, clause: Clause) -> Self {
        self.matched.push(clause);
        self
    }

    /// Adds a clause that inserts a source row which matches none.
    pub fn when_not_matched(mut self, clause: Clause) -> Self {
        self.not_matched.push(clause);
        self
    }

    /// Adds a clause that updates or deletes a row which no source row matches.
    pub fn when_not_matched_by_source(mut self, clause: Clause) -> Self {
        self.not_matched_by_source.push(clause);
        self
    }

    /// Adds the source's columns that the table lacks, as nullable ones.
    pub fn add_columns(self) -> Self {
        Self { adds_columns: true, ..self }
    }
}

impl From<Action> for Clause {
    fn from(action: Action) -> Self {
        Self { condition: None, action }
    }
}

impl Clause {
    /// `UPDATE SET column = value, …`.
    pub fn update(values: impl IntoIterator<Item = (impl Into<String>, Expr)>) -> Self {
        Action::Update(named(values)).into()
    }

    /// `UPDATE SET *`.
    pub fn update_all() -> Self {
        Action::UpdateAll.into()
    }

    /// `DELETE`.
    pub fn delete() -> Self {
        Action::Delete.into()
    }

    /// `INSERT (column, …) VALUES (value, …)`.
    pub fn insert(values: impl IntoIterator<Item = (impl Into<String>, Expr)>) -> Self {
        Action::Insert(named(values)).into()
    }

    /// `INSERT *`.
    pub fn insert_all() -> Self {
        Action::InsertAll.into()
    }

    /// Makes it apply only where `condition` is true.
    pub fn when(self, condition: Expr) -> Self {
        Self { condition: Some(condition), ..self }
    }
}

fn named(values: impl IntoIterator<Item = (impl Into<String>, Expr)>) -> Vec<(String, Expr)> {
    values.into_iter().map(|(column, value)| (column.into(), value)).collect()
}
