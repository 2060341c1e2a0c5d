//! What a table should hold, kept the simplest way.

use std::collections::BTreeMap;

use serde_json::Value;

/// Live rows by row id.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Model {
    rows: BTreeMap<i64, Vec<Value>>,
    next_row_id: i64,
}

impl Model {
    /// The ids of the live rows, ascending.
    pub fn row_ids(&self) -> Vec<i64> {
        self.rows.keys().copied().collect()
    }

    /// Adds `rows` under the next row ids.
    pub fn append(&mut self, rows: &[Value]) {
        for row in rows {
            self.rows.insert(self.next_row_id, row.as_array().unwrap().clone());
            self.next_row_id += 1;
        }
    }

    /// Sets one cell.
    pub fn set(&mut self, row_id: i64, column: usize, value: Value) {
        self.rows.get_mut(&row_id).unwrap()[column] = value;
    }

    /// Removes one row.
    pub fn delete(&mut self, row_id: i64) {
        self.rows.remove(&row_id);
    }

    /// Makes a column null in every row, as dropping it and adding it anew does.
    pub fn clear_column(&mut self, column: usize) {
        self.rows.values_mut().for_each(|row| row[column] = Value::Null);
    }

    /// The rows in row id order, each with its id last.
    pub fn rows(&self) -> Vec<Value> {
        self.rows
            .iter()
            .map(|(id, row)| row.iter().cloned().chain([Value::from(*id)]).collect())
            .collect()
    }
}
