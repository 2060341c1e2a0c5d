//! Paimon's REST catalog. Agrees with its OpenAPI file, and with Java's `RESTCatalog`.

mod changes;
mod client;
mod signing;
mod tokens;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Method;
use rowsmith_domain::commit::Conflict;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::ids::{SchemaId, SnapshotId};
use rowsmith_domain::location::{Listing, Location, MAIN_BRANCH, TableRef};
use rowsmith_domain::options::{Options, table_defaults};
use rowsmith_domain::schema::{Schema, SchemaChange};
use rowsmith_domain::snapshot::Snapshot;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::metadata::if_found;
use rowsmith_ports::{
    Authorizer, BranchStart, Catalog, Clock, Publication, Publish, Storage, StorageFactory,
};
use serde::Deserialize;
use serde_json::{Value, json};

use self::client::{Client, Failure};
use self::tokens::Tokens;
use crate::FileCatalog;
use crate::names::{BRANCH_MARK, TableName, check_droppable};

/// How often a snapshot is sent while the server declines it and takes no other.
const OFFERS: u32 = 8;
const FIRST_WAIT: Duration = Duration::from_millis(10);

/// A catalog server, which also grants access to rows and may vend storage tokens.
#[derive(Clone)]
pub struct RestCatalog {
    client: Arc<Client>,
    storage: Arc<dyn StorageFactory>,
    tokens: Arc<Tokens>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TableReply {
    id: Option<String>,
    path: String,
    #[serde(default)]
    is_external: bool,
    schema_id: SchemaId,
    schema: Value,
}

impl RestCatalog {
    /// For the server at the option `uri`. It is first called when it is first needed.
    pub fn new(
        options: Options,
        storage: Arc<dyn StorageFactory>,
        clock: Arc<dyn Clock>,
    ) -> Result<Self> {
        Ok(Self { client: Arc::new(Client::new(options, clock)?), storage, tokens: Arc::default() })
    }

    async fn describe(&self, table: &TableRef) -> Result<Option<TableReply>> {
        if_found(self.client.get(&table_path(table, None)?, &[]).await)
    }

    async fn list(&self, path: &[&str], key: &str) -> Result<Vec<String>> {
        let (path, mut names, mut token) =
            (Vec::from_iter(path.iter().map(ToString::to_string)), Vec::new(), String::new());
        loop {
            let query = [("pageToken", token.as_str())];
            let mut page: Value =
                self.client.get(&path, &query[..usize::from(!token.is_empty())]).await?;
            let listed: Option<Vec<String>> = serde_json::from_value(page[key].take())
                .map_err(|error| self.client.unparsed(error))?;
            let (next, count) = (page["nextPageToken"].as_str().unwrap_or_default(), names.len());
            names.extend(listed.into_iter().flatten());
            if next.is_empty() || next == token || names.len() == count {
                names.sort();
                return Ok(names);
            }
            token = next.to_owned();
        }
    }

    /// Sends `commit` once.
    async fn offer(&self, table: &TableRef, commit: &Publication) -> Result<Publish> {
        let body = json!({
            "tableId": listing(table)?.id,
            "baseSnapshotUuid": commit.base_uuid,
            "snapshot": commit.snapshot,
            "statistics": commit.statistics,
        });
        let path = table_path(table, Some("commit"))?;
        let reply = self.client.change(Method::POST, &path, Some(body)).await;
        let unclear = || Failure::Unanswered(self.client.unreadable("it lacks `success`"));
        published(reply.and_then(|reply| reply["success"].as_bool().ok_or_else(unclear)), None)
    }

    async fn change(&self, method: Method, path: &[&str], body: Option<Value>) -> Result<()> {
        let path = Vec::from_iter(path.iter().map(ToString::to_string));
        self.client.change(method, &path, body).await.map(drop).map_err(Error::from)
    }
}

fn listing(table: &TableRef) -> Result<&Listing> {
    table.listing().ok_or_else(|| {
        Error::invalid(format!("a REST catalog knows {table} only by its name, `database.table`"))
    })
}

fn table_path(table: &TableRef, action: Option<&str>) -> Result<Vec<String>> {
    let Listing { database, name, .. } = listing(table)?;
    let name = match table.branch() {
        MAIN_BRANCH => name.clone(),
        // A server may take it for the main branch, whose files lie elsewhere.
        branch if branch.eq_ignore_ascii_case(MAIN_BRANCH) => {
            return Err(Error::invalid(format!(
                "a REST catalog cannot tell the branch `{branch}` from `{MAIN_BRANCH}`"
            )));
        }
        branch => format!("{name}{BRANCH_MARK}{branch}"),
    };
    // A `$` in the branch's name would make the server answer for a system table.
    TableName::parse(&name)?;
    Ok(["databases", database, "tables", &name]
        .into_iter()
        .chain(action)
        .map(str::to_owned)
        .collect())
}

/// How a request to publish ended, where `taken` is the refusal that means another came first.
fn published(reply: Result<bool, Failure>, taken: Option<ErrorKind>) -> Result<Publish> {
    match reply {
        Ok(true) => Ok(Publish::Won),
        Ok(false) => Ok(Publish::Lost),
        Err(Failure::Refused(error)) if Some(error.kind()) == taken => Ok(Publish::Lost),
        Err(Failure::Refused(error)) => Err(error),
        Err(Failure::Unanswered(error)) => Ok(Publish::Unknown(error)),
    }
}

#[async_trait]
impl Catalog for RestCatalog {
    async fn locate(&self, database: &str, table: &str) -> Result<TableRef> {
        let TableName { table, branch } = TableName::parse(table)?;
        let unplaced = TableRef::unplaced(database, table).on_branch(branch)?;
        Ok(match self.describe(&unplaced).await? {
            Some(reply) => unplaced.placed(Location::new(&reply.path), reply.id, reply.is_external),
            None => unplaced,
        })
    }

    async fn table_defaults(&self) -> Result<Options> {
        self.client.options().await.map(table_defaults)
    }

    async fn databases(&self) -> Result<Vec<String>> {
        self.list(&["databases"], "databases").await
    }

    async fn create_database(&self, database: &str) -> Result<()> {
        self.change(Method::POST, &["databases"], Some(json!({"name": database, "options": {}})))
            .await
    }

    async fn drop_database(&self, database: &str) -> Result<()> {
        self.change(Method::DELETE, &["databases", database], None).await
    }

    async fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.list(&["databases", database, "tables"], "tables").await
    }

    async fn drop_table(&self, database: &str, table: &str) -> Result<()> {
        check_droppable(table)?;
        self.change(Method::DELETE, &["databases", database, "tables", table], None).await
    }

    async fn rename_table(
        &self,
        database: &str,
        table: &str,
        new_database: &str,
        new_table: &str,
    ) -> Result<()> {
        check_droppable(table)?;
        check_droppable(new_table)?;
        let body = json!({
            "source": {"database": database, "object": table},
            "destination": {"database": new_database, "object": new_table},
        });
        self.change(Method::POST, &["tables", "rename"], Some(body)).await
    }

    async fn create_branch(
        &self,
        storage: &Arc<dyn Storage>,
        branch: &TableRef,
        start: &BranchStart,
    ) -> Result<()> {
        if listing(branch)?.is_external {
            return FileCatalog::default().create_branch(storage, branch, start).await;
        }
        let Listing { database, name, .. } = listing(branch)?;
        let body = json!({"branch": branch.branch(), "fromTag": start.tag});
        let path = ["databases", database, "tables", name, "branches"];
        self.change(Method::POST, &path, Some(body)).await
    }

    async fn drop_branch(&self, storage: &Arc<dyn Storage>, branch: &TableRef) -> Result<()> {
        if listing(branch)?.is_external {
            return FileCatalog::default().drop_branch(storage, branch).await;
        }
        let Listing { database, name, .. } = listing(branch)?;
        let path = ["databases", database, "tables", name, "branches", branch.branch()];
        self.change(Method::DELETE, &path, None).await
    }

    async fn latest_schema(
        &self,
        _storage: &Arc<dyn Storage>,
        table: &TableRef,
    ) -> Result<Option<Schema>> {
        let known = &listing(table)?.id;
        // A table that was dropped and made anew under its name is another table.
        let reply =
            self.describe(table).await?.filter(|reply| table.is_placed() && reply.id == *known);
        reply
            .map(|reply| {
                changes::schema_from(reply.schema_id, reply.schema)
                    .map_err(|error| self.client.unparsed(error))
            })
            .transpose()
    }

    async fn publish_schema(
        &self,
        _storage: &Arc<dyn Storage>,
        table: &TableRef,
        schema: &Schema,
        changes: &[SchemaChange],
    ) -> Result<Publish> {
        if changes.is_empty() {
            let (path, Listing { database, name, .. }) =
                (table_path(table, None)?, listing(table)?);
            let body = json!({"identifier": {"database": database, "object": name}, "schema": changes::definition(schema)});
            return published(
                self.client.change(Method::POST, &path[..3], Some(body)).await.map(|_| true),
                Some(ErrorKind::AlreadyExists),
            );
        }
        // The server applies changes to whatever it has, so a rival can only be noticed beforehand.
        if self.describe(table).await?.is_some_and(|reply| reply.schema_id >= schema.id) {
            return Ok(Publish::Lost);
        }
        let body = json!({"changes": changes::leading_to(schema, changes)?});
        published(
            self.client
                .change(Method::POST, &table_path(table, None)?, Some(body))
                .await
                .map(|_| true),
            None,
        )
    }

    async fn latest_snapshot(
        &self,
        storage: &Arc<dyn Storage>,
        table: &TableRef,
    ) -> Result<Option<Snapshot>> {
        if listing(table)?.is_external {
            return FileCatalog::default().latest_snapshot(storage, table).await;
        }
        if !table.is_placed() {
            return Ok(None);
        }
        let mut reply = self
            .client
            .get_unless_missing(&table_path(table, Some("snapshot"))?, "SNAPSHOT")
            .await?
            .unwrap_or_default();
        let snapshot = reply.pointer_mut("/snapshot/snapshot").map(Value::take).unwrap_or_default();
        serde_json::from_value(snapshot).map_err(|error| self.client.unparsed(error))
    }

    async fn publish_snapshot(
        &self,
        storage: &Arc<dyn Storage>,
        table: &TableRef,
        commit: &Publication,
    ) -> Result<Publish> {
        if listing(table)?.is_external {
            return FileCatalog::default().publish_snapshot(storage, table, commit).await;
        }
        for offer in 0..OFFERS {
            let published = self.offer(table, commit).await?;
            if published != Publish::Lost {
                return Ok(published);
            }
            // A server also says no while it is busy with the table, without any rival's commit.
            let follows_latest = self.latest_snapshot(storage, table).await.is_ok_and(|latest| {
                let next_id = latest.as_ref().map_or(SnapshotId::FIRST, |latest| latest.id.next());
                next_id == commit.snapshot.id
                    && latest.and_then(|latest| latest.uuid) == commit.base_uuid
            });
            if !follows_latest {
                return Ok(Publish::Lost);
            }
            self.client.clock.sleep(FIRST_WAIT * (1 << offer)).await;
        }
        Err(Conflict::contended(OFFERS).into())
    }
}

#[async_trait]
impl Authorizer for RestCatalog {
    async fn grant(&self, table: &TableRef, schema: &Schema, columns: &[String]) -> Result<Grant> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Rules {
            filter: Option<Vec<String>>,
            column_masking: Option<BTreeMap<String, String>>,
        }
        if !schema.settings()?.query_auth {
            return Ok(Grant::Unrestricted);
        }
        let rules: Rules =
            self.client.ask(&table_path(table, Some("auth"))?, json!({"select": columns})).await?;
        Grant::from_rules(
            &rules.filter.unwrap_or_default(),
            &rules.column_masking.unwrap_or_default(),
        )
    }
}
