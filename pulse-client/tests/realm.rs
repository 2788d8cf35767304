//! The whole client on real loopback sockets, against the relay and the local realm.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use pulse_client::{
    AvatarState, BackgroundClient, Client, Error, Event, GameClient, Parcel, PeerEvent, Presence,
    PulseState, Recipients, RoomCommand, RoomInput, RoomKind, SceneMessage, SceneMessageKind,
    Scope, SessionEnd, Switch, clock, identity,
};
use pulse_server::realm::LocalRealm;
use pulse_server::{Config, Server};

const DEADLINE: Duration = Duration::from_secs(30);

struct World {
    realm: LocalRealm,
    _relay: Server,
}

impl World {
    fn start() -> Self {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let relay = Server::bind(any_port, Config::new()).expect("a port");
        let realm = LocalRealm::builder().pulse(relay.local_addr()).bind(any_port).expect("a port");
        Self { realm, _relay: relay }
    }

    fn guest(&self, name: &str) -> GameClient {
        in_plaza(GameClient::guest(&self.realm.url(), name).expect("a client"))
    }
}

fn in_plaza(mut client: GameClient) -> GameClient {
    let parcel = Parcel::new(0, 0);
    client.start_scene(clock::now(), "plaza", Scope::parcels(parcel, [parcel]));
    client.set_state(clock::now(), &AvatarState::at([8.0, 0.0, 8.0])).expect("finite");
    client
}

/// Polls until `is_done`.
#[track_caller]
fn poll_until(client: &mut GameClient, mut is_done: impl FnMut(&mut Client) -> bool) {
    let deadline = Instant::now() + DEADLINE;
    while !is_done(client) {
        assert!(Instant::now() < deadline, "{:?}", client.snapshot(clock::now()));
        client.wait(Duration::from_millis(50)).expect("an event queue");
        client.poll();
    }
}

#[track_caller]
fn watch_until(client: &BackgroundClient, mut is_done: impl FnMut(&mut Client) -> bool) {
    let deadline = Instant::now() + DEADLINE;
    while !is_done(&mut client.lock()) {
        assert!(Instant::now() < deadline, "{:?}", client.lock().snapshot(clock::now()));
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether the scene sees a player of this name, whom these sources hold.
fn sees(client: &Client, name: &str, label: &str) -> bool {
    client.peers().any(|peer| {
        let presence = client.scenes().presence("plaza", peer.address());
        peer.name() == name
            && peer.rooms().to_string() == label
            && matches!(presence, Presence::Present(_))
    })
}

fn events(client: &mut Client) -> Vec<Event> {
    std::iter::from_fn(|| client.poll_event()).collect()
}

/// Sends a numbered line and scene message twenty times a second for `span`. Returns how many.
fn talk(speaker: &BackgroundClient, span: Duration) -> usize {
    let count = (span.as_millis() / 50) as usize;
    for number in 0..count {
        let (mut client, text) = (speaker.lock(), number.to_string());
        client.send_chat(clock::now(), &text).expect("in a room");
        let message = SceneMessage::new("plaza", SceneMessageKind::Text, text);
        client.send_scene_message(clock::now(), message, &Recipients::EVERYONE).expect("in a room");
        drop(client);
        std::thread::sleep(Duration::from_millis(50));
    }
    count
}

/// What a listener has heard, and whether a peer came or went meanwhile.
#[derive(Debug, Default, PartialEq)]
struct Heard {
    lines: Vec<String>,
    messages: Vec<String>,
    churn: Vec<Event>,
}

impl Heard {
    fn all_of(count: usize) -> Self {
        let numbers: Vec<_> = (0..count).map(|number| number.to_string()).collect();
        Self { lines: numbers.clone(), messages: numbers, churn: Vec::new() }
    }

    /// Reads the events, and returns whether `count` of each kind have come.
    fn read(&mut self, client: &mut Client, count: usize) -> bool {
        for event in events(client) {
            match event {
                Event::Chat(_, line) => self.lines.push(line.text().to_owned()),
                Event::SceneMessage(_, message) => {
                    self.messages.push(String::from_utf8_lossy(&message.payload).into_owned());
                }
                Event::Peer(PeerEvent::Left(_)) | Event::Scene(_) | Event::PulseLost(_) => {
                    self.churn.push(event);
                }
                _ => {}
            }
        }
        self.lines.len() >= count && self.messages.len() >= count
    }
}

/// Longer than every silence timer of the client. `PULSE_SECONDS=60` stalls for a minute.
fn stall() -> Duration {
    Duration::from_secs(
        std::env::var("PULSE_SECONDS").map_or(7, |text| text.parse().expect("seconds")),
    )
}

const EVERYWHERE: &str = "PULSE* + SCENE + ARCHIPELAGO";

#[test]
fn a_url_and_a_name_are_enough_for_pulse_rooms_profiles_and_scenes() {
    let world = World::start();
    let bo = world.guest("Bo").spawn().unwrap();
    let mut ada = world.guest("Ada");
    poll_until(&mut ada, |client| {
        sees(client, "Bo", EVERYWHERE) && sees(&bo.lock(), "Ada", EVERYWHERE)
    });

    drop(bo);
    poll_until(&mut ada, |client| client.peers().len() == 0);
}

#[test]
fn on_its_thread_a_stalled_game_loses_no_peer_line_or_scene_message() {
    let world = World::start();
    let [ada, bo] = ["Ada", "Bo"].map(|name| world.guest(name).spawn().unwrap());
    watch_until(&bo, |client| sees(client, "Ada", EVERYWHERE));
    watch_until(&ada, |client| sees(client, "Bo", EVERYWHERE));
    [&ada, &bo].into_iter().for_each(|client| drop(events(&mut client.lock())));

    let (count, mut heard) = (talk(&bo, stall()), Heard::default());
    watch_until(&ada, |client| heard.read(client, count));
    assert_eq!(heard, Heard::all_of(count));
    assert_eq!(events(&mut bo.lock()), []);
}

#[test]
fn a_polled_game_that_stalls_keeps_a_peer_whom_only_the_rooms_know() {
    let world = World::start();
    let (mut ada, mut bo) = (world.guest("Ada"), world.guest("Bo"));
    bo.switch(clock::now(), Switch::Pulse(false));
    let bo = bo.spawn().unwrap();
    poll_until(&mut ada, |client| {
        sees(client, "Bo", "SCENE + ARCHIPELAGO") && sees(&bo.lock(), "Ada", "SCENE + ARCHIPELAGO")
    });
    events(&mut ada);

    let (count, mut heard) = (talk(&bo, Duration::from_secs(7)), Heard::default());
    poll_until(&mut ada, |client| heard.read(client, count));
    assert_eq!(heard, Heard::all_of(count));
}

#[test]
fn a_second_device_ends_the_first_ones_session_on_both_transports() {
    let (world, wallet) = (World::start(), identity::guest().unwrap());
    let device = || in_plaza(GameClient::connect(&world.realm.url(), wallet.clone()).unwrap());
    let is_in = |client: &mut Client| {
        client.session().connection().state() == PulseState::Established
            && RoomKind::ALL.iter().all(|&room| client.rooms().is_connected(room))
    };
    let first = device().spawn().unwrap();
    watch_until(&first, is_in);
    let second = device().spawn().unwrap();
    watch_until(&second, is_in);

    watch_until(&first, |client| client.session_end().is_some());
    let mut first = first.lock();
    let mut endings = events(&mut first);
    endings.retain(|event| matches!(event, Event::SessionEnded(_)));
    assert_eq!(endings, [Event::SessionEnded(SessionEnd::SignedInElsewhere)]);
    assert_eq!(first.session().connection().state(), PulseState::Dead);
    assert!(RoomKind::ALL.iter().all(|&room| !first.rooms().is_connected(room)));
}

#[test]
fn an_attached_rooms_commands_reach_the_game_while_the_other_room_goes_on() {
    let world = World::start();
    let mut client = world.guest("Ada");
    let room = client.attach_room(clock::now(), RoomKind::Scene).unwrap();
    client.handle_room_input(clock::now(), room, RoomInput::Opened);
    poll_until(&mut client, |client| client.rooms().is_connected(RoomKind::Realm));

    let commands: Vec<_> = std::iter::from_fn(|| client.poll_room_command()).collect();
    assert!(matches!(commands[0], (id, RoomCommand::SendData { .. }) if id == room));
}

#[test]
fn a_realm_that_is_no_url_is_an_error() {
    let error = GameClient::guest("main", "Ada").unwrap_err();
    assert!(matches!(error, Error::Realm(_)) && error.to_string().contains("scheme://host"));
}
