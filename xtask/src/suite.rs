//! The whole test suite, all from one debug build.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::Result;

use crate::azurite::Azurite;
use crate::minio::Minio;
use crate::process::{BUILD_EVERYTHING, cargo, joined, run, run_side_by_side, target_directory};
use crate::python::{Environment, Profile, build_wheel};
use crate::zones::{self, FIRST_ZONE, SECOND_ZONE};

/// The tests of other packages, and those of ours in which data comes in or goes out.
const BESIDE_THE_NEWEST: [&str; 9] = [
    "frames",
    "oracle",
    "package/test_builders.py",
    "package/test_file_forms.py",
    "package/test_imports.py",
    "package/test_notebooks.py",
    "package/test_one_call.py",
    "package/test_values.py",
    "package/test_values_at_random.py",
];

pub(crate) fn test() -> Result<()> {
    let Built { wheel, minio, azurite, beside_pypaimon, newest } = build()?;
    let suite = Suite {
        minio,
        azurite,
        has_java_tables: std::env::var_os("ROWSMITH_JAVA_TABLES").is_some(),
        has_java_twins: std::env::var_os("ROWSMITH_JAVA_TWINS").is_some(),
    };

    beside_pypaimon.install(&wheel)?;
    newest.install(&wheel)?;
    let mut rust_in_second_zone = suite.rust("--test it", SECOND_ZONE);
    rust_in_second_zone.args(zones::rust_filters()?);
    // The longest come first, so that all finish at about the same time.
    let tests = vec![
        suite.rust("", FIRST_ZONE),
        // On its own, since nothing may import Ray before `local_ray` has kept it to loopback.
        suite.python(&beside_pypaimon, folders(&["cluster"]), FIRST_ZONE),
        suite.python(&newest, folders(&BESIDE_THE_NEWEST), FIRST_ZONE),
        suite.python(&beside_pypaimon, folders(&["package", "pypaimon"]), FIRST_ZONE),
        rust_in_second_zone,
        suite.python(&beside_pypaimon, zones::python_tests(&["package", "pypaimon"])?, SECOND_ZONE),
    ];
    run_side_by_side(3, tests)?;
    suite.name_what_was_skipped();
    Ok(())
}

/// What the tests need.
struct Built {
    wheel: PathBuf,
    minio: Option<Minio>,
    azurite: Option<Azurite>,
    beside_pypaimon: Environment,
    newest: Environment,
}

/// Installs packages while Cargo compiles, since that mostly waits for the network.
fn build() -> Result<Built> {
    thread::scope(|scope| {
        let compiling = scope.spawn(|| {
            run(&mut cargo(BUILD_EVERYTHING))?;
            build_wheel(Profile::Debug)
        });
        Ok(Built {
            beside_pypaimon: Environment::named("pypaimon")?,
            newest: Environment::named("newest")?,
            minio: Minio::start()?,
            azurite: Azurite::start()?,
            wheel: joined(compiling)?,
        })
    })
}

struct Suite {
    minio: Option<Minio>,
    azurite: Option<Azurite>,
    has_java_tables: bool,
    has_java_twins: bool,
}

impl Suite {
    /// The Rust tests of Cargo's `targets`, or of all. Further arguments are filters.
    fn rust(&self, targets: &str, zone: &str) -> Command {
        let mut tests = cargo(&format!("test --locked --workspace {targets} -- --include-ignored"));
        tests.args(["--skip", "large::"]);
        if !self.has_java_tables {
            tests.args(["--skip", "java::"]);
        }
        if !self.has_java_twins {
            tests.args(["--skip", "twins::"]);
        }
        if self.minio.is_none() {
            tests.args(["--skip", "s3::"]);
        }
        if self.azurite.is_none() {
            tests.args(["--skip", "azurite::"]);
        }
        tests.envs(self.variables(zone));
        tests
    }

    fn python(&self, environment: &Environment, paths: Vec<PathBuf>, zone: &str) -> Command {
        let mut tests = environment.python("-m pytest -q");
        tests.args(paths).envs(self.variables(zone));
        if self.minio.is_none() {
            tests.args(["-m", "not s3"]);
        }
        tests
    }

    fn variables(&self, zone: &str) -> Vec<(&'static str, OsString)> {
        let rest_server = target_directory().join("debug/rest_server");
        let mut variables = vec![("TZ", zone.into()), ("ROWSMITH_REST_SERVER", rest_server.into())];
        variables.extend(self.minio.iter().flat_map(Minio::variables));
        variables.extend(self.azurite.iter().map(Azurite::variable));
        variables
    }

    fn name_what_was_skipped(&self) {
        if !self.has_java_tables {
            eprintln!(
                "skipped: the tests of tables written by Java, since ROWSMITH_JAVA_TABLES is not set"
            );
        }
        if !self.has_java_twins {
            eprintln!(
                "skipped: the steps that Java took too, since ROWSMITH_JAVA_TWINS is not set"
            );
        }
        if self.minio.is_none() {
            eprintln!(
                "skipped: the tests on S3, since there is no micromamba to install MinIO with"
            );
        }
        if self.azurite.is_none() {
            eprintln!("skipped: the tests on Azure, since there is no npm to install Azurite with");
        }
    }
}

fn folders(names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(|name| Path::new("tests/python").join(name)).collect()
}
