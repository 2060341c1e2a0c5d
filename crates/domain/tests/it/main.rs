//! The domain's rules. These tests build no engine.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod buckets;
mod java_values;
mod options;
mod partitions;
mod rows;
mod schemas;
mod universal;
mod upkeep;
mod values;

use rowsmith_domain::schema::{Schema, TableDefinition};
use rowsmith_domain::types::{DataType, TypeKind};

fn kind(spelling: &str) -> TypeKind {
    spelling.parse::<DataType>().unwrap().kind
}

fn definition(columns: &str) -> TableDefinition {
    let TypeKind::Row(fields) = kind(&format!("ROW<{columns}>")) else { unreachable!() };
    TableDefinition::new(fields)
}

fn schema(columns: &str) -> Schema {
    Schema::create(definition(columns), 0).unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: rowsmith_domain::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
