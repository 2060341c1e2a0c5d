//! Avro container files, and typed access to their records.

use apache_avro::types::Value;
use apache_avro::{
    Bzip2Settings, Codec, DeflateSettings, Schema, Writer, XzSettings, ZstandardSettings,
};
use bytes::Bytes;
use rowsmith_domain::binary_row::BinaryRow;
use rowsmith_domain::{Error, Result};

use crate::avro_blocks;
use crate::avro_header::{Header, parsed_schema};

/// A header entry of our own: the CRC-32 of a manifest, or of a data file's header, while this
/// value is all zeros. Avro has no checksum, nothing records the size of an index manifest, and a
/// file cut between blocks parses.
const CHECKSUM_KEY: &str = "rowsmith.crc32";
const UNSEALED: &str = "00000000";

/// The Avro codec for a Paimon compression name.
pub(crate) fn codec(name: &str) -> Result<Codec> {
    match name {
        "zstd" | "zstandard" => Ok(Codec::Zstandard(ZstandardSettings::new(1))),
        "snappy" => Ok(Codec::Snappy),
        "deflate" => Ok(Codec::Deflate(DeflateSettings::default())),
        "bzip2" => Ok(Codec::Bzip2(Bzip2Settings::default())),
        // This level's dictionary already spans a block. Higher ones take up to 674 MiB.
        "xz" => Ok(Codec::Xz(XzSettings::new(1))),
        "none" | "null" | "uncompressed" => Ok(Codec::Null),
        _ => Err(Error::unsupported(format!("compression `{name}` is not supported for Avro"))),
    }
}

/// A whole container file of `records`.
pub(crate) fn write(
    schema: serde_json::Value,
    compression: &str,
    records: impl Iterator<Item = Value>,
) -> Result<Bytes> {
    let schema = parsed_schema(schema.to_string().as_bytes()).map_err(Error::internal_from)?;
    let codec = codec(compression)?;
    let mut file = header(&schema, codec)?;
    file.extend(avro_blocks::encode(&file, &schema, codec, records)?);
    seal(file)
}

/// The header of a new file, with room for the checksum that [`seal`] fills in.
pub(crate) fn header(schema: &Schema, codec: Codec) -> Result<Vec<u8>> {
    let write = || {
        let mut writer = Writer::with_codec(schema, Vec::new(), codec)?;
        writer.add_user_metadata(CHECKSUM_KEY.to_owned(), UNSEALED)?;
        writer.into_inner()
    };
    write().map_err(Error::internal_from)
}

/// Puts the checksum of `bytes`, which start with a [`header`], into that header.
pub(crate) fn seal(mut bytes: Vec<u8>) -> Result<Bytes> {
    let (place, checksum) =
        checksum(&bytes).ok_or_else(|| Error::internal("a header lost its checksum"))?;
    bytes[place].copy_from_slice(checksum.as_bytes());
    Ok(bytes.into())
}

/// The header of `bytes`, unless it has a checksum that they fail.
pub(crate) fn checked(bytes: &[u8]) -> Result<Header<'_>> {
    let header = Header::of(bytes)?;
    let is_sealed = header.entry(CHECKSUM_KEY).is_some();
    if is_sealed && checksum(bytes).is_none_or(|(place, right)| bytes[place] != *right.as_bytes()) {
        return Err(Error::corrupt("it fails its checksum"));
    }
    Ok(header)
}

/// Where in `file` its checksum stands, and what it should be.
fn checksum(file: &[u8]) -> Option<(std::ops::Range<usize>, String)> {
    let key =
        file.windows(CHECKSUM_KEY.len()).position(|window| window == CHECKSUM_KEY.as_bytes())?;
    // One byte of length stands between a key and its value.
    let start = key + CHECKSUM_KEY.len() + 1;
    let (place, mut crc) = (start..start + UNSEALED.len(), crc32fast::Hasher::new());
    [file.get(..start)?, UNSEALED.as_bytes(), file.get(place.end..)?]
        .iter()
        .for_each(|part| crc.update(part));
    Some((place, format!("{:08x}", crc.finalize())))
}

/// Decodes each record of a container file with `parse`.
pub(crate) fn read<T>(bytes: &[u8], parse: impl Fn(Record<'_>) -> Result<T>) -> Result<Vec<T>> {
    // Up to release 2.0, `manifest.format` could ask Java for these.
    for (magic, format) in [(&b"ORC"[..], "orc"), (b"PAR1", "parquet")] {
        if bytes.starts_with(magic) {
            return Err(Error::unsupported(format!("manifests in {format} are not supported")));
        }
    }
    avro_blocks::decode(&checked(bytes)?, |value| {
        parse(Record::from_value(&value).ok_or_else(|| Error::corrupt("it holds no records"))?)
    })
}

/// The schema that a container file was written with, as JSON.
pub fn schema_of(bytes: &[u8]) -> Result<serde_json::Value> {
    serde_json::to_value(&*Header::of(bytes)?.schema()?).map_err(Error::internal_from)
}

/// The value inside any unions.
pub(crate) fn unwrapped(mut value: &Value) -> &Value {
    while let Value::Union(_, inner) = value {
        value = inner;
    }
    value
}

/// A record, whose absent fields count as null.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a>(&'a [(String, Value)]);

impl<'a> Record<'a> {
    pub(crate) fn field(self, name: &str) -> &'a Value {
        self.0.iter().find(|(key, _)| key == name).map_or(&Value::Null, |(_, value)| value)
    }

    pub(crate) fn get<T: FromValue<'a>>(self, name: &str) -> Result<T> {
        T::from_value(self.field(name))
            .ok_or_else(|| Error::corrupt(format!("field {name} is missing or has a wrong value")))
    }

    /// Refuses a record whose `_VERSION` Java would refuse.
    pub(crate) fn check_version(self, expected: i32) -> Result<()> {
        match self.get::<i32>("_VERSION")? {
            found if found == expected => Ok(()),
            found => Err(Error::corrupt(format!("_VERSION is {found}, not {expected}"))),
        }
    }
}

pub(crate) trait FromValue<'a>: Sized {
    fn from_value(value: &'a Value) -> Option<Self>;
}

pub(crate) trait ToValue {
    fn to_value(&self) -> Value;
}

/// A record of `name => value` pairs.
macro_rules! record {
    ($($name:literal => $value:expr),* $(,)?) => {
        apache_avro::types::Value::Record(vec![
            $(($name.to_owned(), $crate::container::ToValue::to_value(&$value))),*
        ])
    };
}

pub(crate) use record;

macro_rules! integers {
    ($($number:ty => $variant:ident($stored:ty)),*) => {$(
        impl FromValue<'_> for $number {
            fn from_value(value: &Value) -> Option<Self> {
                match unwrapped(value) {
                    Value::Int(n) | Value::Date(n) | Value::TimeMillis(n) => (*n).try_into().ok(),
                    Value::Long(n) | Value::TimestampMillis(n) | Value::LocalTimestampMillis(n) => {
                        (*n).try_into().ok()
                    }
                    _ => None,
                }
            }
        }

        impl ToValue for $number {
            fn to_value(&self) -> Value {
                Value::$variant(<$stored>::from_ne_bytes(self.to_ne_bytes()))
            }
        }
    )*};
}
integers!(i32 => Int(i32), u32 => Int(i32), i64 => Long(i64), u64 => Long(i64));

impl<'a> FromValue<'a> for Record<'a> {
    fn from_value(value: &'a Value) -> Option<Self> {
        if let Value::Record(fields) = unwrapped(value) { Some(Self(fields)) } else { None }
    }
}

impl ToValue for Value {
    fn to_value(&self) -> Value {
        self.clone()
    }
}

impl FromValue<'_> for String {
    fn from_value(value: &Value) -> Option<Self> {
        if let Value::String(text) = unwrapped(value) { Some(text.clone()) } else { None }
    }
}

impl ToValue for String {
    fn to_value(&self) -> Value {
        Value::String(self.clone())
    }
}

impl FromValue<'_> for Vec<u8> {
    fn from_value(value: &Value) -> Option<Self> {
        match unwrapped(value) {
            Value::Bytes(bytes) | Value::Fixed(_, bytes) => Some(bytes.clone()),
            _ => None,
        }
    }
}

impl ToValue for Vec<u8> {
    fn to_value(&self) -> Value {
        Value::Bytes(self.clone())
    }
}

impl FromValue<'_> for BinaryRow {
    fn from_value(value: &Value) -> Option<Self> {
        Vec::from_value(value).map(Self::from_stored)
    }
}

impl ToValue for BinaryRow {
    fn to_value(&self) -> Value {
        Value::Bytes(self.stored().to_vec())
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Vec<T> {
    fn from_value(value: &'a Value) -> Option<Self> {
        let Value::Array(items) = unwrapped(value) else { return None };
        items.iter().map(T::from_value).collect()
    }
}

impl<T: ToValue> ToValue for Vec<T> {
    fn to_value(&self) -> Value {
        Value::Array(self.iter().map(T::to_value).collect())
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: &'a Value) -> Option<Self> {
        if matches!(unwrapped(value), Value::Null) {
            Some(None)
        } else {
            T::from_value(value).map(Some)
        }
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value {
        optional(self.as_ref().map(T::to_value))
    }
}

/// A value of the union `["null", T]`.
pub(crate) fn optional(value: Option<Value>) -> Value {
    Value::Union(u32::from(value.is_some()), Box::new(value.unwrap_or(Value::Null)))
}

/// Builders of Avro schemas in the shape that Java writes and insists on.
pub(crate) mod shape {
    use serde_json::{Value, json};

    pub(crate) const ROOT: &str = "org.apache.paimon.avro.generated.record";

    /// Java's readers take the first branch of a union for null.
    pub(crate) fn nullable(of: impl Into<Value>) -> Value {
        json!(["null", of.into()])
    }

    pub(crate) fn array(of: impl Into<Value>) -> Value {
        json!({"type": "array", "items": of.into()})
    }

    pub(crate) fn logical(of: &str, meaning: &str) -> Value {
        json!({"type": of, "logicalType": meaning})
    }

    pub(crate) fn record<'a>(
        name: &str,
        fields: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Value {
        let field = |(name, of): (&str, Value)| match of.is_array() {
            true => json!({"name": name, "type": of, "default": null}),
            false => json!({"name": name, "type": of}),
        };
        let fields = Vec::from_iter(fields.into_iter().map(field));
        json!({"type": "record", "name": name, "fields": fields})
    }
}
