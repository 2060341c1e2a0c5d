//! Clauses with their columns found and their values typed.

use std::collections::HashSet;

use super::{Action, Clause, Key};
use crate::expr::{Expr, Formula, Predicate, Scope};
use crate::schema::Schema;
use crate::types::Field;
use crate::{Error, Result};

/// A bound [`Clause`].
#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    /// When it applies.
    pub condition: Predicate,
    /// What it does.
    pub effect: Effect,
}

/// A bound [`Action`].
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// Sets these columns.
    Update(Vec<(Field, Formula)>),
    /// Adds a row with these columns.
    Insert(Vec<(Field, Formula)>),
    /// Deletes the row, and adds one with these columns in its stead.
    Move(Vec<(Field, Formula)>),
    /// Deletes the row.
    Delete,
    /// Leaves it alone.
    Nothing,
}

impl Rule {
    /// The columns that it sets, with their values.
    pub fn values(&self) -> &[(Field, Formula)] {
        match &self.effect {
            Effect::Update(values) | Effect::Insert(values) | Effect::Move(values) => values,
            Effect::Delete | Effect::Nothing => &[],
        }
    }

    /// The columns that its values read, some perhaps more than once.
    pub fn inputs(&self) -> impl Iterator<Item = Field> {
        self.values().iter().flat_map(|(_, value)| value.columns())
    }
}

/// Binds `clauses`, which all insert or else all act on a row of the table.
pub fn rules(
    clauses: &[Clause],
    inserts: bool,
    keys: &[Key],
    schema: &Schema,
    scope: &Scope<'_>,
) -> Result<Vec<Rule>> {
    if clauses.iter().rev().skip(1).any(|clause| clause.condition.is_none()) {
        return Err(Error::invalid("only the last clause of its kind may lack a condition"));
    }
    let binder = Binder { keys, schema, scope };
    let rule = |clause: &Clause| {
        let effect = binder.effect(&clause.action)?;
        match (&effect, inserts) {
            (Effect::Update(_) | Effect::Delete, true) => {
                Err(Error::invalid("a source row that matches none can only be inserted"))
            }
            (Effect::Insert(_), false) => {
                Err(Error::invalid("a row of the table can only be updated or deleted"))
            }
            _ => {
                let condition =
                    clause.condition.as_ref().map(|when| scope.condition(when)).transpose()?;
                Ok(Rule { condition: condition.unwrap_or(Predicate::ALWAYS), effect })
            }
        }
    };
    clauses.iter().map(rule).collect()
}

struct Binder<'a> {
    keys: &'a [Key],
    schema: &'a Schema,
    scope: &'a Scope<'a>,
}

impl Binder<'_> {
    fn effect(&self, action: &Action) -> Result<Effect> {
        let names = self.schema.fields.iter().map(|column| column.name.clone());
        Ok(match action {
            Action::Delete => Effect::Delete,
            Action::Nothing => Effect::Nothing,
            Action::Update(values) if values.is_empty() => {
                return Err(Error::invalid("an update needs a column to set"));
            }
            Action::Update(values) => Effect::Update(self.values(values)?),
            Action::UpdateAll => Effect::Update(self.values(&self.shared_columns())?),
            Action::Insert(values) => self.insert(values.clone())?,
            Action::InsertAll => self.insert(self.shared_columns())?,
            Action::InsertRow(values) if values.len() == names.len() => {
                self.insert(names.zip(values.clone()).collect())?
            }
            Action::InsertRow(values) => {
                return Err(Error::invalid(format!(
                    "an insert gives {} values, but the table has {} columns; name the columns",
                    values.len(),
                    names.len()
                )));
            }
        })
    }

    /// Each column that the source has too, apart from the keys, which are equal already.
    fn shared_columns(&self) -> Vec<(String, Expr)> {
        let names = self.schema.fields.iter().map(|column| &column.name);
        let is_key = |name: &String| self.keys.iter().any(|key| key.target == *name);
        let shared = names.filter(|name| self.scope.source_has(name) && !is_key(name));
        shared.map(|name| (name.clone(), Expr::Source(name.clone()))).collect()
    }

    fn insert(&self, mut values: Vec<(String, Expr)>) -> Result<Effect> {
        for key in self.keys.iter().filter(|key| self.schema.column(&key.target).is_ok()) {
            if values.iter().all(|(name, _)| *name != key.target) {
                values.push((key.target.clone(), Expr::Source(key.source.clone())));
            }
        }
        self.values(&values).map(Effect::Insert)
    }

    fn values(&self, values: &[(String, Expr)]) -> Result<Vec<(Field, Formula)>> {
        let mut seen = HashSet::new();
        let mut bound = Vec::new();
        for (name, value) in values {
            if !seen.insert(name) {
                return Err(Error::invalid(format!("column `{name}` is given two values")));
            }
            let column = self.scope.stored_columns().column(name)?;
            bound.push((column.clone(), self.scope.assignment(value, column)?));
        }
        Ok(bound)
    }
}
