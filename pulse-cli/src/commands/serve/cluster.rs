//! The flags that join `pulse serve` to other relays.

use std::path::PathBuf;
use std::sync::Arc;

use pulse_core::text::Secret;
use pulse_server::Server;
use pulse_server::cluster::{Nats, NatsConfig, NatsError};

use super::secret;
use crate::failure::{Failure, Outcome};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub(super) struct Cluster {
    /// Share players with the other relays on this NATS server, or on these, separated by commas.
    /// USER:PASSWORD@ or TOKEN@ may come before the host; then prefer the environment
    #[arg(long, value_name = "URL", env = "PULSE_NATS_URL", hide_env_values = true)]
    #[arg(value_parser = secret::parse)]
    nats: Option<Secret>,
    /// Sign in with this .creds file, or with the NKey seed in this file
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_creds: Option<PathBuf>,
    /// Use TLS, and trust these PEM certificates instead of the system's
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_ca: Option<PathBuf>,
    /// Use TLS, and present this PEM certificate
    #[arg(long, value_name = "FILE", requires_all = ["nats", "nats_key"])]
    nats_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
    /// What the subjects begin with; relays meet only under the same one [default: pulse]
    #[arg(long, value_name = "PREFIX", requires = "nats")]
    nats_prefix: Option<String>,
}

impl Cluster {
    /// `None` without `--nats`.
    pub(super) fn join(self, server: &Server) -> Outcome<Option<Nats>> {
        let Some(urls) = self.nats else { return Ok(None) };
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let mut config = NatsConfig::new(urls.expose(), provider).map_err(Failure::input)?;
        if let Some(path) = &self.nats_creds {
            config = config.credentials(secret::read(path)?);
        }
        if let Some(path) = self.nats_ca {
            config = config.certificate_authority(path);
        }
        if let Some((chain, key)) = self.nats_cert.zip(self.nats_key) {
            config = config.client_certificate(chain, key);
        }
        if let Some(prefix) = self.nats_prefix {
            config = config.prefix(prefix);
        }
        Nats::join(server, config).map(Some).map_err(|error| match (&error, self.nats_creds) {
            (NatsError::Start(_), _) => Failure::job(error),
            (NatsError::Credentials, Some(path)) => {
                Failure::input(format!("{}: {error}", path.display()))
            }
            _ => Failure::input(error),
        })
    }
}
