//! Rowsmith's development commands. Each installs what it needs below the target folder.

mod azurite;
mod demo;
mod dist;
mod fuzz;
mod lint;
mod minio;
mod process;
mod python;
mod suite;
mod zones;

use anyhow::{Result, bail};

use crate::minio::Minio;
use crate::process::{cargo, run, target_directory};
use crate::python::{Environment, Profile, build_wheel};

const USAGE: &str = "usage: cargo xtask COMMAND

  test [--large]    run every test; --large adds the cases of gigabytes
  sim [FIRST..END]  run the simulation for these seeds, or for 20,000
  fuzz [PARSER…]    fuzz these parsers, or all, for two minutes each
  dist-check        install the last commit as users would, and run the main job
  lint              run rustfmt, clippy, ruff and mypy
  demo              load, correct and delete rows of a small table
  bench [--peers]   run the benchmark; see `cargo xtask bench --help`";

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(args.iter().map(String::as_str))[..] {
        ["test"] => suite::test(),
        ["test", "--large"] => suite::test().and_then(|()| test_large()),
        ["sim"] => simulate("0..20000"),
        ["sim", seeds] => simulate(seeds),
        ["fuzz", ref parsers @ ..] => fuzz::run(parsers),
        ["dist-check"] => dist::check(),
        ["lint"] => lint::run(),
        ["demo"] => demo::run(),
        ["bench", ref options @ ..] => bench(options),
        _ => bail!(USAGE),
    }
}

fn test_large() -> Result<()> {
    run(&mut cargo("test --locked --release --workspace --test it -- --ignored large::"))
}

fn simulate(seeds: &str) -> Result<()> {
    run(cargo("test --locked --release --workspace --test it -- --nocapture simulation::every")
        .env("ROWSMITH_SEEDS", seeds))
}

fn bench(options: &[&str]) -> Result<()> {
    let requirements = if options.contains(&"--peers") { "peers" } else { "pypaimon" };
    let environment = Environment::named(requirements)?;
    environment.install(&build_wheel(Profile::Release)?)?;
    let minio = Minio::start()?;
    run(environment
        .python("xtask/bench/run.py --folder")
        .envs(minio.iter().flat_map(Minio::variables))
        .arg(target_directory().join("bench"))
        .args(options))
}
