//! Grants where no server issues any.

use async_trait::async_trait;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::location::TableRef;
use rowsmith_domain::schema::Schema;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_ports::Authorizer;

/// Lets whoever can read a table's files see all of it, unless the table asks for grants.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct OpenAccess;

#[async_trait]
impl Authorizer for OpenAccess {
    async fn grant(&self, table: &TableRef, schema: &Schema, _: &[String]) -> Result<Grant> {
        if schema.settings()?.query_auth {
            let reason =
                format!("{table} sets `query-auth.enabled`, and no authorizer is configured");
            return Err(Error::new(ErrorKind::PermissionDenied, reason));
        }
        Ok(Grant::Unrestricted)
    }
}
