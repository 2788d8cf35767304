//! The messages. Each is a `u32` length, a tag byte and its fields.
//!
//! `Challenge`, `Hello` and `Refused(Version)` must keep their encoding in every protocol version,
//! so that any two versions can tell each other that they differ. A cluster with no standby sends
//! none of the messages of failover.

mod field;

use std::net::SocketAddr;
use std::time::Duration;

use field::{Field, wire_enum, wire_struct};

use super::LossPolicy;
use super::event::{Cause, Loss, Phase, Refusal, Stop, StopReason};

pub(super) const MAGIC: u64 = u64::from_le_bytes(*b"LOCKSTEP");

/// The longest message from a follower, and from a leader that has not yet given it a seat.
pub(super) const MAX_SMALL_MESSAGE: usize = 1024;

/// The longest message from a leader: a payload and the fields around it.
pub(super) const MAX_LARGE_MESSAGE: usize = super::MAX_PAYLOAD_BYTES + 64;

const MAX_FAREWELL_BYTES: usize = 512;

#[derive(Debug)]
pub(super) enum ToFollower<'a> {
    Challenge {
        magic: u64,
        nonce: u64,
    },
    Refused(Refusal),
    Seated {
        proof: Option<u64>,
        swap_barrier: bool,
    },
    Start {
        frame: u64,
        join_data: &'a [u8],
        snapshot: Option<&'a [u8]>,
    },
    /// The payload comes last, so that a follower finds it by its length.
    Frame {
        frame: u64,
        payload: &'a [u8],
    },
    Release {
        frame: u64,
    },
    /// The leader is alive and held up by another node.
    Waiting,
    Busy(Duration),
    Dropped(Loss),
    Stop(Stop),
    /// Whom to call if the leader is lost.
    Standby(Standby),
    /// To the standby alone.
    Roster(Roster),
    /// The standby asks for the payload of a frame that it was not given.
    Fetch {
        frame: u64,
    },
    /// The standby leads, and this is the first frame that it makes.
    Resume {
        frame: u64,
    },
}

wire_enum!(ToFollower<'a> {
    1 => Challenge { magic, nonce },
    2 => Refused(refusal),
    3 => Seated { proof, swap_barrier },
    4 => Start { frame, join_data, snapshot },
    5 => Frame { frame, payload },
    6 => Release { frame },
    7 => Waiting,
    8 => Busy(span),
    9 => Dropped(loss),
    10 => Stop(stop),
    11 => Standby(standby),
    12 => Roster(roster),
    13 => Fetch { frame },
    14 => Resume { frame },
});

#[derive(Debug)]
pub(super) enum ToLeader {
    Hello(Hello),
    Ready {
        frame: u64,
    },
    Done {
        frame: u64,
        hash: Option<u64>,
        wait: Duration,
        work: Duration,
    },
    Busy(Duration),
    Quit(String),
    /// The hello of a follower that can be the standby.
    StandbyHello {
        address: SocketAddr,
        hello: Hello,
    },
    /// The hello of a follower that has lost its leader.
    ReturnHello {
        claim: Claim,
        hello: Hello,
    },
    /// The answer to `Fetch`.
    Payload(Box<[u8]>),
}

wire_enum!(ToLeader {
    1 => Hello(hello),
    2 => Ready { frame },
    3 => Done { frame, hash, wait, work },
    4 => Busy(span),
    5 => Quit(message),
    6 => StandbyHello { address, hello },
    7 => ReturnHello { claim, hello },
    8 => Payload(payload),
});

#[derive(Debug)]
pub(super) struct Standby {
    pub(super) name: String,
    pub(super) address: SocketAddr,
    pub(super) timeout: Duration,
}

/// Every seat of the cluster, and what its loss does.
#[derive(Debug)]
pub(super) struct Roster {
    pub(super) policy: LossPolicy,
    pub(super) members: Vec<Member>,
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) name: String,
    /// The nonce with which the leader greeted the seat's occupant, if it has one. It tells that
    /// process from any other of the same name.
    pub(super) ticket: Option<u64>,
    pub(super) is_essential: bool,
}

/// A follower's claim to the seat that it had.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claim {
    pub(super) ticket: u64,
    /// The first frame that it was not given.
    pub(super) next_frame: u64,
}

wire_struct!(Standby { name, address, timeout });
wire_struct!(Roster { policy, members });
wire_struct!(Member { name, ticket, is_essential });
wire_struct!(Claim { ticket, next_frame });

wire_enum!(LossPolicy {
    1 => StopAll,
    2 => Drop,
    3 => DropAndRejoin,
});

#[derive(Debug)]
pub(super) enum Hello {
    Current(Introduction),
    OtherVersion(u16),
}

impl Field<'_> for Hello {
    fn put(&self, out: &mut Vec<u8>) {
        MAGIC.put(out);
        match self {
            Self::Current(introduction) => {
                super::PROTOCOL_VERSION.put(out);
                introduction.put(out);
            }
            Self::OtherVersion(version) => version.put(out),
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        u64::take(input).filter(|&magic| magic == MAGIC)?;
        match u16::take(input)? {
            super::PROTOCOL_VERSION => Introduction::take(input).map(Self::Current),
            other => {
                // What follows the version is that version's business.
                *input = &[];
                Some(Self::OtherVersion(other))
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct Introduction {
    pub(super) name: String,
    pub(super) build_id: String,
    pub(super) layout_hash: Option<u64>,
    pub(super) nonce: u64,
    pub(super) proof: Option<u64>,
}

wire_struct!(Introduction { name, build_id, layout_hash, nonce, proof });
wire_struct!(Loss { node, frame, cause });
wire_struct!(Stop { reason, last_frame });

wire_enum!(Refusal {
    1 => Version { leader, follower },
    2 => Build { leader, follower },
    3 => Layout { leader, follower },
    4 => Secret,
    5 => UnknownNode(name),
    6 => Duplicate(name),
    7 => Started,
    8 => Silent,
    9 => NotLockstep,
    10 => NoStandbyAddress(name),
});

wire_enum!(Phase {
    1 => Join,
    2 => Open,
    3 => Receive,
    4 => Draw,
    5 => Present,
});

wire_enum!(Cause {
    1 => Disconnected,
    2 => Quit(message),
    3 => Deadline { phase, waited },
    4 => Protocol,
});

wire_enum!(StopReason {
    1 => Finished,
    2 => Lost(loss),
    3 => Missing(names),
    4 => Refused(refusal),
    5 => Unreachable(waited),
    6 => NoQuorum(loss),
});

/// Appends `message` with its length.
pub(super) fn encode<'a>(message: &impl Field<'a>, out: &mut Vec<u8>) {
    let prefix = out.len();
    0u32.put(out);
    let body = out.len();
    message.put(out);
    let length = (out.len() - body) as u32;
    out[prefix..body].copy_from_slice(&length.to_le_bytes());
}

/// Replaces `out` with all that precedes the payload in a `Frame` message.
pub(super) fn encode_frame_head(frame: u64, payload: &[u8], out: &mut Vec<u8>) {
    out.clear();
    encode(&ToFollower::Frame { frame, payload: &[] }, out);
    let (length, last) = (payload.len() as u32, out.len() - 4);
    out[..4].copy_from_slice(&(last as u32 + length).to_le_bytes());
    out[last..].copy_from_slice(&length.to_le_bytes());
}

/// The message that is exactly `body`.
pub(super) fn decode<'a, M: Field<'a>>(mut body: &'a [u8]) -> Option<M> {
    M::take(&mut body).filter(|_| body.is_empty())
}

/// As much of an application's parting message as fits in a small message.
pub(super) fn farewell(text: &str) -> String {
    let fits = |&(at, c): &(usize, char)| at + c.len_utf8() <= MAX_FAREWELL_BYTES;
    text.char_indices().take_while(fits).map(|(_, c)| c).collect()
}
