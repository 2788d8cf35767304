//! A whole world in this process: a relay, a realm and bots, all on real loopback sockets.

mod bot;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use comms_livekit::RoomDriver;
use pulse_core::connection::PulseState;
use pulse_core::profile::Profile;
use pulse_core::scene::Scope;
use pulse_core::{Destination, Parcel};
use pulse_enet::{PulseClient, clock};
use pulse_server::realm::LocalRealm;
use pulse_server::{Config, Server};

use self::bot::Bot;
use crate::failure::{Failure, Outcome};

const REALM: &str = "demo";
const BOT_FRAME: Duration = Duration::from_millis(25);
/// A relay allows 32 handshakes at once from one address.
const BOTS_DIALLING: usize = 16;
/// A UDP socket, both ends of three WebSockets, and a request now and then.
const FILES_PER_BOT: u64 = 10;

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
        let needed = FILES_PER_BOT * (bots as u64 + 8);
        let allowed = rlimit::increase_nofile_limit(needed)?;
        if allowed < needed {
            return Err(Failure::job(format!(
                "{bots} bots need {needed} open files and the system allows {allowed}; \
                 ask for fewer, or raise `ulimit -n`"
            )));
        }
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let relay = Server::bind(any_port, Config::new())?;
        let realm = has_rooms
            .then(|| LocalRealm::builder().name(REALM).pulse(relay.local_addr()).bind(any_port));
        let realm = realm.transpose().map_err(Failure::job)?;
        let destination =
            realm.as_ref().map_or(REALM.into(), LocalRealm::url).parse().map_err(Failure::job)?;
        let mut world = Self { stop: Arc::default(), bots: None, destination, realm, relay };

        let crowd = (0..bots).map(|number| {
            let rooms = has_rooms.then(RoomDriver::new).transpose().map_err(Failure::job)?;
            Ok(Bot::new(number, world.player(&bot::name(number))?, rooms))
        });
        let (crowd, stop) = (crowd.collect::<Outcome<_>>()?, Arc::clone(&world.stop));
        world.bots =
            Some(thread::Builder::new().name("bots".into()).spawn(move || run_bots(crowd, &stop))?);
        Ok(world)
    }

    /// A guest on the way into this world, with its scenes running. It dials when first polled.
    pub(crate) fn player(&self, name: &str) -> Outcome<PulseClient> {
        let mut client =
            PulseClient::guest(self.relay.local_addr().into(), self.destination.clone())?;
        let mut profile = Profile::new(name);
        profile.is_guest = true;
        client.set_profile(clock::now(), profile).map_err(Failure::job)?;
        for plot in plots() {
            client.start_scene(clock::now(), &plot.id, plot.scope());
        }
        Ok(client)
    }

    /// The command with which another terminal joins.
    pub(crate) fn join_command(&self) -> String {
        let realm = self.realm.as_ref().map_or(REALM.into(), LocalRealm::url);
        format!("pulse join --pulse-server {} --realm {realm}", self.relay.local_addr())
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

fn run_bots(mut crowd: Vec<Bot>, stop: &AtomicBool) {
    let mut awake = 0;
    while !stop.load(Ordering::Relaxed) {
        let frame_end = clock::now() + BOT_FRAME;
        let dialling = crowd[..awake]
            .iter()
            .filter(|bot| bot.pulse_state() != PulseState::Established)
            .count();
        awake = crowd.len().min(awake + BOTS_DIALLING.saturating_sub(dialling));
        crowd[..awake].iter_mut().for_each(Bot::step);
        thread::sleep(frame_end - clock::now());
    }
}
