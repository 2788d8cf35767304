//! From a host name to the first of its addresses that answers, in the manner of RFC 8305.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Duration;

use pulse_core::Instant;
use pulse_core::link::Endpoint;

use super::path::Path;
use crate::connection::Event;
use crate::waiter::Watch;

const GIVE_UP_AFTER: Duration = Duration::from_secs(10);
/// How long one address has to answer before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const MAX_ADDRESSES: usize = 8;

#[derive(Debug)]
pub(super) struct Dial {
    endpoint: Endpoint,
    lookup: Option<Receiver<io::Result<Vec<SocketAddr>>>>,
    untried: VecDeque<SocketAddr>,
    pub(super) paths: Vec<Path>,
    next_try: Instant,
    deadline: Instant,
    /// Why the latest address, or the lookup, failed.
    failure: String,
}

impl Dial {
    pub(super) fn new(now: Instant, endpoint: Endpoint) -> Self {
        let known: Vec<IpAddr> = match endpoint.host() {
            // Hosts files often list only one of the two.
            "localhost" => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            host => host.parse().into_iter().collect(),
        };
        Self {
            lookup: known.is_empty().then(|| look_up(&endpoint)),
            untried: known.into_iter().map(|ip| (ip, endpoint.port()).into()).collect(),
            endpoint,
            paths: Vec::new(),
            next_try: now,
            deadline: now + GIVE_UP_AFTER,
            failure: "the name has no address".to_owned(),
        }
    }

    /// Opens a path to the next address whenever one is due.
    pub(super) fn advance(&mut self, now: Instant, timeout: Duration, watch: Option<&Watch>) {
        while (self.paths.is_empty() || now >= self.next_try)
            && let Some(address) = self.untried.pop_front()
        {
            match Path::open(now, address, timeout, watch) {
                Ok(path) => {
                    self.paths.push(path);
                    self.next_try = now + HEAD_START;
                }
                Err(error) => self.failure = error.to_string(),
            }
        }
    }

    /// Gives the path that has connected, whose events went to `on_event`.
    pub(super) fn poll(
        &mut self,
        now: Instant,
        mut on_event: impl FnMut(Event<'_>),
    ) -> Option<Path> {
        self.collect_lookup();
        let mut index = 0;
        while let Some(path) = self.paths.get_mut(index) {
            let mut connected = false;
            let outcome = path.poll(now, |event| {
                connected |= matches!(event, Event::Connected);
                if connected {
                    on_event(event);
                }
            });
            self.failure = match (outcome, path.error.take()) {
                _ if connected => return Some(self.paths.swap_remove(index)),
                (Err(refusal), _) => format!("{} sent {refusal}", path.address),
                (_, Some(error)) => error.to_string(),
                _ if path.connection.is_ended() => "the server turned us away".to_owned(),
                _ => {
                    index += 1;
                    continue;
                }
            };
            self.paths.remove(index);
        }
        None
    }

    fn collect_lookup(&mut self) {
        let answer = match self.lookup.as_ref().map(Receiver::try_recv) {
            None | Some(Err(TryRecvError::Empty)) => return,
            Some(Err(TryRecvError::Disconnected)) => Err(io::Error::other("no thread to ask on")),
            Some(Ok(answer)) => answer,
        };
        self.lookup = None;
        match answer {
            Ok(addresses) => self.untried = alternate_families(addresses),
            Err(error) => self.failure = format!("the name does not resolve: {error}"),
        }
    }

    /// Why there is no point in going on, if so.
    pub(super) fn failure(&self, now: Instant) -> Option<String> {
        let exhausted = self.lookup.is_none() && self.untried.is_empty() && self.paths.is_empty();
        let cause = match self.lookup {
            _ if exhausted => self.failure.as_str(),
            _ if now < self.deadline => return None,
            Some(_) => "the name lookup timed out",
            None => "no answer; the server is down or UDP is blocked",
        };
        Some(format!("cannot reach {}: {cause}", self.endpoint))
    }
}

/// The system's resolver blocks and cannot be cancelled, so it gets a thread that nobody joins.
fn look_up(endpoint: &Endpoint) -> Receiver<io::Result<Vec<SocketAddr>>> {
    let (answer, receiver) = mpsc::channel();
    let name = (endpoint.host().to_owned(), endpoint.port());
    let resolve = move || answer.send(name.to_socket_addrs().map(Iterator::collect));
    // If the thread cannot start, the sender is dropped, and the receiver says so.
    let _ = std::thread::Builder::new().name("pulse-dns".into()).spawn(resolve);
    receiver
}

/// Keeps the resolver's order within each family, so that a broken family costs one head start.
fn alternate_families(addresses: Vec<SocketAddr>) -> VecDeque<SocketAddr> {
    let mut seen = [0; 2];
    let mut ranked: Vec<_> = addresses
        .into_iter()
        .map(|address| {
            let rank = &mut seen[usize::from(address.is_ipv6())];
            *rank += 1;
            (*rank, address)
        })
        .collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, address)| address).take(MAX_ADDRESSES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_take_turns_starting_with_the_resolvers_choice() {
        let parse = |texts: [&str; 4]| texts.map(|text| text.parse::<SocketAddr>().unwrap());
        let resolved = parse(["[::1]:1", "[::1]:2", "[::1]:3", "127.0.0.1:4"]);
        let tried = parse(["[::1]:1", "127.0.0.1:4", "[::1]:2", "[::1]:3"]);
        assert_eq!(alternate_families(resolved.to_vec()), tried);
    }

    fn waiting_on(lookup: Receiver<io::Result<Vec<SocketAddr>>>) -> Dial {
        let dial = Dial::new(Instant::START, "localhost".parse().unwrap());
        Dial { lookup: Some(lookup), untried: VecDeque::new(), ..dial }
    }

    #[test]
    fn a_lookup_that_hangs_blocks_nothing_and_is_given_up() {
        let (_hanging, lookup) = mpsc::channel();
        let mut dial = waiting_on(lookup);
        assert!(dial.poll(Instant::START, |_| {}).is_none());
        assert_eq!(dial.failure(Instant::START), None);
        assert!(dial.failure(Instant::START + GIVE_UP_AFTER).unwrap().contains("timed out"));
    }

    #[test]
    fn a_lookup_that_fails_is_reported_with_the_name() {
        let (answer, lookup) = mpsc::channel();
        answer.send(Err(io::Error::other("no such host"))).unwrap();
        let mut dial = waiting_on(lookup);
        dial.poll(Instant::START, |_| {});
        let expected = "cannot reach localhost:7777: the name does not resolve: no such host";
        assert_eq!(dial.failure(Instant::START).unwrap(), expected);
    }
}
