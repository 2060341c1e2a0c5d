//! A MinIO server on loopback, for the length of a command.

use std::ffi::OsString;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::process::{command, run, target_directory};

pub(crate) struct Minio {
    server: Child,
    data: PathBuf,
    endpoint: String,
}

impl Minio {
    /// Installs it if need be. `None` without micromamba, except in CI, where that is an error.
    pub(crate) fn start() -> Result<Option<Self>> {
        let home = target_directory().join("minio");
        if !home.join("bin/minio").exists() {
            if command("micromamba", "--version").output().is_err() {
                ensure!(std::env::var_os("CI").is_none(), "micromamba is needed to install MinIO");
                return Ok(None);
            }
            run(command("micromamba", "create --yes --quiet -c conda-forge minio-server -p")
                .arg(&home))?;
        }
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let data = home.join(format!("data-{}", address.port()));
        std::fs::create_dir_all(data.join("tests"))?;
        let settings = [
            ("MINIO_UPDATE", "off"),
            ("MINIO_BROWSER", "off"),
            ("MINIO_ROOT_USER", "rowsmith"),
            ("MINIO_ROOT_PASSWORD", "rowsmith-secret"),
        ];
        let mut server =
            command(home.join("bin/minio"), &format!("server --quiet --address {address}"));
        let server = server.arg(&data).envs(settings).stdout(Stdio::null()).spawn()?;
        let minio = Self { server, data, endpoint: format!("http://{address}") };
        for _ in 0..300 {
            if TcpStream::connect(address).is_ok() {
                return Ok(Some(minio));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        bail!("MinIO does not listen on {address}")
    }

    /// Where it is. A client that lacks keys asks it for them too, not the cloud's metadata service.
    pub(crate) fn variables(&self) -> [(&'static str, OsString); 5] {
        let host = self.endpoint.trim_start_matches("http://");
        [
            ("GCE_METADATA_HOST", host.into()),
            ("GCE_METADATA_IP", host.into()),
            ("ROWSMITH_S3_ENDPOINT", self.endpoint.clone().into()),
            ("AWS_METADATA_ENDPOINT", self.endpoint.clone().into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ]
    }
}

impl Drop for Minio {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
        let _ = std::fs::remove_dir_all(&self.data);
    }
}
