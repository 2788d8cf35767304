//! What a room's connections know of the network: which addresses they may use, and the TURN
//! servers that LiveKit has named.

use std::net::SocketAddr;
use std::sync::Arc;

use livekit_protocol::IceServer;
use pulse_core::text::Secret;

use crate::net::{Dialer, Target};

/// For each of UDP, TCP and TLS.
const MAX_TURN_SERVERS: usize = 2;

#[derive(Clone)]
pub(in crate::room) struct Network {
    dialer: Dialer,
    /// Whether the server is on this machine. A remote one has no business naming loopback.
    server_is_local: bool,
    turn_servers: Arc<[TurnServer]>,
    is_relay_only: bool,
}

#[derive(Clone)]
pub(super) struct TurnServer {
    pub(super) target: Target,
    pub(super) transport: Transport,
    pub(super) username: String,
    pub(super) password: Secret,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Transport {
    Udp,
    Tcp,
    Tls,
}

impl Network {
    pub(in crate::room) fn new(dialer: Dialer) -> Self {
        Self { dialer, server_is_local: false, turn_servers: [].into(), is_relay_only: false }
    }

    pub(in crate::room) fn dialer(&self) -> &Dialer {
        &self.dialer
    }

    /// Notes the address on which the signalling socket was answered.
    pub(in crate::room) fn set_server(&mut self, address: SocketAddr) {
        self.server_is_local = address.ip().to_canonical().is_loopback();
    }

    /// Keeps the TURN servers of this list. STUN servers are of no use to us.
    pub(in crate::room) fn set_turn_servers(&mut self, listed: &[IceServer], relay_only: bool) {
        let mut kept = Vec::<TurnServer>::new();
        for IceServer { urls, username, credential } in listed {
            for (target, transport) in urls.iter().filter_map(|url| parse_turn_url(url)) {
                if kept.iter().filter(|s| s.transport == transport).count() < MAX_TURN_SERVERS {
                    let (username, password) = (username.clone(), Secret::new(credential));
                    kept.push(TurnServer { target, transport, username, password });
                }
            }
        }
        (self.turn_servers, self.is_relay_only) = (kept.into(), relay_only);
    }

    pub(super) fn turn_servers(&self) -> impl Iterator<Item = &TurnServer> {
        self.turn_servers.iter()
    }

    pub(super) fn is_relay_only(&self) -> bool {
        self.is_relay_only
    }

    /// Whether the server may send us to this address.
    pub(super) fn allows(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        !ip.is_unspecified() && !ip.is_multicast() && (self.server_is_local || !ip.is_loopback())
    }
}

/// Reads `turn:host[:port][?transport=udp|tcp]` or the same with `turns` (RFC 7065).
fn parse_turn_url(url: &str) -> Option<(Target, Transport)> {
    let url = url.to_ascii_lowercase();
    let (scheme, rest) = url.split_once(':')?;
    let (authority, query) = rest.split_once('?').unwrap_or((rest, ""));
    // A `Target` wants a scheme of its own, which only says whether to use TLS.
    let (transport, scheme, port) = match (scheme, query) {
        ("turn", "" | "transport=udp") => (Transport::Udp, "ws", ":3478"),
        ("turn", "transport=tcp") => (Transport::Tcp, "ws", ":3478"),
        ("turns", "" | "transport=tcp") => (Transport::Tls, "wss", ":5349"),
        _ => return None,
    };
    let has_port = authority.rsplit(']').next()?.contains(':');
    let url = format!("{scheme}://{authority}{}", if has_port { "" } else { port });
    Some((Target::parse(&url).ok().filter(|_| !authority.contains(['/', '#']))?, transport))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 4000, ..Default::default()
        })]

        #[test]
        fn a_turn_url_gives_a_bare_host_and_port_or_nothing(
            url in r"turns?:([a-b0-9.:@/#%é ?\[\]]|\[::1\]|:443){0,6}(\?transport=(tcp|udp))?",
        ) {
            if let Some((target, transport)) = parse_turn_url(&url) {
                prop_assert_eq!(target.resource(), "/");
                prop_assert!(!target.authority().contains(['@', ' ', '#']));
                prop_assert_eq!(transport == Transport::Tls, url.starts_with("turns:"));
            }
        }
    }

    #[test]
    fn turn_urls_are_read_and_bounded_and_all_others_are_skipped() {
        let urls = [
            "stun:stun.example:3478",
            "turn:",
            "turn:relay.example/path",
            "turns:relay.example?transport=udp",
            "turn:relay.example",
            "turn:[2001:db8::7]:443?transport=udp",
            "turn:third.example",
            "TURN:[2001:db8::7]?transport=TCP",
            "turns:relay.example",
            "turns:relay.example:443?transport=tcp",
        ];
        let mut network = Network::new(Dialer::new(Vec::new()).unwrap());
        let listed = IceServer { urls: urls.map(String::from).into(), ..IceServer::default() };
        network.set_turn_servers(&[listed], false);
        let show = |server: &TurnServer| server.target.blame(format!("{:?}", server.transport));
        let expected = [
            "relay.example:3478: Udp",
            "[2001:db8::7]:443: Udp",
            "[2001:db8::7]:3478: Tcp",
            "relay.example:5349: Tls",
            "relay.example:443: Tls",
        ];
        assert_eq!(network.turn_servers().map(show).collect::<Vec<_>>(), expected);
    }
}
