//! Finding, creating and loading tables.

use pyo3::prelude::*;
use rowsmith::{
    Cloning, Field, Options, Outcome, Overwrite, Rowsmith, SnapshotId, TableDefinition,
};
use serde::Deserialize;

use crate::call::{Watch, attempt, run};
use crate::data::Source;
use crate::json::Json;
use crate::table::Table;

/// A configured [`Rowsmith`]. It survives a fork: a child opens connections of its own.
#[pyclass(frozen, module = "rowsmith._native")]
pub(crate) struct Session(Rowsmith);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CloneRequest {
    snapshot: Option<SnapshotId>,
    tag: Option<String>,
    set: Options,
    unset: Vec<String>,
    drop_primary_key: bool,
}

impl From<CloneRequest> for Cloning {
    fn from(given: CloneRequest) -> Self {
        let mut request = given.snapshot.into_iter().fold(Self::new(), Self::snapshot);
        request = given.tag.into_iter().fold(request, Self::tag);
        request = given.unset.into_iter().fold(request, Self::without_option);
        for (key, value) in given.set {
            request = request.option(key, value);
        }
        if given.drop_primary_key { request.without_primary_key() } else { request }
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new(py: Python<'_>, options: Options) -> PyResult<Self> {
        attempt(py, || Rowsmith::new().with_catalog_options(options)).map(Self)
    }

    fn with_dry_run(&self, dry_run: bool) -> Self {
        Self(self.0.clone().with_dry_run(dry_run))
    }

    fn open(&self, py: Python<'_>, table: &str) -> PyResult<Table> {
        run(py, self.0.open(table)).map(Table)
    }

    fn locate(&self, py: Python<'_>, database: &str, table: &str) -> PyResult<String> {
        Ok(run(py, self.0.catalog().locate(database, table))?.root().to_string())
    }

    fn create(
        &self,
        py: Python<'_>,
        table: &str,
        columns: Json<Vec<Field>>,
        keys: (Vec<String>, Vec<String>),
        options: Options,
        comment: Option<String>,
    ) -> PyResult<Table> {
        let mut definition =
            TableDefinition::new(columns.0).partition_by(keys.0).primary_key(keys.1);
        (definition.options, definition.comment) = (options, comment);
        run(py, self.0.create(table, definition)).map(Table)
    }

    fn write(
        &self,
        py: Python<'_>,
        table: &str,
        rows: Source,
        if_new: (Vec<String>, Vec<String>, Options),
        how: (Json<Option<Overwrite>>, bool),
        on_progress: Option<Py<PyAny>>,
    ) -> PyResult<Json<Outcome>> {
        let (watch, (partition_keys, primary_keys, options)) = (Watch::new(on_progress), if_new);
        let load = self
            .0
            .clone()
            .with_progress(watch.clone())
            .write(table, rows.into_rows(&watch)?)
            .partition_by(partition_keys)
            .primary_key(primary_keys);
        let load = options.into_iter().fold(load, |load, (key, value)| load.option(key, value));
        let (overwrite, add_columns) = how;
        let load = if add_columns { load.add_columns() } else { load };
        watch
            .commit(py, overwrite.0.into_iter().fold(load, rowsmith::Load::overwrite).into_future())
            .map(Json)
    }

    fn clone_table(
        &self,
        py: Python<'_>,
        source: &Table,
        target: &str,
        request: Json<CloneRequest>,
        on_progress: Option<Py<PyAny>>,
    ) -> PyResult<Json<Outcome>> {
        let watch = Watch::new(on_progress);
        let session = self.0.clone().with_progress(watch.clone());
        let source = source.0.with_progress(watch.clone());
        watch.commit(py, session.clone_table(&source, target, request.0.into())).map(Json)
    }

    fn databases(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        run(py, self.0.catalog().databases())
    }

    fn create_database(&self, py: Python<'_>, database: &str) -> PyResult<()> {
        run(py, self.0.catalog().create_database(database))
    }

    fn drop_database(&self, py: Python<'_>, database: &str) -> PyResult<()> {
        run(py, self.0.catalog().drop_database(database))
    }

    fn tables(&self, py: Python<'_>, database: &str) -> PyResult<Vec<String>> {
        run(py, self.0.catalog().tables(database))
    }

    fn drop_table(&self, py: Python<'_>, database: &str, table: &str) -> PyResult<()> {
        run(py, self.0.catalog().drop_table(database, table))
    }

    fn rename_table(&self, py: Python<'_>, name: &str, new_name: &str) -> PyResult<()> {
        run(py, self.0.rename_table(name, new_name))
    }
}

/// The options `given`, over those of the environment and the user's file.
#[pyfunction]
pub(crate) fn configured_options(
    py: Python<'_>,
    table: Option<&str>,
    given: Options,
) -> PyResult<Options> {
    attempt(py, || rowsmith::configured_options(table, given))
}

/// Whether `key` says how to reach a store or catalog.
#[pyfunction]
pub(crate) fn is_connection_option(key: &str) -> bool {
    rowsmith::is_connection_option(key)
}

/// Whether a catalog that is given `key` applies it to each of its tables.
#[pyfunction]
pub(crate) fn is_catalog_option(key: &str) -> bool {
    rowsmith::is_catalog_option(key)
}
