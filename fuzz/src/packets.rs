//! One rfc4 packet of each kind.

use std::time::Duration;

use pulse_core::profile::Profile;
use pulse_core::rooms::rfc4::*;
use pulse_core::{Address, AvatarState, Emote};
use pulse_proto::prost::Message as _;
use pulse_proto::rfc4::{MovementCompressed, Packet, packet};

use crate::TODAY;
use crate::watched::SCENE;

/// The player who sends them.
pub const SENDER: Address = Address::from_bytes([0xbb; 20]);

/// A profile with every part, as JSON.
pub fn profile() -> String {
    let mut profile = Profile::new("Bob");
    profile.skin_color = Some([0.5; 3]);
    profile.wearables = vec!["urn:hat".into()];
    profile.emotes = vec![String::new(), "wave".into()];
    profile.to_json(SENDER)
}

/// The packets.
pub fn all() -> Vec<Vec<u8>> {
    let mut state = AvatarState::at([4.0, 1.0, 4.0]);
    (state.velocity, state.yaw, state.movement_blend) = ([1.0; 3], 90.0, 1.0);
    (state.head_yaw, state.head_pitch, state.point_at) = (Some(9.0), Some(9.0), Some([2.0; 3]));
    let timestamp = Duration::from_secs(2);
    let messages = [
        Message::Position(Position::new(1, state.position, state.yaw)),
        Message::Movement(Movement::new(timestamp, state)),
        Message::Movement(Movement::new(timestamp + Duration::from_millis(100), state)),
        Message::EmoteStarted { id: 1, timestamp, emote: Emote::new("wave").with_mask(1) },
        Message::EmoteStopped { id: 1, timestamp },
        Message::Chat(Chat::new("hello", TODAY)),
        Message::Reaction(Reaction::new(1, 2, timestamp)),
        Message::ChatReaction(ChatReaction::new(1, "line", Some(SENDER))),
        Message::ProfileVersion(1),
        Message::ProfileRequest { address: SENDER, version: 1 },
        Message::ProfileResponse(ProfileResponse::new(profile(), "").expect("a profile")),
        Message::Scene(SceneMessage::new(SCENE, SceneMessageKind::Text, "data")),
    ];
    let message = Some(packet::Message::MovementCompressed(MovementCompressed {
        temporal_data: 0x1234_5678,
        movement_data: 0x1234_5678_9abc_b0b0,
        head_sync_data: 0x1234,
        point_at_data: 0x1234_5678,
    }));
    let compressed = Packet { message, protocol_version: 100 }.encode_to_vec();
    let plain = messages.iter().map(|message| message.encode().expect("it is valid").to_vec());
    plain.chain([compressed]).collect()
}
