//! Rowsmith's development commands. Each installs what it needs below the target folder.

mod demo;
mod process;
mod python;

use anyhow::{Result, bail};

use crate::process::{cargo, run, target_directory};
use crate::python::Environment;

const USAGE: &str = "usage: cargo xtask COMMAND

  test [--large]    run every test; --large adds the cases of gigabytes
  sim [FIRST..END]  run the simulation for these seeds, or for 20,000
  lint              run rustfmt, clippy, ruff and mypy
  demo              load, correct and delete rows of a small table
  bench [--peers]   run the benchmark; see `cargo xtask bench --help`";

/// The suite runs again in a zone far from UTC, since stored bytes must not depend on it.
const ZONES: [&str; 2] = ["UTC", "Asia/Shanghai"];

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["test"] => test(),
        ["test", "--large"] => test().and_then(|()| test_large()),
        ["sim"] => simulate("0..20000"),
        ["sim", seeds] => simulate(seeds),
        ["lint"] => lint(),
        ["demo"] => demo::run(),
        ["bench", ref options @ ..] => bench(options),
        _ => bail!(USAGE),
    }
}

fn test() -> Result<()> {
    let has_java_tables = std::env::var_os("ROWSMITH_JAVA_TABLES").is_some();
    for zone in ZONES {
        let mut tests = cargo("test --locked --workspace -- --skip large::");
        run(tests.args(has_java_tables.then_some("--include-ignored")).env("TZ", zone))?;
    }
    let wheel = python::build_wheel()?;
    let beside_pypaimon = Environment::with_wheel("pypaimon", &wheel)?;
    for zone in ZONES {
        run(beside_pypaimon
            .python("-m pytest -q tests/python/package tests/python/pypaimon")
            .env("TZ", zone))?;
    }
    run(&mut Environment::with_wheel("newest", &wheel)?
        .python("-m pytest -q tests/python/package tests/python/frames tests/python/oracle"))?;
    if !has_java_tables {
        eprintln!(
            "skipped: the tests of tables written by Java, since ROWSMITH_JAVA_TABLES is not set"
        );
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
    run(&mut cargo("clippy --locked --workspace --all-targets -- --deny warnings"))?;
    let tools = Environment::named("tools")?;
    ["-m ruff format --check", "-m ruff check", "-m mypy"]
        .into_iter()
        .try_for_each(|args| run(&mut tools.python(args)))
}

fn bench(options: &[&str]) -> Result<()> {
    let requirements = if options.contains(&"--peers") { "peers" } else { "pypaimon" };
    let environment = Environment::with_wheel(requirements, &python::build_wheel()?)?;
    run(environment
        .python("xtask/bench/run.py --folder")
        .arg(target_directory().join("bench"))
        .args(options))
}
