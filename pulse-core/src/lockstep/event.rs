//! What the machines tell their application. Everything here displays as one line for an
//! operator, with text from peers escaped.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use crate::text::Escaped;

/// Something an operator would want to know. None of these needs an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A follower took its seat.
    #[non_exhaustive]
    Joined {
        /// Its name.
        node: String,
    },
    /// The leader turned a caller away.
    #[non_exhaustive]
    Refused {
        /// Where it called from.
        caller: SocketAddr,
        /// Why.
        refusal: Refusal,
    },
    /// A node is overdue. The wait goes on.
    Stalled(Stall),
    /// Some nodes' state hashes differ for the first time.
    Desynced(Desync),
    /// A follower is gone and the cluster goes on. Before the start, its seat is free again.
    Dropped(Loss),
    /// A driver could not write its recording and gave it up. The show goes on.
    RecordingFailed(String),
    /// This many older events were discarded because nobody polled for them.
    Overflowed(u64),
    /// The leader is gone, and this node turns to the standby.
    #[non_exhaustive]
    LeaderLost {
        /// How it was lost.
        loss: Loss,
        /// The standby's name.
        standby: String,
    },
    /// The standby has taken over.
    #[non_exhaustive]
    Resumed {
        /// Its name.
        leader: String,
        /// The first frame that it makes.
        frame: u64,
    },
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Joined { node } => write!(f, "{} joined", Escaped(node)),
            Self::Refused { caller, refusal } => write!(f, "refused {caller}: {refusal}"),
            Self::Stalled(stall) => write!(f, "waiting for {stall}"),
            Self::Desynced(desync) => desync.fmt(f),
            Self::Dropped(loss) => write!(f, "{loss}; going on without it"),
            Self::RecordingFailed(cause) => write!(f, "the recording ends here: {cause}"),
            Self::Overflowed(count) => write!(f, "{count} events were discarded unread"),
            Self::LeaderLost { loss, standby } => {
                write!(f, "{loss}; turning to the standby {}", Escaped(standby))
            }
            Self::Resumed { leader, frame } => {
                write!(f, "{} leads from frame {frame}", Escaped(leader))
            }
        }
    }
}

/// What a node is expected to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// A follower is to take its seat, or the leader is to start the cluster.
    Join,
    /// The leader is to open the frame.
    Open,
    /// A follower is to read the frame; the leader cannot send any more of it.
    Receive,
    /// A node is to draw the frame.
    Draw,
    /// A follower has passed the swap barrier and is to present the frame.
    Present,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Join => "join",
            Self::Open => "open",
            Self::Receive => "receive",
            Self::Draw => "draw",
            Self::Present => "present",
        })
    }
}

/// A wait for one node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stall {
    /// Who is awaited. A seat that any name may take is called `follower 3 of 8`.
    pub node: String,
    /// In which frame.
    pub frame: u64,
    /// To do what.
    pub phase: Phase,
    /// For how long so far.
    pub waited: Duration,
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", Escaped(&self.node), self.phase)?;
        if self.phase != Phase::Join {
            write!(f, " frame {}", self.frame)?;
        }
        write!(f, " ({:.1?} so far)", self.waited)
    }
}

/// The first frame after which some nodes' states differed. Each node is reported once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Desync {
    /// The frame.
    pub frame: u64,
    /// The leader's hash or, if it gave none, the most common one.
    pub expected: u64,
    /// The nodes that differ, with their hashes.
    pub nodes: Vec<(String, u64)>,
}

impl fmt::Display for Desync {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "desync at frame {}: expected state {:016x}", self.frame, self.expected)?;
        self.nodes
            .iter()
            .try_for_each(|(node, hash)| write!(f, ", {} has {hash:016x}", Escaped(node)))
    }
}

/// The loss of a node.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("lost {} at frame {frame}: {cause}", Escaped(.node))]
#[non_exhaustive]
pub struct Loss {
    /// A follower's name, or [`LEADER_NAME`](super::LEADER_NAME).
    pub node: String,
    /// The frame that was open, or next.
    pub frame: u64,
    /// What happened.
    pub cause: Cause,
}

/// How a node was lost.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The connection ended with no goodbye.
    #[error("its connection closed without a goodbye")]
    Disconnected,
    /// The node left, with this message.
    #[error("it quit ({})", Escaped(.0))]
    Quit(String),
    /// The node missed a deadline.
    #[error("it did not {phase} within {waited:.1?}")]
    #[non_exhaustive]
    Deadline {
        /// What it had to do.
        phase: Phase,
        /// How long it was given.
        waited: Duration,
    },
    /// The node sent something malformed, oversized or out of turn.
    #[error("it sent something that the protocol does not allow")]
    Protocol,
}

/// Why a caller got no seat. Trying again unchanged will not help.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The protocol versions differ.
    #[error("the leader speaks protocol version {leader} and the follower {follower}")]
    #[non_exhaustive]
    Version {
        /// The leader's.
        leader: u16,
        /// The follower's.
        follower: u16,
    },
    /// The build ids differ.
    #[error(
        "the leader runs build \"{}\" and the follower \"{}\"; install the same on both",
        Escaped(.leader), Escaped(.follower)
    )]
    #[non_exhaustive]
    Build {
        /// The leader's.
        leader: String,
        /// The follower's.
        follower: String,
    },
    /// The layout hashes differ.
    #[error(
        "the leader has layout {leader:016x} and the follower {follower:016x}; \
         give both the same file"
    )]
    #[non_exhaustive]
    Layout {
        /// The leader's.
        leader: u64,
        /// The follower's.
        follower: u64,
    },
    /// The secrets differ, or only one end has one.
    #[error("the leader and the follower do not have the same cluster secret")]
    Secret,
    /// The cluster has no seat of this name.
    #[error("the cluster has no seat for a node named \"{}\"", Escaped(.0))]
    UnknownNode(String),
    /// Another connection holds the seat of this name.
    #[error("a node named \"{}\" has already joined", Escaped(.0))]
    Duplicate(String),
    /// The cluster is running and its loss policy lets nobody back in.
    #[error("the cluster has started and does not let nodes rejoin")]
    Started,
    /// The caller sent no hello in time.
    #[error("the caller did not say hello in time")]
    Silent,
    /// The other end sent something that is not this protocol.
    #[error("the other end does not speak the lockstep protocol; check the address and port")]
    NotLockstep,
    /// The node of this name is to be the standby, but has no address to listen on.
    #[error("\"{}\" is named as the standby; give it a standby address", Escaped(.0))]
    NoStandbyAddress(String),
}

/// The end of a node's run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct Stop {
    /// Why.
    pub reason: StopReason,
    /// The last frame that was finished: by all nodes if the leader ended the run, otherwise by
    /// this one.
    pub last_frame: Option<u64>,
}

/// Why a run ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StopReason {
    /// The leader ended the show. This is the only reason that is no failure.
    #[error("the leader ended the show")]
    Finished,
    /// A node that the cluster cannot do without is gone, or this node was dropped.
    #[error(transparent)]
    Lost(Loss),
    /// These followers had not joined by the leader's deadline, or come to the standby by its.
    #[error("gave up waiting for {} to join", Escaped(&.0.join(", ")))]
    Missing(Vec<String>),
    /// This follower got no seat.
    #[error("no seat: {0}")]
    Refused(Refusal),
    /// This follower tried for this long and no leader answered.
    #[error("no leader answered within {0:.1?}")]
    Unreachable(Duration),
    /// After this loss the leader had neither its standby nor half of the followers.
    #[error("{0}; too few followers are left to rule out that the standby leads the others")]
    NoQuorum(Loss),
}

/// Events that wait to be polled.
pub(super) type EventQueue = crate::queue::EventQueue<Event, 1024>;
