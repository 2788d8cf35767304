//! The Unity package, with a native plugin.

use std::path::Path;

use anyhow::Result;

use super::system::{Family, System};
use super::{Build, copy_entry, copy_licences, remove};
use crate::codegen::{Mode, unity_meta};
use crate::shell::root;

/// Plugins that are already in `package` stay, so that it can gather those of several systems.
pub(super) fn assemble(Build { system, folder }: &Build, package: &Path) -> Result<()> {
    let source = root().join("bindings/unity");
    for entry in std::fs::read_dir(&source)? {
        let name = entry?.file_name();
        if name != "Tests~" {
            remove(&package.join(&name))?;
            copy_entry(name, &source, package)?;
        }
    }
    copy_licences(package)?;
    let plugins = package.join(plugin_folder(system));
    if let Some(importer) = importer(system) {
        let is_static = system.family == Family::Ios;
        let name = if is_static { system.static_library() } else { system.shared_library() };
        copy_entry(name, folder, &plugins)?;
        let preamble = unity_meta::preamble(&format!("{}/{name}", plugin_folder(system)));
        std::fs::write(plugins.join(format!("{name}.meta")), preamble + &importer)?;
    } else {
        eprintln!("note: the Unity package gets no plugin for {}", system.triple);
    }
    unity_meta::sync(package, Mode::Write)
}

/// Unity's names for a system: as a player, and as an editor if it can be one.
fn names(family: Family) -> (&'static str, Option<&'static str>) {
    match family {
        Family::Android => ("Android: Android", None),
        Family::Ios => ("iPhone: iOS", None),
        Family::Linux => ("Standalone: Linux64", Some("Linux")),
        Family::MacOs => ("Standalone: OSXUniversal", Some("OSX")),
        Family::WindowsGnu | Family::WindowsMsvc => ("Standalone: Win64", Some("Windows")),
    }
}

fn cpu(system: &System) -> &'static str {
    if system.is_arm() { "ARM64" } else { "x86_64" }
}

fn plugin_folder(system: &System) -> String {
    let (player, editor) = names(system.family);
    let name = editor.or(player.rsplit(' ').next()).unwrap_or_default();
    format!("Plugins/{name}/{}", cpu(system))
}

/// The part of a plugin's `.meta` file that enables it on its own system alone.
fn importer(system: &System) -> Option<String> {
    // Unity's Linux player and editor exist only for x86.
    if system.family == Family::Linux && system.is_arm() {
        return None;
    }
    let entry = |platform: &str, is_enabled: bool, settings: &[String]| {
        let settings: String = settings.iter().map(|line| format!("\n        {line}")).collect();
        let settings = if settings.is_empty() { " {}".into() } else { settings };
        let enabled = u8::from(is_enabled);
        format!(
            "  - first:\n      {platform}\n    second:\n      enabled: {enabled}\n      settings:{settings}\n"
        )
    };
    let ((player, editor), cpu) = (names(system.family), format!("CPU: {}", cpu(system)));
    let os = format!("OS: {}", editor.unwrap_or("AnyOS"));
    let editor_settings = [cpu.clone(), "DefaultValueInitialized: true".into(), os];
    Some(format!(
        "PluginImporter:\n  serializedVersion: 2\n  platformData:\n{}{}{}",
        entry("Any: ", false, &[]),
        entry("Editor: Editor", editor.is_some(), &editor_settings),
        entry(player, true, &[cpu]),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codegen::entries_below;
    use crate::package::VERSION;

    #[test]
    fn a_package_gathers_a_plugin_for_each_system_under_a_guid_of_its_own() {
        let (libraries, package) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        for triple in ["x86_64-pc-windows-msvc", "aarch64-apple-ios"] {
            let build =
                Build { system: System::of(triple).unwrap(), folder: libraries.path().into() };
            for name in [build.system.shared_library(), build.system.static_library()] {
                std::fs::write(build.folder.join(name), "").unwrap();
            }
            assemble(&build, package.path()).unwrap();
        }
        let read = |name: &str| std::fs::read_to_string(package.path().join(name)).unwrap();
        assert!(read("Plugins/Windows/x86_64/pulse_c.dll.meta").contains("OS: Windows"));
        assert!(read("Plugins/iOS/ARM64/libpulse_c.a.meta").contains("iPhone: iOS"));
        assert!(read("package.json").contains(&format!("\"version\": \"{VERSION}\"")));
        assert!(!package.path().join("Tests~").exists());

        unity_meta::sync(package.path(), Mode::Check).unwrap();
        let files = entries_below(package.path()).unwrap();
        let metas = files.iter().filter(|path| path.extension().is_some_and(|it| it == "meta"));
        let guids: Vec<_> = metas
            .map(|path| read(path.to_str().unwrap()).lines().nth(1).map(String::from))
            .collect();
        assert_eq!(guids.iter().collect::<std::collections::BTreeSet<_>>().len(), guids.len());
    }
}
