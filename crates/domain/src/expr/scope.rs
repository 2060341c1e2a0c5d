//! What the names in an expression mean.

use std::sync::Arc;

use super::{Expr, MAX_EXPR_DEPTH};
use crate::ids::FieldId;
use crate::schema::{ColumnsByName, Schema};
use crate::types::{Field, ROW_ID};
use crate::zone::Zone;
use crate::{Error, Result, tracking};

/// The columns that an expression may read: a table's, a source's, or both.
#[derive(Debug, Clone)]
pub struct Scope<'a> {
    pub(super) zone: Zone,
    pub(super) now_millis: i64,
    /// Whether casts are Java's, as in a grant's rules.
    pub(super) is_for_rules: bool,
    schema: &'a Schema,
    columns: Arc<ColumnsByName<'a>>,
    has_target: bool,
    source: Source<'a>,
}

#[derive(Debug, Clone)]
enum Source<'a> {
    Absent,
    /// The source row is the target row.
    Itself,
    Columns(Arc<ColumnsByName<'a>>),
}

impl<'a> Scope<'a> {
    /// The rows of a table, at the time `now_millis` in `zone`.
    pub fn new(schema: &'a Schema, zone: Zone, now_millis: i64) -> Self {
        Self {
            zone,
            now_millis,
            is_for_rules: false,
            schema,
            columns: Arc::new(ColumnsByName::new(&schema.fields)),
            has_target: true,
            source: Source::Absent,
        }
    }

    /// The same rows, for the rules of a grant.
    pub(crate) fn for_rules(&self) -> Self {
        Self { is_for_rules: true, ..self.clone() }
    }

    /// Beside each row, one of a source with `columns`.
    #[must_use]
    pub fn with_source(&self, columns: &'a [Field]) -> Self {
        Self { source: Source::Columns(Arc::new(ColumnsByName::new(columns))), ..self.clone() }
    }

    /// Each row is its own source.
    #[must_use]
    pub fn with_itself(&self) -> Self {
        Self { source: Source::Itself, ..self.clone() }
    }

    /// Source rows that match no row of the table.
    #[must_use]
    pub fn without_target(&self) -> Self {
        Self { has_target: false, ..self.clone() }
    }

    /// The source's column `name`, under a name and an id that no column of the table has.
    pub fn source_column(&self, name: &str) -> Result<Field> {
        let columns = match &self.source {
            Source::Absent => {
                return Err(Error::invalid(format!(
                    "there is no source row to read `{name}` from"
                )));
            }
            Source::Itself => return self.target_column(name),
            Source::Columns(columns) => columns,
        };
        let index = columns.position(name).map_err(|error| error.within("the source"))?;
        let mut column = columns.column(name)?.clone();
        column.id = FieldId(-1 - i32::try_from(index).map_err(Error::internal)?);
        column.name = format!("source.{name}");
        while self.columns.has(&column.name) {
            column.name.insert(0, '_');
        }
        Ok(column)
    }

    /// The table's own columns.
    pub fn stored_columns(&self) -> &ColumnsByName<'a> {
        &self.columns
    }

    fn target_column(&self, name: &str) -> Result<Field> {
        let column = match name {
            ROW_ID => self.schema.readable_column(name)?,
            _ => self.columns.column(name)?.clone(),
        };
        if self.is_for_rules { Ok(column) } else { tracking::operand(self.schema, column) }
    }

    /// Whether the source has a column `name`.
    pub(crate) fn source_has(&self, name: &str) -> bool {
        match &self.source {
            Source::Columns(columns) => columns.has(name),
            _ => self.source_column(name).is_ok(),
        }
    }

    /// The column that `expr` is, if it is one.
    pub(super) fn column(&self, expr: &Expr) -> Option<Result<Field>> {
        let target = |name: &str| match self.has_target {
            true => self.target_column(name),
            false => Err(Error::invalid(format!("there is no target row to read `{name}` from"))),
        };
        // A failed search ranks all names by their likeness, so one is avoided where it can be.
        let is_target = |name: &str| self.has_target && (name == ROW_ID || self.columns.has(name));
        Some(match (expr, &self.source) {
            (Expr::Source(name), _) => self.source_column(name),
            (Expr::Column(name), Source::Columns(source))
                if source.has(name) != is_target(name) =>
            {
                if source.has(name) {
                    self.source_column(name)
                } else {
                    target(name)
                }
            }
            (Expr::Column(name), Source::Columns(_)) => {
                match (target(name), self.source_column(name)) {
                    (Ok(_), Ok(_)) => Err(Error::invalid(format!(
                        "both the table and the source have a column `{name}`; say which is meant"
                    ))),
                    (Err(error), Err(_)) if self.has_target => Err(error),
                    (Ok(column), Err(_)) => Ok(column),
                    (Err(_), source) => source,
                }
            }
            (Expr::Column(name) | Expr::Target(name), _) => target(name),
            _ => return None,
        })
    }
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_EXPR_DEPTH {
        return Err(Error::invalid(format!(
            "the expression nests more than {MAX_EXPR_DEPTH} levels deep"
        )));
    }
    Ok(())
}
