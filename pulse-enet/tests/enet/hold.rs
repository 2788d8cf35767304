//! The core's sender on the transport, over loopback, through a proxy that can hold the uplink.

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use pulse_core::link::{LinkCommand, LinkId, LinkInput};
use pulse_core::outbound::Outbound;
use pulse_core::{AvatarState, Instant, ParcelGrid};
use pulse_enet::host::{Host, HostEvent};
use pulse_enet::{Transport, clock};

/// The proxy and the server behind it, which share a socket.
struct FarEnd {
    socket: UdpSocket,
    host: Host,
    is_holding: bool,
    delay: Duration,
    /// One datagram in this many is lost, in each direction.
    loses_one_in: u64,
    counts: [u64; 2],
    uplink: VecDeque<(Instant, SocketAddr, Vec<u8>)>,
}

impl FarEnd {
    /// Returns how many messages reached the server.
    fn turn(&mut self) -> usize {
        let (now, mut buffer, mut messages) = (clock::now(), [0; Host::MAX_DATAGRAM], 0);
        while let Ok((length, from)) = self.socket.recv_from(&mut buffer) {
            self.counts[0] += 1;
            if !self.counts[0].is_multiple_of(self.loses_one_in) {
                self.uplink.push_back((now + self.delay, from, buffer[..length].to_vec()));
            }
        }
        let due = if self.is_holding { 0 } else { self.uplink.partition_point(|d| d.0 <= now) };
        for (_, from, datagram) in self.uplink.drain(..due) {
            self.host.handle_datagram(now, from, &datagram, |event| {
                messages += usize::from(matches!(event, HostEvent::Message { .. }));
            });
        }
        self.host.handle_timeout(now, |_| {});
        while let Some((to, datagram)) = self.host.poll_transmit(now) {
            self.counts[1] += 1;
            if !self.counts[1].is_multiple_of(self.loses_one_in) {
                self.socket.send_to(datagram, to).unwrap();
            }
        }
        messages
    }
}

struct Rig {
    far: FarEnd,
    transport: Transport,
    outbound: Outbound,
    frame: i32,
    is_jumping: bool,
    stalls: Vec<bool>,
}

impl Rig {
    fn new(delay: Duration, loses_one_in: u64) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        let endpoint = socket.local_addr().unwrap().to_string().parse().unwrap();
        let mut transport = Transport::new().with_timeout(Duration::from_secs(30));
        transport.handle_command(LinkCommand::Connect { link: LinkId::new(1), endpoint });
        let mut outbound = Outbound::new(ParcelGrid::GENESIS_CITY);
        outbound.set_realm(Some("main".parse().unwrap()));
        let (host, uplink) = (Host::new(Duration::from_secs(30)), VecDeque::new());
        let far =
            FarEnd { socket, host, is_holding: false, delay, loses_one_in, counts: [0; 2], uplink };
        let mut rig =
            Self { far, transport, outbound, frame: 0, is_jumping: false, stalls: Vec::new() };
        rig.walk_until_heard(5);
        rig
    }

    /// One frame of walking. Returns how many messages reached the server.
    fn step(&mut self) -> usize {
        std::thread::sleep(Duration::from_millis(5));
        let messages = self.far.turn();
        self.transport.poll(|_, input| match input {
            LinkInput::Connected => self.outbound.handle_established(),
            LinkInput::Stalled(is_stalled) => {
                self.outbound.handle_stall(is_stalled);
                self.stalls.push(is_stalled);
            }
            LinkInput::RoundTrip(_) => {}
            other => panic!("{other:?}"),
        });
        self.frame += 1;
        let mut state = AvatarState::at([(self.frame % 100) as f32, 0.0, 0.0]);
        state.jump_count = if self.is_jumping { self.frame } else { 0 };
        self.outbound.set_state(clock::now(), &state).unwrap();
        while let Some((delivery, bytes)) = self.outbound.poll_transmit(clock::now()) {
            self.transport.handle_command(LinkCommand::Send { delivery, bytes });
        }
        self.transport.flush();
        messages
    }

    fn walk_until_heard(&mut self, messages: usize) {
        let (deadline, mut heard) = (clock::now() + Duration::from_secs(60), 0);
        while heard < messages {
            assert!(clock::now() < deadline, "stuck after {:?}", self.stalls);
            heard += self.step();
        }
    }

    /// Returns how many messages the end of the hold releases.
    fn hold(&mut self, length: Duration) -> usize {
        let end = clock::now() + length;
        self.far.is_holding = true;
        while clock::now() < end {
            self.step();
        }
        self.far.is_holding = false;
        self.far.turn()
    }
}

#[test]
fn a_held_uplink_never_releases_more_than_a_server_takes_at_once() {
    let mut rig = Rig::new(Duration::ZERO, u64::MAX);
    for (milliseconds, is_jumping) in [(1700, false), (1700, false), (3000, true)] {
        rig.is_jumping = is_jumping;
        let released = rig.hold(Duration::from_millis(milliseconds));
        assert!((1..=15).contains(&released), "{released} after {milliseconds} ms");
        rig.walk_until_heard(5);
        assert_eq!(std::mem::take(&mut rig.stalls), [true, false]);
    }
}

#[test]
fn loss_delay_and_a_long_frame_are_no_stall() {
    let mut rig = Rig::new(Duration::from_millis(400), 20);
    rig.walk_until_heard(30);
    let end = clock::now() + Duration::from_secs(2);
    while clock::now() < end {
        rig.far.turn();
        std::thread::sleep(Duration::from_millis(5));
    }
    rig.walk_until_heard(15);
    assert_eq!(rig.stalls, [false; 0]);
}
