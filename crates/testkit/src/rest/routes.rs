//! What the server does for each path. It keeps its tables as a file-system catalog would.

use std::sync::Arc;

use rowsmith::adapters::{Stores, SystemClock};
use rowsmith::ports::{
    Authorizer, BranchStart, Clock, Grant, Location, Publication, Publish, StorageFactory, TableRef,
};
use rowsmith::{
    Error, ErrorKind, Field, Position, Result, Rowsmith, Schema, SchemaChange, Snapshot, Table,
    TableDefinition,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Logged, State};

const PREFIX: &str = "the prefix";
const PAGE: usize = 2;

/// The server's own right to its tables.
struct Owner;

#[async_trait::async_trait]
impl Authorizer for Owner {
    async fn grant(&self, _: &TableRef, _: &Schema, _: &[String]) -> Result<Grant> {
        Ok(Grant::Unrestricted)
    }
}

pub(super) async fn answer(state: &mut State, request: &Logged) -> (u16, Value) {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    let decoded = |part: &str| {
        form_urlencoded::parse(part.as_bytes()).next().unwrap_or_default().0.into_owned()
    };
    let parts = Vec::from_iter(path.split('/').skip(2).map(decoded));
    let page_token = form_urlencoded::parse(query.as_bytes())
        .find(|(key, _)| key == "pageToken")
        .map(|(_, token)| token.into_owned());
    let (parts, body) = (
        Vec::from_iter(parts.iter().map(String::as_str)),
        request.body.parse().unwrap_or_default(),
    );
    let error = match Box::pin(route(state, &request.method, &parts, page_token, body)).await {
        Ok(Value::Null) => {
            return (
                404,
                json!({"message": "there is no snapshot", "resourceType": "SNAPSHOT", "resourceName": "", "code": 404}),
            );
        }
        Ok(reply) => return (200, reply),
        Err(error) => error,
    };
    let code = match error.kind() {
        ErrorKind::InvalidInput => 400,
        ErrorKind::PermissionDenied => 403,
        ErrorKind::NotFound => 404,
        ErrorKind::AlreadyExists => 409,
        ErrorKind::Unsupported => 501,
        _ => 500,
    };
    let resource =
        if parts.len() > 4 || code == 409 && parts.len() == 4 { "TABLE" } else { "DATABASE" };
    (
        code,
        json!({"message": error.to_string(), "resourceType": resource, "resourceName": parts.last(), "code": code}),
    )
}

async fn route(
    state: &mut State,
    method: &str,
    path: &[&str],
    page_token: Option<String>,
    body: Value,
) -> Result<Value> {
    let session = Rowsmith::new()
        .with_option("rowsmith.fsync", "false")
        .with_catalog_options(state.options.clone())?
        .with_authorizer(Arc::new(Owner));
    let (catalog, done) = (session.catalog(), |()| json!({}));
    let page = |key: &str, names: Vec<String>| {
        let rest =
            Vec::from_iter(names.into_iter().filter(|name| Some(name) > page_token.as_ref()));
        json!({key: rest[..rest.len().min(PAGE)], "nextPageToken": rest.get(PAGE - 1).filter(|_| rest.len() > PAGE)})
    };
    match (method, path) {
        // `tiny_http` may leave a new connection waiting for as long as an idle one stays open.
        ("GET", ["config"]) => {
            let mut defaults = json!(state.script.defaults);
            defaults["prefix"] = "wrong".into();
            defaults["header.Connection"] = "close".into();
            let vends = (!state.script.vended.is_empty()).to_string();
            let overrides = json!({"prefix": PREFIX, "data-token.enabled": vends});
            Ok(json!({"defaults": defaults, "overrides": overrides}))
        }
        ("GET", [PREFIX, "databases"]) => Ok(page("databases", catalog.databases().await?)),
        ("POST", [PREFIX, "databases"]) => {
            catalog.create_database(&field::<String>(&body, "name")?).await.map(done)
        }
        ("GET", [PREFIX, "databases", name]) => catalog
            .tables(name)
            .await
            .map(|_| json!({"id": name, "name": name, "location": "", "options": {}})),
        ("DELETE", [PREFIX, "databases", name]) => catalog.drop_database(name).await.map(done),
        ("GET", [PREFIX, "databases", name, "tables"]) => {
            Ok(page("tables", catalog.tables(name).await?))
        }
        ("POST", [PREFIX, "databases", name, "tables"]) => {
            catalog.tables(name).await?;
            let place =
                catalog.locate(name, &field::<String>(&body["identifier"], "object")?).await?;
            session
                .create(place.root().as_str(), definition(&body["schema"])?)
                .await
                .map(|_| json!({}))
        }
        ("DELETE", [PREFIX, "databases", database, "tables", name]) => {
            *state.drops.entry(format!("{database}.{name}")).or_default() += 1;
            catalog.drop_table(database, name).await.map(done)
        }
        ("POST", [PREFIX, "tables", "rename"]) => {
            let part = |side: &str, key: &str| field::<String>(&body[side], key);
            let old = [part("source", "database")?, part("source", "object")?];
            let new = [part("destination", "database")?, part("destination", "object")?];
            catalog.rename_table(&old[0], &old[1], &new[0], &new[1]).await.map(done)
        }
        (_, [PREFIX, "databases", database, "tables", object, action @ ..]) => {
            let (name, branch) = object.split_once("$branch_").unwrap_or((object, "main"));
            let table = session
                .clone()
                .with_branch(branch)
                .open(catalog.locate(database, name).await?.root().as_str())
                .await?;
            let id = format!(
                "{database}.{name}#{}",
                state.drops.get(&format!("{database}.{name}")).unwrap_or(&0)
            );
            match (method, action) {
                ("GET", []) => {
                    let schema = json!(table.schema().await?);
                    let described = Value::from_iter(
                        ["fields", "partitionKeys", "primaryKeys", "options", "comment"]
                            .map(|key| (key, schema[key].clone())),
                    );
                    Ok(
                        json!({"id": id, "database": database, "name": object, "path": table.location(), "isExternal": false, "schemaId": schema["id"], "schema": described}),
                    )
                }
                ("POST", ["commit"]) if body["tableId"] != id => {
                    Err(Error::not_found("the table has another id"))
                }
                ("POST", ["commit"]) => commit(state, &session, &table, &body).await,
                ("POST", ["branches"]) => create_branch(state, &session, &table, &body).await,
                ("DELETE", ["branches", name]) => {
                    let place = TableRef::new(Location::new(table.location())).on_branch(name)?;
                    let storage = Stores::default().open(&place, &state.options).await?;
                    catalog.drop_branch(&storage, &place).await.map(done)
                }
                ("GET", ["partitions"]) => {
                    let known = state.partitions.entry(place_of(&table)).or_default();
                    Ok(json!({"partitions": known.list()}))
                }
                _ => about_table(state, &table, (method, action), &body).await,
            }
        }
        _ => Err(Error::unsupported(format!("{method} {path:?}"))),
    }
}

async fn about_table(
    state: &State,
    table: &Table,
    call: (&str, &[&str]),
    body: &Value,
) -> Result<Value> {
    let script = &state.script;
    match call {
        ("POST", []) => table.alter(field::<Vec<Value>>(body, "changes")?.iter().map(change).collect::<Result<Vec<_>>>()?).await.map(|_| json!({})),
        ("GET", ["snapshot"]) => Ok(table.history(Some(1)).await?.first().map_or(Value::Null, |latest| {
            json!({"snapshot": {"snapshot": latest, "recordCount": latest.total_record_count, "fileSizeInBytes": 0, "fileCount": 0, "lastFileCreationTime": 0}})
        })),
        ("GET", ["token"]) => Ok(json!({"token": script.vended, "expiresAtMillis": SystemClock::default().now_millis() + script.token_millis})),
        ("POST", ["auth"]) => match &script.grant {
            Value::Bool(false) => Err(Error::new(ErrorKind::PermissionDenied, "no permission")),
            Value::Null => Ok(json!({})),
            rules => Ok(rules.clone()),
        },
        _ => Err(Error::unsupported(format!("{call:?}"))),
    }
}

pub(super) fn place_of(table: &Table) -> (String, String) {
    (table.location().to_owned(), table.branch().to_owned())
}

async fn commit(
    state: &mut State,
    session: &Rowsmith,
    table: &Table,
    body: &Value,
) -> Result<Value> {
    let (snapshot, latest) =
        (field::<Snapshot>(body, "snapshot")?, table.history(Some(1)).await?.pop());
    if body["baseSnapshotUuid"].as_str()
        != latest.as_ref().and_then(|latest| latest.uuid.as_deref())
    {
        return Ok(json!({"success": false}));
    }
    let place = TableRef::new(Location::new(table.location())).on_branch(table.branch())?;
    let storage: Arc<_> = Stores::default().open(&place, &state.options).await?;
    let published = session
        .catalog()
        .publish_snapshot(
            &storage,
            &place,
            &Publication::new(snapshot, latest.as_ref(), Vec::new()),
        )
        .await?;
    if published == Publish::Won {
        state.partitions.entry(place_of(table)).or_default().add(&body["statistics"]);
    }
    Ok(json!({"success": published == Publish::Won}))
}

/// As in Java, a branch from a tag has the schema of that tag.
async fn create_branch(
    state: &State,
    session: &Rowsmith,
    table: &Table,
    body: &Value,
) -> Result<Value> {
    let mut start = BranchStart::new(table.schema().await?.id);
    start.tag = field(body, "fromTag")?;
    for tag in table.tags().await? {
        if Some(&tag.name) == start.tag.as_ref() {
            start.schema_id = tag.snapshot.schema_id;
        }
    }
    let place = TableRef::new(Location::new(table.location()));
    let place = place.on_branch(&field::<String>(body, "branch")?)?;
    let storage = Stores::default().open(&place, &state.options).await?;
    session.catalog().create_branch(&storage, &place, &start).await.map(|()| json!({}))
}

fn definition(schema: &Value) -> Result<TableDefinition> {
    let keys = |name| field::<Option<Vec<String>>>(schema, name).map(Option::unwrap_or_default);
    let mut definition = TableDefinition::new(field::<Vec<Field>>(schema, "fields")?)
        .partition_by(keys("partitionKeys")?)
        .primary_key(keys("primaryKeys")?);
    (definition.options, definition.comment) =
        (field::<Option<_>>(schema, "options")?.unwrap_or_default(), field(schema, "comment")?);
    Ok(definition)
}

fn change(json: &Value) -> Result<SchemaChange> {
    let mut path = field::<Option<Vec<String>>>(json, "fieldNames")?.unwrap_or_default();
    let last = path.pop();
    let name = || last.clone().ok_or_else(|| Error::invalid("`fieldNames` is missing"));
    let other = || field(&json["move"], "referenceFieldName");
    let change = match field::<String>(json, "action")?.as_str() {
        "setOption" => SchemaChange::SetOption(field(json, "key")?, field(json, "value")?),
        "removeOption" => SchemaChange::RemoveOption(field(json, "key")?),
        "updateComment" => SchemaChange::CommentTable(field(json, "comment")?),
        "addColumn" => SchemaChange::AddColumn(Field::new(
            name()?,
            field::<rowsmith::DataType>(json, "dataType")?,
        )),
        "renameColumn" => SchemaChange::RenameColumn(name()?, field(json, "newName")?),
        "dropColumn" => SchemaChange::DropColumn(name()?),
        "updateColumnType" => SchemaChange::ChangeType(name()?, field(json, "newDataType")?),
        "updateColumnDefaultValue" => {
            SchemaChange::SetDefault(name()?, field(json, "newDefaultValue")?)
        }
        "updateColumnNullability" => {
            SchemaChange::SetNullable(name()?, field(json, "newNullability")?)
        }
        "updateColumnComment" => SchemaChange::CommentColumn(name()?, field(json, "newComment")?),
        "updateColumnPosition" => {
            let position = match json["move"]["type"].as_str() {
                Some("FIRST") => Position::First,
                Some("BEFORE") => Position::Before(other()?),
                Some("AFTER") => Position::After(other()?),
                _ => Position::Last,
            };
            SchemaChange::MoveColumn(field(&json["move"], "fieldName")?, position)
        }
        other => return Err(Error::unsupported(other)),
    };
    Ok(change.inside(path))
}

fn field<T: DeserializeOwned>(json: &Value, key: &str) -> Result<T> {
    serde_json::from_value(json[key].clone()).map_err(|error| Error::invalid(error).within(key))
}
