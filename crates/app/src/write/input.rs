//! Which columns a writer takes and stores, and its input made to fit them.

use arrow::array::RecordBatch;
use rowsmith_compute::conform::{Conformer, named_in};
use rowsmith_compute::keyed::{take_kinds, with_kinds};
use rowsmith_domain::keyed::Keyed;
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::handle::Opened;

pub(super) struct Intake {
    /// What the files hold.
    pub(super) stored: Vec<Field>,
    /// What the input may have.
    accepted: Vec<Field>,
    /// What it must have, since a row's bucket follows from it.
    routing: Vec<Field>,
    keyed: Option<Keyed>,
    conformer: Conformer,
    rows: u64,
}

impl Intake {
    /// For the columns `names`, or all.
    pub(super) fn new(table: &Opened, names: Option<&[String]>) -> Result<Self> {
        let (schema, keyed) = (&table.schema, table.keyed.clone());
        names.map_or(Ok(Vec::new()), |names| schema.columns_named(names))?;
        let is_named = |column: &Field| names.is_none_or(|names| names.contains(&column.name));
        let is_bucketed = table.is_bucketed();
        let routing =
            [schema.bucket_key(&table.settings)?, schema.columns_named(&schema.primary_keys)?]
                .concat();
        let places = |column: &Field| {
            routing.contains(column) || schema.partition_keys.contains(&column.name)
        };
        for column in schema.fields.iter().filter(|column| !is_named(column)) {
            if !is_bucketed {
                table.settings.require_data_evolution("writing only some columns")?;
            }
            let is_needed =
                !column.data_type.nullable || (places(column) && (keyed.is_some() || !is_bucketed));
            if is_needed || names.is_some_and(<[_]>::is_empty) {
                return Err(Error::invalid(format!("column `{}` cannot be left out", column.name)));
            }
        }
        let having = |keep: &dyn Fn(&Field) -> bool| {
            Vec::from_iter(schema.fields.iter().filter(|column| keep(column)).cloned())
        };
        let accepted = having(&|column| is_named(column) || places(column));
        let (stored, conformed) = match keyed {
            Some(_) => (schema.fields.clone(), schema.fields.clone()),
            None => (having(&is_named), accepted.clone()),
        };
        let routing =
            having(&|column| routing.contains(column) || (places(column) && !is_named(column)));
        Ok(Self {
            stored,
            accepted,
            routing,
            keyed,
            conformer: Conformer::new(conformed, table.ports.clock.zone()),
            rows: 0,
        })
    }

    /// Refuses input with these columns.
    pub(super) fn check(&self, batch: &RecordBatch) -> Result<()> {
        let values = if self.keyed.is_some() { take_kinds(batch).0 } else { batch.clone() };
        let given = named_in(values.schema_ref(), &self.accepted)?;
        match self.routing.iter().find(|column| !given.contains(column)) {
            Some(column) if batch.num_rows() > 0 => Err(Error::invalid(format!(
                "the input lacks `{}`, which decides where a row goes",
                column.name
            ))),
            _ => Ok(()),
        }
    }

    /// `batch` in pieces for [`conform`](Self::conform).
    pub(super) fn pieces(&self, batch: &RecordBatch) -> Result<Vec<RecordBatch>> {
        self.check(batch).map(|()| self.conformer.cut(batch))
    }

    /// The next rows, as an executor's writer takes them.
    pub(super) fn conform(&mut self, piece: &RecordBatch) -> Result<RecordBatch> {
        let mut conformer = self.conformer.clone();
        let rows = match &self.keyed {
            Some(keyed) => {
                let (values, kinds) = take_kinds(piece);
                with_kinds(
                    keyed,
                    &conformer.conform_new(&values)?,
                    kinds.as_ref(),
                    self.conformer.rows_seen(),
                )?
            }
            None => conformer.conform_new(piece)?,
        };
        (self.conformer, self.rows) = (conformer, self.rows + rows.num_rows() as u64);
        Ok(rows)
    }

    /// Counts rows from 0 again, and returns how many it had let through.
    pub(super) fn restart(&mut self) -> u64 {
        self.conformer.restart();
        std::mem::take(&mut self.rows)
    }
}
