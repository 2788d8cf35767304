//! The transport over loopback sockets.

use std::net::UdpSocket;
use std::time::Duration;

use pulse_core::link::{Delivery, DisconnectCode, LinkCommand, LinkId, LinkInput};
use pulse_enet::host::{ConnectionId, Host, HostEvent};
use pulse_enet::{Transport, Waiter, clock};

const TIMEOUT: Duration = Duration::from_secs(20);

/// A transport and an echo server, both run by the test's thread.
struct Rig {
    transport: Transport,
    waiter: Waiter,
    inputs: Vec<String>,
    socket: UdpSocket,
    host: Option<Host>,
    client: Option<ConnectionId>,
}

impl Rig {
    fn dial(bind: &str, host: &str, transport: Transport) -> Self {
        let socket = UdpSocket::bind(bind).unwrap();
        socket.set_nonblocking(true).unwrap();
        let endpoint = format!("{host}:{}", socket.local_addr().unwrap().port()).parse().unwrap();
        let (waiter, host) = (Waiter::new().unwrap(), Some(Host::new(TIMEOUT * 2)));
        let mut rig = Self { transport, waiter, inputs: Vec::new(), socket, host, client: None };
        rig.transport.notify(&rig.waiter, 7).unwrap();
        rig.transport.handle_command(LinkCommand::Connect { link: LinkId::new(1), endpoint });
        rig
    }

    fn connected(transport: Transport) -> Self {
        let mut rig = Self::dial("127.0.0.1:0", "127.0.0.1", transport);
        rig.until(|rig| rig.client.is_some());
        rig
    }

    fn serve(&mut self) {
        let Some(host) = &mut self.host else { return };
        let (now, mut buffer, mut echoes) = (clock::now(), [0; Host::MAX_DATAGRAM], Vec::new());
        while let Ok((length, from)) = self.socket.recv_from(&mut buffer) {
            host.handle_datagram(now, from, &buffer[..length], |event| match event {
                HostEvent::Connected { connection, .. } => self.client = Some(connection),
                HostEvent::Message { connection, bytes, .. } => {
                    echoes.push((connection, bytes.to_vec()));
                }
                HostEvent::Closed { .. } => self.client = None,
                _ => {}
            });
        }
        host.handle_timeout(now, |_| {});
        for (connection, bytes) in echoes {
            host.send(now, connection, Delivery::Reliable, &bytes);
        }
        while let Some((to, datagram)) = host.poll_transmit(now) {
            self.socket.send_to(datagram, to).unwrap();
        }
    }

    fn until(&mut self, done: impl Fn(&Self) -> bool) {
        let deadline = clock::now() + TIMEOUT;
        while !done(self) {
            assert!(clock::now() < deadline, "stuck after {:?}", self.inputs);
            self.serve();
            self.waiter.wait(Some(clock::now() + Duration::from_millis(5))).unwrap();
            self.transport.poll(|link, input| {
                assert_eq!(link, LinkId::new(1));
                self.inputs.push(match input {
                    LinkInput::Message { bytes, .. } => format!("{} bytes", bytes.len()),
                    other => format!("{other:?}"),
                });
            });
        }
    }

    fn hears(&mut self, start: &str) {
        self.until(|rig| rig.inputs.iter().any(|input| input.starts_with(start)));
    }

    fn send(&mut self, delivery: Delivery, length: usize) {
        let bytes = vec![1; length].into();
        self.transport.handle_command(LinkCommand::Send { delivery, bytes });
        self.transport.flush();
    }
}

#[test]
fn messages_make_the_round_trip_and_it_is_measured() {
    let mut rig = Rig::connected(Transport::new());
    rig.send(Delivery::Reliable, 5000);
    rig.send(Delivery::Unreliable, 40);
    for expected in ["Connected", "5000 bytes", "40 bytes", "RoundTrip"] {
        rig.hears(expected);
    }
}

#[test]
fn localhost_finds_a_server_on_either_family() {
    let has_ipv6 = UdpSocket::bind("[::1]:0").is_ok();
    for bind in ["127.0.0.1:0"].into_iter().chain(has_ipv6.then_some("[::1]:0")) {
        Rig::dial(bind, "localhost", Transport::new()).hears("Connected");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_goes_through_the_systems_resolver() {
    // To Rust this is a name. The resolver reads it as 127.0.0.1 without asking any server.
    Rig::dial("127.0.0.1:0", "127.1", Transport::new()).hears("Connected");
}

#[test]
fn a_closed_port_fails_the_attempt() {
    let mut rig = Rig::dial("127.0.0.1:0", "127.0.0.1", Transport::new());
    // Connected elsewhere, the socket keeps the port ours but refuses the transport's datagrams.
    rig.socket.connect(rig.socket.local_addr().unwrap()).unwrap();
    rig.host = None;
    rig.hears("Failed(\"cannot reach 127.0.0.1:");
    assert_eq!(rig.transport.poll_timeout(), None);
}

#[test]
fn the_last_message_is_reported_before_the_servers_code() {
    let mut rig = Rig::connected(Transport::new());
    let (host, client) = (rig.host.as_mut().unwrap(), rig.client.unwrap());
    host.send(clock::now(), client, Delivery::Reliable, b"bye");
    host.close(clock::now(), client, DisconnectCode::Banned);
    rig.hears("Closed");
    assert!(rig.inputs.ends_with(&["3 bytes".into(), "Closed(Banned)".into()]));
}

#[test]
fn a_dead_server_is_noticed_after_the_timeout() {
    let started = clock::now();
    let mut rig = Rig::connected(Transport::new().with_timeout(Duration::from_secs(2)));
    rig.host = None;
    rig.hears("Closed(None)");
    assert!(clock::now() - started >= Duration::from_secs(2));
}

#[test]
fn a_frame_that_stalls_past_the_timeout_keeps_the_link() {
    let mut rig = Rig::connected(Transport::new().with_timeout(Duration::from_secs(2)));
    let end = clock::now() + Duration::from_millis(2500);
    while clock::now() < end {
        rig.serve();
        std::thread::sleep(Duration::from_millis(10));
    }
    rig.send(Delivery::Reliable, 9);
    rig.hears("9 bytes");
}

#[test]
fn closing_and_dropping_both_tell_the_server() {
    let mut rig = Rig::connected(Transport::new());
    rig.transport.handle_command(LinkCommand::Close);
    rig.until(|rig| rig.client.is_none());
    let mut rig = Rig::connected(Transport::new());
    rig.transport = Transport::new();
    rig.until(|rig| rig.client.is_none());
}

#[test]
fn a_reliable_message_that_cannot_be_queued_fails_the_link() {
    let mut rig = Rig::connected(Transport::new());
    (0..2000).for_each(|_| rig.send(Delivery::Reliable, 1000));
    rig.hears("Failed(\"cannot send: over 1048576 bytes");
}

#[test]
fn a_waiter_without_a_deadline_wakes_for_a_waker_and_for_a_datagram() {
    let mut rig = Rig::dial("127.0.0.1:0", "127.0.0.1", Transport::new());
    let waker = rig.waiter.waker();
    std::thread::spawn(move || waker.wake());
    rig.waiter.wait(None).unwrap();
    assert_eq!(rig.waiter.ready().count(), 0);
    rig.socket.set_nonblocking(false).unwrap();
    rig.socket.peek_from(&mut [0; Host::MAX_DATAGRAM]).unwrap();
    rig.socket.set_nonblocking(true).unwrap();
    rig.serve();
    rig.waiter.wait(None).unwrap();
    assert_eq!(rig.waiter.ready().collect::<Vec<_>>(), [7]);
}
