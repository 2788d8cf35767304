//! The Prometheus text format. Where the reference server has a metric, the name is the same.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use crate::Stats;
use crate::relay::{Inbound, Outbound};

/// What a server knows about itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Metrics {
    pub(crate) relay: Stats,
    pub(crate) socket: SocketStats,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SocketStats {
    pub(crate) received: u64,
    pub(crate) sent: u64,
    pub(crate) skipped: u64,
    pub(crate) send_failures: u64,
    /// The time that the thread has spent awake.
    pub(crate) busy: Duration,
}

const ENET: &str = r#"{transport="enet"}"#;

/// Writes one metric. By convention, a counter is one whose name ends in `_total`.
pub(crate) fn family(
    f: &mut Formatter<'_>,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (impl Display, impl Display)>,
) -> fmt::Result {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    writeln!(f, "# HELP dcl_pulse_{name} {help}.\n# TYPE dcl_pulse_{name} {kind}")?;
    samples
        .into_iter()
        .try_for_each(|(labels, value)| writeln!(f, "dcl_pulse_{name}{labels} {value}"))
}

fn labelled(
    label: &str,
    values: impl IntoIterator<Item = impl Display>,
) -> impl Iterator<Item = String> {
    values.into_iter().map(move |value| format!(r#"{{{label}="{value}"}}"#))
}

impl Display for Metrics {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { relay, socket } = self;
        let (clients, kicks) = (relay.clients as u64, relay.kicks);
        #[rustfmt::skip]
        let plain = [
            ("active_peers", ENET, clients, "Connections, signed in or not"),
            ("peers_connected_total", ENET, relay.connections, "Connections admitted"),
            ("peers_disconnected_total", ENET, relay.connections - clients, "Connections ended"),
            ("bytes_received_total", ENET, relay.bytes_received, "Bytes of messages received"),
            ("bytes_sent_total", ENET, relay.bytes_sent, "Bytes of messages sent"),
            ("packets_received_total", ENET, relay.received.iter().sum(), "Messages understood"),
            ("packets_sent_total", ENET, relay.sent.iter().sum(), "Messages sent"),
            ("send_failures_total", ENET, socket.send_failures, "Datagrams that the socket refused"),
            ("unauth_messages_skipped_total", ENET, relay.unauthenticated_messages, "Messages before sign-in"),
            ("pre_auth_in_flight", "", relay.pending as u64, "Connections that have not signed in"),
            ("scene_listener_connected", "", relay.listeners as u64, "Scene listeners"),
            ("handshake_attempts_exceeded_total", "", kicks[3], "Disconnects with code 3"),
            ("banned_refused_total", "", kicks[5], "Disconnects with code 5"),
            ("pre_auth_ip_limit_refused_total", "", kicks[7], "Disconnects with code 7"),
            ("pre_auth_refused_total", "", kicks[8], "Disconnects with code 8"),
            ("input_rate_throttled_total", "", kicks[9], "Disconnects with code 9"),
            ("discrete_event_throttled_total", "", kicks[10], "Disconnects with code 10"),
            ("field_validation_failed_total", "", kicks[11] + kicks[12] + kicks[13] + kicks[15] + kicks[19], "Disconnects for a value out of range"),
            ("handshake_replay_rejected_total", "", kicks[14], "Disconnects with code 14"),
            ("corrupted_packet_total", "", relay.corrupt_messages, "Messages that did not parse"),
            ("handshake_failed_total", "", relay.handshakes_failed, "Auth chains that proved nothing"),
            ("datagrams_received_total", "", socket.received, "UDP datagrams received"),
            ("datagrams_sent_total", "", socket.sent, "UDP datagrams sent"),
            ("datagrams_skipped_total", "", socket.skipped, "Datagrams that were malformed or of no connection"),
            ("visible_pairs", "", relay.visible_pairs as u64, "Pairs of an observer and an avatar that it sees"),
            ("delta_allowance", "", relay.delta_allowance.into(), "Deltas a second that a player may have"),
            ("deltas_deferred_total", "", relay.deltas_deferred, "Times that a due delta had to wait a tick"),
            ("ticks_total", "", relay.ticks, "Ticks run"),
        ];
        for (name, labels, value, help) in plain {
            family(f, name, help, [(labels, value)])?;
        }
        family(f, "busy_seconds_total", "Time spent awake", [("", socket.busy.as_secs_f64())])?;
        let received = labelled("type", Inbound::NAMES).zip(relay.received);
        family(f, "incoming_messages_total", "Messages received, by type", received)?;
        let sent = labelled("type", Outbound::NAMES).zip(relay.sent);
        family(f, "outgoing_messages_total", "Messages sent, by type", sent)?;
        let by_code = labelled("code", 0..kicks.len()).zip(kicks);
        family(f, "kicks_total", "Connections that the server ended or refused, by code", by_code)
    }
}
