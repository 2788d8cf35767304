//! Guests from the system's random numbers, and identities kept in files.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use pulse_core::identity::{Identity, IdentityError};

use crate::clock;

/// Real ones have under 2 KiB.
const MAX_FILE_BYTES: u64 = 64 * 1024;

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
    #[error("larger than 64 KiB, so it is not an identity")]
    TooLarge,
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
    let mut text = String::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_FILE_BYTES
    {
        return Err(Cause::TooLarge);
    }
    let identity = Identity::from_json(&text)?;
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
