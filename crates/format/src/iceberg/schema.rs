//! Paimon's schemas and values as Iceberg spells them. Agrees with Java's `IcebergDataField` and
//! `IcebergConversions`.

use rowsmith_domain::Result;
use rowsmith_domain::datum::{Datum, narrow, to_twos_complement};
use rowsmith_domain::iceberg::type_name;
use rowsmith_domain::ids::FieldId;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::types::{Field, TypeKind};
use serde_json::{Value, json};

use super::FIRST_PARTITION_ID;
use crate::data::collection_id;

/// `None` if Iceberg lacks one of its types.
pub(super) fn spell(schema: &Schema) -> Option<Value> {
    Some(json!({"type": "struct", "schema-id": schema.id, "fields": fields(&schema.fields)?}))
}

pub(super) fn partition_fields(schema: &Schema) -> Result<Vec<Value>> {
    let field = |(column, id): (Field, i32)| json!({"name": column.name, "transform": "identity", "source-id": column.id, "field-id": id});
    Ok(schema.partition_columns()?.into_iter().zip(FIRST_PARTITION_ID..).map(field).collect())
}

fn fields(all: &[Field]) -> Option<Vec<Value>> {
    let spell = |field: &Field| {
        let mut spelled = json!({
            "id": field.id,
            "name": field.name,
            "required": !field.data_type.nullable,
            "type": spell_type(field.kind(), field.id, 1)?,
        });
        if let Some(comment) = &field.description {
            spelled["doc"] = json!(comment);
        }
        Some(spelled)
    };
    all.iter().map(spell).collect()
}

/// The parts of a collection have the ids that Parquet files give them at `depth` below `parent`.
fn spell_type(kind: &TypeKind, parent: FieldId, depth: i32) -> Option<Value> {
    Some(match (kind, kind.entry_types()) {
        (_, Some((key, value))) => json!({
            "type": "map",
            "key-id": collection_id(parent, -depth),
            "key": spell_type(&key.kind, parent, depth + 1)?,
            "value-id": collection_id(parent, depth),
            "value-required": !value.nullable,
            "value": spell_type(&value.kind, parent, depth + 1)?,
        }),
        (TypeKind::Array(element), _) => json!({
            "type": "list",
            "element-id": collection_id(parent, depth),
            "element-required": !element.nullable,
            "element": spell_type(&element.kind, parent, depth + 1)?,
        }),
        (TypeKind::Row(row), _) => json!({"type": "struct", "fields": fields(row)?}),
        _ => type_name(kind)?.into(),
    })
}

/// `value` as a bound of a column of `kind`, if it can be one.
pub(super) fn bound(kind: &TypeKind, value: &Datum) -> Option<Vec<u8>> {
    Some(match (kind, value) {
        _ if value.is_nan() => return None,
        (_, Datum::Bool(truth)) => vec![u8::from(*truth)],
        (TypeKind::BigInt, Datum::Int(number)) => number.to_le_bytes().into(),
        (TypeKind::Time(_), Datum::Int(millis)) => (millis * 1_000).to_le_bytes().into(),
        (_, Datum::Int(number)) => i32::try_from(*number).ok()?.to_le_bytes().into(),
        (TypeKind::Float, Datum::Float(x)) => narrow(*x).to_le_bytes().into(),
        (_, Datum::Float(x)) => x.to_le_bytes().into(),
        (_, Datum::Decimal(unscaled)) => to_twos_complement(*unscaled),
        (_, Datum::Timestamp(nanos)) => i64::try_from(nanos / 1_000).ok()?.to_le_bytes().into(),
        (_, Datum::Text(text)) => text.as_bytes().to_vec(),
        (_, Datum::Bytes(bytes)) => bytes.clone(),
        _ => return None,
    })
}
