//! What the application is told of the room: its roster, its metadata, its token and its data.
//!
//! It hears nothing of a join until that can carry data. Then it gets `Opened`, what changed since
//! it last heard, and the data that came early, in that order.

use std::collections::VecDeque;

use livekit_protocol::{DataPacket, data_packet};
use prost::Message;
use pulse_core::link::Delivery;
use pulse_core::rooms::io::RoomInput;
use pulse_core::text::Secret;

use super::io::{Config, Data, Output};
use super::roster::{Roster, Sender};
use super::{Setback, Stop};

const MAX_EARLY_BYTES: usize = 1 << 20;

pub(super) struct Room {
    pub(super) roster: Roster,
    pub(super) our_identity: String,
    pub(super) metadata: String,
    /// The freshest token.
    pub(super) token: Secret,
    told_metadata: String,
    told_token: Secret,
    /// From the loss of a session until the next one is open.
    early: Option<EarlyData>,
}

/// Reliable packets that arrived while one of our channels was still opening.
#[derive(Default)]
struct EarlyData {
    packets: Vec<Vec<u8>>,
    bytes: usize,
}

impl Room {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            roster: Roster::new(config),
            our_identity: String::new(),
            metadata: String::new(),
            token: config.token.clone(),
            told_metadata: String::new(),
            told_token: config.token.clone(),
            early: Some(EarlyData::default()),
        }
    }

    /// The session is gone.
    pub(super) fn suspend(&mut self) {
        self.early = Some(EarlyData::default());
        self.roster.suspend();
    }

    pub(super) fn open(&mut self, outputs: &mut VecDeque<Output>) -> Result<(), Stop> {
        let early = self.early.take().unwrap_or_default();
        outputs.push_back(Output::Report(RoomInput::Opened));
        self.roster.open();
        self.report_changes(outputs);
        let mut packets = early.packets.into_iter();
        packets.try_for_each(|packet| self.handle_data(Delivery::Reliable, packet, outputs))
    }

    /// Takes one message of a data channel. Whatever is not a participant's data is skipped.
    #[expect(deprecated, reason = "older servers name the sender only in these fields")]
    pub(super) fn handle_data(
        &mut self,
        delivery: Delivery,
        message: Vec<u8>,
        outputs: &mut VecDeque<Output>,
    ) -> Result<(), Stop> {
        if let Some(early) = &mut self.early {
            return early.hold(delivery, message);
        }
        let Ok(packet) = DataPacket::decode(message.as_slice()) else { return Ok(()) };
        let Some(data_packet::Value::User(user)) = packet.value else { return Ok(()) };
        let either = |new: String, old: String| if new.is_empty() { old } else { new };
        let sender = either(packet.participant_identity, user.participant_identity);
        let sid = either(packet.participant_sid, user.participant_sid);
        if sender == self.our_identity {
            return Ok(());
        }
        let sequence = if delivery == Delivery::Reliable { packet.sequence } else { 0 };
        let leaves_again = match self.roster.heard(&sender, &sid, sequence)? {
            Sender::Present => None,
            // Last words are delivered, but data adds its sender, who must not linger.
            Sender::Departed if delivery == Delivery::Reliable => Some(sender.clone()),
            Sender::Departed | Sender::Ignored => return Ok(()),
        };
        self.report_changes(outputs);
        let (topic, payload) = (user.topic.unwrap_or_default(), user.payload);
        outputs.push_back(Output::Data(Data { delivery, sender, topic, payload }));
        outputs.extend(leaves_again.map(RoomInput::ParticipantLeft).map(Output::Report));
        Ok(())
    }

    pub(super) fn report_changes(&mut self, outputs: &mut VecDeque<Output>) {
        if self.early.is_some() {
            return;
        }
        if self.told_metadata != self.metadata {
            self.told_metadata.clone_from(&self.metadata);
            outputs.push_back(Output::Report(RoomInput::RoomMetadata(self.metadata.clone())));
        }
        if self.told_token != self.token {
            self.told_token = self.token.clone();
            outputs.push_back(Output::Report(RoomInput::TokenRefreshed(self.token.clone())));
        }
        outputs.extend(self.roster.drain_changes().map(Output::Report));
    }
}

impl EarlyData {
    fn hold(&mut self, delivery: Delivery, message: Vec<u8>) -> Result<(), Stop> {
        if delivery == Delivery::Reliable {
            self.bytes += message.len() + size_of::<Vec<u8>>();
            self.packets.push(message);
        }
        if self.bytes > MAX_EARLY_BYTES {
            let cause = format!("over {MAX_EARLY_BYTES} bytes came while joining");
            return Err(Setback::rejoin(cause).into());
        }
        Ok(())
    }
}
