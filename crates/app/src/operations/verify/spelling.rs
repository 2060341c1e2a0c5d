//! How schemas and manifests are spelled: Java's parsers are stricter than the formats.

use rowsmith_domain::{Error, Result};
use rowsmith_format::container::schema_of;
use serde_json::Value;

use super::Checker;

impl Checker {
    pub(super) async fn check_schemas(&mut self) -> Result<()> {
        for id in self.table.files.schema_ids().await? {
            let schema = self.table.files.schema(id).await;
            let Some(schema) = self.readable(schema)? else { continue };
            self.schemas.insert(schema);
            let file = self.table.table().schema_file(id);
            let json: Value = serde_json::from_slice(&self.table.files.storage.read(&file).await?)
                .map_err(Error::corrupt)?;
            for object in nodes(&json).into_iter().filter(|node| node.is_object()) {
                for key in ["comment", "description", "defaultValue"]
                    .into_iter()
                    .filter(|key| object.get(key) == Some(&Value::Null))
                {
                    self.warn(
                        "schema-json",
                        &file,
                        format!("Java reads a null `{key}` as the text \"null\""),
                    );
                }
                if object["nullable"] == false
                    && object["type"].as_str().is_some_and(|t| !t.contains("NOT NULL"))
                {
                    self.warn(
                        "schema-json",
                        &file,
                        "Java ignores `\"nullable\": false` without NOT NULL",
                    );
                }
            }
        }
        Ok(())
    }

    /// Checks the Avro schema of the file `name` against `expected`, once per file.
    ///
    /// With `exact`, its record may have no further fields.
    pub(super) async fn check_avro(
        &mut self,
        name: &str,
        expected: &Value,
        exact: bool,
    ) -> Result<()> {
        if !self.seen.insert(name.to_owned()) {
            return Ok(());
        }
        let file = self.table.table().manifest_file(name);
        let schema = schema_of(&self.table.files.storage.read(&file).await?)
            .map_err(|error| error.within(&file))?;
        let is_null_later = |node: &&Value| {
            node.as_array().is_some_and(|union| union.iter().skip(1).any(|branch| branch == "null"))
        };
        if nodes(&schema).iter().any(is_null_later) {
            self.fault("avro-schema", &file, "a union does not have null first");
        }
        let record = schema.as_array().and_then(|union| union.last()).unwrap_or(&schema);
        let (found, wanted) = (field_names(record), field_names(expected));
        let in_order = found.iter().zip(&wanted).all(|(found, wanted)| found == wanted);
        let has_union =
            record["fields"].as_array().into_iter().flatten().any(|field| field["type"].is_array());
        if !in_order || (exact && (found.len() != wanted.len() || has_union)) {
            self.fault(
                "avro-schema",
                &file,
                format!("its fields are not Java's: {}", found.join(", ")),
            );
        }
        Ok(())
    }
}

fn field_names(record: &Value) -> Vec<&str> {
    record["fields"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|field| field["name"].as_str())
        .collect()
}

/// `json` and everything inside it.
fn nodes(json: &Value) -> Vec<&Value> {
    let inside: Vec<&Value> = match json {
        Value::Array(items) => items.iter().collect(),
        Value::Object(members) => members.values().collect(),
        _ => Vec::new(),
    };
    std::iter::once(json).chain(inside.into_iter().flat_map(nodes)).collect()
}
