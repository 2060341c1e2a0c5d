//! Configuration: which adapters, and which options.

use std::sync::Arc;

use rowsmith_app::{Handle, Ports};
use rowsmith_domain::location::{Location, MAIN_BRANCH, TableRef};
use rowsmith_ports::{
    Authorizer, BlobSource, Catalog, Clock, Executor, Ids, Progress, Scratch, Storage,
    StorageFactory,
};

use crate::adapters::{
    FallbackExecutor, FileCatalog, NativeExecutor, OpenAccess, RandomIds, Stores, SystemClock,
    TempFiles,
};
use crate::system::Unwatched;
use crate::{Cloning, Error, Load, Options, Outcome, Result, Rows, Table, TableDefinition, path};

/// Opens and creates tables. Every adapter has a default, and can be replaced.
///
/// A table is named by its directory or URL, or by `database.table` once there is a catalog.
///
/// ```no_run
/// # async fn example() -> rowsmith::Result<()> {
/// let session = rowsmith::Rowsmith::new().with_warehouse("wh")?;
/// for name in session.tables(None).await? {
///     println!("{name}: {} rows", session.open(&name).await?.scan().count().await?);
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Rowsmith {
    ports: Ports,
    overrides: Options,
    branch: Option<String>,
    has_catalog: bool,
    /// Whether a path would get round the catalog.
    has_server: bool,
    pub(crate) dry_run: bool,
}

impl Default for Rowsmith {
    fn default() -> Self {
        Self::new()
    }
}

impl Rowsmith {
    /// For tables on the local file system and on object stores, on all cores.
    pub fn new() -> Self {
        let ports = Ports {
            storage: Arc::new(Stores::default()),
            catalog: Arc::new(FileCatalog::default()),
            authorizer: Arc::new(OpenAccess::default()),
            native: Arc::new(NativeExecutor::default()),
            fallback: Arc::new(FallbackExecutor::default()),
            scratch: Arc::new(TempFiles),
            clock: Arc::new(SystemClock),
            ids: Arc::new(RandomIds),
            progress: Arc::new(Unwatched),
            blobs: Default::default(),
        };
        Self {
            ports,
            overrides: Options::new(),
            branch: None,
            has_catalog: false,
            has_server: false,
            dry_run: false,
        }
    }

    /// Overrides a table option, such as `rowsmith.executor`, without storing it; or says how to
    /// reach a store, as `s3.endpoint` does.
    pub fn with_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.overrides.insert(key.into(), value.into());
        self
    }

    /// Works on this branch of each table.
    pub fn with_branch(self, name: impl Into<String>) -> Self {
        Self { branch: Some(name.into()), ..self }
    }

    /// Makes changes do all their checks and encoding, but store and commit nothing.
    pub fn with_dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Finds the table `db.t` in the directory `db.db/t` below `warehouse`, in the
    /// storage and with the options set so far.
    pub fn with_warehouse(self, warehouse: &str) -> Result<Self> {
        let catalog = FileCatalog::new(
            path::resolve(warehouse)?,
            self.ports.storage.clone(),
            self.overrides.clone(),
        );
        Ok(self.with_catalog(Arc::new(catalog)))
    }

    /// Sets `options`, and uses the catalog that they name as Paimon's do: with `metastore` = `rest`
    /// the server at `uri`, which then also grants access; else that in `warehouse`, if it is set.
    pub fn with_catalog_options(
        self,
        options: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self> {
        let session =
            options.into_iter().fold(self, |session, (key, value)| session.with_option(key, value));
        match (
            session.overrides.get("metastore").map_or("filesystem", String::as_str),
            session.overrides.get("warehouse").cloned(),
        ) {
            ("filesystem", Some(warehouse)) => session.with_warehouse(&warehouse),
            ("filesystem", None) => Ok(session),
            #[cfg(feature = "rest")]
            ("rest", _) => {
                let Ports { storage, clock, .. } = session.ports.clone();
                let server = Arc::new(crate::adapters::RestCatalog::new(
                    session.overrides.clone(),
                    storage,
                    clock,
                )?);
                Ok(Self { has_server: true, ..session }
                    .with_catalog(server.clone())
                    .with_authorizer(server.clone())
                    .with_storage_factory(server))
            }
            (other, _) => Err(Error::unsupported(format!("metastore `{other}` is not supported"))),
        }
    }

    /// Replaces the catalog.
    pub fn with_catalog(mut self, catalog: Arc<dyn Catalog>) -> Self {
        self.ports.catalog = catalog;
        Self { has_catalog: true, ..self }
    }

    /// Keeps every table in `storage`.
    pub fn with_storage(self, storage: Arc<dyn Storage>) -> Self {
        self.with_storage_factory(Arc::new(storage))
    }

    /// Asks `factory` for each table's storage.
    pub fn with_storage_factory(mut self, factory: Arc<dyn StorageFactory>) -> Self {
        self.ports.storage = factory;
        self
    }

    /// Replaces the source of grants.
    pub fn with_authorizer(mut self, authorizer: Arc<dyn Authorizer>) -> Self {
        self.ports.authorizer = authorizer;
        self
    }

    /// Replaces the executor that is asked first.
    pub fn with_native_executor(mut self, executor: Arc<dyn Executor>) -> Self {
        self.ports.native = executor;
        self
    }

    /// Replaces the executor for what the first declines.
    pub fn with_fallback_executor(mut self, executor: Arc<dyn Executor>) -> Self {
        self.ports.fallback = executor;
        self
    }

    /// Replaces the place for rows beyond `rowsmith.memory-limit`.
    pub fn with_scratch(mut self, scratch: Arc<dyn Scratch>) -> Self {
        self.ports.scratch = scratch;
        self
    }

    /// Gets the blobs that descriptors name outside a table from `source`.
    pub fn with_blob_source(mut self, source: Arc<dyn BlobSource>) -> Self {
        self.ports.blobs.source = Some(source);
        self
    }

    /// Replaces the clock and time zone.
    pub fn with_clock(mut self, clock: Arc<dyn Clock>) -> Self {
        self.ports.clock = clock;
        self
    }

    /// Replaces the source of new names.
    pub fn with_ids(mut self, ids: Arc<dyn Ids>) -> Self {
        self.ports.ids = ids;
        self
    }

    /// Lets `progress` watch and cancel operations.
    pub fn with_progress(mut self, progress: Arc<dyn Progress>) -> Self {
        self.ports.progress = progress;
        self
    }

    /// The catalog, to list, create and drop databases, and to list and drop tables.
    pub fn catalog(&self) -> &dyn Catalog {
        self.ports.catalog.as_ref()
    }

    /// Opens a table that exists.
    pub async fn open(&self, table: &str) -> Result<Table> {
        let handle = self.handle(table).await?;
        handle.schema().await?;
        Ok(Table { handle })
    }

    /// Creates a table as defined, with the catalog's `table-default.*` options for those that the
    /// definition leaves out. See [`TableDefinition::with_row_changes`].
    ///
    /// ```no_run
    /// use rowsmith::{Field, Rowsmith, TableDefinition, TypeKind};
    ///
    /// # async fn example() -> rowsmith::Result<()> {
    /// let columns = [Field::new("day", TypeKind::Date), Field::new("label", TypeKind::STRING)];
    /// let definition = TableDefinition::new(columns).partition_by(["day"]).with_row_changes();
    /// let table = Rowsmith::new().create("wh/db.db/labels", definition).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub async fn create(&self, table: &str, definition: TableDefinition) -> Result<Table> {
        let handle = self.handle(table).await?;
        rowsmith_app::create(&handle, definition).await?;
        self.note_new_folder(table);
        Ok(Table { handle: handle.placed().await? })
    }

    /// Writes `rows` to a table, which is created if it is missing.
    pub fn write(&self, table: &str, rows: impl Into<Rows>) -> Load {
        Load::new(self.clone(), table, rows.into())
    }

    /// Copies the rows of `source` into the new table `target`, on its main branch. The caller must
    /// be allowed to see all of them. After a failure `target` does not exist.
    ///
    /// Rows get new ids. History, tags, indexes and the progress of jobs are not copied.
    pub async fn clone_table(
        &self,
        source: &Table,
        target: &str,
        request: Cloning,
    ) -> Result<Outcome> {
        let mut session = self.clone();
        session.branch = None;
        session.overrides.retain(|key, _| key != "branch" && !key.starts_with("scan."));
        session.dry_run |= source.handle.dry_run;
        let target = session.handle(target).await?;
        Box::pin(rowsmith_app::clone_table(&source.handle, &target, &request)).await
    }

    pub(crate) fn is_on_branch(&self) -> bool {
        let branch = self.branch.as_ref().or(self.overrides.get("branch"));
        branch.is_some_and(|branch| branch != MAIN_BRANCH)
    }

    /// Tells a user who may have meant a catalog's table that `name` became a folder.
    pub(crate) fn note_new_folder(&self, name: &str) {
        if !self.has_catalog && crate::configured::is_catalog_name(name) {
            tracing::warn!(
                "no catalog is set, so `{name}` is a folder of that name in the current directory; \
                 for a table in a database, name a warehouse or set ROWSMITH_CATALOG"
            );
        }
    }

    pub(crate) async fn handle(&self, name: &str) -> Result<Handle> {
        let mut table = if self.has_server || (self.has_catalog && !name.contains('/')) {
            let (database, table) = split_name(name)?;
            self.ports.catalog.locate(database, table).await?
        } else {
            self.table_at(path::resolve(name)?).await?
        };
        // Paimon's own way to name a branch is an option.
        if let Some(branch) = self.branch.as_ref().or(self.overrides.get("branch")) {
            if ![MAIN_BRANCH, branch].contains(&table.branch()) {
                return Err(Error::invalid(format!(
                    "`{name}` names the branch `{}`, but `{branch}` was asked for",
                    table.branch()
                )));
            }
            table = table.on_branch(branch)?;
        }
        Ok(Handle {
            ports: self.ports.clone(),
            table,
            overrides: self.overrides.clone(),
            dry_run: self.dry_run,
            plan: None,
            is_share: false,
        })
    }

    /// The table in `directory`. A branch's own directory looks like a table, but its manifests
    /// and data files are those of the table around it.
    async fn table_at(&self, directory: Location) -> Result<TableRef> {
        let around = TableRef::new(directory.parent().parent());
        if around.branch_directory() == directory.parent()
            && let Some(branch) = directory.name().strip_prefix("branch-")
        {
            let storage = self.ports.storage.open(&around, &self.overrides).await?;
            if !storage.list(&around.schema_directory()).await?.is_empty() {
                return around.on_branch(branch);
            }
        }
        Ok(TableRef::new(directory))
    }
}

/// The two parts of `database.table`. A database with a dot in its name stands in backticks.
pub(crate) fn split_name(name: &str) -> Result<(&str, &str)> {
    let quoted = name.strip_prefix('`').and_then(|rest| rest.split_once("`."));
    quoted
        .or(name.split_once('.'))
        .ok_or_else(|| Error::invalid(format!("`{name}` is not of the form `database.table`")))
}
