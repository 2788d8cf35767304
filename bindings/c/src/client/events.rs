//! The client's events, as C sees them.

mod flatten;

use std::ffi::c_char;

pub(super) use self::flatten::Pending;
use self::flatten::flatten;
use super::address::PulseAddress;
use super::{PulseClient, call_holding};
use crate::memory::{Buffer, Out};
use crate::status::PulseStatus;

/// What happened, and which fields of the event say more. Skip kinds that you do not know.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PulseEventKind {
    /// The player `address` is here.
    PeerJoined = 1,
    /// The player `address` is gone.
    PeerLeft = 2,
    /// The `PulseSource` in `code` drives the avatar of `address` from now on.
    SourceChanged = 3,
    /// `address` began the emote `id`, with the mask `code`. `value` is 1 if it loops, 0 if not, or -1.
    EmoteStarted = 4,
    /// The emote of `address` ended.
    EmoteStopped = 5,
    /// `address` announced the profile version `value`.
    ProfileVersion = 6,
    /// The name or profile of `address` has changed.
    ProfileChanged = 7,
    /// `address` is still here, but has no pose for now.
    PositionLost = 8,
    /// The profile of `address` is wanted, in version `value` or, if that is 0, in any.
    ProfileNeeded = 9,
    /// `address` said `text`, at `value` milliseconds since 1970. Reactions name the line by `id`.
    Chat = 10,
    /// `address` shows the emoji `code`, `value` times.
    Reaction = 11,
    /// `address` put the emoji `code` on the line `id`.
    ChatReaction = 12,
    /// The sender `text` sent `data` to the scene `id`. `code` is a `PulseSceneMessageKind`, and
    /// `address` is zero unless the sender is a player.
    SceneMessage = 13,
    /// We now stand in the scene `id`, or in none if it is empty.
    CurrentSceneChanged = 14,
    /// The scene `id` sees `address` as the entity `value`.
    SceneEntered = 15,
    /// The scene `id` no longer sees `address`.
    SceneLeft = 16,
    /// The scene `id` has no entity left for `address`.
    SceneOverflow = 17,
    /// Messages of the scene `id` can travel if `value` is 1, and cannot if it is 0.
    SceneRoomReady = 18,
    /// The Pulse server accepted us.
    PulseEstablished = 19,
    /// The Pulse link, or an attempt at one, ended for the reason `text`.
    PulseLost = 20,
    /// The realm has answered, and its name is `text`.
    RealmKnown = 21,
    /// The `PulseRoom` in `code` is in the state `text`, such as `connected`.
    RoomState = 22,
    /// The service `id` failed for the reason `text`. It is tried again in `value` milliseconds, or
    /// never if that is -1.
    RoomFailed = 23,
    /// Every room was left for the reason `text`.
    RoomsStopped = 24,
    /// The metadata of `address` in the `PulseRoom` in `code` is `text`.
    PeerMetadata = 25,
    /// The metadata of the `PulseRoom` in `code` is `text`.
    RoomMetadata = 26,
    /// Sign `text`, and answer with the ticket `value`.
    SignatureNeeded = 27,
    /// The signer refused or took too long, as `text` says. It will be asked again.
    SignerFailed = 28,
    /// A link or a realm named the Pulse server `text`. Ask the user, then approve or reject it.
    ApprovalNeeded = 29,
    /// A link changed the deployment. Sign in again.
    SignedOut = 30,
    /// A server sent the player away. `code` is a `PulseSessionEnd`, and `text` says it in words.
    SessionEnded = 31,
    /// `value` events were dropped because too many waited, but no chat or scene message. Read the
    /// peers again.
    Overflow = 32,
    /// The `PulseRoom` in `code`, of the scene `id` if it has one, is closed to us. `value` is a
    /// `PulseRefusal`, and `text` says it in words.
    Refused = 33,
    /// The answer about the scene `id`. `value` is 0 if we may enter, a `PulseRefusal` if not, and
    /// -1 if the service gave no usable answer, for the reason `text`.
    SceneAccess = 34,
    /// A scene's server is in the `PulseRoom` in `code` if `value` is 1, and has left it if 0.
    SceneServer = 35,
    /// The sender `text` sent the packet `data` through the `PulseRoom` in `code`. `value` is 1 if it
    /// travelled reliably, and `address` is zero unless the sender is a player.
    Packet = 36,
    /// The room of private and community chat is in the state `text`, such as `connected`.
    PrivateChatState = 37,
    /// Like a chat event, in the community whose id is in `data` or, if that is empty, in private.
    ChannelChat = 38,
    /// Like a chat reaction, in the community whose id is in `data` or, if that is empty, in private.
    ChannelReaction = 39,
}

/// One of the two rooms that a client can be in.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulseRoom {
    /// The island, or the realm's main room.
    Realm = 1,
    /// The room of the scene that we stand in.
    Scene = 2,
}

/// Why a server ended the session.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulseSessionEnd {
    /// The wallet signed in on another device.
    SignedInElsewhere = 1,
    /// The wallet is banned.
    Banned = 2,
    /// A server or a moderator sent us away.
    Kicked = 3,
}

/// Why a place is closed to us. Trying again will not change it.
#[repr(u32)]
#[derive(Clone, Copy)]
pub enum PulseRefusal {
    /// The wallet is banned from this scene or world.
    Banned = 1,
    /// The wallet is banned from the whole platform.
    WalletBanned = 2,
    /// The world's password is wrong or missing.
    Password = 3,
    /// The place admits only certain wallets.
    NoAccess = 4,
    /// The service does not know the world or the scene.
    NotFound = 5,
    /// A moderator or the service removed us.
    Removed = 6,
}

/// Something to know or do. Its pointers lead into the caller's buffer, and are never null.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PulseClientEvent {
    /// What happened.
    kind: PulseEventKind,
    /// The player that it concerns.
    address: PulseAddress,
    /// A number.
    value: i64,
    /// A small number, or an enum's value.
    code: i64,
    /// The id of what it concerns, with a zero byte after it.
    id: *const c_char,
    /// The bytes in `id`.
    id_length: usize,
    /// Words, with a zero byte after them. A peer may have chosen them, and they may hold zeros.
    text: *const c_char,
    /// The bytes in `text`.
    text_length: usize,
    /// A payload.
    data: *const u8,
    /// The bytes in `data`.
    data_length: usize,
}

/// Takes the next event, or returns `PULSE_STATUS_EMPTY`. Its texts and data go into `buffer`. An
/// event that does not fit stays first in line, and `size` says what it needs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_poll_event(
    client: *mut PulseClient,
    event: *mut PulseClientEvent,
    buffer: *mut u8,
    capacity: usize,
    size: *mut usize,
) -> PulseStatus {
    call_holding(client, |client, _, held| {
        let (out, buffer) = (Out::new(event, "event")?, Buffer::new(buffer, capacity, size)?);
        if held.event.is_none() {
            let mut events = std::iter::from_fn(|| client.poll_event());
            held.event = events.find_map(|event| flatten(event, &mut held.tickets));
        }
        let Some(next) = &held.event else { return Ok(None) };
        let [id, text, data] =
            buffer.pack([next.id.as_bytes(), next.text.as_bytes(), &next.data])?;
        out.set(PulseClientEvent {
            kind: next.kind,
            address: next.address,
            value: next.value,
            code: next.code,
            id: id.cast(),
            id_length: next.id.len(),
            text: text.cast(),
            text_length: next.text.len(),
            data,
            data_length: next.data.len(),
        });
        held.event = None;
        Ok(Some(()))
    })
}
