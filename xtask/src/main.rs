//! Rowsmith's development commands. Each installs what it needs below the target folder.

mod demo;
mod dist;
mod fuzz;
mod minio;
mod process;
mod python;

use anyhow::{Result, bail};

use crate::minio::Minio;
use crate::process::{cargo, run, run_side_by_side, target_directory};
use crate::python::Environment;

const USAGE: &str = "usage: cargo xtask COMMAND

  test [--large]    run every test; --large adds the cases of gigabytes
  sim [FIRST..END]  run the simulation for these seeds, or for 20,000
  fuzz [PARSER…]    fuzz these parsers, or all, for two minutes each
  dist-check        install the last commit as users would, and run the main job
  lint              run rustfmt, clippy, ruff and mypy
  demo              load, correct and delete rows of a small table
  bench [--peers]   run the benchmark; see `cargo xtask bench --help`";

/// The suite runs again in a zone far from UTC, since stored bytes must not depend on it.
const ZONES: [&str; 2] = ["UTC", "Asia/Shanghai"];

/// Slow tests that store no date or time, and so run in the first zone only.
const WITHOUT_TIMES: [&str; 7] = [
    "simulation::",
    "indexes::filters_find",
    "rebasing::",
    "keyed::",
    "forgeries::",
    "surface::",
    "troubles::",
];

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["test"] => test(),
        ["test", "--large"] => test().and_then(|()| test_large()),
        ["sim"] => simulate("0..20000"),
        ["sim", seeds] => simulate(seeds),
        ["fuzz", ref parsers @ ..] => fuzz::run(parsers),
        ["dist-check"] => dist::check(),
        ["lint"] => lint(),
        ["demo"] => demo::run(),
        ["bench", ref options @ ..] => bench(options),
        _ => bail!(USAGE),
    }
}

fn test() -> Result<()> {
    let (minio, has_java_tables) =
        (Minio::start()?, std::env::var_os("ROWSMITH_JAVA_TABLES").is_some());
    let server =
        ("ROWSMITH_REST_SERVER", target_directory().join("debug/rest_server").into_os_string());
    let variables = Vec::from_iter(minio.iter().flat_map(Minio::variables).chain([server]));
    let skipped = [("large::", true), ("java::", !has_java_tables), ("s3::", minio.is_none())];
    let skipped = Vec::from_iter(
        skipped.iter().filter(|(_, is_skipped)| *is_skipped).flat_map(|(name, _)| ["--skip", name]),
    );
    run(&mut cargo("build --locked --workspace --bins --tests"))?;
    for (zone, more_skipped) in ZONES.into_iter().zip([&[][..], &WITHOUT_TIMES]) {
        run(cargo("test --locked --workspace -- --include-ignored")
            .args(&skipped)
            .args(more_skipped.iter().flat_map(|name| ["--skip", name]))
            .envs(variables.clone())
            .env("TZ", zone))?;
    }
    let wheel = python::build_wheel()?;
    let (beside_pypaimon, newest) =
        (Environment::with_wheel("pypaimon", &wheel)?, Environment::with_wheel("newest", &wheel)?);
    let suite = |environment: &Environment, folders: &str, zone| {
        let mut tests = environment.python("-m pytest -q");
        tests.args(folders.split(' ').map(|folder| format!("tests/python/{folder}")));
        tests.args(["-m", if minio.is_some() { "" } else { "not s3" }]);
        tests.envs(variables.clone()).env("TZ", zone);
        tests
    };
    run_side_by_side([
        ZONES.map(|zone| suite(&beside_pypaimon, "package pypaimon", zone)),
        [
            // On its own, since nothing may import Ray before `local_ray` has kept it to loopback.
            suite(&beside_pypaimon, "cluster", ZONES[0]),
            suite(&newest, "package frames oracle", ZONES[0]),
        ],
    ])?;
    if !has_java_tables {
        eprintln!(
            "skipped: the tests of tables written by Java, since ROWSMITH_JAVA_TABLES is not set"
        );
    }
    if minio.is_none() {
        eprintln!("skipped: the tests on S3, since there is no micromamba to install MinIO with");
    }
    Ok(())
}

fn test_large() -> Result<()> {
    run(&mut cargo("test --locked --release --workspace --test it -- --ignored large::"))
}

fn simulate(seeds: &str) -> Result<()> {
    run(cargo("test --locked --release --workspace --test it -- --nocapture simulation::every")
        .env("ROWSMITH_SEEDS", seeds))
}

fn lint() -> Result<()> {
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo(
        "clippy --locked --workspace --all-targets --features rowsmith-fuzz/libfuzzer-sys -- --deny warnings",
    ))?;
    let tools = Environment::named("tools")?;
    ["-m ruff format --check", "-m ruff check", "-m mypy"]
        .into_iter()
        .try_for_each(|args| run(&mut tools.python(args)))
}

fn bench(options: &[&str]) -> Result<()> {
    let requirements = if options.contains(&"--peers") { "peers" } else { "pypaimon" };
    let environment = Environment::with_wheel(requirements, &python::build_wheel()?)?;
    let minio = Minio::start()?;
    run(environment
        .python("xtask/bench/run.py --folder")
        .envs(minio.iter().flat_map(Minio::variables))
        .arg(target_directory().join("bench"))
        .args(options))
}
