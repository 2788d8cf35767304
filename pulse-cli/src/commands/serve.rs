//! `pulse serve`.

use std::fs::File;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clap::value_parser;
use pulse_core::text::{self, Secret};
use pulse_core::{Parcel, ParcelGrid};
use pulse_server::realm::{LiveKitServer, LocalRealm, RealmError};
use pulse_server::{BanList, Config, Server};

use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::{address, stop};

/// How often the main thread looks at the stop flag and the ban file.
const WATCH_INTERVAL: Duration = Duration::from_millis(200);
/// Over a million wallets.
const MAX_BAN_FILE: usize = 64 << 20;

const EXAMPLES: &str = "Examples:
  pulse serve                         A relay on 127.0.0.1:7777
  pulse serve --http 8000             Also a realm at http://127.0.0.1:8000
  pulse serve --bind '[::]:7777' --http '[::]:8000'     For other machines too";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The UDP address to serve on; [::]:7777 serves everyone, over IPv4 and IPv6
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7777", value_parser = address::listen)]
    bind: SocketAddr,
    /// Also serve /health, /metrics and the local realm on this TCP address, such as 8000
    #[arg(long, value_name = "ADDR", value_parser = address::listen)]
    http: Option<SocketAddr>,
    /// Wallets to turn away, one a line; it is read again whenever it changes
    #[arg(long, value_name = "FILE")]
    ban_file: Option<PathBuf>,
    /// The parcel grid, which clients must share [default: Genesis City]
    #[arg(long, value_name = "MIN_X,MIN_Z,MAX_X,MAX_Z", value_parser = parse_grid, allow_hyphen_values = true)]
    grid: Option<ParcelGrid>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    realm: Realm,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// Connections at once [default: 4080]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=Config::MAX_CLIENTS as i64))]
    max_clients: Option<u16>,
    /// Connections that have not signed in yet [default: 512]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    max_pending: Option<u16>,
    /// The same, from one address [default: 32]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    max_pending_per_ip: Option<u16>,
    /// Updates sent to one player; past it, far avatars slow first [default: 2400]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(20..))]
    max_deltas_per_second: Option<u32>,
    /// How long a silent client is kept [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..=3600))]
    client_timeout: Option<u64>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Local realm (with --http)")]
struct Realm {
    /// The realm's name [default: local]
    #[arg(long, value_name = "NAME", requires = "http")]
    realm_name: Option<String>,
    /// Hand out rooms on this LiveKit server instead of ws-rooms
    #[arg(long, value_name = "URL", requires_all = ["http", "livekit_key", "livekit_secret"])]
    livekit_url: Option<String>,
    /// Its API key
    #[arg(long, value_name = "KEY", env = "LIVEKIT_API_KEY", hide_env_values = true)]
    livekit_key: Option<String>,
    /// Its API secret; other users can read a command line, so prefer the environment
    #[arg(long, value_name = "SECRET", env = "LIVEKIT_API_SECRET", hide_env_values = true)]
    #[arg(value_parser = |text: &str| io::Result::Ok(Secret::new(text)))]
    livekit_secret: Option<Secret>,
}

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    let mut config = args.limits.apply(Config::new().grid(args.grid.unwrap_or_default()));
    let mut ban_file = args.ban_file.map(BanFile::new);
    if let Some(file) = &ban_file {
        config = config.bans(file.read().map_err(Failure::input)?);
    }
    stop::catch_signals()?;
    let server = Server::bind(args.bind, config)
        .map_err(|error| Failure::job(format!("cannot listen on UDP {}: {error}", args.bind)))?;
    let realm = args.http.map(|address| args.realm.serve(address, &server)).transpose()?;

    // A script may read the first line and close the pipe. That is no reason to stop serving.
    let announce = |text: String, key: &str, value: String| {
        let _ = output.emit(&serde_json::json!({ key: value }), text);
    };
    let address = server.local_addr();
    announce(format!("listening on {address}"), "listening_on", address.to_string());
    if let Some(url) = realm.as_ref().map(LocalRealm::url) {
        announce(format!("realm, /health and /metrics on {url}"), "http", url);
    }

    let monitor = server.monitor();
    while !stop::requested() && monitor.is_healthy() {
        std::thread::sleep(WATCH_INTERVAL);
        match ban_file.as_mut().and_then(BanFile::read_if_changed) {
            Some(Ok(bans)) => {
                note(format_args!("read the ban file again; wallets banned: {}", bans.len()));
                server.set_bans(bans);
            }
            Some(Err(error)) => note(format_args!("warning: keeping the earlier bans: {error}")),
            None => {}
        }
    }
    // Health checks must fail before clients are sent away.
    drop(realm);
    server.stop().map_err(|error| Failure::job(format!("the relay failed: {error}")))
}

impl Limits {
    fn apply(&self, config: Config) -> Config {
        fn set<T>(config: Config, value: Option<T>, setter: fn(Config, T) -> Config) -> Config {
            value.into_iter().fold(config, setter)
        }
        let config = set(config, self.max_clients.map(usize::from), Config::max_clients);
        let config = set(config, self.max_pending.map(usize::from), Config::max_pending);
        let config =
            set(config, self.max_pending_per_ip.map(usize::from), Config::max_pending_per_ip);
        let config = set(config, self.max_deltas_per_second, Config::max_deltas_per_second);
        set(config, self.client_timeout.map(Duration::from_secs), Config::client_timeout)
    }
}

impl Realm {
    fn serve(self, address: SocketAddr, server: &Server) -> Outcome<LocalRealm> {
        let monitor = server.monitor();
        let mut realm = LocalRealm::builder()
            .pulse(server.local_addr())
            .text_route("/health", || "ok\n".to_owned())
            .text_route("/metrics", move || monitor.metrics());
        if let Some(name) = self.realm_name {
            realm = realm.name(name);
        }
        if let (Some(url), Some(key), Some(secret)) =
            (self.livekit_url, self.livekit_key, self.livekit_secret)
        {
            realm = realm.livekit(LiveKitServer::new(&url, &key, secret).map_err(Failure::input)?);
        }
        realm.bind(address).map_err(|error| match error {
            RealmError::Bind { .. } | RealmError::Start(_) => Failure::job(error),
            _ => Failure::input(error),
        })
    }
}

fn parse_grid(text: &str) -> Result<ParcelGrid, &'static str> {
    let numbers: Result<Vec<i32>, _> = text.split(',').map(|part| part.trim().parse()).collect();
    let Ok(&[min_x, min_z, max_x, max_z]) = numbers.as_deref() else {
        return Err("expected four whole numbers, such as -152,-152,165,160");
    };
    ParcelGrid::new(Parcel::new(min_x, min_z), Parcel::new(max_x, max_z))
        .ok_or("each minimum must be at most its maximum, and the parcels fewer than 2^31")
}

/// What shows that a file has changed. `None` if it is missing.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

struct BanFile {
    path: PathBuf,
    loaded: Stamp,
    last_seen: Stamp,
}

impl BanFile {
    fn new(path: PathBuf) -> Self {
        let stamp = stamp(&path);
        Self { path, loaded: stamp, last_seen: stamp }
    }

    fn read(&self) -> Result<BanList, String> {
        let named = |cause: &dyn std::fmt::Display| format!("{}: {cause}", self.path.display());
        let file = File::open(&self.path).map_err(|error| named(&error))?;
        let text = text::read(file, MAX_BAN_FILE).map_err(|error| named(&error))?;
        text.parse().map_err(|error| named(&error))
    }

    /// Waits for a change to settle, so that a half-written file lifts no ban.
    fn read_if_changed(&mut self) -> Option<Result<BanList, String>> {
        let current = stamp(&self.path);
        let settled = std::mem::replace(&mut self.last_seen, current) == current;
        (settled && std::mem::replace(&mut self.loaded, current) != current).then(|| self.read())
    }
}
