//! Runs programs from the workspace's root.

use std::ffi::OsStr;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ScopedJoinHandle};

use anyhow::{Context, Result, ensure};

/// Gives the command or the Python module the features of the tests, so that they share one build.
pub(crate) const AS_IN_TESTS: [&str; 2] = ["--features", "rowsmith/mocks"];

pub(crate) const BUILD_EVERYTHING: &str =
    "build --locked --workspace --lib --bins --tests --examples";

pub(crate) fn root() -> PathBuf {
    // Cargo sets this when it runs us, so a binary built in another checkout still finds this one.
    let xtask = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&xtask).parent().unwrap_or(Path::new(".")).to_owned()
}

pub(crate) fn target_directory() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// `program` with `args`, which spaces part.
pub(crate) fn command(program: impl AsRef<OsStr>, args: &str) -> Command {
    let mut command = Command::new(program);
    command.args(args.split_whitespace()).current_dir(root());
    // Build scripts watch these, and would rerun if they saw the ones that Cargo set for us.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    command
}

pub(crate) fn cargo(args: &str) -> Command {
    command(std::env::var_os("CARGO").unwrap_or("cargo".into()), args)
}

pub(crate) fn run(command: &mut Command) -> Result<()> {
    let words = Vec::from_iter(
        [command.get_program()].into_iter().chain(command.get_args()).map(OsStr::to_string_lossy),
    )
    .join(" ");
    let status = command.status().with_context(|| format!("cannot start `{words}`"))?;
    ensure!(status.success(), "`{words}` failed: {status}");
    Ok(())
}

/// Runs `commands` in their order, `at_once` at a time. A failure does not stop the others, and
/// the error names every one.
pub(crate) fn run_side_by_side(at_once: usize, commands: Vec<Command>) -> Result<()> {
    let waiting = Mutex::new(commands.into_iter());
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    let lane = || {
        let mut failures = Vec::new();
        while let Some(mut command) = next() {
            if let Err(error) = run(&mut command) {
                failures.push(format!("{error:#}"));
            }
        }
        failures
    };
    let failures = thread::scope(|scope| {
        let lanes = Vec::from_iter((0..at_once).map(|_| scope.spawn(lane)));
        Vec::from_iter(lanes.into_iter().flat_map(joined))
    });
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

pub(crate) fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|why| resume_unwind(why))
}
