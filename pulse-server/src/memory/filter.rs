//! Lets a test decide the fate of single messages.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use pulse_core::Instant;
use pulse_core::link::Delivery;

use super::ClientId;

/// Which way a message travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the client to a server.
    Up,
    /// From a server to the client.
    Down,
}

/// What carries a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channel<'a> {
    /// The Pulse link.
    Pulse(Delivery),
    /// The WebSocket with this URL: Archipelago's or a room's.
    Socket(&'a str),
}

/// A Pulse message or a WebSocket frame, as it is sent.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Message<'a> {
    /// The virtual time.
    pub at: Instant,
    /// The client that sends it, or that it is for.
    pub client: ClientId,
    /// Which way it travels.
    pub direction: Direction,
    /// What carries it.
    pub channel: Channel<'a>,
    /// The encoded message.
    pub bytes: &'a [u8],
}

/// What a [filter](super::Network::set_filter) does with a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Leaves it to the link's conditions.
    Pass,
    /// Loses it for good, even if it is reliable.
    Drop,
    /// Sends it this much later. Reliable messages behind a reliable one wait for it, and an
    /// unreliable one is lost if a later one overtakes it.
    Delay(Duration),
}

type Rule = Box<dyn FnMut(&Message<'_>) -> Verdict + Send + Sync>;

/// The wrapper keeps `Network` usable inside `catch_unwind`.
#[derive(Default)]
pub(super) struct Filter(Option<AssertUnwindSafe<Rule>>);

impl Filter {
    pub(super) fn new(rule: Rule) -> Self {
        Self(Some(AssertUnwindSafe(rule)))
    }

    /// When the message sets out, or `None` if it is dropped.
    pub(super) fn departure(&mut self, message: &Message<'_>) -> Option<Instant> {
        match self.0.as_mut().map_or(Verdict::Pass, |rule| (rule.0)(message)) {
            Verdict::Pass => Some(message.at),
            Verdict::Drop => None,
            Verdict::Delay(delay) => Some(message.at + delay),
        }
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter").field("is_set", &self.0.is_some()).finish()
    }
}
