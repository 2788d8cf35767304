//! The commands waiting for the transport. A message is encoded once, however many receive it.

use std::collections::VecDeque;

use prost::Message as _;
use pulse_core::link::{Delivery, DisconnectCode};
use pulse_proto::pulse::ServerMessage;
use pulse_proto::pulse::server_message::Message;

use super::RelayCommand;
use super::stats::{Outbound, Stats};
use crate::ConnectionId;

/// With this many commands or bytes left undrained, ticks add no more.
const MAX_COMMANDS: usize = 1 << 20;
const MAX_BYTES: usize = 64 << 20;

/// A message in the outbox's buffer. It is valid while the outbox's epoch stays the same.
#[derive(Clone, Copy, Debug)]
pub(super) struct Encoded {
    start: u32,
    pub(super) length: u16,
    kind: Outbound,
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Send(Encoded),
    Close(DisconnectCode),
}

#[derive(Debug, Default)]
pub(super) struct Outbox {
    bytes: Vec<u8>,
    commands: VecDeque<(ConnectionId, Action)>,
    epoch: u64,
}

impl Outbox {
    pub(super) fn encode(&mut self, kind: Outbound, message: Message) -> Encoded {
        let message = ServerMessage { message: Some(message) };
        self.write(kind, |bytes| message.encode(bytes).expect("a Vec grows"))
    }

    /// Takes what `append` adds to the buffer as one message.
    #[inline]
    pub(super) fn write(&mut self, kind: Outbound, append: impl FnOnce(&mut Vec<u8>)) -> Encoded {
        let start = self.bytes.len();
        append(&mut self.bytes);
        Encoded { start: start as u32, length: (self.bytes.len() - start) as u16, kind }
    }

    #[inline]
    pub(super) fn send(&mut self, to: ConnectionId, message: Encoded) {
        self.commands.push_back((to, Action::Send(message)));
    }

    pub(super) fn close(&mut self, connection: ConnectionId, code: DisconnectCode) {
        self.commands.push_back((connection, Action::Close(code)));
    }

    pub(super) fn is_full(&self) -> bool {
        self.commands.len() > MAX_COMMANDS || self.bytes.len() > MAX_BYTES
    }

    pub(super) fn commands(&self) -> usize {
        self.commands.len()
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub(super) fn epoch(&self) -> u64 {
        self.epoch
    }

    /// Starts a new epoch, and frees the buffer if no command points into it.
    pub(super) fn recycle(&mut self) {
        self.epoch += 1;
        if self.commands.is_empty() {
            self.bytes.clear();
        }
    }

    #[inline]
    pub(super) fn pop(&mut self, stats: &mut Stats) -> Option<RelayCommand<'_>> {
        Some(match self.commands.pop_front()? {
            (connection, Action::Close(code)) => RelayCommand::Close { connection, code },
            (to, Action::Send(Encoded { start, length, kind })) => {
                stats.sent[kind as usize] += 1;
                stats.bytes_sent += u64::from(length);
                let delivery = match kind {
                    Outbound::Delta => Delivery::Unreliable,
                    _ => Delivery::Reliable,
                };
                let bytes = &self.bytes[start as usize..][..length.into()];
                RelayCommand::Send { to, delivery, bytes }
            }
        })
    }
}
