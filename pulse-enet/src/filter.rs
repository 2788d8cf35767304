//! Checks that a datagram must pass before `rusty_enet` sees it.
//!
//! ENet limits what it holds for a peer by payload bytes alone, answers an oversize message with
//! silence, and trusts fragments to cover their message. The filter closes those three gaps.

use crate::wire::{self, Command};

/// Empty messages take memory that no byte limit counts. Pulse has no use for them.
const MAX_EMPTY_MESSAGES: u8 = 64;

/// Why a datagram was kept from ENet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    /// Noise, or not meant for this connection. Ignore it.
    #[error("a malformed datagram")]
    Malformed,
    /// The rest end the connection.
    #[error("a message of {0} bytes, which is over the limit")]
    Oversize(usize),
    #[error("too many empty messages")]
    EmptyMessages,
}

#[derive(Debug)]
pub(crate) struct DatagramFilter {
    max_message: usize,
    empty_messages: u8,
    /// The length of every fragment but a message's last. It follows from the sender's MTU.
    stride: Option<u64>,
}

impl DatagramFilter {
    pub(crate) fn new(max_message: usize) -> Self {
        Self { max_message, empty_messages: 0, stride: None }
    }

    /// Checks a datagram in the stock dialect.
    pub(crate) fn check(&mut self, datagram: &[u8]) -> Result<(), Refusal> {
        let mut rest = wire::body(datagram).ok_or(Refusal::Malformed)?;
        loop {
            let (command, after) = wire::split_command(rest).ok_or(Refusal::Malformed)?;
            self.check_command(command)?;
            if after.is_empty() {
                return Ok(());
            }
            rest = after;
        }
    }

    fn check_command(&mut self, command: Command<'_>) -> Result<(), Refusal> {
        let Some(payload) = command.payload else { return Ok(()) };
        let length = match command.kind {
            wire::SEND_FRAGMENT => self.whole_length(command.fields, payload.len() as u64),
            // Every unreliable Pulse message fits the smallest MTU.
            wire::SEND_UNRELIABLE_FRAGMENT => None,
            _ => Some(payload.len()),
        };
        match length.ok_or(Refusal::Malformed)? {
            0 if self.empty_messages == MAX_EMPTY_MESSAGES => return Err(Refusal::EmptyMessages),
            0 => self.empty_messages += 1,
            length if length > self.max_message => return Err(Refusal::Oversize(length)),
            _ => {}
        }
        Ok(())
    }

    /// The length of a fragment's message, if the fragment is exactly its share of it.
    /// Fragments that left a gap would deliver whatever that memory held before.
    fn whole_length(&mut self, fields: &[u8], length: u64) -> Option<usize> {
        let field = |at| wire::u32_at(fields, at).map(u64::from);
        let (count, number, total, offset) = (field(8)?, field(12)?, field(16)?, field(20)?);
        let stride = self.stride.unwrap_or(offset.checked_div(number).unwrap_or(length));
        let exact = stride > 0
            && number < count
            && count == total.div_ceil(stride)
            && offset == number * stride
            && length == stride.min(total - offset);
        exact.then(|| {
            self.stride = Some(stride);
            total as usize
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fragment(count: u32, number: u32, total: u32, offset: u32, length: u16) -> Vec<u8> {
        let mut datagram = vec![0x80, 0, 0, 0, 0x88, 0, 0, 1, 0, 1];
        datagram.extend(length.to_be_bytes());
        datagram.extend([count, number, total, offset].into_iter().flat_map(u32::to_be_bytes));
        datagram.extend(vec![7; length.into()]);
        datagram
    }

    #[test]
    fn fragments_that_tile_their_message_pass_in_any_order() {
        let mut filter = DatagramFilter::new(2000);
        for (number, length) in [(2, 50), (0, 600), (1, 600)] {
            assert_eq!(filter.check(&fragment(3, number, 1250, number * 600, length)), Ok(()));
        }
    }

    #[test]
    fn fragments_that_would_leave_a_gap_are_refused() {
        let mut filter = DatagramFilter::new(2000);
        assert_eq!(filter.check(&fragment(1, 0, 1000, 0, 10)), Err(Refusal::Malformed));
        assert_eq!(filter.check(&fragment(2, 0, 1000, 0, 500)), Ok(()));
        assert_eq!(filter.check(&fragment(2, 1, 1000, 900, 100)), Err(Refusal::Malformed));
        assert_eq!(filter.check(&fragment(2, 1, 1000, 500, 100)), Err(Refusal::Malformed));
    }

    #[test]
    fn the_first_fragment_of_an_oversize_message_is_enough_to_refuse_it() {
        let refusal = DatagramFilter::new(2000).check(&fragment(32_000, 0, 32_000_000, 0, 1000));
        assert_eq!(refusal, Err(Refusal::Oversize(32_000_000)));
    }

    #[test]
    fn empty_messages_are_rationed() {
        let mut filter = DatagramFilter::new(2000);
        let empty = [0, 0, 7, 1, 0, 9, 0, 1, 0, 0];
        assert!((0..MAX_EMPTY_MESSAGES).all(|_| filter.check(&empty).is_ok()));
        assert_eq!(filter.check(&empty), Err(Refusal::EmptyMessages));
    }
}
