//! Joining a LiveKit room, as far as it goes against a scripted signalling server.

use std::net::TcpStream;
use std::time::Duration;

use comms_livekit::RoomDriver;
use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::signal_response::Message as Response;
use livekit_protocol::{JoinResponse, SessionDescription, SignalRequest, SignalResponse};
use prost::Message as _;
use pulse_core::link::Delivery;
use pulse_core::rooms::io::{LeaveReason, RoomCommand, RoomInput};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use crate::support::{
    ID, accept, answer, failure, join_room, listen, next, serve, start, start_with,
};

fn tell(socket: &mut WebSocket<TcpStream>, message: Response) {
    socket
        .send(Message::binary(SignalResponse { message: Some(message) }.encode_to_vec()))
        .unwrap();
}

fn hear(socket: &mut WebSocket<TcpStream>) -> Request {
    SignalRequest::decode(socket.read().unwrap().into_data()).unwrap().message.unwrap()
}

/// Lets the client in and takes its offer.
fn admit(stream: TcpStream) -> WebSocket<TcpStream> {
    let mut socket = tungstenite::accept(stream).unwrap();
    tell(&mut socket, Response::Join(JoinResponse::default()));
    assert!(matches!(hear(&mut socket), Request::Offer(_)));
    socket
}

#[test]
fn an_older_server_is_asked_the_older_way_and_may_refuse_the_token() {
    let (address, server) = listen(|listener| {
        ["404 Not Found", "401 Unauthorized"].map(|status| {
            answer(&mut accept(&listener), format!("HTTP/1.1 {status}\r\n\r\n").as_bytes())
        })
    });
    let mut driver = start(join_room(address, "hunter2"));
    assert_eq!(next(&mut driver), RoomInput::Left(LeaveReason::Unauthorized));

    let [first, second] = server.join().unwrap();
    assert!(first.starts_with("GET /rtc/v1?join_request="), "{first}");
    assert!(second.starts_with("GET /rtc?protocol=16&auto_subscribe=0 "), "{second}");
    assert!(second.to_lowercase().contains("authorization: bearer hunter2"), "{second}");
}

#[test]
fn a_token_that_no_header_can_hold_is_not_quoted() {
    for token in ["hunter2\n", "hunter2é"] {
        let (address, _server) = serve(drop);
        let text = failure(&mut start(join_room(address, token)));
        assert!(text.contains("header") && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn channels_that_never_open_time_out_with_a_hint_and_a_leave() {
    let (address, server) = serve(|stream| hear(&mut admit(stream)));
    let impatient = RoomDriver::builder().timeout(Duration::from_secs(3));
    let text = failure(&mut start_with(impatient, join_room(address, "token")));
    assert!(text.ends_with("a firewall may block UDP, TCP and TURN"), "{text}");
    assert!(matches!(server.join().unwrap(), Request::Leave(_)));
}

#[test]
fn closing_while_joining_leaves() {
    let (admitted, was_admitted) = std::sync::mpsc::channel();
    let (address, server) = serve(move |stream| {
        let mut socket = admit(stream);
        admitted.send(()).unwrap();
        hear(&mut socket)
    });
    let mut driver = start(join_room(address, "token"));
    was_admitted.recv().unwrap();
    driver.handle_command(ID, RoomCommand::Close);
    assert!(matches!(server.join().unwrap(), Request::Leave(leave) if leave.reason == 1));
}

#[test]
fn an_unusable_answer_fails_the_join_without_being_quoted() {
    let (address, _) = serve(|stream| {
        let mut socket = admit(stream);
        let sdp = "v=0\r\na=ice-pwd:hunter2\r\n".into();
        tell(&mut socket, Response::Answer(SessionDescription { sdp, ..Default::default() }));
        hear(&mut socket)
    });
    let text = failure(&mut start(join_room(address, "token")));
    assert!(text.contains("session description") && !text.contains("hunter2"), "{text}");
}

#[test]
fn a_full_queue_drops_unreliable_data_first_and_reports_reliable_data() {
    let (address, server) = listen(|listener| listener);
    let _never_answers = server.join().unwrap();
    let mut driver = start(join_room(address, "token"));
    let bytes = bytes::Bytes::from(vec![0; (32 << 10) - 128]);
    let send = |driver: &mut RoomDriver, delivery, count| {
        let data = RoomCommand::SendData { delivery, recipients: Vec::new(), bytes: bytes.clone() };
        (0..count).for_each(|_| driver.handle_command(ID, data.clone()));
    };
    send(&mut driver, Delivery::Unreliable, 100);
    assert_eq!(driver.dropped_packets(), 100 - 64);
    send(&mut driver, Delivery::Reliable, 64);
    assert_eq!(driver.poll_input(), None);
    send(&mut driver, Delivery::Reliable, 1);
    assert!(failure(&mut driver).contains("waiting to be sent"));
}
