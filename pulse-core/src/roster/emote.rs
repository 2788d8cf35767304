//! A peer's emote, which Pulse and the rooms both report.
//!
//! Each method returns whether the engine must act: start [`Emotes::playing`], or stop if none.

use crate::Emote;

#[derive(Debug, Default)]
pub(super) struct Emotes {
    playing: Option<Emote>,
    /// Pulse reported what is playing, so only Pulse may end it while the gate is closed.
    is_from_pulse: bool,
    /// What the rooms last said, gated or not. It takes over when Pulse is lost.
    in_rooms: Option<Emote>,
}

impl Emotes {
    pub(super) fn playing(&self) -> Option<&Emote> {
        self.playing.as_ref()
    }

    pub(super) fn pulse_started(&mut self, emote: &Emote) -> bool {
        self.start(emote, true)
    }

    pub(super) fn pulse_stopped(&mut self) -> bool {
        // Some clients send no stop through the rooms.
        self.in_rooms = None;
        self.playing.take().is_some()
    }

    pub(super) fn room_started(&mut self, emote: &Emote, is_gated: bool) -> bool {
        self.in_rooms = Some(emote.clone());
        !is_gated && self.start(emote, false)
    }

    pub(super) fn room_stopped(&mut self, is_gated: bool) -> bool {
        self.in_rooms = None;
        !(is_gated && self.is_from_pulse) && self.playing.take().is_some()
    }

    pub(super) fn fall_back_to_rooms(&mut self) -> bool {
        self.is_from_pulse = false;
        let before = std::mem::replace(&mut self.playing, self.in_rooms.clone());
        before.as_ref().map(Emote::id) != self.playing().map(Emote::id)
    }

    /// The other source naming the clip that plays is the same emote, not a second one.
    fn start(&mut self, emote: &Emote, from_pulse: bool) -> bool {
        let is_same_clip = self.playing().is_some_and(|playing| playing.id() == emote.id());
        let is_echo = is_same_clip && self.is_from_pulse != from_pulse;
        (self.playing, self.is_from_pulse) = (Some(emote.clone()), from_pulse);
        !is_echo
    }
}
