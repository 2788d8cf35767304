//! Any system: one socket, whose first thread reads for all.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use mio::Waker;
use pulse_enet::host::Transmit;

use super::{Alarm, Endpoint, open};
use crate::metrics::SocketStats;

/// Datagrams on their way to one thread. Past this they are dropped, as a full socket would.
const MAX_FORWARDED: usize = 8192;
/// How many of them a thread takes as one batch.
const BATCH: usize = 32;

type Datagram = (SocketAddr, Option<IpAddr>, Vec<u8>);

/// Another thread, as the reading one knows it.
struct Forward {
    queue: SyncSender<Datagram>,
    waker: Arc<Waker>,
    needs_waking: bool,
}

enum Input {
    Socket { others: Vec<Forward>, hasher: RandomState },
    Forwarded(Receiver<Datagram>),
}

/// One thread's end of the port.
pub(in crate::server) struct Socket {
    endpoint: Endpoint,
    input: Input,
}

/// An end for each alarm, and their address.
pub(in crate::server) fn bind(
    address: SocketAddr,
    alarms: &[Alarm],
) -> io::Result<(Vec<Socket>, SocketAddr)> {
    let socket = open(address)?;
    socket.bind(&address.into())?;
    let socket = UdpSocket::from(socket);
    let (mut sockets, mut others) = (Vec::new(), Vec::new());
    for alarm in &alarms[1..] {
        let (queue, receiver) = sync_channel(MAX_FORWARDED);
        others.push(Forward { queue, waker: Arc::clone(&alarm.waker), needs_waking: false });
        let endpoint = Endpoint::new(socket.try_clone()?)?;
        sockets.push(Socket { endpoint, input: Input::Forwarded(receiver) });
    }
    let (address, mut endpoint) = (socket.local_addr()?, Endpoint::new(socket)?);
    endpoint.wake_on_input(&alarms[0])?;
    let input = Input::Socket { others, hasher: RandomState::new() };
    sockets.insert(0, Socket { endpoint, input });
    Ok((sockets, address))
}

/// A socket in use, on its thread.
pub(in crate::server) struct Batches(Socket);

impl Batches {
    pub(in crate::server) fn new(socket: Socket) -> Self {
        Self(socket)
    }

    pub(in crate::server) fn max_segments(&self) -> usize {
        self.0.endpoint.max_segments()
    }

    /// Reads one batch. True if more may be waiting.
    pub(in crate::server) fn receive(
        &mut self,
        stats: &mut SocketStats,
        mut on_datagram: impl FnMut(SocketAddr, Option<IpAddr>, &[u8]),
    ) -> bool {
        let (others, hasher) = match &mut self.0.input {
            Input::Socket { others, hasher } => (others, hasher),
            Input::Forwarded(queue) => {
                let batch = queue.try_iter().take(BATCH);
                return batch.map(|(from, at, bytes)| on_datagram(from, at, &bytes)).count()
                    == BATCH;
            }
        };
        let (threads, mut dropped) = (others.len() + 1, 0);
        let more = self.0.endpoint.receive(stats, |from, at, datagram| {
            let Some(other) = others.get_mut(hasher.hash_one(from) as usize % threads) else {
                return on_datagram(from, at, datagram);
            };
            other.needs_waking = true;
            dropped += u64::from(other.queue.try_send((from, at, datagram.to_vec())).is_err());
        });
        stats.skipped += dropped;
        for other in others {
            if std::mem::take(&mut other.needs_waking) {
                crate::server::wake(&other.waker);
            }
        }
        more
    }

    pub(in crate::server) fn send<'a>(
        &mut self,
        transmits: impl Iterator<Item = Transmit<'a>>,
        stats: &mut SocketStats,
    ) {
        transmits.for_each(|transmit| self.0.endpoint.send(&transmit, stats));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::time::Duration;

    use pulse_enet::clock;
    use pulse_enet::host::Host;

    use super::*;

    /// The opening datagram of a stock ENet client.
    fn request() -> Vec<u8> {
        let mut datagram = vec![0x8f, 0xff, 0, 1, 0x82, 0xff, 0, 1, 0, 0, 0xff, 0xff];
        let fields = [1392, 65_536, 3, 0, 0, 5000, 2, 2, 7, 0];
        datagram.extend(fields.into_iter().flat_map(u32::to_be_bytes));
        datagram
    }

    #[test]
    fn a_socket_without_the_batching_options_still_answers() {
        let [server, client] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        client.send_to(&request(), server.local_addr().unwrap()).unwrap();
        let mut endpoint = Endpoint { state: None, ..Endpoint::new(server).unwrap() };
        let (mut host, mut stats) = (Host::new(Duration::from_secs(30)), SocketStats::default());
        let deadline = clock::now() + Duration::from_secs(20);
        while stats.sent == 0 {
            assert!(clock::now() < deadline);
            endpoint.receive(&mut stats, |from, at, datagram| {
                assert_eq!((from, datagram), (client.local_addr().unwrap(), &request()[..]));
                host.handle_datagram_at(clock::now(), from, at, datagram, |_| {});
            });
            for transmit in host.drain_transmits(endpoint.max_segments()) {
                endpoint.send(&transmit, &mut stats);
            }
        }
        client.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        assert!(client.recv(&mut [0; 100]).unwrap() > 0);
    }

    #[test]
    fn each_client_keeps_to_one_thread_and_is_answered_by_it() {
        let alarms = [(); 3].map(|()| Alarm::new().unwrap());
        let (sockets, address) = bind("127.0.0.1:0".parse().unwrap(), &alarms).unwrap();
        let host = || Host::new(Duration::from_secs(30));
        let mut threads: Vec<_> = sockets.into_iter().map(|s| (Batches::new(s), host())).collect();
        let clients: Vec<_> = (0..60).map(|_| UdpSocket::bind("127.0.0.1:0").unwrap()).collect();
        for client in clients.iter().chain(&clients) {
            client.send_to(&request(), address).unwrap();
        }
        let (mut heard, mut stats) = (BTreeMap::<_, Vec<_>>::new(), SocketStats::default());
        let deadline = clock::now() + Duration::from_secs(20);
        while heard.values().map(Vec::len).sum::<usize>() < 120 {
            assert!(clock::now() < deadline);
            for (thread, (socket, host)) in threads.iter_mut().enumerate() {
                socket.receive(&mut stats, |from, at, datagram| {
                    heard.entry(from).or_default().push(thread);
                    host.handle_datagram_at(clock::now(), from, at, datagram, |_| {});
                });
                socket.send(host.drain_transmits(socket.max_segments()), &mut stats);
            }
        }
        assert!(heard.values().all(|threads| threads[0] == threads[1]));
        assert!((0..3).all(|thread| heard.values().any(|threads| threads[0] == thread)));
        for client in clients {
            client.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
            assert_eq!(client.recv_from(&mut [0; 100]).unwrap().1, address);
        }
    }
}
