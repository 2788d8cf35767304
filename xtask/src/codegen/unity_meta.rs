//! Unity's `.meta` files. It ignores whatever in a package has none, and scenes refer to a script
//! by the GUID in its own.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Mode, entries_below};

/// Gives each file and folder in `package` that lacks one a `.meta` file, and removes those that
/// describe nothing. One that exists is kept, so that a GUID survives a move.
pub(crate) fn sync(package: &Path, mode: Mode) -> Result<()> {
    for path in entries_below(package)? {
        let name = path.strip_prefix(package)?.to_string_lossy().replace('\\', "/");
        let meta = path.with_file_name(format!("{}.meta", file_name(&path)));
        if name.ends_with(".meta") {
            if !path.with_extension("").exists() {
                ensure!(mode == Mode::Write, "{name} describes nothing; run `cargo xtask codegen`");
                std::fs::remove_file(path)?;
            }
        } else if !name.split('/').any(is_hidden) && !meta.exists() {
            ensure!(mode == Mode::Write, "{name} has no .meta file; run `cargo xtask codegen`");
            let folder = if path.is_dir() { "folderAsset: yes\n" } else { "" };
            std::fs::write(meta, preamble(&name) + folder)?;
        }
    }
    Ok(())
}

/// The lines that every `.meta` file starts with, for the asset at this path in the package.
pub(crate) fn preamble(name: &str) -> String {
    // FNV-1a of 128 bits, so that each build of the package gives a file the same GUID.
    let mix = |hash: u128, byte| (hash ^ u128::from(byte)).wrapping_mul((1 << 88) + 0x13b);
    let bytes = name.bytes().chain(*b" in com.pulse.multiplayer");
    let guid = bytes.fold(0x6c62_272e_07bb_0142_62b8_2175_6295_c58d, mix);
    format!("fileFormatVersion: 2\nguid: {guid:032x}\n")
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Whether Unity skips a file or folder of this name.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.ends_with('~')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_or_orphaned_meta_file_is_found_and_mended() {
        let package = tempfile::tempdir().unwrap();
        let at = |name| package.path().join(name);
        std::fs::create_dir(at("Tests~")).unwrap();
        std::fs::write(at("A.cs"), "").unwrap();
        let check = || sync(package.path(), Mode::Check).map_err(|error| error.to_string());
        assert!(check().unwrap_err().starts_with("A.cs has no .meta file"));

        sync(package.path(), Mode::Write).unwrap();
        assert_eq!((check(), at("Tests~.meta").exists()), (Ok(()), false));

        std::fs::remove_file(at("A.cs")).unwrap();
        assert!(check().unwrap_err().starts_with("A.cs.meta describes nothing"));
    }
}
