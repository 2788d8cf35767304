//! The wallets that the player has blocked or muted, and what of theirs is kept from the application.

use super::{Client, Event};
use crate::rooms::RoomEvent;
use crate::roster::{Peer, PeerEvent};
use crate::{Address, Instant};

/// Blocking and muting. Both lists are local: nobody is told, and a change of realm keeps them.
impl Client {
    /// Replaces the list of blocked wallets. Their avatars, chat, reactions and voices are hidden.
    ///
    /// A player who is here leaves when blocked, for the application and the scenes alike, and
    /// joins again when unblocked. Scene messages still arrive, because a scene's shared state
    /// needs every copy's changes.
    pub fn set_blocked(&mut self, now: Instant, wallets: impl IntoIterator<Item = Address>) {
        for address in self.roster.set_hidden(crate::gather(wallets)) {
            let Some(peer) = self.roster.peer(address) else { continue };
            if self.roster.is_hidden(address) {
                self.scenes.handle_gone(address);
                self.events.push(Event::Peer(PeerEvent::Left(address)));
                continue;
            }
            self.events.push(Event::Peer(PeerEvent::Joined(address)));
            if let Some(profile) = peer.profile() {
                self.scenes.handle_profile(address, profile);
                self.events.push(Event::Peer(PeerEvent::ProfileChanged(address)));
            }
            self.scene_feed.handle_visibility(peer, &mut self.scenes);
            if let Some(emote) = peer.emote() {
                self.scene_emotes.start_remote(address, emote, &mut self.scenes);
                self.events.push(Event::Peer(PeerEvent::EmoteStarted(address, emote.clone())));
            }
        }
        self.route(now);
    }

    /// Replaces the list of muted wallets. Their chat and voices are hidden; their avatars stay.
    pub fn set_muted(&mut self, wallets: impl IntoIterator<Item = Address>) {
        self.muted = crate::gather(wallets);
    }

    /// Whether the wallet is [blocked](Self::set_blocked).
    pub fn is_blocked(&self, address: Address) -> bool {
        self.roster.is_hidden(address)
    }

    /// Whether the wallet is blocked or [muted](Self::set_muted), so is not to be heard.
    pub fn is_silenced(&self, address: Address) -> bool {
        self.is_blocked(address) || self.muted.contains(&address)
    }

    /// The remote player with this address, unless they are blocked.
    pub fn peer(&self, address: Address) -> Option<&Peer> {
        self.roster.peer(address).filter(|_| !self.is_blocked(address))
    }

    /// Queues an event that a peer may have caused, unless the lists hide it.
    pub(super) fn tell(&mut self, event: Event) {
        let is_hidden = match &event {
            Event::Chat(author, _) | Event::Room(RoomEvent::ChannelChat { author, .. }) => {
                self.is_silenced(*author)
            }
            other => subject_of(other).is_some_and(|subject| self.is_blocked(subject)),
        };
        if !is_hidden {
            self.events.push(event);
        }
    }
}

/// The player whom an event shows.
fn subject_of(event: &Event) -> Option<Address> {
    match event {
        Event::Peer(
            PeerEvent::Joined(peer)
            | PeerEvent::Left(peer)
            | PeerEvent::SourceChanged(peer, _)
            | PeerEvent::PositionLost(peer)
            | PeerEvent::EmoteStarted(peer, _)
            | PeerEvent::EmoteStopped(peer)
            | PeerEvent::ProfileChanged(peer)
            | PeerEvent::ProfileVersion(peer, _),
        )
        | Event::ProfileNeeded { address: peer, .. }
        | Event::Room(
            RoomEvent::Message { peer, .. }
            | RoomEvent::PeerMetadata { peer, .. }
            | RoomEvent::ChannelReaction { author: peer, .. },
        ) => Some(*peer),
        Event::Room(RoomEvent::Packet(packet)) => packet.sender()?.player(),
        _ => None,
    }
}
