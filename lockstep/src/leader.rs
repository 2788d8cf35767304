//! The leader, over TCP.

mod sockets;

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use pulse_core::lockstep::{Event, Leader as Machine, LeaderConfig, Report};
pub(crate) use sockets::Sockets;

use crate::Error;
use crate::hooks::Hooks;
use crate::recording::Recorder;
use crate::system::{self, now};

/// The node that opens each frame.
///
/// A frame is [`begin_frame`](Self::begin_frame), draw, [`swap_barrier`](Self::swap_barrier),
/// present, [`end_frame`](Self::end_frame). There is no background thread: the leader talks to
/// the network only inside its calls.
///
/// End the show with [`finish`](Self::finish). Dropping the leader stops the cluster too, as a
/// failure; only in a panic does it leave the show to a [standby](LeaderConfig::with_standby).
#[derive(Debug)]
pub struct Leader {
    machine: Machine,
    /// `None` when solo.
    sockets: Option<Sockets>,
    pub(crate) hooks: Hooks,
}

impl Leader {
    /// Listens on `address`, and returns without waiting for anyone.
    pub fn bind(address: impl ToSocketAddrs, config: LeaderConfig) -> Result<Self, Error> {
        let machine = Machine::new(now(), config, system::seed())?;
        Ok(Self { machine, sockets: Some(Sockets::bind(address)?), hooks: Hooks::default() })
    }

    /// A leader with no followers and no socket, to run the same loop on one machine.
    pub fn solo(config: LeaderConfig) -> Result<Self, Error> {
        let machine = Machine::new(now(), config.without_followers(), system::seed())?;
        Ok(Self { machine, sockets: None, hooks: Hooks::default() })
    }

    /// A standby that has just lost its leader.
    pub(crate) fn succeeding(machine: Machine, sockets: Sockets, hooks: Hooks) -> Self {
        Self { machine, sockets: Some(sockets), hooks }
    }

    /// Gathers the survivors, and returns once the number and payload of a frame that some of them
    /// were given and this node was not.
    pub(crate) fn take_over(&mut self) -> Result<Option<(u64, Vec<u8>)>, Error> {
        self.flush()?;
        self.wait_until(|machine| !machine.is_taking_over())?;
        Ok(self.machine.poll_missed_frame())
    }

    /// Calls `report` with each join, refusal, stall, desync and loss as it happens, even in the
    /// middle of a wait.
    #[must_use]
    pub fn on_event(mut self, report: impl FnMut(&Event) + Send + 'static) -> Self {
        self.hooks.on_event = Box::new(report);
        self
    }

    /// Ends any wait with [`Error::Cancelled`] once `is_cancelled`, which is asked at least ten
    /// times a second.
    #[must_use]
    pub fn cancel_when(mut self, is_cancelled: impl FnMut() -> bool + Send + 'static) -> Self {
        self.hooks.is_cancelled = Box::new(is_cancelled);
        self
    }

    /// Records the join data, each payload and this node's hashes. Attach it before the first
    /// frame.
    #[must_use]
    pub fn record(mut self, recorder: Recorder) -> Self {
        self.hooks.recorder = Some(recorder);
        self.hooks.record(|recorder| recorder.write_start(0, self.machine.join_data(), None));
        self
    }

    /// The address that followers connect to, or `None` when solo.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.sockets.as_ref().map(Sockets::address)
    }

    /// Waits until a frame can begin: at first, until every follower has joined.
    ///
    /// [`begin_frame`](Self::begin_frame) does this too. Call it yourself so that the first
    /// payload's input and time are read after the wait.
    pub fn wait_for_followers(&mut self) -> Result<(), Error> {
        if self.machine.is_between_frames() { Ok(()) } else { self.end_frame(None) }
    }

    /// Sends `payload` to every follower, and returns the frame's number. A frame that is still
    /// open is ended first.
    pub fn begin_frame(&mut self, payload: &[u8]) -> Result<u64, Error> {
        self.wait_for_followers()?;
        let number = self.machine.begin_frame_with(now(), payload, |link, parts| {
            self.sockets.as_ref().map_or(0, |sockets| sockets.write_parts(link, parts))
        })?;
        self.flush()?;
        self.hooks.status.frame = Some(number);
        self.hooks.record(|recorder| recorder.write_frame(number, payload));
        self.wait_until(|machine| !machine.is_sending())?;
        Ok(number)
    }

    /// Waits until every node has drawn the frame, if the swap barrier is on. Call it just before
    /// presenting.
    pub fn swap_barrier(&mut self) -> Result<(), Error> {
        self.machine.reach_barrier(now());
        self.flush()?;
        self.wait_until(Machine::may_present)
    }

    /// Waits until every follower has finished the frame, and compares their hashes with
    /// `state_hash`.
    pub fn end_frame(&mut self, state_hash: Option<u64>) -> Result<(), Error> {
        self.machine.end_frame(now(), state_hash);
        self.hooks.record(|recorder| recorder.write_hash(state_hash));
        self.flush()?;
        if self.machine.is_between_frames() {
            // With nobody to wait for, callers would never be heard.
            self.turn(Duration::ZERO)?;
        }
        self.wait_until(Machine::is_between_frames)
    }

    /// Tells all nodes not to count the next `span` as a stall, as before a level load.
    pub fn announce_long_frame(&mut self, span: Duration) -> Result<(), Error> {
        self.machine.announce_long_frame(now(), span);
        self.flush()
    }

    /// Whether a follower is waiting to rejoin. Ask between frames.
    pub fn needs_snapshot(&self) -> bool {
        self.machine.needs_snapshot()
    }

    /// Lets the waiting followers back in, with the application's state as the last frame left it.
    pub fn supply_snapshot(&mut self, snapshot: &[u8]) -> Result<(), Error> {
        self.machine.supply_snapshot(now(), snapshot)?;
        self.flush()
    }

    /// Frames, hashes and timings so far.
    pub fn report(&self) -> Report {
        self.machine.report()
    }

    /// Ends the show: each follower's [`begin_frame`](crate::Follower::begin_frame) returns
    /// `None`. Takes at most half a second.
    pub fn finish(mut self) -> Report {
        self.machine.finish(now());
        self.report()
    }

    /// Stops the cluster as a failure, with a message for every node's operator.
    pub fn quit(mut self, message: &str) {
        self.machine.quit(now(), message);
    }

    fn wait_until(&mut self, is_over: impl Fn(&Machine) -> bool) -> Result<(), Error> {
        loop {
            if let Some(stop) = self.machine.stop().cloned() {
                self.linger();
                return Err(stop.into());
            }
            if is_over(&self.machine) {
                return Ok(());
            }
            if (self.hooks.is_cancelled)() {
                return Err(Error::Cancelled(self.machine.waiting_for(now())));
            }
            self.turn(system::sleep_for(self.machine.poll_timeout()))?;
        }
    }

    fn turn(&mut self, sleep: Duration) -> Result<(), Error> {
        self.hooks.status.report("lead", || self.machine.waiting_for(now()));
        let woke = match &mut self.sockets {
            Some(sockets) => sockets.receive(&mut self.machine, sleep)?,
            None => now(),
        };
        self.machine.handle_timeout(woke);
        self.flush()
    }

    fn flush(&mut self) -> Result<(), Error> {
        if let Some(sockets) = &mut self.sockets {
            sockets.send(&mut self.machine)?;
        }
        while let Some(event) = self.machine.poll_event() {
            (self.hooks.on_event)(&event);
        }
        Ok(())
    }

    /// Gets the last word out, as far as the system allows.
    fn linger(&mut self) {
        let mut outcome = self.flush();
        while outcome.is_ok() && !self.machine.is_closed() {
            outcome = self.turn(system::sleep_for(self.machine.poll_timeout()));
        }
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        if std::thread::panicking() && self.machine.standby().is_some() {
            return;
        }
        self.machine.quit(now(), system::parting_message());
        self.linger();
    }
}
