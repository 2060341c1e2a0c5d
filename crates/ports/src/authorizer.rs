//! Who may see a table's rows.

use async_trait::async_trait;
use rowsmith_domain::Result;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::location::TableRef;
use rowsmith_domain::schema::Schema;

/// Says what the caller may see.
///
/// It is asked once per read, update or delete, before any manifest is read. An append does not
/// ask: it reveals no row.
#[cfg_attr(feature = "mocks", mockall::automock)]
#[async_trait]
pub trait Authorizer: Send + Sync {
    /// The caller's grant on `table`, whose latest schema is `schema`, for reading `columns`.
    /// There are none if only the history is read.
    async fn grant(&self, table: &TableRef, schema: &Schema, columns: &[String]) -> Result<Grant>;
}
