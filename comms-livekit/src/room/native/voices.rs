//! Joins the signalling machine, which knows identities and streams, to the media seam, which
//! knows speakers.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::peer::AudioPacket;
use crate::media::{MediaEvent, MicrophoneState, RoomMedia, Speaker};
use crate::room::signalling::{Publish, Signalling};

/// Opus's shortest frame lasts 2.5 ms, so no audio needs more than a packet in this time.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(2);
/// How far ahead of that rate a stream may run, as it does when a stalled path recovers.
const BURST: Duration = Duration::from_secs(3);

pub(super) struct Voices {
    media: RoomMedia,
    publishers: Vec<(String, Speaker)>,
    /// By SSRC.
    streams: BTreeMap<u32, Stream>,
}

struct Stream {
    speaker: Speaker,
    pace: Pace,
    highest_sequence: Option<u64>,
}

/// When a stream's packets so far would have arrived at the highest rate.
struct Pace(Instant);

impl Pace {
    fn allows(&mut self, arrival: Instant) -> bool {
        self.0 = self.0.max(arrival) + SHORTEST_INTERVAL;
        self.0 <= arrival + BURST
    }
}

impl Voices {
    pub(super) fn new(media: RoomMedia) -> Self {
        Self { media, publishers: Vec::new(), streams: BTreeMap::new() }
    }

    pub(super) async fn next(&mut self) -> MediaEvent {
        self.media.next().await
    }

    pub(super) fn follow_plan(&self, now: Instant, machine: &mut Signalling) {
        let plan = self.media.plan();
        let microphone = match plan.microphone {
            MicrophoneState::Absent => Publish::Nothing,
            MicrophoneState::Muted => Publish::Muted,
            MicrophoneState::Live => Publish::Live,
        };
        machine.set_microphone(now, microphone);
        let wanted = self.publishers.iter().filter(|(_, who)| plan.subscriptions.contains(who));
        machine.set_subscriptions(now, wanted.map(|(identity, _)| identity.clone()).collect());
    }

    pub(super) fn set_publishers(&mut self, identities: Vec<String>) {
        let named = |identity: String| Speaker::from_identity(&identity).map(|who| (identity, who));
        self.publishers = identities.into_iter().filter_map(named).collect();
        self.media.set_publishers(self.publishers.iter().map(|(_, who)| who.clone()));
    }

    pub(super) fn set_streams(&mut self, now: Instant, streams: Vec<(u32, String)>) {
        let mut earlier = std::mem::take(&mut self.streams);
        for (ssrc, identity) in streams {
            let Some(speaker) = Speaker::from_identity(&identity) else { continue };
            let kept = earlier.remove(&ssrc).filter(|stream| stream.speaker == speaker);
            let new = Stream { speaker, pace: Pace(now), highest_sequence: None };
            self.streams.insert(ssrc, kept.unwrap_or(new));
        }
    }

    pub(super) fn receive(&mut self, packet: &AudioPacket, machine: &mut Signalling) {
        let Some(stream) = self.streams.get_mut(&packet.ssrc) else { return };
        if !stream.pace.allows(packet.arrival) {
            tracing::warn!(
                "{} floods the room with audio, and is not heard for now",
                stream.speaker
            );
            self.streams.remove(&packet.ssrc);
            return machine.handle_flood(packet.arrival, packet.ssrc);
        }
        let is_next = stream.highest_sequence.is_some_and(|last| packet.sequence == last + 1);
        stream.highest_sequence = stream.highest_sequence.max(Some(packet.sequence));
        packet.unpack(!is_next, |opus| self.media.receive(&stream.speaker, opus));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_opus_is_no_flood_and_a_quiet_hour_earns_no_larger_burst() {
        let start = Instant::now();
        let mut pace = Pace(start);
        assert!(
            (0..100_000).all(|number| pace.allows(start + Duration::from_micros(2500) * number))
        );
        let later = start + Duration::from_secs(3600);
        assert_eq!((0..10_000).position(|_| !pace.allows(later)), Some(1500));
    }
}
