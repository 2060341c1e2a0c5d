//! Writes an Avro data file.

use apache_avro::types::Value;
use apache_avro::{Codec, Schema};
use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::*;
use bytes::Bytes;
use rowsmith_domain::datum::to_twos_complement;
use rowsmith_domain::options::Settings;
use rowsmith_domain::stats::ColumnStats;
use rowsmith_domain::types::{DataType, Field, TypeKind};
use rowsmith_domain::{Error, Result};
use rowsmith_ports::Pieces;
use serde_json::json;

use crate::avro_blocks;
use crate::container::shape::{self, ROOT, array, logical, nullable};
use crate::container::{self, codec, optional};
use crate::data::{Block, Layout, Part, Run, wrong_block};

/// The decoder stops at 32 levels of its own, and one of ours can take three.
const MAX_DEPTH: usize = 10;

#[derive(Clone)]
pub(in crate::data) struct AvroLayout {
    columns: Vec<Field>,
    schema: Schema,
    codec: Codec,
    header: Bytes,
    is_header_written: bool,
}

fn depth(kind: &TypeKind) -> usize {
    1 + kind.children().iter().map(|child| depth(&child.kind)).max().unwrap_or(0)
}

impl AvroLayout {
    pub(in crate::data) fn new(columns: &[Field], settings: &Settings) -> Result<Self> {
        if let Some(column) = columns.iter().find(|column| depth(column.kind()) > MAX_DEPTH) {
            return Err(Error::unsupported(format!(
                "column `{}` is nested more than {MAX_DEPTH} deep, which is too deep for Avro",
                column.name
            )));
        }
        let schema = Schema::parse(record_schema(ROOT, columns)).map_err(|error| {
            Error::unsupported(format!("Avro cannot hold these columns: {error}"))
                .with_source(error)
        })?;
        let codec = codec(settings.codec())?;
        let header = container::seal(container::header(&schema, codec)?)?;
        Ok(Self { columns: columns.to_vec(), schema, codec, header, is_header_written: false })
    }

    /// Whole blocks, which fit any file that a clone of this layout makes.
    pub(in crate::data) fn encode(&self, batches: &[RecordBatch]) -> Result<Bytes> {
        let records = batches.iter().flat_map(|batch| {
            (0..batch.num_rows()).map(|row| record(&self.columns, batch.columns(), row))
        });
        avro_blocks::encode(&self.header, &self.schema, self.codec, records).map(Bytes::from)
    }
}

impl Layout for AvroLayout {
    fn append(&mut self, block: Block) -> Result<Pieces> {
        let Block::Run(Run { part: Part::Avro(blocks), .. }) = block else {
            return Err(wrong_block());
        };
        if self.is_header_written {
            return Ok(vec![blocks].into());
        }
        self.is_header_written = true;
        Ok(vec![self.header.clone(), blocks].into())
    }

    fn finish(&mut self) -> Result<(Bytes, Option<Vec<ColumnStats>>)> {
        Ok((Bytes::new(), None))
    }
}

fn record_schema(name: &str, fields: &[Field]) -> serde_json::Value {
    // Record names must be unique in a schema, and field ids are.
    let typed =
        fields.iter().map(|f| (f.name.as_str(), schema(&format!("{name}_{}", f.id), &f.data_type)));
    shape::record(name, typed)
}

fn schema(name: &str, of: &DataType) -> serde_json::Value {
    let plain = match (&of.kind, of.kind.entry_types()) {
        (_, Some((key, value))) if key.kind.is_text() => {
            json!({"type": "map", "values": schema(name, &value)})
        }
        (_, Some((key, value))) => {
            let (key, value) =
                (schema(&format!("{name}_key"), &key), schema(&format!("{name}_value"), &value));
            array(shape::record(name, [("key", key), ("value", value)]))
        }
        (TypeKind::Row(fields), _) => record_schema(name, fields),
        (TypeKind::Array(element) | TypeKind::Vector { element, .. }, _) => {
            array(schema(name, element))
        }
        (TypeKind::Boolean, _) => "boolean".into(),
        (TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int, _) => "int".into(),
        (TypeKind::BigInt, _) => "long".into(),
        (TypeKind::Float, _) => "float".into(),
        (TypeKind::Double, _) => "double".into(),
        (TypeKind::Decimal { precision, scale }, _) => {
            json!({
                "type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale
            })
        }
        (TypeKind::Char(_) | TypeKind::VarChar(_), _) => "string".into(),
        (TypeKind::Date, _) => logical("int", "date"),
        (TypeKind::Time(_), _) => logical("int", "time-millis"),
        // Java calls the zoned type local, the reverse of Avro's meaning.
        (TypeKind::Timestamp(..=3), _) => logical("long", "timestamp-millis"),
        (TypeKind::Timestamp(_), _) => logical("long", "timestamp-micros"),
        (TypeKind::TimestampLtz(..=3), _) => logical("long", "local-timestamp-millis"),
        (TypeKind::TimestampLtz(_), _) => logical("long", "local-timestamp-micros"),
        _ => "bytes".into(),
    };
    if of.nullable { nullable(plain) } else { plain }
}

fn record(fields: &[Field], arrays: &[ArrayRef], row: usize) -> Value {
    let values = fields
        .iter()
        .zip(arrays)
        .map(|(f, array)| (f.name.clone(), value(&f.data_type, array, row)));
    Value::Record(values.collect())
}

fn value(of: &DataType, array: &dyn Array, row: usize) -> Value {
    match of.nullable {
        true => optional(array.is_valid(row).then(|| present(&of.kind, array, row))),
        false => present(&of.kind, array, row),
    }
}

fn present(kind: &TypeKind, array: &dyn Array, row: usize) -> Value {
    let list = |element, items: ArrayRef| {
        Value::Array((0..items.len()).map(|i| value(element, &items, i)).collect())
    };
    if let Some((key, of)) = kind.entry_types() {
        let entries = array.as_map().value(row);
        let each = 0..entries.len();
        if key.kind.is_text() {
            let key = |entry| entries.column(0).as_string::<i32>().value(entry).to_owned();
            return Value::Map(
                each.map(|entry| (key(entry), value(&of, entries.column(1), entry))).collect(),
            );
        }
        let fields = [Field::new("key", key), Field::new("value", of)];
        return Value::Array(each.map(|entry| record(&fields, entries.columns(), entry)).collect());
    }
    match kind {
        TypeKind::Row(fields) => record(fields, array.as_struct().columns(), row),
        TypeKind::Array(element) => list(element, array.as_list::<i32>().value(row)),
        TypeKind::Vector { element, .. } => list(element, array.as_fixed_size_list().value(row)),
        TypeKind::Boolean => Value::Boolean(array.as_boolean().value(row)),
        TypeKind::TinyInt => Value::Int(array.as_primitive::<Int8Type>().value(row).into()),
        TypeKind::SmallInt => Value::Int(array.as_primitive::<Int16Type>().value(row).into()),
        TypeKind::Int => Value::Int(array.as_primitive::<Int32Type>().value(row)),
        TypeKind::BigInt => Value::Long(array.as_primitive::<Int64Type>().value(row)),
        TypeKind::Float => Value::Float(array.as_primitive::<Float32Type>().value(row)),
        TypeKind::Double => Value::Double(array.as_primitive::<Float64Type>().value(row)),
        TypeKind::Decimal { .. } => Value::Decimal(
            apache_avro::Decimal::new(to_twos_complement(
                array.as_primitive::<Decimal128Type>().value(row),
            ))
            .unwrap_or_else(|_| unreachable!("it refuses only no bytes, and zero has one")),
        ),
        TypeKind::Char(_) | TypeKind::VarChar(_) => array.as_string::<i32>().value(row).into(),
        TypeKind::Date => Value::Date(array.as_primitive::<Date32Type>().value(row)),
        TypeKind::Time(_) => {
            Value::TimeMillis(array.as_primitive::<Time32MillisecondType>().value(row))
        }
        TypeKind::Timestamp(..=3) | TypeKind::TimestampLtz(..=3) => {
            Value::Long(array.as_primitive::<TimestampMillisecondType>().value(row))
        }
        TypeKind::Timestamp(_) | TypeKind::TimestampLtz(_) => {
            Value::Long(array.as_primitive::<TimestampMicrosecondType>().value(row))
        }
        _ => Value::Bytes(array.as_binary::<i32>().value(row).to_vec()),
    }
}
