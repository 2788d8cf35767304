//! The thread that speaks QUIC: it admits connections and runs a task for each.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use tokio::sync::oneshot;
use web_transport_quinn::quinn::crypto::rustls::QuicServerConfig;
use web_transport_quinn::quinn::{self, Endpoint, Incoming};
use web_transport_quinn::{ALPN, Request, Session};

use super::session::{self, Reporter};
use super::{Certificate, WebTransport};
use crate::ConnectionId;

/// Connections that have no session yet, so that the relay's own limits do not count them.
const MAX_HANDSHAKES: usize = 1024;
const MAX_HANDSHAKES_PER_IP: usize = 128;
/// From this many on, a client must first prove that it receives at its address.
const UNPROVEN_HANDSHAKES: usize = 32;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Browsers throttle a hidden page, so it is the server that keeps a session alive.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
/// Bounds each of a connection's four buffers: streams and datagrams, in and out.
const BUFFER_BYTES: u32 = 128 << 10;
const CERTIFICATE_CHECK: Duration = Duration::from_secs(1);

/// Dropping it ends every connection and frees the port.
pub(super) struct QuicThread {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl QuicThread {
    pub(super) fn start(
        WebTransport { socket, certificate, .. }: WebTransport,
        client_timeout: Duration,
        reporter: Reporter,
    ) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let config = Some(configure(&certificate, client_timeout)?);
        let endpoint = {
            let _entered = runtime.enter();
            Endpoint::new(Default::default(), config, socket, Arc::new(quinn::TokioRuntime))
                .map_err(|error| {
                    io::Error::new(error.kind(), format!("cannot start WebTransport: {error}"))
                })?
        };
        let (stop, stopped) = oneshot::channel();
        let run = async move {
            tokio::select! {
                _ = stopped => {}
                () = accept(&endpoint, reporter) => {}
                () = keep_current(&certificate) => {}
            }
        };
        let builder = std::thread::Builder::new().name("pulse-quic".into());
        let thread = builder.spawn(move || runtime.block_on(run))?;
        Ok(Self { stop: Some(stop), thread: Some(thread) })
    }
}

impl Drop for QuicThread {
    fn drop(&mut self) {
        self.stop = None;
        if self.thread.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the WebTransport thread had panicked");
        }
    }
}

fn configure(certificate: &Certificate, timeout: Duration) -> io::Result<quinn::ServerConfig> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(io::Error::other)?
        .with_no_client_auth()
        .with_cert_resolver(certificate.resolver());
    tls.alpn_protocols = vec![ALPN.into()];

    let mut transport = quinn::TransportConfig::default();
    transport
        .max_idle_timeout(timeout.try_into().ok())
        .keep_alive_interval(Some(KEEP_ALIVE.min(timeout / 3)))
        // Pulse needs one stream, and HTTP/3 a few of its own.
        .max_concurrent_bidi_streams(4u8.into())
        .max_concurrent_uni_streams(16u8.into())
        .receive_window(BUFFER_BYTES.into())
        .send_window(BUFFER_BYTES.into())
        .datagram_receive_buffer_size(Some(BUFFER_BYTES as usize))
        .datagram_send_buffer_size(BUFFER_BYTES as usize);

    let tls = QuicServerConfig::try_from(tls).map_err(io::Error::other)?;
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(tls));
    config
        .transport_config(Arc::new(transport))
        .max_incoming(MAX_HANDSHAKES)
        .incoming_buffer_size_total(4 << 20);
    Ok(config)
}

async fn keep_current(certificate: &Certificate) {
    loop {
        tokio::time::sleep(CERTIFICATE_CHECK).await;
        match certificate.refresh(SystemTime::now()) {
            Ok(true) => tracing::info!(?certificate, "WebTransport has a new certificate"),
            Ok(false) => {}
            Err(error) => tracing::warn!("keeping the earlier certificate: {error}"),
        }
    }
}

async fn accept(endpoint: &Endpoint, reporter: Reporter) {
    let handshakes = Handshakes::default();
    for number in 0.. {
        let Some(incoming) = endpoint.accept().await else { return };
        let ip = incoming.remote_address().ip().to_canonical();
        if !incoming.remote_address_validated() && handshakes.total() >= UNPROVEN_HANDSHAKES {
            let _ = incoming.retry();
        } else if let Some(place) = handshakes.begin(ip) {
            let reporter = reporter.clone();
            tokio::spawn(async move {
                let opened = tokio::time::timeout(HANDSHAKE_TIMEOUT, open(incoming)).await;
                drop(place);
                match opened.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                    Ok(session) => {
                        session::run(ConnectionId::new(number), ip, session, reporter).await
                    }
                    Err(error) => {
                        tracing::debug!(%ip, ?error, "no WebTransport session came about")
                    }
                }
            });
        } else {
            incoming.refuse();
        }
    }
}

async fn open(incoming: Incoming) -> Result<Session, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Request::accept(incoming.await?).await?.ok().await?)
}

/// How many handshakes each address has under way.
#[derive(Clone, Default)]
struct Handshakes(Arc<Mutex<HashMap<IpAddr, usize>>>);

/// One handshake's place among them.
struct Place(Handshakes, IpAddr);

impl Handshakes {
    fn total(&self) -> usize {
        // Each place holds a clone.
        Arc::strong_count(&self.0) - 1
    }

    fn begin(&self, ip: IpAddr) -> Option<Place> {
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if self.total() >= MAX_HANDSHAKES || counts.get(&ip) >= Some(&MAX_HANDSHAKES_PER_IP) {
            return None;
        }
        *counts.entry(ip).or_default() += 1;
        Some(Place(self.clone(), ip))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut counts = self.0.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(count) = counts.remove(&self.1).filter(|&count| count > 1) {
            counts.insert(self.1, count - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn handshakes_are_bounded_for_each_address_and_in_all() {
        let (handshakes, ip) = (Handshakes::default(), |last| IpAddr::from([127, 0, 0, last]));
        let fill = |last| std::iter::from_fn(|| handshakes.begin(ip(last))).collect::<Vec<_>>();
        let places: Vec<_> = (1..=9).map(fill).collect();
        let counts: Vec<_> = places.iter().map(Vec::len).collect();
        assert_eq!(counts, [128, 128, 128, 128, 128, 128, 128, 128, 0]);
        drop(places);
        assert_eq!((handshakes.total(), handshakes.0.lock().unwrap().len()), (0, 0));
    }
}
