//! Brings a user's batches into the table's columns and types.

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use rowsmith_domain::schema::ColumnsByName;
use rowsmith_domain::types::Field;
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos};

use crate::sizing::{self, BATCH_BYTES};
use crate::{batch_of, convert, defaults};

/// Matches input columns by name and casts them exactly, or says which value it cannot.
#[derive(Debug, Clone)]
pub struct Conformer {
    columns: Vec<Field>,
    schema: SchemaRef,
    zone: Zone,
    most_rows: usize,
    rows_seen: u64,
}

/// Which of `columns` the fields of `input` name, in the order of `columns`.
pub fn named_in(input: &Schema, columns: &[Field]) -> Result<Vec<Field>> {
    let sources = sources(input, columns)?;
    Ok(columns.iter().zip(sources).filter_map(|(c, source)| source.map(|_| c.clone())).collect())
}

/// For each of `columns`, its index in `input`.
fn sources(input: &Schema, columns: &[Field]) -> Result<Vec<Option<usize>>> {
    let mut sources = vec![None; columns.len()];
    let mut by_name = None;
    for (index, field) in input.fields().iter().enumerate() {
        // Its storage is a count of periods, which says nothing without their length.
        if field.extension_type_name() == Some("pandas.period") {
            return Err(Error::unsupported(format!(
                "column `{}` holds pandas periods; give timestamps or text",
                field.name()
            )));
        }
        let in_place = columns.get(index).is_some_and(|column| column.name == *field.name());
        let target = match in_place {
            true => index,
            false => {
                by_name.get_or_insert_with(|| ColumnsByName::new(columns)).position(field.name())?
            }
        };
        if sources[target].replace(index).is_some() {
            return Err(Error::invalid(format!("the input has column `{}` twice", field.name())));
        }
    }
    Ok(sources)
}

impl Conformer {
    /// Conforms to `columns`. A time without an offset for a zoned column is in `zone`.
    pub fn new(columns: Vec<Field>, zone: Zone) -> Self {
        let schema = arrow_types::schema(&columns, Nanos::Timestamp);
        Self { columns, most_rows: sizing::most_rows(&schema), schema, zone, rows_seen: 0 }
    }

    /// How many rows it has conformed.
    pub fn rows_seen(&self) -> u64 {
        self.rows_seen
    }

    /// Counts rows from 0 again.
    pub fn restart(&mut self) {
        self.rows_seen = 0;
    }

    /// Cuts `batch` into pieces that [`conform`](Self::conform) takes in bounded memory.
    pub fn pieces(&self, batch: &RecordBatch) -> Result<Vec<RecordBatch>> {
        sources(batch.schema_ref(), &self.columns).map(|_| self.cut(batch))
    }

    /// The same, without a look at the columns' names.
    pub fn cut(&self, batch: &RecordBatch) -> Vec<RecordBatch> {
        sizing::slices(batch, self.most_rows)
            .flat_map(|slice| sizing::split(&slice, BATCH_BYTES))
            .collect()
    }

    /// The next rows of the input, in the table's types. A column that they lack has its default
    /// value, or else is null.
    pub fn conform(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let sources = sources(batch.schema_ref(), &self.columns)?;
        let columns = self.columns.iter().zip(sources).map(|(column, source)| match source {
            Some(index) => convert::input(batch.column(index), column, &self.zone, self.rows_seen),
            None => defaults::absent(column, batch.num_rows(), &self.zone),
        });
        let conformed = batch_of(&self.schema, columns.collect::<Result<_>>()?, batch.num_rows())?;
        self.rows_seen += batch.num_rows() as u64;
        Ok(conformed)
    }

    /// Conforms values that are to be stored, so that a null becomes its column's default too.
    pub fn conform_new(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (schema, arrays, rows) = self.conform(batch)?.into_parts();
        let columns = arrays.into_iter().zip(&self.columns);
        let filled = columns.map(|(values, column)| defaults::fill(values, column, &self.zone));
        batch_of(&schema, filled.collect::<Result<_>>()?, rows)
    }
}
