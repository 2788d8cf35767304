//! Builds what a server sends, and reads what a client sends.

use std::time::Duration;

use prost::Message as _;
use pulse_core::{Address, Instant, UnixTime, WallClock};
use pulse_proto::pulse::server_message::Message;
use pulse_proto::pulse::*;

pub(crate) const ORIGIN_PARCEL: i32 = 48_488;
pub(crate) const CALENDAR: WallClock =
    WallClock::new(Instant::START, UnixTime::from_millis(1_800_000_000_000));
pub(crate) const ADA: Address = Address::from_bytes([0xad; 20]);
pub(crate) const BO: Address = Address::from_bytes([0xb0; 20]);

pub(crate) fn at(millis: u64) -> Instant {
    Instant::from_start(Duration::from_millis(millis))
}

pub(crate) fn encode(message: Message) -> Vec<u8> {
    ServerMessage { message: Some(message) }.encode_to_vec()
}

pub(crate) fn decode(bytes: &[u8]) -> client_message::Message {
    ClientMessage::decode(bytes).expect("protobuf").message.expect("not empty")
}

/// Standing in parcel 0,0 with this x code.
pub(crate) fn state(position_x: u32) -> PlayerState {
    PlayerState { parcel_index: ORIGIN_PARCEL, position_x, state_flags: 1, ..Default::default() }
}

pub(crate) fn verdict(error: Option<&str>) -> Message {
    Message::Handshake(HandshakeResponse { success: error.is_none(), error: error.map(Into::into) })
}

pub(crate) fn join(
    subject_id: u32,
    wallet: impl ToString,
    realm: &str,
    sequence: u32,
    state: PlayerState,
) -> Message {
    let state = Some(PlayerStateFull { subject_id, sequence, server_tick: 0, state: Some(state) });
    Message::PlayerJoined(PlayerJoined {
        user_id: wallet.to_string(),
        profile_version: 0,
        state,
        realm: realm.into(),
    })
}

pub(crate) fn leave(subject_id: u32) -> Message {
    Message::PlayerLeft(PlayerLeft { subject_id })
}

pub(crate) fn full(subject_id: u32, sequence: u32, state: PlayerState) -> Message {
    Message::PlayerStateFull(PlayerStateFull {
        subject_id,
        sequence,
        server_tick: 0,
        state: Some(state),
    })
}

pub(crate) fn teleport(subject_id: u32, sequence: u32, realm: &str, state: PlayerState) -> Message {
    Message::Teleported(TeleportPerformed {
        subject_id,
        sequence,
        server_tick: 0,
        state: Some(state),
        realm: realm.into(),
    })
}

pub(crate) fn emote(subject_id: u32, sequence: u32, id: &str, state: PlayerState) -> Message {
    let (emote_id, player_state) = (id.into(), Some(state));
    Message::EmoteStarted(EmoteStarted {
        subject_id,
        sequence,
        emote_id,
        player_state,
        ..Default::default()
    })
}

pub(crate) fn delta(
    subject_id: u32,
    baseline_seq: u32,
    new_seq: u32,
    fill: impl FnOnce(&mut PlayerStateDeltaTier0),
) -> Message {
    let mut delta =
        PlayerStateDeltaTier0 { subject_id, baseline_seq, new_seq, ..Default::default() };
    fill(&mut delta);
    Message::PlayerStateDelta(delta)
}
