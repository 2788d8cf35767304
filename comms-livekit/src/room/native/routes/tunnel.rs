//! A route that carries datagrams inside something else, on a task of its own; and the simplest
//! such route, ICE over TCP.

use std::io;
use std::net::SocketAddr;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes, BytesMut};
use str0m::Candidate;
use str0m::net::TcpType;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

/// In each direction. It holds all that the reliable channel may have in flight.
const QUEUED_DATAGRAMS: usize = 256;

pub(super) enum TunnelEvent {
    /// It is ready, and this is its local end.
    Open(Candidate),
    /// A datagram came from this address.
    Datagram(SocketAddr, Bytes),
}

/// Dropping it ends the task.
pub(super) struct Tunnel {
    /// Set once it is open.
    pub(super) candidate: Option<Candidate>,
    outgoing: mpsc::Sender<(SocketAddr, Vec<u8>)>,
    events: mpsc::Receiver<TunnelEvent>,
}

/// The task's end of a [`Tunnel`].
pub(super) struct TunnelEnd {
    pub(super) outgoing: mpsc::Receiver<(SocketAddr, Vec<u8>)>,
    pub(super) events: mpsc::Sender<TunnelEvent>,
}

impl Tunnel {
    pub(super) fn spawn<F>(name: String, work: impl FnOnce(TunnelEnd) -> F) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let (outgoing, to_send) = mpsc::channel(QUEUED_DATAGRAMS);
        let (report, events) = mpsc::channel(QUEUED_DATAGRAMS);
        let dropped = report.clone();
        let work = work(TunnelEnd { outgoing: to_send, events: report });
        tokio::spawn(async move {
            // The work goes first, so that it can say goodbye if that takes no waiting.
            tokio::select! {
                biased;
                outcome = work => {
                    if let Err(error) = outcome {
                        tracing::debug!("{name} ended: {error}");
                    }
                }
                () = dropped.closed() => {}
            }
        });
        Self { candidate: None, outgoing, events }
    }

    /// A full queue drops the datagram, as a congested network would.
    pub(super) fn send(&self, to: SocketAddr, datagram: Vec<u8>) {
        _ = self.outgoing.try_send((to, datagram));
    }

    /// `None` says that it has closed.
    pub(super) fn poll_event(&mut self, context: &mut Context<'_>) -> Poll<Option<TunnelEvent>> {
        self.events.poll_recv(context)
    }
}

impl TunnelEnd {
    pub(super) async fn report(&self, event: TunnelEvent) {
        _ = self.events.send(event).await;
    }
}

/// Connects to one of the server's passive TCP candidates. Each datagram follows its length in 16
/// bits (RFC 4571).
pub(super) fn open_tcp(server: SocketAddr) -> Tunnel {
    Tunnel::spawn(format!("TCP to {server}"), move |mut end| async move {
        let mut stream = TcpStream::connect(server).await?;
        stream.set_nodelay(true)?;
        let local = Candidate::builder().tcp().host(stream.local_addr()?).tcptype(TcpType::Active);
        end.report(TunnelEvent::Open(local.build().map_err(io::Error::other)?)).await;
        let (mut reader, mut writer) = stream.split();
        let read = async {
            let mut buffer = BytesMut::new();
            let length =
                |head: &[u8]| Some(2 + usize::from(u16::from_be_bytes(*head.first_chunk()?)));
            loop {
                let mut frame = read_frame(&mut reader, &mut buffer, length).await?;
                frame.advance(2);
                _ = end.events.send(TunnelEvent::Datagram(server, frame)).await;
            }
        };
        let write = async {
            while let Some((to, datagram)) = end.outgoing.recv().await {
                // ICE pairs this connection with the server's other TCP addresses too.
                if let (true, Ok(length)) = (to == server, u16::try_from(datagram.len())) {
                    writer.write_all(&[&length.to_be_bytes(), &datagram[..]].concat()).await?;
                }
            }
            Ok(())
        };
        tokio::select! {
            outcome = read => outcome,
            outcome = write => outcome,
        }
    })
}

/// The next frame of a stream, whose whole length `length` reads from its first bytes. Cancelling
/// it loses nothing.
pub(super) async fn read_frame(
    stream: &mut (impl AsyncRead + Unpin),
    buffer: &mut BytesMut,
    length: impl Fn(&[u8]) -> Option<usize>,
) -> io::Result<Bytes> {
    loop {
        if let Some(length) = length(buffer).filter(|&length| length <= buffer.len()) {
            // Copied, so that a frame that waits does not hold on to the whole buffer.
            let frame = Bytes::copy_from_slice(&buffer[..length]);
            buffer.advance(length);
            return Ok(frame);
        }
        buffer.reserve(8 << 10);
        if stream.read_buf(buffer).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
}
