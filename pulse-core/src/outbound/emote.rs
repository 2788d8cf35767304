//! Our own emote, from the request to the end of playback.
//!
//! Announcing an emote when its key is pressed goes wrong twice: the avatar is still moving, so
//! observers delay it, and "not playing" while the clip loads would cancel it.

use std::time::Duration;

use crate::{Emote, Instant};

/// A server disconnects a client that names a longer duration.
const LONGEST_WIRE_DURATION: Duration = Duration::from_secs(60);

/// An emote's id was empty or longer than [`Emote::MAX_ID_BYTES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an emote id must have 1 to {max} bytes; this one has {0}", max = Emote::MAX_ID_BYTES)]
pub struct EmoteIdError(usize);

/// An edge of our emote's playback.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Playback {
    /// The held emote has started.
    Started(Emote),
    /// The playing emote has stopped.
    Stopped,
}

#[derive(Debug, Default)]
pub(super) struct Emotes {
    held: Option<Emote>,
    playing: Option<Playing>,
    started: u64,
}

#[derive(Debug)]
pub(super) struct Playing {
    pub(super) emote: Emote,
    pub(super) since: Instant,
    /// Tells two plays of one clip apart.
    pub(super) number: u64,
}

impl Emotes {
    pub(super) fn request(&mut self, emote: Emote) -> Result<(), EmoteIdError> {
        let length = emote.id().len();
        if !(1..=Emote::MAX_ID_BYTES).contains(&length) {
            return Err(EmoteIdError(length));
        }
        self.held = Some(emote);
        Ok(())
    }

    pub(super) fn set_playing(&mut self, now: Instant, playing: bool) -> Option<Playback> {
        self.expire(now);
        if !playing {
            self.playing.as_ref()?;
            self.stop();
            return Some(Playback::Stopped);
        }
        let emote = self.held.take()?;
        self.started += 1;
        self.playing = Some(Playing { emote: emote.clone(), since: now, number: self.started });
        Some(Playback::Started(emote))
    }

    pub(super) fn stop(&mut self) {
        (self.held, self.playing) = (None, None);
    }

    /// Removes a one-shot whose time is up.
    pub(super) fn expire(&mut self, now: Instant) -> Option<Playing> {
        self.playing.take_if(|playing| playing.is_over(now))
    }

    pub(super) fn playing(&self) -> Option<&Playing> {
        self.playing.as_ref()
    }
}

impl Playing {
    pub(super) fn end(&self) -> Option<Instant> {
        Some(self.since + self.emote.duration()?)
    }

    pub(super) fn is_over(&self, now: Instant) -> bool {
        self.end().is_some_and(|end| end <= now)
    }

    /// The milliseconds left at `now`, if the server can be left to end this emote.
    pub(super) fn wire_duration(&self, now: Instant) -> Option<u32> {
        self.emote.duration().filter(|&duration| duration <= LONGEST_WIRE_DURATION)?;
        Some(((self.end()? - now).as_millis() as u32).max(1))
    }

    pub(super) fn wire_offset(&self, now: Instant) -> u32 {
        (now - self.since).as_millis().min(i32::MAX as u128) as u32
    }
}
