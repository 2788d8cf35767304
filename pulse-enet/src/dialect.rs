//! The two ENets that Pulse peers speak. They differ in one header bit.

use crate::wire;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// The original library and `rusty_enet`: bit 15 flags the sent time.
    Stock,
    /// ENet-CSharp, which the reference server and its clients use: bit 14 does.
    CSharp,
}

impl Dialect {
    /// Tells the dialect from a connection request, which always carries a sent time.
    pub(crate) fn of_request(header: u16) -> Option<Self> {
        match header & !wire::SESSION {
            0x8fff => Some(Self::Stock),
            0x4fff => Some(Self::CSharp),
            _ => None,
        }
    }

    /// The header's flag for a sent time.
    pub(crate) fn sent_time_flag(self) -> u16 {
        match self {
            Self::Stock => wire::SENT_TIME,
            Self::CSharp => wire::SENT_TIME >> 1,
        }
    }

    /// Converts a datagram between this dialect and stock ENet, in either direction.
    pub(crate) fn translate(self, datagram: &mut [u8]) {
        if let (Self::CSharp, Some(flags)) = (self, datagram.first_mut())
            && matches!(*flags >> 6, 0b01 | 0b10)
        {
            *flags ^= 0b1100_0000;
        }
    }
}
