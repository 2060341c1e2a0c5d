//! Installs the committed sources as users would, outside the checkout, and runs the main job.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process::{cargo, command, root, run, target_directory};
use crate::python::{Profile, build_wheel};

const RUST_JOB: &str = include_str!("../../crates/rowsmith/examples/fix_labels.rs");
const PYTHON_JOB: &str = r#"
import rowsmith
rowsmith.write("wh/db.db/pets", {"label": ["cat", "dgo", "spam"]})
table = rowsmith.open("wh/db.db/pets")
table.update({"_ROW_ID": [1], "label": ["dog"]})
table.delete([2])
"#;

pub(crate) fn check() -> Result<()> {
    // The builds share the target folder for its dependencies. But Cargo takes a crate of a Git
    // checkout and the same crate here for one, and would reuse it though their sources differ.
    let forget_own_crates = || run(&mut cargo("clean --release --workspace"));
    forget_own_crates()?;
    check_each_way().and(forget_own_crates())
}

fn check_each_way() -> Result<()> {
    let (scratch, url) = (tempfile::tempdir()?, format!("file://{}", root().display()));
    let place = |name: &str| {
        let folder = scratch.path().join(name);
        fs::create_dir(&folder).map(|()| Place(folder))
    };

    let cli = place("cli")?;
    run(cli.inside(&mut cargo("install --locked rowsmith-cli --root . --git")).arg(&url))?;
    let rowsmith = cli.0.join("bin/rowsmith");
    fs::write(cli.0.join("pets.csv"), "label\ncat\ndgo\nspam\n")?;
    fs::write(cli.0.join("fixes.csv"), "_ROW_ID,label\n1,dog\n")?;
    for step in ["write T pets.csv", "update T --from fixes.csv", "delete T --row-ids 2"] {
        run(cli.inside(&mut command(&rowsmith, &step.replace('T', "wh/db.db/pets"))))?;
    }
    cli.check_with(&rowsmith)?;

    let library = place("library")?;
    let manifest = format!(
        "[package]\nname = \"job\"\nedition = \"2024\"\n\n[dependencies]\n\
         rowsmith = {{ git = {url:?} }}\ntokio = {{ version = \"1\", features = [\"full\"] }}\n"
    );
    fs::write(library.0.join("Cargo.toml"), manifest)?;
    fs::create_dir(library.0.join("src"))?;
    fs::write(library.0.join("src/main.rs"), RUST_JOB)?;
    run(library.inside(&mut cargo("run")))?;
    library.check_with(&rowsmith)?;

    place("wheel")?.check_python(build_wheel(Profile::Release)?)?;
    place("git")?.check_python(format!("git+{url}#subdirectory=crates/python"))
}

/// A user's own folder.
struct Place(PathBuf);

impl Place {
    fn inside<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(&self.0).env("CARGO_TARGET_DIR", target_directory())
    }

    fn check_python(&self, package: impl AsRef<OsStr>) -> Result<()> {
        let python = self.0.join("venv/bin/python");
        run(self.inside(&mut command("python3", "-m venv venv")))?;
        run(self.inside(&mut command(&python, "-m pip install --quiet")).arg(package))?;
        run(self.inside(&mut command(&python, "-c")).arg(PYTHON_JOB))?;
        self.check_with(&self.0.join("venv/bin/rowsmith"))
    }

    fn check_with(&self, rowsmith: &Path) -> Result<()> {
        let scan =
            self.inside(&mut command(rowsmith, "scan wh/db.db/pets --format csv")).output()?;
        ensure!(scan.stdout == b"label\ncat\ndog\n", "in {}: {scan:?}", self.0.display());
        run(self.inside(&mut command(rowsmith, "verify wh/db.db/pets")))
    }
}
