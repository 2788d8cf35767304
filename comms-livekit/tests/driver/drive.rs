//! A whole client on the driver.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use comms_livekit::RoomDriver;
use pulse_core::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use pulse_core::rooms::{Realm, RoomKind};
use pulse_core::scene::Scope;
use pulse_core::settings::Settings;
use pulse_core::{AvatarState, Client, Event, Instant, Parcel, WallClock};
use pulse_server::realm::LocalRealm;

use crate::player::{guest, today};
use crate::support::{TIMEOUT, eventually, get};

fn new_client() -> Client {
    let epoch = WallClock::new(Instant::START, Default::default());
    Client::builder(Settings::default()).build(Instant::START, epoch, 1)
}

/// Two clients that are only ever driven find each other in this realm, and chat.
pub(crate) fn two_clients_chat_in(realm: &LocalRealm) {
    let start = std::time::Instant::now();
    let now = || Instant::from_start(start.elapsed());
    let mut players = [1, 2].map(|number| {
        let mut client = new_client();
        client.sign_in(now(), guest(number));
        client.join(now(), Realm::from_url(&realm.url()).unwrap().into());
        client.set_state(now(), &AvatarState::at([8.0, 0.0, 8.0])).unwrap();
        (RoomDriver::new().unwrap(), client)
    });
    let mut has_spoken = false;
    let heard = eventually("chat", || {
        players.iter_mut().for_each(|(driver, client)| driver.drive(client, now()));
        let [(_, ann), (_, bob)] = &mut players;
        let have_met = [&ann, &bob].iter().all(|client| {
            client.rooms().is_connected(RoomKind::Realm) && client.peers().len() == 1
        });
        if have_met && !std::mem::replace(&mut has_spoken, true) {
            ann.send_chat(now(), "hello").unwrap();
        }
        std::iter::from_fn(|| bob.poll_event()).find_map(|event| match event {
            Event::Chat(sender, chat) => Some((sender, chat)),
            _ => None,
        })
    });
    assert_eq!((heard.0, heard.1.text()), (guest(1).address(), "hello"));
    // The client was built in 1970.
    assert!(heard.1.sent().abs_diff(today()) < 2 * TIMEOUT);
}

#[test]
fn driving_is_all_that_a_client_needs() {
    two_clients_chat_in(&LocalRealm::builder().bind("127.0.0.1:0".parse().unwrap()).unwrap());
}

#[test]
fn a_backlog_is_spread_over_calls_and_the_waker_is_called_again() {
    let woken = Arc::new(AtomicBool::new(false));
    let flag = woken.clone();
    // This runtime is never driven, so every request past the 256th fails at once.
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let builder = RoomDriver::builder().runtime(runtime.handle().clone());
    let mut driver = builder.waker(move || flag.store(true, Ordering::Relaxed)).build().unwrap();
    (0..256 + 2049).for_each(|n| driver.handle_command(ConnectionId::new(n), get(String::new())));

    woken.store(false, Ordering::Relaxed);
    driver.drive(&mut new_client(), Instant::START);
    assert!(woken.load(Ordering::Relaxed));
    assert!(matches!(driver.poll_input(), Some((_, RoomInput::Failed(_)))));
    assert_eq!(driver.poll_input(), None);
}

#[test]
fn timers_wait_until_the_backlog_of_a_stall_is_read() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let mut driver = RoomDriver::builder().runtime(runtime.handle().clone()).build().unwrap();
    let mut ids = (1_000_000..).map(ConnectionId::new);
    let mut pile_up = |driver: &mut RoomDriver, count| {
        ids.by_ref().take(count).for_each(|id| driver.handle_command(id, get(String::new())));
    };
    // The driver is full, so the request for the realm fails and a timer is set to repeat it.
    pile_up(&mut driver, 256);
    let (mut client, mut now) = (new_client(), Instant::START);
    client.sign_in(now, guest(1));
    client.join(now, Realm::from_url("http://127.0.0.1:1").unwrap().into());
    (0..2).for_each(|_| driver.drive(&mut client, now));
    assert!(!driver.has_input());

    pile_up(&mut driver, 5 * 2048 + 1);
    now += Duration::from_secs(60);
    for _ in 0..5 {
        driver.drive(&mut client, now);
        assert!(driver.has_input());
        assert!(client.poll_timeout().unwrap() < now, "a timer ran ahead of the backlog");
        now += Duration::from_millis(400);
    }
    driver.drive(&mut client, now);
    assert!(client.poll_timeout().is_none_or(|due| due > now));
}

#[test]
fn an_attached_rooms_commands_are_left_to_the_application_and_other_rooms_go_on() {
    let realm = LocalRealm::builder().bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let start = std::time::Instant::now();
    let now = || Instant::from_start(start.elapsed());
    let mut players = [(1, 8.0), (2, 500.0)].map(|(number, x)| {
        let mut client = new_client();
        client.sign_in(now(), guest(number));
        client.join(now(), Realm::from_url(&realm.url()).unwrap().into());
        client.set_state(now(), &AvatarState::at([x, 0.0, 8.0])).unwrap();
        (RoomDriver::new().unwrap(), client)
    });
    type Players = [(RoomDriver, Client); 2];
    let drive_until = |players: &mut Players, what, is_done: &dyn Fn(&Client) -> bool| {
        eventually(what, || {
            players.iter_mut().for_each(|(driver, client)| driver.drive(client, now()));
            players.iter().all(|(_, client)| is_done(client)).then_some(())
        });
    };
    drive_until(&mut players, "islands", &|client| client.rooms().is_connected(RoomKind::Realm));

    let ann = &mut players[0].1;
    let parcels = (0..40).map(|x| Parcel::new(x, 0));
    ann.start_scene(now(), "street", Scope::parcels(Parcel::new(0, 0), parcels));
    let attached = ann.attach_room(now(), RoomKind::Scene).unwrap();
    ann.handle_room_input(now(), attached, RoomInput::Opened);
    ann.send_chat(now(), "through my own room").unwrap();
    // Only a heartbeat to Archipelago can bring the two into one island.
    ann.set_state(now(), &AvatarState::at([498.0, 0.0, 8.0])).unwrap();
    drive_until(&mut players, "one island", &|client| client.peers().len() == 1);

    let commands: Vec<_> = std::iter::from_fn(|| players[0].1.poll_room_command()).collect();
    assert!(commands.iter().all(|(id, _)| *id == attached), "{commands:?}");
    let is_the_chat = |command: &RoomCommand| {
        matches!(command, RoomCommand::SendData { bytes, .. }
            if String::from_utf8_lossy(bytes).contains("through my own room"))
    };
    assert!(commands.iter().any(|(_, command)| is_the_chat(command)), "{commands:?}");
}
