//! Asks for the caller's grant. The table as it is now decides, whatever a plan, a snapshot or a
//! branch remembers of its options.

use std::borrow::Cow;

use rowsmith_domain::Result;
use rowsmith_domain::grant::Grant;
use rowsmith_domain::location::MAIN_BRANCH;
use rowsmith_domain::schema::Schema;

use super::{Handle, Opened};

const QUERY_AUTH: &str = "query-auth.enabled";

impl Opened {
    /// The schema that grants go by, and whose columns their rules name.
    pub(crate) async fn governing_schema(&self) -> Result<Cow<'_, Schema>> {
        let handle = self.handle();
        let mut schema = Cow::Borrowed(&self.schema);
        if !self.has_latest_schema {
            schema = Cow::Owned(handle.schema().await?.with_overrides(&self.overrides)?);
        }
        // A branch shares its files with main, and may be older than main's guard.
        if self.table().branch() != MAIN_BRANCH && !schema.settings()?.query_auth {
            let main = Handle { table: self.table().on_branch(MAIN_BRANCH)?, ..handle };
            if main.schema().await?.settings()?.query_auth {
                schema.to_mut().options.insert(QUERY_AUTH.to_owned(), true.to_string());
            }
        }
        Ok(schema)
    }

    /// The caller's grant for reading `columns` of the `governing` schema, or all of them.
    pub(crate) async fn grant(
        &self,
        governing: &Schema,
        columns: Option<Vec<String>>,
    ) -> Result<Grant> {
        let all = || governing.fields.iter().map(|column| column.name.clone()).collect();
        self.ports.authorizer.grant(self.table(), governing, &columns.unwrap_or_else(all)).await
    }

    /// Refuses a caller from whom anything is hidden.
    pub(crate) async fn authorize(&self) -> Result<Grant> {
        let grant = self.grant(&*self.governing_schema().await?, None).await?;
        grant.require_unrestricted(self.table())?;
        Ok(grant)
    }
}

impl Handle {
    /// Opens the table for a look at its history, which anyone may have who sees some of its rows.
    pub(crate) async fn open_history(&self) -> Result<Opened> {
        let table = self.open().await?;
        let grant = table.grant(&*table.governing_schema().await?, Some(Vec::new())).await?;
        grant.require_some(table.table())?;
        Ok(table)
    }
}
