//! Offers and answers. At most one offer of ours is in flight; what changes meanwhile goes into
//! the next.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use livekit_protocol::signal_request::Message as Request;
use livekit_protocol::{MediaSectionsRequirement, SessionDescription};

use super::io::{Changes, Description, Output};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// The server reuses the sections of tracks that ended, so this is far above what a room needs.
pub(super) const MAX_SECTIONS: usize = 256;

/// An audio stream that the server sends: its SSRC and the sid of its track.
pub(super) type Stream = (u32, String);

/// The offer and answer in force on one connection.
#[derive(Clone, Default)]
pub(super) struct Exchange {
    pub(super) offer: Option<SessionDescription>,
    pub(super) answer: Option<SessionDescription>,
}

enum Offer {
    None,
    Creating,
    Sent { offer: SessionDescription, deadline: Instant },
}

pub(super) struct Negotiation {
    offer: Offer,
    last_id: u32,
    /// What the next offer is to hold, and what the latest one held.
    next: Changes,
    latest: Changes,
    /// Whether the server needs an offer even if nothing of ours changed.
    is_requested: bool,
    receive_sections: usize,
    all_sections: usize,
    pub(super) publisher: Exchange,
    pub(super) subscriber: Exchange,
}

impl Negotiation {
    pub(super) fn new() -> Self {
        Self {
            offer: Offer::None,
            last_id: 0,
            next: Changes::default(),
            latest: Changes::default(),
            is_requested: true,
            receive_sections: 0,
            all_sections: 0,
            publisher: Exchange::default(),
            subscriber: Exchange::default(),
        }
    }

    /// With one connection, the server asks us to offer whenever its tracks change.
    pub(super) fn handle_requirement(&mut self, needed: MediaSectionsRequirement) {
        let audios = needed.num_audios as usize;
        // We offer no video, and the server would ask for it again after each answer.
        let has_changed = needed.num_videos == 0 && self.receive_sections > 0;
        if audios == 0 {
            self.is_requested |= has_changed;
        } else if matches!(self.offer, Offer::None) {
            // A count that ignores an offer in flight is skipped: the server sends a new one after
            // its answer.
            self.is_requested = true;
            self.next.receive_sections = self.next.receive_sections.saturating_add(audios);
        }
    }

    /// The socket is back. An offer in flight may or may not have arrived, so it is repeated
    /// before the one that restarts ICE.
    pub(super) fn resume(&mut self, now: Instant, outputs: &mut VecDeque<Output>) {
        self.next.restart_ice = true;
        if let Offer::Sent { offer, .. } = &self.offer {
            self.send(now, offer.sdp.clone(), outputs);
        }
    }

    /// Whether an ICE restart has yet to be answered.
    pub(super) fn is_restarting(&self) -> bool {
        self.next.restart_ice || self.latest.restart_ice && !matches!(self.offer, Offer::None)
    }

    /// Asks for an offer if one is needed and none is in flight.
    pub(super) fn advance(
        &mut self,
        microphone: Option<&str>,
        outputs: &mut VecDeque<Output>,
    ) -> Result<(), String> {
        let is_new_track = microphone != self.latest.microphone.as_deref();
        let is_needed = self.is_requested || self.next.restart_ice || is_new_track;
        if !is_needed || !matches!(self.offer, Offer::None) {
            return Ok(());
        }
        let sending = usize::from(is_new_track && microphone.is_some());
        if self.next.receive_sections.saturating_add(self.all_sections + sending) > MAX_SECTIONS {
            return Err(format!("the connection needs over {MAX_SECTIONS} media sections"));
        }
        self.latest = std::mem::take(&mut self.next);
        self.latest.microphone = microphone.map(String::from);
        self.receive_sections += self.latest.receive_sections;
        self.all_sections += self.latest.receive_sections + sending;
        (self.offer, self.is_requested) = (Offer::Creating, false);
        outputs.push_back(Output::CreateOffer(self.latest.clone()));
        Ok(())
    }

    pub(super) fn handle_local_offer(
        &mut self,
        now: Instant,
        sdp: String,
        outputs: &mut VecDeque<Output>,
    ) {
        if matches!(self.offer, Offer::Creating) {
            self.send(now, sdp, outputs);
        }
    }

    /// Takes the answer to the offer in flight, and no other.
    pub(super) fn handle_answer(
        &mut self,
        answer: SessionDescription,
    ) -> Option<(Description, Vec<Stream>)> {
        let Offer::Sent { offer, .. } = &self.offer else { return None };
        // Older servers do not number their answers.
        if answer.id != offer.id && answer.id != 0 {
            return None;
        }
        let read = read(&answer, self.publisher.answer.as_ref());
        self.publisher = Exchange { offer: Some(offer.clone()), answer: Some(answer) };
        self.offer = Offer::None;
        Some(read)
    }

    pub(super) fn handle_offer(&mut self, offer: SessionDescription) -> (Description, Vec<Stream>) {
        let read = read(&offer, self.subscriber.offer.as_ref());
        self.subscriber.offer = Some(offer);
        read
    }

    pub(super) fn handle_local_answer(&mut self, sdp: String, outputs: &mut VecDeque<Output>) {
        let Some(offer) = &self.subscriber.offer else { return };
        let answer = description("answer", sdp, offer.id);
        outputs.push_back(Request::Answer(self.subscriber.answer.insert(answer).clone()).into());
    }

    /// When the offer in flight must have its answer.
    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.offer {
            Offer::Sent { deadline, .. } => Some(deadline),
            _ => None,
        }
    }

    fn send(&mut self, now: Instant, sdp: String, outputs: &mut VecDeque<Output>) {
        self.last_id = self.last_id.wrapping_add(1);
        let offer = description("offer", sdp, self.last_id);
        outputs.push_back(Request::Offer(offer.clone()).into());
        self.offer = Offer::Sent { offer, deadline: now + ANSWER_TIMEOUT };
    }
}

fn description(kind: &str, sdp: String, id: u32) -> SessionDescription {
    SessionDescription { r#type: kind.into(), sdp, id, ..Default::default() }
}

/// Compares one of the server's descriptions with the one before, and lists its audio streams.
fn read(new: &SessionDescription, old: Option<&SessionDescription>) -> (Description, Vec<Stream>) {
    let changed = |name| old.is_some_and(|old| value(&old.sdp, name) != value(&new.sdp, name));
    let stream = |section: &str| {
        let is_silent = ["a=inactive", "a=recvonly"].iter().any(|a| value(section, a).is_some());
        if !section.starts_with("audio ") || is_silent {
            return None;
        }
        let ssrc = value(section, "a=ssrc:")?.split(' ').next()?.parse().ok()?;
        // Older servers send no map, and name the track only after the stream id.
        let track = match new.mid_to_track_id.get(value(section, "a=mid:")?) {
            Some(track) => track,
            None => value(section, "a=msid:")?.split(' ').nth(1)?,
        };
        Some((ssrc, track.to_owned()))
    };
    let streams: Vec<Stream> =
        new.sdp.split("\nm=").skip(1).filter_map(stream).take(MAX_SECTIONS).collect();
    let description = Description {
        sdp: new.sdp.clone(),
        restarts_ice: changed("a=ice-ufrag:"),
        is_migration: changed("a=fingerprint:"),
        ssrcs: streams.iter().map(|(ssrc, _)| *ssrc).collect(),
    };
    (description, streams)
}

/// The rest of the first line that starts with `prefix`.
fn value<'a>(sdp: &'a str, prefix: &str) -> Option<&'a str> {
    sdp.lines().find_map(|line| line.strip_prefix(prefix)).map(str::trim_end)
}
