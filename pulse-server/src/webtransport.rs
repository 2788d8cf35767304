//! WebTransport, so that players in browsers share a world with those on ENet.
//!
//! ```
//! use pulse_server::webtransport::{Certificate, WebTransport};
//! use pulse_server::{Config, Server};
//!
//! let certificate = Certificate::self_signed()?;
//! let browsers = WebTransport::bind("127.0.0.1:0".parse()?, certificate.clone())?;
//! println!("https://{}/, pinned by {:?}", browsers.local_addr(), certificate.hashes());
//! let server = Server::bind_with_webtransport("127.0.0.1:0".parse()?, Config::new(), browsers)?;
//! server.stop()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! QUIC runs on a thread of its own, so the caller needs no async runtime. The relay's first thread
//! serves the sessions, with the limits and disconnect codes that ENet's connections have.

mod certificate;
mod listener;
mod quic;
mod session;

use std::io;
use std::net::{SocketAddr, UdpSocket};

use socket2::{Domain, Socket, Type};

pub use self::certificate::{Certificate, CertificateError};
use self::listener::SessionListener;
use crate::{Config, Server};

/// Holds a tick's inputs from thousands of clients. The system may grant less.
const SOCKET_BUFFER: usize = 4 << 20;

/// A UDP port and a certificate, for [`Server::bind_with_webtransport`].
#[derive(Debug)]
pub struct WebTransport {
    socket: UdpSocket,
    address: SocketAddr,
    certificate: Certificate,
}

impl WebTransport {
    /// Takes `address`. Port 0 picks a free one, and `[::]` also serves IPv4.
    pub fn bind(address: SocketAddr, certificate: Certificate) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
        // Where the system refuses one of these, its default still makes a working server.
        let _ = socket.set_recv_buffer_size(SOCKET_BUFFER);
        if address.is_ipv6() {
            let _ = socket.set_only_v6(false);
        }
        socket.bind(&address.into())?;
        let socket = UdpSocket::from(socket);
        Ok(Self { address: socket.local_addr()?, socket, certificate })
    }

    /// The address in use, with the real port.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The certificate that it presents.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }
}

impl Server {
    /// Like [`Self::bind`], and also serves WebTransport. A session may ask for any path, from any
    /// origin: it is the signed handshake that admits a player.
    pub fn bind_with_webtransport(
        address: SocketAddr,
        config: Config,
        webtransport: WebTransport,
    ) -> io::Result<Self> {
        let (mut webtransport, timeout) = (Some(webtransport), config.client_timeout);
        Self::bind_with(address, config, |_, _, waker| {
            let Some(webtransport) = webtransport.take() else { return Ok(None) };
            Ok(Some(Box::new(SessionListener::start(webtransport, timeout, waker.clone())?)))
        })
    }
}
