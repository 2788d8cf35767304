//! Following a ban file as it changes.

use std::fmt::Display;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use pulse_core::{Instant, text};
use pulse_enet::clock;

use super::BanList;

/// Over a million wallets.
const MAX_BYTES: usize = 64 << 20;
/// After reading an unchanged file, wait this many times as long as it took.
const REST_FACTOR: u32 = 20;

/// Why a ban file cannot be used. It names the file, and the line if one is at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BanFileError(String);

/// A ban file that is read again when it changes.
///
/// It goes by the file's text, since a deployment may keep a file's time and length. A pipe is
/// read only once.
///
/// ```no_run
/// use pulse_server::{BanFile, Config, Server};
///
/// let (mut file, bans) = BanFile::open("bans.txt")?;
/// let server = Server::bind("127.0.0.1:7777".parse()?, Config::new().bans(bans))?;
/// loop {
///     std::thread::sleep(std::time::Duration::from_millis(200));
///     match file.poll() {
///         Some(Ok(bans)) => server.set_bans(bans),
///         Some(Err(error)) => eprintln!("keeping the earlier bans: {error}"),
///         None => {}
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct BanFile {
    path: PathBuf,
    is_followed: bool,
    hasher: RandomState,
    /// The hashes of the text, or of the error, that was last returned and last read.
    reported: u64,
    last_read: u64,
    rest_until: Instant,
}

impl BanFile {
    /// Reads the file for the first time.
    pub fn open(path: impl Into<PathBuf>) -> Result<(Self, BanList), BanFileError> {
        let path = path.into();
        let (is_followed, hasher) = (path.is_file(), RandomState::new());
        let rest_until = Instant::START;
        let mut file = Self { path, is_followed, hasher, reported: 0, last_read: 0, rest_until };
        let text = file.read();
        file.reported = file.last_read;
        let bans = file.parse(text)?;
        Ok((file, bans))
    }

    /// The new list, or what is wrong with the file, once for each change. Call it a few times a
    /// second. A change counts when two calls in a row find it, so that a half-written file lifts
    /// no ban.
    pub fn poll(&mut self) -> Option<Result<BanList, BanFileError>> {
        let began = clock::now();
        if !self.is_followed || began < self.rest_until {
            return None;
        }
        let previous = self.last_read;
        let text = self.read();
        if self.last_read == self.reported {
            self.rest_until = began + (clock::now() - began) * REST_FACTOR;
            return None;
        }
        (self.last_read == previous).then(|| {
            self.reported = self.last_read;
            self.parse(text)
        })
    }

    fn read(&mut self) -> Result<String, String> {
        // Opening a pipe that has taken the file's place could wait for ever.
        let text = if self.is_followed && self.path.metadata().is_ok_and(|it| !it.is_file()) {
            Err("it is no longer a file".to_owned())
        } else {
            let file = File::open(&self.path).map_err(|error| error.to_string());
            file.and_then(|file| text::read(file, MAX_BYTES).map_err(|error| error.to_string()))
        };
        self.last_read = self.hasher.hash_one(&text);
        text
    }

    fn parse(&self, text: Result<String, String>) -> Result<BanList, BanFileError> {
        let named = |cause: &dyn Display| BanFileError(format!("{}: {cause}", self.path.display()));
        text.map_err(|cause| named(&cause))?.parse().map_err(|cause| named(&cause))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const A: &str = "0x00000000000000000000000000000000000a0001";
    const B: &str = "0x00000000000000000000000000000000000b0002";

    fn opened(text: &str) -> (tempfile::TempDir, BanFile) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bans.txt");
        fs::write(&path, text).unwrap();
        (folder, BanFile::open(path).unwrap().0)
    }

    fn poll(file: &mut BanFile) -> Option<Result<BanList, BanFileError>> {
        file.rest_until = Instant::START;
        file.poll()
    }

    /// What the second of three polls returns. The other two must return nothing.
    fn settle(file: &mut BanFile) -> Result<BanList, BanFileError> {
        let [first, second, third] = [(); 3].map(|()| poll(file));
        assert_eq!((first, third), (None, None));
        second.unwrap()
    }

    #[test]
    fn a_change_that_keeps_the_time_and_the_length_is_found() {
        let (_folder, mut file) = opened(A);
        let modified = file.path.metadata().unwrap().modified().unwrap();
        fs::write(&file.path, B).unwrap();
        File::options().write(true).open(&file.path).unwrap().set_modified(modified).unwrap();
        assert_eq!(settle(&mut file), Ok(B.parse().unwrap()));
    }

    #[test]
    fn a_file_that_cannot_be_opened_is_reported_once_and_tried_until_it_opens() {
        let (folder, mut file) = opened(A);
        let aside = folder.path().join("aside");
        fs::write(&file.path, B).unwrap();
        fs::rename(&file.path, &aside).unwrap();
        assert!(settle(&mut file).unwrap_err().to_string().contains("bans.txt: "));
        fs::create_dir(&file.path).unwrap();
        assert!(settle(&mut file).unwrap_err().to_string().ends_with("no longer a file"));
        fs::remove_dir(&file.path).unwrap();
        fs::rename(&aside, &file.path).unwrap();
        assert_eq!(settle(&mut file), Ok(B.parse().unwrap()));
    }

    #[test]
    fn a_file_caught_while_it_is_written_lifts_no_ban() {
        let (_folder, mut file) = opened(A);
        for text in ["", A, A] {
            fs::write(&file.path, text).unwrap();
            assert_eq!(poll(&mut file), None);
        }
    }

    #[test]
    fn utf16_is_read_and_other_encodings_are_named_with_their_line() {
        let (_folder, mut file) = opened("");
        let text = format!("\u{feff}{A} # Zoë\r\n");
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        fs::write(&file.path, utf16).unwrap();
        assert_eq!(settle(&mut file), Ok(A.parse().unwrap()));
        fs::write(&file.path, [A.as_bytes(), b"\n# M\xfcller\n"].concat()).unwrap();
        let error = settle(&mut file).unwrap_err().to_string();
        assert!(error.ends_with("line 2: not UTF-8; save the file as UTF-8"), "{error}");
    }
}
