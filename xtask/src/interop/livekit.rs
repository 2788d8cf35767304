//! Our LiveKit driver against the real server, and against LiveKit's own client.
//!
//! Needs Linux, Go, Python 3 with `venv`, `unshare` and `ip`. Each test starts a server of its own
//! and kills it when it ends. Set `INTEROP_VERBOSE` to see the servers' logs.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::ignored::{ISOLATED, run_tests};
use crate::shell::{cache, command, pip_install, run};

const SERVER_VERSION: &str = "v1.13.5";
const CLIENT_VERSION: &str = "1.3.0";

pub(super) fn check() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "this check keeps its traffic in a Linux network namespace");
    let tools =
        [("INTEROP_LIVEKIT_SERVER", install_server()?), ("INTEROP_PYTHON", install_client()?)];
    run_tests(("driver", "livekit::"), &tools, ISOLATED)
}

pub(crate) fn install_server() -> Result<PathBuf> {
    let folder = cache(&format!("livekit-server-{SERVER_VERSION}"))?;
    let server = folder.join("server");
    if !server.exists() {
        let package = format!("github.com/livekit/livekit-server/cmd/server@{SERVER_VERSION}");
        run(command("go install").arg(package).env("GOBIN", &folder))?;
    }
    Ok(server)
}

pub(super) fn install_client() -> Result<PathBuf> {
    pip_install(&format!("livekit-python-{CLIENT_VERSION}"), &format!("livekit=={CLIENT_VERSION}"))
}
