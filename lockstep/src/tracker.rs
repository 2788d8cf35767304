//! Head, wand, buttons and axes from ART DTrack or VRPN, read into the leader's bundle.
//!
//! ```no_run
//! use lockstep::bundle::Bundle;
//! use lockstep::layout::Layout;
//! use lockstep::tracker::Tracker;
//!
//! let layout = Layout::load("rig.toml")?;
//! let mut tracker = Tracker::open("dtrack://0.0.0.0:5000", layout.tracker())?;
//! let mut bundle = Bundle::default();
//!
//! // Each frame, after `bundle.advance` and just before the bundle is sent:
//! tracker.update(&mut bundle);
//! while let Some(event) = tracker.poll_event() {
//!     eprintln!("{event}");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | URL | Reads |
//! |---|---|
//! | `dtrack://0.0.0.0:5000` | What the controller sends to this port: body 0 as the head and Flystick 0 as the wand. A multicast address is joined |
//! | `dtrack://:5000?head=2&wand=body:1` | Other ids, which count from 0, and a plain body as the wand |
//! | `vrpn://Tracker0@host:3883` | Sensor 0 of that device as the head, sensor 1 as the wand, and its buttons and axes |
//! | `vrpn://host?head=Glasses&wand=Wand:0&buttons=Pad&axes=Pad` | A device for each |
//!
//! `head=none` and `wand=none` leave a body out.

mod decoder;
mod dtrack;
mod inputs;
mod source;
mod vrpn;

use std::io::ErrorKind::{Interrupted, NotConnected, WouldBlock};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::time::Duration;

pub use decoder::Decoder;
pub use inputs::{Body, TrackerEvent};
use pulse_core::Instant;
use pulse_core::text::Escaped;

use crate::bundle::Bundle;
use crate::layout::TrackerPlacement;
use crate::system::{self, now};

/// The most reads in one update, so that a flood cannot hold up a frame for long.
const MAX_READS: usize = 1024;

/// Each attempt to reach a VRPN server has this long, and the next does not start sooner.
const CONNECT_INTERVAL: Duration = Duration::from_secs(1);

/// Why a tracker cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrackerError {
    /// The URL is wrong in this way.
    #[error("{}", Escaped(.0))]
    Url(String),
    /// The tracker sent this instead of its protocol.
    #[error("the tracker sent {0}")]
    Malformed(&'static str),
    /// The address could not be resolved or bound.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A tracker on the network. It has no thread and never blocks once it is open.
#[derive(Debug)]
pub struct Tracker {
    decoder: Decoder,
    socket: Socket,
    buffer: Vec<u8>,
}

#[derive(Debug)]
enum Socket {
    Dtrack(UdpSocket),
    Vrpn(Connection),
}

impl Tracker {
    /// Listens for DTrack, or starts to call a VRPN server. The tracker need not be running yet.
    pub fn open(url: &str, placement: &TrackerPlacement) -> Result<Self, TrackerError> {
        let source: source::Source = url.parse()?;
        let addresses: Vec<_> = source.address.to_socket_addrs()?.collect();
        let first =
            *addresses.first().ok_or_else(|| io::Error::other("its name has no address"))?;
        let socket = match source.protocol {
            source::Protocol::Dtrack(_) => Socket::Dtrack(listen(first)?),
            source::Protocol::Vrpn(_) => {
                Socket::Vrpn(Connection { addresses, stage: Stage::Idle, retry_at: now() })
            }
        };
        Ok(Self { decoder: Decoder::of(source, placement), socket, buffer: vec![0; 1 << 16] })
    }

    /// Where DTrack's datagrams are awaited; `None` for VRPN.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        match &self.socket {
            Socket::Dtrack(socket) => socket.local_addr().ok(),
            Socket::Vrpn(_) => None,
        }
    }

    /// Reads all that has arrived, and then does as [`Decoder::update`].
    pub fn update(&mut self, bundle: &mut Bundle) {
        let (now, decoder, buffer) = (now(), &mut self.decoder, &mut self.buffer[..]);
        match &mut self.socket {
            Socket::Dtrack(socket) => {
                for _ in 0..MAX_READS {
                    let Ok(count) = socket.recv(buffer) else { break };
                    if let Err(error) = decoder.handle_bytes(now, &buffer[..count]) {
                        decoder.inputs.report_fault(error);
                    }
                }
            }
            Socket::Vrpn(connection) => {
                if let Err(error) = connection.turn(now, decoder, buffer) {
                    connection.stage = Stage::Idle;
                    decoder.handle_closed();
                    decoder.inputs.report_fault(format_args!("VRPN server: {error}; trying again"));
                }
            }
        }
        decoder.update(now, bundle);
    }

    /// The next thing to tell the operator.
    pub fn poll_event(&mut self) -> Option<TrackerEvent> {
        self.decoder.poll_event()
    }
}

fn listen(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = match address {
        SocketAddr::V4(group) if group.ip().is_multicast() => {
            let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, group.port()))?;
            socket.join_multicast_v4(group.ip(), &Ipv4Addr::UNSPECIFIED)?;
            socket
        }
        SocketAddr::V6(group) if group.ip().is_multicast() => {
            let socket = UdpSocket::bind((Ipv6Addr::UNSPECIFIED, group.port()))?;
            socket.join_multicast_v6(group.ip(), 0)?;
            socket
        }
        _ => UdpSocket::bind(address).map_err(|error| match error.kind() {
            io::ErrorKind::AddrNotAvailable => io::Error::other(
                "DTrack sends to this machine, so give this machine's address or 0.0.0.0, \
                 not the controller's",
            ),
            _ => error,
        })?,
    };
    socket.set_nonblocking(true)?;
    Ok(socket)
}

/// The connection to a VRPN server, which is made again whenever it ends.
#[derive(Debug)]
struct Connection {
    /// The next to try comes first.
    addresses: Vec<SocketAddr>,
    stage: Stage,
    retry_at: Instant,
}

#[derive(Debug)]
enum Stage {
    Idle,
    Connecting(TcpStream),
    Connected(TcpStream),
}

impl Connection {
    fn turn(
        &mut self,
        now: Instant,
        decoder: &mut Decoder,
        buffer: &mut [u8],
    ) -> Result<(), TrackerError> {
        self.stage = match std::mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Idle if now >= self.retry_at => {
                self.retry_at = now + CONNECT_INTERVAL;
                let address = self.addresses[0];
                self.addresses.rotate_left(1);
                Stage::Connecting(mio::net::TcpStream::connect(address)?.into())
            }
            Stage::Connecting(mut stream) => match stream
                .take_error()?
                .map_or_else(|| stream.peer_addr(), Err)
            {
                Ok(_) => {
                    system::tune(&stream)?;
                    stream.write_all(decoder.greeting())?;
                    Stage::Connected(stream)
                }
                Err(error) if error.kind() != NotConnected => return Err(error.into()),
                Err(_) if now >= self.retry_at => return Err(io::Error::other("no answer").into()),
                Err(_) => Stage::Connecting(stream),
            },
            unchanged => unchanged,
        };
        let Stage::Connected(stream) = &mut self.stage else { return Ok(()) };
        for _ in 0..MAX_READS {
            match stream.read(buffer) {
                Ok(0) => return Err(io::Error::other("the connection closed").into()),
                Ok(count) => decoder.handle_bytes(now, &buffer[..count])?,
                Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
