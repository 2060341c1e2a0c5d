//! A restricted grant, bound to the columns of one read.

use super::{Grant, unusable};
use crate::expr::{Expr, Formula, Predicate, Scope, distinct_columns};
use crate::schema::Schema;
use crate::types::{Field, TypeKind};
use crate::{Error, Result};

/// Stands between stored rows and everything that the caller asks of them.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Lens {
    /// The visible rows.
    pub filter: Predicate,
    /// The columns that show another value.
    pub masks: Vec<(Field, Formula)>,
    unmasked: Vec<Field>,
}

impl Lens {
    /// `None` if `grant` hides nothing. Its rules name the columns of `latest`, and `scope` is that
    /// of the schema `read`.
    pub fn of(
        grant: &Grant,
        scope: &Scope<'_>,
        read: &Schema,
        latest: &Schema,
    ) -> Result<Option<Self>> {
        let Grant::Restricted { filters, masks } = grant else { return Ok(None) };
        let scope = scope.for_rules();
        let mask = |(name, mask): (&String, &Expr)| {
            let mut column = read.column(name)?.clone();
            column.data_type.nullable = true;
            // A mask's result is shown as it is, whatever length its column has.
            if column.kind().is_text() {
                column.data_type.kind = TypeKind::STRING;
            } else if column.kind().is_binary() {
                column.data_type.kind = TypeKind::BYTES;
            }
            scope.assignment(mask, &column).map(|formula| (column, formula))
        };
        let filter = filters
            .iter()
            .map(|filter| scope.condition(filter))
            .collect::<Result<_>>()
            .map(Predicate::All)
            .map_err(unusable)?;
        let unmasked = read
            .fields
            .iter()
            .cloned()
            .chain([Field::row_id()])
            .filter(|column| !masks.contains_key(&column.name))
            .collect();
        let lens = Self {
            filter,
            masks: masks.iter().map(mask).collect::<Result<_>>().map_err(unusable)?,
            unmasked,
        };
        for column in lens.inputs().iter().chain(lens.masks.iter().map(|(column, _)| column)) {
            if latest.readable_column(&column.name).map(|now| now.id) != Ok(column.id) {
                return Err(unusable(format!(
                    "`{}` was another column in the snapshot that is read",
                    column.name
                )));
            }
        }
        for (column, formula) in &lens.masks {
            if formula
                .columns()
                .iter()
                .any(|input| input.id != column.id && masks.contains_key(&input.name))
            {
                return Err(unusable(format!(
                    "the mask of `{}` would show another masked column",
                    column.name
                )));
            }
        }
        Ok(Some(lens))
    }

    /// The stored columns that its rules read.
    pub fn inputs(&self) -> Vec<Field> {
        distinct_columns(
            self.masks
                .iter()
                .flat_map(|(_, formula)| formula.columns())
                .chain(self.filter.columns()),
        )
    }

    /// What statistics may be asked for a read with the caller's `filter`: nothing of a masked
    /// column, whose stored values would show in the rows that are left out.
    pub fn hint(&self, filter: Option<&Predicate>) -> Predicate {
        Predicate::All(
            filter
                .map(|filter| filter.only_on(&self.unmasked))
                .into_iter()
                .chain([self.filter.clone()])
                .collect(),
        )
    }

    /// `column` as the caller gets it. A mask may give null.
    pub fn shown(&self, column: &Field) -> Field {
        self.masks
            .iter()
            .map(|(masked, _)| masked)
            .find(|masked| masked.id == column.id)
            .unwrap_or(column)
            .clone()
    }

    /// Stands in for a rule's own error, which may quote a hidden value.
    pub fn failure() -> Error {
        unusable("it fails on some row")
    }
}
