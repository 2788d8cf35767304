//! The rooms' side of a turn.

use std::sync::{Arc, OnceLock};

use comms_livekit::RoomDriver;
use pulse_core::{Client, Instant};
use pulse_enet::Waker;

use crate::Error;

#[derive(Debug)]
pub(crate) struct RoomOptions(pub(crate) comms_livekit::Builder);

impl Default for RoomOptions {
    fn default() -> Self {
        Self(RoomDriver::builder())
    }
}

#[derive(Debug)]
pub(crate) struct RoomSide {
    driver: RoomDriver,
    /// Empty until something sleeps on the client, which a game loop never does.
    waker: Arc<OnceLock<Waker>>,
}

impl RoomSide {
    pub(crate) fn new(RoomOptions(builder): RoomOptions) -> Result<Self, Error> {
        let waker = Arc::<OnceLock<Waker>>::default();
        let theirs = Arc::clone(&waker);
        let driver =
            builder.waker(move || theirs.get().into_iter().for_each(Waker::wake)).build()?;
        Ok(Self { driver, waker })
    }

    pub(crate) fn notify(&self, waker: Waker) {
        self.waker.get_or_init(|| waker);
    }

    /// Returns whether the timers may run.
    pub(crate) fn receive(&mut self, client: &mut Client, now: Instant) -> bool {
        self.driver.receive(client, now)
    }

    pub(crate) fn transmit(&mut self, client: &mut Client, _now: Instant) {
        self.driver.transmit(client);
    }

    #[cfg(feature = "voice")]
    pub(crate) fn voice(&self) -> crate::Voice {
        self.driver.voice()
    }

    pub(crate) fn has_input(&self) -> bool {
        self.driver.has_input()
    }
}
