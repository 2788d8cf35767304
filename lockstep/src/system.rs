//! The clock, the entropy and the socket options that both ends use.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::TcpStream;
use std::sync::LazyLock;
use std::time::Duration;

use pulse_core::Instant;
use socket2::{SockRef, TcpKeepalive};

/// The longest that a wait sleeps before it asks whether it has been cancelled.
pub(crate) const LONGEST_SLEEP: Duration = Duration::from_millis(100);

pub(crate) fn now() -> Instant {
    static ORIGIN: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
    Instant::from_start(ORIGIN.elapsed())
}

/// How long to sleep so as to wake by `deadline`.
pub(crate) fn sleep_for(deadline: Option<Instant>) -> Duration {
    deadline.map_or(LONGEST_SLEEP, |at| (at - now()).min(LONGEST_SLEEP))
}

/// The standard library keys each `RandomState` from the system's entropy.
pub(crate) fn seed() -> u64 {
    RandomState::new().hash_one(())
}

/// Turns off Nagle's algorithm, which would cost 40 ms a round, and has the kernel probe an idle
/// connection, since a pulled cable sends no FIN. The probes show that the other machine is there,
/// not that it draws.
pub(crate) fn tune(stream: &TcpStream) -> io::Result<()> {
    let second = Duration::from_secs(1);
    stream.set_nodelay(true)?;
    SockRef::from(stream)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(second).with_interval(second))
}

/// What a node that is dropped tells the others.
pub(crate) fn parting_message() -> &'static str {
    if std::thread::panicking() { "it panicked" } else { "its program closed it" }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_tuned_socket_sends_at_once_and_probes_when_idle() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        tune(&stream).unwrap();
        assert!(stream.nodelay().unwrap());
        assert!(SockRef::from(&stream).keepalive().unwrap());
    }
}
