//! What a client tells the application.

use crate::connection::Loss;
use crate::identity::{SignError, SignRequest};
use crate::link::Endpoint;
use crate::rooms::RoomEvent;
use crate::rooms::rfc4::{Chat, SceneMessage, Sender};
use crate::roster::PeerEvent;
use crate::scene::SceneEvent;
use crate::{Address, SessionEnd};

/// Something the application should know or do.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// A remote player joined, left, emoted or changed.
    Peer(PeerEvent),
    /// A player said something. Escape it before showing it.
    Chat(Address, Chat),
    /// Another copy of the current scene, or of a global one, sent this. [`SceneMessage::for_scene`] frames it.
    SceneMessage(Sender, SceneMessage),
    /// A player entered or left a scene, or the current scene changed.
    Scene(SceneEvent),
    /// The Pulse server accepted us.
    PulseEstablished,
    /// The Pulse link or an attempt at one ended. The session's state says whether another follows.
    PulseLost(Loss),
    /// The signer refused a Pulse handshake or took too long. It is asked again in 2 s.
    SignerFailed(SignError),
    /// News of the realm and its rooms, reactions and metadata. What another variant or a
    /// [`Peer`](crate::roster::Peer) tells is not repeated here.
    Room(RoomEvent),
    /// Sign this and call [`Client::handle_signature`](crate::Client::handle_signature). Only a
    /// client that [signs externally](crate::Client::sign_in_external) asks.
    SignatureNeeded(SignRequest),
    /// A link or a realm named this Pulse server. Ask the user, then approve or reject it.
    ApprovalNeeded(Endpoint),
    /// A link changed the deployment, to which an identity is tied. Sign in again.
    SignedOut,
    /// This many events were dropped because too many were waiting. The peers, scenes and states
    /// are still right, so read those again. Chat, reactions and scene messages are never dropped.
    Overflow(u64),
    /// A server sent the player away, and Pulse and the rooms have both stopped. Tell the user, and
    /// offer [`Client::reclaim_session`](crate::Client::reclaim_session). A second one follows if
    /// what looked like a sign-in elsewhere turns out to be a ban.
    SessionEnded(SessionEnd),
    /// A peer's profile is missing or out of date, and there is no [service](crate::ProfileSource)
    /// or it fell short. An application with a source of its own fetches the profile and calls
    /// [`Client::set_peer_profile`](crate::Client::set_peer_profile). Others can ignore this.
    #[non_exhaustive]
    ProfileNeeded {
        /// Whose.
        address: Address,
        /// The version that they announced, or 0 for any.
        version: u32,
    },
}
