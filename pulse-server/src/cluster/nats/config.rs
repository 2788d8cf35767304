//! Where NATS is, and how to prove who we are.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use async_nats::rustls::crypto::CryptoProvider;
use async_nats::{ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;
use pulse_core::text::Secret;

use super::tls::Tls;

/// Why a relay cannot join a cluster. No message repeats a URL or a credential.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NatsError {
    /// A URL is malformed, or does not go with the others.
    #[error("the NATS URL {0}")]
    Url(&'static str),
    /// The prefix cannot begin a subject.
    #[error(
        "a subject prefix is up to 128 letters, digits, - and _, with single dots between them"
    )]
    Prefix,
    /// The credentials are malformed.
    #[error("the NATS credentials are neither a .creds file's text nor a user's seed (SU...)")]
    Credentials,
    /// A certificate or a key cannot be used. The text names the file.
    #[error("{0}")]
    Tls(String),
    /// The system gave no thread or no randomness.
    #[error("cannot start the cluster's thread: {0}")]
    Start(#[from] io::Error),
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Login {
    Password(String, Secret),
    Token(Secret),
}

/// The settings of a [`Nats`](super::Nats).
#[derive(Clone, Debug)]
#[must_use]
pub struct NatsConfig {
    /// Without their credentials, since the client logs its addresses.
    servers: Vec<ServerAddr>,
    login: Option<Login>,
    credentials: Option<Secret>,
    prefix: String,
    tls: Tls,
}

/// All that the driver needs to connect.
pub(super) struct Dial {
    pub(super) servers: Vec<ServerAddr>,
    pub(super) options: ConnectOptions,
    pub(super) prefix: String,
}

impl NatsConfig {
    /// `urls` are servers of one NATS cluster, separated by commas: `nats://HOST:PORT`, or `tls://`
    /// to insist on TLS. `USER:PASSWORD@` or `TOKEN@` may stand before the host.
    ///
    /// TLS runs on `provider`, since this crate chooses none for its program.
    pub fn new(urls: &str, provider: Arc<CryptoProvider>) -> Result<Self, NatsError> {
        let (servers, login) = parse_urls(urls)?;
        let tls = Tls { provider, authority: None, identity: None };
        Ok(Self { servers, login, credentials: None, prefix: "pulse".into(), tls })
    }

    /// Signs in with the text of a `.creds` file, or with a user's NKey seed.
    pub fn credentials(self, text: Secret) -> Self {
        Self { credentials: Some(text), ..self }
    }

    /// What every subject begins with. Relays meet only under the same one. Default: `pulse`.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// Insists on TLS, and trusts the certificates in this PEM file instead of the system's.
    pub fn certificate_authority(mut self, file: impl Into<PathBuf>) -> Self {
        self.tls.authority = Some(file.into());
        self
    }

    /// Insists on TLS, and presents the certificate chain and the key in these PEM files.
    pub fn client_certificate(
        mut self,
        chain: impl Into<PathBuf>,
        key: impl Into<PathBuf>,
    ) -> Self {
        self.tls.identity = Some((chain.into(), key.into()));
        self
    }

    pub(super) fn prepare(self) -> Result<Dial, NatsError> {
        let Self { servers, login, credentials, prefix, tls } = self;
        is_prefix(&prefix).then_some(()).ok_or(NatsError::Prefix)?;
        // Asked of the client, this also covers the servers that it learns of later.
        let needs_tls = tls.authority.is_some()
            || tls.identity.is_some()
            || servers.iter().any(ServerAddr::tls_required);
        let options = ConnectOptions::new().require_tls(needs_tls).tls_client_config(tls.load()?);
        let options = match login {
            Some(Login::Password(user, password)) => {
                options.user_and_password(user, password.expose().into())
            }
            Some(Login::Token(token)) => options.token(token.expose().into()),
            None => options,
        };
        let options = match credentials.as_ref().map(|text| text.expose().trim()) {
            Some(seed) if nkeys::KeyPair::from_seed(seed).is_ok() => options.nkey(seed.into()),
            Some(text) => {
                let lines: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
                options.credentials(&lines).map_err(|_| NatsError::Credentials)?
            }
            None => options,
        };
        Ok(Dial { servers, options, prefix })
    }
}

fn parse_urls(urls: &str) -> Result<(Vec<ServerAddr>, Option<Login>), NatsError> {
    let malformed = || NatsError::Url("must be like nats://HOST:4222 or tls://USER:PASSWORD@HOST");
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (mut servers, mut login) = (Vec::new(), None);
    for text in urls.split(',').map(str::trim).filter(|text| !text.is_empty()) {
        let server: ServerAddr = text.parse().map_err(|_| malformed())?;
        let (is_usable, mut url) = (!server.is_websocket(), server.into_inner());
        // After a bare `/`, `?` or `#` in a password, its start would be taken for the host.
        let has_tail = url.path().len() > 1 || url.query().or(url.fragment()).is_some();
        if !is_usable || has_tail || url.host_str().is_none_or(str::is_empty) {
            return Err(malformed());
        }
        let given = match (decode(url.username()), url.password().map(decode)) {
            (user, Some(password)) => Some(Login::Password(user, Secret::new(password))),
            (token, None) => (!token.is_empty()).then(|| Login::Token(Secret::new(token))),
        };
        if given.is_some_and(|given| *login.get_or_insert_with(|| given.clone()) != given) {
            return Err(NatsError::Url("gives different credentials for different servers"));
        }
        url.set_username("").and(url.set_password(None)).map_err(|()| malformed())?;
        servers.push(ServerAddr::from_url(url).map_err(|_| malformed())?);
    }
    if servers.is_empty() { Err(NatsError::Url("is empty")) } else { Ok((servers, login)) }
}

fn is_prefix(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    text.len() <= 128 && text.split('.').all(|word| !word.is_empty() && word.bytes().all(is_plain))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 4000, ..Default::default()
        })]

        /// The client logs its servers' addresses.
        #[test]
        fn no_password_stays_in_an_address(
            urls in r"(nats://|tls://)?ann:[0-9:@/#?%é \[\]]{0,3}sesame[0-9:@/#?%é ]{0,3}@(a|\[::1\])(:4)?",
        ) {
            for server in parse_urls(&urls).into_iter().flat_map(|(servers, _)| servers) {
                prop_assert!(!server.as_url_str().contains("sesame"), "{}", server.as_url_str());
            }
        }
    }

    #[test]
    fn credentials_are_decoded_and_taken_out_of_the_urls() {
        let (servers, login) = parse_urls(" a.test, TLS://ann:p%40ss@[::1]:5/ ,").unwrap();
        let urls: Vec<_> = servers.iter().map(ServerAddr::as_url_str).collect();
        assert_eq!(urls, ["nats://a.test", "tls://[::1]:5/"]);
        assert_eq!(login, Some(Login::Password("ann".into(), Secret::new("p@ss"))));
        assert_eq!(
            parse_urls("sesame@a.test").unwrap().1,
            Some(Login::Token(Secret::new("sesame")))
        );
    }

    #[test]
    fn a_bad_url_is_refused_without_being_repeated() {
        for urls in ["", "http://sesame@a", "ws://a", "nats://", "ann:12/sesame@a", "x@a,sesame@b"]
        {
            assert!(!parse_urls(urls).unwrap_err().to_string().contains("sesame"), "{urls}");
        }
    }

    #[test]
    fn a_prefix_has_no_wildcard_and_no_empty_word() {
        assert!(is_prefix("eu-west.pulse_2"));
        assert!(!["", "a.", "a..b", "a.*", ">", "a b"].into_iter().any(is_prefix));
    }
}
