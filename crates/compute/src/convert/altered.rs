//! The values of old files, after Java has given their column a type that does not hold them all.

use arrow::array::{Array, ArrayRef};
use rowsmith_domain::datum::Datum;
use rowsmith_domain::types::{DataType, TypeKind};
use rowsmith_domain::zone::Zone;
use rowsmith_domain::{Error, Result, java, text};
use rowsmith_ports::arrow_types::{self, Nanos};

use super::{Converted, scalars};
use crate::datums::{array_of, datum_at};

/// A file's values for a column of type `then`, cast to the type `wanted` as Java casts them.
pub(super) fn cast(
    array: &ArrayRef,
    then: &TypeKind,
    wanted: &DataType,
    nanos: Nanos,
    zone: &Zone,
) -> Converted {
    let kind = &wanted.kind;
    if !java::cast::can_cast(then, kind) {
        let reason = format!("reading values of {then} as {kind} is not supported");
        return Err(Error::unsupported(reason).into());
    }
    let old = scalars::stored(array, then, then, &arrow_types::data_type(then, Nanos::Wide))?;
    let cast = |row: usize| {
        let new = match datum_at(&old, row)? {
            Datum::Null => return Ok(Datum::Null),
            Datum::Decimal(wide) if then.is_timestamp() => {
                java::cast::apply(&Datum::Timestamp(wide), then, kind, zone)?
            }
            // Of Java's rarer spellings, those that name a value exactly are read too.
            Datum::Text(spelled) => {
                java::cast::apply(&Datum::Text(spelled.clone()), then, kind, zone)
                    .or_else(|error| text::parse(kind, &spelled, zone).map_err(|_| error))?
            }
            value => java::cast::apply(&value, then, kind, zone)?,
        };
        if new == Datum::Null && !wanted.nullable {
            return Err(Error::invalid(format!("a value of {then} does not fit {wanted}")));
        }
        Ok(new)
    };
    let values = (0..old.len()).map(cast).collect::<Result<Vec<_>>>()?;
    let new = array_of(&arrow_types::data_type(kind, Nanos::Wide), &values)?;
    scalars::stored(&new, kind, kind, &arrow_types::data_type(kind, nanos))
}
