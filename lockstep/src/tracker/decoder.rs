//! The sans-IO half of a tracker.

use pulse_core::Instant;

use super::inputs::Inputs;
use super::source::{Protocol, Source};
use super::{TrackerError, TrackerEvent, dtrack, vrpn};
use crate::bundle::Bundle;
use crate::layout::TrackerPlacement;

/// Turns a tracker's bytes into bundles, with no I/O. [`Tracker`](super::Tracker) adds a socket.
#[derive(Debug)]
pub struct Decoder {
    parser: Parser,
    pub(super) inputs: Inputs,
}

#[derive(Debug)]
enum Parser {
    Dtrack(dtrack::Parser),
    Vrpn(vrpn::Parser),
}

impl Decoder {
    /// A decoder for the protocol and the bodies that `url` names.
    pub fn new(url: &str, placement: &TrackerPlacement) -> Result<Self, TrackerError> {
        Ok(Self::of(url.parse()?, placement))
    }

    pub(super) fn of(source: Source, placement: &TrackerPlacement) -> Self {
        let (wanted, parser) = match source.protocol {
            Protocol::Dtrack(it) => {
                ([it.head.is_some(), it.wand.is_some()], Parser::Dtrack(dtrack::Parser::new(it)))
            }
            Protocol::Vrpn(it) => {
                ([it.head.is_some(), it.wand.is_some()], Parser::Vrpn(vrpn::Parser::new(it)))
            }
        };
        Self { parser, inputs: Inputs::new(placement.clone(), wanted) }
    }

    /// What to send first on each connection to a VRPN server. DTrack needs nothing.
    pub fn greeting(&self) -> &'static [u8] {
        match self.parser {
            Parser::Dtrack(_) => &[],
            Parser::Vrpn(_) => vrpn::COOKIE,
        }
    }

    /// Takes in one DTrack datagram, or any part of a VRPN stream. A bad datagram changes nothing.
    /// After an error in a stream, close it and call [`handle_closed`](Self::handle_closed).
    pub fn handle_bytes(&mut self, now: Instant, bytes: &[u8]) -> Result<(), TrackerError> {
        match &mut self.parser {
            Parser::Dtrack(parser) => parser.handle_datagram(now, bytes, &mut self.inputs),
            Parser::Vrpn(parser) => parser.handle_bytes(now, bytes, &mut self.inputs),
        }
        .map_err(TrackerError::Malformed)
    }

    /// The connection ended. Both bodies are lost, and the buttons and axes are let go.
    pub fn handle_closed(&mut self) {
        if let Parser::Vrpn(parser) = &mut self.parser {
            parser.restart();
        }
        self.inputs.lose_all();
    }

    /// Puts the newest head and wand into `bundle`, replaces its axes, and presses and releases
    /// its buttons 0 to 255, missing no click since the last update.
    ///
    /// A body that is out of sight, or not heard of for half a second, keeps the pose that the
    /// bundle has. When the tracker itself is gone, buttons are released and axes go to zero.
    pub fn update(&mut self, now: Instant, bundle: &mut Bundle) {
        if let Parser::Dtrack(parser) = &mut self.parser {
            parser.handle_timeout(now, &mut self.inputs);
        }
        self.inputs.update(now, bundle);
    }

    /// The next thing to tell the operator. Only the newest 64 are kept.
    pub fn poll_event(&mut self) -> Option<TrackerEvent> {
        self.inputs.poll_event()
    }
}
