use std::io::Read;
use std::sync::mpsc;

use bytes::Bytes;
use pulse_core::rooms::io::{RoomCommand, RoomInput};
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};
use tokio_tungstenite::tungstenite::{self, Message};

use crate::support::{ID, answer, failure, next, open_socket, serve, start};

#[test]
fn frames_travel_both_ways_under_the_subprotocol() {
    let (address, server) = serve(|stream| {
        let agree = |request: &Request, mut response: Response| {
            assert_eq!(request.uri(), "/rooms/1?x=y");
            let name = "sec-websocket-protocol";
            assert_eq!(request.headers()[name], "rfc5");
            response.headers_mut().insert(name, request.headers()[name].clone());
            Ok(response)
        };
        let mut socket = tungstenite::accept_hdr(stream, agree).unwrap();
        let echo = socket.read().unwrap();
        socket.send(Message::text("not binary")).unwrap();
        socket.send(echo).unwrap();
        socket.close(None).unwrap();
    });
    let url = format!("ws://{address}/rooms/1?x=y");
    let mut driver = start(RoomCommand::OpenSocket { url, subprotocol: "rfc5" });
    driver.handle_command(ID, RoomCommand::SendFrame("sent before it opened".into()));

    assert_eq!(next(&mut driver), RoomInput::Opened);
    assert_eq!(next(&mut driver), RoomInput::Frame("sent before it opened".into()));
    assert_eq!(failure(&mut driver), format!("{address}: the server closed the connection"));
    server.join().unwrap();
}

#[test]
fn dropping_the_driver_sends_what_is_queued_and_then_a_close() {
    let (address, server) = serve(|stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        std::iter::from_fn(|| socket.read().ok()).collect::<Vec<_>>()
    });
    let mut driver = start(open_socket(address));
    assert_eq!(next(&mut driver), RoomInput::Opened);
    let frames = (0..500).map(|n| Bytes::from(n.to_string()));
    frames.clone().for_each(|frame| driver.handle_command(ID, RoomCommand::SendFrame(frame)));
    drop(driver);

    let expected: Vec<_> = frames.map(Message::Binary).chain([Message::Close(None)]).collect();
    assert_eq!(server.join().unwrap(), expected);
}

#[test]
fn a_refused_upgrade_gives_its_status_and_not_its_body() {
    let reply = b"HTTP/1.1 503 Busy\r\nContent-Length: 7\r\n\r\nhunter2";
    let (address, _) = serve(|mut stream| answer(&mut stream, reply));
    assert_eq!(
        failure(&mut start(open_socket(address))),
        format!("{address}: the server answered HTTP 503 instead of opening a WebSocket")
    );
}

#[test]
fn an_oversize_frame_ends_the_socket() {
    let (address, _) = serve(|stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        for size in [1 << 20, (1 << 20) + 1] {
            _ = socket.send(Message::binary(vec![7; size]));
        }
    });
    let mut driver = start(open_socket(address));
    assert_eq!(next(&mut driver), RoomInput::Opened);
    assert!(next(&mut driver) == RoomInput::Frame(vec![7; 1 << 20].into()));
    assert!(failure(&mut driver).ends_with("more than 1048576 bytes"));
}

#[test]
fn a_reader_who_falls_behind_holds_the_server_back_and_loses_nothing() {
    let (address, server) = serve(|stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        socket.get_ref().set_write_timeout(Some(std::time::Duration::from_secs(1))).unwrap();
        let stalled_at =
            (0..=255).find(|&n| socket.send(Message::binary(vec![n; 1 << 19])).is_err());
        (stalled_at.expect("128 MiB were taken in unread"), socket)
    });
    let mut driver = start(open_socket(address));
    let (stalled_at, _still_open) = server.join().unwrap();

    assert_eq!(next(&mut driver), RoomInput::Opened);
    for n in 0..stalled_at {
        assert!(next(&mut driver) == RoomInput::Frame(vec![n; 1 << 19].into()), "frame {n}");
    }
}

#[test]
fn a_server_that_stops_reading_ends_in_a_failure_not_in_lost_frames() {
    let (_hold, held) = mpsc::channel::<()>();
    let (address, _) = serve(move |stream| (tungstenite::accept(stream).unwrap(), held.recv()));
    let mut driver = start(open_socket(address));
    assert_eq!(next(&mut driver), RoomInput::Opened);
    let frame = Bytes::from(vec![0; 1 << 19]);
    (0..256).for_each(|_| driver.handle_command(ID, RoomCommand::SendFrame(frame.clone())));

    assert!(failure(&mut driver).contains("waiting to be sent"));
    assert_eq!(driver.poll_input(), None);
}

#[test]
fn a_command_meant_for_a_room_is_reported() {
    let (address, _) = serve(|s| tungstenite::accept(s).unwrap().get_mut().read(&mut [0]));
    let mut driver = start(open_socket(address));
    driver.handle_command(ID, RoomCommand::SetMetadata(String::new()));
    assert_eq!(next(&mut driver), RoomInput::Opened);
    assert!(failure(&mut driver).contains("takes only SendFrame"));
}
