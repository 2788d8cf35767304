//! A whole client on the driver.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use comms_livekit::RoomDriver;
use pulse_core::rooms::io::{ConnectionId, RoomInput};
use pulse_core::rooms::{Realm, RoomKind};
use pulse_core::settings::Settings;
use pulse_core::{Client, Event, Instant, WallClock};
use pulse_server::realm::LocalRealm;

use crate::player::{guest, today};
use crate::support::{PATIENCE, eventually, get};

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
        client.set_state(now(), &pulse_core::AvatarState::at([8.0, 0.0, 8.0])).unwrap();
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
    assert!(heard.1.sent().abs_diff(today()) < 2 * PATIENCE);
}

#[test]
fn driving_is_all_that_a_client_needs() {
    two_clients_chat_in(&LocalRealm::builder().bind("127.0.0.1:0".parse().unwrap()).unwrap());
}

#[test]
fn a_backlog_is_spread_over_calls_and_the_waker_is_reminded() {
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
