//! Island discovery: we say where we are, and the server says which room to be in.

use std::time::Duration;

use bytes::Bytes;
use prost::Message as _;
use pulse_proto::archipelago::client_packet::Message as Up;
use pulse_proto::archipelago::server_packet::Message as Down;
use pulse_proto::archipelago::{self as wire, ServerPacket};
use pulse_proto::common::Position;

use crate::rooms::adapter::{Adapter, Route};
use crate::rooms::context::{Context, Input, backoff};
use crate::rooms::event::{Part, RoomError};
use crate::rooms::status::RoomState;
use crate::rooms::transport::{HandshakeCodec, Socket};
use crate::rooms::url::Url;
use crate::text::excerpt;
use crate::{Address, Instant};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long an island may take to come. It doubles twice while none does.
const ISLAND_TIMEOUT: Duration = Duration::from_secs(15);

const HANDSHAKE: HandshakeCodec = HandshakeCodec {
    subprotocol: "archipelago",
    identify: |address| frame(Up::ChallengeRequest(wire::ChallengeRequestMessage { address })),
    prove: |auth_chain_json| {
        frame(Up::SignedChallenge(wire::SignedChallengeMessage { auth_chain_json }))
    },
};

fn frame(message: Up) -> Bytes {
    wire::ClientPacket { message: Some(message) }.encode_to_vec().into()
}

/// An assignment.
#[derive(Debug)]
pub(in crate::rooms) struct Island {
    pub(in crate::rooms) id: String,
    pub(in crate::rooms) route: Route,
}

#[derive(Debug)]
pub(in crate::rooms) struct Archipelago {
    url: Url,
    me: Address,
    link: Link,
    /// Sockets in a row that were never welcomed.
    failures: u32,
    /// Handshakes in a row that brought no island.
    missed_islands: u32,
    island_due: Option<Instant>,
}

#[derive(Debug)]
enum Link {
    Up { socket: Socket, next_heartbeat: Instant },
    Down { until: Instant },
}

impl Archipelago {
    pub(in crate::rooms) fn start(cx: &mut Context, url: Url, me: Address) -> Self {
        Self {
            link: Link::open(cx, &url, me),
            url,
            me,
            failures: 0,
            missed_islands: 0,
            island_due: None,
        }
    }

    /// Returns a new assignment. The only error is a kick, which ends the session.
    pub(in crate::rooms) fn handle(
        &mut self,
        cx: &mut Context,
        input: Input<'_>,
    ) -> Result<Option<Island>, RoomError> {
        match &mut self.link {
            Link::Up { socket, .. } => match converse(socket, cx, input) {
                Err(error) if !matches!(error, RoomError::Kicked(_)) => {
                    cx.close(socket.id());
                    self.failures = self.failures.saturating_add((!socket.is_welcomed()).into());
                    let until = cx.retry(Part::Archipelago, error, backoff(self.failures));
                    self.link = Link::Down { until };
                }
                outcome => {
                    if socket.is_welcomed() {
                        self.failures = 0;
                    }
                    return outcome;
                }
            },
            Link::Down { until } if cx.now >= *until => self.restart(cx),
            Link::Down { .. } => {}
        }
        Ok(None)
    }

    /// Sends our position if it is due. No island comes before the first one.
    pub(in crate::rooms) fn beat(&mut self, cx: &mut Context, [x, y, z]: [f32; 3]) {
        if let Link::Up { socket, next_heartbeat } = &mut self.link
            && socket.is_welcomed()
            && cx.now >= *next_heartbeat
        {
            *next_heartbeat = cx.now + HEARTBEAT;
            if !cx.is_backlogged(socket.id()) {
                let position = Some(Position { x, y, z });
                socket.send(
                    cx,
                    frame(Up::Heartbeat(wire::Heartbeat { position, desired_room: None })),
                );
            }
        }
    }

    /// Shakes hands anew if an island that is due does not come. A current server sends none while
    /// LiveKit still lists us in it, as after a quick return, nor while we are not on Pulse.
    pub(in crate::rooms) fn await_island(&mut self, cx: &mut Context, is_due: bool) {
        if !is_due || self.state() != RoomState::Connected {
            self.island_due = None;
            return;
        }
        let timeout = ISLAND_TIMEOUT * (1 << self.missed_islands.min(2));
        if cx.now >= *self.island_due.get_or_insert(cx.now + timeout) {
            (self.missed_islands, self.island_due) = (self.missed_islands.saturating_add(1), None);
            cx.report(Part::Archipelago, RoomError::NoIsland, Some(Duration::ZERO));
            self.restart(cx);
        }
    }

    pub(in crate::rooms) fn note_island(&mut self) {
        self.missed_islands = 0;
    }

    pub(in crate::rooms) fn withholds_island(&self) -> bool {
        self.missed_islands > 0
    }

    pub(in crate::rooms) fn is_failing(&self) -> bool {
        self.failures > 0 || self.withholds_island() || self.state() == RoomState::Disconnected
    }

    /// Shakes hands anew, which is the only way to a fresh island token.
    pub(in crate::rooms) fn restart(&mut self, cx: &mut Context) {
        self.close(cx);
        self.link = Link::open(cx, &self.url, self.me);
    }

    pub(in crate::rooms) fn close(&self, cx: &mut Context) {
        if let Link::Up { socket, .. } = &self.link {
            cx.close(socket.id());
        }
    }

    pub(in crate::rooms) fn deadline(&self, has_position: bool) -> Option<Instant> {
        match &self.link {
            Link::Up { socket, next_heartbeat } => {
                let next = socket.deadline().or(has_position.then_some(*next_heartbeat));
                next.into_iter().chain(self.island_due).min()
            }
            Link::Down { until } => Some(*until),
        }
    }

    pub(in crate::rooms) fn state(&self) -> RoomState {
        match &self.link {
            Link::Up { socket, .. } => socket.state(),
            Link::Down { .. } => RoomState::Disconnected,
        }
    }
}

impl Link {
    fn open(cx: &mut Context, url: &Url, me: Address) -> Self {
        Self::Up { socket: Socket::open(cx, url, &HANDSHAKE, me), next_heartbeat: cx.now }
    }
}

fn converse(
    socket: &mut Socket,
    cx: &mut Context,
    input: Input<'_>,
) -> Result<Option<Island>, RoomError> {
    match socket.handle::<ServerPacket>(cx, input)?.and_then(|packet| packet.message) {
        Some(Down::ChallengeResponse(asked)) => socket.challenged(cx, &asked.challenge_to_sign)?,
        Some(Down::Welcome(_)) => socket.welcomed()?,
        Some(Down::IslandChanged(island)) if socket.is_welcomed() => {
            let Adapter(route) = island.conn_str.parse()?;
            return Ok(Some(Island { id: excerpt(&island.island_id), route }));
        }
        Some(Down::Kicked(_)) if socket.is_welcomed() => {
            return Err(RoomError::signed_in_elsewhere());
        }
        Some(Down::Kicked(_)) => return Err(RoomError::wallet_banned()),
        // Who is on an island is for its room to say.
        _ => {}
    }
    Ok(None)
}
