//! A follower's connection, on which no read or write waits longer than [`LONGEST_SLEEP`].

use std::io;
use std::net::TcpStream;

use crate::system::LONGEST_SLEEP;

/// The socket's own timeouts cost no system call per frame.
#[cfg(not(windows))]
pub(super) type Stream = TcpStream;

#[cfg(not(windows))]
pub(super) fn limit_waits(stream: TcpStream) -> io::Result<Stream> {
    stream.set_read_timeout(Some(LONGEST_SLEEP))?;
    stream.set_write_timeout(Some(LONGEST_SLEEP))?;
    Ok(stream)
}

#[cfg(windows)]
pub(super) use polled::{Stream, limit_waits};

/// On Windows, a call that times out may have moved bytes without saying how many, which would
/// corrupt the stream. There the socket never blocks, and the wait is a call of its own.
#[cfg(any(windows, test))]
mod polled {
    use std::io::{ErrorKind, Read, Write};
    use std::time::Instant;

    use mio::{Events, Interest, Poll, Token};

    use super::{LONGEST_SLEEP, TcpStream, io};

    #[derive(Debug)]
    pub(in crate::follower) struct Stream {
        socket: mio::net::TcpStream,
        poll: Poll,
        events: Events,
    }

    pub(in crate::follower) fn limit_waits(stream: TcpStream) -> io::Result<Stream> {
        stream.set_nonblocking(true)?;
        let (mut socket, poll) = (mio::net::TcpStream::from_std(stream), Poll::new()?);
        poll.registry().register(&mut socket, Token(0), Interest::READABLE)?;
        Ok(Stream { socket, poll, events: Events::with_capacity(1) })
    }

    impl Stream {
        fn when_ready(
            &mut self,
            interest: Interest,
            mut call: impl FnMut(&mut mio::net::TcpStream) -> io::Result<usize>,
        ) -> io::Result<usize> {
            let began = Instant::now();
            loop {
                let left = LONGEST_SLEEP.saturating_sub(began.elapsed());
                match call(&mut self.socket) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock && !left.is_zero() => {}
                    outcome => return outcome,
                }
                self.poll.registry().reregister(&mut self.socket, Token(0), interest)?;
                self.poll.poll(&mut self.events, Some(left))?;
            }
        }
    }

    impl Read for Stream {
        fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
            self.when_ready(Interest::READABLE, |socket| socket.read(room))
        }
    }

    impl Write for Stream {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.when_ready(Interest::WRITABLE, |socket| socket.write(bytes))
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[cfg(test)]
    mod tests {
        use std::net::TcpListener;

        use super::*;

        #[test]
        fn a_call_that_gives_up_has_moved_no_byte() -> io::Result<()> {
            let listener = TcpListener::bind("127.0.0.1:0")?;
            let mut writer = limit_waits(TcpStream::connect(listener.local_addr()?)?)?;
            let mut reader = limit_waits(listener.accept()?.0)?;
            let (mut chunk, mut written, mut read) = (vec![0; 1 << 16], 0, 0);
            while let Ok(count) = writer.write(&chunk) {
                written += count;
            }
            let began = Instant::now();
            while read < written {
                assert!(began.elapsed().as_secs() < 60);
                read += reader.read(&mut chunk).unwrap_or(0);
            }
            let last = reader.read(&mut chunk).map_err(|error| error.kind());
            assert_eq!((read, last), (written, Err(ErrorKind::WouldBlock)));
            Ok(())
        }
    }
}
