//! A real `nats-server` on loopback.

use std::io::Write;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::operating::eventually;

/// Dropping it kills it.
pub(super) struct Nats {
    pub(super) process: Child,
    /// `nats://127.0.0.1:PORT`, or with `tls://`.
    pub(super) url: String,
    /// What the server says of its ports.
    ports: Value,
    folder: TempDir,
}

impl Nats {
    /// `config` is the text of its configuration file.
    pub(super) fn start(config: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("nats.conf"), format!("debug: false\n{config}\n"))
            .unwrap();
        let process = spawn(folder.path(), "-1");
        let mut nats = Self { process, url: String::new(), ports: Value::Null, folder };
        nats.read_ports();
        nats
    }

    /// Kills it, and starts another on the same port.
    pub(super) fn restart(&mut self) {
        self.kill();
        self.process = spawn(self.folder.path(), self.url.rsplit(':').next().unwrap());
        self.read_ports();
    }

    /// `HOST:PORT`.
    pub(super) fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    /// Where other servers of its cluster reach it.
    pub(super) fn route(&self) -> &str {
        self.ports["cluster"][0].as_str().unwrap()
    }

    /// One of its monitoring pages.
    pub(super) fn page(&self, path: &str) -> Value {
        let url = self.ports["monitoring"][0].as_str().unwrap();
        let mut stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        std::io::read_to_string(stream).unwrap().split_once("\r\n\r\n").unwrap().1.parse().unwrap()
    }

    /// For each connection, the subjects that it subscribes to.
    pub(super) fn subscriptions(&self) -> Vec<Vec<String>> {
        let subjects =
            |it: &Value| serde_json::from_value(it["subscriptions_list"].clone()).unwrap();
        self.page("/connz?subs=1")["connections"].as_array().unwrap().iter().map(subjects).collect()
    }

    fn read_ports(&mut self) {
        let file = self.folder.path().join(format!("nats-server_{}.ports", self.process.id()));
        eventually("nats-server listens", || {
            assert_eq!(self.process.try_wait().unwrap(), None, "nats-server has ended");
            self.ports =
                std::fs::read_to_string(&file).unwrap_or_default().parse().unwrap_or_default();
            self.ports.is_object()
        });
        self.url = self.ports["nats"][0].as_str().unwrap().to_owned();
    }

    fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        self.kill();
    }
}

fn spawn(folder: &Path, port: &str) -> Child {
    let is_verbose = std::env::var_os("INTEROP_VERBOSE").is_some();
    Command::new("nats-server")
        .args([
            "-a",
            "127.0.0.1",
            "-p",
            port,
            "-m",
            "-1",
            "-c",
            "nats.conf",
            "--ports_file_dir",
            ".",
        ])
        .current_dir(folder)
        .stderr(if is_verbose { Stdio::inherit() } else { Stdio::null() })
        .spawn()
        .expect("nats-server is on the PATH")
}
