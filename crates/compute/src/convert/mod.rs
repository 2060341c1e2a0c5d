//! Converts arrays of any layout to a column's type: a user's input, or what a file holds.

mod altered;
mod floats;
mod lists;
mod scalars;
mod shredded;
mod temporal;
mod variant;

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StructArray, new_null_array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType as Arrow, Fields};
use arrow::error::ArrowError;
use rowsmith_domain::types::{DataType, Field, TypeKind};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result};
use rowsmith_ports::arrow_types::{self, Nanos, row_fields};

use self::lists::Lists;

/// A user's `array` as values of `column`, exactly. `first_row` places it in the whole input.
pub fn input(array: &ArrayRef, column: &Field, zone: &Zone, first_row: u64) -> Result<ArrayRef> {
    let converter = Converter { zone, nanos: Nanos::Timestamp, rounds: false };
    let converted = converter.convert(array, None, &column.data_type, None);
    converted.map_err(|refusal| refusal.in_column(column, first_row))
}

/// The same for values that were computed: doubles, at any depth, are rounded to a `FLOAT`.
pub fn computed(array: &ArrayRef, column: &Field, zone: &Zone) -> Result<ArrayRef> {
    let converter = Converter { zone, nanos: Nanos::Timestamp, rounds: true };
    let converted = converter.convert(array, None, &column.data_type, None);
    converted.map_err(|refusal| refusal.in_column(column, 0))
}

/// An `array` that a file holds for a column of type `then`, as values of today's `column`.
///
/// Fields of rows are matched by id. A timestamp may come as any Arrow timestamp, as a plain
/// integer in the unit of its precision, as wide seconds, or as the twelve bytes of an INT96.
pub fn stored(array: &ArrayRef, then: &DataType, column: &Field, nanos: Nanos) -> Result<ArrayRef> {
    stored_in(array, then, column, nanos, &Zone::unknown())
}

/// A file's `array`, as [`stored`] converts it, for a user in `zone`. Java needs its zone where a
/// column has changed from or to a type of instants.
pub fn stored_in(
    array: &ArrayRef,
    then: &DataType,
    column: &Field,
    nanos: Nanos,
    zone: &Zone,
) -> Result<ArrayRef> {
    let converter = Converter { zone, nanos, rounds: false };
    let converted = converter.convert(array, Some(then), &column.data_type, None);
    converted.map_err(|refusal| refusal.error.within(format!("column `{}`", column.name)))
}

/// Why an array was refused, and at which of its rows.
struct Refusal {
    row: Option<usize>,
    error: Error,
}

impl Refusal {
    fn at(row: usize, reason: impl std::fmt::Display) -> Self {
        Self { row: Some(row), error: Error::invalid(reason) }
    }

    fn mismatch(array: &dyn Array, kind: &TypeKind) -> Self {
        Error::invalid(format!("Arrow's {} cannot be stored as {kind}", array.data_type())).into()
    }

    fn in_column(self, column: &Field, first_row: u64) -> Error {
        match self.row {
            Some(row) => self.error.at_cell(&column.name, first_row + row as u64),
            None => self.error.within(format!("column `{}`", column.name)),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { row: None, error }
    }
}

impl From<ArrowError> for Refusal {
    fn from(error: ArrowError) -> Self {
        Error::invalid_from(error).into()
    }
}

type Converted = Result<ArrayRef, Refusal>;

struct Converter<'a> {
    /// The user's zone.
    zone: &'a Zone,
    nanos: Nanos,
    rounds: bool,
}

impl Converter<'_> {
    /// `then` is the stored type, or `None` for input. Nulls outside `present` do not count.
    fn convert(
        &self,
        array: &ArrayRef,
        then: Option<&DataType>,
        wanted: &DataType,
        present: Option<&NullBuffer>,
    ) -> Converted {
        let array = &match array.data_type() {
            Arrow::Dictionary(_, values) => cast(array, values)?,
            Arrow::RunEndEncoded(_, values) => cast(array, values.data_type())?,
            _ => Arc::clone(array),
        };
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        if let Some(nulls) = nulls.as_ref().filter(|_| !wanted.nullable) {
            let counts =
                |row: &usize| nulls.is_null(*row) && present.is_none_or(|p| p.is_valid(*row));
            if let Some(row) = (0..array.len()).find(counts) {
                return Err(Refusal::at(row, format!("null is not a value of {wanted}")));
            }
        }
        let (kind, then) = (&wanted.kind, then.map(|then| &then.kind));
        let target = arrow_types::data_type(kind, self.nanos);
        if nulls.map_or(0, |nulls| nulls.null_count()) == array.len() {
            return Ok(new_null_array(&target, array.len()));
        }
        match (&target, then) {
            (Arrow::Struct(fields), Some(TypeKind::Variant)) if shredded::is_shredded(array) => {
                Ok(shredded::rebuild(array.as_struct(), fields)?)
            }
            (Arrow::Struct(fields), _) => self.row(array, then, kind, fields),
            (Arrow::List(_) | Arrow::FixedSizeList(..) | Arrow::Map(..), _) => {
                self.collection(array, then, kind, &target)
            }
            (_, Some(then)) if !then.widens_to(kind) => {
                altered::cast(array, then, wanted, self.nanos, self.zone)
            }
            (_, Some(then)) => scalars::stored(array, then, kind, &target),
            (Arrow::Float32, None) if self.rounds && *array.data_type() == Arrow::Float64 => {
                scalars::narrowed(array)
            }
            (_, None) => scalars::input(array, kind, &target, self.zone),
        }
    }

    fn row(
        &self,
        array: &ArrayRef,
        then: Option<&TypeKind>,
        kind: &TypeKind,
        target: &Fields,
    ) -> Converted {
        let source = array.as_struct_opt().ok_or_else(|| Refusal::mismatch(array, kind))?;
        let wanted = row_fields(kind).unwrap_or_default();
        let stored = then.map(|then| row_fields(then).unwrap_or_default());
        let known = stored.as_ref().unwrap_or(&wanted);
        let names = source.column_names();
        for (index, name) in names.iter().enumerate() {
            if known.iter().all(|field| field.name != *name) || names[..index].contains(name) {
                return Err(
                    Error::invalid(format!("{kind} has no place for field `{name}`")).into()
                );
            }
        }
        // What lies under a null row is arbitrary, and must not be judged.
        let absent = source.nulls().map(|nulls| BooleanArray::from(!nulls.inner()));
        let child = |field: &Field| {
            let old = stored.as_ref().map(|all| all.iter().find(|old| old.id == field.id));
            let name = old.map_or(Some(&field.name), |old| old.map(|old| &old.name));
            let values = match (name.and_then(|name| source.column_by_name(name)), &absent) {
                (None, _) => new_null_array(&Arrow::Null, source.len()),
                (Some(values), Some(absent)) if *values.data_type() != Arrow::Null => {
                    nullif(values, absent)?
                }
                (Some(values), _) => Arc::clone(values),
            };
            let then = old.flatten().map(|old| &old.data_type);
            self.convert(&values, then, &field.data_type, source.nulls()).map_err(|refusal| {
                Refusal {
                    error: refusal.error.within(format!("field `{}`", field.name)),
                    ..refusal
                }
            })
        };
        let children = wanted.iter().map(child).collect::<Result<_, Refusal>>()?;
        Ok(Arc::new(StructArray::try_new(target.clone(), children, source.nulls().cloned())?))
    }

    fn collection(
        &self,
        array: &ArrayRef,
        then: Option<&TypeKind>,
        kind: &TypeKind,
        target: &Arrow,
    ) -> Converted {
        let mismatch = || Refusal::mismatch(array, kind);
        let lists = Lists::of(array)?.ok_or_else(mismatch)?;
        let wanted = element_types(kind);
        let stored = then.map(element_types);
        let parts = match lists.values.as_struct_opt() {
            Some(entries) if wanted.len() == 2 && entries.null_count() > 0 => {
                return Err(Error::invalid(format!("an entry of a {kind} cannot be null")).into());
            }
            Some(entries) if wanted.len() == 2 => keys_and_values(entries),
            _ => vec![Arc::clone(&lists.values)],
        };
        if parts.len() != wanted.len() || stored.as_ref().is_some_and(|s| s.len() != wanted.len()) {
            return Err(mismatch());
        }
        let converted = parts.iter().zip(&wanted).enumerate().map(|(index, (values, wanted))| {
            self.convert(values, stored.as_ref().map(|stored| &stored[index]), wanted, None)
        });
        let mut converted = converted.collect::<Result<Vec<_>, _>>().map_err(|refusal| {
            Refusal { row: refusal.row.map(|element| lists.row_of(element)), ..refusal }
        })?;
        Ok(match target {
            Arrow::List(item) => Arc::new(ListArray::try_new(
                item.clone(),
                lists.offsets,
                converted.remove(0),
                lists.nulls,
            )?),
            Arrow::FixedSizeList(item, length) => {
                lists.into_vectors(item, *length, converted.remove(0))?
            }
            Arrow::Map(entry, _) => {
                let Arrow::Struct(fields) = entry.data_type() else { return Err(mismatch()) };
                if then.is_none() {
                    lists.check_keys_stay_apart(&parts[0], &converted[0])?;
                }
                let entries = StructArray::try_new(fields.clone(), converted, None)?;
                Arc::new(MapArray::try_new(
                    entry.clone(),
                    lists.offsets,
                    entries,
                    lists.nulls,
                    false,
                )?)
            }
            _ => return Err(mismatch()),
        })
    }
}

/// The parts of a map's `entries`, by their names if they have the usual ones.
fn keys_and_values(entries: &StructArray) -> Vec<ArrayRef> {
    let mut parts = entries.columns().to_vec();
    if entries.column_names() == ["value", "key"] {
        parts.reverse();
    }
    parts
}

fn element_types(kind: &TypeKind) -> Vec<DataType> {
    match (kind, kind.entry_types()) {
        (_, Some((key, value))) => vec![key, value],
        // Java keeps a vector as a primitive array, which has no room for a null.
        (TypeKind::Vector { element, .. }, _) => vec![element.kind.clone().not_null()],
        _ => kind.children().into_iter().cloned().collect(),
    }
}
