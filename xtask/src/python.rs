//! Virtual environments, and the wheel that is tested in them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{command, run, target_directory};

pub(crate) struct Environment(PathBuf);

impl Environment {
    /// An environment with the packages of `xtask/requirements/<name>.txt`.
    pub(crate) fn named(name: &str) -> Result<Self> {
        let environment = Self(target_directory().join("venv").join(name));
        if !environment.0.join("bin/pip").exists() {
            run(command("python3", "-m venv").arg(&environment.0))?;
        }
        run(&mut environment.python(&format!(
            "-m pip install --quiet --upgrade -r xtask/requirements/{name}.txt"
        )))?;
        Ok(environment)
    }

    /// The same, with `wheel` installed afresh.
    pub(crate) fn with_wheel(name: &str, wheel: &Path) -> Result<Self> {
        let environment = Self::named(name)?;
        run(environment.python("-m pip install --quiet --force-reinstall --no-deps").arg(wheel))?;
        Ok(environment)
    }

    pub(crate) fn python(&self, args: &str) -> Command {
        command(self.0.join("bin/python"), args)
    }
}

/// Builds the wheel that users would install.
pub(crate) fn build_wheel() -> Result<PathBuf> {
    let folder = target_directory().join("wheel");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let tools = Environment::named("tools")?;
    let mut build = tools
        .python("-m maturin build --locked --release -m crates/python/Cargo.toml --interpreter");
    run(build.arg(tools.0.join("bin/python")).arg("--out").arg(&folder))?;
    Ok(fs::read_dir(folder)?.next().context("maturin built no wheel")??.path())
}
