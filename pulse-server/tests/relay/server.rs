//! The server on loopback, with the real transport as its client.

use std::net::UdpSocket;
use std::time::Duration;

use prost::Message;
use pulse_core::link::{Delivery, DisconnectCode, LinkCommand, LinkId, LinkInput};
use pulse_enet::{Transport, clock};
use pulse_proto::pulse::ServerMessage;
use pulse_server::{BanList, Config, Server};

use crate::stage::*;

struct Player {
    transport: Transport,
    heard: Vec<Down>,
    closed: Option<DisconnectCode>,
}

impl Player {
    fn join(server: &Server, wallet: usize) -> Self {
        let mut player = Self { transport: Transport::new(), heard: Vec::new(), closed: None };
        let endpoint = server.local_addr().into();
        player.transport.handle_command(LinkCommand::Connect { link: LinkId::new(1), endpoint });
        eventually(|| player.poll());
        // These identities expire a century after `EPOCH`, so they are valid today too.
        player
            .send(handshake(chain(wallet, clock::unix_time()), Some(placed("main", at(0.0, 0.0)))));
        player.hears(|message| matches!(message, Down::Handshake(response) if response.success));
        player
    }

    /// Whether the link has just opened.
    fn poll(&mut self) -> bool {
        let mut opened = false;
        self.transport.poll(|_, input| match input {
            LinkInput::Connected => opened = true,
            LinkInput::Message { bytes, .. } => {
                self.heard.extend(ServerMessage::decode(bytes).unwrap().message);
            }
            LinkInput::Closed(code) => self.closed = Some(code),
            _ => {}
        });
        opened
    }

    fn send(&mut self, message: Up) {
        let (delivery, bytes) = (Delivery::Reliable, encode(message).into());
        self.transport.handle_command(LinkCommand::Send { delivery, bytes });
        self.transport.flush();
    }

    fn hears(&mut self, wanted: impl Fn(&Down) -> bool) {
        eventually(|| !self.poll() && self.heard.iter().any(&wanted));
    }

    fn is_closed_with(&mut self, code: DisconnectCode) {
        eventually(|| !self.poll() && self.closed.is_some());
        assert_eq!(self.closed, Some(code));
    }
}

#[track_caller]
fn eventually(mut done: impl FnMut() -> bool) {
    let deadline = clock::now() + Duration::from_secs(20);
    while !done() {
        assert!(clock::now() < deadline);
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn server() -> Server {
    Server::bind("127.0.0.1:0".parse().unwrap(), Config::new()).unwrap()
}

#[test]
fn players_meet_move_and_part_whatever_else_hits_the_port() {
    let server = server();
    let noise = UdpSocket::bind("127.0.0.1:0").unwrap();
    for datagram in [&[][..], &[0x4f, 0xff], &[0xff; 1400], &[0; 5000]] {
        noise.send_to(datagram, server.local_addr()).unwrap();
    }
    let (mut observer, mut subject) = (Player::join(&server, 0), Player::join(&server, 1));
    observer.hears(|message| matches!(message, Down::PlayerJoined(_)));
    subject.send(input(at(1.0, 0.0)));
    observer.hears(|message| matches!(message, Down::PlayerStateDelta(_)));
    drop(subject);
    observer.hears(|message| matches!(message, Down::PlayerLeft(_)));

    let monitor = server.monitor();
    eventually(|| monitor.stats().clients == 1 && monitor.stats().deltas_sent() == 1);
    let metrics = monitor.metrics();
    for line in [
        "# TYPE dcl_pulse_active_peers gauge",
        r#"dcl_pulse_active_peers{transport="enet"} 1"#,
        r#"dcl_pulse_incoming_messages_total{type="handshake"} 2"#,
        r#"dcl_pulse_outgoing_messages_total{type="player_state_delta"} 1"#,
    ] {
        assert!(metrics.lines().any(|other| other == line), "no {line} in {metrics}");
    }
    assert!(!metrics.contains("datagrams_skipped_total 0"));
}

#[test]
fn a_new_ban_reaches_a_running_server() {
    let server = server();
    let mut player = Player::join(&server, 0);
    server.set_bans(BanList::from_iter([identity(0).address()]));
    player.is_closed_with(DisconnectCode::Banned);
}

#[test]
fn dropping_the_server_says_goodbye() {
    let server = server();
    let (monitor, mut player) = (server.monitor(), Player::join(&server, 0));
    assert!(monitor.is_healthy());
    drop(server);
    player.is_closed_with(DisconnectCode::Graceful);
    assert!(!monitor.is_healthy());
}

#[test]
fn a_port_in_use_is_an_error() {
    let first = server();
    let error = Server::bind(first.local_addr(), Config::new()).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::AddrInUse);
    first.stop().unwrap();
}
