//! `pulse serve`.

mod cluster;
mod http;
mod secret;
mod webtransport;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;
use pulse_core::{Parcel, ParcelGrid};
use pulse_server::cluster::{Nats, NatsMonitor};
use pulse_server::realm::LocalRealm;
use pulse_server::{BanFile, Config};

use crate::failure::{Failure, Outcome};
use crate::output::{Output, note};
use crate::{address, logging, stop};

/// How often the main thread looks at the stop flag and the ban file.
const WATCH_INTERVAL: Duration = Duration::from_millis(200);

const EXAMPLES: &str = "Examples:
  pulse serve                         A relay on 127.0.0.1:7777
  pulse serve --http 8000             Also a realm at http://127.0.0.1:8000
  pulse serve --http 8000 --webtransport 7743           For browsers too
  pulse serve --bind '[::]:7777' --http '[::]:8000'     For other machines too
  pulse serve --bind '[::]:7777' --nats nats://10.0.0.5    One relay of many";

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
    /// How many threads serve clients [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    threads: Option<u16>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    cluster: cluster::Cluster,
    #[command(flatten)]
    monitoring: http::Monitoring,
    #[command(flatten)]
    realm: http::Realm,
    #[command(flatten)]
    browsers: webtransport::Browsers,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// Signed-in clients, at most 32768 [default: 4080]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=Config::CLIENT_LIMIT as i64))]
    max_clients: Option<u16>,
    /// The same, from one address [default: any number]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    max_clients_per_ip: Option<u16>,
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

pub(crate) fn run(args: Args, output: Output) -> Outcome {
    let opened = args.ban_file.map(BanFile::open).transpose().map_err(Failure::input)?;
    let (mut ban_file, bans) = opened.unzip();
    let mut bans = bans.unwrap_or_default();
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let config = Config::new()
        .grid(args.grid.unwrap_or_default())
        .bans(bans.clone())
        .threads(args.threads.map_or_else(cores, usize::from));
    stop::catch_signals()?;
    logging::never_block()?;
    http::raise_open_file_limit();
    let (server, entrance) = args.browsers.bind(args.bind, args.limits.apply(config))?;
    let nats = args.cluster.join(&server)?;
    let cluster = nats.as_ref().map(Nats::monitor);
    let routes = args.monitoring.routes(&server, cluster.clone())?;
    let status = args.monitoring.monitor.map(|address| routes.clone().bind(address));
    let status = status.transpose().map_err(http::failure)?;
    let realm = entrance.iter().fold(LocalRealm::builder(), |realm, it| it.publish(realm));
    let realm =
        args.http.map(|address| args.realm.serve(realm, address, &server, routes, bans.clone()));
    let realm = realm.transpose()?;

    // A script may read the first line and close the pipe. That is no reason to stop serving.
    let announce = |text: &str, key: &str, value: String| {
        let _ = output.emit(&serde_json::json!({ key: value }), format_args!("{text} on {value}"));
    };
    announce("listening", "listening_on", server.local_addr().to_string());
    if let Some(realm) = &realm {
        announce("realm, /health and /metrics", "http", realm.url());
    }
    if let Some(status) = &status {
        announce("/health and /metrics", "monitor", status.url());
    }
    if let Some((json, text)) = entrance.as_ref().map(webtransport::Entrance::announcement) {
        let _ = output.emit(&json, text);
    }

    let monitor = server.monitor();
    let has_failed = || nats.as_ref().is_some_and(|nats| !nats.is_running());
    let mut realm_bans = bans.clone();
    while !stop::requested() && monitor.is_healthy() && !has_failed() {
        std::thread::sleep(WATCH_INTERVAL);
        match ban_file.as_mut().and_then(BanFile::poll) {
            Some(Ok(new)) => {
                bans = new;
                server.set_bans(bans.clone());
                note(format_args!("read the ban file again; wallets banned: {}", bans.len()));
            }
            Some(Err(error)) => note(format_args!("warning: keeping the earlier bans: {error}")),
            None => {}
        }
        let all = cluster.as_ref().map_or_else(|| bans.clone(), NatsMonitor::bans);
        if std::mem::replace(&mut realm_bans, all) != realm_bans {
            realm.iter().for_each(|realm| realm.set_bans(realm_bans.clone()));
        }
    }
    stop::cause().inspect(|signal| note(format_args!("stopping on {signal}")));
    // Health checks must fail before clients are sent away.
    drop((realm, status));
    server.stop().map_err(|error| Failure::job(format!("the relay failed: {error}")))?;
    if has_failed() { Err(Failure::job("the cluster's thread failed")) } else { Ok(()) }
}

impl Limits {
    fn apply(&self, config: Config) -> Config {
        fn set<T>(config: Config, value: Option<T>, setter: fn(Config, T) -> Config) -> Config {
            value.into_iter().fold(config, setter)
        }
        let config = set(config, self.max_clients.map(usize::from), Config::max_clients);
        let config =
            set(config, self.max_clients_per_ip.map(usize::from), Config::max_clients_per_ip);
        let config = set(config, self.max_pending.map(usize::from), Config::max_pending);
        let config =
            set(config, self.max_pending_per_ip.map(usize::from), Config::max_pending_per_ip);
        let config = set(config, self.max_deltas_per_second, Config::max_deltas_per_second);
        set(config, self.client_timeout.map(Duration::from_secs), Config::client_timeout)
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
