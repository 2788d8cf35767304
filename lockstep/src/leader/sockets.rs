//! The leader's sockets, all waited on together so that a dead node cannot hide behind a slow one.

use std::io::ErrorKind::{ConnectionAborted, Interrupted, WouldBlock};
use std::io::{self, IoSlice, Read, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Registry, Token};
use pulse_core::Instant;
use pulse_core::lockstep::{Leader, Link, MAX_FOLLOWERS};
use socket2::SockRef;

use crate::system::{self, now};

const LISTENER: Token = Token(usize::MAX);

/// Writing to a dead follower must not raise SIGPIPE in an engine that does not ignore it.
#[cfg(target_os = "linux")]
const SEND_FLAGS: i32 = libc::MSG_NOSIGNAL;
#[cfg(not(target_os = "linux"))]
const SEND_FLAGS: i32 = 0;

#[derive(Debug)]
pub(crate) struct Sockets {
    poll: Poll,
    events: Events,
    listener: TcpListener,
    address: SocketAddr,
    may_accept: bool,
    /// Indexed by token.
    slots: Vec<Option<Socket>>,
    /// The slots that may have input, in order of arrival.
    readable: Vec<usize>,
}

#[derive(Debug)]
struct Socket {
    stream: TcpStream,
    link: Link,
    is_blocked: bool,
    has_hung_up: bool,
}

impl Sockets {
    pub(crate) fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        // On Unix this sets SO_REUSEADDR, so a restarted leader gets its port back at once.
        let listener = std::net::TcpListener::bind(address)?;
        // After the loss of a leader, every follower calls the standby at once.
        SockRef::from(&listener).listen(2 * MAX_FOLLOWERS as i32)?;
        listener.set_nonblocking(true)?;
        let mut listener = TcpListener::from_std(listener);
        let poll = Poll::new()?;
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
        Ok(Self {
            poll,
            events: Events::with_capacity(512),
            address: listener.local_addr()?,
            listener,
            may_accept: false,
            slots: Vec::new(),
            readable: Vec::new(),
        })
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Sleeps until something arrives or `sleep` is over, then reads each socket at most once, so
    /// that no caller can keep the leader busy. Returns when it woke.
    pub(super) fn receive(&mut self, machine: &mut Leader, sleep: Duration) -> io::Result<Instant> {
        let has_backlog = self.may_accept || !self.readable.is_empty();
        let sleep = if has_backlog { Duration::ZERO } else { sleep };
        // A stop and continue of the process interrupts the poll, and what has arrived meanwhile
        // must be read before any deadline is judged.
        let mut outcome = self.poll.poll(&mut self.events, Some(sleep));
        while outcome.as_ref().is_err_and(|error| error.kind() == Interrupted) {
            outcome = self.poll.poll(&mut self.events, Some(Duration::ZERO));
        }
        outcome?;
        let woke = now();

        for event in &self.events {
            let Token(slot) = event.token();
            self.may_accept |= event.token() == LISTENER;
            let Some(Some(socket)) = self.slots.get_mut(slot) else { continue };
            socket.has_hung_up |= event.is_read_closed() || event.is_error();
            if socket.is_blocked && event.is_writable() {
                socket.set_blocked(false, self.poll.registry(), slot)?;
            }
            if (event.is_readable() || socket.has_hung_up) && !self.readable.contains(&slot) {
                self.readable.push(slot);
            }
        }
        self.readable.retain(|&slot| {
            self.slots[slot].as_mut().is_some_and(|socket| socket.read(machine, woke))
        });
        if self.may_accept {
            self.accept(machine);
        }
        Ok(woke)
    }

    #[cold]
    fn accept(&mut self, machine: &mut Leader) {
        match self.listener.accept() {
            // A socket that cannot be set up is closed, and a real follower calls again.
            Ok((stream, peer)) => drop(self.adopt(machine, stream.into(), peer)),
            Err(error) => self.may_accept = matches!(error.kind(), Interrupted | ConnectionAborted),
        }
    }

    fn adopt(
        &mut self,
        machine: &mut Leader,
        stream: std::net::TcpStream,
        peer: SocketAddr,
    ) -> io::Result<()> {
        system::tune(&stream)?;
        let mut stream = TcpStream::from_std(stream);
        let slot = self.slots.iter().position(Option::is_none).unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.poll.registry().register(&mut stream, Token(slot), Interest::READABLE)?;
        let link = machine.handle_connected(now(), peer);
        self.slots[slot] = Some(Socket { stream, link, is_blocked: false, has_hung_up: false });
        Ok(())
    }

    /// Writes both parts in one call, and says how many bytes went. Whatever held up the rest is
    /// met again by [`send`](Self::send).
    pub(super) fn write_parts(&self, link: Link, parts: [&[u8]; 2]) -> usize {
        let socket = self.slots.iter().flatten().find(|socket| socket.link == link);
        socket.map_or(0, |socket| {
            let socket = SockRef::from(&socket.stream);
            socket.send_vectored_with_flags(&parts.map(IoSlice::new), SEND_FLAGS).unwrap_or(0)
        })
    }

    /// Writes all that can be written without blocking, and closes what the machine is done with.
    pub(super) fn send(&mut self, machine: &mut Leader) -> io::Result<()> {
        for (slot, socket) in self.slots.iter_mut().enumerate() {
            if let Some(socket) = socket {
                socket.write(machine, self.poll.registry(), slot)?;
            }
        }
        while let Some(link) = machine.poll_close() {
            for slot in &mut self.slots {
                slot.take_if(|socket| socket.link == link);
            }
        }
        Ok(())
    }
}

impl Socket {
    /// Reads once, and says whether there may be more.
    fn read(&mut self, machine: &mut Leader, now: Instant) -> bool {
        let Some(room) = machine.receive_buffer(self.link) else { return false };
        let capacity = room.len();
        match self.stream.read(room) {
            Ok(count @ 1..) => {
                machine.handle_received(now, self.link, count);
                // With epoll a short read means that the socket is drained, which saves a system
                // call on every report. Elsewhere only `WouldBlock` is sure to re-arm the event.
                count == capacity || self.has_hung_up || cfg!(not(target_os = "linux"))
            }
            Err(error) if error.kind() == WouldBlock => false,
            Err(error) if error.kind() == Interrupted => true,
            Ok(0) | Err(_) => {
                machine.handle_closed(now, self.link);
                false
            }
        }
    }

    fn write(&mut self, machine: &mut Leader, registry: &Registry, slot: usize) -> io::Result<()> {
        while !self.is_blocked
            && let Some(bytes) = machine.poll_transmit(self.link)
        {
            match self.stream.write(bytes) {
                Ok(count) => machine.handle_sent(self.link, count),
                Err(error) if error.kind() == Interrupted => {}
                Err(error) if error.kind() == WouldBlock => {
                    self.set_blocked(true, registry, slot)?
                }
                // The reading side reports the end, after any goodbye that came before it.
                Err(_) => break,
            }
        }
        Ok(())
    }

    /// Writability is watched only while blocked, as it would wake the leader for nothing.
    fn set_blocked(
        &mut self,
        is_blocked: bool,
        registry: &Registry,
        slot: usize,
    ) -> io::Result<()> {
        self.is_blocked = is_blocked;
        let interest =
            if is_blocked { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
        registry.reregister(&mut self.stream, Token(slot), interest)
    }
}
