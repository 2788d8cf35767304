//! The header, both libraries, and the files by which CMake and pkg-config find them.

use std::path::Path;

use anyhow::Result;

use super::{Build, VERSION, copy, copy_entry, copy_licences, remove};
use crate::shell::root;

pub(super) fn assemble(Build { system, folder }: &Build, prefix: &Path) -> Result<()> {
    remove(prefix)?;
    copy_licences(prefix)?;
    copy(&root().join("docs/guides/c.md"), &prefix.join("README.md"))?;
    copy_entry("include", &root().join("bindings/c"), prefix)?;
    let (shared, archive) = (system.shared_library(), system.static_library());
    let mut libraries = [shared, archive].into_iter().chain(system.import_library());
    libraries.try_for_each(|name| copy_entry(name, folder, &prefix.join("lib")))?;

    let linking = system.import_library().map_or("IMPORTED_NO_SONAME TRUE".into(), |name| {
        format!("IMPORTED_IMPLIB \"${{_pulse_prefix}}/lib/{name}\"")
    });
    let needs = system.system_libraries();
    let cmake = format!(
        r#"# Defines Pulse::shared and Pulse::static.
if(TARGET Pulse::shared)
  return()
endif()
get_filename_component(_pulse_prefix "${{CMAKE_CURRENT_LIST_DIR}}/../../.." ABSOLUTE)
add_library(Pulse::shared SHARED IMPORTED)
set_target_properties(Pulse::shared PROPERTIES
  IMPORTED_LOCATION "${{_pulse_prefix}}/lib/{shared}"
  {linking}
  INTERFACE_INCLUDE_DIRECTORIES "${{_pulse_prefix}}/include")
add_library(Pulse::static STATIC IMPORTED)
set_target_properties(Pulse::static PROPERTIES
  IMPORTED_LOCATION "${{_pulse_prefix}}/lib/{archive}"
  INTERFACE_LINK_LIBRARIES "{}"
  INTERFACE_INCLUDE_DIRECTORIES "${{_pulse_prefix}}/include")
unset(_pulse_prefix)
"#,
        needs.join(";")
    );
    let pkg_config = format!(
        "prefix=${{pcfiledir}}/../..

Name: pulse-c
Description: A multiplayer client and cluster lockstep
Version: {VERSION}
Cflags: -I${{prefix}}/include
Libs: -L${{prefix}}/lib -lpulse_c
Libs.private: -l{}
",
        needs.join(" -l")
    );
    for (folder, name, text) in [
        ("lib/cmake/Pulse", "PulseConfig.cmake", cmake),
        ("lib/pkgconfig", "pulse-c.pc", pkg_config),
    ] {
        std::fs::create_dir_all(prefix.join(folder))?;
        std::fs::write(prefix.join(folder).join(name), text)?;
    }
    Ok(())
}
