//! Plays a script on the test network.

mod ending;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use pulse_core::settings::Settings;
use pulse_core::{Client, Discovery, Instant, Rng};
use pulse_server::Config;
use pulse_server::memory::{ClientId, Conditions, Network};

use crate::app::App;
use crate::model::Ledger;
use crate::script::{Call, DEVICES, Fault, REALM_NAMES, Realm, Scene, Step, Style};
use crate::{Outcome, check};

const SECOND: Duration = Duration::from_secs(1);
const START_UP: Duration = Duration::from_millis(10);
const WALKING_FRAME: Duration = Duration::from_millis(100);

pub(crate) struct World {
    pub(crate) network: Network,
    pub(crate) urls: Vec<String>,
    pub(crate) ledger: Ledger,
    devices: Vec<Device>,
    rng: Rng,
    is_relay_up: bool,
    stopped_realms: BTreeSet<usize>,
    /// The devices that have had each wallet.
    holders: BTreeMap<usize, BTreeSet<usize>>,
}

struct Device {
    id: ClientId,
    /// `None` before the launch and after a crash.
    app: Option<App>,
    link: Conditions,
    /// When each outage that is under way ends.
    stall: Option<Instant>,
    sleep: Option<Instant>,
    held_uplink: Option<Instant>,
    partition: Option<Instant>,
}

impl Device {
    fn outages(&mut self) -> [&mut Option<Instant>; 4] {
        [&mut self.stall, &mut self.sleep, &mut self.held_uplink, &mut self.partition]
    }

    fn running_app(&mut self) -> Option<&mut App> {
        self.app.as_mut().filter(|_| self.stall.is_none() && self.sleep.is_none())
    }

    fn configure(&self, network: &mut Network) {
        network.set_asleep(self.id, self.sleep.is_some());
        network.set_stalled(self.id, self.stall.is_some());
        network.set_uplink_held(self.id, self.held_uplink.is_some());
        network.set_conditions(self.id, self.partition.map_or(self.link, |_| self.link.loss(1.0)));
    }
}

pub(crate) fn play(seed: u64, script: &[Step]) -> Outcome {
    let mut world = World::new(seed);
    for &step in script {
        world.take(step).map_err(|fault| format!("at {step:?}: {fault}"))?;
    }
    world.finish(seed)
}

impl World {
    fn new(seed: u64) -> Self {
        let mut network = Network::new(Config::new(), seed);
        let urls = REALM_NAMES.map(|name| network.add_realm(name)).to_vec();
        let devices = [(); DEVICES].map(|()| {
            let idle =
                Client::builder(Settings::default()).build(network.now(), network.wall_clock(), 0);
            let (app, link, stall, sleep, held_uplink, partition) = Default::default();
            Device { id: network.add(idle), app, link, stall, sleep, held_uplink, partition }
        });
        Self {
            network,
            urls,
            ledger: Ledger::default(),
            devices: devices.into(),
            rng: Rng::new(!seed),
            is_relay_up: true,
            stopped_realms: BTreeSet::new(),
            holders: BTreeMap::new(),
        }
    }

    /// Each application that has been launched, with its device's number and its client.
    pub(crate) fn apps(&self) -> impl Iterator<Item = (usize, &App, ClientId)> {
        let devices = self.devices.iter().enumerate();
        devices.filter_map(|(index, device)| Some((index, device.app.as_ref()?, device.id)))
    }

    fn take(&mut self, step: Step) -> Outcome {
        match step {
            Step::App(device, call) => return self.call(device, call),
            Step::Device(device, fault) => return self.befall(device, fault),
            Step::Wait(millis) => return self.run(Duration::from_millis(millis)),
            Step::StopRelay | Step::KillRelay | Step::StartRelay => {
                check::relay_has_punished_nobody(self.network.relay())?;
                self.is_relay_up = step == Step::StartRelay;
                match step {
                    Step::StopRelay => self.network.stop_relay(),
                    Step::KillRelay => self.network.kill_relay(),
                    _ => self.network.start_relay(Config::new()),
                }
            }
            Step::StopRealm(realm) => {
                self.stopped_realms.insert(realm);
                self.network.stop_realm(&self.urls[realm]);
            }
            Step::StartRealm(realm) => {
                self.stopped_realms.remove(&realm);
                self.network.restart_realm(&self.urls[realm]);
            }
            Step::SlowAbout(realm, millis) => {
                let url = format!("{}/about", self.urls[realm]);
                self.network.delay_http(&url, Duration::from_millis(millis));
            }
        }
        Ok(())
    }

    fn call(&mut self, index: usize, call: Call) -> Outcome {
        let (now, device) = (self.network.now(), &mut self.devices[index]);
        let client = self.network.client_mut(device.id);
        let Some(app) = device.running_app() else { return Ok(()) };
        app.call(client, now, call, &mut self.ledger, &self.urls);
        if let Call::SignIn(wallet) = call {
            self.holders.entry(wallet).or_default().insert(index);
        }
        self.read(index)
    }

    fn read(&mut self, index: usize) -> Outcome {
        let (now, id) = (self.network.now(), self.devices[index].id);
        let Some(app) = self.devices[index].running_app() else { return Ok(()) };
        let is_contested = app.player.wallet.is_some_and(|wallet| self.holders[&wallet].len() > 1);
        let outcome = app.read(self.network.client_mut(id), now, &self.ledger, is_contested);
        outcome.map_err(|fault| format!("device {index}: {fault}"))
    }

    fn befall(&mut self, index: usize, fault: Fault) -> Outcome {
        let (now, device) = (self.network.now(), &mut self.devices[index]);
        let end = |millis| Some(now + Duration::from_millis(millis));
        match fault {
            Fault::Launch(wallet, realm, style) => return self.launch(index, wallet, realm, style),
            Fault::Crash => {
                device.app = None;
                self.network.crash(device.id);
            }
            Fault::Stall(millis) => device.stall = end(millis),
            Fault::Sleep(millis) => device.sleep = end(millis),
            Fault::HoldUplink(millis) => device.held_uplink = end(millis),
            Fault::Partition(millis) => device.partition = end(millis),
            Fault::Link(millis, percent) => {
                let (round_trip, loss) =
                    (Duration::from_millis(millis), f32::from(percent) / 100.0);
                let link = Conditions::default().round_trip(round_trip).jitter(round_trip / 4);
                device.link = link.loss(loss).duplication(loss / 2.0);
            }
        }
        device.configure(&mut self.network);
        Ok(())
    }

    fn launch(&mut self, index: usize, wallet: usize, realm: Realm, style: Style) -> Outcome {
        self.befall(index, Fault::Crash)?;
        self.run(START_UP)?;
        let builder = match style {
            Style::Discovers => Client::builder(Settings::default()).discovery(Discovery::Realm),
            _ => Client::builder(
                Settings::default().with_pulse_server("relay.test".parse().expect("a host")),
            ),
        };
        let client =
            builder.build(self.network.now(), self.network.wall_clock(), self.rng.next_u64());
        let device = &mut self.devices[index];
        (device.app, device.stall, device.sleep) = (Some(App::new(style)), None, None);
        self.network.replace(device.id, client);
        let place = Call::Teleport(2.0 + 3.0 * index as f32);
        let calls = [Call::SignIn(wallet), Call::SetProfile, Call::Join(realm), place];
        calls
            .into_iter()
            .chain(Scene::ALL.map(Call::StartScene))
            .try_for_each(|call| self.call(index, call))
    }

    /// Lets time pass, in frames that are short only while someone walks.
    fn run(&mut self, span: Duration) -> Outcome {
        let end = self.network.now() + span;
        while self.network.now() < end {
            let now = self.network.now();
            let mut next = end.min(now + SECOND);
            for device in &mut self.devices {
                let id = device.id;
                if let Some(app) =
                    device.running_app().filter(|app| app.is_walking(self.network.client(id)))
                {
                    app.walk(self.network.client_mut(id), now, WALKING_FRAME);
                    next = next.min(now + WALKING_FRAME);
                }
                next =
                    device.outages().into_iter().flatten().fold(next, |next, end| next.min(*end));
            }
            self.network.run_for(next - now);
            self.end_outages(next);
            (0..DEVICES).try_for_each(|index| self.read(index))?;
        }
        Ok(())
    }

    fn end_outages(&mut self, due: Instant) {
        for device in &mut self.devices {
            let ended = device.outages().map(|outage| outage.take_if(|end| *end <= due));
            if ended != [None; 4] {
                device.configure(&mut self.network);
            }
        }
    }
}
