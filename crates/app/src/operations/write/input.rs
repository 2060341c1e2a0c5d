//! Which columns a writer takes and stores, and its input made to fit them.

use arrow::array::RecordBatch;
use rowsmith_compute::conform::{Conformer, named_in};

use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};

use crate::changing::{TableKind, kind_of, require_row_ids};
use crate::table::Opened;

pub(super) struct Intake {
    /// What the files hold.
    pub(super) stored: Vec<Field>,
    /// What the input may have.
    accepted: Vec<Field>,
    /// What it must have, since a row's bucket follows from it.
    routing: Vec<Field>,
    kind: &'static dyn TableKind,
    conformer: Conformer,
    rows: u64,
}

impl Intake {
    /// For the columns `names`, or all.
    pub(super) fn new(table: &Opened, names: Option<&[String]>) -> Result<Self> {
        let schema = &table.schema;
        let kind = kind_of(schema);
        names.map_or(Ok(Vec::new()), |names| schema.columns_named(names))?;
        let is_named = |column: &Field| names.is_none_or(|names| names.contains(&column.name));
        let is_bucketed = table.is_bucketed();
        let routing =
            [schema.bucket_key(&table.settings)?, schema.columns_named(kind.own_key(schema))?]
                .concat();
        let places = |column: &Field| {
            routing.contains(column) || schema.partition_keys.contains(&column.name)
        };
        for column in schema.fields.iter().filter(|column| !is_named(column)) {
            if !is_bucketed {
                require_row_ids(table, "writing only some columns")?;
            }
            let is_needed = !column.data_type.nullable
                || (places(column) && (kind.writes_versions() || !is_bucketed));
            if is_needed || names.is_some_and(<[_]>::is_empty) {
                return Err(Error::invalid(format!("column `{}` cannot be left out", column.name)));
            }
        }
        let having = |keep: &dyn Fn(&Field) -> bool| {
            Vec::from_iter(schema.fields.iter().filter(|column| keep(column)).cloned())
        };
        let accepted = having(&|column| is_named(column) || places(column));
        let (stored, conformed) = if kind.writes_versions() {
            (schema.fields.clone(), schema.fields.clone())
        } else {
            (having(&is_named), accepted.clone())
        };
        let routing =
            having(&|column| routing.contains(column) || (places(column) && !is_named(column)));
        Ok(Self {
            stored,
            accepted,
            routing,
            kind,
            conformer: Conformer::new(conformed, table.ports.clock.zone()),
            rows: 0,
        })
    }

    /// Refuses input with these columns.
    pub(super) fn check(&self, batch: &RecordBatch) -> Result<()> {
        let values = self.kind.values_of(batch);
        let given = named_in(values.schema_ref(), &self.accepted)?;
        let is_lacking =
            |column: &&Field| !given.contains(column) && column.default_value.is_none();
        match self.routing.iter().find(is_lacking) {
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
    pub(super) fn conform(&mut self, table: &Opened, piece: &RecordBatch) -> Result<RecordBatch> {
        let mut conformer = self.conformer.clone();
        let rows = self.kind.conform(table, &mut conformer, piece)?;
        self.conformer = conformer;
        self.rows += rows.num_rows() as u64;
        Ok(rows)
    }

    /// Counts rows from 0 again, and returns how many it had let through.
    pub(super) fn restart(&mut self) -> u64 {
        self.conformer.restart();
        std::mem::take(&mut self.rows)
    }
}
