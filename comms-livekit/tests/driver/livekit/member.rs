//! One of our drivers in a room.

use std::collections::VecDeque;
use std::net::SocketAddr;

use bytes::Bytes;
use comms_livekit::{Builder, ConnectionMode, RoomDriver};
use pulse_core::link::Delivery;
use pulse_core::rooms::io::{RoomCommand, RoomInput};

use super::server::{Server, token};
use crate::support::{ID, TIMEOUT, join_room, next, start_with};

pub(super) struct Member {
    pub(super) driver: RoomDriver,
    /// Inputs that were passed over on the way to another.
    pub(super) unread: VecDeque<RoomInput>,
}

/// Runs a story once for each connection mode, each time on a new server.
pub(super) fn in_both_modes(story: impl Fn(&mut Server, ConnectionMode)) {
    for mode in [ConnectionMode::Single, ConnectionMode::SubscriberPrimary] {
        println!("{mode:?}");
        story(&mut Server::start(), mode);
    }
}

impl From<RoomDriver> for Member {
    fn from(driver: RoomDriver) -> Self {
        Self { driver, unread: VecDeque::new() }
    }
}

impl Member {
    pub(super) fn join(server: &Server, mode: ConnectionMode, identity: &str) -> Self {
        Self::join_at(server.address, mode, identity)
    }

    pub(super) fn join_at(address: SocketAddr, mode: ConnectionMode, identity: &str) -> Self {
        Self::join_with(RoomDriver::builder().connection_mode(mode), address, identity)
    }

    pub(super) fn join_with(builder: Builder, address: SocketAddr, identity: &str) -> Self {
        let mut member = Self::from(start_with(builder, join_room(address, &token(identity, 600))));
        assert_eq!(next(&mut member.driver), RoomInput::Opened);
        member
    }

    pub(super) fn knock(server: &Server, mode: ConnectionMode, token: &str) -> Self {
        let builder = RoomDriver::builder().connection_mode(mode);
        start_with(builder, join_room(server.address, token)).into()
    }

    pub(super) fn send(&mut self, delivery: Delivery, to: &[&str], bytes: impl Into<Bytes>) {
        let recipients = to.iter().map(|&identity| identity.into()).collect();
        let data = RoomCommand::SendData { delivery, recipients, bytes: bytes.into() };
        self.driver.handle_command(ID, data);
    }

    /// Takes the earliest input that `pick` accepts.
    #[track_caller]
    pub(super) fn take<T>(&mut self, pick: impl Fn(&RoomInput) -> Option<T>) -> T {
        let mut index = 0;
        loop {
            while index == self.unread.len() {
                assert!(self.driver.wait(TIMEOUT), "it did not come; there was {:?}", self.unread);
                self.unread.extend(self.driver.poll_input().map(|(_, input)| input));
            }
            if let Some(picked) = pick(&self.unread[index]) {
                self.unread.remove(index);
                return picked;
            }
            index += 1;
        }
    }

    #[track_caller]
    pub(super) fn expect(&mut self, wanted: &RoomInput) {
        self.take(|input| (input == wanted).then_some(()));
    }

    #[track_caller]
    pub(super) fn expect_present(&mut self, identity: &str, metadata: &str) {
        self.expect(&RoomInput::Participant {
            identity: identity.into(),
            metadata: metadata.into(),
        });
    }

    /// The next data, which must be from this sender.
    #[track_caller]
    pub(super) fn data_from(&mut self, identity: &str) -> Bytes {
        let (sender, bytes) = self.take(|input| match input {
            RoomInput::Data { sender, bytes } => Some((sender.clone(), bytes.clone())),
            _ => None,
        });
        assert_eq!(sender, identity);
        bytes
    }

    #[track_caller]
    pub(super) fn failure(&mut self) -> String {
        self.take(|input| match input {
            RoomInput::Failed(cause) => Some(cause.clone()),
            _ => None,
        })
    }
}
