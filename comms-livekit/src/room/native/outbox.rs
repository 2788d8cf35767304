//! Outgoing data: its encoding, the reliable packets that no channel has taken yet, and the latest
//! that one has.

use std::collections::VecDeque;

use bytes::Bytes;
use livekit_protocol::data_packet::{Kind, Value};
use livekit_protocol::{DataPacket, UserPacket};
use prost::Message;
use pulse_core::link::Delivery;
use tokio::sync::OwnedSemaphorePermit;

/// More than a channel holds unacknowledged, because a node that hands a session over also drops
/// what it has acknowledged since.
const KEPT_BYTES: usize = 512 << 10;

pub(super) struct Packet {
    /// Zero if it has no number.
    sequence: u32,
    pub(super) bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Outbox {
    /// The server only asks that it rises, so it runs on across a rejoin with the backlog.
    sequence: u64,
    /// A packet keeps its share of the connection's budget until it is first sent.
    backlog: VecDeque<(Packet, Option<OwnedSemaphorePermit>)>,
    sent: VecDeque<Packet>,
    sent_bytes: usize,
}

impl Outbox {
    #[expect(deprecated, reason = "older servers read the kind and recipients from these fields")]
    pub(super) fn encode(
        &mut self,
        delivery: Delivery,
        topic: Option<String>,
        recipients: Vec<String>,
        payload: Bytes,
    ) -> Packet {
        let (kind, sequence) = match delivery {
            Delivery::Reliable => {
                self.sequence += 1;
                // Zero means unnumbered, which the server always accepts.
                (Kind::Reliable, u32::try_from(self.sequence).unwrap_or(0))
            }
            Delivery::Unreliable => (Kind::Lossy, 0),
        };
        let user = UserPacket {
            payload: payload.into(),
            topic,
            destination_identities: recipients.clone(),
            ..UserPacket::default()
        };
        let packet = DataPacket {
            kind: kind.into(),
            sequence,
            destination_identities: recipients,
            value: Some(Value::User(user)),
            ..DataPacket::default()
        };
        Packet { sequence, bytes: packet.encode_to_vec() }
    }

    pub(super) fn push(&mut self, packet: Packet, share: OwnedSemaphorePermit) {
        self.backlog.push_back((packet, Some(share)));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.backlog.is_empty()
    }

    /// Offers the backlog to `write` in order, until that refuses a packet.
    pub(super) fn send(&mut self, mut write: impl FnMut(&[u8]) -> bool) {
        while self.backlog.front().is_some_and(|(packet, _)| write(&packet.bytes))
            && let Some((packet, _)) = self.backlog.pop_front()
        {
            self.sent_bytes += packet.cost();
            self.sent.push_back(packet);
            while self.sent_bytes > KEPT_BYTES {
                self.sent_bytes -= self.sent.pop_front().map_or(0, |oldest| oldest.cost());
            }
        }
    }

    /// Puts the sent packets that are numbered above `after` back in front of the backlog.
    pub(super) fn resend(&mut self, after: u32) {
        for packet in self.sent.drain(..).rev().take_while(|packet| packet.sequence > after) {
            self.backlog.push_front((packet, None));
        }
        self.sent_bytes = 0;
    }

    /// A new session cannot say which of them arrived, and would let a repeat through.
    pub(super) fn forget_sent(&mut self) {
        self.resend(u32::MAX);
    }
}

impl Packet {
    fn cost(&self) -> usize {
        self.bytes.len() + size_of::<Self>()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn only_reliable_packets_are_numbered_and_the_number_never_wraps() {
        let mut outbox = Outbox::default();
        let next = |outbox: &mut Outbox, delivery| {
            let encoded = outbox.encode(delivery, None, Vec::new(), Bytes::new());
            DataPacket::decode(encoded.bytes.as_slice()).unwrap().sequence
        };
        let order = [Delivery::Reliable, Delivery::Unreliable, Delivery::Reliable];
        assert_eq!(order.map(|delivery| next(&mut outbox, delivery)), [1, 0, 2]);

        outbox.sequence = u64::from(u32::MAX) - 1;
        assert_eq!([Delivery::Reliable; 3].map(|d| next(&mut outbox, d)), [u32::MAX, 0, 0]);
    }

    #[test]
    fn what_the_server_lacks_is_sent_again_before_the_backlog_as_far_as_it_was_kept() {
        let (mut outbox, budget) = (Outbox::default(), Arc::new(tokio::sync::Semaphore::new(20)));
        for _ in 0..20 {
            let packet = outbox.encode(Delivery::Reliable, None, vec![], vec![0; 60_000].into());
            outbox.push(packet, budget.clone().try_acquire_owned().unwrap());
        }
        let send = |outbox: &mut Outbox, last| {
            let mut written = Vec::new();
            outbox.send(|bytes| {
                let sequence = DataPacket::decode(bytes).unwrap().sequence;
                written.extend((sequence <= last).then_some(sequence));
                sequence <= last
            });
            written
        };
        assert_eq!(send(&mut outbox, 18).len(), 18);
        assert_eq!(budget.available_permits(), 18);
        outbox.resend(0);
        assert_eq!(send(&mut outbox, 18), Vec::from_iter(11..=18));
        outbox.resend(16);
        assert_eq!(send(&mut outbox, 20), [17, 18, 19, 20]);
        outbox.forget_sent();
        outbox.resend(0);
        assert!(outbox.is_empty());
    }
}
