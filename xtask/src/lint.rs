//! rustfmt, clippy, ruff and mypy.

use std::process::Command;
use std::thread;

use anyhow::{Result, ensure};

use crate::process::{self, BUILD_EVERYTHING, cargo, joined};
use crate::python::Environment;

pub(crate) fn run() -> Result<()> {
    process::run(&mut cargo("fmt --all --check"))?;
    thread::scope(|scope| {
        let python = scope.spawn(lint_python);
        lint_rust().and(joined(python))
    })
}

fn lint_python() -> Result<()> {
    let tools = Environment::named("tools")?;
    ["-m ruff format --check", "-m ruff check", "-m mypy"]
        .into_iter()
        .try_for_each(|args| process::run(&mut tools.python(args)))
}

fn lint_rust() -> Result<()> {
    process::run(&mut build_with_clippy())?;
    // Cargo repeats the warnings of a finished build, and with this flag says nothing else.
    let again = build_with_clippy().arg("--quiet").output()?;
    let warnings = String::from_utf8_lossy(&again.stderr);
    ensure!(again.status.success() && warnings.is_empty(), "clippy objects:\n{warnings}");
    Ok(())
}

/// `cargo clippy` would check every dependency, which the tests must then compile as well.
fn build_with_clippy() -> Command {
    let mut build = cargo(BUILD_EVERYTHING);
    build.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver");
    build
}
