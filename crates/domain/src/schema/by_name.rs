//! Finds many columns by name, without passing over all of them for each.

use std::collections::HashMap;

use super::find_column;
use crate::Result;
use crate::types::Field;

/// Up to so many names are found sooner by a search than by building an index.
const FEW_NAMES: usize = 8;

/// Some columns, with an index of their names. Of two with one name, the first counts.
#[derive(Debug, Clone)]
pub struct ColumnsByName<'a> {
    columns: &'a [Field],
    positions: HashMap<&'a str, usize>,
}

impl<'a> ColumnsByName<'a> {
    /// Indexes `columns`.
    pub fn new(columns: &'a [Field]) -> Self {
        let named = columns.iter().enumerate().map(|(at, column)| (column.name.as_str(), at));
        Self { columns, positions: named.rev().collect() }
    }

    /// Whether one is called `name`.
    pub fn has(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    /// The position of the one called `name`, or an error that lists similar names.
    pub fn position(&self, name: &str) -> Result<usize> {
        match self.positions.get(name) {
            Some(position) => Ok(*position),
            None => find_column(self.columns, name),
        }
    }

    /// The one called `name`, or an error that lists similar names.
    pub fn column(&self, name: &str) -> Result<&'a Field> {
        self.position(name).map(|position| &self.columns[position])
    }
}

/// A search among `columns` that is quick for so many `names`, be they few or many.
pub fn column_finder<'a>(
    columns: &'a [Field],
    names: usize,
) -> impl Fn(&str) -> Result<&'a Field> + use<'a> {
    let index = (names > FEW_NAMES).then(|| ColumnsByName::new(columns));
    move |name: &str| match &index {
        Some(index) => index.column(name),
        None => find_column(columns, name).map(|position| &columns[position]),
    }
}
