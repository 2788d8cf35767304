//! Building the C# test program, and running it on .NET and on Mono.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::copy;
use crate::shell::{command, conda_install, root, run};

/// The C# test program, beside the library that it loads.
pub(super) struct Program {
    assembly: PathBuf,
}

/// The installed program, if this command's output has `wanted`, or else conda-forge's.
fn tool(probe: &str, wanted: &str, (name, package, path): (&str, &str, &str)) -> Result<Command> {
    let mut probe = command(probe);
    let output = probe.output().map(|output| output.stdout).unwrap_or_default();
    if String::from_utf8_lossy(&output).lines().any(|line| line.starts_with(wanted)) {
        return Ok(Command::new(probe.get_program()));
    }
    Ok(Command::new(conda_install(name, &[package])?.join(path)))
}

fn dotnet() -> Result<Command> {
    let conda = ("dotnet-8", "dotnet-sdk=8", "lib/dotnet/dotnet");
    let mut dotnet = tool("dotnet --list-sdks", "8.", conda)?;
    dotnet.current_dir(root().join("bindings/unity/Tests~"));
    for name in ["CLI_TELEMETRY_OPTOUT", "NOLOGO", "CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE"] {
        dotnet.env(format!("DOTNET_{name}"), "true");
    }
    dotnet.env("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false");
    dotnet.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    Ok(dotnet)
}

pub(super) fn check_format() -> Result<()> {
    let words = "format whitespace .. --folder --verify-no-changes --exclude";
    run(dotnet()?.args(words.split(' ')).args(["../Runtime/Core/Native.g.cs"]))
}

impl Program {
    /// Compiles the whole package too, with the analyzers on and warnings denied.
    pub(super) fn build(library: &Path) -> Result<Self> {
        let folder = super::target_folder()?.join("dotnet");
        let words =
            "build Program --configuration Release --verbosity quiet --disable-build-servers";
        run(dotnet()?.args(words.split(' ')).arg("--artifacts-path").arg(&folder))?;
        let folder = folder.join("bin/Pulse.Tests/release");
        copy(library, &folder.join(library.file_name().unwrap_or_default()))?;
        Ok(Self { assembly: folder.join("Pulse.Tests.dll") })
    }

    /// Each runtime's name, and the command that starts the program on it.
    pub(super) fn commands(&self) -> Result<Vec<(&'static str, Command)>> {
        let mut commands = vec![(".NET 8", dotnet()?)];
        if cfg!(target_os = "linux") {
            let conda = ("mono-6", "mono=6.12", "bin/mono");
            commands.push(("Mono", tool("mono --version", "Mono JIT compiler version 6", conda)?));
        }
        for (_, runtime) in &mut commands {
            runtime.arg(&self.assembly);
        }
        Ok(commands)
    }
}
