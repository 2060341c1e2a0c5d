//! Partitions and their directories. Agrees with Java's `InternalRowPartitionComputer`.

use std::fmt::Write;
use std::sync::Arc;

use chrono::{NaiveDateTime, Timelike};

use crate::binary_row::BinaryRow;
use crate::datum::{Datum, NANOS_PER_DAY, NANOS_PER_MILLI, narrow, to_civil};
use crate::ids::BucketId;
use crate::location::{Location, TableRef};
use crate::manifest::IndexEntry;
use crate::options::Settings;
use crate::schema::Schema;
use crate::types::{Field, TypeKind};
use crate::zone::Zone;
use crate::{Error, Result, text};

/// Turns a table's partitions into values and directories.
#[derive(Debug, Clone)]
pub struct Partitioning {
    root: Location,
    columns: Vec<Field>,
    settings: Arc<Settings>,
    zone: Zone,
}

impl Partitioning {
    /// The partitioning of `table` under `schema`.
    pub fn new(table: &TableRef, schema: &Schema, zone: Zone) -> Result<Self> {
        let (columns, settings) = (schema.partition_columns()?, Arc::new(schema.settings()?));
        Ok(Self { root: table.root().clone(), columns, settings, zone })
    }

    /// The partition columns, in key order.
    pub fn columns(&self) -> &[Field] {
        &self.columns
    }

    /// The partition columns' types.
    pub fn kinds(&self) -> Vec<&TypeKind> {
        self.columns.iter().map(Field::kind).collect()
    }

    /// One value per partition column.
    pub fn values(&self, partition: &BinaryRow) -> Result<Vec<Datum>> {
        partition.decode(&self.kinds())
    }

    /// The same values in the encoding that Java gives them.
    pub fn canonical(&self, partition: &BinaryRow) -> Result<BinaryRow> {
        BinaryRow::encode(&self.kinds(), &self.values(partition)?)
    }

    /// Each partition column's name, with its value as Java spells it.
    pub fn spec(&self, partition: &BinaryRow) -> Result<Vec<(String, String)>> {
        let part = |(column, value): (&Field, Datum)| {
            let spelled = self
                .spell(column.kind(), &value)
                .map_err(|e| e.within(format!("partition `{}`", column.name)))?;
            let blank = spelled.chars().all(is_java_whitespace);
            Ok((
                column.name.clone(),
                if blank { self.settings.default_partition_name.clone() } else { spelled },
            ))
        };
        self.columns.iter().zip(self.values(partition)?).map(part).collect()
    }

    /// The partition's path below the table, such as `day=1/kind=a%2Fb`; empty without partitions.
    pub fn path(&self, partition: &BinaryRow) -> Result<String> {
        let parts = self
            .spec(partition)?
            .into_iter()
            .map(|(name, value)| format!("{}={}", escape(&name), escape(&value)));
        Ok(Vec::from_iter(parts).join("/"))
    }

    /// The directory of a bucket's data files, unless they have an external path.
    pub fn bucket_directory(&self, partition: &BinaryRow, bucket: BucketId) -> Result<Location> {
        self.bucket_below(&self.root, partition, bucket)
    }

    /// The external directory for a bucket's next file, if the table has any. `lot` picks one.
    pub fn external_directory(
        &self,
        partition: &BinaryRow,
        bucket: BucketId,
        lot: usize,
    ) -> Result<Option<Location>> {
        let roots = &self.settings.written_roots;
        lot.checked_rem(roots.len())
            .map(|index| self.bucket_below(&roots[index], partition, bucket))
            .transpose()
    }

    fn bucket_below(
        &self,
        root: &Location,
        partition: &BinaryRow,
        bucket: BucketId,
    ) -> Result<Location> {
        let bucket = match bucket {
            BucketId::POSTPONE => "bucket-postpone".to_owned(),
            _ => format!("bucket-{bucket}"),
        };
        let parts = [self.settings.data_directory.as_str(), &self.path(partition)?, &bucket];
        let parts = parts.iter().filter(|part| !part.is_empty());
        Ok(parts.fold(root.clone(), |directory, part| directory.join(part)))
    }

    /// Whether `directory` could be that of a bucket below `root`.
    pub fn is_bucket_below(&self, root: &Location, directory: &Location) -> bool {
        let mut parent = directory.parent();
        for column in self.columns.iter().rev() {
            if !parent.name().starts_with(&format!("{}=", escape(&column.name))) {
                return false;
            }
            parent = parent.parent();
        }
        directory.name().starts_with("bucket-")
            && parent == Location::new(root.join(&self.settings.data_directory).as_str())
    }

    /// Where an index file is. An external path wins.
    pub fn index_file(&self, entry: &IndexEntry) -> Result<Location> {
        if let Some(path) = &entry.external_path {
            return Ok(Location::new(path));
        }
        let directory = if self.settings.index_beside_data && entry.global.is_none() {
            self.bucket_directory(&entry.partition, entry.bucket)?
        } else {
            self.root.join("index")
        };
        Ok(directory.join(&entry.name))
    }

    fn spell(&self, kind: &TypeKind, value: &Datum) -> Result<String> {
        let legacy = self.settings.legacy_partition_names;
        Ok(match (kind, value) {
            (_, Datum::Null) => String::new(),
            (_, Datum::Text(text)) => text.clone(),
            (_, Datum::Bool(flag)) => flag.to_string(),
            (TypeKind::Date, Datum::Int(days)) if !legacy => {
                to_civil(i128::from(*days) * NANOS_PER_DAY)?.format("%Y-%m-%d").to_string()
            }
            (TypeKind::Time(precision), Datum::Int(millis)) if !legacy => {
                sql_time(to_civil(i128::from(*millis) * NANOS_PER_MILLI)?, *precision)
            }
            (_, Datum::Int(number)) => number.to_string(),
            (_, Datum::Decimal(unscaled)) => text::decimal(*unscaled, kind.scale()),
            (TypeKind::Float, Datum::Float(x)) => java_float(*x, &narrow(*x)),
            (_, Datum::Float(x)) => java_float(*x, x),
            (_, Datum::Timestamp(nanos)) if legacy => java_date_time(to_civil(*nanos)?),
            (TypeKind::Timestamp(precision), Datum::Timestamp(nanos)) => {
                sql_timestamp(to_civil(*nanos)?, *precision)
            }
            (TypeKind::TimestampLtz(precision), Datum::Timestamp(nanos)) => {
                sql_timestamp(self.zone.to_local(to_civil(*nanos)?)?, *precision)
            }
            _ => return Err(Error::unsupported(format!("{kind} has no directory name"))),
        })
    }
}

/// `Character.isWhitespace`, which leaves out the no-break spaces and takes four separators.
fn is_java_whitespace(c: char) -> bool {
    let unbreakable = matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}');
    (c.is_whitespace() && !unbreakable) || ('\u{1c}'..='\u{1f}').contains(&c)
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{}[]^".contains(c) {
            let _ = write!(escaped, "%{:02X}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// `Double.toString` and `Float.toString`. `digits` is `value` at the column's own width.
pub(crate) fn java_float(
    value: f64,
    digits: &(impl std::fmt::Debug + std::fmt::UpperExp),
) -> String {
    if value.is_infinite() {
        return if value > 0.0 { "Infinity" } else { "-Infinity" }.to_owned();
    }
    if value.is_nan() || value == 0.0 || (1e-3..1e7).contains(&value.abs()) {
        return format!("{digits:?}");
    }
    let scientific = format!("{digits:E}");
    if scientific.contains('.') { scientific } else { scientific.replace('E', ".0E") }
}

/// `LocalDateTime.toString`.
fn java_date_time(at: NaiveDateTime) -> String {
    let whole_minute = at.second() == 0 && at.nanosecond() == 0;
    at.format(if whole_minute { "%Y-%m-%dT%H:%M" } else { "%Y-%m-%dT%H:%M:%S%.f" }).to_string()
}

/// `DateTimeUtils.formatTimestamp`: at least `precision` fractional digits.
pub(crate) fn sql_timestamp(at: NaiveDateTime, precision: u8) -> String {
    let fraction = fraction(at, usize::from(precision), 9);
    format!("{}{fraction}", at.format("%Y-%m-%d %H:%M:%S"))
}

/// `DateTimeUtils.formatTimestampMillis`: one to `precision` fractional digits.
pub(crate) fn sql_time(at: NaiveDateTime, precision: u8) -> String {
    format!("{}{}", at.format("%H:%M:%S"), fraction(at, 1, usize::from(precision)))
}

fn fraction(at: NaiveDateTime, fewest: usize, most: usize) -> String {
    let digits = format!("{:09}", at.nanosecond());
    match digits.trim_end_matches('0').len().max(fewest).min(most) {
        0 => String::new(),
        length => format!(".{}", &digits[..length]),
    }
}
