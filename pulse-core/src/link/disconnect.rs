//! The reasons a Pulse server gives for ending a connection.

use std::fmt;

/// Why a server ended a connection. It travels as ENet's disconnect data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DisconnectCode {
    /// 0: A timeout, or no reason given.
    None,
    /// 1: The server is stopping.
    Graceful,
    /// 2: No handshake arrived in time.
    AuthTimeout,
    /// 3: Too many handshakes failed on one connection.
    AuthFailed,
    /// 4: The same wallet connected again.
    DuplicateSession,
    /// 5: The wallet is banned.
    Banned,
    /// 6: The server has no room.
    ServerFull,
    /// 7: Too many unauthenticated connections from this IP address.
    PreAuthIpLimit,
    /// 8: Too many unauthenticated connections in all.
    PreAuthBudget,
    /// 9: Inputs came too fast.
    InputRate,
    /// 10: Emotes and teleports came too fast.
    EventRate,
    /// 11: An input held a value out of range.
    InvalidInput,
    /// 12: An emote held a value out of range.
    InvalidEmote,
    /// 13: A teleport held a value out of range.
    InvalidTeleport,
    /// 14: The handshake had been used before.
    HandshakeReplay,
    /// 15: The initial state or the listener area was out of range.
    InvalidHandshake,
    /// 16: Too many packets were oversize or did not parse.
    PacketCorrupted,
    /// 17: Too many connections from this IP address, signed in or not.
    IpLimit,
    /// 18: Too many scene listeners from this IP address.
    ListenerIpLimit,
    /// 19: A listener's new area was out of range.
    InvalidListenerUpdate,
    /// A code this version does not know.
    Unknown(u32),
}

/// Each known code with its meaning, at the index of its wire number.
const KNOWN: [(DisconnectCode, &str); 20] = [
    (DisconnectCode::None, "the connection timed out or was closed without a reason"),
    (DisconnectCode::Graceful, "the server is stopping"),
    (DisconnectCode::AuthTimeout, "the handshake came too late"),
    (DisconnectCode::AuthFailed, "the server refused this identity"),
    (DisconnectCode::DuplicateSession, "this wallet connected from somewhere else"),
    (DisconnectCode::Banned, "this wallet is banned"),
    (DisconnectCode::ServerFull, "the server is full"),
    (DisconnectCode::PreAuthIpLimit, "too many handshakes in progress from this address"),
    (DisconnectCode::PreAuthBudget, "too many handshakes in progress on the server"),
    (DisconnectCode::InputRate, "movement was sent too fast"),
    (DisconnectCode::EventRate, "emotes or teleports were sent too fast"),
    (DisconnectCode::InvalidInput, "a movement value was out of range"),
    (DisconnectCode::InvalidEmote, "an emote value was out of range"),
    (DisconnectCode::InvalidTeleport, "a teleport value was out of range"),
    (DisconnectCode::HandshakeReplay, "the handshake had been used before"),
    (DisconnectCode::InvalidHandshake, "a handshake value was out of range"),
    (DisconnectCode::PacketCorrupted, "the server could not read our packets"),
    (DisconnectCode::IpLimit, "too many connections from this address"),
    (DisconnectCode::ListenerIpLimit, "too many scene listeners from this address"),
    (DisconnectCode::InvalidListenerUpdate, "the listener's new area was out of range"),
];

impl From<u32> for DisconnectCode {
    fn from(number: u32) -> Self {
        KNOWN.get(number as usize).map_or(Self::Unknown(number), |&(code, _)| code)
    }
}

impl From<DisconnectCode> for u32 {
    fn from(code: DisconnectCode) -> Self {
        match code {
            DisconnectCode::Unknown(number) => number,
            known => KNOWN.iter().take_while(|(code, _)| *code != known).count() as u32,
        }
    }
}

impl fmt::Display for DisconnectCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = u32::from(*self);
        let meaning = KNOWN.get(number as usize).map_or("unknown reason", |&(_, meaning)| meaning);
        write!(f, "{meaning} (code {number})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_survive_a_round_trip() {
        for number in (0..24).chain([u32::MAX]) {
            assert_eq!(u32::from(DisconnectCode::from(number)), number);
        }
        assert_eq!(DisconnectCode::from(4), DisconnectCode::DuplicateSession);
        assert_eq!(DisconnectCode::from(16), DisconnectCode::PacketCorrupted);
        assert_eq!(DisconnectCode::from(17), DisconnectCode::IpLimit);
        assert_eq!(DisconnectCode::from(19), DisconnectCode::InvalidListenerUpdate);
        assert_eq!(DisconnectCode::from(20), DisconnectCode::Unknown(20));
    }
}
