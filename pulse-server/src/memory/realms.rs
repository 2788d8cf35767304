//! The realms and web servers of a network.

use std::time::Duration;

use pulse_core::Bytes;

use super::{CALENDAR, Direction, Network};

/// Realms. A method that takes a realm's URL panics on one that names no realm of this network.
impl Network {
    /// Starts a [local realm](crate::realm) with Archipelago, a gatekeeper and ws-rooms, and
    /// returns its URL. Each has a host of its own, on which its `/about` names the one relay.
    ///
    /// From now on the network takes the clients' room commands, except those of attached rooms.
    #[cfg(feature = "realm")]
    pub fn add_realm(&mut self, name: &str) -> String {
        let host = format!("realm{}.test", self.web.hosts.len() + 1);
        let site = crate::realm::MemoryRealm::new(name, &host, CALENDAR, self.rng.next_u64());
        let url = format!("http://{host}");
        let clients = Default::default();
        self.web.hosts.push(super::web::Host {
            name: host,
            site: Box::new(site),
            is_up: true,
            clients,
        });
        url
    }

    /// Ends a realm's process: its connections close, and new ones are refused.
    pub fn stop_realm(&mut self, url: &str) {
        let index = self.realm_index(url);
        let host = &mut self.web.hosts[index];
        (host.site, host.is_up) = (host.site.restarted(CALENDAR, self.rng.next_u64()), false);
        for (socket, node) in std::mem::take(&mut host.clients) {
            if let Some(place) = self.nodes[node].find_socket(index, socket) {
                self.nodes[node].close_at_server(self.now, place);
            }
        }
    }

    /// Starts a realm afresh. One that still runs is stopped first.
    pub fn restart_realm(&mut self, url: &str) {
        self.stop_realm(url);
        let index = self.realm_index(url);
        self.web.hosts[index].is_up = true;
    }

    /// Answers every request for exactly this URL so, on a realm's host or any other. Like
    /// `add_realm`, it makes the network take the clients' room commands.
    pub fn serve_http(&mut self, url: &str, status: u16, body: impl Into<Bytes>) {
        self.web.canned.insert(url.to_owned(), (status, body.into()));
    }

    /// Makes every answer for exactly this URL, such as a realm's `/about`, so much later.
    pub fn delay_http(&mut self, url: &str, delay: Duration) {
        self.web.delays.insert(url.to_owned(), delay);
    }

    fn realm_index(&self, url: &str) -> usize {
        self.web.find(url).unwrap_or_else(|| panic!("{url} is no realm of this network"))
    }

    /// Runs the realms' timers and sends what they have to say. Returns whether there was anything.
    pub(super) fn run_realms(&mut self) -> bool {
        let mut has_sent = false;
        for (index, host) in self.web.hosts.iter_mut().enumerate() {
            host.site.handle_timeout(self.now);
            while let Some((socket, frame)) = host.site.poll_transmit() {
                has_sent = true;
                let Some(node) = host.clients.get(&socket) else { continue };
                let node = &mut self.nodes[*node];
                match (node.find_socket(index, socket), frame) {
                    (Some(place), Some(frame)) => {
                        node.send_frame(
                            self.now,
                            (place, Direction::Down),
                            frame,
                            &mut self.filter,
                        );
                    }
                    (Some(place), None) => {
                        node.close_at_server(self.now, place);
                        host.clients.remove(&socket);
                    }
                    (None, _) => {}
                }
            }
        }
        has_sent
    }
}
