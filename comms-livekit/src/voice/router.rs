//! The network's side of listening: which packets count, and which outputs get them.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::channel::{self, Activity, Channel, Feed};
use super::codec::Decoder;
use super::output::MixerInlet;
use super::packet::Packet;
use crate::media::{IncomingPacket, SAMPLE_RATE, Speaker};

/// A speaker's other track is heard once this one has been silent for longer than DTX explains.
const HANDOVER_AFTER: Duration = Duration::from_millis(500);
/// Enough to know the copies that RED sends, even out of order.
const REMEMBERED_PACKETS: usize = 32;
/// A speaker may send twice as fast as time passes, and this much more at once.
const BURST: Duration = Duration::from_secs(1);
/// What a packet counts as at least, so that tiny ones are limited too.
const MIN_PACKET_LENGTH: Duration = Duration::from_millis(5);

/// How loud a speaker is to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gains {
    pub(crate) volume: f32,
    /// What distance leaves of it, in a mixer.
    pub(crate) fade: f32,
}

#[derive(Default)]
pub(crate) struct Router {
    heard: BTreeMap<Speaker, Heard>,
    outputs: Vec<(Speaker, Feed)>,
    mixers: Vec<(MixerInlet, BTreeMap<Speaker, Feed>)>,
    streams: u64,
}

struct Heard {
    gains: Gains,
    track: Option<Track>,
    /// When the speaker's allowance is whole again.
    rested_at: Option<Instant>,
    /// Tells whether they speak while no output decodes them.
    meter: Option<Box<Meter>>,
}

/// The one of a speaker's tracks that is played, who would sound twice if we shared two rooms.
struct Track {
    room: u64,
    id: u32,
    stream: u64,
    latest_arrival: Instant,
    recent: VecDeque<u32>,
}

struct Meter {
    decoder: Decoder,
    samples: Vec<f32>,
    activity: Activity,
}

impl Router {
    /// Says who is heard from now on. The others fade out at once.
    pub(crate) fn set_heard(&mut self, all: BTreeMap<Speaker, Gains>) {
        self.heard.retain(|speaker, _| all.contains_key(speaker));
        for (speaker, gains) in all {
            let new = Heard { gains, track: None, rested_at: None, meter: None };
            self.heard.entry(speaker).or_insert(new).gains = gains;
        }
        self.outputs.retain(|(_, feed)| !feed.is_closed());
        for (speaker, feed) in &self.outputs {
            feed.set_gain(self.volume(speaker));
        }
        self.mixers.retain(|(inlet, _)| !inlet.added.is_abandoned());
        for (inlet, feeds) in &mut self.mixers {
            feeds.retain(|speaker, feed| {
                let gains = self.heard.get(speaker).map(|heard| heard.gains);
                gains.inspect(|gains| feed.set_gain(gains.volume * gains.fade)).is_some()
            });
            while inlet.finished.pop().is_ok() {}
        }
    }

    pub(crate) fn heard(&self) -> impl Iterator<Item = &Speaker> {
        self.heard.keys()
    }

    pub(crate) fn hears(&self, speaker: &Speaker) -> bool {
        self.heard.contains_key(speaker)
    }

    pub(crate) fn is_speaking(&self, now: Instant, speaker: &Speaker) -> bool {
        let Some(heard) = self.heard.get(speaker) else { return false };
        let own = self.outputs.iter().filter(|output| output.0 == *speaker).map(|output| &output.1);
        let mixed = self.mixers.iter().filter_map(|(_, feeds)| feeds.get(speaker));
        own.chain(mixed).any(|feed| feed.is_speaking(now))
            || heard.meter.as_ref().is_some_and(|meter| meter.activity.is_speaking(now))
    }

    /// Lets other tracks take over at once from those in this room.
    pub(crate) fn close_room(&mut self, room: u64) {
        for heard in self.heard.values_mut() {
            heard.track.take_if(|track| track.room == room);
        }
    }

    /// Returns whether the packet is to be played.
    pub(crate) fn receive(
        &mut self,
        room: u64,
        speaker: &Speaker,
        incoming: IncomingPacket<'_>,
    ) -> bool {
        let Some(heard) = self.heard.get_mut(speaker) else { return false };
        let Some(packet) = heard.admit(room, incoming, &mut self.streams) else { return false };
        let (now, mut is_decoded) = (packet.arrival, false);
        let mut deliver = |feed: &mut Feed| {
            feed.push(&packet);
            is_decoded |= !feed.is_closed();
        };
        for (_, feed) in self.outputs.iter_mut().filter(|output| output.0 == *speaker) {
            deliver(feed);
        }
        for (inlet, feeds) in &mut self.mixers {
            let is_player = matches!(speaker, Speaker::Player(_));
            if is_player && !feeds.contains_key(speaker) && !inlet.added.is_full() {
                let (feed, channel) = channel::pair(now, heard.gains.volume * heard.gains.fade);
                _ = inlet.added.push(channel);
                feeds.insert(speaker.clone(), feed);
            }
            feeds.get_mut(speaker).map(&mut deliver);
        }
        if is_decoded {
            heard.meter = None;
        } else {
            let meter = heard.meter.get_or_insert_with(|| {
                let (decoder, activity) = (Decoder::new(), Activity::new(now));
                Box::new(Meter { decoder, samples: Vec::new(), activity })
            });
            packet.decode(&mut meter.decoder, &mut meter.samples);
            meter.activity.measure(now, &meter.samples);
        }
        true
    }

    pub(super) fn add_output(&mut self, now: Instant, speaker: Speaker) -> Box<Channel> {
        let (feed, channel) = channel::pair(now, self.volume(&speaker));
        self.outputs.retain(|(_, feed)| !feed.is_closed());
        self.outputs.push((speaker, feed));
        channel
    }

    pub(super) fn add_mixer(&mut self, inlet: MixerInlet) {
        self.mixers.push((inlet, BTreeMap::new()));
    }

    fn volume(&self, speaker: &Speaker) -> f32 {
        self.heard.get(speaker).map_or(0.0, |heard| heard.gains.volume)
    }
}

impl Heard {
    /// The packet, unless it is on another track, a copy, malformed or over the allowance.
    fn admit(
        &mut self,
        room: u64,
        incoming: IncomingPacket<'_>,
        streams: &mut u64,
    ) -> Option<Packet> {
        let (now, id) = (incoming.arrival, incoming.stream);
        self.track.take_if(|track| {
            (track.room, track.id) != (room, id) && track.latest_arrival + HANDOVER_AFTER < now
        });
        let track = self.track.get_or_insert_with(|| {
            *streams += 1;
            Track { room, id, stream: *streams, latest_arrival: now, recent: VecDeque::new() }
        });
        let rested_at = self.rested_at.map_or(now, |at| at.max(now));
        if (track.room, track.id) != (room, id)
            || rested_at > now + BURST
            || track.recent.contains(&incoming.timestamp)
        {
            return None;
        }
        let packet = Packet::new(track.stream, incoming)?;
        let length = Duration::from_secs(packet.samples as u64) / SAMPLE_RATE;
        self.rested_at = Some(rested_at + length.max(MIN_PACKET_LENGTH) / 2);
        track.latest_arrival = now;
        track.recent.truncate(REMEMBERED_PACKETS - 1);
        track.recent.push_front(packet.timestamp);
        Some(packet)
    }
}
