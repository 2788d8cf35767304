//! The certificate that a relay presents, and its renewal.

use std::fmt::{self, Display, Write as _};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use sha2::{Digest, Sha256};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// Browsers pin no certificate that lasts over 14 days.
const LIFETIME: Duration = DAY.saturating_mul(13);
const RENEW_AFTER: Duration = DAY.saturating_mul(12);
/// For a browser whose clock is behind.
const BACKDATING: Duration = Duration::from_secs(3600);
const MAX_FILE_BYTES: usize = 1 << 20;

/// A certificate and its key. Clones share it, and a running server keeps it current: it renews a
/// self-signed one and follows the files of another. Open sessions are not affected.
#[derive(Clone)]
pub struct Certificate(Arc<Mutex<Current>>);

struct Current {
    key: Arc<CertifiedKey>,
    source: Source,
}

enum Source {
    SelfSigned { made: SystemTime },
    Files { chain: PathBuf, key: PathBuf, last_read: Pems },
}

/// What the two files held, or why they could not be read.
type Pems = Result<[Vec<u8>; 2], CertificateError>;

/// Why a certificate cannot be used. It names the file, and holds no part of a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CertificateError(String);

impl CertificateError {
    fn in_file(path: &Path, cause: impl Display) -> Self {
        Self(format!("{}: {cause}", path.display()))
    }
}

impl Certificate {
    /// One that browsers accept by its [hash](Self::hashes). It lasts 13 days, and is replaced
    /// after 12.
    pub fn self_signed() -> Result<Self, CertificateError> {
        let made = SystemTime::now();
        Ok(Self::new(sign(made)?, Source::SelfSigned { made }))
    }

    /// One that browsers accept by their own roots, from a PEM chain and a PEM key. The two may be
    /// one file. If they change into something unusable, a warning is logged and the earlier stays.
    pub fn from_files(
        chain: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Result<Self, CertificateError> {
        let (chain, key) = (chain.into(), key.into());
        let last_read = read_both(&chain, &key);
        Ok(Self::new(parse(&chain, &key, &last_read)?, Source::Files { chain, key, last_read }))
    }

    /// What a page passes as `serverCertificateHashes` now: a self-signed certificate's SHA-256 in
    /// hex. For one from files it is empty.
    pub fn hashes(&self) -> Vec<String> {
        let current = self.lock();
        let hex = |der: &CertificateDer| {
            Sha256::digest(der).iter().fold(String::new(), |mut hex, byte| {
                let _ = write!(hex, "{byte:02x}");
                hex
            })
        };
        let is_pinned = matches!(current.source, Source::SelfSigned { .. });
        current.key.cert.iter().filter(|_| is_pinned).map(hex).collect()
    }

    /// Renews or reloads it if that is due, and returns whether it did. An error about the files
    /// comes once for each change.
    pub(super) fn refresh(&self, now: SystemTime) -> Result<bool, CertificateError> {
        let Current { key: current, source } = &mut *self.lock();
        *current = match source {
            Source::SelfSigned { made } => {
                if (*made - BACKDATING..*made + RENEW_AFTER).contains(&now) {
                    return Ok(false);
                }
                *made = now;
                sign(now)?
            }
            Source::Files { chain, key, last_read } => {
                let read = read_both(chain, key);
                if read == *last_read {
                    return Ok(false);
                }
                *last_read = read;
                parse(chain, key, last_read)?
            }
        };
        Ok(true)
    }

    pub(super) fn resolver(&self) -> Arc<dyn ResolvesServerCert> {
        Arc::new(Resolver(self.clone()))
    }

    fn new(key: Arc<CertifiedKey>, source: Source) -> Self {
        Self(Arc::new(Mutex::new(Current { key, source })))
    }

    fn lock(&self) -> MutexGuard<'_, Current> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificate").field("hashes", &self.hashes()).finish_non_exhaustive()
    }
}

#[derive(Debug)]
struct Resolver(Certificate);

impl ResolvesServerCert for Resolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.0.lock().key.clone())
    }
}

/// ECDSA on P-256, the one kind of key that every browser pins.
fn sign(now: SystemTime) -> Result<Arc<CertifiedKey>, CertificateError> {
    let attempt = || -> Result<_, Box<dyn std::error::Error>> {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let names = ["localhost", "127.0.0.1", "::1"].map(String::from);
        let mut params = rcgen::CertificateParams::new(names)?;
        let now = rcgen::date_time_ymd(1970, 1, 1) + now.duration_since(SystemTime::UNIX_EPOCH)?;
        (params.not_before, params.not_after) = (now - BACKDATING, now + LIFETIME);
        let chain = vec![params.self_signed(&key)?.der().clone()];
        Ok(CertifiedKey::from_der(chain, key.into(), &aws_lc_rs::default_provider())?)
    };
    let made = attempt().map(Arc::new);
    made.map_err(|error| CertificateError(format!("cannot make a certificate: {error}")))
}

fn read_both(chain: &Path, key: &Path) -> Pems {
    Ok([read(chain)?, read(key)?])
}

fn read(path: &Path) -> Result<Vec<u8>, CertificateError> {
    let failure = |cause: &dyn Display| CertificateError::in_file(path, cause);
    // Opening a pipe could wait for ever.
    if !path.metadata().map_err(|error| failure(&error))?.is_file() {
        return Err(failure(&"it is not a file"));
    }
    let file = File::open(path).map_err(|error| failure(&error))?;
    let text = pulse_core::text::read(file, MAX_FILE_BYTES).map_err(|error| failure(&error))?;
    // Text that was pasted from a configuration file or a page is often indented.
    Ok(text.lines().flat_map(|line| [line.trim(), "\n"]).collect::<String>().into())
}

fn parse(chain: &Path, key: &Path, pems: &Pems) -> Result<Arc<CertifiedKey>, CertificateError> {
    let [chain_pem, key_pem] = pems.as_ref().map_err(Clone::clone)?;
    let certificates: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(chain_pem).map(Result::ok).collect();
    let certificates = certificates.filter(|all| !all.is_empty()).ok_or_else(|| {
        CertificateError::in_file(chain, "expected whole PEM certificates (BEGIN CERTIFICATE)")
    })?;
    let private = PrivateKeyDer::from_pem_slice(key_pem).map_err(|_| {
        CertificateError::in_file(key, "expected a PEM key without a password (BEGIN PRIVATE KEY)")
    })?;
    match CertifiedKey::from_der(certificates, private, &aws_lc_rs::default_provider()) {
        Ok(certified) => Ok(Arc::new(certified)),
        Err(rustls::Error::InconsistentKeys(_)) => Err(CertificateError::in_file(
            key,
            format_args!("it is not the key of the first certificate in {}", chain.display()),
        )),
        Err(error @ rustls::Error::InvalidCertificate(_)) => {
            Err(CertificateError::in_file(chain, error))
        }
        Err(error) => Err(CertificateError::in_file(key, error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leaf(certificate: &Certificate) -> Vec<u8> {
        certificate.lock().key.cert[0].to_vec()
    }

    #[test]
    fn a_self_signed_one_is_replaced_before_it_runs_out_and_when_the_clock_goes_back() {
        let (certificate, now) = (Certificate::self_signed().unwrap(), SystemTime::now());
        let first = certificate.hashes();
        assert_eq!(first.iter().map(String::len).collect::<Vec<_>>(), [64]);
        assert_eq!(certificate.refresh(now + 11 * DAY), Ok(false));
        assert_eq!(certificate.refresh(now + 12 * DAY), Ok(true));
        assert_ne!(certificate.hashes(), first);
        assert_eq!(certificate.refresh(now), Ok(true));
    }

    #[test]
    fn files_are_followed_and_a_half_renewed_pair_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let [chain, key] = ["chain.pem", "key.pem"].map(|name| folder.path().join(name));
        let [old, new] =
            [(); 2].map(|()| rcgen::generate_simple_self_signed(["a".into()]).unwrap());
        std::fs::write(&chain, old.cert.pem()).unwrap();
        std::fs::write(&key, old.signing_key.serialize_pem()).unwrap();
        let (certificate, now) =
            (Certificate::from_files(&chain, &key).unwrap(), SystemTime::now());
        assert_eq!((certificate.refresh(now), certificate.hashes()), (Ok(false), vec![]));

        std::fs::write(&chain, new.cert.pem()).unwrap();
        let error = certificate.refresh(now).unwrap_err().to_string();
        assert!(error.contains("key.pem: it is not the key of the first certificate"), "{error}");
        assert_eq!(certificate.refresh(now), Ok(false));
        assert_eq!(leaf(&certificate), old.cert.der().to_vec());

        // As Notepad saves what was pasted from a configuration file.
        let pasted = new.signing_key.serialize_pem().replace('\n', "\r\n  ");
        std::fs::write(&key, format!("\u{feff}{pasted}")).unwrap();
        assert_eq!(certificate.refresh(now), Ok(true));
        assert_eq!(leaf(&certificate), new.cert.der().to_vec());

        let swapped = Certificate::from_files(&key, &chain).unwrap_err().to_string();
        assert!(swapped.contains("key.pem: expected whole PEM certificates"), "{swapped}");
    }
}
