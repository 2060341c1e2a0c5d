//! Builds arrays in the shape of a column's type, whose leaves are text in the standard spelling.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, ListArray, StringArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::Field as ArrowField;
use rowsmith::{DataType, Error, Field, Result, TypeKind};

use super::guess::{Convention, Guess};
use super::layout::Layout;
use super::numbers::{self, Readings};
use super::value::{Value, items, members};
use super::{at_cell, dates};
use crate::args::{DateOrder, DecimalMark, TextOptions};

/// A result whose error says which of the values it is about.
type Built<T = ArrayRef> = Result<T, (usize, Error)>;

/// How a file or column spells numbers and dates, as far as that is known.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spelling {
    decimal: Option<DecimalMark>,
    order: Option<DateOrder>,
}

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::Dmy, DateOrder::Mdy];

fn is_dated(kind: &TypeKind) -> bool {
    matches!(kind, TypeKind::Date | TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_))
}

impl Spelling {
    pub(super) fn matters_for(kind: &TypeKind) -> bool {
        kind.is_number() || is_dated(kind)
    }

    /// What the `columns` that prove a convention agree on.
    pub(super) fn of_file<'a>(
        columns: impl Iterator<Item = (&'a Guess, &'a TypeKind)>,
        layout: &Layout,
    ) -> Self {
        let (mut numbers, mut dates) = (Convention::default(), Convention::default());
        for (guess, kind) in columns.filter(|(_, kind)| Self::matters_for(kind)) {
            let (all, own) = if kind.is_number() {
                (&mut numbers, &guess.numbers)
            } else {
                (&mut dates, &guess.dates)
            };
            if let Some(proven) = own.proven() {
                all.ruled_out[1 - proven] = true;
            }
        }
        // Where the decimal comma is at home, spreadsheets part cells with semicolons.
        let usual = (layout.delimiter() != Some(b';')).then_some(DecimalMark::Point);
        Self {
            decimal: numbers.proven().map(|at| MARKS[at]).or(usual),
            order: dates.proven().map(|at| ORDERS[at]),
        }
    }

    /// The spelling of one column of this file. It is an error if a value could be read two ways.
    pub(super) fn for_column(
        self,
        guess: &Guess,
        column: &Field,
        options: &TextOptions,
    ) -> Result<Self> {
        let has_commas =
            guess.numbers.first_doubt.as_ref().is_some_and(|(_, text)| text.contains(','));
        // `1,234` is never a fraction of an integer; elsewhere a comma needs proof.
        let presumed = self.decimal.filter(|mark| {
            !has_commas || *mark == DecimalMark::Comma || column.kind().is_integer()
        });
        let decimal = options.decimal.or(guess.numbers.proven().map(|at| MARKS[at])).or(presumed);
        let order = options.date_order.or(guess.dates.proven().map(|at| ORDERS[at])).or(self.order);
        let doubt = match column.kind() {
            kind if kind.is_number() && decimal.is_none() => {
                Some((&guess.numbers, "--decimal point or --decimal comma"))
            }
            kind if is_dated(kind) && order.is_none() => {
                Some((&guess.dates, "--date-order dmy or --date-order mdy"))
            }
            _ => None,
        };
        match doubt.and_then(|(convention, flags)| Some((convention.first_doubt.as_ref()?, flags)))
        {
            Some(((line, text), flags)) => {
                Err(at_cell(two_readings(text, flags), *line, &column.name))
            }
            None => Ok(Self { decimal, order }),
        }
    }

    pub(super) fn array(self, of: &DataType, values: &[&Value]) -> Built {
        let kind = &of.kind;
        let nulls = || Some(NullBuffer::from_iter(values.iter().map(|value| !value.is_null())));
        // Inside JSON a number has one spelling.
        let inner = Self { decimal: Some(DecimalMark::Point), ..self };
        if let TypeKind::Row(fields) = kind {
            let objects = each(values, |value| parts(value, members))?;
            let stray = |(row, object): (usize, &Vec<(String, Value)>)| {
                let (key, _) =
                    object.iter().find(|(key, _)| fields.iter().all(|field| field.name != *key))?;
                Some((row, Error::invalid(format!("{kind} has no field `{key}`"))))
            };
            objects.iter().enumerate().find_map(stray).map_or(Ok(()), Err)?;
            let child = |field: &Field| {
                let member = |object| {
                    Vec::as_slice(object)
                        .iter()
                        .find(|(key, _): &&(String, Value)| *key == field.name)
                };
                let values: Vec<_> = objects
                    .iter()
                    .map(|object| member(object).map_or(&Value::Absent, |(_, value)| value))
                    .collect();
                Ok((field.name.clone(), inner.array(&field.data_type, &values)?))
            };
            return Ok(row(fields.iter().map(child).collect::<Built<_>>()?, nulls()));
        }
        if let Some((key, value)) = kind.entry_types() {
            let keyed = |text: &str| {
                Ok(members(text)?
                    .into_iter()
                    .map(|(key, value)| (Value::Text(key), value))
                    .collect())
            };
            let maps: Vec<Vec<(Value, Value)>> = each(values, |value| parts(value, keyed))?;
            return list(&maps, nulls(), |entries| {
                let (keys, values): (Vec<_>, Vec<_>) =
                    entries.iter().map(|(key, value)| (key, value)).unzip();
                Ok(row(
                    vec![
                        ("key".into(), inner.array(&key, &keys)?),
                        ("value".into(), inner.array(&value, &values)?),
                    ],
                    None,
                ))
            });
        }
        if let [element] = kind.children()[..] {
            return list(&each(values, |value| parts(value, items))?, nulls(), |items| {
                inner.array(element, items)
            });
        }
        if kind.is_binary() {
            let bytes = |text: &str| {
                hex::decode(text.trim())
                    .map_err(|_| Error::invalid("bytes must be written in hexadecimal"))
            };
            return Ok(Arc::new(BinaryArray::from_iter(each(values, |value| {
                value.text().map(bytes).transpose()
            })?)));
        }
        Ok(Arc::new(StringArray::from_iter(each(values, |value| self.standard(of, value))?)))
    }

    /// `value` as the library's parser takes it. What is not understood passes, for it to refuse.
    fn standard<'a>(self, of: &DataType, value: &'a Value) -> Result<Option<Cow<'a, str>>> {
        let Some(text) = value.text().filter(|_| of.kind.is_text() || !value.is_null()) else {
            return Ok(None);
        };
        let respelled = match &of.kind {
            kind if kind.is_number() => {
                numbers::plain(text, self.decimal.unwrap_or(DecimalMark::Point))
            }
            TypeKind::Time(_) => {
                dates::time(text).map(|(time, offset)| format!("{time}{offset}").into())
            }
            kind if is_dated(kind) => {
                dates::parse(text).map(|moment| self.iso(&moment, text)).transpose()?.map(Cow::from)
            }
            _ => None,
        };
        // Passing it on would read `1.5` with a point in a column whose mark is the comma.
        if respelled.is_none() && of.kind.is_number() && numbers::readings(text).any() {
            return Err(Error::invalid(format!(
                "{text:?} has another decimal mark than the rest of its column"
            )));
        }
        Ok(Some(respelled.unwrap_or(text.into())))
    }

    fn iso(self, moment: &dates::Moment<'_>, text: &str) -> Result<String> {
        let date = match (&moment.dates, self.order) {
            (Readings([None, None]), _) => Err(Error::invalid(format!(
                "{text:?} does not say its century; write the year with four digits"
            ))),
            (Readings([first, second]), _) if first == second => Ok(*first),
            (Readings(dates), Some(order)) => Ok(dates[usize::from(order == DateOrder::Mdy)]),
            _ => Err(two_readings(text, "--date-order dmy or --date-order mdy")),
        };
        Ok(moment.iso(date?.ok_or_else(|| {
            Error::invalid(format!(
                "{text:?} has day and month in another order than the rest of its column"
            ))
        })?))
    }
}

fn two_readings(text: &str, flags: &str) -> Error {
    Error::invalid(format!("{text:?} can be read in two ways; give {flags}"))
}

fn each<'a, T>(values: &[&'a Value], convert: impl Fn(&'a Value) -> Result<T>) -> Built<Vec<T>> {
    values
        .iter()
        .enumerate()
        .map(|(row, value)| convert(value).map_err(|error| (row, error)))
        .collect()
}

/// What is inside a JSON value, or inside a cell that holds JSON.
fn parts<T>(value: &Value, split: impl Fn(&str) -> Result<Vec<T>>) -> Result<Vec<T>> {
    value.text().filter(|_| !value.is_null()).map_or(Ok(Vec::new()), split)
}

fn row(children: Vec<(String, ArrayRef)>, nulls: Option<NullBuffer>) -> ArrayRef {
    let field =
        |(name, array): &(String, ArrayRef)| ArrowField::new(name, array.data_type().clone(), true);
    let fields = Vec::from_iter(children.iter().map(field));
    Arc::new(StructArray::new(
        fields.into(),
        children.into_iter().map(|(_, array)| array).collect(),
        nulls,
    ))
}

fn list<T>(
    lists: &[Vec<T>],
    nulls: Option<NullBuffer>,
    elements: impl Fn(&[&T]) -> Built,
) -> Built {
    let offsets = OffsetBuffer::<i32>::from_lengths(lists.iter().map(Vec::len));
    let row_of = |element: usize| {
        offsets.partition_point(|offset| offset.cast_unsigned() as usize <= element) - 1
    };
    let values = elements(&Vec::from_iter(lists.iter().flatten()))
        .map_err(|(element, error)| (row_of(element), error))?;
    Ok(Arc::new(ListArray::new(
        ArrowField::new_list_field(values.data_type().clone(), true).into(),
        offsets,
        values,
        nulls,
    )))
}
