//! The seam between connections and audio.
//!
//! A connection holds a [`RoomMedia`]. It says who publishes audio, follows the [`Plan`], sends the
//! microphone's frames and hands over the packets that arrive. It knows no codec, and nothing here
//! passes through the room inputs or the client.
#![cfg_attr(not(feature = "voice"), allow(dead_code, unreachable_pub))]

#[cfg(feature = "voice")]
mod hearing;
#[cfg_attr(not(feature = "voice"), path = "media/no_voice.rs")]
mod hub;
#[cfg(feature = "voice")]
mod socket;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use pulse_core::Address;
use pulse_core::text::Escaped;
use tokio::sync::{broadcast, watch};

pub(crate) use self::hub::Media;
#[cfg(not(feature = "voice"))]
pub(crate) use self::hub::SocketVoice;
#[cfg(feature = "voice")]
pub(crate) use self::{hearing::MAX_HEARD, hub::MicrophoneStatus, socket::SocketVoice};

/// Samples a second, of RTP timestamps and of all PCM that crosses this seam.
pub(crate) const SAMPLE_RATE: u32 = 48_000;
const STREAMER_SUFFIX: &str = "-streamer";
const MAX_IDENTITY_BYTES: usize = 256;

/// Where a voice comes from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Speaker {
    /// A player's microphone.
    Player(Address),
    /// A scene's live stream, by its LiveKit identity. It has no avatar and no position.
    Streamer(Arc<str>),
}

impl Speaker {
    /// The wallet, if this is a player.
    pub fn address(&self) -> Option<Address> {
        match self {
            Self::Player(address) => Some(*address),
            Self::Streamer(_) => None,
        }
    }

    /// The speaker with this LiveKit identity, or `None` if its audio is not for players.
    pub(crate) fn from_identity(identity: &str) -> Option<Self> {
        if identity.ends_with(STREAMER_SUFFIX) {
            return (identity.len() <= MAX_IDENTITY_BYTES).then(|| Self::Streamer(identity.into()));
        }
        identity.parse().ok().map(Self::Player)
    }
}

impl From<Address> for Speaker {
    fn from(address: Address) -> Self {
        Self::Player(address)
    }
}

impl From<&Self> for Speaker {
    fn from(speaker: &Self) -> Self {
        speaker.clone()
    }
}

/// The address, or the identity with control characters escaped.
impl fmt::Display for Speaker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Player(address) => address.fmt(f),
            Self::Streamer(identity) => Escaped(identity).fmt(f),
        }
    }
}

/// What one room is to do about audio. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Plan {
    pub(crate) microphone: MicrophoneState,
    /// Whom to subscribe to, of those named in [`RoomMedia::set_publishers`].
    pub(crate) subscriptions: BTreeSet<Speaker>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum MicrophoneState {
    /// This room carries no track of ours.
    #[default]
    Absent,
    /// The track is published and marked as muted.
    Muted,
    /// The track is published and carries frames.
    Live,
}

/// 20 ms of our microphone. Pauses produce no frames.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OutgoingFrame {
    /// One mono Opus packet.
    pub(crate) opus: Arc<[u8]>,
    /// The same audio, for a backend that encodes by itself.
    #[cfg(feature = "sdk")]
    pub(crate) pcm: Arc<[i16]>,
    /// The first sample's number. It rises through pauses and mutes too, and never goes back.
    pub(crate) timestamp: u64,
    /// As RFC 6464 has it: 0 for full scale, down to -127 dBov.
    pub(crate) level: i8,
    /// Whether this holds speech rather than background noise.
    pub(crate) voice_activity: bool,
    /// Whether a pause came before it.
    pub(crate) start_of_talkspurt: bool,
}

/// A packet as it arrived: late, twice, out of order or malformed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IncomingPacket<'a> {
    /// Tells this run of timestamps from others of the same speaker and room, as an SSRC does.
    pub(crate) stream: u32,
    pub(crate) sequence: u16,
    pub(crate) timestamp: u32,
    pub(crate) arrival: Instant,
    pub(crate) payload: Payload<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Payload<'a> {
    /// One Opus packet, without RED's wrapping.
    Opus(&'a [u8]),
    /// 10 ms of mono audio, from a backend that decodes by itself.
    #[cfg(feature = "sdk")]
    Pcm(&'a [i16]),
}

#[derive(Clone, Debug)]
pub(crate) enum MediaEvent {
    /// The [plan](RoomMedia::plan) changed.
    Plan,
    /// Send this if the track is up, and drop it otherwise. It comes only under a live plan.
    Frame(OutgoingFrame),
}

/// One connection's end of the seam. It outlives rejoins, and its speakers go when it is dropped.
pub(crate) struct RoomMedia {
    media: Media,
    /// The connection's serial number.
    room: u64,
    plan: watch::Receiver<Plan>,
    frames: broadcast::Receiver<OutgoingFrame>,
}

impl RoomMedia {
    /// The plan as it stands.
    pub(crate) fn plan(&self) -> Plan {
        self.plan.borrow().clone()
    }

    /// The next thing to act on. Cancelling it loses nothing. Frames that are not taken within
    /// 640 ms are dropped.
    pub(crate) async fn next(&mut self) -> MediaEvent {
        loop {
            tokio::select! {
                biased;
                Ok(()) = self.plan.changed() => return MediaEvent::Plan,
                frame = self.frames.recv() => {
                    if let Ok(frame) = frame
                        && self.plan.borrow().microphone == MicrophoneState::Live
                    {
                        return MediaEvent::Frame(frame);
                    }
                }
            }
        }
    }

    /// Says who has an audio track in this room now, muted or not. Call it on every change.
    pub(crate) fn set_publishers(&self, publishers: impl IntoIterator<Item = Speaker>) {
        self.media.set_publishers(self.room, publishers);
    }

    /// Hands over a packet at once. One from a speaker who is not in the plan is dropped.
    pub(crate) fn receive(&self, speaker: &Speaker, packet: IncomingPacket<'_>) {
        self.media.receive(self.room, speaker, packet);
    }
}

impl Drop for RoomMedia {
    fn drop(&mut self) {
        self.media.close_room(self.room);
    }
}
