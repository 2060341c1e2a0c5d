//! Azurite, Microsoft's emulator of Azure's blob storage, on loopback for the length of a command.

use std::ffi::OsString;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::process::{command, run, target_directory};

const VERSION: &str = "3.35.0";
/// The account and its key, which is `rowsmith-secret` in Base64.
const ACCOUNT: &str = "rowsmith:cm93c21pdGgtc2VjcmV0";

pub(crate) struct Azurite {
    server: Child,
    endpoint: String,
}

impl Azurite {
    /// Installs it if need be. `None` without npm, except in CI, where that is an error.
    pub(crate) fn start() -> Result<Option<Self>> {
        let home = target_directory().join(format!("azurite-{VERSION}"));
        // npm writes this file last.
        if !home.join("package-lock.json").exists() {
            if command("npm", "--version").output().is_err() {
                ensure!(std::env::var_os("CI").is_none(), "npm is needed to install Azurite");
                return Ok(None);
            }
            std::fs::create_dir_all(&home)?;
            let quietly =
                "--ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error";
            run(
                command("npm", &format!("install azurite@{VERSION} {quietly} --prefix")).arg(&home)
            )?;
        }
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let server = command("node", "node_modules/azurite/dist/src/blob/main.js")
            .args(["--blobHost", "127.0.0.1", "--blobPort", &address.port().to_string()])
            .args([
                "--disableTelemetry",
                "--inMemoryPersistence",
                "--skipApiVersionCheck",
                "--silent",
            ])
            .env("AZURITE_ACCOUNTS", ACCOUNT)
            .current_dir(&home)
            .stdout(Stdio::null())
            .spawn()?;
        let mut azurite = Self { server, endpoint: format!("http://{address}") };
        // It starts beside the compiler, which leaves it little of the cores.
        for _ in 0..1200 {
            if TcpStream::connect(address).is_ok() {
                return Ok(Some(azurite));
            }
            ensure!(azurite.server.try_wait()?.is_none(), "Azurite ended as it started");
            std::thread::sleep(Duration::from_millis(100));
        }
        bail!("Azurite does not listen on {address}")
    }

    /// Where it is.
    pub(crate) fn variable(&self) -> (&'static str, OsString) {
        ("ROWSMITH_AZURE_ENDPOINT", self.endpoint.clone().into())
    }
}

impl Drop for Azurite {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
