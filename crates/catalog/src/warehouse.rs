//! Databases and tables as directories: `<warehouse>/<database>.db/<table>`.

use std::sync::Arc;

use rowsmith_domain::location::{Location, TableRef, check_name};
use rowsmith_domain::options::Options;
use rowsmith_domain::{Error, ErrorKind, Result};
use rowsmith_format::metadata::Metadata;
use rowsmith_ports::{Storage, StorageFactory};

use crate::names::{TableName, check_droppable};

const DATABASE_SUFFIX: &str = ".db";

#[derive(Clone)]
pub(crate) struct Warehouse {
    pub(crate) root: Location,
    pub(crate) storage: Arc<dyn StorageFactory>,
    pub(crate) options: Options,
}

impl Warehouse {
    pub(crate) async fn locate(&self, database: &str, name: &str) -> Result<TableRef> {
        let literal = self.table(database, name)?;
        // A table that was created by its path may have a `$` in its own name.
        if !name.contains('$') || is_table(&self.storage().await?, &literal).await? {
            return Ok(literal);
        }
        let TableName { table, branch } = TableName::parse(name)?;
        self.table(database, table)?.on_branch(branch)
    }

    fn table(&self, database: &str, table: &str) -> Result<TableRef> {
        check_name("table name", table)?;
        Ok(TableRef::new(self.database(database)?.join(table)))
    }

    pub(crate) async fn databases(&self) -> Result<Vec<String>> {
        let listed = self.storage().await?.list(&self.root).await?;
        let mut names = Vec::from_iter(
            listed.iter().filter_map(|name| name.strip_suffix(DATABASE_SUFFIX).map(str::to_owned)),
        );
        names.sort();
        Ok(names)
    }

    pub(crate) async fn create_database(&self, database: &str) -> Result<()> {
        if self.databases().await?.iter().any(|name| name == database) {
            return Err(Error::new(
                ErrorKind::AlreadyExists,
                format!("database `{database}` exists already"),
            ));
        }
        self.storage().await?.create_directory(&self.database(database)?).await
    }

    pub(crate) async fn drop_database(&self, database: &str) -> Result<()> {
        self.storage().await?.delete_directory(&self.existing(database).await?).await
    }

    pub(crate) async fn tables(&self, database: &str) -> Result<Vec<String>> {
        let (storage, directory) = (self.storage().await?, self.existing(database).await?);
        let mut tables = Vec::new();
        for name in storage.list(&directory).await? {
            if is_table(&storage, &TableRef::new(directory.join(&name))).await? {
                tables.push(name);
            }
        }
        tables.sort();
        Ok(tables)
    }

    pub(crate) async fn drop_table(&self, database: &str, name: &str) -> Result<()> {
        let storage = self.storage().await?;
        let table = self.table(database, name)?;
        if !is_table(&storage, &table).await? {
            check_droppable(name)?;
            return Err(Error::not_found(format!("there is no Paimon table at {table}")));
        }
        storage.delete_directory(table.root()).await
    }

    pub(crate) async fn rename_table(&self, old: (&str, &str), new: (&str, &str)) -> Result<()> {
        let storage = self.storage().await?;
        let table = self.table(old.0, old.1)?;
        if !is_table(&storage, &table).await? {
            check_droppable(old.1)?;
            return Err(Error::not_found(format!("there is no Paimon table at {table}")));
        }
        check_droppable(new.1)?;
        let renamed = self.table(new.0, new.1)?;
        self.existing(new.0).await?;
        if !storage.list(renamed.root()).await?.is_empty() {
            return Err(Error::new(ErrorKind::AlreadyExists, format!("{renamed} exists already")));
        }
        storage.rename_directory(table.root(), renamed.root()).await
    }

    fn database(&self, name: &str) -> Result<Location> {
        check_name("database name", name)?;
        Ok(self.root.join(&format!("{name}{DATABASE_SUFFIX}")))
    }

    async fn existing(&self, database: &str) -> Result<Location> {
        match self.databases().await?.iter().any(|name| name == database) {
            true => self.database(database),
            false => {
                Err(Error::not_found(format!("there is no database `{database}` in {}", self.root)))
            }
        }
    }

    async fn storage(&self) -> Result<Arc<dyn Storage>> {
        self.storage.open(&TableRef::new(self.root.clone()), &self.options).await
    }
}

async fn is_table(storage: &Arc<dyn Storage>, table: &TableRef) -> Result<bool> {
    Ok(!Metadata::new(storage, table).schema_ids().await?.is_empty())
}
