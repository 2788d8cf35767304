//! What the roster does with Pulse's news.

use std::time::Duration;

use super::{Peer, PeerEvent, Roster, Source, report_emote};
use crate::decoder::{Cause, DecoderEvent, Subject, Update};
use crate::motion::{Marks, Sample, ServerClock};
use crate::queue::EventQueue;
use crate::{Address, Codes, EmoteEnd, Instant};

/// Room movement counts as live until this many ticks have passed without any.
const LIVE_TICKS: u32 = 4;

/// What is known of the Pulse server's clock.
#[derive(Debug, Default)]
pub(super) struct PulseTime {
    clock: ServerClock,
    /// Our milliseconds less the freshest tick seen, wrapping. It dates emotes, for which any
    /// message will do: a still crowd sends no deltas.
    offset: Option<u32>,
}

impl PulseTime {
    /// A better estimate counts only if it is so by more than this.
    const RESOLUTION_MILLIS: i32 = 50;

    /// Returns whether this tick improves the estimate.
    #[inline]
    fn observe(&mut self, now: Instant, tick: u32) -> bool {
        let offset = now.wrapping_millis().wrapping_sub(tick);
        let gain = |known: u32| known.wrapping_sub(offset) as i32;
        let is_better = self.offset.is_none_or(|known| gain(known) > Self::RESOLUTION_MILLIS);
        if is_better {
            self.offset = Some(offset);
        }
        is_better
    }

    /// Tells a peer how long the emote that it was already playing has gone on.
    fn date_emote(&self, now: Instant, peer: &mut Peer) {
        if let Some((offset, tick)) = self.offset.zip(peer.emotes.earlier_start_tick) {
            let millis = now.wrapping_millis().wrapping_sub(offset).wrapping_sub(tick) as i32;
            peer.emotes.date_pulse_emote(now, Duration::from_millis(millis.max(0) as u64));
        }
    }

    /// Hands an avatar that the rooms drive back to Pulse, at the state that Pulse last gave it.
    pub(super) fn restore(
        &self,
        now: Instant,
        peer: &mut Peer,
        events: &mut EventQueue<PeerEvent>,
    ) {
        if let Some((tick, state)) = peer.gate.restore() {
            peer.push(now, &Sample::new(state, self.clock.stamp_state(now, tick)));
            peer.emotes.pulse_takes_over(now);
            events.push(PeerEvent::SourceChanged(peer.address(), Source::Pulse));
        }
    }
}

impl Roster {
    /// Takes a decoder's event. Returns the peer if it moved.
    pub fn handle_pulse(&mut self, now: Instant, event: &DecoderEvent) -> Option<&Peer> {
        self.handle_subject_event(now, event, |_| None)
    }

    /// Like [`Self::handle_pulse`], and looks up what an emote's event leaves out.
    pub(crate) fn handle_subject_event<'a>(
        &mut self,
        now: Instant,
        event: &DecoderEvent,
        subject: impl FnOnce(Address) -> Option<&'a Subject>,
    ) -> Option<&Peer> {
        match *event {
            DecoderEvent::Moved(mut update) => return self.handle_update(now, &mut update),
            DecoderEvent::Joined(address) => self.close_gate(now, address),
            DecoderEvent::Left(address) => self.open_gate(now, address),
            DecoderEvent::EmoteStarted(address, ref emote) => {
                let peer = self.peers.get_mut(address)?;
                let tick = subject(address).map(|subject| subject.emote_tick);
                let has_changed = peer.emotes.pulse_started(now, emote, tick);
                self.pulse_time.date_emote(now, peer);
                report_emote(&mut self.events, peer, has_changed);
            }
            DecoderEvent::EmoteStopped(address) => {
                let peer = self.peers.get_mut(address)?;
                let end =
                    subject(address).map_or(EmoteEnd::Interrupted, |subject| subject.emote_end);
                let has_changed = peer.emotes.pulse_stopped(end);
                report_emote(&mut self.events, peer, has_changed);
            }
            DecoderEvent::ProfileVersion(address, version) => self.note_version(address, version),
        }
        None
    }

    /// Takes a subject's new state. Returns the peer if it moved.
    #[inline(always)]
    pub(crate) fn handle_update(&mut self, now: Instant, update: &mut Update) -> Option<&Peer> {
        update.keep_in_parcel();
        if self.pulse_time.observe(now, update.tick) {
            self.date_emotes(now);
        }
        let peer = self.peers.of_subject(update.subject_id, update.wallet)?;
        let clock = &mut self.pulse_time.clock;
        let (stamp, idle) = if update.cause == Cause::Delta {
            (
                clock.stamp_delta(now, update.tick),
                peer.gait.handle_delta(&update.state, self.viewpoint),
            )
        } else {
            (clock.stamp_state(now, update.tick), peer.gait.handle_state(&update.state))
        };
        if peer.gate.is_overruled() {
            take_back(now, peer, update, &mut self.events).then_some(())?;
        } else {
            peer.gate.note_update(update);
        }
        if update.cause == Cause::Teleport {
            peer.teleported_at = Some(now);
        }
        let marks = Marks {
            stamp,
            precision: Codes::position_precision(),
            snap: update.cause >= Cause::Teleport,
            inexact: !update.is_exact,
            idle,
        };
        peer.push_dequantized(now, &update.state, marks);
        Some(peer)
    }

    #[cold]
    fn date_emotes(&mut self, now: Instant) {
        self.peers.iter_mut().for_each(|peer| self.pulse_time.date_emote(now, peer));
    }

    fn close_gate(&mut self, now: Instant, address: Address) {
        let was_known = self.peer(address).is_some();
        let Some(peer) = self.admit(address).filter(|peer| !peer.gate.is_on_pulse()) else {
            return;
        };
        peer.gate.set_on_pulse(true);
        peer.emotes.pulse_takes_over(now);
        self.on_pulse += 1;
        if was_known {
            self.events.push(PeerEvent::SourceChanged(address, Source::Pulse));
        }
    }

    fn open_gate(&mut self, now: Instant, address: Address) {
        let Some(peer) = self.peers.get_mut(address).filter(|peer| peer.gate.is_on_pulse()) else {
            return;
        };
        let was_gated = peer.is_gated();
        peer.gate.set_on_pulse(false);
        peer.emotes.pulse_left();
        self.on_pulse -= 1;
        if self.on_pulse == 0 {
            // The next peer may come from a restarted server.
            self.pulse_time = PulseTime::default();
        }
        if !peer.has_source() {
            return self.remove_if_sourceless(address);
        }
        // The peer may only now notice the outage and resume its room movement.
        peer.restart_silence(now);
        peer.restart_room_stream();
        if was_gated {
            self.events.push(PeerEvent::SourceChanged(address, Source::Rooms));
        }
        let has_changed = peer.emotes.fall_back_to_rooms();
        report_emote(&mut self.events, peer, has_changed);
        self.watch_for_silence(now);
        self.start_ticking(now);
    }
}

/// Offers an update to a peer whom the rooms drive. Returns whether Pulse drives it again.
#[cold]
fn take_back(
    now: Instant,
    peer: &mut Peer,
    update: &Update,
    events: &mut EventQueue<PeerEvent>,
) -> bool {
    let live = peer.state().copied().filter(|_| peer.silent_ticks < LIVE_TICKS);
    let takes_back = peer.gate.takes_back(update, live.as_ref());
    if takes_back {
        peer.emotes.pulse_takes_over(now);
        events.push(PeerEvent::SourceChanged(peer.address(), Source::Pulse));
    }
    takes_back
}
