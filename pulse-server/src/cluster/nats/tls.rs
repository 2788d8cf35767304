//! The TLS client for NATS, built on a provider that the program hands over.

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_nats::rustls::crypto::CryptoProvider;
use async_nats::rustls::pki_types::pem::PemObject;
use async_nats::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use async_nats::rustls::{ClientConfig, RootCertStore};
use pulse_core::text;

use super::NatsError;

const MAX_FILE_BYTES: usize = 4 << 20;

#[derive(Clone, Debug)]
pub(super) struct Tls {
    pub(super) provider: Arc<CryptoProvider>,
    pub(super) authority: Option<PathBuf>,
    /// A certificate chain and its key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub(super) fn load(self) -> Result<ClientConfig, NatsError> {
        let mut roots = RootCertStore::empty();
        if let Some(path) = &self.authority {
            let add = |certificate| roots.add(certificate).map_err(|error| failure(path, error));
            certificates(path)?.into_iter().try_for_each(add)?;
        } else {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let builder = ClientConfig::builder_with_provider(self.provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| NatsError::Tls(error.to_string()))?
            .with_root_certificates(roots);
        let Some((chain, path)) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_slice(read(path)?.as_bytes())
            .map_err(|_| failure(path, "it holds no unencrypted private key in PEM form"))?;
        builder.with_client_auth_cert(certificates(chain)?, key).map_err(|e| failure(path, e))
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, NatsError> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read(path)?.as_bytes()).collect();
    let all = all.ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| failure(path, "it holds no certificate in PEM form, or a damaged one"))
}

/// The text, without the indents that pasting it brings.
fn read(path: &Path) -> Result<String, NatsError> {
    let file = File::open(path).map_err(|error| failure(path, error))?;
    let text = text::read(file, MAX_FILE_BYTES).map_err(|error| failure(path, error))?;
    Ok(text.split(['\n', '\r']).flat_map(|line| [line.trim(), "\n"]).collect())
}

fn failure(path: &Path, cause: impl Display) -> NatsError {
    NatsError::Tls(format!("{}: {cause}", path.display()))
}
