//! How many deltas an observer may have in a tick, given the relay's load.

/// About one datagram. Datagrams are what costs, so cutting deeper would save next to nothing.
const MIN_SHARE: u32 = 32;
/// The weight of the latest tick. One slow tick, as when the thread is preempted, changes nothing.
const SMOOTHING: f32 = 0.25;
const SHED_ABOVE: f32 = 0.9;
const RECOVER_BELOW: f32 = 0.8;

#[derive(Debug)]
pub(super) struct Shedder {
    full_share: u32,
    share: u32,
    load: f32,
}

impl Shedder {
    pub(super) fn new(full_share: u32) -> Self {
        let full_share = full_share.max(1);
        Self { full_share, share: full_share, load: 0.0 }
    }

    pub(super) fn handle_load(&mut self, busy: f32) {
        if (0.0..).contains(&busy) {
            self.load += (busy.min(1.0) - self.load) * SMOOTHING;
        }
        if self.load > SHED_ABOVE {
            self.share = (self.share - self.share / 8).max(MIN_SHARE);
        } else if self.load < RECOVER_BELOW {
            self.share += self.share / 16 + 1;
        }
        self.share = self.share.min(self.full_share);
    }

    pub(super) fn share(&self) -> u32 {
        self.share
    }
}
