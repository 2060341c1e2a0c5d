//! Partitions and their directories. Agrees with Java's `InternalRowPartitionComputer`.

use std::fmt::Write;
use std::sync::Arc;

use crate::binary_row::BinaryRow;
use crate::datum::{Datum, to_civil};
use crate::expr::cast;
use crate::ids::BucketId;
use crate::java::{self, text::Jdk};
use crate::location::{Location, TableRef};
use crate::manifest::IndexEntry;
use crate::options::Settings;
use crate::schema::Schema;
use crate::types::{Field, TypeKind};
use crate::zone::Zone;
use crate::{Result, text};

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

    /// The partition for a message, with its values as a user writes them: `day=2013-01-01`.
    pub fn describe(&self, partition: &BinaryRow) -> Result<String> {
        let part = |(column, value): (&Field, Datum)| {
            format!("{}={}", column.name, cast::describe(&value, column.kind(), &self.zone))
        };
        Ok(Vec::from_iter(self.columns.iter().zip(self.values(partition)?).map(part)).join("/"))
    }

    /// `location` with the floats in its partition's path as JDK 19 and later print them, if that
    /// is another one. Rowsmith's own paths are those of earlier JDKs.
    pub fn since_jdk_19(&self, location: &Location) -> Option<Location> {
        let respelled = |part: &str| {
            let (name, value) = part.split_once('=')?;
            let column = self.columns.iter().find(|column| escape(&column.name) == name)?;
            match text::parse(column.kind(), value, &self.zone) {
                Ok(Datum::Float(x)) => {
                    Some(format!("{name}={}", java::text::float(x, column.kind(), Jdk::Since19)))
                }
                _ => None,
            }
        };
        let below = location.as_str().strip_prefix(self.root.as_str())?;
        let parts = below.split('/').map(|part| respelled(part).unwrap_or_else(|| part.to_owned()));
        let other = Vec::from_iter(parts).join("/");
        (other != below).then(|| Location::new(&format!("{}{other}", self.root)))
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
        match value {
            Datum::Int(number) if legacy => Ok(number.to_string()),
            Datum::Timestamp(nanos) if legacy => to_civil(*nanos).map(java::text::date_time),
            _ => java::text::spell(value, kind, &self.zone),
        }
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
