//! What differs between the systems that the library is built for.

use anyhow::{Context, Result};

use crate::shell::{capture, command};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    Android,
    Ios,
    Linux,
    MacOs,
    WindowsGnu,
    WindowsMsvc,
}

#[derive(Debug)]
pub(super) struct System {
    pub(super) triple: String,
    pub(super) family: Family,
}

impl System {
    pub(super) fn host() -> Result<Self> {
        Self::of(capture(&mut command("rustc --print host-tuple"))?.trim())
    }

    pub(super) fn of(triple: &str) -> Result<Self> {
        let families = [
            ("-android", Family::Android),
            ("-apple-ios", Family::Ios),
            ("-linux-gnu", Family::Linux),
            ("-apple-darwin", Family::MacOs),
            ("-windows-gnu", Family::WindowsGnu),
            ("-windows-msvc", Family::WindowsMsvc),
        ];
        let is_64_bit = triple.starts_with("x86_64-") || triple.starts_with("aarch64-");
        let found = families.iter().find(|(ending, _)| is_64_bit && triple.ends_with(ending));
        let (_, family) = found.with_context(|| format!("there is no package for {triple}"))?;
        Ok(Self { triple: triple.into(), family: *family })
    }

    pub(super) fn is_arm(&self) -> bool {
        self.triple.starts_with("aarch64-")
    }

    pub(super) fn shared_library(&self) -> &'static str {
        match self.family {
            Family::Android | Family::Linux => "libpulse_c.so",
            Family::Ios | Family::MacOs => "libpulse_c.dylib",
            Family::WindowsGnu | Family::WindowsMsvc => "pulse_c.dll",
        }
    }

    /// What a Windows program links in order to load the shared library.
    pub(super) fn import_library(&self) -> Option<&'static str> {
        match self.family {
            Family::WindowsGnu => Some("libpulse_c.dll.a"),
            Family::WindowsMsvc => Some("pulse_c.dll.lib"),
            _ => None,
        }
    }

    pub(super) fn static_library(&self) -> &'static str {
        if self.family == Family::WindowsMsvc { "pulse_c.lib" } else { "libpulse_c.a" }
    }

    /// What the static library needs beside it.
    pub(super) fn system_libraries(&self) -> &'static [&'static str] {
        match self.family {
            Family::Android => &["dl", "log", "m"],
            Family::Ios | Family::MacOs => &["iconv"],
            Family::Linux => &["pthread", "dl", "m"],
            // By its file name, or a program would need MinGW's DLL for threads beside it.
            Family::WindowsGnu => {
                &["advapi32", "bcrypt", "dbghelp", "ntdll", "userenv", "ws2_32", ":libpthread.a"]
            }
            Family::WindowsMsvc => &["advapi32", "bcrypt", "dbghelp", "ntdll", "userenv", "ws2_32"],
        }
    }

    pub(super) fn rustc_flags(&self) -> &'static [&'static str] {
        match self.family {
            // Google Play requires 16 KB pages, which older NDKs do not give by default.
            Family::Android => &["-Clink-arg=-Wl,-z,max-page-size=16384"],
            // Otherwise programs look for it in the build folder.
            Family::Ios | Family::MacOs => {
                &["-Clink-arg=-Wl,-install_name,@rpath/libpulse_c.dylib"]
            }
            _ => &[],
        }
    }
}
