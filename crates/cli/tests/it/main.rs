//! The `rowsmith` command, run as users run it.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod catalogs;
mod changes;
mod columnar;
mod folders;
mod guessing;
mod operating;
mod options;
mod text;
mod troubles;
mod upkeep;
mod verbs;
mod versions;

use std::io::Write;
use std::process::{Child, Command, Output, Stdio};

const TABLE: &str = "wh/db.db/t";

/// A folder to run commands in. Its table is verified when the test ends.
struct Shell(tempfile::TempDir);

impl Shell {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn save(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    fn remove(&self, name: &str) {
        std::fs::remove_file(self.0.path().join(name)).unwrap();
    }

    fn has(&self, path: &str) -> bool {
        self.0.path().join(path).exists()
    }

    /// Starts `line`, in which `T` is the table and `|` parts the arguments.
    fn start(&self, line: &str) -> Child {
        self.command(line).spawn().unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rowsmith"));
        command
            .args(line.split('|').map(|arg| if arg == "T" { TABLE } else { arg }))
            .current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, line: &str, input: &[u8]) -> Output {
        let mut child = self.start(line);
        // A command that fails early does not read its input.
        let _ = child.stdin.take().unwrap().write_all(input);
        child.wait_with_output().unwrap()
    }

    #[track_caller]
    fn ok(&self, line: &str, input: impl AsRef<[u8]>) -> String {
        let output = self.run(line, input.as_ref());
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, input: impl AsRef<[u8]>, code: i32, words: &str) {
        let output = self.run(line, input.as_ref());
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(code) && said.contains(words),
            "{line}: expected {words:?}, got {} {said}",
            output.status
        );
    }

    fn csv(&self) -> String {
        self.ok("scan|T|--format|csv", "")
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        if !std::thread::panicking() && self.has("wh/db.db/t/schema") {
            assert!(self.ok("verify|T", "").ends_with(": 0 findings.\n"));
        }
    }
}
