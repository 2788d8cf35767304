//! The server on loopback, with the real transport as its client.

use std::net::{SocketAddr, UdpSocket};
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
        Self::join_at(server.local_addr(), wallet)
    }

    fn join_at(address: SocketAddr, wallet: usize) -> Self {
        let mut player = Self { transport: Transport::new(), heard: Vec::new(), closed: None };
        let endpoint = address.into();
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

    fn joins_heard(&mut self) -> usize {
        self.poll();
        self.heard.iter().filter(|message| matches!(message, Down::PlayerJoined(_))).count()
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
    let bind = |address, threads| Server::bind(address, Config::new().threads(threads));
    for (first_threads, second_threads) in [(1, 1), (1, 2), (2, 1), (2, 2)] {
        let first = bind("127.0.0.1:0".parse().unwrap(), first_threads).unwrap();
        let error = bind(first.local_addr(), second_threads).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::AddrInUse);
        first.stop().unwrap();
    }
}

#[test]
fn players_on_several_threads_all_see_each_other_and_are_all_told_goodbye() {
    let server = Server::bind("127.0.0.1:0".parse().unwrap(), Config::new().threads(3)).unwrap();
    let mut players: Vec<_> = (0..12).map(|wallet| Player::join(&server, wallet)).collect();
    players[0].send(input(at(1.0, 0.0)));
    for player in &mut players[1..] {
        eventually(|| player.joins_heard() == 11);
    }
    players[0].send(input(at(2.0, 0.0)));
    for player in &mut players[1..] {
        player.hears(|message| matches!(message, Down::PlayerStateDelta(_)));
    }
    let monitor = server.monitor();
    eventually(|| monitor.stats().clients == 12);
    drop(server);
    players.iter_mut().for_each(|player| player.is_closed_with(DisconnectCode::Graceful));
}

#[test]
fn an_idle_thread_has_a_heartbeat_and_one_that_no_longer_turns_has_none() {
    assert_eq!(server().monitor().tick_ages().len(), 1);
    let server = Server::bind("127.0.0.1:0".parse().unwrap(), Config::new().threads(2)).unwrap();
    let monitor = server.monitor();
    for thread in 0..2 {
        let mut before = Duration::ZERO;
        eventually(|| {
            let age = monitor.tick_ages()[thread];
            age < std::mem::replace(&mut before, age)
        });
    }
    drop(server);
    eventually(|| monitor.tick_ages().iter().all(|&age| age > Duration::from_millis(300)));
}

/// Only Linux gives the loopback interface a second address without being asked.
#[cfg(target_os = "linux")]
#[test]
fn a_client_is_answered_from_the_address_that_it_dialled() {
    // A machine may have no IPv6.
    for bind in ["0.0.0.0:0", "[::]:0"].into_iter().filter(|bind| UdpSocket::bind(bind).is_ok()) {
        let server = Server::bind(bind.parse().unwrap(), Config::new()).unwrap();
        let port = server.local_addr().port();
        let mut players: Vec<_> = (0..16)
            .map(|wallet| {
                Player::join_at(([127, 0, 0, 2 + wallet % 2], port).into(), wallet.into())
            })
            .collect();
        // The last one's joins fill several datagrams, which go out by another system call.
        players.iter_mut().for_each(|player| eventually(|| player.joins_heard() == 15));
    }
}

#[test]
fn a_crowd_is_seen_through_a_path_that_loses_datagrams_over_1232_bytes() {
    let server = server();
    let _crowd: Vec<_> = (1..=40).map(|wallet| Player::join(&server, wallet)).collect();
    let tunnel = UdpSocket::bind("127.0.0.1:0").unwrap();
    tunnel.set_read_timeout(Some(Duration::from_millis(20))).unwrap();
    let (entrance, exit) = (tunnel.local_addr().unwrap(), server.local_addr());
    let player = std::thread::spawn(move || {
        let mut player = Player::join_at(entrance, 0);
        eventually(|| player.joins_heard() == 40);
    });
    let (mut client, mut longest, mut buffer) = (exit, 0, [0; 4096]);
    while !player.is_finished() {
        let Ok((length, from)) = tunnel.recv_from(&mut buffer) else { continue };
        client = if from == exit { client } else { from };
        longest = longest.max(length);
        if length <= 1232 {
            tunnel.send_to(&buffer[..length], if from == exit { client } else { exit }).unwrap();
        }
    }
    assert!((1100..=1232).contains(&longest), "{longest}");
    player.join().unwrap();
}
