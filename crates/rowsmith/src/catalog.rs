//! Listing, dropping and renaming the tables of a catalog, by their full names.

use crate::session::split_name;
use crate::{Error, ErrorKind, Result, Rowsmith};

impl Rowsmith {
    /// The tables of `database`, or of all databases, each as `database.table`.
    pub async fn tables(&self, database: Option<&str>) -> Result<Vec<String>> {
        let databases = match database {
            Some(name) => vec![name.to_owned()],
            None => self.catalog().databases().await?,
        };
        let mut names = Vec::new();
        for database in databases {
            let quote = if database.contains('.') { "`" } else { "" };
            let tables = self.catalog().tables(&database).await?;
            names.extend(tables.iter().map(|table| format!("{quote}{database}{quote}.{table}")));
        }
        Ok(names)
    }

    /// Removes the table `database.table` with all files in its directory, for good.
    pub async fn drop_table(&self, name: &str) -> Result<()> {
        let (database, table) = self.whole_table(name)?;
        if self.dry_run {
            return self.open(name).await.map(drop);
        }
        self.catalog().drop_table(database, table).await
    }

    /// Gives the table `database.table` another such name. Nobody should be writing to it.
    ///
    /// A warehouse on an object store refuses, since it cannot move a directory at once.
    pub async fn rename_table(&self, name: &str, new_name: &str) -> Result<()> {
        let (database, table) = self.whole_table(name)?;
        let (new_database, new_table) = self.whole_table(new_name)?;
        if !self.dry_run {
            return self.catalog().rename_table(database, table, new_database, new_table).await;
        }
        self.open(name).await?;
        if self.catalog().tables(new_database).await?.iter().any(|taken| taken == new_table) {
            return Err(Error::new(
                ErrorKind::AlreadyExists,
                format!("`{new_name}` exists already"),
            ));
        }
        Ok(())
    }

    /// The database and table in `name`. A session on a branch may mean just that, so it is refused.
    fn whole_table<'a>(&self, name: &'a str) -> Result<(&'a str, &'a str)> {
        if self.is_on_branch() {
            return Err(Error::invalid("this takes a whole table, and a branch is named"));
        }
        if name.contains('/') {
            return Err(Error::invalid(format!(
                "`{name}` is a path; name the table as `database.table` in its warehouse or catalog"
            )));
        }
        split_name(name)
    }
}
