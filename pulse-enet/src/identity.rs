//! Guests from the system's random numbers, and identities kept in files.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use pulse_core::identity::{Identity, IdentityError};
use pulse_core::text;

use crate::clock;

/// Real ones have under 2 KiB.
const MAX_FILE_BYTES: usize = 64 * 1024;

/// Why an identity file cannot be used. The file is left as it was.
#[derive(Debug, thiserror::Error)]
#[error("identity file {}: {cause}", path.display())]
pub struct IdentityFileError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Content(#[from] IdentityError),
    #[error(transparent)]
    Text(#[from] text::ReadError),
    #[error("its delegation has expired; sign in again, or name a new file to become a guest")]
    Expired,
}

/// A new guest.
pub fn guest() -> io::Result<Identity> {
    let mut entropy = [0; 32];
    getrandom::fill(&mut entropy).map_err(io::Error::other)?;
    Ok(Identity::guest(entropy, clock::unix_time()))
}

/// The identity in a file. If there is no such file, a new guest is stored there first.
pub fn load_or_create(path: &Path) -> Result<Identity, IdentityFileError> {
    let outcome = match load(path) {
        Err(Cause::Io(error)) if error.kind() == io::ErrorKind::NotFound => {
            guest().and_then(|guest| write(path, &guest).map(|()| guest)).map_err(Cause::Io)
        }
        loaded => loaded,
    };
    outcome.map_err(|cause| IdentityFileError { path: path.into(), cause })
}

/// Stores an identity, replacing any file there. The file is never seen half written, and on Unix
/// only its owner can read it.
pub fn save(path: &Path, identity: &Identity) -> Result<(), IdentityFileError> {
    write(path, identity)
        .map_err(|error| IdentityFileError { path: path.into(), cause: error.into() })
}

fn load(path: &Path) -> Result<Identity, Cause> {
    let identity = Identity::from_json(&text::read(File::open(path)?, MAX_FILE_BYTES)?)?;
    if identity.expires() <= clock::unix_time() { Err(Cause::Expired) } else { Ok(identity) }
}

fn write(path: &Path, identity: &Identity) -> io::Result<()> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(format!(".{:08x}.tmp", getrandom::u32().map_err(io::Error::other)?));
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let written = file.write_all(identity.to_json().as_bytes()).and_then(|()| file.sync_all());
    drop(file);
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_in_utf16_loads_and_one_in_another_encoding_is_named_and_kept() {
        let (folder, identity) = (tempfile::tempdir().unwrap(), guest().unwrap());
        let (path, json) = (folder.path().join("me.json"), identity.to_json());
        let marked = format!("\u{feff}{json}");
        fs::write(&path, Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
        assert_eq!(load_or_create(&path).unwrap().to_json(), json);

        let latin1 = b"{\n\"name\": \"Zo\xeb\"}";
        fs::write(&path, latin1).unwrap();
        let error = load_or_create(&path).unwrap_err().to_string();
        assert!(error.ends_with("me.json: line 2: not UTF-8; save the file as UTF-8"), "{error}");
        assert_eq!(fs::read(&path).unwrap(), latin1);
    }
}
