//! A whole world in this process: a relay, a realm and bots, all on real loopback sockets.

pub(crate) mod bot;
pub(crate) mod bots;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use pulse_client::{Destination, GameClient, Parcel, Scope, clock};
use pulse_server::realm::LocalRealm;
use pulse_server::webtransport::{Certificate, WebTransport};
use pulse_server::{Config, Server};

use self::bot::{Area, Bot};
use self::bots::Bots;
use crate::client;
use crate::failure::{Failure, Outcome};

const REALM: &str = "demo";
pub(crate) const ANY_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// A scene that covers a rectangle of parcels.
#[derive(Clone, Debug)]
pub(crate) struct Plot {
    pub(crate) id: String,
    pub(crate) south_west: Parcel,
    pub(crate) north_east: Parcel,
}

impl Plot {
    pub(crate) fn scope(&self) -> Scope {
        let (low, high) = (self.south_west, self.north_east);
        let parcels =
            (low.x..=high.x).flat_map(|x| (low.z..=high.z).map(move |z| Parcel::new(x, z)));
        Scope::parcels(low, parcels)
    }
}

/// The world's scenes, which the bots wander through: x from -32 to 32 m, z from -16 to 16 m.
pub(crate) fn plots() -> Vec<Plot> {
    let plot = |id: &str, west, east| Plot {
        id: id.into(),
        south_west: Parcel::new(west, -1),
        north_east: Parcel::new(east, 0),
    };
    vec![plot("gallery", -2, -2), plot("plaza", -1, 0), plot("garden", 1, 1)]
}

/// A page that the realm serves.
pub(crate) struct Site {
    pub(crate) address: SocketAddr,
    /// The path, the content type and the content of each file.
    pub(crate) files: Vec<(&'static str, &'static str, Vec<u8>)>,
}

/// Dropping it sends the bots home and then stops the servers.
pub(crate) struct World {
    stop: Arc<AtomicBool>,
    bots: Option<JoinHandle<()>>,
    destination: Destination,
    realm: Option<LocalRealm>,
    relay: Server,
}

impl World {
    /// Without `has_rooms` there is only Pulse: no chat, profiles or scene rooms.
    pub(crate) fn start(bots: usize, has_rooms: bool) -> Outcome<Self> {
        let relay = Server::bind(ANY_PORT, Config::new())?;
        let realm = has_rooms
            .then(|| LocalRealm::builder().name(REALM).pulse(relay.local_addr()).bind(ANY_PORT));
        Self::populate(bots, relay, realm.transpose().map_err(Failure::job)?)
    }

    /// A world that browsers can join too. Its relay listens where the site does.
    pub(crate) fn start_with_site(bots: usize, site: Site) -> Outcome<Self> {
        let any_port = SocketAddr::new(site.address.ip(), 0);
        let certificate = Certificate::self_signed().map_err(Failure::job)?;
        let browsers = WebTransport::bind(any_port, certificate.clone())?;
        let mut realm = LocalRealm::builder()
            .name(REALM)
            .webtransport(browsers.local_addr(), move || certificate.hashes());
        for (path, content_type, content) in site.files {
            realm = realm.file_route(path, content_type, content);
        }
        let relay = Server::bind_with_webtransport(any_port, Config::new(), browsers)?;
        let realm = realm.pulse(relay.local_addr()).bind(site.address).map_err(Failure::job)?;
        Self::populate(bots, relay, Some(realm))
    }

    fn populate(bots: usize, relay: Server, realm: Option<LocalRealm>) -> Outcome<Self> {
        let destination =
            realm.as_ref().map_or(REALM.into(), LocalRealm::url).parse().map_err(Failure::job)?;
        let mut world = Self { stop: Arc::default(), bots: None, destination, realm, relay };

        let mut bots = Bots::new(bots, |number| {
            // Every third bot keeps to the plaza.
            let reach = [if number.is_multiple_of(3) { 14.0 } else { 30.0 }, 14.0];
            let client = world.player(&bot::name(number))?;
            Ok(Bot::new(number, client, Area { centre: [0.0; 2], reach }))
        })?;
        let stop = Arc::clone(&world.stop);
        world.bots = Some(thread::Builder::new().name("bots".into()).spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                bots.run_frame(drop);
            }
        })?);
        Ok(world)
    }

    /// A guest on the way into this world, with its scenes running. It dials when first polled.
    pub(crate) fn player(&self, name: &str) -> Outcome<GameClient> {
        // A wildcard cannot be dialled, so then the realm is left to name the relay.
        let address = self.relay.local_addr();
        let relay = (!address.ip().is_unspecified()).then(|| address.into());
        let mut client = client::guest(name, &self.destination, relay.as_ref())?;
        for plot in plots() {
            client.start_scene(clock::now(), &plot.id, plot.scope());
        }
        Ok(client)
    }

    /// The realm's URL, or empty without rooms.
    pub(crate) fn url(&self) -> String {
        self.realm.as_ref().map(LocalRealm::url).unwrap_or_default()
    }

    /// The command with which another terminal joins.
    pub(crate) fn join_command(&self) -> String {
        match &self.realm {
            Some(realm) => format!("pulse join {}", realm.url()),
            None => format!("pulse join {} --realm {REALM}", self.relay.local_addr()),
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if let Some(bots) = self.bots.take() {
            let _ = bots.join();
        }
    }
}
