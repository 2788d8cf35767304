//! The cipher suites that we offer. All have forward secrecy and authenticated encryption.

use tokio_rustls::rustls::crypto::tls12::PrfUsingHmac;
use tokio_rustls::rustls::crypto::tls13::HkdfUsingHmac;
use tokio_rustls::rustls::crypto::{CipherSuiteCommon, KeyExchangeAlgorithm};
use tokio_rustls::rustls::{
    CipherSuite as Name, SignatureScheme as Scheme, SupportedCipherSuite, Tls12CipherSuite,
    Tls13CipherSuite,
};

use super::digest::{Digest, SHA256, SHA384};
use super::record::{AES_128_GCM, AES_256_GCM, CHACHA20_POLY1305, Cipher};

/// How many records one key may seal. This is AES-GCM's limit (RFC 8446, 5.5), the lower of the two.
const MAX_RECORDS: u64 = 1 << 24;

const ECDSA: &[Scheme] = &[
    Scheme::ECDSA_NISTP256_SHA256,
    Scheme::ECDSA_NISTP384_SHA384,
    Scheme::ECDSA_NISTP521_SHA512,
    Scheme::ED25519,
];
const RSA: &[Scheme] = &[
    Scheme::RSA_PSS_SHA256,
    Scheme::RSA_PSS_SHA384,
    Scheme::RSA_PSS_SHA512,
    Scheme::RSA_PKCS1_SHA256,
    Scheme::RSA_PKCS1_SHA384,
    Scheme::RSA_PKCS1_SHA512,
];

/// A hash, and each version's way of deriving keys with it.
struct Derivation {
    hash: &'static Digest,
    tls13: HkdfUsingHmac<'static>,
    tls12: PrfUsingHmac<'static>,
}

static WITH_SHA256: Derivation =
    Derivation { hash: &SHA256, tls13: HkdfUsingHmac(&SHA256), tls12: PrfUsingHmac(&SHA256) };
static WITH_SHA384: Derivation =
    Derivation { hash: &SHA384, tls13: HkdfUsingHmac(&SHA384), tls12: PrfUsingHmac(&SHA384) };

static TLS13: [Tls13CipherSuite; 3] = [
    tls13(Name::TLS13_AES_128_GCM_SHA256, &AES_128_GCM, &WITH_SHA256),
    tls13(Name::TLS13_AES_256_GCM_SHA384, &AES_256_GCM, &WITH_SHA384),
    tls13(Name::TLS13_CHACHA20_POLY1305_SHA256, &CHACHA20_POLY1305, &WITH_SHA256),
];

static TLS12: [Tls12CipherSuite; 6] = [
    tls12(Name::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, ECDSA, &AES_128_GCM, &WITH_SHA256),
    tls12(Name::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, ECDSA, &AES_256_GCM, &WITH_SHA384),
    tls12(
        Name::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
        ECDSA,
        &CHACHA20_POLY1305,
        &WITH_SHA256,
    ),
    tls12(Name::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, RSA, &AES_128_GCM, &WITH_SHA256),
    tls12(Name::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384, RSA, &AES_256_GCM, &WITH_SHA384),
    tls12(Name::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256, RSA, &CHACHA20_POLY1305, &WITH_SHA256),
];

/// In order of preference.
pub(super) fn all() -> Vec<SupportedCipherSuite> {
    TLS13
        .iter()
        .map(SupportedCipherSuite::Tls13)
        .chain(TLS12.iter().map(SupportedCipherSuite::Tls12))
        .collect()
}

const fn common(suite: Name, keys: &'static Derivation) -> CipherSuiteCommon {
    CipherSuiteCommon { suite, hash_provider: keys.hash, confidentiality_limit: MAX_RECORDS }
}

const fn tls13(name: Name, cipher: &'static Cipher, keys: &'static Derivation) -> Tls13CipherSuite {
    Tls13CipherSuite {
        common: common(name, keys),
        hkdf_provider: &keys.tls13,
        aead_alg: cipher,
        quic: None,
    }
}

const fn tls12(
    name: Name,
    sign: &'static [Scheme],
    cipher: &'static Cipher,
    keys: &'static Derivation,
) -> Tls12CipherSuite {
    let (common, kx) = (common(name, keys), KeyExchangeAlgorithm::ECDHE);
    Tls12CipherSuite { common, prf_provider: &keys.tls12, kx, sign, aead_alg: cipher }
}
