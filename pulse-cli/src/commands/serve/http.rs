//! What `pulse serve` offers over HTTP: `/health`, `/metrics` and the local realm.

use std::net::SocketAddr;
use std::path::PathBuf;

use pulse_core::link::Endpoint;
use pulse_core::text::Secret;
use pulse_server::cluster::NatsMonitor;
use pulse_server::realm::{
    LiveKitServer, LocalRealm, ProfileStore, RealmBuilder, RealmError, StatusRoutes,
};
use pulse_server::{BanList, Server};

use super::secret;
use crate::failure::{Failure, Outcome};
use crate::{address, logging};

/// Besides the realm's connections: the relay's sockets, the monitoring port's and some files.
const OTHER_FILES: u64 = 4096;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Monitoring")]
pub(super) struct Monitoring {
    /// Serve /health and /metrics, without a realm, on this TCP address
    #[arg(long, value_name = "ADDR", value_parser = address::listen)]
    pub(super) monitor: Option<SocketAddr>,
    /// /metrics needs this bearer token; other users can read a command line, so prefer a file
    #[arg(long, value_name = "TOKEN", env = "PULSE_METRICS_TOKEN", hide_env_values = true)]
    #[arg(value_parser = secret::parse)]
    metrics_token: Option<Secret>,
    /// Read that token from a file instead
    #[arg(long, value_name = "FILE")]
    metrics_token_file: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Local realm (with --http)")]
pub(super) struct Realm {
    /// The realm's name [default: local]
    #[arg(long, value_name = "NAME", requires = "http")]
    realm_name: Option<String>,
    /// The realm's URL behind a proxy, such as https://example.org/realm
    #[arg(long, value_name = "URL", requires = "http")]
    #[allow(rustdoc::bare_urls, reason = "this is help text")]
    public_url: Option<String>,
    /// The relay's address as clients dial it, if that is not the one it listens on
    #[arg(long, value_name = "HOST:PORT", requires = "http", value_parser = address::pulse_server)]
    public_pulse: Option<Endpoint>,
    /// Serve the profiles in this JSON file at /lambdas/profiles
    #[arg(long, value_name = "FILE", requires = "http")]
    profiles: Option<PathBuf>,
    /// Hand out rooms on this LiveKit server instead of ws-rooms
    #[arg(long, value_name = "URL", requires_all = ["http", "livekit_key", "livekit_secret"])]
    livekit_url: Option<String>,
    /// Its API key
    #[arg(long, value_name = "KEY", env = "LIVEKIT_API_KEY", hide_env_values = true)]
    livekit_key: Option<String>,
    /// Its API secret; other users can read a command line, so prefer the environment
    #[arg(long, value_name = "SECRET", env = "LIVEKIT_API_SECRET", hide_env_values = true)]
    #[arg(value_parser = |text: &str| std::io::Result::Ok(Secret::new(text)))]
    livekit_secret: Option<Secret>,
}

impl Monitoring {
    /// The metrics are those of the relay, of the log and of any cluster.
    pub(super) fn routes(
        &self,
        server: &Server,
        cluster: Option<NatsMonitor>,
    ) -> Outcome<StatusRoutes> {
        let routes = StatusRoutes::new(server.monitor()).more_metrics(move || {
            let (name, count) = ("dcl_pulse_log_lines_dropped_total", logging::dropped_lines());
            let help = "Log lines that stderr had no room for.";
            format!("# HELP {name} {help}\n# TYPE {name} counter\n{name} {count}\n")
                + &cluster.as_ref().map(|it| it.stats().to_string()).unwrap_or_default()
        });
        let from_file = self.metrics_token_file.as_deref().map(secret::read).transpose()?;
        match from_file.or(self.metrics_token.clone()) {
            None => Ok(routes),
            // An empty one is mostly a variable that was not set, and must not leave the page open.
            Some(token)
                if token.expose().is_empty() || token.expose().contains(char::is_control) =>
            {
                Err(Failure::input("the metrics token must be one line, and not empty"))
            }
            Some(token) => Ok(routes.metrics_token(token)),
        }
    }
}

impl Realm {
    pub(super) fn serve(
        self,
        realm: RealmBuilder,
        address: SocketAddr,
        server: &Server,
        status: StatusRoutes,
        bans: BanList,
    ) -> Outcome<LocalRealm> {
        let mut realm = realm.pulse(server.local_addr()).status(status).bans(bans);
        if let Some(name) = self.realm_name {
            realm = realm.name(name);
        }
        if let Some(path) = self.profiles {
            realm = realm.profiles(ProfileStore::from_file(path).map_err(Failure::input)?);
        }
        if let Some(url) = self.public_url {
            realm = realm.public_url(url);
        }
        if let Some(pulse) = self.public_pulse {
            realm = realm.public_pulse(pulse);
        }
        if let (Some(url), Some(key), Some(secret)) =
            (self.livekit_url, self.livekit_key, self.livekit_secret)
        {
            realm = realm.livekit(LiveKitServer::new(&url, &key, secret).map_err(Failure::input)?);
        }
        realm.bind(address).map_err(failure)
    }
}

/// Lets the process open as many files as it can use. A listener warns if they are too few.
pub(super) fn raise_open_file_limit() {
    match rlimit::increase_nofile_limit(LocalRealm::MAX_CONNECTIONS as u64 + OTHER_FILES) {
        Ok(limit) => tracing::info!("the open-file limit is {limit}"),
        Err(error) => tracing::warn!("cannot raise the open-file limit: {error}"),
    }
}

pub(super) fn failure(error: RealmError) -> Failure {
    match error {
        RealmError::Bind { .. } | RealmError::Start(_) => Failure::job(error),
        _ => Failure::input(error),
    }
}
