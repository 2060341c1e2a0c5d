//! System tables: a table's metadata as rows. Their names and columns are Paimon's.

mod history;
mod storage;

use arrow::array::RecordBatch;
use arrow::json::ReaderBuilder;
use rowsmith_compute::{filter, rows_where, select};
use rowsmith_domain::expr::Scope;
use rowsmith_domain::schema::{Schema, TableDefinition};
use rowsmith_domain::snapshot::Version;
use rowsmith_domain::types::{DataType, Field};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};
use serde_json::Value;

use crate::reading::{Query, Readable};
use crate::table::{Handle, Opened};

/// Those that describe one snapshot's files.
const OF_FILES: [&str; 4] = ["files", "partitions", "buckets", "manifests"];
const OF_HISTORY: [&str; 6] = ["snapshots", "tags", "branches", "consumers", "schemas", "options"];

/// All that a system table holds.
struct Listing {
    /// Each column's name and type.
    columns: &'static [(&'static str, &'static str)],
    /// Objects with a value for each column that is not null. A time is milliseconds since 1970.
    rows: Vec<Value>,
}

/// The rows that `query` asks for of the system table `name`.
#[tracing::instrument(level = "debug", skip_all, fields(table = %handle.table))]
pub async fn read_system_table(handle: &Handle, name: &str, query: &Query) -> Result<RecordBatch> {
    if handle.plan.is_some() || query.after.is_some() || query.changelog {
        return Err(Error::invalid(
            "a system table takes no plan or position, and has no changelog",
        ));
    }
    if OF_FILES.contains(&name) {
        // Statistics and partitions are stored values, so nothing may be hidden from the caller.
        let readable = Readable::open_whole_at(handle, query.version.clone()).await?;
        let listing = storage::list(name, &readable.table, &readable.state).await?;
        return listing.answer(&readable.table, query);
    }
    if !OF_HISTORY.contains(&name) {
        let known = [&OF_HISTORY[..], &OF_FILES[..]].concat().join(", ");
        return Err(Error::not_found(format!(
            "there is no system table `{name}`; there are: {known}"
        )));
    }
    if query.version != Version::Latest {
        return Err(Error::invalid(format!(
            "the system table `{name}` describes all versions, and cannot be read at one"
        )));
    }
    let table = handle.open_history().await?;
    history::list(name, &table).await?.answer(&table, query)
}

impl Listing {
    fn answer(self, table: &Opened, query: &Query) -> Result<RecordBatch> {
        let schema = self.schema()?;
        let mut rows = self.to_arrow(&schema)?;
        if let Some(filter) = &query.filter {
            let clock = &table.ports.clock;
            let scope = Scope::new(&schema, clock.zone(), clock.now_millis());
            rows = rows_where(&rows, &filter::matches(&scope.condition(filter)?, &rows)?)?;
        }
        if let Some(names) = &query.columns {
            let columns = names.iter().map(|name| schema.column(name).cloned());
            rows = select(&rows, &columns.collect::<Result<Vec<_>>>()?)?;
        }
        let limit = query.limit.and_then(|limit| usize::try_from(limit).ok());
        Ok(rows.slice(0, rows.num_rows().min(limit.unwrap_or(usize::MAX))))
    }

    fn schema(&self) -> Result<Schema> {
        let mut columns = Vec::new();
        for (name, spelling) in self.columns {
            columns.push(Field::new(*name, spelling.parse::<DataType>()?));
        }
        Schema::create(TableDefinition::new(columns), 0)
    }

    fn to_arrow(&self, schema: &Schema) -> Result<RecordBatch> {
        let schema = arrow_types::schema(&schema.fields, Nanos::Timestamp);
        let builder = ReaderBuilder::new(schema.clone()).with_strict_mode(true);
        let mut decoder = builder.build_decoder().map_err(Error::internal_from)?;
        decoder.serialize(&self.rows).map_err(Error::internal_from)?;
        let rows = decoder.flush().map_err(Error::internal_from)?;
        Ok(rows.unwrap_or_else(|| RecordBatch::new_empty(schema)))
    }
}
