//! Schemas and their changes, as the server spells them.

use rowsmith_domain::ids::SchemaId;
use rowsmith_domain::options::CODEC_OPTIONS;
use rowsmith_domain::schema::{Position, Schema, SchemaChange};
use rowsmith_domain::types::Field;
use rowsmith_domain::{Error, Result};
use serde_json::{Value, json};

pub(super) fn definition(schema: &Schema) -> Value {
    let Schema { fields, partition_keys, primary_keys, options, comment, .. } = schema;
    json!({"fields": fields, "partitionKeys": partition_keys, "primaryKeys": primary_keys, "options": options, "comment": comment})
}

/// The server leaves out the highest field id. That of the present fields stands in for it.
pub(super) fn schema_from(id: SchemaId, definition: Value) -> serde_json::Result<Schema> {
    let mut file = json!({"version": 3, "id": id, "highestFieldId": highest_id(&definition["fields"]), "partitionKeys": [], "primaryKeys": [], "options": {}});
    for (key, value) in definition
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, value)| !value.is_null() && *key != "id")
    {
        file[key] = value.clone();
    }
    serde_json::from_value(file)
}

fn highest_id(json: &Value) -> Option<i64> {
    match json {
        Value::Array(items) => items.iter().filter_map(highest_id).max(),
        Value::Object(members) => {
            members.values().filter_map(highest_id).chain(json["id"].as_i64()).max()
        }
        _ => None,
    }
}

/// `changes` for a server, which must end with the codecs as `schema` spells them for Java.
pub(super) fn leading_to(schema: &Schema, changes: &[SchemaChange]) -> Result<Vec<Value>> {
    let sets_options = changes.iter().any(|change| {
        matches!(change, SchemaChange::SetOption(..) | SchemaChange::RemoveOption(_))
    });
    let mut all = Vec::new();
    for change in changes {
        all.push(change.clone());
        // A server takes the default of a new column only as a change of its own.
        if let SchemaChange::AddColumn(Field { name, default_value: Some(value), .. }) = change {
            all.push(SchemaChange::SetDefault(name.clone(), Some(value.clone())));
        }
    }
    if sets_options {
        let codecs = CODEC_OPTIONS.iter().filter_map(|key| schema.options.get_key_value(*key));
        all.extend(codecs.map(|(key, name)| SchemaChange::SetOption(key.clone(), name.clone())));
    }
    all.iter().map(|change| spelled(change, &[])).collect()
}

/// `change`, for the fields that `path` leads to.
fn spelled(change: &SchemaChange, path: &[String]) -> Result<Value> {
    let names = |name: &String| [path, std::slice::from_ref(name)].concat();
    Ok(match change {
        SchemaChange::Inside(further, change) => spelled(change, &[path, further].concat())?,
        SchemaChange::AddColumn(column) => {
            json!({"action": "addColumn", "fieldNames": names(&column.name), "dataType": column.data_type, "comment": column.description})
        }
        SchemaChange::RenameColumn(name, new) => {
            json!({"action": "renameColumn", "fieldNames": names(name), "newName": new})
        }
        SchemaChange::DropColumn(name) => {
            json!({"action": "dropColumn", "fieldNames": names(name)})
        }
        SchemaChange::WidenColumn(name, new) | SchemaChange::ChangeType(name, new) => {
            json!({"action": "updateColumnType", "fieldNames": names(name), "newDataType": new, "keepNullability": true})
        }
        SchemaChange::SetNullable(name, nullable) => {
            json!({"action": "updateColumnNullability", "fieldNames": names(name), "newNullability": nullable})
        }
        SchemaChange::SetDefault(name, value) => {
            json!({"action": "updateColumnDefaultValue", "fieldNames": names(name), "newDefaultValue": value})
        }
        SchemaChange::CommentColumn(name, comment) => {
            json!({"action": "updateColumnComment", "fieldNames": names(name), "newComment": comment})
        }
        SchemaChange::CommentTable(comment) => {
            json!({"action": "updateComment", "comment": comment})
        }
        SchemaChange::SetOption(key, value) => {
            json!({"action": "setOption", "key": key, "value": value})
        }
        SchemaChange::RemoveOption(key) => json!({"action": "removeOption", "key": key}),
        SchemaChange::MoveColumn(name, _) if !path.is_empty() => {
            return Err(Error::unsupported(format!(
                "a REST catalog cannot be asked to move the field `{}`",
                names(name).join(".")
            )));
        }
        SchemaChange::MoveColumn(name, position) => {
            let (way, other) = match position {
                Position::First => ("FIRST", None),
                Position::Before(other) => ("BEFORE", Some(other)),
                Position::After(other) => ("AFTER", Some(other)),
                _ => ("LAST", None),
            };
            json!({"action": "updateColumnPosition", "move": {"fieldName": name, "referenceFieldName": other, "type": way}})
        }
        other => {
            return Err(Error::unsupported(format!(
                "a REST catalog cannot be asked for {other:?}"
            )));
        }
    })
}
