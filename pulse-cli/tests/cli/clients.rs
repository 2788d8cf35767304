//! `pulse-enet`'s ready-made clients against the relay.

use std::collections::VecDeque;
use std::net::{SocketAddr, UdpSocket};
use std::thread;
use std::time::{Duration, Instant};

use pulse_core::connection::{ConnectionEvent, PulseState};
use pulse_core::session::{ListenerArea, Session, SessionEvent};
use pulse_core::{AvatarState, Client, Parcel, ParcelGrid, Rng};
use pulse_enet::{PulseClient, Transport, clock, identity};
use pulse_server::{Config, Server};

fn relay(config: Config) -> Server {
    Server::bind("127.0.0.1:0".parse().unwrap(), config).unwrap()
}

fn guest(server: SocketAddr, x: f32) -> PulseClient {
    let mut client = PulseClient::guest(server.into(), "main".parse().unwrap()).unwrap();
    client.set_state(clock::now(), &AvatarState::at([x, 0.0, 8.0])).unwrap();
    client
}

#[track_caller]
fn eventually(condition: impl FnMut() -> bool) {
    eventually_after(Duration::ZERO, condition);
}

/// For a condition that takes `span` at the least.
#[track_caller]
fn eventually_after(span: Duration, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + span + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out");
        thread::sleep(Duration::from_millis(2));
    }
}

fn seen_x(client: &Client) -> Option<f32> {
    Some(client.peers().next()?.state()?.position[0].round())
}

#[test]
fn a_background_client_outlasts_a_stall_that_drops_a_polled_one() {
    let server = relay(Config::new().client_timeout(Duration::from_secs(3)));
    let background = guest(server.local_addr(), 1.0).spawn().unwrap();
    let mut polled = guest(server.local_addr(), 5.0);
    eventually(|| {
        polled.poll();
        seen_x(&background.lock()) == Some(5.0)
    });

    // Neither is touched until the relay has given one up.
    eventually(|| server.monitor().stats().clients == 1);
    eventually(|| background.lock().peers().len() == 0);
    let client = background.lock();
    let connection = client.session().connection();
    assert_eq!((connection.state(), connection.last_loss()), (PulseState::Established, None));
}

#[test]
fn a_scene_listener_sees_its_parcel_and_is_not_seen() {
    let server = relay(Config::new());
    let [inside, outside] = [20.0, 4.0].map(|x| guest(server.local_addr(), x).spawn().unwrap());
    let corner = Parcel::new(1, 0);
    let area =
        ListenerArea::new(ParcelGrid::default(), "main".parse().unwrap(), &[(corner, corner)])
            .unwrap();
    let (mut listener, mut transport) =
        (Session::listener(1, clock::wall_clock(), area), Transport::new());
    let me = identity::guest().unwrap();
    listener.set_identity(clock::now(), Some(me.address()));
    listener.set_endpoint(clock::now(), Some(server.local_addr().into()));

    eventually(|| {
        let now = clock::now();
        transport.poll(|link, input| listener.handle_link(now, link, input));
        while let Some(event) = listener.poll_event() {
            if let SessionEvent::Connection(ConnectionEvent::SignatureNeeded(request)) = event {
                listener.handle_signature(now, request.ticket(), Ok(me.sign(request.payload())));
            }
        }
        std::iter::from_fn(|| listener.poll_command(now))
            .for_each(|command| transport.handle_command(command));
        listener.decoder().subjects().count() > 0 && outside.lock().peers().len() > 0
    });
    let seen: Vec<_> =
        listener.decoder().subjects().map(|subject| Some(subject.wallet())).collect();
    assert_eq!((seen, outside.lock().peers().len()), (vec![inside.lock().address()], 1));
}

/// Forwards one client's datagrams after 50 ms each way, and loses 5% of them.
struct LossyProxy {
    socket: UdpSocket,
    server: SocketAddr,
    client: Option<SocketAddr>,
    waiting: VecDeque<(Instant, SocketAddr, Vec<u8>)>,
    rng: Rng,
}

impl LossyProxy {
    fn new(server: SocketAddr) -> Self {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        Self { socket, server, client: None, waiting: Default::default(), rng: Rng::new(1) }
    }

    fn pump(&mut self) {
        let (mut buffer, now) = ([0; 1500], Instant::now());
        while let Ok((length, from)) = self.socket.recv_from(&mut buffer) {
            let is_from_client = from != self.server;
            self.client = is_from_client.then_some(from).or(self.client);
            let to = if is_from_client { Some(self.server) } else { self.client };
            if let Some(to) = to.filter(|_| self.rng.unit() >= 0.05) {
                self.waiting.push_back((
                    now + Duration::from_millis(50),
                    to,
                    buffer[..length].to_vec(),
                ));
            }
        }
        while self.waiting.front().is_some_and(|(due, ..)| *due <= now) {
            let (_, to, datagram) = self.waiting.pop_front().unwrap();
            self.socket.send_to(&datagram, to).unwrap();
        }
    }
}

/// `PULSE_SECONDS=120` runs longer, and `--nocapture` shows how long the observer was behind.
#[test]
fn through_a_lossy_proxy_every_stop_comes_right() {
    let span =
        Duration::from_secs(std::env::var("PULSE_SECONDS").map_or(4, |text| text.parse().unwrap()));
    let server = relay(Config::new());
    let mut proxy = LossyProxy::new(server.local_addr());
    let mut observer = guest(proxy.socket.local_addr().unwrap(), 8.0);
    let mut walkers: Vec<_> = (0..8).map(|_| guest(server.local_addr(), 8.0)).collect();
    let mut lossless = guest(server.local_addr(), 8.0);
    let (mut behind_since, mut stalls) = ([None; 8], Vec::new());
    let mut start = None;

    eventually_after(span, || {
        proxy.pump();
        let now = observer.poll();
        lossless.poll();
        let has_met = observer.peers().len() == 9 && lossless.peers().len() == 9;
        let elapsed = if has_met { now - *start.get_or_insert(now) } else { Duration::ZERO };
        let mut is_behind = false;
        for (number, (walker, since)) in walkers.iter_mut().zip(&mut behind_since).enumerate() {
            // Two seconds of walking in a circle, then two of standing.
            let time = elapsed.min(span).as_secs_f32() + number as f32 * 0.53;
            let walked = (time / 4.0).floor() * 2.0 + (time % 4.0).min(2.0);
            let mut state = AvatarState::at([
                8.0 + 4.0 * (walked / 2.0).sin(),
                0.0,
                8.0 + 4.0 * (walked / 2.0).cos(),
            ]);
            if time % 4.0 < 2.0 && elapsed < span {
                state.velocity = [2.0 * (walked / 2.0).cos(), 0.0, -2.0 * (walked / 2.0).sin()];
            }
            walker.set_state(now, &state).unwrap();
            walker.poll();

            let view = |client: &PulseClient| {
                client
                    .session()
                    .decoder()
                    .subject(walker.address()?)
                    .map(|s| (s.sequence(), *s.codes()))
            };
            let (Some(held), Some(truth)) = (view(&observer), view(&lossless)) else { continue };
            is_behind |= held != truth
                || held.1.dequantize(&ParcelGrid::default()).unwrap().velocity != [0.0; 3];
            if held.0 < truth.0 {
                since.get_or_insert(now);
            } else {
                // The first 50 ms are the proxy's delay, which a lossless link would have too.
                stalls.extend(
                    since
                        .take()
                        .map(|since| (now - since).as_millis().saturating_sub(50))
                        .filter(|&ms| ms > 25),
                );
            }
        }
        elapsed >= span && !is_behind
    });

    stalls.sort_unstable();
    let stats = observer.session().decoder().stats();
    let percentile = |share: usize| stalls.get(stalls.len() * share / 100);
    println!(
        "{} stalls: p50 {:?} ms, p99 {:?} ms; {stats:?}",
        stalls.len(),
        percentile(50),
        percentile(99)
    );
    assert_eq!(observer.session().connection().last_loss(), None);
    assert!(stats.deltas > 50, "{stats:?}");
}
