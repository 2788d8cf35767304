//! A peer's emote, which Pulse and the rooms both report.
//!
//! Each method that returns a `bool` says whether the engine must act: start
//! [`Emotes::playing`], or stop if there is none.

use std::time::Duration;

use super::TICK;
use crate::avatar::ClipLength;
use crate::rooms::rfc4::Movement;
use crate::{Emote, EmoteEnd, Instant};

/// The other source naming the same clip this soon is the same emote, not a second one.
const ECHO_WINDOW: Duration = Duration::from_secs(2);
/// Movement that arrives this soon after a start may have been sent before it.
const START_GRACE: Duration = Duration::from_millis(500);
/// Some clients send no stop through the rooms. Decentraland's clips last 10 s at most, and a loop
/// is confirmed by its repeats or by movement, so an emote ends after 12 s without either.
const UNCONFIRMED_TICKS: u32 = (12_000 / TICK.as_millis()) as u32;
/// Metres a second from which an avatar has walked out of a full-body emote.
const WALKING_SPEED: f32 = 0.5;

/// One performance of a clip.
#[derive(Clone, Debug)]
pub(super) struct Play {
    pub(super) emote: Emote,
    /// When we heard of it.
    heard: Instant,
    /// How long it had been playing by then.
    age: Duration,
}

impl Play {
    pub(super) fn elapsed(&self, now: Instant) -> Duration {
        self.age.saturating_add(now - self.heard)
    }

    fn is_of(&self, emote: &Emote) -> bool {
        self.emote.id() == emote.id()
    }

    /// Learns that it has played for at least `elapsed` by `now`.
    fn backdate(&mut self, now: Instant, elapsed: Duration) {
        self.age = self.age.max(elapsed.saturating_sub(now - self.heard));
    }
}

/// The latest start that the rooms delivered.
#[derive(Debug)]
struct RoomStart {
    id: u32,
    timestamp: Duration,
    /// A stop has followed it, so a late copy must not start it again.
    is_stopped: bool,
    /// It dates from before a rejoin or a flip of the gate, so the sender may have restarted.
    is_stale: bool,
    unconfirmed_ticks: u32,
}

#[derive(Debug, Default)]
pub(super) struct Emotes {
    playing: Option<Play>,
    /// Pulse reported what is playing, so only Pulse may end it while the gate is closed.
    is_from_pulse: bool,
    /// What each source last said, whichever drives the avatar.
    on_pulse: Option<Play>,
    in_rooms: Option<Play>,
    /// The server's tick at the start of an emote that was already playing when Pulse showed the peer.
    pub(super) earlier_start_tick: Option<u32>,
    room_start: Option<RoomStart>,
    /// The sender marks its movement while it emotes.
    flags_movement: bool,
    /// When Pulse last took the avatar over.
    pulse_since: Instant,
    pub(super) last_end: EmoteEnd,
}

impl Emotes {
    pub(super) fn playing(&self) -> Option<&Play> {
        self.playing.as_ref()
    }

    pub(super) fn restart_room_stream(&mut self) {
        self.room_start.iter_mut().for_each(|start| start.is_stale = true);
    }

    pub(super) fn pulse_takes_over(&mut self, now: Instant) {
        self.pulse_since = now;
    }

    pub(super) fn pulse_started(&mut self, now: Instant, emote: &Emote, tick: Option<u32>) -> bool {
        let is_taking_over = now - self.pulse_since < ECHO_WINDOW;
        let mut play = Play { emote: emote.clone(), heard: now, age: Duration::ZERO };
        if let Some(in_rooms) = self.in_rooms.as_ref().filter(|play| play.is_of(emote)) {
            play.emote.length = in_rooms.emote.length;
        }
        self.earlier_start_tick = tick.filter(|_| is_taking_over);
        self.on_pulse = Some(play.clone());
        self.start(play, true, is_taking_over)
    }

    pub(super) fn pulse_stopped(&mut self, end: EmoteEnd) -> bool {
        // Some clients send no stop through the rooms.
        (self.on_pulse, self.in_rooms, self.earlier_start_tick) = (None, None, None);
        self.stop(end)
    }

    pub(super) fn pulse_left(&mut self) {
        (self.on_pulse, self.earlier_start_tick) = (None, None);
    }

    /// Learns how long the emote that Pulse reported has played by `now`.
    pub(super) fn date_pulse_emote(&mut self, now: Instant, elapsed: Duration) {
        let playing = self.playing.as_mut().filter(|_| self.is_from_pulse);
        playing.into_iter().chain(&mut self.on_pulse).for_each(|play| play.backdate(now, elapsed));
    }

    pub(super) fn room_started(
        &mut self,
        now: Instant,
        (id, timestamp): (u32, Duration),
        emote: &Emote,
        is_gated: bool,
    ) -> bool {
        let mut is_repeat = false;
        if let Some(last) = &mut self.room_start {
            is_repeat = (last.id, last.timestamp) == (id, timestamp);
            if is_repeat && (last.is_stopped || self.in_rooms.is_some()) {
                last.unconfirmed_ticks = 0;
                return false;
            }
            if !is_repeat && !last.is_stale && id <= last.id && timestamp <= last.timestamp {
                return false;
            }
        }
        self.room_start = Some(RoomStart {
            id,
            timestamp,
            is_stopped: false,
            is_stale: false,
            unconfirmed_ticks: 0,
        });
        let play = Play { emote: emote.clone(), heard: now, age: Duration::ZERO };
        self.in_rooms = Some(play.clone());
        if let Some(playing) = self.playing.as_mut().filter(|playing| playing.is_of(emote)) {
            playing.emote.length = emote.length;
        }
        !is_gated && self.start(play, false, is_repeat)
    }

    pub(super) fn room_stopped(
        &mut self,
        (id, timestamp): (u32, Duration),
        is_gated: bool,
    ) -> bool {
        let mut end = EmoteEnd::Interrupted;
        if let Some(start) = &mut self.room_start {
            // The slower room's copy of an earlier stop. Some clients leave both numbers at zero.
            if !start.is_stale && (1..start.id).contains(&id) && timestamp < start.timestamp {
                return false;
            }
            start.is_stopped = true;
            let length =
                self.in_rooms.as_ref().map_or(ClipLength::Unknown, |play| play.emote.length);
            end = EmoteEnd::after(timestamp.saturating_sub(start.timestamp), length);
        }
        self.end_in_rooms(end, is_gated)
    }

    /// Room movement confirms the emote, dates it or shows that it is over.
    pub(super) fn room_moved(&mut self, now: Instant, movement: &Movement, is_gated: bool) -> bool {
        self.flags_movement |= movement.is_emoting;
        let (Some(play), Some(start)) = (&mut self.in_rooms, &mut self.room_start) else {
            return false;
        };
        // Movement from before the start says nothing, unless the sender has restarted its clock.
        if movement.timestamp < start.timestamp && !start.is_stale {
            return false;
        }
        let elapsed = movement.timestamp.saturating_sub(start.timestamp);
        if movement.is_emoting {
            start.unconfirmed_ticks = 0;
            // Only a sender that announces lengths is known to stamp both with one clock.
            if play.emote.length == ClipLength::Loop {
                play.backdate(now, elapsed);
                let playing = self.playing.as_mut().filter(|playing| playing.is_of(&play.emote));
                playing.into_iter().for_each(|playing| playing.backdate(now, elapsed));
            }
            return false;
        }
        let [east, _, north] = movement.state.velocity;
        let walks_out = east.hypot(north) > WALKING_SPEED && play.emote.mask().is_none();
        if now - play.heard < START_GRACE || !(walks_out || self.flags_movement) {
            return false;
        }
        let is_cut_short = walks_out || play.emote.length == ClipLength::Loop;
        let end = if is_cut_short { EmoteEnd::Interrupted } else { EmoteEnd::Finished };
        self.end_in_rooms(end, is_gated)
    }

    /// Whether [`Self::tick`] has anything to watch.
    pub(super) fn needs_ticks(&self, is_gated: bool) -> bool {
        self.in_rooms.is_some() || is_gated && self.on_pulse.is_some() && !self.is_from_pulse
    }

    pub(super) fn tick(&mut self, now: Instant, is_gated: bool) -> bool {
        // By now Pulse has caught up with whatever happened while the rooms drove.
        if is_gated
            && !self.is_from_pulse
            && now - self.pulse_since >= ECHO_WINDOW
            && let Some(play) = self.on_pulse.clone()
        {
            return self.start(play, true, true);
        }
        let (Some(play), Some(start)) = (&self.in_rooms, &mut self.room_start) else {
            return false;
        };
        start.unconfirmed_ticks += 1;
        let is_within_length =
            matches!(play.emote.length, ClipLength::Once(length) if play.elapsed(now) < length);
        start.unconfirmed_ticks >= UNCONFIRMED_TICKS
            && !is_within_length
            && self.end_in_rooms(EmoteEnd::Finished, is_gated)
    }

    pub(super) fn fall_back_to_rooms(&mut self) -> bool {
        let has_changed = match self.in_rooms.clone() {
            Some(play) if self.playing().is_some_and(|playing| playing.is_of(&play.emote)) => false,
            Some(play) => self.start(play, false, false),
            None => self.stop(EmoteEnd::Interrupted),
        };
        self.is_from_pulse = false;
        has_changed
    }

    fn end_in_rooms(&mut self, end: EmoteEnd, is_gated: bool) -> bool {
        self.in_rooms = None;
        !(is_gated && self.is_from_pulse) && self.stop(end)
    }

    fn stop(&mut self, end: EmoteEnd) -> bool {
        (self.last_end, self.is_from_pulse) = (end, false);
        self.playing.take().is_some()
    }

    /// `may_be_old` says that the source may only now be telling of an emote that began long ago.
    fn start(&mut self, play: Play, from_pulse: bool, may_be_old: bool) -> bool {
        let is_other_source = std::mem::replace(&mut self.is_from_pulse, from_pulse) != from_pulse;
        let is_echo = self.playing().is_some_and(|playing| {
            let is_close = may_be_old || play.heard - playing.heard < ECHO_WINDOW;
            is_other_source && is_close && playing.is_of(&play.emote)
        });
        if !is_echo {
            self.playing = Some(play);
        }
        !is_echo
    }
}
