//! What a member asks of the bus.

use std::collections::VecDeque;

use prost::Message;

use super::cell::Cell;
use super::wire::{Body, Envelope};
use super::{ClusterStats, RelayId};

const ALL_RELAYS: &str = "v1.relays";

/// What a [`Member`](super::Member) asks of its bus. Carry commands out in order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BusCommand {
    /// Receive this subject from now on, also after a reconnection.
    Subscribe(String),
    /// Stop receiving this subject.
    Unsubscribe(String),
    /// Send one message. It may be dropped if the bus is down or has fallen behind.
    #[non_exhaustive]
    Publish {
        /// Where to send it.
        subject: String,
        /// At most 64 KiB.
        payload: Vec<u8>,
    },
}

#[derive(Debug)]
pub(super) struct Outbox {
    pub(super) relay: RelayId,
    /// The server tick at which the messages being made are sent.
    pub(super) tick: u32,
    sequence: u64,
    commands: VecDeque<BusCommand>,
    pub(super) stats: ClusterStats,
}

impl Outbox {
    pub(super) fn new(relay: RelayId) -> Self {
        let commands = [BusCommand::Subscribe(ALL_RELAYS.into())].into();
        Self { relay, tick: 0, sequence: 0, commands, stats: ClusterStats::default() }
    }

    pub(super) fn subscribe(&mut self, cell: Cell) {
        self.commands.push_back(BusCommand::Subscribe(cell.subject()));
        self.send_to_cell(cell, Body::AskAvatars(cell));
    }

    pub(super) fn unsubscribe(&mut self, cell: Cell) {
        self.commands.push_back(BusCommand::Unsubscribe(cell.subject()));
    }

    pub(super) fn send_to_cell(&mut self, cell: Cell, body: Body) {
        self.publish(cell.subject(), 0, body);
    }

    /// The message is numbered even while the bus is down, so that the others notice the gap.
    pub(super) fn send_to_all(&mut self, body: Body) {
        self.sequence += 1;
        self.publish(ALL_RELAYS.into(), self.sequence, body);
    }

    fn publish(&mut self, subject: String, sequence: u64, body: Body) {
        if self.stats.is_connected {
            let (relay, tick) = (self.relay, self.tick);
            let payload = Envelope { relay, tick, sequence, body: Some(body) }.encode_to_vec();
            self.stats.messages_sent += 1;
            self.stats.bytes_sent += payload.len() as u64;
            self.commands.push_back(BusCommand::Publish { subject, payload });
        }
    }

    pub(super) fn pop(&mut self) -> Option<BusCommand> {
        self.commands.pop_front()
    }
}
