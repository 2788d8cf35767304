//! How Pulse messages travel over WebTransport.
//!
//! | Path | Bytes |
//! |---|---|
//! | The reliable stream, both ways | A 4-byte big-endian length, then one message |
//! | A datagram to the server | A channel byte, a 4-byte big-endian counter, then one message |
//! | A datagram to the client | One message, with no header |
//!
//! ```
//! use pulse_core::link::framing::{FrameReader, write_frame};
//!
//! let mut stream = Vec::new();
//! write_frame(&mut stream, b"hello")?;
//!
//! let (mut reader, mut messages) = (FrameReader::default(), Vec::new());
//! for piece in stream.chunks(2) {
//!     reader.read(piece, |message| messages.push(message.to_vec()))?;
//! }
//! assert_eq!(messages, [b"hello"]);
//! # Ok::<(), pulse_core::link::framing::FramingError>(())
//! ```

/// The longest message on the reliable stream.
pub const MAX_MESSAGE_BYTES: usize = 4096;
/// The longest datagram that a server sends.
pub const MAX_DATAGRAM_BYTES: usize = 1200;

const LENGTH_BYTES: usize = 4;
/// The channel on which a datagram that was overtaken is dropped.
const SEQUENCED: u8 = 1;

/// Why bytes cannot be framed or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FramingError {
    /// A message has, or claims to have, this many bytes.
    #[error("a message of {0} bytes is longer than the {MAX_MESSAGE_BYTES} that are allowed")]
    TooLong(usize),
    /// A datagram ends inside its header.
    #[error("a datagram is shorter than its header")]
    ShortDatagram,
}

/// Appends one message to the bytes of a reliable stream. On an error nothing is appended.
pub fn write_frame(stream: &mut Vec<u8>, message: &[u8]) -> Result<(), FramingError> {
    stream.extend_from_slice(&(check_length(message.len())? as u32).to_be_bytes());
    stream.extend_from_slice(message);
    Ok(())
}

fn check_length(length: usize) -> Result<usize, FramingError> {
    if length <= MAX_MESSAGE_BYTES { Ok(length) } else { Err(FramingError::TooLong(length)) }
}

/// Cuts a reliable stream into messages, wherever its reads were split or joined.
#[derive(Clone, Debug, Default)]
pub struct FrameReader {
    /// The beginning of a frame. It is always less than a whole one.
    partial: Vec<u8>,
}

impl FrameReader {
    /// Takes the next bytes of the stream, and calls `on_message` with each message they complete.
    ///
    /// At a length above [`MAX_MESSAGE_BYTES`] the rest of `bytes` is discarded, and the next call
    /// begins with a new frame. A client then closes the session; a server counts a corrupt packet.
    pub fn read(
        &mut self,
        mut bytes: &[u8],
        mut on_message: impl FnMut(&[u8]),
    ) -> Result<(), FramingError> {
        loop {
            let size = match self.partial.first_chunk() {
                None => LENGTH_BYTES,
                Some(&length) => {
                    let length = check_length(u32::from_be_bytes(length) as usize);
                    LENGTH_BYTES + length.inspect_err(|_| self.partial.clear())?
                }
            };
            if self.partial.len() == size {
                on_message(&self.partial[LENGTH_BYTES..]);
                self.partial.clear();
            } else if bytes.is_empty() {
                return Ok(());
            } else {
                let (taken, rest) = bytes.split_at(bytes.len().min(size - self.partial.len()));
                self.partial.extend_from_slice(taken);
                bytes = rest;
            }
        }
    }
}

/// Numbers a client's datagrams. Each session needs a new one.
#[derive(Clone, Debug, Default)]
pub struct DatagramWriter {
    next: u32,
}

impl DatagramWriter {
    /// Replaces the content of `datagram` with `message` on the sequenced channel.
    pub fn write(&mut self, datagram: &mut Vec<u8>, message: &[u8]) {
        datagram.clear();
        datagram.push(SEQUENCED);
        datagram.extend_from_slice(&self.next.to_be_bytes());
        datagram.extend_from_slice(message);
        self.next = self.next.wrapping_add(1);
    }
}

/// Reads a client's datagrams on a server. Each session needs a new one.
#[derive(Clone, Debug, Default)]
pub struct DatagramReader {
    newest: Option<u32>,
}

impl DatagramReader {
    /// The message in a datagram, or `None` if it is a repeat or a later one has overtaken it.
    /// Only channel 1 is put in order; any other passes unchecked.
    pub fn read<'a>(&mut self, datagram: &'a [u8]) -> Result<Option<&'a [u8]>, FramingError> {
        let (&[channel, counter @ ..], message) =
            datagram.split_first_chunk::<5>().ok_or(FramingError::ShortDatagram)?;
        if channel == SEQUENCED {
            let counter = u32::from_be_bytes(counter);
            if self.newest.is_some_and(|newest| counter.wrapping_sub(newest) as i32 <= 0) {
                return Ok(None);
            }
            self.newest = Some(counter);
        }
        Ok(Some(message))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn read(reader: &mut FrameReader, bytes: &[u8]) -> (Vec<Vec<u8>>, Result<(), FramingError>) {
        let mut messages = Vec::new();
        let outcome = reader.read(bytes, |message| messages.push(message.to_vec()));
        (messages, outcome)
    }

    #[test]
    fn the_bytes_are_those_of_the_other_clients() {
        let (mut stream, mut datagram) = (Vec::new(), Vec::new());
        write_frame(&mut stream, &[7; 258]).unwrap();
        assert_eq!(stream[..5], [0, 0, 1, 2, 7]);
        let mut writer = DatagramWriter::default();
        writer.write(&mut datagram, &[8]);
        assert_eq!(datagram, [1, 0, 0, 0, 0, 8]);
        writer.write(&mut datagram, &[9]);
        assert_eq!(datagram, [1, 0, 0, 0, 1, 9]);
    }

    #[test]
    fn the_limit_is_4096_bytes_both_ways() {
        let (mut stream, mut reader) = (Vec::new(), FrameReader::default());
        write_frame(&mut stream, &[0; 4096]).unwrap();
        assert_eq!(write_frame(&mut stream, &[0; 4097]), Err(FramingError::TooLong(4097)));
        stream.extend([0, 0, 0x10, 0x01, 0, 0, 0, 1, 5]);
        assert_eq!(
            read(&mut reader, &stream),
            (vec![vec![0; 4096]], Err(FramingError::TooLong(4097)))
        );
        assert_eq!(
            read(&mut reader, &[0, 0, 0, 0, 0, 0, 0, 1, 6]),
            (vec![vec![], vec![6]], Ok(()))
        );
    }

    #[test]
    fn only_the_sequenced_channel_is_put_in_order() {
        let mut reader = DatagramReader::default();
        assert_eq!(reader.read(&[1, 0, 0, 0]), Err(FramingError::ShortDatagram));
        assert_eq!(reader.read(&[1, 0, 0, 0, 9]), Ok(Some(&[][..])));
        assert_eq!(reader.read(&[1, 0, 0, 0, 9]), Ok(None));
        assert_eq!(reader.read(&[2, 0, 0, 0, 3, 7]), Ok(Some(&[7][..])));
        assert_eq!(reader.read(&[1, 0x80, 0, 0, 9]), Ok(None));
        assert_eq!(reader.read(&[1, 0x80, 0, 0, 8]), Ok(Some(&[][..])));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn messages_survive_any_split(
            messages in vec(vec(any::<u8>(), 0..40), 0..12),
            cuts in vec(1..60usize, 1..8),
        ) {
            let mut stream = Vec::new();
            messages.iter().for_each(|message| write_frame(&mut stream, message).unwrap());
            let (mut reader, mut rest, mut received) = (FrameReader::default(), &*stream, vec![]);
            for &cut in cuts.iter().cycle().take(stream.len()) {
                let (piece, after) = rest.split_at(cut.min(rest.len()));
                reader.read(piece, |message| received.push(message.to_vec())).unwrap();
                rest = after;
            }
            prop_assert_eq!(received, messages);
        }

        #[test]
        fn any_bytes_are_held_in_bounded_memory(pieces in vec(vec(0..17u8, 0..9), 0..200)) {
            let mut reader = FrameReader::default();
            for piece in pieces {
                let _ = reader.read(&piece, |message| assert!(message.len() <= MAX_MESSAGE_BYTES));
                prop_assert!(reader.partial.len() < LENGTH_BYTES + MAX_MESSAGE_BYTES);
            }
        }

        #[test]
        fn of_shuffled_datagrams_those_pass_that_are_the_newest_so_far(
            first in u32::MAX - 20..=u32::MAX,
            arrivals in vec(0..40u8, 0..60),
        ) {
            let mut writer = DatagramWriter { next: first };
            let mut sent = vec![Vec::new(); 40];
            (0..).zip(&mut sent).for_each(|(number, datagram)| writer.write(datagram, &[number]));
            let (mut reader, mut newest) = (DatagramReader::default(), None);
            for number in arrivals {
                let passed = reader.read(&sent[usize::from(number)]).unwrap().map(|it| it[0]);
                prop_assert_eq!(passed, Some(number).filter(|_| Some(number) > newest));
                newest = newest.max(Some(number));
            }
        }
    }
}
