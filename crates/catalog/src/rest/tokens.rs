//! Storage with the server's options, and with the tokens that it vends per table.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use rowsmith_domain::Result;
use rowsmith_domain::location::{Location, TableRef};
use rowsmith_domain::options::{Options, is_connection_option, with_vended};
use rowsmith_ports::{Dispatch, PerProcess, Storage, StorageFactory, StorageSource};
use serde::Deserialize;

use super::{RestCatalog, table_path};

/// A token is replaced an hour before its end, as in Java, or else halfway through its life.
const MARGIN_MILLIS: i64 = 3_600_000;

/// Each table's token, with the time at which to replace it.
pub(super) type Tokens = PerProcess<HashMap<Location, (Options, i64)>>;

#[async_trait]
impl StorageFactory for RestCatalog {
    async fn open(&self, table: &TableRef, options: &Options) -> Result<Arc<dyn Storage>> {
        let (served, mut options) = (self.client.options().await?, options.clone());
        options.extend(served.clone().into_iter().filter(|(key, _)| is_connection_option(key)));
        let is_vended =
            served.get("data-token.enabled").is_some_and(|on| on.eq_ignore_ascii_case("true"));
        if !is_vended || table.listing().is_none_or(|listing| listing.is_external) {
            return self.storage.open(table, &options).await;
        }
        Ok(Arc::new(Dispatch(Vended { catalog: self.clone(), table: table.clone(), options })))
    }
}

struct Vended {
    catalog: RestCatalog,
    table: TableRef,
    options: Options,
}

#[async_trait]
impl StorageSource for Vended {
    async fn storage_for(&self, _location: &Location) -> Result<Arc<dyn Storage>> {
        let mut token = self.token().await?;
        token.retain(|key, _| is_connection_option(key));
        // DLF vends the endpoint for its own network, which a caller elsewhere cannot reach.
        if let Some(endpoint) = self.options.get("dlf.oss-endpoint").filter(|set| !set.is_empty()) {
            token.insert("fs.oss.endpoint".to_owned(), endpoint.clone());
        }
        self.catalog.storage.open(&self.table, &with_vended(self.options.clone(), token)).await
    }
}

impl Vended {
    async fn token(&self) -> Result<Options> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            token: Options,
            expires_at_millis: i64,
        }
        let RestCatalog { client, tokens, .. } = &self.catalog;
        let now = client.clock.now_millis();
        if let Some((token, _)) =
            tokens.with(|all| all.get(self.table.root()).cloned()).filter(|(_, due)| now < *due)
        {
            return Ok(token);
        }
        let Reply { token, expires_at_millis } =
            client.get(&table_path(&self.table, Some("token"))?, &[]).await?;
        let due = expires_at_millis
            .saturating_sub(MARGIN_MILLIS.min(expires_at_millis.saturating_sub(now) / 2));
        tokens.with(|all| all.insert(self.table.root().clone(), (token.clone(), due)));
        Ok(token)
    }
}
