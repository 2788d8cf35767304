//! The TLS client, and the cryptography that rustls runs on.
//!
//! rustls picks a program's default provider from its own cargo features, and panics if both `ring`
//! and `aws-lc-rs` are on. Features are shared by a whole program, so turning on either would break
//! a host that uses the other. We turn on neither, and hand rustls the algorithms of `aws-lc-rs`,
//! which WebRTC needs anyway. These modules only adapt one library's types to the other's traits.

mod digest;
mod key_exchange;
mod record;
mod signatures;
mod suites;

use std::sync::Arc;

use tokio_rustls::rustls::crypto::{CryptoProvider, GetRandomFailed, KeyProvider, SecureRandom};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::sign::SigningKey;
use tokio_rustls::rustls::{ClientConfig, Error, RootCertStore};

/// A client that trusts Mozilla's roots and these DER certificates.
pub(crate) fn client_config(extra_roots: Vec<Vec<u8>>) -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    extra_roots.into_iter().try_for_each(|der| roots.add(der.into()))?;
    let provider = CryptoProvider {
        cipher_suites: suites::all(),
        kx_groups: key_exchange::GROUPS.to_vec(),
        signature_verification_algorithms: signatures::ALGORITHMS,
        secure_random: &SystemRandom,
        key_provider: &NoClientKeys,
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(provider));
    Ok(builder
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

#[derive(Debug)]
struct SystemRandom;

impl SecureRandom for SystemRandom {
    fn fill(&self, bytes: &mut [u8]) -> Result<(), GetRandomFailed> {
        aws_lc_rs::rand::fill(bytes).map_err(|_| GetRandomFailed)
    }
}

#[derive(Debug)]
struct NoClientKeys;

impl KeyProvider for NoClientKeys {
    fn load_private_key(&self, _: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, Error> {
        Err(Error::General("this client has no certificate".into()))
    }
}

#[cfg(test)]
mod tests;
