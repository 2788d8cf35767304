//! Chat and reactions: nearby, in private and in communities.

use std::ffi::c_char;

use pulse_client::{Channel, Chat, ChatPrivacy, Client, Instant};

use super::address::{PulseAddress, read_address};
use super::{PulseClient, ask, call, tell};
use crate::memory::{self, Buffer, Out, optional_text};
use crate::status::{Failure, Outcome, PulseStatus};

/// The bytes that the id of one of our own lines of chat may take, with its final zero.
pub const PULSE_CHAT_ID_SIZE: u32 = 96;

unsafe fn send_line(
    client: *mut PulseClient,
    id: *mut c_char,
    send: impl FnOnce(&mut Client, Instant) -> Outcome<Chat>,
) -> PulseStatus {
    call(client, |client, now| {
        let line = send(client, now)?;
        match client.address().filter(|_| !id.is_null()) {
            Some(author) => {
                Buffer::for_text(id, PULSE_CHAT_ID_SIZE as usize, std::ptr::null_mut())?
                    .fill_text(&line.id(author))
            }
            None => Ok(()),
        }
    })
}

unsafe fn channel(player: *const PulseAddress, community: *const c_char) -> Outcome<Channel> {
    match (player.is_null(), optional_text(community, "community")?) {
        (false, None) => read_address(player).map(Channel::Private),
        (true, Some(id)) => Ok(Channel::Community(id.into())),
        _ => Err(Failure::invalid("give either a `player` or a `community`")),
    }
}

/// Sends a line of chat to the players nearby. `id` is null, or has `PULSE_CHAT_ID_SIZE` bytes for
/// the id by which reactions name the line.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_send_chat(
    client: *mut PulseClient,
    text: *const c_char,
    id: *mut c_char,
) -> PulseStatus {
    send_line(
        client,
        id,
        |client, now| Ok(client.send_chat_line(now, memory::text(text, "text")?)?),
    )
}

/// Shows `count` of an emoji above our avatar.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_send_reaction(
    client: *mut PulseClient,
    emoji: i32,
    count: i32,
) -> PulseStatus {
    call(client, |client, now| Ok(client.send_reaction(now, emoji, count)?))
}

/// Puts an emoji on the line of chat with this id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_send_chat_reaction(
    client: *mut PulseClient,
    emoji: i32,
    message_id: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        Ok(client.send_chat_reaction(now, emoji, memory::text(message_id, "message_id")?)?)
    })
}

/// Joins or leaves the room of private and community chat. It is off by default.
#[unsafe(no_mangle)]
pub extern "C" fn pulse_client_set_private_chat(
    client: *mut PulseClient,
    enabled: bool,
) -> PulseStatus {
    tell(client, |client, now| client.set_private_chat(now, enabled))
}

/// Writes whether a player wants private messages from friends only, or returns
/// `PULSE_STATUS_EMPTY` if they are not online.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_chat_privacy(
    client: *mut PulseClient,
    player: *const PulseAddress,
    only_friends: *mut bool,
) -> PulseStatus {
    ask(client, |client, _| {
        let out = Out::new(only_friends, "only_friends")?;
        let privacy = client.rooms().chat_privacy(read_address(player)?);
        Ok(privacy.map(|privacy| out.set(privacy == ChatPrivacy::OnlyFriends)))
    })
}

/// Sends a line to one `player` or to one `community`; the other is null. `id` is as for
/// `pulse_client_send_chat`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_send_channel_chat(
    client: *mut PulseClient,
    player: *const PulseAddress,
    community: *const c_char,
    text: *const c_char,
    id: *mut c_char,
) -> PulseStatus {
    send_line(client, id, |client, now| {
        let (channel, text) = (channel(player, community)?, memory::text(text, "text")?);
        Ok(client.send_channel_chat(now, &channel, text)?)
    })
}

/// Puts an emoji on a line in the chat with one `player` or one `community`; the other is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pulse_client_send_channel_reaction(
    client: *mut PulseClient,
    player: *const PulseAddress,
    community: *const c_char,
    emoji: i32,
    message_id: *const c_char,
) -> PulseStatus {
    call(client, |client, now| {
        let (channel, id) = (channel(player, community)?, memory::text(message_id, "message_id")?);
        Ok(client.send_channel_reaction(now, &channel, emoji, id)?)
    })
}
