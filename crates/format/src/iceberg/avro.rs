//! Avro files whose fields have ids, by which Iceberg's readers find them.

use apache_avro::types::Value as Avro;
use apache_avro::{Codec, DeflateSettings, Schema};
use bytes::Bytes;
use rowsmith_domain::{Error, Result};
use serde_json::{Value, json};

use crate::avro_blocks::{self, MARKER_BYTES};
use crate::varint;

pub(super) fn required(id: i32, name: &str, of: impl Into<Value>) -> Value {
    json!({"name": name, "type": of.into(), "field-id": id})
}

pub(super) fn optional(id: i32, name: &str, of: impl Into<Value>) -> Value {
    json!({"name": name, "type": ["null", of.into()], "default": null, "field-id": id})
}

pub(super) fn record(name: &str, fields: &[Value]) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

/// A whole file of `records`, with `notes` in its header. It is deflated, which every reader knows.
pub(super) fn write(
    schema: Value,
    notes: &[(&str, String)],
    records: Vec<Avro>,
    marker: [u8; MARKER_BYTES],
) -> Result<Bytes> {
    // `apache-avro` would print the schema anew, without the logical type of Iceberg's maps.
    let own = [("avro.schema", schema.to_string()), ("avro.codec", "deflate".to_owned())];
    let mut file = b"Obj\x01".to_vec();
    varint::put_signed(&mut file, (own.len() + notes.len()) as i128);
    for (key, value) in own.iter().chain(notes) {
        for text in [*key, value.as_str()] {
            varint::put_signed(&mut file, text.len() as i128);
            file.extend_from_slice(text.as_bytes());
        }
    }
    varint::put_signed(&mut file, 0);
    file.extend(marker);
    let schema = Schema::parse(schema).map_err(Error::internal_from)?;
    let codec = Codec::Deflate(DeflateSettings::default());
    file.extend(avro_blocks::encode(&file, &schema, codec, records.into_iter())?);
    Ok(file.into())
}
