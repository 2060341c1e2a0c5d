//! Types in schema files: a string if atomic, else an object. Agrees with `DataTypeJsonParser`.

use serde::de::Error as _;
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{DataType, TypeKind, null_suffix};

impl Serialize for DataType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let keyword = match &self.kind {
            TypeKind::Array(_) => "ARRAY",
            TypeKind::Multiset(_) => "MULTISET",
            TypeKind::Vector { .. } => "VECTOR",
            TypeKind::Map { .. } => "MAP",
            TypeKind::Row(_) => "ROW",
            _ => return serializer.collect_str(self),
        };
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("type", &format!("{keyword}{}", null_suffix(self.nullable)))?;
        match &self.kind {
            TypeKind::Array(element) | TypeKind::Multiset(element) => {
                object.serialize_entry("element", element)?;
            }
            TypeKind::Vector { element, length } => {
                object.serialize_entry("element", element)?;
                object.serialize_entry("length", length)?;
            }
            TypeKind::Map { key, value } => {
                object.serialize_entry("key", key)?;
                object.serialize_entry("value", value)?;
            }
            TypeKind::Row(fields) => object.serialize_entry("fields", fields)?,
            _ => {}
        }
        object.end()
    }
}

impl<'de> Deserialize<'de> for DataType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_json(&Value::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

fn from_json(json: &Value) -> Result<DataType, serde_json::Error> {
    if let Some(text) = json.as_str() {
        return text.parse().map_err(serde_json::Error::custom);
    }
    let spelling = String::deserialize(&json["type"])?;
    let child = |key: &str| from_json(&json[key]).map(Box::new);
    // PyPaimon spells the children out after the keyword; like Java, go by the prefix.
    let kind = match spelling.split([' ', '<']).next().unwrap_or_default() {
        "ARRAY" => TypeKind::Array(child("element")?),
        "MULTISET" => TypeKind::Multiset(child("element")?),
        "VECTOR" => TypeKind::Vector {
            element: child("element")?,
            length: u32::deserialize(&json["length"])?,
        },
        "MAP" => TypeKind::Map { key: child("key")?, value: child("value")? },
        "ROW" => TypeKind::Row(Vec::deserialize(&json["fields"])?),
        _ => return Err(serde_json::Error::custom(format!("unknown nested type `{spelling}`"))),
    };
    Ok(DataType { kind, nullable: !spelling.ends_with("NOT NULL") })
}
