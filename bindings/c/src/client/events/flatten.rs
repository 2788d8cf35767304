//! Puts each of the client's events into the same few fields.

use pulse_client::{
    Address, Bytes, Channel, Chat, Delivery, Event, Message, PeerEvent, Refusal, RoomEvent,
    RoomKind, SceneAccess, SceneEvent, SceneMessageKind, Sender, SessionEnd,
};

use super::{PulseEventKind, PulseRefusal, PulseRoom, PulseSessionEnd};
use crate::client::address::PulseAddress;
use crate::client::peers::PulseSource;
use crate::client::scenes::MESSAGE_KINDS;
use crate::client::session::Tickets;

/// An event that owns its parts.
pub(in crate::client) struct Pending {
    pub(super) kind: PulseEventKind,
    pub(super) address: PulseAddress,
    pub(super) value: i64,
    pub(super) code: i64,
    pub(super) id: String,
    pub(super) text: String,
    pub(super) data: Bytes,
}

impl PulseEventKind {
    fn bare(self) -> Pending {
        let (address, id, text, data) = Default::default();
        Pending { kind: self, address, value: 0, code: 0, id, text, data }
    }

    fn about(self, address: Address) -> Pending {
        Pending { address: address.into(), ..self.bare() }
    }

    fn saying(self, text: impl ToString) -> Pending {
        Pending { text: text.to_string(), ..self.bare() }
    }

    fn of_line(self, author: Address, line: &Chat) -> Pending {
        let value = saturated(line.sent().as_millis());
        Pending { id: line.id(author), text: line.text().into(), value, ..self.about(author) }
    }
}

fn community_of(channel: Channel) -> Bytes {
    if let Channel::Community(id) = channel { id.into() } else { Bytes::new() }
}

fn refusal_code(refusal: Refusal) -> i64 {
    (match refusal {
        Refusal::Banned => PulseRefusal::Banned,
        Refusal::WalletBanned => PulseRefusal::WalletBanned,
        Refusal::Password => PulseRefusal::Password,
        Refusal::NotFound => PulseRefusal::NotFound,
        Refusal::Removed => PulseRefusal::Removed,
        _ => PulseRefusal::NoAccess,
    }) as i64
}

fn saturated(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

fn room_code(room: RoomKind) -> i64 {
    (if room == RoomKind::Scene { PulseRoom::Scene } else { PulseRoom::Realm }) as i64
}

/// `None` for an event that tells C nothing.
pub(super) fn flatten(event: Event, tickets: &mut Tickets) -> Option<Pending> {
    use PulseEventKind as Kind;
    Some(match event {
        Event::Peer(event) => return flatten_peer(event),
        Event::Scene(event) => return flatten_scene(event),
        Event::Room(event) => return flatten_room(event),
        Event::Chat(author, line) => Kind::Chat.of_line(author, &line),
        Event::SceneMessage(sender, message) => Pending {
            address: sender.player().map(Into::into).unwrap_or_default(),
            code: match message.kind {
                SceneMessageKind::Unknown(code) => code.into(),
                kind => MESSAGE_KINDS.iter().find(|known| known.1 == kind)?.0 as i64,
            },
            id: message.scene_id,
            data: message.payload,
            ..Kind::SceneMessage.saying(sender)
        },
        Event::PulseEstablished => Kind::PulseEstablished.bare(),
        Event::PulseLost(loss) => Kind::PulseLost.saying(loss),
        Event::SignerFailed(error) => Kind::SignerFailed.saying(error),
        Event::SignatureNeeded(request) => Pending {
            value: tickets.issue(request.ticket()),
            ..Kind::SignatureNeeded.saying(request.payload())
        },
        Event::ApprovalNeeded(endpoint) => Kind::ApprovalNeeded.saying(endpoint),
        Event::SignedOut => Kind::SignedOut.bare(),
        Event::Overflow(count) => Pending { value: saturated(count), ..Kind::Overflow.bare() },
        Event::SessionEnded(end) => {
            let code = match end {
                SessionEnd::SignedInElsewhere => PulseSessionEnd::SignedInElsewhere,
                SessionEnd::Banned => PulseSessionEnd::Banned,
                _ => PulseSessionEnd::Kicked,
            };
            Pending { code: code as i64, ..Kind::SessionEnded.saying(end) }
        }
        Event::ProfileNeeded { address, version, .. } => {
            Pending { value: version.into(), ..Kind::ProfileNeeded.about(address) }
        }
        _ => return None,
    })
}

fn flatten_peer(event: PeerEvent) -> Option<Pending> {
    use PulseEventKind as Kind;
    Some(match event {
        PeerEvent::Joined(peer) => Kind::PeerJoined.about(peer),
        PeerEvent::Left(peer) => Kind::PeerLeft.about(peer),
        PeerEvent::SourceChanged(peer, source) => {
            Pending { code: PulseSource::from(source) as i64, ..Kind::SourceChanged.about(peer) }
        }
        PeerEvent::EmoteStarted(peer, emote) => Pending {
            id: emote.id().into(),
            code: emote.mask().unwrap_or(0).into(),
            value: emote.is_looping().map_or(-1, i64::from),
            ..Kind::EmoteStarted.about(peer)
        },
        PeerEvent::EmoteStopped(peer) => Kind::EmoteStopped.about(peer),
        PeerEvent::ProfileVersion(peer, version) => {
            Pending { value: version.into(), ..Kind::ProfileVersion.about(peer) }
        }
        PeerEvent::ProfileChanged(peer) => Kind::ProfileChanged.about(peer),
        PeerEvent::PositionLost(peer) => Kind::PositionLost.about(peer),
        PeerEvent::Overflow(count) => Pending { value: saturated(count), ..Kind::Overflow.bare() },
        _ => return None,
    })
}

fn flatten_scene(event: SceneEvent) -> Option<Pending> {
    use PulseEventKind as Kind;
    Some(match event {
        SceneEvent::CurrentChanged { scene, .. } => {
            Pending { id: scene.unwrap_or_default(), ..Kind::CurrentSceneChanged.bare() }
        }
        SceneEvent::Entered { scene: id, address, entity, .. } => {
            Pending { id, value: u32::from(entity).into(), ..Kind::SceneEntered.about(address) }
        }
        SceneEvent::Left { scene: id, address, .. } => {
            Pending { id, ..Kind::SceneLeft.about(address) }
        }
        SceneEvent::Overflow { scene: id, address, .. } => {
            Pending { id, ..Kind::SceneOverflow.about(address) }
        }
        _ => return None,
    })
}

fn flatten_room(event: RoomEvent) -> Option<Pending> {
    use PulseEventKind as Kind;
    Some(match event {
        RoomEvent::RealmKnown(realm) => Kind::RealmKnown.saying(realm.name()),
        RoomEvent::State { room, state } => {
            Pending { code: room_code(room), ..Kind::RoomState.saying(state.as_str()) }
        }
        RoomEvent::SceneRoomReady { scene_id: id, ready } => {
            Pending { id, value: ready.into(), ..Kind::SceneRoomReady.bare() }
        }
        RoomEvent::Message { peer, message: Message::Reaction(reaction), .. } => Pending {
            code: reaction.emoji.into(),
            value: reaction.count.into(),
            ..Kind::Reaction.about(peer)
        },
        RoomEvent::Message { peer, message: Message::ChatReaction(reaction), .. } => Pending {
            code: reaction.emoji.into(),
            id: reaction.message_id,
            ..Kind::ChatReaction.about(peer)
        },
        RoomEvent::PeerMetadata { room, peer, metadata: text } => {
            Pending { code: room_code(room), text, ..Kind::PeerMetadata.about(peer) }
        }
        RoomEvent::RoomMetadata { room, metadata } => {
            Pending { code: room_code(room), ..Kind::RoomMetadata.saying(metadata) }
        }
        RoomEvent::Failed { part, error, retry_in, .. } => Pending {
            id: part.as_str().into(),
            value: retry_in.map_or(-1, |pause| saturated(pause.as_millis())),
            ..Kind::RoomFailed.saying(error)
        },
        RoomEvent::Stopped(error) => Kind::RoomsStopped.saying(error),
        RoomEvent::Refused { room, scene_id, refusal, .. } => Pending {
            code: room_code(room),
            id: scene_id.unwrap_or_default(),
            value: refusal_code(refusal),
            ..Kind::Refused.saying(refusal)
        },
        RoomEvent::SceneAccess { scene_id: id, access, .. } => {
            let (value, text) = match access {
                SceneAccess::Allowed => (0, String::new()),
                SceneAccess::Refused(refusal) => (refusal_code(refusal), refusal.to_string()),
                SceneAccess::Unknown(error) => (-1, error.to_string()),
                _ => (-1, String::new()),
            };
            Pending { id, value, text, ..Kind::SceneAccess.bare() }
        }
        RoomEvent::SceneServer { room, is_present, .. } => {
            Pending { code: room_code(room), value: is_present.into(), ..Kind::SceneServer.bare() }
        }
        RoomEvent::Packet(packet) => Pending {
            address: packet.sender().and_then(Sender::player).map(Into::into).unwrap_or_default(),
            code: room_code(packet.room()),
            value: (packet.delivery() == Delivery::Reliable).into(),
            data: packet.bytes().clone(),
            ..Kind::Packet.saying(packet.identity())
        },
        RoomEvent::PrivateChatState(state) => Kind::PrivateChatState.saying(state.as_str()),
        RoomEvent::ChannelChat { channel, author, chat, .. } => {
            Pending { data: community_of(channel), ..Kind::ChannelChat.of_line(author, &chat) }
        }
        RoomEvent::ChannelReaction { channel, author, reaction, .. } => Pending {
            code: reaction.emoji.into(),
            id: reaction.message_id,
            data: community_of(channel),
            ..Kind::ChannelReaction.about(author)
        },
        _ => return None,
    })
}
