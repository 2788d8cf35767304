//! A follower, over TCP.

mod stream;

use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use pulse_core::lockstep::{Event, Follower as Machine, FollowerConfig, Frame, Start, StopReason};

use self::stream::{Stream, limit_waits};
use crate::hooks::Hooks;
use crate::leader::Sockets;
use crate::recording::Recorder;
use crate::system::{self, now};
use crate::{Error, Leader};

/// A node that draws the frames that the leader opens.
///
/// A frame is [`begin_frame`](Self::begin_frame), draw, [`swap_barrier`](Self::swap_barrier),
/// present, [`end_frame`](Self::end_frame). Dropping a follower takes it out of the cluster.
///
/// If the leader has a [standby](crate::LeaderConfig::with_standby) and is lost, a follower moves
/// to the standby by itself. The standby's own program goes on with
/// [`into_leader`](Self::into_leader).
#[derive(Debug)]
pub struct Follower {
    machine: Machine,
    /// The leader's addresses, the next to try first.
    addresses: Vec<SocketAddr>,
    stream: Option<Stream>,
    /// Whether the application has been given the open frame. The first can arrive during `join`.
    is_drawing: bool,
    hooks: Hooks,
    /// Where this node listens, if it can be the standby.
    listener: Option<Sockets>,
    successor: Option<Box<Successor>>,
}

/// What the standby becomes when the leader is lost. The hooks move here.
#[derive(Debug)]
struct Successor {
    leader: Leader,
    missed_frame: Option<(u64, Vec<u8>)>,
    /// Whether the application has run every frame of the old leader's.
    is_level: bool,
}

impl Successor {
    /// The frame that other survivors were given and this node was not, once.
    #[cold]
    fn catch_up(&mut self, start: Option<&Start>) -> Result<Option<Frame<'_>>, Error> {
        self.missed_frame = self.leader.take_over()?;
        self.is_level = self.missed_frame.is_none();
        let frame = self.missed_frame.as_ref().map(|(number, it)| Frame::new(*number, it));
        if let Some(start) = start {
            self.leader.hooks.record(|recorder| {
                recorder.write_start(start.frame, &start.join_data, start.snapshot.as_deref())?;
                frame.map_or(Ok(()), |frame| recorder.write_frame(frame.number, frame.payload))
            });
        }
        Ok(frame)
    }
}

impl Follower {
    /// A follower of the leader at `leader`. Its time to find a seat starts now, so go on to
    /// [`join`](Self::join) or [`begin_frame`](Self::begin_frame) at once.
    pub fn new(leader: impl ToSocketAddrs, mut config: FollowerConfig) -> Result<Self, Error> {
        let addresses: Vec<_> = leader.to_socket_addrs()?.collect();
        if addresses.is_empty() {
            return Err(io::Error::other("the leader's name has no address").into());
        }
        let listener = config.standby_address().map(listen_as_standby).transpose()?;
        if let Some(listener) = &listener {
            config = config.with_standby_address(listener.address());
        }
        let machine = Machine::new(now(), config, system::seed())?;
        Ok(Self {
            machine,
            addresses,
            stream: None,
            is_drawing: false,
            hooks: Hooks::default(),
            listener,
            successor: None,
        })
    }

    /// See [`Leader::on_event`](crate::Leader::on_event).
    #[must_use]
    pub fn on_event(mut self, report: impl FnMut(&Event) + Send + 'static) -> Self {
        self.hooks.on_event = Box::new(report);
        self
    }

    /// See [`Leader::cancel_when`](crate::Leader::cancel_when). A connection attempt to a dead
    /// host holds up the question for a second.
    #[must_use]
    pub fn cancel_when(mut self, is_cancelled: impl FnMut() -> bool + Send + 'static) -> Self {
        self.hooks.is_cancelled = Box::new(is_cancelled);
        self
    }

    /// Records the join data, any snapshot, each payload and this node's hashes. Attach it before
    /// the first frame.
    #[must_use]
    pub fn record(mut self, recorder: Recorder) -> Self {
        self.hooks.recorder = Some(recorder);
        self
    }

    /// Takes a seat, waits until the cluster starts, and returns the join data and, when
    /// rejoining, the snapshot. [`begin_frame`](Self::begin_frame) joins too.
    pub fn join(&mut self) -> Result<Start, Error> {
        self.wait_until(|machine| machine.start().is_some())?;
        Ok(self.machine.start().cloned().unwrap_or_default())
    }

    /// Waits for the next frame, or for `None` when the leader has finished the show or this
    /// node is to lead it. A frame that is still open is ended first.
    pub fn begin_frame(&mut self) -> Result<Option<Frame<'_>>, Error> {
        self.end_frame(None)?;
        unless_finished(self.wait_until(|machine| machine.frame().is_some()))?;
        if let Some(successor) = &mut self.successor {
            let frame = successor.catch_up(self.machine.start())?;
            self.is_drawing = frame.is_some();
            return Ok(frame);
        }
        if let (Some(start), Some(frame)) = (self.machine.start(), self.machine.frame()) {
            self.hooks.record(|recorder| {
                recorder.write_start(start.frame, &start.join_data, start.snapshot.as_deref())?;
                recorder.write_frame(frame.number, frame.payload)
            });
            self.hooks.status.frame = Some(frame.number);
            self.is_drawing = true;
        }
        Ok(self.machine.frame())
    }

    /// Waits until every node has drawn the frame, if the leader has the swap barrier on. Call it
    /// just before presenting.
    pub fn swap_barrier(&mut self) -> Result<(), Error> {
        self.machine.reach_barrier(now());
        unless_finished(self.wait_until(|it| it.may_present() || it.frame().is_none()))
    }

    /// Reports the frame as done, with a hash of the state that it left if desyncs are to be
    /// detected. Does not wait.
    pub fn end_frame(&mut self, state_hash: Option<u64>) -> Result<(), Error> {
        if std::mem::take(&mut self.is_drawing) {
            self.machine.end_frame(now(), state_hash);
            self.flush();
            let hooks = self.successor.as_mut().map_or(&mut self.hooks, |it| &mut it.leader.hooks);
            hooks.record(|recorder| recorder.write_hash(state_hash));
        }
        unless_finished(self.check_running())
    }

    /// Asks the leader not to count the next `span` as a stall of this node.
    pub fn announce_long_frame(&mut self, span: Duration) -> Result<(), Error> {
        self.machine.announce_long_frame(now(), span);
        self.flush();
        unless_finished(self.check_running())
    }

    /// The new leader, if [`begin_frame`](Self::begin_frame) has returned `None` because this node
    /// took over. Its first frame follows the last that this node ran, and it keeps this node's
    /// callbacks, limits and recorder.
    ///
    /// ```no_run
    /// # use lockstep::{Follower, FollowerConfig};
    /// let config = FollowerConfig::new("front").with_standby_address("0.0.0.0:0".parse()?);
    /// let mut follower = Follower::new("10.0.0.1:7400", config)?;
    /// while let Some(frame) = follower.begin_frame()? {
    ///     // simulate and draw
    /// }
    /// if let Some(mut leader) = follower.into_leader() {
    ///     // run the leader's loop, with time going on from the last payload
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn into_leader(mut self) -> Option<Leader> {
        self.successor.take().filter(|it| it.is_level).map(|it| it.leader)
    }

    /// Leaves the cluster, with a message for every node's operator.
    pub fn quit(mut self, message: &str) {
        match self.successor.take() {
            Some(successor) => successor.leader.quit(message),
            None => self.machine.quit(now(), message),
        }
    }

    fn check_running(&self) -> Result<(), Error> {
        let stop = self.machine.stop().filter(|_| self.successor.is_none());
        stop.map_or(Ok(()), |stop| Err(stop.clone().into()))
    }

    fn wait_until(&mut self, is_over: impl Fn(&Machine) -> bool) -> Result<(), Error> {
        self.flush();
        while !is_over(&self.machine) && self.successor.is_none() {
            self.check_running()?;
            if (self.hooks.is_cancelled)() {
                return Err(Error::Cancelled(Vec::from_iter(self.machine.waiting_for(now()))));
            }
            self.turn();
        }
        Ok(())
    }

    fn turn(&mut self) {
        self.hooks.status.report("follow", || Vec::from_iter(self.machine.waiting_for(now())));
        if let Some(stream) = &mut self.stream {
            match stream.read(self.machine.receive_buffer()) {
                Ok(count @ 1..) => {
                    self.machine.handle_received(now(), count);
                    // No deadline runs while this node has a frame to draw.
                    if self.machine.frame().is_some() && !self.is_drawing {
                        return self.flush();
                    }
                }
                // After a stop and continue of the process, read before judging any deadline.
                Err(error) if error.kind() == Interrupted => return,
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut) => {}
                Ok(0) | Err(_) => {
                    self.stream = None;
                    self.machine.handle_closed(now());
                }
            }
        } else if let Some(limit) = self.machine.poll_connect(now()) {
            self.stream = self.connect(limit).ok();
            match self.stream {
                Some(_) => self.machine.handle_connected(now()),
                None => self.machine.handle_closed(now()),
            }
        } else {
            std::thread::sleep(system::sleep_for(self.machine.poll_timeout()));
        }
        self.machine.handle_timeout(now());
        self.flush();
    }

    #[cold]
    fn connect(&mut self, limit: Duration) -> io::Result<Stream> {
        let address = self.addresses[0];
        self.addresses.rotate_left(1);
        let stream = TcpStream::connect_timeout(&address, limit)?;
        system::tune(&stream)?;
        limit_waits(stream)
    }

    fn flush(&mut self) {
        // What cannot be written stays queued. If the connection is gone, the reading side says
        // so, after the leader's last word.
        while let (Some(stream), Some(bytes)) = (&mut self.stream, self.machine.poll_transmit())
            && let Ok(count @ 1..) = stream.write(bytes)
        {
            self.machine.handle_sent(count);
        }
        if self.machine.is_closed() {
            self.stream = None;
        }
        while let Some(event) = self.machine.poll_event() {
            if let Event::LeaderLost { .. } = event {
                self.stream = None;
            }
            (self.hooks.on_event)(&event);
        }
        if self.stream.is_none() {
            self.fail_over();
        }
    }

    #[cold]
    fn fail_over(&mut self) {
        if let Some(mut standby) = self.machine.poll_redirect() {
            // A standby that reached the leader over loopback is on the leader's machine.
            if let Some(leader) = self.addresses.last().filter(|_| standby.ip().is_loopback())
                && !leader.ip().is_loopback()
            {
                standby.set_ip(leader.ip());
            }
            self.addresses = vec![standby];
        }
        if self.machine.is_closed()
            && let Some(sockets) = self.listener.take()
            && let Some(machine) = self.machine.poll_takeover(now())
        {
            let leader = Leader::succeeding(machine, sockets, std::mem::take(&mut self.hooks));
            self.successor =
                Some(Box::new(Successor { leader, missed_frame: None, is_level: false }));
        }
    }
}

fn listen_as_standby(address: SocketAddr) -> io::Result<Sockets> {
    Sockets::bind(address).map_err(|error| {
        io::Error::new(error.kind(), format!("the standby cannot listen on {address}: {error}"))
    })
}

/// The planned end of the show is no error.
fn unless_finished(outcome: Result<(), Error>) -> Result<(), Error> {
    match outcome {
        Err(Error::Stopped(stop)) if stop.reason == StopReason::Finished => Ok(()),
        other => other,
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.machine.quit(now(), system::parting_message());
        self.flush();
        while !self.machine.is_closed() {
            self.turn();
        }
    }
}
