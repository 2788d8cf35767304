//! Who is in the room of private and community chat, and how its messages are addressed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::Address;
use crate::rooms::rfc4::{self, Decoder, Message};
use crate::rooms::{RoomEvent, SendError};

/// The room holds everyone who is online. Past this many, anyone may be there.
const MAX_MEMBERS: usize = 50_000;
const MAX_ROUTERS: usize = 16;
/// How the identity of the service that passes community chat on begins. The gatekeeper gives
/// players only their wallets as identities.
const ROUTER_PREFIX: &str = "message-router-";
const COMMUNITY_PREFIX: &str = "community:";
const MAX_NAME_BYTES: usize = 128;

/// A conversation that does not depend on where the players are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Channel {
    /// With this one player.
    Private(Address),
    /// With the members of the community that has this id.
    Community(String),
}

/// From whom a player wants private messages. The room does not enforce it: each client compares
/// it with its own list of friends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChatPrivacy {
    /// From anyone.
    #[default]
    All,
    /// From friends only.
    OnlyFriends,
}

#[derive(Debug, Default)]
pub(super) struct Members {
    players: BTreeMap<Address, ChatPrivacy>,
    routers: BTreeSet<String>,
}

impl Members {
    pub(super) fn insert(&mut self, identity: &str, metadata: &str) {
        if is_router(identity) && self.routers.len() < MAX_ROUTERS {
            self.routers.insert(identity.to_owned());
        } else if let Ok(address) = identity.parse()
            && (self.players.len() < MAX_MEMBERS || self.players.contains_key(&address))
        {
            let metadata: Value = serde_json::from_str(metadata).unwrap_or_default();
            let is_strict = metadata["private_messages_privacy"] == "only_friends";
            let privacy = if is_strict { ChatPrivacy::OnlyFriends } else { ChatPrivacy::All };
            self.players.insert(address, privacy);
        }
    }

    pub(super) fn remove(&mut self, identity: &str) {
        match identity.parse() {
            Ok(address) => _ = self.players.remove(&address),
            Err(_) => _ = self.routers.remove(identity),
        }
    }

    pub(super) fn privacy(&self, address: Address) -> Option<ChatPrivacy> {
        self.players.get(&address).copied()
    }

    /// The topic and the recipient of a message in this channel.
    pub(super) fn address(&self, channel: &Channel) -> Result<(String, String), SendError> {
        match channel {
            Channel::Private(to) => {
                // The driver's list is as long as ours, and routers take places in it.
                let is_cut = self.players.len() >= MAX_MEMBERS - MAX_ROUTERS;
                let may_be_online = is_cut || self.players.contains_key(to);
                may_be_online.then(|| (to.to_string(), to.to_string())).ok_or(SendError::Offline)
            }
            Channel::Community(id) => {
                rfc4::check_size("community id", id.len(), MAX_NAME_BYTES)?;
                let router = self.routers.first().ok_or(SendError::Offline)?;
                Ok((format!("{COMMUNITY_PREFIX}{id}"), router.clone()))
            }
        }
    }
}

fn is_router(identity: &str) -> bool {
    identity.starts_with(ROUTER_PREFIX) && identity.len() <= MAX_NAME_BYTES
}

/// The event for data that `sender` published under `topic`, unless it had no right to.
pub(super) fn read(me: Address, sender: &str, topic: &str, packet: &[u8]) -> Option<RoomEvent> {
    let (channel, author) = match topic.strip_prefix(COMMUNITY_PREFIX) {
        Some(id) if is_router(sender) && id.len() <= MAX_NAME_BYTES => {
            (Channel::Community(id.to_owned()), rfc4::forwarded_author(packet)?)
        }
        _ if topic.parse() == Ok(me) => sender.parse().map(|it| (Channel::Private(it), it)).ok()?,
        _ => return None,
    };
    match Decoder::default().decode(packet).ok()?? {
        Message::Chat(chat) => Some(RoomEvent::ChannelChat { channel, author, chat }),
        Message::ChatReaction(reaction) => {
            Some(RoomEvent::ChannelReaction { channel, author, reaction })
        }
        _ => None,
    }
}
