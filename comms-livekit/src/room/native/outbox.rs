//! Outgoing data: its encoding, and the reliable packets that no channel has taken yet.

use std::collections::VecDeque;

use bytes::Bytes;
use livekit_protocol::data_packet::{Kind, Value};
use livekit_protocol::{DataPacket, UserPacket};
use prost::Message;
use pulse_core::link::Delivery;
use tokio::sync::OwnedSemaphorePermit;

#[derive(Default)]
pub(super) struct Outbox {
    /// The server only asks that it rises, so it runs on across a rejoin with the backlog.
    sequence: u64,
    /// Each packet keeps its share of the connection's budget, which bounds this queue.
    pub(super) backlog: VecDeque<(Vec<u8>, OwnedSemaphorePermit)>,
}

impl Outbox {
    #[expect(deprecated, reason = "older servers read the kind and recipients from these fields")]
    pub(super) fn encode(
        &mut self,
        delivery: Delivery,
        recipients: Vec<String>,
        payload: Bytes,
    ) -> Vec<u8> {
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
        packet.encode_to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_reliable_packets_are_numbered_and_the_number_never_wraps() {
        let mut outbox = Outbox::default();
        let next = |outbox: &mut Outbox, delivery| {
            let encoded = outbox.encode(delivery, Vec::new(), Bytes::new());
            DataPacket::decode(encoded.as_slice()).unwrap().sequence
        };
        let order = [Delivery::Reliable, Delivery::Unreliable, Delivery::Reliable];
        assert_eq!(order.map(|delivery| next(&mut outbox, delivery)), [1, 0, 2]);

        outbox.sequence = u64::from(u32::MAX) - 1;
        assert_eq!([Delivery::Reliable; 3].map(|d| next(&mut outbox, d)), [u32::MAX, 0, 0]);
    }
}
