//! Virtual environments, and the wheel that is tested in them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{AS_IN_TESTS, command, run, target_directory};

pub(crate) struct Environment(PathBuf);

impl Environment {
    /// An environment with the packages of `xtask/requirements/<name>.txt`.
    pub(crate) fn named(name: &str) -> Result<Self> {
        let environment = Self(target_directory().join("venv").join(name));
        if !environment.0.join("bin/pip").exists() {
            run(command("python3", "-m venv").arg(&environment.0))?;
        }
        run(&mut environment.python(&format!(
            "-m pip install --quiet --no-compile --upgrade -r xtask/requirements/{name}.txt"
        )))?;
        Ok(environment)
    }

    /// Installs `wheel` afresh.
    pub(crate) fn install(&self, wheel: &Path) -> Result<()> {
        run(self.python("-m pip install --quiet --force-reinstall --no-deps").arg(wheel))
    }

    pub(crate) fn python(&self, args: &str) -> Command {
        let mut python = command(self.0.join("bin/python"), args);
        // Packages are installed without bytecode, since the tests import few of their modules.
        python.env_remove("PYTHONDONTWRITEBYTECODE");
        python
    }
}

pub(crate) enum Profile {
    /// From the crates that the Rust tests are built from.
    Debug,
    /// As users would install it.
    Release,
}

pub(crate) fn build_wheel(profile: Profile) -> Result<PathBuf> {
    let folder = target_directory().join("wheel");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let tools = Environment::named("tools")?;
    let mut build = tools.python("-m maturin build --locked -m crates/python/Cargo.toml");
    match profile {
        Profile::Debug => build.args(AS_IN_TESTS).args(["--compression-method", "stored"]),
        Profile::Release => build.arg("--release"),
    };
    run(build.arg("--interpreter").arg(tools.0.join("bin/python")).arg("--out").arg(&folder))?;
    Ok(fs::read_dir(folder)?.next().context("maturin built no wheel")??.path())
}
