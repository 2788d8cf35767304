//! Runtimes, waking, and the ids of connections.

use std::sync::mpsc;
use std::time::Duration;

use comms_livekit::RoomDriver;
use pulse_core::rooms::io::{ConnectionId, RoomCommand, RoomInput};
use tokio::runtime::Handle;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::support::{ID, TIMEOUT, failure, get, listen, open_socket, serve, start, start_with};

#[test]
fn all_drivers_share_one_thread_which_calls_their_wakers() {
    let (woken, wakes) = mpsc::channel();
    let drivers: Vec<RoomDriver> = (0..50)
        .map(|_| {
            let woken = woken.clone();
            let waker = move || _ = woken.send(std::thread::current().id());
            start_with(RoomDriver::builder().waker(waker), get("nonsense".into()))
        })
        .collect();
    let threads: Vec<_> = drivers.iter().map(|_| wakes.recv_timeout(TIMEOUT).unwrap()).collect();
    assert!(threads.iter().all(|id| *id == threads[0] && *id != std::thread::current().id()));
}

#[tokio::test]
async fn an_async_application_lends_its_runtime_and_awaits() {
    let (address, server) = serve(|stream| tungstenite::accept(stream).unwrap().read().unwrap());
    let lent = RoomDriver::builder().runtime(Handle::current());
    let mut driver = start_with(lent, open_socket(address));
    // Spawned, which also shows that the futures are `Send`.
    let task = tokio::spawn(async move {
        driver.ready().await;
        assert_eq!(driver.poll_input(), Some((ID, RoomInput::Opened)));
        driver.close().await;
    });
    task.await.unwrap();
    assert_eq!(server.join().unwrap(), Message::Close(None));
}

#[test]
fn a_runtime_that_has_stopped_gives_a_failure_not_a_hang() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let lent = RoomDriver::builder().runtime(runtime.handle().clone());
    drop(runtime);
    assert!(failure(&mut start_with(lent, get("nonsense".into()))).contains("was stopped"));
}

#[test]
fn a_reused_id_never_gets_the_inputs_of_its_earlier_connection() {
    let mut driver = start(get("ftp://earlier".into()));
    assert!(driver.wait(TIMEOUT));
    driver.handle_command(ID, get("not a URL".into()));
    assert_eq!(failure(&mut driver), "the URL is malformed");
    assert!(!driver.wait(Duration::ZERO));
}

#[test]
fn connections_are_bounded_and_a_closed_one_makes_room() {
    let (address, server) = listen(|listener| listener);
    let _never_answers = server.join().unwrap();
    // This runtime is never driven, so no connection gets anywhere.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut driver = RoomDriver::builder().runtime(runtime.handle().clone()).build().unwrap();
    (0..=256).for_each(|n| driver.handle_command(ConnectionId::new(n), open_socket(address)));
    let refusal = RoomInput::Failed("a driver holds 256 connections at most".into());
    assert_eq!(driver.poll_input(), Some((ConnectionId::new(256), refusal)));

    driver.handle_command(ID, RoomCommand::Close);
    driver.handle_command(ConnectionId::new(257), open_socket(address));
    assert_eq!(driver.poll_input(), None);
}
