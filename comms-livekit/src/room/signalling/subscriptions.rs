//! Others' audio: which tracks we ask for, and whose each incoming stream is.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use livekit_protocol::UpdateSubscription;
use livekit_protocol::signal_request::Message as Request;

use super::io::Output;
use super::negotiation::Stream;
use super::roster::Roster;

pub(super) const MAX_SUBSCRIPTIONS: usize = 64;
/// How long someone whose stream flooded us stays unsubscribed.
pub(super) const FLOOD_PENALTY: Duration = Duration::from_secs(60);
const MAX_BARRED: usize = 256;

#[derive(Default)]
pub(super) struct Subscriptions {
    wanted: BTreeSet<String>,
    /// Identities that flooded us, each until when, the earliest first.
    barred: VecDeque<(Instant, String)>,
    /// The identity behind each track that we have asked for.
    tracks: BTreeMap<String, String>,
    /// What the server's latest description declares.
    declared: Vec<Stream>,
    /// Whether `declared` has yet to be checked for tracks that we did not ask for.
    is_unchecked: bool,
    told_publishers: Vec<String>,
    told_streams: Vec<(u32, String)>,
    is_stale: bool,
}

impl Subscriptions {
    pub(super) fn set(&mut self, identities: BTreeSet<String>) {
        (self.wanted, self.is_stale) = (identities, true);
    }

    pub(super) fn declare(&mut self, streams: Vec<Stream>) {
        (self.declared, self.is_unchecked, self.is_stale) = (streams, true, true);
    }

    pub(super) fn bar(&mut self, now: Instant, ssrc: u32) {
        if let Some((_, identity)) = self.told_streams.iter().find(|(known, _)| *known == ssrc) {
            if self.barred.len() == MAX_BARRED {
                self.barred.pop_front();
            }
            self.barred.push_back((now + FLOOD_PENALTY, identity.clone()));
            self.is_stale = true;
        }
    }

    /// The session is gone, and its subscriptions with it.
    pub(super) fn reset(&mut self, outputs: &mut VecDeque<Output>) {
        self.tracks.clear();
        self.declare(Vec::new());
        self.tell_streams(outputs);
    }

    /// All that we have asked for, to be repeated when a session is resumed.
    pub(super) fn state(&self) -> UpdateSubscription {
        update(self.tracks.keys().cloned().collect(), true)
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.barred.front().map(|(until, _)| *until)
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        while self.deadline().is_some_and(|until| now >= until) {
            self.barred.pop_front();
            self.is_stale = true;
        }
    }

    /// Asks the server for whatever differs from what is wanted.
    pub(super) fn advance(&mut self, roster: &mut Roster, outputs: &mut VecDeque<Output>) {
        if roster.take_tracks_changed() {
            self.is_stale = true;
            let publishers: Vec<String> = roster.publishers().map(String::from).collect();
            if publishers != self.told_publishers {
                self.told_publishers.clone_from(&publishers);
                outputs.push_back(Output::Publishers(publishers));
            }
        }
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        let tracks: BTreeMap<String, String> = (self.wanted.iter())
            .filter(|&identity| self.barred.iter().all(|(_, barred)| barred != identity))
            .filter_map(|identity| Some((roster.track_of(identity)?.into(), identity.clone())))
            .take(MAX_SUBSCRIPTIONS)
            .collect();
        // A request to unsubscribe can be lost with a socket, and then the track is still declared.
        let declared = self.declared.iter().map(|(_, track)| track).filter(|_| self.is_unchecked);
        let held: BTreeSet<&String> = self.tracks.keys().chain(declared).collect();
        let dropped = held.into_iter().filter(|track| !tracks.contains_key(*track));
        let added = tracks.keys().filter(|track| !self.tracks.contains_key(*track));
        let updates =
            [update(dropped.cloned().collect(), false), update(added.cloned().collect(), true)];
        let updates = updates.into_iter().filter(|update| !update.track_sids.is_empty());
        outputs.extend(updates.map(|update| Request::Subscription(update).into()));
        (self.tracks, self.is_unchecked) = (tracks, false);
        self.tell_streams(outputs);
    }

    fn tell_streams(&mut self, outputs: &mut VecDeque<Output>) {
        let speaker = |(ssrc, track): &Stream| Some((*ssrc, self.tracks.get(track)?.clone()));
        let streams: Vec<_> = self.declared.iter().filter_map(speaker).collect();
        if streams != self.told_streams {
            self.told_streams.clone_from(&streams);
            outputs.push_back(Output::Streams(streams));
        }
    }
}

fn update(track_sids: Vec<String>, subscribe: bool) -> UpdateSubscription {
    UpdateSubscription { track_sids, subscribe, ..Default::default() }
}
