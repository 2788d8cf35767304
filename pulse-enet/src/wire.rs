//! The parts of ENet's wire format that this crate reads or writes itself. Numbers are big-endian.
//!
//! A datagram is a 16-bit header (flags, session, peer id), a 16-bit sent time if flagged, and
//! commands. A command starts with its kind, its channel and a 16-bit reliable sequence number.

/// What IPv6's smallest path, of 1,280 bytes, leaves after the IP and UDP headers. Both ends of a
/// connection keep to the smaller of their two offers.
pub(crate) const MTU: u16 = 1232;
/// The longest datagram that any ENet sends.
pub(crate) const MAX_DATAGRAM: usize = rusty_enet::MTU_MAX;

/// What a datagram that holds one fragment needs besides the payload.
pub(crate) const FRAGMENT_OVERHEAD: usize = 28;

pub(crate) const CHANNELS: usize = 3;
pub(crate) const RELIABLE_CHANNEL: u8 = 0;
pub(crate) const UNRELIABLE_CHANNEL: u8 = 1;

/// The header's peer id bits. With all of them set, the sender has no id yet.
pub(crate) const PEER_ID: u16 = 0x0fff;
pub(crate) const SESSION: u16 = 0x3000;
/// The flag for a sent time, where stock ENet has it.
pub(crate) const SENT_TIME: u16 = 0x8000;

pub(crate) const ACKNOWLEDGE: u8 = 1;
pub(crate) const CONNECT: u8 = 2;
pub(crate) const VERIFY_CONNECT: u8 = 3;
pub(crate) const PING: u8 = 5;
pub(crate) const SEND_RELIABLE: u8 = 6;
pub(crate) const SEND_UNRELIABLE: u8 = 7;
pub(crate) const SEND_FRAGMENT: u8 = 8;
pub(crate) const SEND_UNSEQUENCED: u8 = 9;
pub(crate) const SEND_UNRELIABLE_FRAGMENT: u8 = 12;

/// Beside a command's kind: the receiver must acknowledge it.
pub(crate) const NEEDS_ACKNOWLEDGEMENT: u8 = 0x80;

/// The length of each kind of command without its payload, from kind 1 on.
const COMMAND_SIZES: [usize; 12] = [8, 48, 44, 8, 4, 6, 8, 24, 8, 12, 16, 24];

pub(crate) fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub(crate) fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

/// Does nothing if `bytes` is too short.
pub(crate) fn set_u16_at(bytes: &mut [u8], at: usize, value: u16) {
    if let Some(field) = bytes.get_mut(at..at + 2) {
        field.copy_from_slice(&value.to_be_bytes());
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Command<'a> {
    pub(crate) kind: u8,
    /// The command without its payload.
    pub(crate) fields: &'a [u8],
    /// `None` for the kinds that carry no message.
    pub(crate) payload: Option<&'a [u8]>,
}

impl Command<'_> {
    pub(crate) fn channel(&self) -> u8 {
        self.fields[1]
    }

    /// The reliable sequence number.
    pub(crate) fn sequence(&self) -> u16 {
        u16::from_be_bytes([self.fields[2], self.fields[3]])
    }

    /// The number by which a connection request and its answer tell one attempt from another.
    pub(crate) fn connect_id(&self) -> Option<u32> {
        u32_at(self.fields, 40).filter(|_| matches!(self.kind, CONNECT | VERIFY_CONNECT))
    }

    /// The sent time of the datagram that this acknowledges.
    pub(crate) fn acknowledged_time(&self) -> Option<u16> {
        u16_at(self.fields, 6).filter(|_| self.kind == ACKNOWLEDGE)
    }
}

/// What follows the header of a datagram in the stock dialect.
pub(crate) fn body(datagram: &[u8]) -> Option<&[u8]> {
    datagram.get(if u16_at(datagram, 0)? & SENT_TIME == 0 { 2 } else { 4 }..)
}

/// The commands of a datagram in the stock dialect, up to the first that is malformed.
pub(crate) fn commands(datagram: &[u8]) -> impl Iterator<Item = Command<'_>> {
    let first = body(datagram).and_then(split_command);
    std::iter::successors(first, |&(_, rest)| split_command(rest)).map(|(command, _)| command)
}

/// Whether `bytes` is one or more commands, with nothing left over.
pub(crate) fn is_whole_commands(bytes: &[u8]) -> bool {
    let mut splits = std::iter::successors(split_command(bytes), |&(_, rest)| split_command(rest));
    splits.any(|(_, rest)| rest.is_empty())
}

/// Splits the first command off `bytes`, unless it is unknown or cut short.
pub(crate) fn split_command(bytes: &[u8]) -> Option<(Command<'_>, &[u8])> {
    let kind = bytes.first()? & 0x0f;
    let size = *COMMAND_SIZES.get(usize::from(kind).checked_sub(1)?)?;
    let (fields, rest) = bytes.split_at_checked(size)?;
    let length_at = match kind {
        SEND_RELIABLE => 4,
        SEND_UNRELIABLE | SEND_FRAGMENT | SEND_UNSEQUENCED | SEND_UNRELIABLE_FRAGMENT => 6,
        _ => return Some((Command { kind, fields, payload: None }, rest)),
    };
    let (payload, rest) = rest.split_at_checked(u16_at(fields, length_at)?.into())?;
    Some((Command { kind, fields, payload: Some(payload) }, rest))
}
