//! What we tell a Pulse server about our own avatar, and when.
//!
//! ```
//! use pulse_core::link::Delivery;
//! use pulse_core::outbound::Outbound;
//! use pulse_core::{AvatarState, Instant, ParcelGrid};
//!
//! let now = Instant::START;
//! let mut outbound = Outbound::new(ParcelGrid::GENESIS_CITY);
//! outbound.set_realm(Some("main".parse()?));
//! outbound.set_state(now, &AvatarState::at([8.0, 0.0, 8.0]))?;
//! assert_eq!(outbound.poll_transmit(now), None); // kept until there is a link
//!
//! outbound.handle_established();
//! let sent: Vec<_> = std::iter::from_fn(|| outbound.poll_transmit(now)).collect();
//! let deliveries: Vec<_> = sent.iter().map(|(delivery, _)| *delivery).collect();
//! // The profile version, a teleport into the realm, and the first input.
//! assert_eq!(deliveries, [Delivery::Reliable, Delivery::Reliable, Delivery::Unreliable]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Calls only record the latest intent. Messages are made at the exit, from the difference
//! between that and what the server was told, so no order or rate of calls can break its limits.

mod cadence;
mod emote;

use std::time::Duration;

use bytes::Bytes;
use prost::Message as _;
use pulse_proto::pulse::client_message::Message;
use pulse_proto::pulse::{
    ClientMessage, EmoteStart, EmoteStop, HandshakeRequest, PlayerInitialState, PlayerStateInput,
    ProfileVersionAnnouncement, TeleportRequest,
};
use pulse_quant::ParcelGrid;

pub(crate) use self::cadence::Cadence;
use self::emote::Emotes;
pub use self::emote::{EmoteIdError, Playback};
use crate::bucket::Bucket;
use crate::link::Delivery;
use crate::rooms::rfc4::Movement;
use crate::settings::PulseRealm;
use crate::{AvatarState, Codes, Emote, Instant};

/// A server counts a longer packet as corrupt.
pub(crate) const MAX_PACKET_BYTES: usize = 4096;

/// Half of a server's burst and rate, which leaves room for a network that bunches packets.
const BURST: u32 = 8;
const REFILL: Duration = Duration::from_millis(100);

/// An avatar state held a NaN or an infinity, and was ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the avatar's {0} is not finite")]
pub struct NonFiniteError(&'static str);

/// Our avatar, as we want a Pulse server to have it.
#[derive(Debug)]
pub struct Outbound {
    grid: ParcelGrid,
    state: Option<AvatarState>,
    /// `None` without a state, and outside the grid.
    codes: Option<Codes>,
    outside_since: Option<Instant>,
    realm: Option<PulseRealm>,
    profile_version: u32,
    emotes: Emotes,
    is_established: bool,
    is_stalled: bool,
    sent: SentState,
    cadence: Cadence,
    inputs: Bucket,
    events: Bucket,
}

/// What the server on the current link has been told.
#[derive(Debug, Default)]
struct SentState {
    /// Where a teleport or the handshake has placed us.
    realm: Option<PulseRealm>,
    needs_teleport: bool,
    /// The number of the emote that it may think is playing.
    emote: Option<u64>,
    profile_version: Option<u32>,
}

/// A reliable message that has yet to be sent.
enum PendingMessage {
    Profile,
    Teleport(Codes),
    EmoteStart(Codes),
    EmoteStop,
}

impl Outbound {
    /// No state, no realm and no link, for a server that numbers `grid`.
    pub fn new(grid: ParcelGrid) -> Self {
        Self {
            grid,
            state: None,
            codes: None,
            outside_since: None,
            realm: None,
            profile_version: 0,
            emotes: Emotes::default(),
            is_established: false,
            is_stalled: false,
            sent: SentState::default(),
            cadence: Cadence::default(),
            inputs: Bucket::new(BURST, REFILL),
            events: Bucket::new(BURST, REFILL),
        }
    }

    /// Sets our avatar's state. Call it as often as you like, but not with a provisional position
    /// while loading. Outside the grid nothing is sent.
    pub fn set_state(&mut self, now: Instant, state: &AvatarState) -> Result<(), NonFiniteError> {
        check_finite(state)?;
        let codes = Codes::quantize(state, &self.grid);
        if codes != self.codes {
            self.cadence.note_change(self.state.as_ref(), state);
        }
        self.outside_since = codes.is_none().then(|| self.outside_since.unwrap_or(now));
        (self.state, self.codes) = (Some(*state), codes);
        Ok(())
    }

    /// Like [`Self::set_state`], and observers jump there instead of gliding.
    pub fn teleport(&mut self, now: Instant, state: &AvatarState) -> Result<(), NonFiniteError> {
        self.set_state(now, state)?;
        self.sent.needs_teleport = true;
        Ok(())
    }

    /// Takes our state as rfc4 movement, for an engine that already builds that for its rooms.
    pub fn set_movement(
        &mut self,
        now: Instant,
        movement: &Movement,
    ) -> Result<(), NonFiniteError> {
        self.set_state(now, &movement.state)?;
        self.sent.needs_teleport |= movement.is_instant;
        Ok(())
    }

    /// Sets the realm. Until there is one we neither see nor are seen.
    pub fn set_realm(&mut self, realm: Option<PulseRealm>) {
        // Explorers use this name while the real one is still loading.
        self.realm = realm.filter(|realm| realm.as_str() != "no_realm_name");
    }

    /// Sets the profile version, which is announced on each link and when it changes.
    pub fn set_profile_version(&mut self, version: u32) {
        self.profile_version = version;
    }

    /// Holds an emote until [`Self::set_emote_playing`] says that it plays. It replaces a held one.
    pub fn request_emote(&mut self, emote: Emote) -> Result<(), EmoteIdError> {
        self.emotes.request(emote)
    }

    /// Says whether the avatar is playing an emote; it may be called on every frame. `false`
    /// while a requested clip still loads does nothing.
    pub fn set_emote_playing(&mut self, now: Instant, playing: bool) -> Option<Playback> {
        self.emotes.set_playing(now, playing)
    }

    /// Ends the playing emote and discards a held one.
    pub fn stop_emote(&mut self) {
        self.emotes.stop();
    }

    /// Our latest state.
    pub fn state(&self) -> Option<&AvatarState> {
        self.state.as_ref()
    }

    /// Our realm.
    pub fn realm(&self) -> Option<&PulseRealm> {
        self.realm.as_ref()
    }

    /// The emote that is playing at `now`.
    pub fn emote(&self, now: Instant) -> Option<&Emote> {
        self.emotes.playing().filter(|playing| !playing.is_over(now)).map(|playing| &playing.emote)
    }

    /// Whether the server has us where we are, so that its other clients see us move.
    pub fn is_carried(&self) -> bool {
        self.can_send()
            && self.codes.is_some()
            && self.realm.is_some()
            && self.sent.realm == self.realm
    }

    /// Since when we have been outside the grid, if we are.
    pub fn outside_since(&self) -> Option<Instant> {
        self.outside_since
    }

    /// The handshake for a new link, given the signed headers as JSON. It places us, mid-emote
    /// if need be, whenever the realm and a position in the grid are known.
    pub fn handshake(&mut self, now: Instant, signed_headers: &str) -> Bytes {
        self.handle_link_lost();
        self.emotes.expire(now);
        let request = |initial_state| {
            encode(Message::Handshake(HandshakeRequest {
                auth_chain: Bytes::copy_from_slice(signed_headers.as_bytes()),
                profile_version: wire_version(self.profile_version),
                initial_state,
            }))
        };
        let playing = self.emotes.playing();
        let placing =
            self.codes.zip(self.realm.as_ref()).map(|(codes, realm)| PlayerInitialState {
                state: Some(codes.to_wire()),
                realm: realm.as_str().to_owned(),
                emote_id: playing.map(|playing| playing.emote.id().to_owned()),
                emote_duration_ms: playing.and_then(|playing| playing.wire_duration(playing.since)),
                emote_start_offset_ms: playing.map(|playing| playing.wire_offset(now)),
                emote_mask: playing.and_then(|playing| playing.emote.mask()),
            });
        match placing.map(|placing| request(Some(placing))).filter(|m| m.len() <= MAX_PACKET_BYTES)
        {
            Some(message) => {
                self.sent.realm = self.realm.clone();
                self.sent.emote = playing.map(|playing| playing.number);
                message
            }
            None => request(None),
        }
    }

    /// The server accepted the handshake. Whatever has changed since is sent now.
    pub fn handle_established(&mut self) {
        self.is_established = true;
        self.cadence.restart();
    }

    /// The link ended. What we want is kept for the next.
    pub fn handle_link_lost(&mut self) {
        (self.is_established, self.is_stalled, self.sent) = (false, false, SentState::default());
    }

    /// Takes [`LinkInput::Stalled`](crate::link::LinkInput::Stalled). Nothing is sent during a stall.
    pub fn handle_stall(&mut self, is_stalled: bool) {
        self.is_stalled = is_stalled;
    }

    /// The next message to send.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<(Delivery, Bytes)> {
        if !self.can_send() {
            return None;
        }
        if let Some(ended) = self.emotes.expire(now) {
            // The server ends an emote itself if it was given the duration.
            self.sent.emote.take_if(|sent| {
                *sent == ended.number && ended.wire_duration(ended.since).is_some()
            });
        }
        if let Some(pending) = self.pending()
            && self.events.take(now)
        {
            return Some((Delivery::Reliable, encode(self.take_pending(now, pending)?)));
        }
        let codes = self.codes.filter(|_| self.input_due().is_some_and(|due| due <= now))?;
        self.inputs.take(now);
        self.cadence.note_sent(now);
        let input = PlayerStateInput { state: Some(codes.to_wire()) };
        Some((Delivery::Unreliable, encode(Message::Input(input))))
    }

    /// When to call [`Self::poll_transmit`] again.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let event = self.pending().map(|_| self.events.ready_at());
        let emote_end = self.emotes.playing().and_then(|playing| playing.end());
        [event, emote_end, self.input_due()].into_iter().flatten().min().filter(|_| self.can_send())
    }

    fn can_send(&self) -> bool {
        self.is_established && !self.is_stalled
    }

    /// Inputs wait behind a teleport, or observers would glide to its destination.
    fn input_due(&self) -> Option<Instant> {
        (self.is_carried() && !self.sent.needs_teleport)
            .then(|| self.cadence.due().max(self.inputs.ready_at()))
    }

    fn pending(&self) -> Option<PendingMessage> {
        let playing = self.emotes.playing().map(|playing| playing.number);
        let placeable = self.codes.filter(|_| self.realm.is_some());
        // Some servers ignore the handshake's version, so each link announces it again.
        if self.sent.profile_version.is_none() {
            Some(PendingMessage::Profile)
        } else if let Some(codes) =
            placeable.filter(|_| self.sent.needs_teleport || self.sent.realm != self.realm)
        {
            Some(PendingMessage::Teleport(codes))
        } else if let Some(codes) =
            placeable.filter(|_| playing.is_some() && playing != self.sent.emote)
        {
            Some(PendingMessage::EmoteStart(codes))
        } else if playing.is_none() && self.sent.emote.is_some() {
            Some(PendingMessage::EmoteStop)
        } else {
            (self.sent.profile_version != Some(self.profile_version))
                .then_some(PendingMessage::Profile)
        }
    }

    fn take_pending(&mut self, now: Instant, pending: PendingMessage) -> Option<Message> {
        Some(match pending {
            PendingMessage::Profile => {
                self.sent.profile_version = Some(self.profile_version);
                let version = wire_version(self.profile_version);
                Message::ProfileAnnouncement(ProfileVersionAnnouncement { version })
            }
            PendingMessage::Teleport(codes) => {
                (self.sent.realm, self.sent.needs_teleport) = (self.realm.clone(), false);
                // A teleport carries no heading, so an input follows it.
                self.cadence.restart();
                let state = codes.to_wire();
                Message::Teleport(TeleportRequest {
                    parcel_index: state.parcel_index,
                    position_x: state.position_x,
                    position_y: state.position_y,
                    position_z: state.position_z,
                    realm: self.realm.as_ref()?.as_str().to_owned(),
                })
            }
            PendingMessage::EmoteStart(codes) => {
                let playing = self.emotes.playing()?;
                self.sent.emote = Some(playing.number);
                Message::EmoteStart(EmoteStart {
                    emote_id: playing.emote.id().to_owned(),
                    duration_ms: playing.wire_duration(now),
                    player_state: Some(codes.to_wire()),
                    mask: playing.emote.mask(),
                })
            }
            PendingMessage::EmoteStop => {
                self.sent.emote = None;
                Message::EmoteStop(EmoteStop {})
            }
        })
    }
}

pub(crate) fn encode(message: Message) -> Bytes {
    ClientMessage { message: Some(message) }.encode_to_vec().into()
}

fn wire_version(version: u32) -> i32 {
    version.try_into().unwrap_or(i32::MAX)
}

fn check_finite(state: &AvatarState) -> Result<(), NonFiniteError> {
    let fields: [(_, &[f32]); 6] = [
        ("position", &state.position),
        ("velocity", &state.velocity),
        ("yaw", &[state.yaw]),
        ("animation blend", &[state.movement_blend, state.slide_blend]),
        ("head angle", &[state.head_yaw, state.head_pitch].map(Option::unwrap_or_default)),
        ("point_at", &state.point_at.unwrap_or_default()),
    ];
    let bad = fields.iter().find(|(_, values)| !values.iter().all(|value| value.is_finite()));
    bad.map_or(Ok(()), |(name, _)| Err(NonFiniteError(name)))
}
